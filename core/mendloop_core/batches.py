"""The jobs that share one notification, a digest, and which of them is to send it.

A batch is a blob that lists its jobs' IDs, and each job names that blob. Each escalation stores its
own pending notification, as any other does, so none depends on another job's write. An ended job
never changes its status, so whoever sees all of them ended finds the same sender: the first of
those that are pending.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from secrets import token_hex

from mendloop_core.errors import MendloopError, UnreadableData
from mendloop_core.ledger import Ledger
from mendloop_core.state import JobState, Stage
from mendloop_core.store import Store
from mendloop_core.store.blobs import BlobStore

_QUEUEING = "queueing"
"""The topic of notes that say until when a batch's producer counts as alive."""


class Batch:
    """The batch of one job, as that job sees it."""

    def __init__(self, ledger: Ledger, state: JobState) -> None:
        assert state.batch
        self._ledger, self._name = ledger, state.batch
        listed = ledger.store.get_blob(state.batch)
        self.ids = listed.decode().split() if listed else [state.record.id]
        self._place = self.ids.index(state.record.id)

    def jobs(self, ids: Iterable[str]) -> Iterator[JobState]:
        """Without those that are gone or unreadable, or whose key another submission took first."""
        for job_id in ids:
            with suppress(UnreadableData):
                if (found := self._ledger.read(job_id)) and found.state.batch == self._name:
                    yield found.state

    def has_live_job(self) -> bool:
        # Jobs run roughly in order, so this seldom reads more than the next one.
        ids = [*self.ids[self._place :], *self.ids[: self._place]]
        return any(not job.record.finished for job in self.jobs(ids))

    def has_ended(self) -> bool:
        """A job that is not stored was pruned or will never come, unless queueing is under way."""
        store = self._ledger.store
        is_queueing = float(store.note(_QUEUEING, self._name) or 0) > store.now()
        if is_queueing and not all(map(store.read, reversed(self.ids))):
            return False
        return not self.has_live_job()

    def may_be_sender(self) -> bool:
        """Whether no job before this one is live, or has a notification to send."""
        return not any(job.stage for job in self.jobs(reversed(self.ids[: self._place])))

    def pending(self) -> list[JobState]:
        """The escalations that are still to be told of, with the digest's sender first."""
        waiting = (job for job in self.jobs(self.ids) if job.stage is Stage.NOTIFY)
        return sorted(waiting, key=lambda job: not job.digest_covers)

    def untold(self) -> list[JobState]:
        """The escalations that ended on a worker with no address to notify."""
        return [
            job
            for job in self.jobs(self.ids)
            if job.record.escalation
            and not (job.record.notification or job.record.duplicate_of)
            and not job.submission.only_reports
        ]

    def wake_sender(self) -> None:
        """If the batch has ended, make its digest due now. This only saves time: senders poll."""

        def woken(state: JobState, now: float) -> JobState | None:
            is_asleep = state.stage and not state.lease and state.not_before > now
            is_backing_off = bool(state.digest_covers)
            return (
                state.replace(not_before=0, due=now) if is_asleep and not is_backing_off else None
            )

        if self.has_ended() and (pending := self.pending()):
            self._ledger.change(pending[0].record.id, woken)


@contextmanager
def queueing(
    ledger: Ledger, ids: Sequence[str], patience: float
) -> Iterator[Callable[[JobState], JobState]]:
    """Gives a function that makes a job one of this batch, to be called just before it is stored.

    The digest waits for the jobs that are yet to be stored, unless `patience` seconds pass with no
    call. The same IDs make the same batch, so keyed jobs that are submitted again complete theirs.
    """
    store, owner = ledger.store, token_hex(6)
    # In the store itself, so that no notification waits for a bucket.
    name = BlobStore(store).put(owner, "\n".join(dict.fromkeys(ids)).encode())
    renew_at = 0.0

    def joined(state: JobState) -> JobState:
        nonlocal renew_at
        if time.monotonic() >= renew_at:
            renew_at = time.monotonic() + patience / 4
            store.set_note(_QUEUEING, name, str(store.now() + patience))
        store.share_blobs(owner, state.record.id)
        return state.replace(batch=name)

    try:
        yield joined
    finally:
        with suppress(MendloopError):  # The note runs out, and pruning removes both.
            store.set_note(_QUEUEING, name, None)
            store.delete(owner, 0, {})


def forget_dead_producers(store: Store) -> None:
    for name, until in store.notes(_QUEUEING).items():
        if float(until) < store.now():
            store.set_note(_QUEUEING, name, None)
