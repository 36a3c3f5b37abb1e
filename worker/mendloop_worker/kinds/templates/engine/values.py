"""Helpers for cells, payload values and the paths to them."""

import json
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import repeat
from typing import Any

FieldPath = tuple[str | int, ...]
"""The keys and indexes that lead to a value in a payload. `*` stands for any index."""
Cells = dict[str, Any]
"""One row, by column."""

_HOLDERS = repeat((dict, list))
_ACCENTS = re.compile("[\u0300-\u036f]")
_WORD = re.compile(r"[^\W_]+")


def dotted(path: FieldPath) -> str:
    return ".".join(map(str, path))


def field_name(path: FieldPath) -> str:
    """A path as messages show it."""
    return dotted(path) or "(payload)"


@lru_cache(maxsize=4096)
def any_index(path: FieldPath) -> FieldPath:
    """Replace each index of a path with `*`."""
    return tuple("*" if isinstance(step, int) else step for step in path)


@lru_cache(maxsize=4096)
def enclosing_list(path: FieldPath) -> FieldPath:
    """Drop a path's trailing indexes, since a list of plain items counts as one value."""
    return (
        enclosing_list(path[:-1])
        if path and (path[-1] == "*" or isinstance(path[-1], int))
        else path
    )


def leaves(value: Any) -> dict[FieldPath, Any]:
    """Each value of a payload, by its path. A list of plain items is one value."""
    found: dict[FieldPath, Any] = {}
    _add_leaves(value, (), found)
    return found


def _add_leaves(value: Any, path: FieldPath, found: dict[FieldPath, Any]) -> None:
    if isinstance(value, dict):
        for key, item in value.items():
            if type(item) is str:
                found[path + (key,)] = item  # noqa: RUF005, as unpacking takes twice as long
            else:
                _add_leaves(item, (*path, key), found)
    elif isinstance(value, list) and any(map(isinstance, value, _HOLDERS)):
        for index, item in enumerate(value):
            _add_leaves(item, (*path, index), found)
    else:
        found[path] = value


def text_of(value: Any) -> str:
    """Any JSON value as text. The items of a list or an object are joined by spaces."""
    if isinstance(value, str):
        return value
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return " ".join(filter(None, map(text_of, value)))
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else scalar_as_json(value)


def scalar_as_json(value: Any) -> str:
    """As `json.dumps`, which takes ten times as long for a number."""
    if type(value) is int or (type(value) is float and math.isfinite(value)):
        return repr(value)
    return "true" if value is True else "false" if value is False else json.dumps(value)


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def is_blank(value: Any) -> bool:
    return not (value if type(value) is str else text_of(value)).strip()


def words(value: Any) -> list[str]:
    text = text_of(value).casefold()
    if not text.isascii():
        text = _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
    return _WORD.findall(text)


def alphanumerics(value: Any) -> str:
    """The value's letters and digits, in lower case and without accents."""
    return _alphanumerics_in(text_of(value))


@lru_cache(maxsize=4)
def _alphanumerics_in(text: str) -> str:
    """One guard after another asks this of the same two values."""
    return "".join(words(text))


def is_shortening(part: str, text: str) -> bool:
    """Whether `part` is `text` with some characters taken out."""
    return len(part) < len(text) and are_in_order(iter(text), part)


def are_in_order(place: Iterator[str], terms: Iterable[str]) -> bool:
    """Whether they are all there in this order. It uses up `place` as far as the last of them."""
    return all(term in place for term in terms)


def has_word(text: str, word: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", text))


def has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))


def shown(value: Any, width: int = 70) -> str:
    """Format a value as JSON on one short line."""
    text = json.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= width else f"{text[: width - 3]}..."


def value_at(payload: Any, path: FieldPath) -> Any:
    """The value at a path, or None if the payload has none there."""
    try:
        for step in path:
            payload = None if isinstance(payload, str) else payload[step]
    except (LookupError, TypeError):
        return None
    return payload
