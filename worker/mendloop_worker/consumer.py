"""Celery's worker, run in threads of this process. Commands and templates get processes."""

import threading
from collections.abc import Callable, Sequence
from queue import SimpleQueue
from typing import Any

from celery.concurrency.base import BasePool, apply_target
from celery.exceptions import WorkerShutdown
from celery.worker import WorkController

from mendloop_core.queue import Broker, task_name
from mendloop_core.state import Stage


class _Pool(BasePool):  # type: ignore[misc]
    """Celery's own threads pool blocks the program's exit, and idles between tasks on Redis."""

    body_can_be_buffer = True
    signal_safe = False
    _hub: Any = None

    def on_start(self) -> None:
        self._work: SimpleQueue[tuple[Any, ...] | None] = SimpleQueue()
        for _ in range(self.limit):
            threading.Thread(target=self._serve, name="mendloop-step", daemon=True).start()

    def on_stop(self) -> None:
        for _ in range(self.limit):
            self._work.put(None)

    def register_with_event_loop(self, hub: Any) -> None:
        self._hub = hub

    def on_apply(
        self,
        target: Any,
        args: Any = None,
        kwargs: Any = None,
        callback: Any = None,
        accept_callback: Any = None,
        **_: Any,
    ) -> None:
        self._work.put((target, args, kwargs, callback, accept_callback))

    def _serve(self) -> None:
        self.app.set_current()
        while work := self._work.get():
            apply_target(*work)
            if self._hub:
                self._hub.call_soon(lambda: None)  # Wakes the loop, which sees the free thread.


class Consumer:
    """Calls `run(job_id, step)` for each message on the queues."""

    def __init__(
        self,
        broker: Broker,
        queues: Sequence[str],
        concurrency: int,
        run: Callable[[str, int], None],
    ) -> None:
        self._broker, self._queues, self._concurrency = broker, queues, concurrency
        self._controller: Any = None
        self._stopping = False
        self._thread = threading.Thread(target=self._consume, name="mendloop-celery", daemon=True)

        def task(job_id: str, step: int) -> None:
            run(job_id, step)

        for stage in Stage:
            broker.app.task(name=task_name(stage), shared=False, lazy=False)(task)

    @property
    def alive(self) -> bool:
        return self._thread.is_alive()

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Take no more messages. This does not wait."""
        self._stopping = True
        if self._controller and self.alive:
            self._controller.consumer.call_soon(_shut_down)

    def _consume(self) -> None:
        self._broker.app.set_current()
        self._controller = WorkController(
            app=self._broker.app,
            queues=list({self._broker.route(queue) for queue in self._queues}),
            pool_cls=_Pool,
            concurrency=self._concurrency,
            without_heartbeat=True,
            without_mingle=True,
            without_gossip=True,
        )
        if not self._stopping:
            self._controller.start()


def _shut_down() -> None:
    raise WorkerShutdown(0)
