"""Finds which keys the objects at some place of the rows have."""

from collections import defaultdict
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
    """What some rows have at one place. It is whole only for the keys that stay `unfilled`."""

    unfilled: set[str] = field(default_factory=set)
    """The keys that are looked for, and for which no row has a value."""
    as_null: set[str] = field(default_factory=set)
    has_other_values: bool = False
    """Some row has a text, a number or a list in that place."""
    beside: dict[str, bool] = field(default_factory=dict)
    """The first keys of the objects there, and whether each holds a list of objects."""

    def add(self, holder: Any) -> None:
        if not isinstance(holder, dict):
            self.has_other_values |= bool(holder)
            return
        for key in holder.keys() & self.unfilled:
            if holder[key] is None:
                self.as_null.add(key)
            else:
                self.unfilled.remove(key)
        for name, value in holder.items() if len(self.beside) <= MOST_KEYS else ():
            holds_objects = type(value) is list and dict in map(type, value)
            self.beside[name] = holds_objects or self.beside.get(name, False)

    def may_lack(self, key: str) -> bool:
        """Whether the key is missing where objects with fixed keys may be."""
        if key not in self.unfilled or key in self.as_null or len(self.beside) > MOST_KEYS:
            return False
        return bool(self.beside) or not self.has_other_values


class RowKeys:
    """Looks keys up in some rows. Each checker asks again, so the answers are kept."""

    def __init__(self, rows: Iterable[Cells]) -> None:
        self._rows = rows
        self._known: dict[tuple[Place, str], Lookup] = {}

    def look_up(self, reads: Collection[KeyRead]) -> dict[KeyRead, list[Lookup]]:
        """For each of a read's places. It takes one pass at most."""
        new = {(place, read.key) for read in reads for place in read.holders} - self._known.keys()
        by_place: dict[Place, Lookup] = defaultdict(Lookup)
        for place, key in new:
            by_place[place].unfilled.add(key)
        for cells in self._rows if new else ():
            if not (open_ := [(at, each) for at, each in by_place.items() if each.unfilled]):
                break
            for place, lookup in open_:
                for holder in _values_at(cells, place):
                    lookup.add(holder)
        self._known |= {(place, key): by_place[place] for place, key in new}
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
