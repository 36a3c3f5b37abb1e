"""The one reading of the Redis URL, so that store and broker reach the same database alike."""

from typing import Any

from pydantic import SecretStr
from redis import Connection
from redis.connection import parse_url

from mendloop_core.errors import BadInput
from mendloop_core.redis_url import UNUSED_OPTIONS

_DEFAULTS = {
    "connection_class": Connection,
    "db": 0,
    "max_connections": 1 << 30,  # Threads bound them.
    "socket_connect_timeout": 2,
}


def pool_options(url: SecretStr, **defaults: object) -> dict[str, Any]:
    """The arguments of a `redis.ConnectionPool`. The URL's options outrank `defaults`."""
    try:
        given = parse_url(url.get_secret_value())  # type: ignore[no-untyped-call]
    except ValueError as error:
        problem = str(error)  # It names the option, and only the error before it has the value.
    else:
        used = {name: value for name, value in given.items() if name not in UNUSED_OPTIONS}
        return _DEFAULTS | defaults | used
    raise BadInput(f"MENDLOOP_REDIS_URL: {problem}")


def address_in(options: dict[str, Any]) -> str:
    if "path" in options:
        return str(options["path"])
    host = options.get("host", "localhost")
    return f"{f'[{host}]' if ':' in host else host}:{options.get('port', 6379)}"
