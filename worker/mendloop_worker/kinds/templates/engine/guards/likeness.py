"""Tells whether two values differ only in form."""

from contextlib import suppress
from typing import Any

from mendloop_worker.kinds.templates.engine.values import alphanumerics, is_blank
from mendloop_worker.kinds.templates.installed import installed


def are_alike(old: Any, new: Any) -> bool:
    """As `"bike"` and `"BIKE"` are, `"12.0"` and `12`, or `"yes"` and `true`."""
    if is_blank(old) or is_blank(new):
        return is_blank(old) and is_blank(new)
    if isinstance(old, list) and isinstance(new, list):
        old, new = ([item for item in each if not is_blank(item)] for each in (old, new))
        return len(old) == len(new) and all(map(are_alike, old, new))
    if isinstance(new, bool):
        return boolean_in(old) is new
    if None not in (numbers := (number_in(old), number_in(new))):
        return numbers[0] == numbers[1]
    return alphanumerics(old) == alphanumerics(new)


def boolean_in(value: Any) -> bool | None:
    found = installed().filters["to_boolean"](value)
    return found if isinstance(found, bool) else None


def number_in(value: Any) -> float | None:
    with suppress(ValueError, TypeError, OverflowError):
        return float(value)
    return None
