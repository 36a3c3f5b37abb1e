"""Reads rows from CSV, JSON or xlsx, and stores them a chunk at a time."""

import codecs
import json
import re
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

import orjson

from mendloop.kinds.templates.bad_rows import tags_in
from mendloop.kinds.templates.grids import LOOK_AHEAD, Decimals, Grid, delimited, spreadsheet
from mendloop.kinds.templates.json_rows import JsonGrid, checked, objects_in
from mendloop.kinds.templates.skipped import (
    SkippedRows,
    as_own_row,
    only_skipped_rows,
    own_columns_in,
)
from mendloop.kinds.templates.stored_rows import Cells
from mendloop_core.errors import BadInput
from mendloop_core.files import open_text
from mendloop_core.kinds.row_places import LineIndex
from mendloop_core.kinds.template import RowOptions, Rows
from mendloop_core.values import Blobs, Notice

MAX_FILE_BYTES = 2 << 30
MAX_COLUMNS = 2_000
_CHUNK_BYTES = 1 << 20
"""A chunk is one core's work. If larger, the other cores wait longer for the last."""
_ESCAPED_CELL = re.compile(b"\"('[-=+@])")
_MARKED_FIGURE = re.compile(r"[.,]\d")


def store_rows(
    path: Path,
    template: str,
    blobs: Blobs,
    notices: list[Notice],
    options: RowOptions | None = None,
    *,
    is_correction: bool = False,
    name: str | None = None,
) -> Rows:
    """Store a file's rows. The template's words help to tell the header from a title above it.

    The options of a correction were given for another file.
    """
    given = options or RowOptions()
    with readable(path, name, is_correction=is_correction) as file:
        fitting = _fitting(given, file) if is_correction else given
        return _store(file, name or str(path), template, blobs, notices, fitting, is_correction)


@contextmanager
def readable(path: Path, name: str | None = None, *, is_correction: bool = False) -> Iterator[Path]:
    """The file, or a copy if it can be read only once. A fault in reading it is bad input."""
    try:
        if path.is_fifo() or path.is_char_device():
            with tempfile.NamedTemporaryFile() as copy, path.open("rb") as pipe:
                shutil.copyfileobj(pipe, copy)
                copy.flush()
                yield Path(copy.name)
        else:
            yield path
    except OSError as error:
        raise BadInput(f"{name or path}: {error.strerror}") from None
    except UnicodeError:
        raise BadInput(
            f"{name or path}: not CSV, TSV, JSON, JSON Lines or xlsx, or text in another encoding. "
            f"{_encoding_advice(is_correction)}"
        ) from None


def _encoding_advice(is_correction: bool) -> str:
    """An answer to an escalation takes no `--encoding`."""
    return f"Save it as CSV UTF-8 or xlsx{'' if is_correction else ', or give its --encoding'}."


@contextmanager
def plain_grid(
    path: Path, name: str, words: str, notices: list[Notice], options: RowOptions
) -> Iterator[Grid | JsonGrid | None]:
    """A corrected file as a table of text, or None if it cannot be read as one."""
    with ExitStack() as opened:
        grid: Grid | JsonGrid | None = None
        with suppress(BadInput, UnicodeError):
            if _is_workbook(path, name):
                grid = spreadsheet(path, name, words, notices, options)
            else:
                text = opened.enter_context(
                    _opened(path, name, options.encoding, notices, is_correction=True)
                )
                if _looks_like_json(text):
                    read = partial(objects_in, text, name, path.stat().st_size, notices)
                    grid = JsonGrid(lambda: checked(read(LineIndex()), name))
                else:
                    grid = delimited(text, name, words, notices, options)
        yield grid


def own_file_options(options: RowOptions | None, path: Path) -> RowOptions:
    """Of a job's options, a file that mendloop wrote can need only the team's code page."""
    encoding = options and options.encoding
    if not encoding or codecs.lookup(encoding).name.startswith("utf") or zipfile.is_zipfile(path):
        return RowOptions()
    with open_text(path) as text:
        return RowOptions(encoding=None if text.encoding.startswith("utf") else encoding)


def store_lines(
    rows: Iterable[tuple[int | None, Cells]], columns: Sequence[str] | None, name: str, blobs: Blobs
) -> Rows:
    """Store rows that come with their lines: as text under `columns`, or else as JSON objects."""
    lines = LineIndex()

    def noted() -> Iterator[Cells]:
        for line, cells in rows:
            if line:
                lines.add(line)
            yield cells

    if columns is None:
        return _store_json(checked(noted(), name), name, blobs, lines)
    texts = ([cells[column] for column in columns] for cells in noted())
    return _chunked(texts, orjson.dumps, name, blobs, lines).replace(columns=tuple(columns))


def store_objects(
    objects: Iterable[Any],
    name: str,
    template: str,
    blobs: Blobs,
    notices: list[Notice],
    lines: LineIndex | None = None,
) -> Rows:
    """Store a user's rows that are JSON objects. Their keys become the columns."""
    rest = checked(objects, name)
    head = list(islice(rest, LOOK_AHEAD))
    grid = JsonGrid(lambda: head)
    rows: Iterable[Cells] = chain(head, rest)
    if own := _added_columns(grid, name, template, notices):
        added = {grid.columns[at] for at in own}
        rows = (as_own_row(row, added) for row in rows)
    return _store_json(rows, name, blobs, lines)


def _store_json(rows: Iterable[Cells], name: str, blobs: Blobs, lines: LineIndex | None) -> Rows:
    columns: dict[str, None] = {}

    def noted() -> Iterator[Cells]:
        for row in rows:
            columns.update(dict.fromkeys(row))
            _limit_columns(name, len(columns))
            yield row

    stored = _chunked(noted(), lambda some: json.dumps(some).encode(), name, blobs, lines)
    return stored.replace(columns=tuple(columns))


def _fitting(options: RowOptions, path: Path) -> RowOptions:
    """The options that still apply, if the rows were saved again in another form."""
    if zipfile.is_zipfile(path):
        return options.replace(delimiter=None, encoding=None)
    with open_text(path) as text:
        start = text.buffer.read(4_096).decode(text.encoding, errors="replace")
        is_json = "".join(start.split()).startswith(('[{"', '{"'))
        is_unicode = text.encoding.startswith("utf-8") or (is_json and text.encoding == "ascii")
    options = options.replace(sheet=None, encoding=None if is_unicode else options.encoding)
    return options.replace(delimiter=None, header_row=None) if is_json else options


def _store(
    path: Path,
    name: str,
    template: str,
    blobs: Blobs,
    notices: list[Notice],
    options: RowOptions,
    is_correction: bool,
) -> Rows:
    if _is_workbook(path, name):
        _refuse_unused(options, name, "a workbook", "delimiter", "encoding")
        grid = spreadsheet(path, name, template, notices, options)
        return _store_own(grid, name, template, blobs, notices) or _store_sheet(
            grid, name, blobs, notices
        )
    with _opened(path, name, options.encoding, notices, is_correction=is_correction) as text:
        # A title may start with a brace.
        is_table = options.delimiter or options.header_row
        if (_looks_like_json(text) and not is_table) or path.suffix.lower().startswith(".json"):
            _refuse_unused(options, name, "JSON", "delimiter", "header_row", "sheet")
            lines = LineIndex()
            objects = objects_in(text, name, path.stat().st_size, notices, lines)
            return store_objects(objects, name, template, blobs, notices, lines)
        _refuse_unused(options, name, "text", "sheet")
        grid = delimited(text, name, template, notices, options)
        return _store_own(grid, name, template, blobs, notices) or _store_grid(
            grid, name, blobs, notices
        )


def _is_workbook(path: Path, name: str) -> bool:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise BadInput(f"{name}: larger than the limit of {MAX_FILE_BYTES >> 30} GiB")
    with path.open("rb") as stream:
        magic = stream.read(4)
    if magic == b"\xd0\xcf\x11\xe0":
        raise BadInput(
            f"{name}: an old .xls file, or one with a password. Save it as .xlsx or CSV."
        )
    return magic == b"PK\x03\x04"


def _looks_like_json(text: TextIO) -> bool:
    start = "".join(text.read(4_096).split())
    text.seek(0)
    return start.startswith(("{", "[{", "[[", "[]"))


def _opened(
    path: Path, name: str, encoding: str | None, notices: list[Notice], *, is_correction: bool
) -> TextIO:
    if encoding is None:
        text = open_text(path)
        if text.encoding == "cp1252":
            said = f"{Path(name).name} is not UTF-8, and was read as Windows-1252."
            advice = (
                "If that is wrong, save it as UTF-8."
                if is_correction
                else "--encoding names another."
            )
            notices.append(Notice(code="encoding_assumed", message=f"{said} {advice}"))
        return text
    try:
        is_utf_8 = codecs.lookup(encoding).name == "utf-8"
        return path.open(encoding="utf-8-sig" if is_utf_8 else encoding, newline="")
    except LookupError:
        raise BadInput(
            f'--encoding: "{encoding}" is no encoding. Examples: utf-8, cp1251, shift_jis.'
        ) from None


def _refuse_unused(options: RowOptions, name: str, form: str, *unused: str) -> None:
    for option in unused:
        if getattr(options, option) is not None:
            raise BadInput(f"{name}: --{option.replace('_', '-')} does not apply, as it is {form}")


def _store_own(
    grid: Grid, name: str, template: str, blobs: Blobs, notices: list[Notice]
) -> Rows | None:
    """Store a file of skipped rows without what was added to it. None for a user's own file."""
    own = _added_columns(grid, name, template, notices)
    # The apostrophes that are left are real, and need no warning.
    return _store_sheet(SkippedRows(grid, own), name, blobs, []) if own else None


def _added_columns(
    grid: Grid | JsonGrid, name: str, template: str, notices: list[Notice]
) -> list[int] | None:
    """Those of a job's skipped rows, which are warned of. A job's bad rows are refused."""
    if tags_in(grid) is not None:
        raise BadInput(
            f"{name}: these are only the bad rows of a job. To merge them with its other rows: "
            "mendloop resolve ID correct_source FILE"
        )
    if own := own_columns_in(grid, template):
        notices.append(only_skipped_rows(name))
    return own


def _store_sheet(grid: Grid | SkippedRows, name: str, blobs: Blobs, notices: list[Notice]) -> Rows:
    with_decimals, with_typed = dict[str, None](), set[str]()

    def note(cells: list[str]) -> None:
        for column, cell in zip(grid.columns, cells, strict=True):
            if isinstance(cell, Decimals):
                with_decimals[column] = None
            elif _MARKED_FIGURE.search(cell):
                with_typed.add(column)

    stored = _store_grid(grid, name, blobs, notices, note)
    return stored.replace(point_columns={c: c in with_typed for c in with_decimals} or None)


def _store_grid(
    grid: Grid | SkippedRows,
    name: str,
    blobs: Blobs,
    notices: list[Notice],
    note: Callable[[list[str]], None] | None = None,
) -> Rows:
    _limit_columns(name, len(grid.columns))
    lines = LineIndex()

    def rows() -> Iterator[list[str]]:
        for line, cells in grid.rows():
            lines.add(line)
            if note:
                note(cells)
            yield cells

    escapes: list[bytes] = []

    def dump(some: list[list[str]]) -> bytes:
        data = orjson.dumps(some)
        escapes.extend(found[1] for found in islice(_ESCAPED_CELL.finditer(data), 1))
        return data

    stored = _chunked(rows(), dump, name, blobs, lines)
    if escapes:
        said = (
            f"A cell starts with {escapes[0].decode()}, and was read with its apostrophe. "
            "If that only keeps a spreadsheet from seeing a formula, remove it."
        )
        notices.append(Notice(code="possible_escapes", message=said))
    return stored.replace(columns=tuple(grid.columns))


def _chunked(
    rows: Iterator[Any],
    dump: Callable[[list[Any]], bytes],
    name: str,
    blobs: Blobs,
    lines: LineIndex | None,
) -> Rows:
    """Store the rows. Their columns are left to the caller, who may know them only afterwards."""
    sizes, digests, size = [], [], 200
    while some := list(islice(rows, size)):
        data = dump(some)
        digests.append(blobs.put(data))
        sizes.append(len(some))
        size = max(1, min(20_000, len(some) * _CHUNK_BYTES // len(data)))
    if not sizes:
        raise BadInput(f"{name}: there are no rows, so nothing could be proved")
    index = blobs.put(lines.packed(sizes)) if lines else None
    return Rows(columns=(), count=sum(sizes), chunks=tuple(digests), lines=index)


def _limit_columns(name: str, count: int) -> None:
    if count > MAX_COLUMNS:
        raise BadInput(f"{name}: more columns than the limit of {MAX_COLUMNS:,}")
