"""One poll of the store, shared by all the threads and coroutines that wait on a client.

It asks which jobs have changed and reads only those, so an idle store costs the same however many
wait. It uses no channel, which an ACL may forbid.
"""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import Protocol

from mendloop.lookout import Lookout
from mendloop_core.errors import UnknownJob, UnreadableData
from mendloop_core.ledger import Ledger
from mendloop_core.records import JobRecord
from mendloop_core.state import JobState, Stage

ANY_JOB = "*"
"""Stands for every job. Its news is None: something has changed."""
News = JobState | Exception | None
Faults = Callable[[Collection[str]], Mapping[str, Exception]]

_LONGEST_PAUSE_SECONDS = 0.2
_REREAD_EACH_SECOND = 5
"""Jobs that are read in turn, for a change that the store did not list: an older release's."""


class Listener(Protocol):
    """Gets each job as it stands, and whenever its record or stage changes, or its wait fails."""

    job_ids: frozenset[str]

    def tell(self, job_id: str, news: News) -> None: ...


class Subscription:
    """A coroutine's `Listener`."""

    def __init__(self, job_ids: Collection[str]) -> None:
        self.job_ids = frozenset(job_ids)
        self._loop = asyncio.get_running_loop()
        self._news: asyncio.Queue[tuple[str, News]] = asyncio.Queue()

    async def next(self) -> tuple[str, News]:
        return await self._news.get()

    def tell(self, job_id: str, news: News) -> None:
        with suppress(RuntimeError):  # Its loop was closed.
            self._loop.call_soon_threadsafe(self._news.put_nowait, (job_id, news))


class Inbox:
    """A thread's `Listener`. It listens from its first `take`, so one look starts no poll."""

    def __init__(self, watcher: "Watcher", job_ids: Collection[str]) -> None:
        self.job_ids = frozenset(job_ids)
        self._watcher, self._is_listening = watcher, False
        self._news: SimpleQueue[tuple[str, News]] = SimpleQueue()

    def take(self, seconds: float) -> list[tuple[str, News]]:
        """All that has come, or else what comes first within that time."""
        if not self._is_listening:
            self._is_listening = True
            self._watcher.add(self)
        with suppress(Empty):
            first = self._news.get(timeout=max(0, seconds))
            return [first, *(self._news.get() for _ in range(self._news.qsize()))]
        return []

    def tell(self, job_id: str, news: News) -> None:
        self._news.put((job_id, news))

    def close(self) -> None:
        if self._is_listening:
            self._watcher.remove(self)


class Watcher:
    """Its thread runs for as long as anyone is subscribed."""

    def __init__(self, ledger: Ledger, *, embedded: bool) -> None:
        self._ledger, self._embedded = ledger, embedded
        self.faults: Faults | None = None
        """Gives what keeps jobs from going on in this process, while a worker runs in it."""
        # The garbage collector may close a `watch` that was left half way, in any thread.
        self._lock = threading.RLock()
        self._subscribers: dict[str, set[Listener]] = {}
        self._states: dict[str, tuple[JobRecord, Stage | None]] = {}
        self._newcomers: set[Listener] = set()
        self._thread: threading.Thread | None = None
        self._woken = threading.Event()
        self._asked_at = 0.0
        # Only the thread uses these.
        self._cursor: int | None = None
        self._turns: deque[str] = deque()
        self._next_turn = 0.0

    @contextmanager
    def subscribed(self, job_ids: Collection[str]) -> Iterator[Subscription]:
        subscription = Subscription(job_ids)
        try:
            self.add(subscription)
            yield subscription
        finally:
            self.remove(subscription)

    def add(self, listener: Listener) -> None:
        with self._lock:
            for job_id in listener.job_ids:
                self._subscribers.setdefault(job_id, set()).add(listener)
        self.tell_again(listener)

    def remove(self, listener: Listener) -> None:
        with self._lock:
            self._newcomers.discard(listener)
            for job_id in listener.job_ids & self._subscribers.keys():
                self._subscribers[job_id].discard(listener)
                if not self._subscribers[job_id]:
                    del self._subscribers[job_id]
                    self._states.pop(job_id, None)

    def tell_again(self, listener: Listener) -> None:
        """Have its jobs read, whether or not they have changed."""
        with self._lock:
            self._newcomers.add(listener)
            self._asked_at = time.monotonic()
            if not (self._thread and self._thread.is_alive()):  # No thread survives a fork.
                self._thread = threading.Thread(
                    target=self._poll, name="mendloop-watch", daemon=True
                )
                self._thread.start()
        self.wake()

    def wake(self) -> None:
        """Look now, without waiting out the pause."""
        self._woken.set()

    def _poll(self) -> None:
        lookout = Lookout(self._ledger, embedded=self._embedded)
        while self._is_needed():
            self._woken.clear()
            try:
                with lookout.through_outages():
                    self._look()
                    lookout.roll_call(self._latest_records)
                news = dict(faults(self._subscribers)) if (faults := self.faults) else {}
            except Exception as error:  # Nobody may be left to wait in silence.
                news = dict.fromkeys(self._watched(), error)
            for job_id, fault in news.items():
                self._tell(job_id, fault)
            quiet = time.monotonic() - self._asked_at
            self._woken.wait(min(0.02 + quiet / 20, _LONGEST_PAUSE_SECONDS))

    def _is_needed(self) -> bool:
        with self._lock:
            if not self._subscribers:
                self._thread = None
            return self._thread is not None

    def _look(self) -> None:
        """What a failure leaves undone, the next look does."""
        with self._lock:
            newcomers, self._newcomers = self._newcomers, set()
        try:
            changes = self._ledger.store.changes(self._cursor)
            changed = self._watched() if changes.job_ids is None else changes.job_ids
            asked = {job_id for each in newcomers for job_id in each.job_ids}
            for job_id in {*changed, *asked, *self._in_turn()} - {ANY_JOB}:
                if job_id in self._subscribers:
                    self._tell(job_id, self._read(job_id), newcomers)
        except Exception:
            with self._lock:
                self._newcomers |= newcomers
            raise
        if changes.cursor != self._cursor:
            self._tell(ANY_JOB, None)
        self._cursor = changes.cursor

    def _in_turn(self) -> list[str]:
        if time.monotonic() < self._next_turn:
            return []
        self._next_turn = time.monotonic() + 1
        self._turns = self._turns or deque(self._watched())
        return [self._turns.popleft() for _ in range(min(_REREAD_EACH_SECOND, len(self._turns)))]

    def _read(self, job_id: str) -> JobState | Exception:
        try:
            return self._ledger.state_of(job_id)
        except (UnknownJob, UnreadableData) as error:
            return error

    def _tell(self, job_id: str, news: News, newcomers: Collection[Listener] = ()) -> None:
        with self._lock:
            told = set(self._subscribers.get(job_id, ()))
            if told and isinstance(news, JobState):
                if self._states.get(job_id) == (news.record, news.stage):  # A renewed lease, say.
                    told = {each for each in told if each in newcomers}
                self._states[job_id] = news.record, news.stage
        for listener in told:
            listener.tell(job_id, news)

    def _watched(self) -> list[str]:
        with self._lock:
            return list(self._subscribers)

    def _latest_records(self) -> list[JobRecord]:
        with self._lock:
            return [record for record, _ in list(self._states.values())]
