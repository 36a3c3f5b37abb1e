"""Writes the user's files from a record. Only producers do this, never workers."""

import logging
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from datetime import UTC, datetime
from pathlib import Path

from mendloop.describe import NOT_APPLIED, is_unapplied
from mendloop.editable_files import EditableFiles
from mendloop.kinds import files_of, kind_named
from mendloop.locks import named_lock
from mendloop.out_paths import Writer, last_writer, newer_writer, note_writer, sole_writer
from mendloop_core.artifacts import bad_rows_path, write_artifacts
from mendloop_core.errors import BadInput, MendloopError, Superseded
from mendloop_core.ledger import UNWRITTEN, Ledger
from mendloop_core.records import Delivery, JobRecord, RetryOutcome
from mendloop_core.secrets import hide_secrets
from mendloop_core.settings import Settings
from mendloop_core.state import JobState
from mendloop_core.text import counted, one_line, some
from mendloop_core.values import Notice

log = logging.getLogger("mendloop")


def deliver(ledger: Ledger, settings: Settings, state: JobState) -> JobState:
    """Write what the submission asked for: once, and only on the host where it was made."""
    wished = state.submission
    is_wished = (wished.out or wished.auto_apply) and state.record.outcome is RetryOutcome.SUCCESS
    if not (is_wished and state.is_local) or state.delivered:
        save_artifacts(ledger, settings, state)
        return state
    with _sole_deliverer(settings, state):
        try:
            state = _reread(ledger, state)  # Another thread or process may have been at it.
            return state if state.delivered else _deliver(ledger, settings, state)
        finally:
            save_artifacts(ledger, settings, latest(ledger, state))


def _sole_deliverer(settings: Settings, state: JobState) -> AbstractContextManager[None]:
    return named_lock(settings, state.record.id)


def _deliver(ledger: Ledger, settings: Settings, state: JobState) -> JobState:
    wished = state.submission
    if wished.out and state.record.unwritten:
        with sole_writer(settings, wished.out):
            superseded = _if_superseded(ledger, state, wished.out)
            state = superseded or _write_output(ledger, settings, state, wished.out)
    if wished.auto_apply:
        if owes_a_fix(state):
            state = _auto_apply(ledger, state)
        if not state.record.unwritten:
            ledger.change(state.record.id, lambda stored, _: stored.replace(delivered=True))
    return state


def owes_a_fix(state: JobState) -> bool:
    """Whether its fix was confirmed in advance, and is still to be applied."""
    return bool(state.submission.auto_apply and state.record.fix and not state.record.applied_at)


def note_if_superseded(ledger: Ledger, state: JobState) -> None:
    """Record it, as a try to write its file would. It takes no lock, which may be held for ever."""
    record, wished = state.record, state.submission
    is_unmarked = record.unwritten and not record.unwritten.superseded_by
    if wished.out and state.is_local and is_unmarked and not owes_a_fix(state):
        _if_superseded(ledger, state, wished.out)


def _if_superseded(ledger: Ledger, state: JobState, out: Path) -> JobState | None:
    if not (newer := newer_writer(ledger.store, Writer.of(state), out)):
        return None
    why = f"the newer job {newer} has written there"
    return _noting(ledger, state, out, error=why, superseded_by=newer)


def _auto_apply(ledger: Ledger, state: JobState) -> JobState:
    try:
        said, state = _apply(ledger, state, branch=False)
    except MendloopError as error:
        if not is_unapplied(state.record):  # A service's log has few readers.
            notice = Notice(code=NOT_APPLIED, message=_as_recorded(error))
            with suppress(MendloopError):  # The first error says more.
                _warning(ledger, state, [notice])
        raise
    log.info("%s", said)
    return state


def require_own_file(ledger: Ledger, state: JobState) -> None:
    """Whoever has waited for a job must not take another job's file for this one's."""
    record, out = state.record, state.submission.out
    if not (out and record.delivery):
        return
    remedy = f"For this job's payloads: mendloop show {record.id} --out FILE"
    if not state.is_local:
        if record.unwritten:
            log.warning("%s is not written, which only %s can do. %s", out, state.host, remedy)
    elif record.delivery.superseded_by:
        raise Superseded(f"{out} was left as it is: {record.delivery.error}. {remedy}")
    elif (last := last_writer(ledger.store, out)) and last.job_id != record.id:
        log.warning("Job %s has since replaced %s. %s", last.job_id, out, remedy)


def dismiss(ledger: Ledger, job_id: str) -> None:
    """Take a job whose file is not written off the list of those that need a person."""

    def dismissed(state: JobState, _: float) -> JobState | None:
        delivery = state.record.unwritten
        return state.with_record(delivery=delivery.replace(dismissed=True)) if delivery else None

    if ledger.change(job_id, dismissed):
        ledger.store.set_note(UNWRITTEN, job_id, None)


def latest(ledger: Ledger, state: JobState) -> JobState:
    """An ended job as it now stands, as far as the store tells."""
    with suppress(MendloopError):
        return _reread(ledger, state)
    return state


def _reread(ledger: Ledger, state: JobState) -> JobState:
    found = ledger.read(state.record.id)
    return found.state if found else state


def artifacts_folder(settings: Settings, state: JobState) -> Path:
    return (state.is_local and state.options.artifacts) or settings.folder("artifacts")


def save_artifacts(
    ledger: Ledger, settings: Settings, state: JobState, folder: Path | None = None
) -> None:
    record, folder = state.record, folder or artifacts_folder(settings, state)
    write_artifacts(record, folder)
    if not (record.finished_at and (file := files_of(state).get("bad-rows"))):
        return
    path = bad_rows_path(record.id, folder)
    if path.exists() and path.stat().st_mtime >= record.finished_at.timestamp():
        return  # A person may be correcting it.
    try:
        EditableFiles(settings).write(path, file.read(ledger.blobs(record.id)))
    except MendloopError as error:  # The escalation matters more, and needs no blob.
        log.warning("The bad rows of job %s were not written: %s", record.id, error)


def save_output(ledger: Ledger, settings: Settings, state: JobState, out: Path) -> None:
    """Write the payloads where a person asks for them now, even over those of a newer job."""
    with _sole_deliverer(settings, state), sole_writer(settings, out):
        _write_output(ledger, settings, latest(ledger, state), out)


def _write_output(ledger: Ledger, settings: Settings, state: JobState, out: Path) -> JobState:
    record, editable = state.record, EditableFiles(settings)
    is_its_own = state.is_local and out == state.submission.out
    replaced = last_writer(ledger.store, out)
    try:
        try:
            kind = kind_named(record.kind)
            written = kind.write_output(state, ledger.blobs(record.id), out, editable)
        finally:
            if is_its_own and editable.notices:  # A service's log has few readers.
                state = _warning(ledger, state, editable.notices)
    except MendloopError as error:
        if is_its_own and record.unwritten:
            with suppress(MendloopError):  # The first error says more.
                _noting(ledger, state, out, error=_as_recorded(error))
        raise
    for path, rows in written.items():
        log.info("Wrote %s to %s", counted(rows, "row"), path)
    note_writer(ledger.store, Writer.of(state), out, replaced=replaced)
    return _noting(ledger, state, out) if is_its_own else state


def _as_recorded(error: MendloopError) -> str:
    return one_line(hide_secrets(str(error)), 500)


def _warning(ledger: Ledger, state: JobState, notices: Sequence[Notice]) -> JobState:
    def warned(stored: JobState) -> JobState:
        return stored.with_record(warnings=(*stored.record.warnings, *notices))

    ledger.change(state.record.id, lambda stored, _: warned(stored))
    return warned(state)


def _noting(
    ledger: Ledger,
    state: JobState,
    out: Path,
    *,
    error: str | None = None,
    superseded_by: str | None = None,
) -> JobState:
    """Record how the delivery went: with no `error`, the file is written."""

    def noted(stored: JobState) -> JobState:
        old = stored.record.delivery
        if superseded_by and not stored.record.unwritten:
            return stored  # A person has just had it written.
        delivery = Delivery(
            status="failed" if error else "written",
            path=str(out),
            error=error,
            superseded_by=superseded_by,
            dismissed=old.dismissed if old and error else None,
        )
        is_done = not error and not stored.submission.auto_apply
        return stored.with_record(delivery=delivery).replace(delivered=stored.delivered or is_done)

    if noted(state) != state:
        ledger.change(state.record.id, lambda stored, _: noted(stored))
        if not error:
            ledger.store.set_note(UNWRITTEN, state.record.id, None)
    return noted(state)


def apply(
    ledger: Ledger, settings: Settings, state: JobState, *, branch: bool, partial: bool
) -> str:
    """Returns what was done, in a line."""
    require_fix(state.record, partial=partial)
    with _sole_deliverer(settings, state):
        return _apply(ledger, latest(ledger, state), branch=branch)[0]


def _apply(ledger: Ledger, state: JobState, *, branch: bool) -> tuple[str, JobState]:
    record = state.record
    chosen = state.replace(candidate=record.partial.patch) if record.partial else state
    said = kind_named(record.kind).apply(chosen, ledger.blobs(record.id), branch=branch)
    if record.partial:
        said = f"{said.rstrip('.')}. Still failing: {some(record.partial.still_failing, 3)}"
    if branch:  # The working tree is as red as before.
        return said, state
    applied = ledger.change(record.id, _applied)
    return said, applied.state if applied else state


def _applied(state: JobState, _: float) -> JobState:
    warnings = tuple(each for each in state.record.warnings if each.code != NOT_APPLIED)
    return state.with_record(applied_at=datetime.now(UTC), warnings=warnings)


def require_fix(record: JobRecord, *, partial: bool = False) -> None:
    if record.fix or (partial and record.partial):
        return
    advice = ""
    if record.resolved_by:
        advice = f", and was answered by job {record.resolved_by}"
    elif record.held:
        advice = f". To accept the proposal that it holds: mendloop approve {record.id}"
    elif record.partial:
        advice = f". To take the part that it proved: mendloop apply {record.id} --partial"
    what = "fix, whole or partial" if partial else "fix"
    raise BadInput(f"job {record.id} has no {what}: it is {record.status}{advice}")
