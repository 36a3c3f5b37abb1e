"""Finds which keys the objects at some place of the rows have."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from mendloop_worker.kinds.templates.engine.syntax.key_reads import ROW, KeyRead, Place, Step
from mendloop_worker.kinds.templates.engine.values import Cells

MOST_KEYS = 200
"""If the first rows have more in one place, the keys there are data, as in a map by id."""


@dataclass
class Lookup:
    """What some rows give for one key at one place."""

    is_there: bool = False
    is_filled: bool = False
    beside: dict[str, bool] = field(default_factory=dict)
    """The first keys of the objects there, and whether each holds a list."""

    def add(self, holder: dict[str, Any], key: str) -> None:
        self.is_there |= key in holder
        self.is_filled |= holder.get(key) is not None
        for name in holder.keys() - self.beside.keys() if len(self.beside) <= MOST_KEYS else ():
            self.beside[name] = isinstance(holder[name], list)


class RowKeys:
    """Looks keys up in some rows. Each checker asks again, so the answers are kept."""

    def __init__(self, rows: Iterable[Cells]) -> None:
        self._rows = rows
        self._known: dict[tuple[Place, str], Lookup] = {}

    def look_up(self, reads: Collection[KeyRead]) -> dict[KeyRead, list[Lookup]]:
        """For each of a read's places. It takes one pass at most."""
        asked = {(place, read.key) for read in reads for place in read.holders}
        new = {each: Lookup() for each in asked - self._known.keys()}
        for cells in self._rows if new else ():
            for (place, key), lookup in new.items():
                for holder in _objects_at(cells, place):
                    lookup.add(holder, key)
            if all(lookup.is_filled for lookup in new.values()):
                break
        self._known |= new
        return {read: [self._known[at, read.key] for at in read.holders] for read in reads}


def _objects_at(value: Any, place: Place) -> Iterator[dict[str, Any]]:
    if place == ROW:
        if isinstance(value, dict):
            yield value
    elif place[0] is Step.INTO_ANY and isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _objects_at(item, place[1:])
    elif isinstance(value, dict):
        yield from _objects_at(value.get(place[0]), place[1:])
