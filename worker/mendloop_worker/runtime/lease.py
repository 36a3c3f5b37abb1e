"""A worker's lease on one step of a job.

Every write compares the job's version, which is thus the fencing token: once a sweeper or a
cancellation has written, nothing that the former holder writes is stored.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from secrets import token_hex
from typing import Self

from mendloop_core.ledger import Ledger, StoredJob
from mendloop_core.records import Status
from mendloop_core.settings import Settings
from mendloop_core.state import JobState, Lease, Stage

StateUpdate = Callable[[JobState], JobState]


class LeaseLost(BaseException):
    """This worker no longer holds the step. It is no `Exception`, so error handlers let it pass."""


def is_open(seen: StoredJob, step: int) -> bool:
    """Whether this step is the job's next, and free to be taken."""
    state = seen.state
    return (
        bool(state.stage)
        and state.step == step
        and not state.lease
        and seen.now >= state.not_before
    )


class Claim:
    """A held lease. Its worker calls `renew` until it is released, dropped or lost."""

    def __init__(self, ledger: Ledger, settings: Settings, held: StoredJob) -> None:
        self._ledger, self._settings, self._held = ledger, settings, held
        self._offset = held.now - time.monotonic()
        self._worked_since = time.monotonic() - held.state.worked
        self._resting_since: float | None = None
        self._lock = threading.RLock()
        self._over = threading.Event()

    @classmethod
    def take(cls, ledger: Ledger, settings: Settings, seen: StoredJob) -> Self | None:
        """Claim an open step, unless the job has changed since it was seen."""
        held = ledger.replace(seen, _leased(seen.state, seen.now + settings.hold_seconds))
        return cls(ledger, settings, held) if held else None

    @property
    def state(self) -> JobState:
        return self._held.state

    @property
    def now(self) -> float:
        """The store's time, estimated from its last reading and the monotonic clock."""
        return self._offset + time.monotonic()

    @property
    def worked(self) -> float:
        """How long the job has been worked on, with this step so far."""
        return (self._resting_since or time.monotonic()) - self._worked_since

    def count_as_worked(self, seconds: float) -> None:
        self._worked_since -= seconds

    @contextmanager
    def resting(self, since: float) -> Iterator[None]:
        """The time from this reading of the monotonic clock to the block's end is not worked."""
        self._resting_since, worked = since, since - self._worked_since
        try:
            yield
        finally:
            self._worked_since, self._resting_since = time.monotonic() - worked, None

    def watch(self) -> None:
        """Raise `LeaseLost` if the lease is known to be over. It does not ask the store."""
        if self._over.is_set():
            raise LeaseLost

    def confirm(self) -> None:
        """Raise `LeaseLost` unless the lease holds, asking the store if it is half used up.

        Call it before a side effect that the job's version cannot fence.
        """
        self.watch()
        if (self.state.due or 0) - self.now < self._settings.hold_seconds / 2:
            self._ask_the_store()

    def write(self, change: StateUpdate) -> None:
        """Store a change, and renew the lease with it."""
        with self._lock:
            self._store(change(self.state).replace(due=self.now + self._settings.hold_seconds))

    def release(self, change: StateUpdate) -> JobState:
        """Store a change, and release the lease in the same write."""
        with self._lock:
            state = change(self.state)
            due = self.now + self._settings.hold_seconds
            if state.not_before > self.now:
                due = state.not_before
            self._store(state.replace(lease=None, resends=0, due=due if state.stage else None))
            self._over.set()
            return self.state

    def go_on(self, state: JobState) -> Self:
        """Store this step's result, and claim the job's next step in the same write."""
        with self._lock:
            self._store(_leased(state, self.now + self._settings.hold_seconds).replace(resends=0))
            self._over.set()
            return type(self)(self._ledger, self._settings, replace(self._held, now=self.now))

    def renew(self) -> None:
        """Learn whether the lease still holds, and extend it if that is due.

        It does not wait for the step's own write, since other leases are renewed after this one.
        """
        if not self._lock.acquire(blocking=False):
            return
        try:
            self._ask_the_store()
            left = (self.state.due or 0) - self.now
            is_due = self._settings.hold_seconds - left > self._settings.lease_seconds / 8
            if is_due or self.state.was_due_by_a_later_clock(self.now):
                self.write(lambda state: state)
        finally:
            self._lock.release()

    def drop(self) -> None:
        """Stop renewing the lease, without writing anything."""
        self._over.set()

    def _ask_the_store(self) -> None:
        with self._lock:
            self.watch()
            stored = self._ledger.store.read(self.state.record.id)
            if not stored or stored.version != self._held.version:
                self._over.set()
                raise LeaseLost
            self._offset = stored.now - time.monotonic()

    def _store(self, state: JobState) -> None:
        self.watch()
        held = replace(self._held, now=self.now)
        written = self._ledger.replace(held, state.replace(worked=round(self.worked, 3)))
        if written is None:
            self._over.set()
            raise LeaseLost
        self._held = written


def _leased(state: JobState, until: float) -> JobState:
    state = state.replace(lease=Lease(token=token_hex(8)), due=until)
    return state if state.record.finished else _running(state)


def _running(state: JobState) -> JobState:
    number, activity = None, "checking" if state.stage is Stage.CHECK else "escalating"
    limit = state.options.max_attempts
    if state.stage is Stage.SALVAGE:
        activity = "proving what can be offered"
    elif state.stage is Stage.ATTEMPT:
        number = len(state.record.attempts) + 1
        activity = f"attempt {number} of {limit}"
    return state.with_record(
        status=Status.RUNNING, activity=activity, attempt_under_way=number, max_attempts=limit
    )
