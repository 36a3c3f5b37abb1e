"""The broker. A message only names a job and a step: losing or repeating one does no harm."""

import logging
from collections.abc import Iterable
from contextlib import suppress
from queue import Empty
from secrets import token_hex
from typing import Any

from celery import Celery
from kombu import Connection, Queue
from kombu.transport import memory, virtual
from pydantic import SecretStr

from mendloop_core.errors import MendloopError
from mendloop_core.settings import Settings
from mendloop_core.state import JobState, Stage
from mendloop_core.store import MESSAGES
from mendloop_core.throttled_log import ThrottledLog

BEGUN = 1
"""The priority of a job that has been worked on. Its message goes to the front of the queue."""

_TRIES_AHEAD = 2
_SENDING_CONNECTIONS = 10
_PROBE_SECONDS = 10

_COMMON = {
    "accept_content": ["json"],
    # A late ack can leave the worker hung after a Redis outage; leases do the redelivery.
    "task_acks_late": False,
    # With remote control on, workers exit when Redis comes back.
    "worker_enable_remote_control": False,
    "task_ignore_result": True,
    "task_publish_retry": False,
    "broker_connection_retry_on_startup": True,
    "broker_channel_error_retry": True,
    "worker_disable_rate_limits": True,
}
_IN_MEMORY = {"worker_prefetch_multiplier": 0}
_ON_REDIS = {"worker_disable_prefetch": True, "worker_prefetch_multiplier": 4}


class BrokerUnavailable(MendloopError):
    """Messages cannot be sent or received."""


def task_name(stage: Stage) -> str:
    return f"mendloop.{stage}"


def cause_of(error: BaseException) -> str:
    """Kombu passes on whatever its driver raises, and some of that says little without its name."""
    return str(error) if isinstance(error, MendloopError) else f"{type(error).__name__}: {error}"


def _priority(state: JobState) -> int:
    """A receiver that hangs would otherwise fill every slot with retries, for a day."""
    notification = state.record.notification
    if notification and notification.tries >= _TRIES_AHEAD:
        return 0
    return BEGUN if state.step or state.deaths else 0


class _Memory(memory.Transport):  # type: ignore[misc]
    class Channel(memory.Channel):  # type: ignore[misc]
        def close(self) -> None:
            """Kombu's own also walks the queues of the whole process, as other threads add some."""
            virtual.Channel.close(self)


class _App(Celery):  # type: ignore[misc]
    """Takes nothing from the `CELERY_*` variables, which Celery ranks above an app's settings."""

    backend_cls = "disabled"

    def __init__(self, url: SecretStr | None) -> None:
        super().__init__("mendloop", loader="app", set_as_current=False, fixups=[])
        self.config_from_object(_COMMON | (_ON_REDIS if url else _IN_MEMORY))
        self._url = url

    def connection_for_read(self, *_: object, **__: object) -> Any:
        if not self._url:
            return Connection(transport=_Memory, transport_options={"polling_interval": 0.01})
        return Connection(
            transport="mendloop_core.redis_transport:Transport",
            transport_options={"url": self._url, "max_retries": 0},
        )

    connection_for_write = connection_for_read


class Broker:
    """Redis, or with no Redis a queue in memory that only this object's worker hears."""

    def __init__(self, settings: Settings) -> None:
        self._private = None if settings.redis_url else f"mendloop.{token_hex(8)}"
        self.app = _App(settings.redis_url)
        # Celery's own pool would resize those of every other app in this process.
        self._connections = self.app.connection_for_write().Pool(_SENDING_CONNECTIONS)
        self._unsent = ThrottledLog(logging.getLogger("mendloop"), logging.WARNING)

    def route(self, queue: str) -> str:
        return self._private or MESSAGES + queue

    def send(self, state: JobState) -> bool:
        """Enqueue the job's next step, or log why not. A sweep then finds the step overdue."""
        if state.stage is None:
            return True
        job_id = state.record.id
        try:
            with self._connections.acquire(block=True) as connection:
                self.app.send_task(
                    task_name(state.stage),
                    args=(job_id, state.step),
                    queue=self.route(state.record.queue),
                    connection=connection,
                    priority=_priority(state),
                    ignore_result=True,
                    add_to_parent=False,  # The running task may be the host program's.
                )
        except Exception as error:
            message = (
                f"Job {job_id} is stored, but its message could not be sent to the broker (%s). "
                "Workers will try to send it again. `mendloop doctor` checks the broker."
            )
            self._unsent.report(cause_of(error), message, job=job_id)
            return False
        return True

    def run_here(self, state: JobState) -> None:
        """Run the task of the job's next step in this thread, with no message."""
        assert state.stage
        self.app.tasks[task_name(state.stage)].apply((state.record.id, state.step), throw=True)

    def probe(self, queues: Iterable[str]) -> None:
        """Open these queues, and send a message to one of its own and receive it as workers do."""
        # No job's queue has a colon in its name.
        name = f"{self.route('probe')}:{token_hex(8)}"
        try:
            with self.app.connection_for_write() as connection:
                for queue in queues:
                    Queue(self.route(queue)).declare(channel=connection.default_channel)
                _round_trip(connection, name)
        except Exception as error:
            cause = cause_of(error).replace(name, self.route("probe"))  # The same in every try.
            raise BrokerUnavailable(f"a message cannot pass through the broker: {cause}") from error

    def close(self) -> None:
        self._connections.force_close_all()
        self.app.close()


def _round_trip(connection: Any, name: str) -> None:
    with connection.SimpleQueue(Queue(name, routing_key=name), no_ack=True) as queue:
        queue.put("probe")
        try:
            queue.get(timeout=_PROBE_SECONDS)
        except Empty:
            raise TimeoutError(f"it did not arrive within {_PROBE_SECONDS} s") from None
        except Exception:
            with suppress(Exception):  # The first error is the one to tell.
                queue.clear()
            raise
