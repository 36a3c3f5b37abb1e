"""The CSV of skipped rows: how it is written, and how it is read as the rows of another job."""

import json
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from mendloop.kinds.templates.grids import Grid
from mendloop.kinds.templates.headers import Line, known_names
from mendloop.kinds.templates.json_rows import JsonGrid
from mendloop.kinds.templates.safe_csv import (
    EXACTLY,
    csv_file,
    own_names,
    plain_name,
    text_of,
    unescaped,
)
from mendloop.kinds.templates.stored_rows import Cells, columns_of
from mendloop_core.kinds.template import GROUP_ROWS, Rows, TemplateOutput
from mendloop_core.values import Blobs, Notice

OWN_COLUMNS = ("skipped_row", "skipped_reason")


def skipped_csv(output: TemplateOutput, rows: Rows, blobs: Blobs) -> Iterator[bytes]:
    columns = columns_of(rows)
    lines = (
        [str(row["row"]), row["reason"], *(text_of(cells.get(column)) for column in columns)]
        for row, cells in _skipped(output, rows, blobs)
    )
    return csv_file([*own_names(OWN_COLUMNS, columns), *columns], lines)


def count_skipped(output: TemplateOutput, rows: Rows, blobs: Blobs) -> int:
    return sum(1 for _ in _skipped(output, rows, blobs))


def _skipped(output: TemplateOutput, rows: Rows, blobs: Blobs) -> Iterator[tuple[Any, Cells]]:
    for chunk in map(blobs.get, output.skipped):
        for row in map(json.loads, chunk.splitlines()):
            for cells in row["cells"][GROUP_ROWS] if rows.groups else [row["cells"]]:
                yield row, cells


def row_number(text: str) -> int | None:
    """What `skipped_row` holds, also if a spreadsheet has given it decimals."""
    return int(found[1]) if (found := re.fullmatch(r"(\d{1,12})([.,]0+)?", text)) else None


def own_columns_in(grid: Grid | JsonGrid, template: str) -> list[int] | None:
    """Where each added column is, if this is a file of skipped rows.

    A table that has such columns itself is told by their values, or by a template that reads them.
    """
    columns, first = list(map(plain_name, grid.columns)), OWN_COLUMNS[0]
    suffix = max((c.removeprefix(first) for c in columns if c.rstrip("_") == first), default="")
    names = [name + suffix for name in OWN_COLUMNS]
    if not set(names) <= set(columns) or (not suffix and known_names(names, template)):
        return None
    number, reason = places = list(map(columns.index, names))
    head = (cells + [""] * len(columns) for _, cells in grid.first_lines)
    return places if any(row_number(row[number]) and " " in row[reason] for row in head) else None


class SkippedRows:
    """A file of skipped rows, without what was added to it. It stands in for its grid."""

    def __init__(self, grid: Grid, own: Collection[int]) -> None:
        self._grid, self._kept = grid, [at for at in range(len(grid.columns)) if at not in own]
        self.columns = [unescaped(grid.columns[at]) for at in self._kept]

    def rows(self) -> Iterator[Line]:
        for number, cells in self._grid.rows():
            yield number, [_as_meant(cells[at]) for at in self._kept]


def as_own_row(row: Cells, added: Collection[str]) -> Cells:
    """As `SkippedRows` does, for a row of JSON."""
    return {
        unescaped(key): _as_meant(cell) if isinstance(cell, str) else cell
        for key, cell in row.items()
        if key not in added
    }


def _as_meant(cell: str) -> str:
    return EXACTLY.sub("", unescaped(cell))


def only_skipped_rows(name: str) -> Notice:
    said = (
        f"{Path(name).name} holds the rows that a job skipped, so the output has only these. "
        "Its cells are taken as they stand, as text, with whatever a spreadsheet did to them, "
        'but without a leading "exactly:". '
        "To get all the payloads, and have the cells compared with the first job's, give it to "
        "the job that escalated: mendloop resolve ID correct_source FILE"
    )
    return Notice(code="only_skipped_rows", message=said)
