"""A worker: Celery's consumer, and the housekeeping that goes on beside it."""

import logging
import os
import socket
import threading
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from secrets import token_hex

from mendloop_core import presence
from mendloop_core.errors import MendloopError
from mendloop_core.ledger import Ledger
from mendloop_core.queue import Broker
from mendloop_core.settings import Settings
from mendloop_core.state import JobState
from mendloop_core.throttled_log import ThrottledLog
from mendloop_worker.runtime.commit_copies import clear_commit_copies
from mendloop_worker.runtime.consumer import Consumer
from mendloop_worker.runtime.folders import clear_workspaces, drop_setups
from mendloop_worker.runtime.sweeper import Sweeper
from mendloop_worker.runtime.tasks import Runner

log = logging.getLogger(__name__)

_SWEEP_LIMIT = 200
_SHUTDOWN_SECONDS = 5


class Worker:
    """Runs the jobs of its `queues`. With no queues, it runs only the jobs passed to `adopt`."""

    def __init__(
        self,
        ledger: Ledger,
        settings: Settings,
        *,
        queues: Sequence[str] = (),
        concurrency: int | None = None,
        on_step: Callable[[], None] = lambda: None,
    ) -> None:
        self._ledger, self._settings, self._queues = ledger, settings, tuple(queues)
        self._name = f"{socket.gethostname()}:{os.getpid()}:{token_hex(2)}"
        self._adopted: dict[str, str] = {}
        self._broker = Broker(settings)
        self._stopped = threading.Event()
        self._faults = ThrottledLog(log)
        self._sweeper = Sweeper(ledger, settings, self._broker)
        threads = concurrency or max(4, os.cpu_count() or 1)
        self.runner = Runner(ledger, settings, self._broker, threads, on_step)
        self._consumer = Consumer(self._broker, queues or ["default"], threads, self.runner.run)
        self._housekeeper = threading.Thread(target=self._run_housekeeping, daemon=True)

    def raise_if_failed(self) -> None:
        """Raise the cause, if the consumer could not start or has died."""
        self._consumer.raise_if_failed()

    def take_faults(self, job_ids: Collection[str]) -> dict[str, MendloopError]:
        """What keeps these jobs from going on here. Each fault is given once."""
        self.raise_if_failed()
        faults = self.runner.faults
        taken = {job_id: faults.pop(job_id, None) for job_id in list(faults) if job_id in job_ids}
        return {job_id: fault for job_id, fault in taken.items() if fault}

    def start(self) -> None:
        """Start the threads. With queues to serve, return only once messages are being taken."""
        self._consumer.start()
        if self._queues:
            self._consumer.wait_until_consuming()
        self._housekeeper.start()
        threading.Thread(
            target=self.runner.renew_leases, name="mendloop-lease", daemon=True
        ).start()

    def wait(self) -> None:
        """Block until the worker is stopped, or raise the error that ended it."""
        while not self._stopped.wait(0.2):
            self.raise_if_failed()

    def adopt(self, state: JobState) -> None:
        """Run a job of the embedded store until it ends."""
        if state.stage and state.record.id not in self._adopted:
            self._adopted[state.record.id] = state.record.queue
            self._broker.send(state)
            if state.lease or state.not_before:
                self._sweeper.doubt_the_clock()

    def stop(self, *, drain_until: threading.Event | None = None) -> None:
        """Stop, and hand the running steps back for another worker to take.

        With `drain_until`, first wait until those steps end or that event is set.
        """
        self.runner.gate.shut()
        self._consumer.stop()
        while drain_until and not drain_until.is_set():
            if self.runner.gate.wait_until_empty(0.1):
                break
        self._stopped.set()
        # On a thread, since a patient store would wait here for as long as Redis is down.
        shutdown = threading.Thread(target=self._shut_down, daemon=True)
        shutdown.start()
        shutdown.join(_SHUTDOWN_SECONDS)
        self.runner.tidying.wait()

    def _shut_down(self) -> None:
        self.runner.hand_back()
        self.runner.gate.wait_until_empty(_SHUTDOWN_SECONDS)
        self._housekeeper.join(_SHUTDOWN_SECONDS)
        with suppress(MendloopError, OSError):
            if self._queues:
                presence.withdraw(self._ledger.store, self._name)
            self._clear_folders()
        self._broker.close()

    def _run_housekeeping(self) -> None:
        next_beat = 0.0
        while not self._stopped.is_set():
            duties = [self._sweep]
            if time.monotonic() >= next_beat:
                next_beat = time.monotonic() + presence.BEAT_SECONDS
                duties = [self._heartbeat, self._follow_the_clock, *duties, self._forget_ended]
            for duty in duties:
                try:
                    duty()
                except (MendloopError, OSError) as error:
                    self._faults.report(error)
                except Exception:  # Without this thread, a lost step would stay lost.
                    log.exception("housekeeping failed")
            self._stopped.wait(self._settings.sweep_seconds)

    def _sweep(self) -> None:
        store = self._ledger.store
        due = store.due(self._queues, _SWEEP_LIMIT + len(self._sweeper.unreadable))
        if adopted := dict(self._adopted):
            everything = store.due(set(adopted.values()), 1 << 30)
            due += [job_id for job_id in everything if job_id in adopted]
        self._sweeper.sweep(due)

    def _follow_the_clock(self) -> None:
        self._sweeper.follow_the_clock({*self._queues, *dict(self._adopted).values()})

    def _heartbeat(self) -> None:
        if lacks_room := self.runner.lacks_room:
            self._faults.report(
                f"the disk of {self._settings.home} is full: this worker is not live"
            )
        if self._queues and self._consumer.is_consuming and not lacks_room:
            presence.announce(self._ledger.store, self._name, self._queues)
        elif self._queues:
            presence.withdraw(self._ledger.store, self._name)
        threading.Thread(target=self._clear_folders, name="mendloop-clear", daemon=True).start()

    def _forget_ended(self) -> None:
        """Drop the adopted jobs that have ended.

        Only the oldest are read, or a long batch would keep this thread from sweeping.
        """
        for job_id in list(self._adopted)[:_SWEEP_LIMIT]:
            found = self._ledger.read(job_id)
            if not (found and found.state.stage):
                del self._adopted[job_id]

    def _clear_folders(self) -> None:
        clear_workspaces(self._ledger, self._settings, self.runner.tidying)
        clear_commit_copies()
        if self.runner.lacks_room:  # It may be leaving every step to other workers.
            drop_setups(self._settings)
