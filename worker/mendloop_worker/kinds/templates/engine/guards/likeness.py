"""Tells whether two values differ only in form."""

import re
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import Any

from mendloop_worker.kinds.templates.engine.values import is_blank, is_number, text_of
from mendloop_worker.kinds.templates.installed import installed

_SEPARATORS = re.compile(r"\s+|(?<=[^\W\d])[_-](?=\w)")


def are_alike(old: Any, new: Any) -> bool:
    """As `"bike"` and `"BIKE"` are, `"12.0"` and `12`, or `"yes"` and `true`."""
    if is_blank(old) or is_blank(new):
        return is_blank(old) and is_blank(new)
    if isinstance(old, list) and isinstance(new, list):
        old, new = ([item for item in each if not is_blank(item)] for each in (old, new))
        return len(old) == len(new) and all(map(are_alike, old, new))
    if isinstance(new, bool):
        return boolean_in(old) is new
    if is_number(old) or is_number(new):
        return plain_number_in(old) == plain_number_in(new)
    return _folded(old) == _folded(new)


def boolean_in(value: Any) -> bool | None:
    found = installed().filters["to_boolean"](value)
    return found if isinstance(found, bool) else None


def plain_number_in(value: Any) -> Decimal | None:
    with suppress(InvalidOperation):
        number = Decimal(int(value) if isinstance(value, bool) else text_of(value))
        return number if number.is_finite() else None
    return None


def _folded(value: Any) -> str:
    return _SEPARATORS.sub("", text_of(value)).casefold()
