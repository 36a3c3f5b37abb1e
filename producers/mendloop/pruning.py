"""Removes old jobs, with all that was kept for them: on request, or by `MENDLOOP_KEEP_DAYS`."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from mendloop.delivery import artifacts_folder, note_if_superseded, owes_a_fix
from mendloop.editable_files import EditableFiles
from mendloop.out_paths import forget_pruned_writers
from mendloop.owed import forget_never_stored, forget_owed
from mendloop_core.artifacts import artifacts_in, artifacts_of, is_for_editing
from mendloop_core.batches import forget_dead_producers
from mendloop_core.errors import BlobsUnavailable, StoreFull, UnreadableData
from mendloop_core.facts import forget_pruned_facts
from mendloop_core.ledger import POINTERS, UNWRITTEN, Ledger, id_at, position_at
from mendloop_core.presence import served_queues
from mendloop_core.questions import forget_pruned_questions
from mendloop_core.settings import Settings
from mendloop_core.state import JobState
from mendloop_core.store import Store
from mendloop_core.text import counted, some
from mendloop_core.throttled_log import ThrottledLog

log = logging.getLogger("mendloop")

_DAY = 86_400
_LONGEST_PAUSE = 3_600
_SHORTEST_KEEP = 5
"""Seconds in which whoever waits for a job can still read how it ended."""
_TOPIC, _LAST_ROUND = "pruning", "last"


def prune(ledger: Ledger, settings: Settings, days: float, *, unasked: bool = False) -> int:
    """`unasked`, it keeps the jobs whose payloads are still to be written."""
    store = ledger.store
    now = store.now()
    removed = _remove_jobs(ledger, settings, _days_before(now, days), unasked=unasked)
    _remove_notes(ledger)
    for queue in ledger.queues() - served_queues(store):  # That also forgets the dead workers.
        ledger.forget_queue(queue)
    # Blobs of submissions that died half way. One under way is much younger than a day.
    for owner in store.strays(now - _DAY):
        store.delete(owner, 0, {})
    _remove_orphaned_artifacts(store, settings, days)
    try:
        ledger.blob_store.remove_unowned()
    except BlobsUnavailable as error:
        done = f"Removed {counted(removed, 'job')}, whose outside data the next prune will remove"
        raise BlobsUnavailable(f"{done}: {error}") from None
    return removed


def _days_before(now: float, days: float) -> datetime:
    return datetime.fromtimestamp(max(0, now - days * _DAY), UTC)


def _remove_jobs(ledger: Ledger, settings: Settings, cutoff: datetime, *, unasked: bool) -> int:
    removed, kept = 0, []
    for job_id in ledger.ids_created_before(cutoff):
        try:
            found = ledger.read(job_id)
        except UnreadableData as error:
            log.warning("%s", error)
            continue
        if not found or found.state.stage:  # It is live, or its notification is still to go.
            continue
        if (found.state.record.finished_at or cutoff) > cutoff:
            continue
        delivery = found.state.record.unwritten
        if unasked and delivery and not (delivery.superseded_by or delivery.dismissed):
            kept.append(job_id)
        elif ledger.delete(found):
            removed += 1
            if unasked and found.state.record.is_open:
                log.warning("pruned the escalation %s, which nobody had answered", job_id)
            _remove_traces(ledger.store, settings, found.state)
    if kept:
        log.warning(
            "kept past MENDLOOP_KEEP_DAYS, since their payloads were never written: %s. "
            "`mendloop wait ID` writes them, and `mendloop prune` removes the jobs.",
            some(kept, 10),
        )
    return removed


def _remove_traces(store: Store, settings: Settings, state: JobState) -> None:
    job_id = state.record.id
    if delivery := state.record.unwritten:
        log.warning("Removed job %s, which never wrote its payloads to %s", job_id, delivery.path)
    if owes_a_fix(state):
        log.warning("Removed job %s, whose confirmed fix was never applied", job_id)
    if state.deliverer:
        forget_owed(store, state.deliverer, job_id, state.host)
    for folder in {artifacts_folder(settings, state), settings.folder("artifacts")}:
        try:
            for file in artifacts_of(job_id, folder):
                if not _remove_artifact(settings, file):
                    log.warning("Kept %s, which may hold someone's corrections", file)
        except OSError as error:  # Such as another user's folder.
            log.warning("cannot remove %s: %s", error.filename, error.strerror)


def _remove_notes(ledger: Ledger) -> None:
    store = ledger.store
    for job_id in store.notes(UNWRITTEN):
        if not store.read(job_id):
            store.set_note(UNWRITTEN, job_id, None)
    for key, job_id in store.notes(POINTERS).items():
        if not store.read(job_id):
            store.swap_note(POINTERS, key, job_id, None)
    # A scheduler clears these only for the names that it still fires.
    for topic in store.topics("runs:"):
        for job_id in store.notes(topic):
            if not store.read(job_id):
                store.set_note(topic, job_id, None)
    newest = (id_at(position) for position, _ in store.page(None, None, 1))
    forget_pruned_facts(store, next(newest, None))
    forget_dead_producers(store)
    forget_never_stored(store)
    forget_pruned_writers(ledger)
    forget_pruned_questions(store)


def _remove_orphaned_artifacts(store: Store, settings: Settings, days: float) -> None:
    """Those in this host's home whose jobs another host has pruned."""
    for job_id, file in artifacts_in(settings.folder("artifacts"), time.time() - days * _DAY):
        if not store.read(job_id):
            _remove_artifact(settings, file)
    EditableFiles(settings).forget_missing()


def _remove_artifact(settings: Settings, file: Path) -> bool:
    if is_for_editing(file) and not EditableFiles(settings).is_untouched(file):
        return False
    file.unlink(missing_ok=True)
    return True


@contextmanager
def keeping_days(ledger: Ledger, settings: Settings) -> Iterator[None]:
    """Prune now and then, on a thread of its own, if `MENDLOOP_KEEP_DAYS` is set."""
    stopped = threading.Event()
    if settings.keep_days is not None:
        arguments = (ledger, settings, max(settings.keep_days, _SHORTEST_KEEP / _DAY), stopped)
        threading.Thread(target=_keep, args=arguments, name="mendloop-prune", daemon=True).start()
    try:
        yield
    finally:
        stopped.set()


def _keep(ledger: Ledger, settings: Settings, days: float, stopped: threading.Event) -> None:
    faults, pause = ThrottledLog(log), min(_LONGEST_PAUSE, days * _DAY / 10)
    while not stopped.is_set():
        try:
            with suppress(StoreFull):  # It needs the round all the more.
                _note_superseded(ledger, days)
            if not takes_round(ledger.store, pause):
                _remove_orphaned_artifacts(ledger.store, settings, days)
            elif removed := prune(ledger, settings, days, unasked=True):
                log.info("pruned %s (MENDLOOP_KEEP_DAYS)", counted(removed, "job"))
        except Exception as error:  # The next round tries again.
            if not stopped.is_set():
                faults.report(f"cannot prune: {error}")
        stopped.wait(pause)


def _note_superseded(ledger: Ledger, days: float) -> None:
    """Only a job's own host can see what is at its `out`, and any host may take the round."""
    cutoff = position_at(_days_before(ledger.store.now(), days))
    old = (job_id for job_id, at in ledger.store.notes(UNWRITTEN).items() if at < cutoff)
    for state in filter(None, map(ledger.readable_state, old)):
        note_if_superseded(ledger, state)


def takes_round(store: Store, pause: float) -> bool:
    """True for one caller in each `pause` seconds, of all that share the store."""
    last, now = store.note(_TOPIC, _LAST_ROUND), store.now()
    is_due = not last or abs(now - float(last)) >= pause  # The clock may have gone back.
    return is_due and store.swap_note(_TOPIC, _LAST_ROUND, last, str(now))
