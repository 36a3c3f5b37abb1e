"""Finds the header and the rows in delimited text and in spreadsheets. Every cell stays text."""

import csv
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime, time
from decimal import Decimal
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from mendloop_core.columns import fold_column_name
from mendloop_core.errors import BadInput
from mendloop_core.values import Notice

MAX_CELL_CHARACTERS = 1 << 20
MAX_UNPACKED_BYTES = 1 << 30
_LOOK_AHEAD = 40
_DELIMITERS = ",;\t|"
_EXCEL_TEXT = re.compile(r'="([^"]*)"')

Line = tuple[int, list[str]]
"""A line's number in the file, and its cells."""


class Grid:
    """A table's column names and its rows, with any title above the header skipped."""

    def __init__(
        self, lines: Iterator[Line], name: str, template: str, notices: list[Notice]
    ) -> None:
        self._name, self._notices = name, notices
        filled = (line for line in lines if line[1] and (line[1][0].strip() or _any_text(line[1])))
        head = list(islice(filled, _LOOK_AHEAD))
        if not head:
            raise BadInput(f"{name}: the file is empty")
        at = _header_among([cells for _, cells in head], template)
        self._lines = chain(head[at + 1 :], filled)
        number, self._header = head[at]
        names = [cell.strip() for cell in self._header]
        while not names[-1]:
            names.pop()
        self.columns = [column or f"column_{place}" for place, column in enumerate(names, 1)]
        for column, times in Counter(self.columns).most_common(1):
            if times > 1:
                raise BadInput(f'{name}, line {number}: duplicate header "{column}". Rename one.')

    def rows(self) -> Iterator[list[str]]:
        """Yield each row, padded to the header's width. Short lines get one warning at the end."""
        width, header = len(self.columns), self._header
        short_count, first_short = 0, 0
        for number, cells in self._lines:
            if cells == header and width > 1:
                continue  # Two exports were pasted together.
            if len(cells) != width:
                if _any_text(cells[width:]):
                    raise BadInput(
                        f"{self._name}, line {number}: {len(cells)} cells under {width} headers. "
                        "A cell that holds the delimiter needs quotes."
                    )
                if len(cells) < width:
                    short_count += 1
                    first_short = first_short or number
                cells = (cells + [""] * width)[:width]
            yield cells
        if short_count:
            said = (
                f"{short_count:,} lines lack their last cells, read as blank: "
                f"first line {first_short}."
            )
            self._notices.append(Notice(code="short_rows", message=said))


def delimited(text: IO[str], name: str, template: str, notices: list[Notice]) -> Grid:
    """Read CSV and the like, choosing the delimiter that best fits the first lines."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    head = list(islice(text, _LOOK_AHEAD))
    if any("\0" in line for line in head):
        raise BadInput(f"{name}: not CSV, TSV, JSON, JSON Lines or xlsx")
    if declared := re.fullmatch(r'"?sep=(.)"?[,;\t]*\s*', head[0] if head else "", re.I):
        delimiter, head[0] = declared[1], "\n"
    else:
        delimiter = max(_DELIMITERS, key=lambda each: _delimiter_score(head, each, template))
    header = max(head, key=lambda line: _known_words(line.split(delimiter), template), default="")
    spaced = 0 < header.count(f"{delimiter} ") == header.count(delimiter)
    as_formulas = any('="' in line for line in head)
    reader = csv.reader(
        chain(head, text), delimiter=delimiter, skipinitialspace=spaced, strict=True
    )

    def lines() -> Iterator[Line]:
        number = 1
        try:
            for cells in reader:
                yield number, list(map(_unwrapped, cells)) if as_formulas else cells
                number = reader.line_num + 1
        except csv.Error as error:
            cause = "a quote is never closed" if "end of data" in str(error) else error
            raise BadInput(f"{name}, line {number}: {cause}") from None

    return Grid(lines(), name, template, notices)


def spreadsheet(path: Path, name: str, template: str, notices: list[Notice]) -> Grid:
    """Read the visible xlsx sheet whose header has most of the template's words."""
    from openpyxl import load_workbook

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise BadInput(f"{name}: unpacks to more than {MAX_UNPACKED_BYTES >> 30} GiB")
        # By stream, since openpyxl would refuse a name that does not end in .xlsx.
        values, formulas = (
            load_workbook(path.open("rb"), read_only=True, data_only=computed)
            for computed in (True, False)
        )
        sheets = [sheet for sheet in values.worksheets if sheet.sheet_state == "visible"]
        for sheet in (*sheets, *formulas.worksheets):
            sheet.reset_dimensions()
        heads = {sheet.title: _head_of(sheet) for sheet in sheets}
    except BadInput:
        raise
    except Exception as error:  # A damaged workbook raises almost anything.
        raise BadInput(f"{name}: not a readable xlsx file ({error})") from None
    filled = [title for title, head in heads.items() if any(map(_any_text, head))]
    if not filled:
        raise BadInput(f"{name}: the file is empty")
    title = max(
        filled, key=lambda each: max(_known_words(cells, template) for cells in heads[each])
    )
    if len(filled) > 1:
        said = f'{path.name} has {len(filled)} sheets, and only "{title}" was read.'
        notices.append(Notice(code="sheet_chosen", message=said))
    return Grid(_sheet_lines(values[title], formulas[title], name), name, template, notices)


def _unwrapped(cell: str) -> str:
    """Turn `="02134"` into `02134`. Exports write that to keep Excel from dropping the zero."""
    return found[1] if (found := _EXCEL_TEXT.fullmatch(cell)) else cell


def _head_of(sheet: Any) -> list[list[str]]:
    return [[_text_of(cell) for cell in row] for row in islice(sheet.iter_rows(), _LOOK_AHEAD)]


def _sheet_lines(values: Any, formulas: Any, name: str) -> Iterator[Line]:
    width = 0
    for number, (row, raw) in enumerate(zip(values.rows, formulas.rows, strict=False), 1):
        for cell, source in zip(row, raw, strict=False):
            if cell.data_type == "e":
                raise BadInput(f"{name}, cell {cell.coordinate}: holds the error {cell.value}")
            if source.data_type == "f" and cell.value is None and cell.data_type == "n":
                raise BadInput(
                    f"{name}, cell {source.coordinate}: a formula with no saved value. "
                    "Open the file in a spreadsheet and save it."
                )
        width = max(width, len(row))
        yield number, [_text_of(cell) for cell in row] + [""] * (width - len(row))


def _text_of(cell: Any) -> str:
    """Return the text that the cell shows. A number keeps the zeros that its format gives it."""
    value, layout = cell.value, cell.number_format or ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        if re.fullmatch(r"0[0\\ -]*0", layout) and value == int(value) >= 0:
            digits = iter(f"{int(value):0{layout.count('0')}}")
            shown = re.sub("0", lambda _: next(digits), layout.replace("\\", ""))
            return shown + "".join(digits)
        return format(Decimal(f"{value:.15g}" if isinstance(value, float) else value), "f")
    if isinstance(value, datetime):
        return value.date().isoformat() if value.time() == time() else value.isoformat()
    return "" if value is None else str(value)


def _header_among(head: list[list[str]], template: str) -> int:
    """Return the index of the header.

    It is the first line that names most of the template's words, or else the first wide line.
    """
    widths = [sum(bool(cell.strip()) for cell in cells) for cells in head]
    wide = next(at for at, width in enumerate(widths) if 2 * width > max(widths))
    known = [_known_words(cells, template) for cells in head]
    best = known.index(max(known))
    # Data can hold one of the template's constants, so a later line has to do clearly better.
    clearly = known[best] > known[wide] + 1 or max(widths) <= 2 or best < wide
    return best if known[best] > known[wide] and clearly else wide


def _delimiter_score(head: list[str], delimiter: str, template: str) -> tuple[int, int]:
    """Score a delimiter: by the template's words in one line, then by lines of equal width."""
    rows: list[list[str]] = []
    with suppress(csv.Error):
        rows.extend(csv.reader(head, delimiter=delimiter))
    known = max((_known_words(cells, template) for cells in rows), default=0)
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    return known, max(widths.values(), default=0)


def _known_words(cells: Iterable[str], template: str) -> int:
    """Count the cells that the template's tags mention."""
    return len(_words_in_tags(template) & set(map(fold_column_name, cells)))


@lru_cache(maxsize=1)
def _words_in_tags(template: str) -> frozenset[str]:
    tags = " ".join(re.findall(r"\{[{%](.*?)[}%]\}", template, re.S))
    words = {fold_column_name(word) for word in re.findall(r"""(?<=\[["'])[^"']*|\w+""", tags)}
    return frozenset(words - {""})


def _any_text(cells: Iterable[str]) -> bool:
    return any(cell.strip() for cell in cells)
