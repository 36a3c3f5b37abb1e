"""Finds keys and values in settings files. It matches too much rather than miss a secret."""

import io
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress

Pair = tuple[str, str]

_KEY = r"(?<![\w.-])([\w.-]+)"
_QUOTED = r"""(?:"([^"\n]{0,4096}+)"|'([^'\n]{0,4096}+)')"""
_BARE = r"""([^\s"'(){}\[\],;]{1,512}+)"""
_FORMS = [
    re.compile(form, re.M)
    for form in (
        rf"""{_KEY}["']?[ \t]*(?:=>|[:=])[ \t]*{_QUOTED}""",  # JSON, Python, comments in TOML
        rf"{_KEY}[ \t]*[:=][ \t]*{_BARE}[ \t\r]*(?:[#;]|$)",  # YAML, INI, a connection string
        rf"""define\([ \t]*["']{_KEY}["'],[ \t]*{_QUOTED}""",  # PHP
        r"<([\w.-]+)>([^<>\n]{1,512})</",  # XML
        r"(?:^|login[ \t]+\S+)[ \t]*(password)[ \t]+(\S+)",  # .netrc
        r"^[^:\s]+:(?:\d+|\*):[^:\s]+:[^:\s]+:()(\S+)",  # .pgpass
    )
]
_DEFAULT = re.compile(r"\$\{\w+:?[-=]([^}]{0,512})\}")


def settings_pairs(text: str) -> list[Pair]:
    """Return whatever looks like a key and its value, in any of the forms in `_FORMS`."""
    return [
        (key or "password", "".join(values))
        for form in _FORMS
        for key, *values in form.findall(text)
    ]


def toml_pairs(text: str) -> list[Pair]:
    """Return each string of a TOML document with its nearest key, or nothing if it is invalid."""
    import tomllib  # Here, since most checkouts have no such file.

    try:
        return list(_strings_in(tomllib.loads(text), ""))
    except (ValueError, RecursionError):
        return []


def _strings_in(value: object, key: str) -> Iterator[Pair]:
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from _strings_in(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from _strings_in(item, key)


def dotenv_pairs(text: str) -> list[Pair]:
    """Return the pairs as dotenv and as a shell read them, with comments and values' parts."""
    from dotenv.parser import parse_stream  # Here, since most checkouts have no such file.

    pairs = [(b.key, b.value) for b in parse_stream(io.StringIO(text)) if b.key and b.value]
    pairs += [*_as_a_shell_reads(text), *settings_pairs(text)]
    pairs = [(key, _DEFAULT.sub(r"\1", value)) for key, value in pairs]
    parts = [pair for _, value in pairs for pair in settings_pairs(value)]
    items = [
        (key, item.strip()) for key, value in pairs if "{" not in value for item in value.split(",")
    ]
    return [
        pair for pair in dict.fromkeys([*pairs, *parts, *items]) if not pair[1].startswith("${")
    ]


def _as_a_shell_reads(text: str) -> Iterator[Pair]:
    for line in text.splitlines():
        with suppress(ValueError):  # Its quotes do not close.
            for word in shlex.split(re.sub(r"\\([$`])", r"\1", line)):
                key, is_assigned, value = word.lstrip("#").partition("=")
                if is_assigned and key.isidentifier():
                    yield key, value
