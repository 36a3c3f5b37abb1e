"""Says what is wrong with a Redis URL, without quoting anything that may be part of a password.

A password with an unescaped `/`, `?` or `#` often still parses: its pieces become the port, the
path or an option, which errors would then print. So such a URL is refused before it is used.
"""

import os
import re
from urllib.parse import SplitResult, parse_qsl, urlsplit

from mendloop_core.parsing import suggestion

ESCAPING = (
    "If the user name or password has characters such as # / ? @ [ ] & + or %, percent-encode "
    "them: # is %23, / is %2F, ? is %3F and @ is %40."
)

UNUSED_OPTIONS = (
    # These would change how stored data is written and read back.
    "decode_responses",
    "encoding",
    "encoding_errors",
    "legacy_responses",
    # A step that found no free connection would lose its lease.
    "max_connections",
    "timeout",
)
"""Accepted, so that a URL can be shared with other programs, and then left out."""

# Those of redis-py's options that can be given as text.
_COMMON = (
    *UNUSED_OPTIONS,
    "client_name",
    "db",
    "health_check_interval",
    "lib_name",
    "lib_version",
    "password",
    "protocol",
    "retry_on_error",
    "retry_on_timeout",
    "socket_connect_timeout",
    "socket_read_size",
    "socket_timeout",
    "username",
)
_TCP = ("host", "port", "socket_keepalive")
_TLS = (
    "ssl_ca_certs",
    "ssl_ca_data",
    "ssl_ca_path",
    "ssl_cert_reqs",
    "ssl_certfile",
    "ssl_check_hostname",
    "ssl_ciphers",
    "ssl_exclude_verify_flags",
    "ssl_include_verify_flags",
    "ssl_keyfile",
    "ssl_min_version",
    "ssl_password",
    "ssl_validate_ocsp",
    "ssl_validate_ocsp_stapled",
)
_FILES = ("ssl_ca_certs", "ssl_ca_path", "ssl_certfile", "ssl_keyfile")
OPTIONS = {
    "redis": (*_COMMON, *_TCP),
    "rediss": (*_COMMON, *_TCP, *_TLS),
    "unix": (*_COMMON, "path"),
}


def problem_with(url: str) -> str | None:
    """The rest of a sentence that starts with the setting's name, or None if the URL will do."""
    if not url.lower().startswith(tuple(f"{scheme}://" for scheme in OPTIONS)):
        return "should start with redis://, rediss:// or unix://"
    try:
        parts = urlsplit(url)
        readable = "#" not in url and parts.port != 0 and _has_sound_path(parts)
    except ValueError:  # Its text quotes the URL.
        readable = False
    if readable:
        return _problem_with_options(parts)
    if url.lower().startswith("unix"):
        return f"should have the form unix://USER:PASSWORD@/PATH?db=NUMBER. {ESCAPING}"
    return f"should have the form redis://USER:PASSWORD@HOST:PORT/NUMBER. {ESCAPING}"


def _has_sound_path(parts: SplitResult) -> bool:
    if parts.scheme == "unix":
        return not (parts.netloc and "@" in parts.path)
    # redis-py would take any other path for database 0, in silence.
    return bool(re.fullmatch(r"/*\d*/*", parts.path))


def _problem_with_options(parts: SplitResult) -> str | None:
    known = OPTIONS[parts.scheme]
    may_be_password = "@" in parts.query
    for name, value in parse_qsl(parts.query, keep_blank_values=True):
        if name in known and name in _FILES and value and not os.access(value, os.R_OK):
            return f'has the option "{name}", which names no file that can be read'
        if name in known:
            may_be_password = may_be_password or name.endswith("password")
        elif scheme := next((scheme for scheme in OPTIONS if name in OPTIONS[scheme]), None):
            return f'has the option "{name}", which needs a URL that starts with {scheme}://'
        elif may_be_password:
            return f"has an unknown option.{suggestion(name, list(known))} {ESCAPING}"
        else:
            return f'has an unknown option "{name}".{suggestion(name, list(known))}'
    return None
