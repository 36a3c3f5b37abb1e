"""Finds which keys the objects at some place of the rows have."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from mendloop_worker.kinds.templates.engine.syntax.key_reads import KeyRead
from mendloop_worker.kinds.templates.engine.syntax.places import Place, Step
from mendloop_worker.kinds.templates.engine.values import Cells

MOST_KEYS = 200
"""If the first rows have more in one place, the keys there are data, as in a map by id."""


@dataclass
class Lookup:
    """What some rows give for one key at one place."""

    is_there: bool = False
    is_filled: bool = False
    has_other_values: bool = False
    """Some row has a text, a number or a list in that place."""
    beside: dict[str, bool] = field(default_factory=dict)
    """The first keys of the objects there, and whether each holds a list of objects."""

    def add(self, holder: Any, key: str) -> None:
        if not isinstance(holder, dict):
            self.has_other_values |= bool(holder)
            return
        self.is_there |= key in holder
        self.is_filled |= holder.get(key) is not None
        for name, value in holder.items() if len(self.beside) <= MOST_KEYS else ():
            holds_objects = type(value) is list and dict in map(type, value)
            self.beside[name] = holds_objects or self.beside.get(name, False)

    @property
    def may_lack_it(self) -> bool:
        """Whether the key is missing where objects with fixed keys may be."""
        if self.is_there or len(self.beside) > MOST_KEYS:
            return False
        return bool(self.beside) or not self.has_other_values


class RowKeys:
    """Looks keys up in some rows. Each checker asks again, so the answers are kept."""

    def __init__(self, rows: Iterable[Cells]) -> None:
        self._rows = rows
        self._known: dict[tuple[Place, str], Lookup] = {}

    def look_up(self, reads: Collection[KeyRead]) -> dict[KeyRead, list[Lookup]]:
        """For each of a read's places. It takes one pass at most."""
        asked = {(place, read.key) for read in reads for place in read.holders}
        unfilled = new = {each: Lookup() for each in asked - self._known.keys()}
        for cells in self._rows if new else ():
            for (place, key), lookup in unfilled.items():
                for holder in _values_at(cells, place):
                    lookup.add(holder, key)
            if not (unfilled := {k: each for k, each in unfilled.items() if not each.is_filled}):
                break
        self._known |= new
        return {read: [self._known[at, read.key] for at in read.holders] for read in reads}


def _values_at(value: Any, place: Place) -> Iterator[Any]:
    if not place:
        yield value
    elif isinstance(value, list) and isinstance(place[0], Step):
        for item in value:
            yield from _values_at(item, place[1:])
    elif isinstance(value, dict):
        for item in value.values() if place[0] is Step.MEMBER else [value.get(place[0])]:
            yield from _values_at(item, place[1:])
