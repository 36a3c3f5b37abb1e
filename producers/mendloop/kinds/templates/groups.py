"""Gathers the rows that share a value in one column, wherever they stand in their file."""

import json
import sqlite3
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import groupby, islice
from typing import Any, NamedTuple

from mendloop_core.columns import fold_column_name
from mendloop_core.errors import BadInput, MendloopError
from mendloop_core.kinds.row_places import lines_of
from mendloop_core.kinds.template import GROUP_ROWS, Groups, Rows
from mendloop_core.parsing import suggestion
from mendloop_core.text import one_line
from mendloop_core.values import Blobs, Notice

MAX_GROUP_ROWS = 50_000
_CHUNK_BYTES = 2 << 20
"""Larger than for rows: the first chunk is also the sample that the guards and warnings read."""
_IN_GROUPS = "SELECT key, line, cells FROM rows ORDER BY min(rowid) OVER (PARTITION BY key), rowid"


class Group(NamedTuple):
    key: str
    lines: list[int]
    rows: list[dict[str, Any]]


class Scratch:
    """Blobs and rows in a temporary database, so that no process holds a whole table."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        database.executescript("CREATE TABLE blobs (data); CREATE TABLE rows (key, line, cells)")

    def put(self, data: bytes) -> str:
        return str(self._database.execute("INSERT INTO blobs VALUES (?)", [data]).lastrowid)

    def get(self, digest: str) -> bytes:
        found = self._database.execute("SELECT data FROM blobs WHERE rowid = ?", [int(digest)])
        return bytes(found.fetchone()[0])

    def by_line(self, rows: Iterable[tuple[int | None, Any]]) -> Iterator[tuple[int | None, Any]]:
        """Put rows back into the order of their file."""
        texts = ((line, json.dumps(cells)) for line, cells in rows)
        self._database.executemany("INSERT INTO rows VALUES (NULL, ?, ?)", texts)
        found = self._database.execute("SELECT line, cells FROM rows ORDER BY line, rowid")
        return ((line, json.loads(cells)) for line, cells in found)

    def grouped(self, rows: Iterable[tuple[str, int | None, str]], name: str) -> Iterator[Group]:
        """Take each row's key, line and JSON. Groups come in the order of their first rows."""
        self._database.executemany("INSERT INTO rows VALUES (?, ?, ?)", rows)
        for key, found in groupby(self._database.execute(_IN_GROUPS), lambda row: row[0]):
            _, lines, cells = zip(*islice(found, MAX_GROUP_ROWS + 1), strict=True)
            if len(cells) > MAX_GROUP_ROWS:
                raise BadInput(
                    f'{name}: the group "{one_line(key, 40)}" has more than the limit of '
                    f"{MAX_GROUP_ROWS:,} rows"
                )
            yield Group(key, list(filter(None, lines)), json.loads(f"[{','.join(cells)}]"))


@contextmanager
def scratch_space() -> Iterator[Scratch]:
    try:
        with closing(sqlite3.connect("")) as database:
            yield Scratch(database)
    except sqlite3.OperationalError as error:
        raise MendloopError(f"cannot group the rows in the temporary folder: {error}") from None


def store_groups(
    rows: Rows,
    scratch: Scratch,
    name: str,
    group_by: str,
    read_once: Collection[str],
    blobs: Blobs,
    notices: list[Notice],
) -> Rows:
    """Store the rows in `scratch` as groups. The template reads `read_once` from a first row."""
    column = _key_column(group_by, rows.columns, name)
    folded = set(map(fold_column_name, read_once))
    watched = [each for each in rows.columns if fold_column_name(each) in folded]
    count, chunks, places = 0, [], []
    groups = scratch.grouped(_keyed(rows, scratch, column, name), name)
    for chunk in _in_chunks(_warning_of_differences(groups, watched, notices)):
        count += len(chunk)
        chunks.append(blobs.put(f"[{','.join(text for _, text in chunk)}]".encode()))
        places.append(blobs.put(json.dumps([place for place, _ in chunk]).encode()))
    is_text = not scratch.get(rows.chunks[0]).startswith(b"[{")
    return rows.replace(
        columns=(*rows.columns, GROUP_ROWS),
        count=count,
        chunks=tuple(chunks),
        lines=None,
        groups=Groups(places=tuple(places), is_text=is_text),
    )


def _key_column(given: str, columns: tuple[str, ...], name: str) -> str:
    if GROUP_ROWS in columns:
        raise BadInput(
            f'{name}: with --group-by, "{GROUP_ROWS}" holds the rows of a group. '
            "Rename the column of that name."
        )
    alike = [each for each in columns if fold_column_name(each) == fold_column_name(given)]
    if given in columns or len(alike) == 1:
        return given if given in columns else alike[0]
    listed = one_line(", ".join(columns), 300)
    hint = suggestion(given, list(columns)) or f" Its columns are {listed}."
    raise BadInput(f'{name}: there is no column "{given}" for --group-by.{hint}')


def _keyed(
    rows: Rows, blobs: Blobs, column: str, name: str
) -> Iterator[tuple[str, int | None, str]]:
    lines = lines_of(rows, blobs)
    stored = (row for digest in rows.chunks for row in json.loads(blobs.get(digest)))
    for number, row in enumerate(stored, 1):
        cells = row if isinstance(row, dict) else dict(zip(rows.columns, row, strict=True))
        line, cell = next(lines, None), cells.get(column)
        key = str(cell).strip() if isinstance(cell, str | int | float) else ""
        if not key:
            why = "holds more than one value" if isinstance(cell, list | dict) else "is blank"
            raise BadInput(
                f'{name}, {f"line {line}" if line else f"row {number}"}: "{column}" {why}, '
                "so the row is in no group. --group-by needs a value in every row."
            )
        yield key, line, json.dumps(cells)


def _warning_of_differences(
    groups: Iterable[Group], columns: list[str], notices: list[Notice]
) -> Iterator[Group]:
    """A blank further down is usual: exports write an order's own cells only once."""
    differing: dict[str, str] = {}
    for group in groups:
        first, *others = group.rows
        for column in columns:
            if any(_tidy(row.get(column)) not in ("", _tidy(first.get(column))) for row in others):
                differing.setdefault(column, group.key)
        yield group
    for column, key in differing.items():
        said = (
            f'The rows of a group differ in "{column}", first those of "{one_line(key, 40)}". '
            "The template reads it from the first row alone."
        )
        notices.append(Notice(code="group_differs", message=said))


def _tidy(cell: Any) -> Any:
    return "" if cell is None else cell.strip() if isinstance(cell, str) else cell


def _in_chunks(groups: Iterable[Group]) -> Iterator[list[tuple[tuple[str, list[int]], str]]]:
    """Each group's key and lines, and its JSON."""
    chunk, size = [], 0
    for key, lines, rows in groups:
        text = json.dumps(rows[0] | {GROUP_ROWS: rows})
        chunk.append(((key, lines), text))
        size += len(text)
        if size >= _CHUNK_BYTES:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk
