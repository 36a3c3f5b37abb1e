"""The rows, as the rendering process reads them: a chunk at a time."""

import json
import re
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import accumulate, chain, count, islice, repeat
from pathlib import Path
from typing import Any

import orjson

from mendloop_core.caching import cached_property
from mendloop_core.columns import fold_column_name
from mendloop_worker.kinds.templates.engine.check.keys import MOST_KEYS, RowKeys
from mendloop_worker.kinds.templates.engine.check.nesting import (
    Steps,
    changed_at,
    steps_in,
    texts_in,
    values_at,
)
from mendloop_worker.kinds.templates.engine.limits import RENDERINGS
from mendloop_worker.kinds.templates.engine.values import Cells, FieldPath, dotted

_MOST_TEXTS = 50_000


class Table:
    """A value within a column's objects is a column too, such as `customer.zip` or `rows.*.qty`."""

    def __init__(
        self,
        columns: Sequence[str],
        chunks: Iterable[Path],
        locale: str | None = None,
        point_columns: dict[str, bool] | None = None,
    ) -> None:
        self.point_columns = point_columns or {}
        """As in `Rows`."""
        self.columns, self._chunks, self.locale = tuple(columns), list(chunks), locale
        self._texts: dict[tuple[str, ...], set[str]] = {}

    @property
    def chunk_count(self) -> int:
        return len(self._chunks)

    @cached_property
    def starts(self) -> list[int]:
        """The number of each chunk's first row."""
        return list(accumulate(map(self._size, range(self.chunk_count - 1)), initial=1))

    def _size(self, number: int) -> int:
        if not self.is_grid:
            return len(self._stored(number))
        # Each cell has two quotes that are not escaped. Parsing would take ten times as long.
        RENDERINGS.count += 1
        data = self._chunks[number].read_bytes().replace(rb"\\", b"")
        return (data.count(b'"') - data.count(rb"\"")) // (2 * len(self.columns))

    def chunk(self, number: int) -> Iterator[Cells]:
        rows = self._stored(number)
        return map(dict, map(zip, repeat(self.columns), rows)) if self.is_grid else iter(rows)

    def batches(self, number: int, size: int) -> Iterator[tuple[int, list[Cells]]]:
        """A chunk's rows, so many at a time, each time with the number of the first."""
        rows = self.chunk(number)
        return zip(count(self.starts[number], size), iter(lambda: [*islice(rows, size)], []))

    def numbered(self, numbers: Collection[int]) -> list[tuple[int, Cells]]:
        """The rows that have these numbers, in order."""
        chunks = sorted({bisect_right(self.starts, number) - 1 for number in numbers})
        rows = (row for at in chunks for row in enumerate(self.chunk(at), self.starts[at]))
        return [row for row in rows if row[0] in numbers]

    def _stored(self, number: int) -> list[Any]:
        RENDERINGS.count += 1  # A long table is no slow row.
        # orjson would round an integer of over 64 bits.
        parse = orjson.loads if self.is_grid else json.loads
        rows: list[Any] = parse(self._chunks[number].read_bytes())
        return rows

    def __iter__(self) -> Iterator[Cells]:
        return chain.from_iterable(map(self.chunk, range(self.chunk_count)))

    @cached_property
    def head(self) -> list[Cells]:
        return list(islice(self.chunk(0), 200))

    @cached_property
    def first_keys(self) -> RowKeys:
        return RowKeys(self.head[:1] if self.is_grid else self.head)

    @cached_property
    def all_keys(self) -> RowKeys:
        return self.first_keys if self.is_grid else RowKeys(self)

    @cached_property
    def is_grid(self) -> bool:
        """Whether every row has every column, as text."""
        return not self._chunks[0].read_bytes().startswith(b"[{")

    def texts(self, columns: tuple[str, ...]) -> Iterator[str]:
        """The texts in these columns, also inside their lists and objects. Some may come again.

        Columns with few distinct texts are read once, and the others each time.
        """
        if columns in self._texts:
            yield from self._texts[columns]
            return
        seen: set[str] = set()
        is_whole = True
        for number in range(self.chunk_count if columns else 0):
            if len(seen) > _MOST_TEXTS:
                seen, is_whole = set(), False
            new = self._texts_of_chunk(number, columns) - seen
            seen |= new
            yield from new
        if is_whole:
            self._texts[columns] = seen

    def _texts_of_chunk(self, number: int, columns: tuple[str, ...]) -> set[str]:
        if self.is_grid:
            places = [at for at, column in enumerate(self.columns) if column in columns]
            return {row[at] for row in self._stored(number) for at in places}
        values = (self.values(cells, c) for cells in self.chunk(number) for c in columns)
        return {text for each in values for text in texts_in(each)}

    def distinct_texts(self, columns: tuple[str, ...]) -> Iterator[str]:
        """Each text once, which takes memory for all of them."""
        seen: set[str] = set()
        for text in self.texts(columns):
            if text not in seen:
                seen.add(text)
                yield text

    @cached_property
    def types(self) -> dict[str, set[type[Any]]]:
        """The types of each column's cells. A cell that a row lacks counts as None."""
        if self.is_grid:
            return {column: {str} for column in self.columns}
        types: dict[str, set[type[Any]]] = {c: set() for c in (*self.columns, *self._nested)}
        for rows in map(self._stored, range(self.chunk_count)):
            for column, seen in types.items():
                if steps := self._nested.get(column):
                    seen.update(type(value) for cells in rows for value in values_at(cells, steps))
                else:
                    seen.update(type(cells.get(column)) for cells in rows)
        return types

    @cached_property
    def _nested(self) -> dict[str, Steps]:
        """The columns within others, as the first rows show them."""
        found: dict[str, dict[Steps, None]] = {column: {} for column in self.columns}
        for cells in () if self.is_grid else self.head:
            for column, cell in cells.items():
                if isinstance(cell, dict | list) and column in found:
                    found[column] |= dict.fromkeys(steps_in(cell, (column,)))
                    if len(found[column]) > MOST_KEYS:
                        del found[column]
        ways = [at for each in found.values() for at in each]
        holders = {at[:n] for at in ways for n in range(len(at))}
        nested = {dotted(at): at for at in ways if at not in holders}
        return {name: steps for name, steps in nested.items() if name not in self.columns}

    def columns_within(self, column: str) -> list[str]:
        return [name for name, steps in self._nested.items() if steps[0] == column]

    def column_at(self, column: str, keys: Steps) -> str:
        """The innermost column that these keys lead to from a column."""
        names = (dotted((column, *keys[:n])) for n in range(len(keys), 0, -1))
        return next((name for name in names if name in self._nested), column)

    def steps_to(self, column: str) -> Steps:
        """The keys that lead from a row to a column."""
        return self._nested.get(column, (column,))

    def key_of(self, column: str) -> str:
        """What a person calls a column: `qty` for `rows.*.qty`."""
        return self.steps_to(column)[-1]

    def values(self, cells: Cells, column: str) -> list[Any]:
        """A row's cell, or for a column within a list, that of each item."""
        steps = self._nested.get(column)
        return list(values_at(cells, steps)) if steps else [cells.get(column)]

    def cells_for(self, cells: Cells, path: FieldPath) -> Cells:
        """A row with its nested columns too. For a field in a list, they are that item's."""
        if not self._nested:
            return cells
        indexes = [step for step in path if isinstance(step, int)]
        found = {name: list(values_at(cells, at, indexes)) for name, at in self._nested.items()}
        return cells | {name: each[0] if len(each) == 1 else each for name, each in found.items()}

    def changed(self, cells: Cells, columns: Iterable[str], change: Callable[[Any], Any]) -> Cells:
        """A copy of a row in which `change` has replaced the cells of these columns."""
        for column in columns:
            cells = changed_at(cells, self.steps_to(column), change)
        return cells

    def column_for(self, name: str) -> str | None:
        """The column of this name, or the only one that differs in case or separators."""
        if name in self.columns:
            return name
        folded = fold_column_name(name)
        alike = [column for column in self.columns if fold_column_name(column) == folded]
        return alike[0] if len(alike) == 1 else None

    def columns_near(self, name: str) -> list[str]:
        """The columns of which this name may be a misspelling."""
        return names_near(name, self.columns)


def names_near(name: str, names: Iterable[str]) -> list[str]:
    """Those of which this name may be a misspelling."""
    typed = fold_column_name(name)
    return [each for each in names if _is_typo(typed, fold_column_name(each))]


def _is_typo(typed: str, meant: str) -> bool:
    if re.sub(r"\D", "", typed) != re.sub(r"\D", "", meant):
        return False  # Address3 is no typo for Address2.
    blocks = SequenceMatcher(None, typed, meant).get_matching_blocks()
    longest = max(len(typed), len(meant))
    wrong = longest - sum(block.size for block in blocks)
    return wrong == 0 or (wrong == 1 and longest >= 4)
