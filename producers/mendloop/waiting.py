"""Follows jobs until they end, for a thread that waits."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from math import inf

from mendloop.watching import Inbox, Watcher
from mendloop_core.batches import Batch
from mendloop_core.errors import UnknownJob, UnreadableData
from mendloop_core.ledger import Ledger
from mendloop_core.records import JobRecord
from mendloop_core.state import JobState, Stage

log = logging.getLogger("mendloop")

_NOTIFICATION_SECONDS = 30
_LONGEST_PAUSE_SECONDS = 0.2


class Waiter:
    def __init__(
        self,
        ledger: Ledger,
        watcher: Watcher,
        *,
        parting: bool,
        adopt: Callable[[JobState], None],
        tried: set[str] | None,
    ) -> None:
        self._ledger, self._watcher = ledger, watcher
        self._parting = parting
        """No worker will be left afterwards, so a notification has to be waited for."""
        self._adopt = adopt
        """Runs a job in this process: the sender of a digest need not be one that is waited for."""
        self._tried = tried
        """The originals that this client's repeats have waited for. None if it cannot notify."""
        self._ended: dict[str, float] = {}
        self._given_up: set[str] = set()

    def changes(
        self,
        states: Sequence[JobState],
        timeout: float | None,
        gone: Callable[[UnknownJob], None] = lambda _: None,
    ) -> Iterator[tuple[JobState, bool]]:
        """Each job as given and whenever its record changes, and whether that is the last time.

        `gone` is told of each job that is pruned meanwhile.
        """
        left = inf if timeout is None else timeout
        deadline = time.monotonic() + left
        pending = {state.record.id: state for state in states}
        shown: dict[str, JobRecord] = {}
        with closing(Inbox(self._watcher, pending)) as inbox:
            while True:
                began = time.monotonic()
                for state, has_ended in self._with_ends(list(pending.values())):
                    done = has_ended and (self._is_told(state) or left <= 0)
                    if done:
                        del pending[state.record.id]
                    if done or shown.get(state.record.id) != state.record:
                        shown[state.record.id] = state.record
                        yield state, done
                if not pending:
                    return
                if left <= 0:
                    raise TimeoutError(f"job {next(iter(pending))} has not ended in {timeout:g} s")
                # A long list is gone through less often, to leave the processor to the workers.
                time.sleep(min(4 * (time.monotonic() - began), 0.2) if len(pending) > 10 else 0)
                pause = min(deadline - time.monotonic(), _LONGEST_PAUSE_SECONDS)
                for job_id, news in inbox.take(pause):
                    if job_id not in pending:
                        continue
                    if isinstance(news, UnknownJob):
                        del pending[job_id]
                        gone(news)
                    elif isinstance(news, Exception):
                        raise news
                    elif news:
                        pending[job_id] = news
                left = deadline - time.monotonic()

    def _with_ends(self, states: Sequence[JobState]) -> list[tuple[JobState, bool]]:
        """Each job, and whether the wait for it is over."""
        batches: dict[str | None, list[JobState]] = defaultdict(list)
        for state in states:
            batches[state.batch if self._parting else None].append(state)
        done = {state.record.id for state in batches.pop(None, []) if self._is_done(state)}
        for batch in batches.values():
            done.update(state.record.id for state in self._done_in_batch(batch))
        return [(state, state.record.id in done) for state in states]

    def _is_told(self, state: JobState) -> bool:
        """A repeat relies on its original's notification, which a command may have left unsent."""
        job_id = None if state.record.notification else state.record.duplicate_of
        if not (self._parting and job_id) or self._tried is None or job_id in self._tried:
            return True
        with suppress(UnknownJob, UnreadableData):
            original = self._ledger.state_of(job_id)
            if original.stage is Stage.NOTIFY:
                self._adopt(original)
                [(_, done)] = self._with_ends([original])
                if not done:
                    return False
                self._tried.add(job_id)
        return True

    def _done_in_batch(self, states: Sequence[JobState]) -> Sequence[JobState]:
        """Whoever waits for a batch's last job also sees to its digest."""
        with_no_step = [state for state in states if not state.stage]
        if not all(state.record.finished for state in states):
            return with_no_step
        batch = Batch(self._ledger, states[0])
        if batch.has_live_job():
            return states
        if not (pending := batch.pending()):
            return with_no_step  # The others were read before the digest went.
        batch.wake_sender()
        self._adopt(pending[0])
        return states if self._gives_up_on(pending[0].record) else []

    def _is_done(self, state: JobState) -> bool:
        record = state.record
        if not (record.finished and state.stage and self._parting):
            return record.finished
        return self._gives_up_on(record)

    def _gives_up_on(self, record: JobRecord) -> bool:
        """Whether its notification has been waited for long enough. If so, this warns once."""
        if record.id in self._given_up:
            return True
        since = self._ended.setdefault(record.id, time.monotonic())
        if time.monotonic() - since < _NOTIFICATION_SECONDS:
            return False
        self._given_up.add(record.id)
        why = record.notification and record.notification.error
        log.warning(
            "The notification of job %s was not delivered: %s. `mendloop wait %s` tries again.",
            record.id,
            why or "the receiver is slow",
            record.id,
        )
        return True
