"""The rows, as the rendering process reads them: a chunk at a time."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import cached_property
from pathlib import Path
from typing import Any

import orjson

from mendloop_core.columns import fold_column_name
from mendloop_worker.kinds.templates.engine.values import Cells


class Table:
    def __init__(
        self, columns: Sequence[str], chunks: Iterable[Path], locale: str | None = None
    ) -> None:
        self.columns, self._chunks, self.locale = tuple(columns), list(chunks), locale
        self._texts: dict[tuple[str, ...], set[str]] = {}

    def chunks(self) -> Iterator[list[Cells]]:
        for path in self._chunks:
            data = path.read_bytes()
            if data.startswith(b"[{"):  # orjson would round an integer of over 64 bits.
                yield json.loads(data)
            else:
                yield [dict(zip(self.columns, row, strict=True)) for row in orjson.loads(data)]

    def __iter__(self) -> Iterator[Cells]:
        return (cells for chunk in self.chunks() for cells in chunk)

    @cached_property
    def head(self) -> list[Cells]:
        return next(self.chunks())[:200]

    @cached_property
    def is_grid(self) -> bool:
        """Whether every row has every column, as text."""
        return not self._chunks[0].read_bytes().startswith(b"[{")

    def texts(self, columns: tuple[str, ...]) -> set[str]:
        """The distinct texts in these columns, also inside their lists and objects."""
        if columns not in self._texts:
            found = self._texts[columns] = set()
            for cells in self if columns else ():
                for column in columns:
                    found.update(_texts_in(cells.get(column)))
        return self._texts[columns]

    @cached_property
    def types(self) -> dict[str, set[type[Any]]]:
        """The types of each column's cells. A cell that a row lacks counts as None."""
        if self.is_grid:
            return {column: {str} for column in self.columns}
        types: dict[str, set[type[Any]]] = {column: set() for column in self.columns}
        for cells in self:
            for column, seen in types.items():
                seen.add(type(cells.get(column)))
        return types

    def column_for(self, name: str) -> str | None:
        """The column of this name, or the only one that differs in case or separators."""
        if name in self.columns:
            return name
        folded = fold_column_name(name)
        alike = [column for column in self.columns if fold_column_name(column) == folded]
        return alike[0] if len(alike) == 1 else None

    def columns_near(self, name: str) -> list[str]:
        """The columns of which this name may be a misspelling."""
        typed = fold_column_name(name)
        return [column for column in self.columns if _is_typo(typed, fold_column_name(column))]


def _texts_in(cell: Any) -> Iterator[str]:
    if isinstance(cell, str):
        yield cell
    elif isinstance(cell, list | dict):
        for item in cell.values() if isinstance(cell, dict) else cell:
            yield from _texts_in(item)


def _is_typo(typed: str, meant: str) -> bool:
    if re.sub(r"\D", "", typed) != re.sub(r"\D", "", meant):
        return False  # Address3 is no typo for Address2.
    blocks = SequenceMatcher(None, typed, meant).get_matching_blocks()
    longest = max(len(typed), len(meant))
    wrong = longest - sum(block.size for block in blocks)
    return wrong == 0 or (wrong == 1 and longest >= 4)
