"""The broker. A message only names a job and a step: losing or repeating one does no harm."""

import logging
from secrets import token_hex
from urllib.parse import parse_qs, urlsplit

from celery import Celery

from mendloop_core.settings import Settings
from mendloop_core.state import JobState, Stage

log = logging.getLogger(__name__)

_COMMON = {
    "accept_content": ["json"],
    # A late ack can leave the worker hung after a Redis outage; leases do the redelivery.
    "task_acks_late": False,
    # With remote control on, workers exit when Redis comes back.
    "worker_enable_remote_control": False,
    "task_ignore_result": True,
    "task_publish_retry": False,
    "broker_connection_max_retries": None,
    "broker_connection_retry_on_startup": True,
    "broker_channel_error_retry": True,
    "worker_disable_rate_limits": True,
}
_IN_MEMORY = {
    "broker_transport_options": {"polling_interval": 0.01},
    "worker_prefetch_multiplier": 0,
}
_ON_REDIS = {
    "broker_transport_options": {
        "ack_emulation": False,
        "socket_connect_timeout": 2,
        "socket_timeout": 10,
        "max_retries": 0,
    },
    "worker_disable_prefetch": True,
    "worker_prefetch_multiplier": 4,
}


def task_name(stage: Stage) -> str:
    return f"mendloop.{stage}"


class Broker:
    """Redis, or with no Redis a queue in memory that only this object's worker hears."""

    def __init__(self, settings: Settings) -> None:
        url = settings.redis_url.get_secret_value() if settings.redis_url else "memory://local/"
        self._private = None if settings.redis_url else f"mendloop.{token_hex(8)}"
        # The host program may have a Celery app of its own: share no state or variables with it.
        self.app = Celery("mendloop", set_as_current=False, fixups=[])
        self.app.backend_cls = "disabled"
        self.app.config_from_object(
            {**_COMMON, **(_IN_MEMORY if self._private else _ON_REDIS), **_addressed(url)}
        )

    def route(self, queue: str) -> str:
        return self._private or f"mendloop.queue.{queue}"

    def send(self, state: JobState) -> None:
        """Enqueue the job's next step. If that fails, a sweep finds the step overdue."""
        if state.stage is None:
            return
        try:
            self.app.send_task(
                task_name(state.stage),
                args=(state.record.id, state.step),
                queue=self.route(state.record.queue),
                ignore_result=True,
            )
        except Exception as error:  # Kombu passes on whatever its driver raises.
            log.info("not enqueued yet: %s", error, extra={"job": state.record.id})

    def close(self) -> None:
        self.app.close()


def _addressed(url: str) -> dict[str, object]:
    """Say to kombu what redis-py takes the same URL to mean."""
    parts = urlsplit(url)
    query = parse_qs(parts.query)
    if parts.scheme == "unix":
        url = f"redis+socket://{parts.netloc}{parts.path}?virtual_host={query.get('db', '0')[0]}"
    elif parts.scheme == "rediss" and "ssl_cert_reqs" not in query:
        url += f"{'&' if query else '?'}ssl_cert_reqs=required"
    return {"broker_url": url, "broker_read_url": url, "broker_write_url": url}
