"""The shared store: Redis, changed only by atomic commands and by `redis.lua`."""

import json
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from importlib.resources import files
from typing import Any, Self

from pydantic import SecretStr
from redis import AuthenticationError, ConnectionPool, OutOfMemoryError, Redis, RedisError
from redis.backoff import ConstantBackoff
from redis.retry import Retry

from mendloop_core.errors import BadInput, StoreFull, StoreUnavailable
from mendloop_core.redis_connection import address_in, pool_options
from mendloop_core.redis_url import ESCAPING
from mendloop_core.store import (
    LAYOUT,
    MESSAGES,
    Changes,
    Entry,
    LogLimits,
    LogPiece,
    Room,
    Stored,
    as_text,
    refuse_newer,
)

_RETRY_SECONDS = 0.2
_PATIENT_RETRIES = 3_000
_LARGEST_PROBE = 64 << 20
_MAKING_ROOM = "Raise its maxmemory, or remove old jobs: mendloop prune --older-than DAYS"


class RedisStore:
    def __init__(self, client: Redis, address: str) -> None:
        self._client = client
        self._address = address
        self._script = client.register_script(files(__package__).joinpath("redis.lua").read_text())
        layout = self._call("GET", "mendloop:format")
        if layout is None:
            with suppress(StoreFull):
                self._call("SET", "mendloop:format", LAYOUT, "NX")
        refuse_newer(f"the store at {address}", int(layout or LAYOUT), LAYOUT)

    @classmethod
    def connect(cls, url: SecretStr, *, patient: bool) -> Self:
        options = pool_options(
            url,
            socket_timeout=10 if patient else 4,
            retry=Retry(ConstantBackoff(_RETRY_SECONDS), _PATIENT_RETRIES if patient else 1),
        )
        try:
            return cls(Redis.from_pool(ConnectionPool(**options)), address_in(options))
        except (ValueError, TypeError, OverflowError, ImportError) as error:
            problem = str(error)  # redis-py first looks at most values when it connects.
        raise BadInput(f"MENDLOOP_REDIS_URL has a value that cannot be used: {problem}")

    def _ask(self, request: Callable[..., Any], *arguments: object) -> Any:
        try:
            return request(*arguments)
        except RedisError as error:
            if isinstance(error, OutOfMemoryError) or "used memory > 'maxmemory'" in str(error):
                raise StoreFull(f"Redis at {self._address} is full. {_MAKING_ROOM}") from None
            # Redis repeats the arguments of a command that it does not know, be they a password.
            # For the same reason the error is not chained.
            cause = str(error).partition(", with args beginning")[0]
            if isinstance(error, AuthenticationError):
                cause = f"{cause.rstrip('.')}. {ESCAPING}"
        raise StoreUnavailable(f"cannot use Redis at {self._address}: {cause}")

    def _call(self, *command: object) -> Any:
        return self._ask(self._client.execute_command, *command)

    def _run(self, *arguments: str | bytes | float) -> Any:
        return self._ask(self._script, (), arguments)

    def configuration(self, *names: str) -> dict[str, str]:
        """The server's own settings. A managed Redis may refuse to tell."""
        return dict(self._ask(self._client.config_get, *names))

    def now(self) -> float:
        seconds, microseconds = self._call("TIME")
        return int(seconds) + int(microseconds) / 1e6

    def read(self, job_id: str) -> Stored | None:
        body, version, seconds, microseconds = self._run("read", job_id)
        now = int(seconds) + int(microseconds) / 1e6
        return Stored(as_text(body), int(version), now) if body or int(version) else None

    def swap(self, job_id: str, version: int, entry: Entry, counts: Mapping[str, int]) -> bool:
        due = "" if entry.due is None else entry.due
        fields = (entry.body, entry.status, entry.position, entry.queue, due)
        return bool(self._run("swap", job_id, version, *fields, _as_json(counts)))

    def delete(self, job_id: str, version: int, counts: Mapping[str, int]) -> bool:
        return bool(self._run("delete", job_id, version, _as_json(counts)))

    def due(self, queues: Collection[str], limit: int, *, ahead: float = 0) -> list[str]:
        window = ("-inf", self.now() + ahead, "LIMIT", 0, limit)
        return [
            job_id.decode()
            for queue in queues
            for job_id in self._call("ZRANGEBYSCORE", f"mendloop:due:{queue}", *window)
        ]

    def forget_queue(self, queue: str, counter: str) -> None:
        self._run("forget_queue", queue, MESSAGES + queue, counter)

    def page(self, status: str | None, before: str | None, limit: int) -> list[tuple[str, str]]:
        found = self._run("page", f"list:{status or 'all'}", f"({before}" if before else "+", limit)
        return [(position.decode(), as_text(body or b"")) for position, body in found]

    def starting_with(self, prefix: str, limit: int) -> list[str]:
        low = b"[" + prefix.encode()
        found = self._call("ZRANGEBYLEX", "mendloop:ids", low, low + b"\xff", "LIMIT", 0, limit)
        return [job_id.decode() for job_id in found]

    def counters(self) -> dict[str, int]:
        found = self._call("HGETALL", "mendloop:counters")
        return {name.decode(): int(value) for name, value in found.items()}

    def changes(self, cursor: int | None) -> Changes:
        last, *found = self._run("changes", "" if cursor is None else cursor)
        return Changes(last, frozenset(each.decode() for each in found[0]) if found else None)

    def room(self) -> Room:
        used = free = None
        with suppress(StoreUnavailable):  # An ACL may forbid INFO.
            memory = self._ask(self._client.info, "memory")
            used = memory["used_memory"] - memory.get("mem_not_counted_for_evict", 0)
            free = max(0, memory["maxmemory"] - used) if memory.get("maxmemory") else None
        try:
            self.require_room(0)
        except StoreFull:
            free = 0
        return Room(used, free)

    def require_room(self, size: int) -> None:
        # This writes nothing, but Redis counts the request's own size. An ACL may forbid INFO.
        self._call("SET", "mendloop:nothing", bytes(min(size, _LARGEST_PROBE)), "XX")

    def put_blob(self, owner: str, digest: str, data: bytes) -> None:
        self._run("put_blob", owner, digest, data)

    def own_blob(self, owner: str, digest: str) -> bool:
        return bool(self._run("own_blob", owner, digest))

    def get_blob(self, digest: str) -> bytes | None:
        data: bytes | None = self._call("GET", f"mendloop:blob:{digest}")
        return data

    def share_blobs(self, owner: str, heir: str) -> None:
        self._run("share_blobs", owner, heir)

    def strays(self, before: float) -> list[str]:
        found = self._call("ZRANGEBYSCORE", "mendloop:strays", "-inf", f"({before}")
        return [owner.decode() for owner in found]

    def append_log(
        self, job_id: str, token: str, skipped: int, data: bytes, limits: LogLimits
    ) -> None:
        self._run("append_log", job_id, token, skipped, data, limits.head, limits.tail)

    def read_log(self, job_id: str, after: int) -> list[LogPiece]:
        found = ((n, *piece.split(b" ", 1)) for n, piece in self._run("read_log", job_id, after))
        return [LogPiece(number, int(start), data) for number, start, data in found]

    def note(self, topic: str, key: str) -> str | None:
        value = self._call("HGET", f"mendloop:notes:{topic}", key)
        return None if value is None else str(value.decode())

    def notes(self, topic: str) -> dict[str, str]:
        found = self._call("HGETALL", f"mendloop:notes:{topic}")
        return {key.decode(): value.decode() for key, value in found.items()}

    def topics(self, prefix: str) -> list[str]:
        keys = self._ask(list, self._client.scan_iter("mendloop:notes:*", count=1_000))
        found = {key.decode().removeprefix("mendloop:notes:") for key in keys}
        return sorted(topic for topic in found if topic.startswith(prefix))

    def set_note(self, topic: str, key: str, value: str | None) -> None:
        if value is None:
            self._call("HDEL", f"mendloop:notes:{topic}", key)
        else:
            self._run("set_note", topic, key, value)

    def swap_note(self, topic: str, key: str, old: str | None, value: str | None) -> bool:
        return bool(self._run("swap_note", topic, key, old or "", value or ""))

    def close(self) -> None:
        self._client.close()


def _as_json(counts: Mapping[str, int]) -> str:
    # As text, because Lua would write a large number with an exponent.
    return json.dumps({name: str(by) for name, by in counts.items()})
