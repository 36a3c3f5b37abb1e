"""Tells where a repair had to guess what an author meant, so that only a person can confirm it."""

from typing import Any

from mendloop_worker.kinds.templates.engine.check.nesting import values_at
from mendloop_worker.kinds.templates.engine.check.watches import RowFault
from mendloop_worker.kinds.templates.engine.guards.judgement import MEANING_CHANGED, Judgement, held
from mendloop_worker.kinds.templates.engine.values import leaves, text_of
from mendloop_worker.kinds.templates.messages import Hold


def guess_at(fault: RowFault, payload: Any) -> Judgement | None:
    """Judge the repair of a fault by the data that the fault had hidden."""
    if fault.rule == "letters":
        return held("a guess at the items of a text")
    if fault.rule == "digits":
        return held("a long number, rounded or written as text")
    if fault.rule == "duplicate":
        kept = list(leaves(payload).values())
        is_whole = all(each in kept for _, value in fault.data for each in leaves(value).values())
        return None if is_whole else held("without one value of a key that stood twice")
    values = values_at(payload, tuple(map(str, fault.path)))
    is_whole = any(value == fault.data or _spells(value, fault.data) for value in values)
    return None if is_whole else held("not all of the Python object that it showed")


def respelt_name(wrong: str, right: str) -> Hold:
    said = f'takes "{wrong}" for a misspelling of "{right}"'
    return Hold(MEANING_CHANGED, said, None, wrong, right)


def _spells(value: Any, data: Any) -> bool:
    """Whether a text holds this one, or each of these plain items in turn and apart."""
    items = data if isinstance(data, list) else [data]
    if not isinstance(value, str) or any(isinstance(item, list | dict) for item in items):
        return False
    rest = value
    for number, text in enumerate(filter(None, (text_of(item).strip() for item in items))):
        between, found, rest = rest.partition(text)
        if not found or (number and not between.strip(".")):
            return False
    return True
