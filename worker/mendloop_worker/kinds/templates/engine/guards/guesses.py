"""Tells where a repair had to guess what an author meant, so that only a person can confirm it."""

from typing import Any

from mendloop_worker.kinds.templates.engine.check.nesting import values_at
from mendloop_worker.kinds.templates.engine.check.watches import RowFault
from mendloop_worker.kinds.templates.engine.values import words


def is_guessed(fault: RowFault, payload: Any) -> bool:
    """A text's items always are. An object has to stay whole, though plain items may be joined."""
    if fault.rule == "letters":
        return True
    values = values_at(payload, tuple(map(str, fault.path)))
    return not any(value == fault.data or _spells(value, fault.data) for value in values)


def _spells(value: Any, data: Any) -> bool:
    items = data if isinstance(data, list) else [data]
    if not isinstance(value, str) or any(isinstance(item, list | dict) for item in items):
        return False
    return " ".join(["", *words(data), ""]) in " ".join(["", *words(value), ""])
