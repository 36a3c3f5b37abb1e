"""Celery's worker, run in threads of this process. Commands and templates get processes."""

import logging
import threading
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from queue import PriorityQueue
from typing import Any

# Celery would load it in a sender's thread and in the consumer's at once, which can deadlock.
import celery.events  # noqa: F401
from celery.concurrency.base import BasePool, apply_target
from celery.exceptions import WorkerShutdown
from celery.result import task_join_will_block
from celery.worker import WorkController, state
from celery.worker.consumer import Consumer as CeleryConsumer

from mendloop_core.errors import MendloopError
from mendloop_core.queue import Broker, BrokerUnavailable, cause_of, task_name
from mendloop_core.state import Stage
from mendloop_core.throttled_log import ThrottledLog

log = logging.getLogger(__name__)

_RECONNECT_SECONDS = 0.5


class _Pool(BasePool):  # type: ignore[misc]
    """A pool of daemon threads.

    Celery's own thread pool blocks the program's exit, and idles between tasks on Redis.
    """

    body_can_be_buffer = True
    signal_safe = False
    _hub: Any = None

    @property
    def task_join_will_block(self) -> bool:
        """Keep the current value. Celery sets it process-wide, and True forbids `result.get()`.

        The program that embeds this worker may need that call.
        """
        return bool(task_join_will_block())

    def on_start(self) -> None:
        self._work: PriorityQueue[tuple[int, int, tuple[Any, ...] | None]] = PriorityQueue()
        self._arrivals = count()
        self._faults = ThrottledLog(log)
        for _ in range(self.limit):
            threading.Thread(target=self._serve, name="mendloop-step", daemon=True).start()

    def on_stop(self) -> None:
        for _ in range(self.limit):
            self._work.put((1, next(self._arrivals), None))

    def register_with_event_loop(self, hub: Any) -> None:
        self._hub = hub

    def on_apply(
        self,
        target: Any,
        args: Any = None,
        kwargs: Any = None,
        callback: Any = None,
        accept_callback: Any = None,
        correlation_id: str | None = None,
        **_: Any,
    ) -> None:
        traced = partial(target, app=self.app)
        work = (correlation_id, traced, args, kwargs, callback, accept_callback)
        # With no Redis, the whole backlog waits here.
        priority = args[2]["delivery_info"].get("priority") or 0
        self._work.put((-priority, next(self._arrivals), work))

    def _serve(self) -> None:
        self.app.set_current()
        while taken := self._work.get()[2]:
            task_id, *work = taken
            try:
                apply_target(*work)
            except Exception as error:
                # Celery's own bookkeeping failed, as it does under CELERY_BENCH. With this thread
                # gone, or its place still counted as taken, the worker would stall in silence.
                self._faults.report(cause_of(error), "Celery failed around a step: %s")
                if request := state.requests.get(task_id):
                    state.task_ready(request)
            if self._hub:
                self._hub.call_soon(lambda: None)  # Wakes the loop, which sees the free thread.


class _Listener(CeleryConsumer):  # type: ignore[misc]
    """Celery's consumer, changed to fail if it cannot start and to log an outage sparingly.

    Celery's own would retry for ever from the start, and log every try.
    """

    def __init__(
        self,
        *args: Any,
        probe: Callable[[], None],
        consuming: threading.Event,
        stopping: threading.Event,
        **options: Any,
    ) -> None:
        super().__init__(*args, **options)
        self._probe, self._consuming, self._stopping = probe, consuming, stopping
        self._has_consumed = False
        self._outage = ThrottledLog(log)

    def connect(self) -> Any:
        # A connection alone proves little: Redis may still refuse the commands or the keys.
        while not self._stopping.wait(_RECONNECT_SECONDS if self._has_consumed else 0):
            try:
                self._probe()
            except BrokerUnavailable as error:
                self._on_error(error)
            else:
                return super().connect()
        raise WorkerShutdown(0)

    def ensure_connected(self, connection: Any) -> Any:
        connection.connect()
        return connection

    def on_ready(self) -> None:
        if self._has_consumed:
            log.info("worker takes jobs again")
        self._has_consumed = True
        self._consuming.set()
        if self._stopping.is_set():  # It was asked to stop while it connected.
            _shut_down()

    def on_connection_error_before_connected(self, error: Exception) -> None:
        self._on_error(error)

    def on_connection_error_after_connected(self, error: Exception) -> None:
        self._on_error(error)
        super().on_connection_error_after_connected(error)

    def _on_error(self, error: Exception) -> None:
        """Raise if the broker has never worked, as it is likely set up wrongly. Else log it."""
        self._consuming.clear()
        if not self._has_consumed:
            raise error
        self._outage.report(cause_of(error), "worker takes no jobs until this passes: %s")


class Consumer:
    """Calls `run(job_id, step)` for each message."""

    def __init__(
        self,
        broker: Broker,
        queues: Sequence[str],
        concurrency: int,
        run: Callable[[str, int], None],
    ) -> None:
        self._broker, self._queues, self._concurrency = broker, queues, concurrency
        self._controller: Any = None
        self._consuming, self._stopping = threading.Event(), threading.Event()
        self._failure: BaseException | None = None

        def task(job_id: str, step: int) -> None:
            run(job_id, step)

        for stage in Stage:
            broker.app.task(name=task_name(stage), shared=False, lazy=False)(task)

    @property
    def is_consuming(self) -> bool:
        return self._consuming.is_set()

    def raise_if_failed(self) -> None:
        if error := self._failure:
            raise MendloopError(f"the worker cannot take jobs: {cause_of(error)}") from error

    def start(self) -> None:
        threading.Thread(target=self._consume, name="mendloop-celery", daemon=True).start()

    def wait_until_consuming(self) -> None:
        while not self._consuming.wait(0.02):
            self.raise_if_failed()

    def stop(self) -> None:
        """Take no more messages. This does not wait."""
        self._stopping.set()
        if self.is_consuming:
            self._controller.consumer.call_soon(_shut_down)

    def _consume(self) -> None:
        self._broker.app.set_current()
        try:
            self._controller = self._new_controller()
            # The controller's own `start` would log the cause of its end, and return as if well.
            self._controller.blueprint.start(self._controller)
        except BaseException as error:  # Celery ends by `SystemExit`, caused by the real error.
            if not self._stopping.is_set():
                self._failure = (isinstance(error, SystemExit) and error.__cause__) or error
        self._consuming.clear()
        if self._controller:
            self._controller.blueprint.stop(self._controller)

    def _new_controller(self) -> Any:
        listener = partial(
            _Listener,
            probe=partial(self._broker.probe, self._queues),
            consuming=self._consuming,
            stopping=self._stopping,
        )
        return WorkController(
            app=self._broker.app,
            queues=list({self._broker.route(queue) for queue in self._queues}),
            consumer_cls=listener,
            pool_cls=_Pool,
            concurrency=self._concurrency,
            without_heartbeat=True,
            without_mingle=True,
            without_gossip=True,
        )


def _shut_down() -> None:
    raise WorkerShutdown(0)
