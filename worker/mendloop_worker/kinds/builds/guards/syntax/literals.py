"""The value of a string or a number, however a language spells it."""

import re
from contextlib import suppress

Value = str | int | float

_QUOTED = re.compile(r"""(\w{0,2})#*(\"\"\"|'''|["'`])(.*)\2#*""", re.S)
_ESCAPE = re.compile(r"\\(?:x([0-9a-fA-F]{2})|u\{?([0-9a-fA-F]{4})\}?|(.))", re.S)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "\n": "", "\\": "\\", "'": "'", '"': '"', "`": "`"}
_TYPE_SUFFIX = re.compile(r"(?i)(?:[iuf](?:\d+|size)|[ul]+|[fdn])$")


def string_in(written: str) -> str:
    """Text with no quotes, such as a bare key of an object, is its own value."""
    found = _QUOTED.fullmatch(written)
    if not found:
        return written
    body = found[3].replace("\r\n", "\n")
    return body if "r" in found[1].lower() else _ESCAPE.sub(_unescaped, body)


def number_in(written: str) -> int | float | None:
    digits = re.sub(r"[_']", "", written)
    for text in (digits, _TYPE_SUFFIX.sub("", digits)):
        with suppress(ValueError):
            return int(text, 0)
        with suppress(ValueError):
            return float(text)
    return None


def _unescaped(found: re.Match[str]) -> str:
    if code := found[1] or found[2]:
        return chr(int(code, 16)).encode(errors="replace").decode()
    return _ESCAPED.get(found[3], found[0])
