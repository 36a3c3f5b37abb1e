"""Carries the types of JSON values through CSV, in which every cell is text."""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from typing import Any, Final

from mendloop.kinds.templates.stored_rows import Cells
from mendloop_core.figures import is_rounded
from mendloop_core.parsing import unique_keys
from mendloop_core.text import shorten

ABSENT: Final = object()
"""The value of a column that a row lacks."""

_NAMES = {
    str: "text",
    int: "number",
    float: "number",
    bool: "boolean",
    list: "list",
    dict: "object",
    type(None): "null",
    object: "absent",
}


class ColumnTypes:
    """What a cell may become when it is corrected: what it was, or what its column holds."""

    def __init__(self, rows: Iterable[Cells]) -> None:
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        figures = Counter[str]()
        for cells in rows:
            for column, value in cells.items():
                if isinstance(value, str):
                    figures[column] += value[:1].isdigit()
                elif value is not None:
                    counts[column][_NAMES[type(value)]] += 1
        commonest = {column: found.most_common(1)[0] for column, found in counts.items()}
        # One number among postcodes that are text does not make them numbers.
        self._usual = {c: name for c, (name, times) in commonest.items() if times > figures[c]}

    def of(self, column: str, value: Any) -> list[str]:
        """The types as which a cell's text is read back. Its own text gives its own value."""
        own, usual = _NAMES[type(value)], self._usual.get(column)
        is_lookalike = own == "text" and _NAMES[type(_parsed(value))] == usual
        return [own] if usual in (None, own) or is_lookalike else [own, str(usual)]


def typed(text: str, types: Collection[str]) -> Any:
    """Text that is none of the types stays text, for the check to judge. Raises `ValueError`."""
    if not text:
        return ABSENT if "absent" in types else "" if "text" in types else None
    value = _parsed(text)
    if value is not None and not isinstance(value, str) and _NAMES[type(value)] in types:
        if isinstance(value, float | list | dict):
            json.loads(text, parse_float=_refuse_rounding)
        return value
    if "text" not in types and (nested := {"list", "object"}.intersection(types)):
        raise ValueError(f"is no {' or '.join(sorted(nested))} in JSON")
    return text


def spells(text: str, value: Any) -> bool:
    """Whether it is this value's JSON, whatever its spacing, its escapes and the order of keys."""
    return json.dumps(_parsed(text), sort_keys=True) == json.dumps(value, sort_keys=True)


def _refuse_rounding(figure: str) -> None:
    if is_rounded(figure):
        raise ValueError(f"holds {shorten(figure, 40)}, which has more digits than a float")


def _parsed(text: str) -> Any:
    if text in ("TRUE", "FALSE"):  # As a spreadsheet saves them.
        return text == "TRUE"
    try:
        return json.loads(text, object_pairs_hook=unique_keys, parse_constant=str)
    except (ValueError, RecursionError):
        return text
