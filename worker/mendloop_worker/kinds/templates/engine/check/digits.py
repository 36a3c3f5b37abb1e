"""Finds numbers that would lose digits, since a payload is validated and written as floats."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from mendloop_core.figures import is_rounded
from mendloop_worker.kinds.templates.engine.check.watches import RowFault
from mendloop_worker.kinds.templates.engine.values import leaves

LONG_NUMBER = re.compile(r"[\d.]{17}")
LONG_INTEGER = re.compile(r"(?<![\d.])\d{17}")
_LONG_FIGURE = re.compile(r"(?<![\d.])(?=[\d.]{17})\d+(?:\.\d+)?(?:[eE][+-]?\d+)?")


class _Rounded(NamedTuple):
    figure: str


def rounded_numbers(text: str) -> Iterator[RowFault]:
    """Of a text that is JSON."""
    if not any(not each.isdigit() and is_rounded(each) for each in _LONG_FIGURE.findall(text)):
        return
    marked = json.loads(text, parse_float=lambda each: is_rounded(each) and _Rounded(each))
    for path, value in leaves(marked).items():
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, _Rounded):
                said = "has more digits than a float, and would be rounded"
                yield RowFault(path, "digits", said, item.figure, data=item.figure)
