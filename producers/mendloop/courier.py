"""Writes a service's files as their jobs end, also for the jobs of an earlier process."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from mendloop.delivery import deliver
from mendloop.dispatch import Dispatch
from mendloop.out_paths import is_stream
from mendloop.owed import Deliverer, forget_owed, owed_by
from mendloop.schedule import is_scheduled
from mendloop.unwritten_runs import tell_of_a_failed_write
from mendloop_core.errors import BlobsUnavailable, MendloopError, StoreUnavailable
from mendloop_core.state import JobState
from mendloop_core.throttled_log import ThrottledLog

log = logging.getLogger("mendloop")

_PAUSE_SECONDS = 0.5
_REREAD_SECONDS = 30
"""The store's list of changes may miss one, and a blob store that was down may be back."""


@contextmanager
def delivering_for(dispatch: Dispatch, deliverers: Sequence[Deliverer]) -> Iterator[None]:
    """The jobs that this process queues meanwhile are those of the first deliverer."""
    dispatch.deliverer, stopped = deliverers[0], threading.Event()
    run = _Courier(dispatch, deliverers).run
    threading.Thread(target=run, args=[stopped], name="mendloop-deliver", daemon=True).start()
    try:
        yield
    finally:
        stopped.set()


class _Courier:
    def __init__(self, dispatch: Dispatch, deliverers: Sequence[Deliverer]) -> None:
        self._dispatch, self._ledger, self._settings = dispatch, dispatch.ledger, dispatch.settings
        self._deliverers, self._faults = deliverers, ThrottledLog(log)
        self._cursor: int | None = None
        self._seen: set[str] = set()
        """Jobs that need no look until they change."""
        self._given_up: set[str] = set()
        """Their writes failed. A restart or a `wait` tries again."""
        self._streaming: set[str] = set()
        """Their `out` is a pipe or a device, for whose reader a thread is waiting."""
        self._reread_at = 0.0

    def run(self, stopped: threading.Event) -> None:
        while not stopped.is_set():
            try:
                self._look()
            except Exception as error:  # The next look tries again.
                if not stopped.is_set():
                    self._faults.report(f"cannot write the files of jobs: {error}")
            stopped.wait(_PAUSE_SECONDS)

    def _look(self) -> None:
        store = self._ledger.store
        owed = owed_by(store, self._deliverers)
        if not (waiting := owed.keys() - self._given_up - self._streaming):
            return
        changes = store.changes(self._cursor)
        if changes.job_ids is None or time.monotonic() > self._reread_at:
            self._seen, self._reread_at = set(), time.monotonic() + _REREAD_SECONDS
        self._seen -= changes.job_ids or set()
        self._cursor = changes.cursor
        for job_id in waiting - self._seen:
            with self._apart(job_id):
                self._see_to(job_id, owed[job_id])
            self._seen.add(job_id)

    def _see_to(self, job_id: str, deliverer: Deliverer) -> None:
        found = self._ledger.read(job_id)
        if not (found and found.state.record.finished):
            return
        state = found.state
        if state.record.unwritten and state.submission.out and is_stream(state.submission.out):
            self._streaming.add(job_id)
            threading.Thread(target=self._stream, args=[state, deliverer], daemon=True).start()
        else:
            self._deliver(state, deliverer)

    def _stream(self, state: JobState, deliverer: Deliverer) -> None:
        # After an outage the rows may have gone already, so only a restart sends them again.
        with suppress(StoreUnavailable):
            with self._apart(state.record.id):
                self._deliver(state, deliverer)
            self._streaming.discard(state.record.id)

    def _deliver(self, state: JobState, deliverer: Deliverer) -> None:
        # An older job must not get its turn later, when the newer one's file has been taken away.
        delivery = state.record.delivery
        if state.is_local and not (delivery and delivery.superseded_by):
            try:
                delivery = deliver(self._ledger, self._settings, state).record.delivery
            except MendloopError as error:
                is_an_outage = isinstance(error, StoreUnavailable | BlobsUnavailable)
                if is_scheduled(state) and not is_an_outage:
                    tell_of_a_failed_write(self._dispatch, state, error)
                raise
            if delivery and delivery.error:
                about = {"job": state.record.id}
                log.warning("%s was left as it is: %s", delivery.path, delivery.error, extra=about)
        forget_owed(self._ledger.store, deliverer, state.record.id)

    @contextmanager
    def _apart(self, job_id: str) -> Iterator[None]:
        """One job's files must not hold up the others."""
        try:
            yield
        except StoreUnavailable:
            raise
        except BlobsUnavailable as error:
            self._faults.report(f"cannot write the files of jobs: {error}")
        except Exception as error:
            self._given_up.add(job_id)
            is_a_bug = not isinstance(error, MendloopError)
            log.error("%s", error, extra={"job": job_id}, exc_info=is_a_bug)
