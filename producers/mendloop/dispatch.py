"""Gets stored jobs to a worker: through Redis, or to one that it starts in this process."""

import atexit
import threading
import time
from collections.abc import Iterable, Sequence
from importlib import import_module
from math import inf
from secrets import token_hex
from typing import TYPE_CHECKING

from mendloop.kinds import kind_named
from mendloop.out_paths import ranked
from mendloop.owed import Deliverer, note_owed
from mendloop.watching import Watcher
from mendloop_core.batches import queueing
from mendloop_core.ledger import Ledger
from mendloop_core.settings import Settings
from mendloop_core.state import JobState
from mendloop_core.store import open_store

if TYPE_CHECKING:
    from mendloop_core.queue import Broker
    from mendloop_worker.runtime.worker import Worker

# A `mendloop worker` on the same embedded store leaves a new job to its submitter for this long.
_HEAD_START_SECONDS = 2
_CLOCK_SECONDS = 0.5


class Dispatch:
    def __init__(self, ledger: Ledger, settings: Settings) -> None:
        self.ledger, self.settings = ledger, settings
        self.deliverer: Deliverer | None = None
        """Set in a service, which writes its jobs' files with nobody waiting for them."""
        self.watcher = Watcher(ledger, embedded=not settings.redis_url)
        self._worker: Worker | None = None
        self._broker: Broker | None = None
        self._serving = False
        self._lock = threading.Lock()
        self._clock_offset, self._clock_read_at = 0.0, -inf

    @property
    def is_transient(self) -> bool:
        """Whether the only worker is one that ends with this client."""
        return not self.settings.redis_url and not self._serving

    def warm_up(self, kinds: Iterable[str]) -> None:
        """Load Celery, and what these kinds need, while the jobs' inputs are being read."""
        if self.is_transient and not self._worker:
            for kind in kinds:
                kind_named(kind).warm_up()
            arguments = ["mendloop_worker.runtime.worker"]
            threading.Thread(target=import_module, args=arguments, daemon=True).start()

    def enqueue(self, state: JobState, *, detach: bool = False) -> JobState:
        """Store a new job and send it on. If its ID is taken, return the job that has it."""
        if self.settings.redis_url:
            grace = self.settings.hold_seconds
        else:
            grace = 0 if detach else _HEAD_START_SECONDS
        state = state.with_delivery().replace(deliverer=self.deliverer or state.deliverer)
        note_owed(self.ledger.store, state)  # First, so that no death leaves a job without it.
        state = ranked(self.ledger.store, state)
        now = self._store_time()
        state = state.replace(due=now + grace, due_set_at=now) if state.stage else state
        if not self.ledger.create(state):
            state = self.ledger.find(state.record.id).state
        elif self.settings.redis_url:
            self._connected().send(state)
        if not detach:
            self.adopt(state)
        return state

    def enqueue_all(self, states: Sequence[JobState], *, detach: bool = False) -> list[JobState]:
        """As `enqueue`. The jobs may share their fixes, and those that ask for it a digest."""
        if len(states) > 1:
            siblings = token_hex(8)
            states = [state.replace(siblings=siblings) for state in states]
        ids = [state.record.id for state in states if state.options.digest]
        if not ids:
            return [self.enqueue(state, detach=detach) for state in states]
        with queueing(self.ledger, ids, self.settings.lease_seconds / 2) as joined:
            return [
                self.enqueue(joined(state) if state.options.digest else state, detach=detach)
                for state in states
            ]

    def adopt(self, state: JobState) -> None:
        if state.stage and not self.settings.redis_url:
            self._started().adopt(state)

    def serve(self, queues: Sequence[str], concurrency: int | None = None) -> "Worker":
        """Start a worker that takes any job of these queues, or raise why it cannot."""
        self._serving = True
        return self._started(queues, concurrency)

    def close(self, *, drain_until: threading.Event | None = None) -> None:
        with self._lock:
            worker, self._worker, self.watcher.faults = self._worker, None, None
            broker, self._broker = self._broker, None
        if broker:
            broker.close()
        if worker:
            atexit.unregister(self.close)
            worker.stop(drain_until=drain_until)

    def _store_time(self) -> float:
        """It only says when to look for a lost message, so a run of jobs asks Redis for it once."""
        if time.monotonic() - self._clock_read_at > _CLOCK_SECONDS or not self.settings.redis_url:
            self._clock_offset = self.ledger.store.now() - time.monotonic()
            self._clock_read_at = time.monotonic()
        return self._clock_offset + time.monotonic()

    def _connected(self) -> "Broker":
        from mendloop_core.queue import Broker

        with self._lock:
            self._broker = self._broker or Broker(self.settings)
            return self._broker

    def _started(self, queues: Sequence[str] = (), concurrency: int | None = None) -> "Worker":
        from mendloop_worker.runtime.worker import Worker

        with self._lock:
            if self._worker is None:
                ledger = self.ledger
                if self.settings.redis_url:
                    ledger = Ledger(open_store(self.settings, patient=True), self.settings.blob_url)
                worker = Worker(
                    ledger,
                    self.settings,
                    queues=queues,
                    concurrency=concurrency,
                    on_step=self.watcher.wake,
                )
                worker.start()
                self._worker, self.watcher.faults = worker, worker.take_faults
                atexit.register(self.close)
            return self._worker
