"""Finds the header and the rows in delimited text and in spreadsheets. Every cell stays text."""

import csv
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime, time
from decimal import Decimal
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from mendloop.kinds.templates.footers import without_footer
from mendloop.kinds.templates.headers import Line, header_among, is_units, known_names, width_of
from mendloop_core.errors import BadInput
from mendloop_core.kinds.template import RowOptions
from mendloop_core.text import counted, one_line
from mendloop_core.values import Notice

MAX_CELL_CHARACTERS = 1 << 20
MAX_UNPACKED_BYTES = 1 << 30
LOOK_AHEAD = 40
_DELIMITERS = ",;\t|"
_EXCEL_TEXT = re.compile(r'="([^"]*)"')
# Excel escapes only control characters, and an underscore that would start an escape.
_EXCEL_ESCAPE = re.compile(r"_x000D_(?:\n|_x000A_)?|_x(00[01][0-9A-F]|005F)_", re.I)


class Decimals(str):
    """The text of a workbook's number that has decimals. Its point is one in every locale."""

    __slots__ = ()


class Grid:
    """A table's column names and its rows, without any title above them or total below."""

    unit = "line"
    """What the numbers of its rows count."""

    def __init__(
        self,
        lines: Iterator[Line],
        name: str,
        template: str,
        notices: list[Notice],
        header_row: int | None,
    ) -> None:
        self._name, self._notices = name, notices
        filled = (line for line in lines if line[1] and (line[1][0].strip() or _any_text(line[1])))
        head = list(islice(filled, LOOK_AHEAD))
        if header_row and (not head or head[0][0] != header_row):
            raise BadInput(f"{name}: --header-row is {header_row}, and nothing is on that line")
        if not head:
            raise BadInput(f"{name}: the file is empty")
        at = 0 if header_row else header_among(head, template)
        if not header_row and (doubt := _doubt_about_header(head, at, template)):
            notices.append(Notice(code="header_chosen", message=doubt))
        if (below := head[at + 1 : at + 2]) and is_units(below[0][1]):
            said = f"Line {below[0][0]} was read as data. If it gives units, remove it."
            notices.append(Notice(code="possible_units", message=said))
        self.first_lines = head[at + 1 :]
        """The first few below the header, as they are."""
        self._lines = chain(self.first_lines, filled)
        number, self._header = head[at]
        names = [cell.strip() for cell in self._header]
        while not names[-1]:
            names.pop()
        self.columns = [column or f"column_{place}" for place, column in enumerate(names, 1)]
        for column, times in Counter(self.columns).most_common(1):
            if times > 1:
                raise BadInput(
                    f'{name}, line {number}: duplicate header "{column}". '
                    "Rename one, or give --header-row if the header is on another line."
                )

    def rows(self) -> Iterator[Line]:
        """Yield each row, padded to the header's width. Short lines get one warning at the end."""
        width, header = len(self.columns), self._header
        short_count, first_short = 0, 0
        for number, cells in without_footer(self._lines, width, self._notices):
            if cells == header and width > 1:
                continue  # Two exports were pasted together.
            if len(cells) != width:
                if _any_text(cells[width:]):
                    raise BadInput(
                        f"{self._name}, line {number}: {len(cells)} cells under {width} headers. "
                        "A cell that holds the delimiter needs quotes. "
                        "If the file was misread, give --delimiter or --header-row."
                    )
                if len(cells) < width:
                    short_count += 1
                    first_short = first_short or number
                cells = (cells + [""] * width)[:width]
            yield number, cells
        if short_count:
            said = (
                f"{counted(short_count, 'line')} had too few cells, so the last were read as "
                f"blank: first line {first_short}."
            )
            self._notices.append(Notice(code="short_rows", message=said))


def delimited(
    text: IO[str], name: str, template: str, notices: list[Notice], options: RowOptions
) -> Grid:
    """Read CSV and the like, choosing the delimiter that best fits the first lines."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    first = text.readline().removeprefix("\ufeff")
    declared = re.fullmatch(r'"?sep=(.)"?[,;\t]*\s*', first, re.I)
    # What stands above a given header need not be CSV at all.
    skipped = (options.header_row or 1) - 1
    rest = islice(chain(["\n" if declared else first], text), skipped, None)
    head = list(islice(rest, LOOK_AHEAD))
    if any("\0" in line for line in head):
        raise BadInput(
            f"{name}: not CSV, TSV, JSON, JSON Lines or xlsx, as it holds a NUL character"
        )
    if options.delimiter:
        delimiter = _given_delimiter(options.delimiter)
    elif declared:
        delimiter = declared[1]
    else:
        delimiter = _likely_delimiter(head, template, notices)
    header = max(head, key=lambda line: known_names(line.split(delimiter), template), default="")
    spaced = 0 < header.count(f"{delimiter} ") == header.count(delimiter)
    as_formulas = any('="' in line for line in head)
    reader = csv.reader(
        chain(head, rest), delimiter=delimiter, skipinitialspace=spaced, strict=True
    )

    def lines() -> Iterator[Line]:
        number, is_doubted = skipped + 1, False
        try:
            for cells in reader:
                has_line_breaks = skipped + reader.line_num > number
                if has_line_breaks and not is_doubted and _holds_a_row(cells, delimiter):
                    is_doubted = True
                    said = f"A quoted cell of line {number} holds what looks like further rows."
                    notices.append(Notice(code="possible_stray_quote", message=said))
                yield number, list(map(_unwrapped, cells)) if as_formulas else cells
                number = skipped + reader.line_num + 1
        except csv.Error as error:
            cause = "a quote is never closed" if "end of data" in str(error) else error
            raise BadInput(f"{name}, line {number}: {cause}") from None

    return Grid(lines(), name, template, notices, options.header_row)


def spreadsheet(
    path: Path, name: str, template: str, notices: list[Notice], options: RowOptions
) -> Grid:
    """Read the given xlsx sheet, or the visible one whose header has most names of the template."""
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
    if options.sheet:
        title = _given_sheet(options.sheet, [sheet.title for sheet in values.worksheets], name)
    else:
        title = _likely_sheet(heads, name, template, notices)
    rows = islice(values[title].iter_rows(), LOOK_AHEAD)
    if share := next((cell for row in rows for cell in row if _is_percentage(cell)), None):
        said = f"Cell {share.coordinate} is shown as a percentage, and read as {_text_of(share)}."
        notices.append(Notice(code="percent_as_fraction", message=said))
    lines = _sheet_lines(values[title], formulas[title], name, options.header_row or 1)
    return Grid(lines, name, template, notices, options.header_row)


def _given_sheet(given: str, titles: list[str], name: str) -> str:
    # Excel allows no two names that differ only in case.
    if found := [title for title in titles if title.casefold() == given.casefold()]:
        return found[0]
    listed = ", ".join(f'"{title}"' for title in titles)
    raise BadInput(f'{name}: there is no sheet "{given}". --sheet takes one of {listed}.')


def _likely_sheet(
    heads: dict[str, list[list[str]]], name: str, template: str, notices: list[Notice]
) -> str:
    filled = [title for title, head in heads.items() if any(map(_any_text, head))]
    if not filled:
        raise BadInput(f"{name}: the file is empty")
    title = max(filled, key=lambda each: max(known_names(cells, template) for cells in heads[each]))
    if len(filled) > 1:
        said = f'{Path(name).name} has {len(filled)} sheets, and only "{title}" was read.'
        notices.append(Notice(code="sheet_chosen", message=f"{said} --sheet names another."))
    return title


def _given_delimiter(given: str) -> str:
    delimiter = "\t" if given.lower() in ("\\t", "tab") else given
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise BadInput(f"--delimiter takes one character between cells, or tab, and not {given!r}")
    return delimiter


def _likely_delimiter(head: list[str], template: str, notices: list[Notice]) -> str:
    scores = {each: _delimiter_score(head, each, template) for each in _DELIMITERS}
    best, second, *_ = sorted(scores, key=lambda each: scores[each], reverse=True)
    if scores[best] == scores[second] and scores[best][1]:
        said = f"Cells were split at {best!r}, and {second!r} fits as well. --delimiter settles it."
        notices.append(Notice(code="delimiter_chosen", message=said))
    return best


def _doubt_about_header(head: list[Line], at: int, template: str) -> str | None:
    """Name a line that may be the header instead, or a row that was skipped as a title."""
    number, header = head[at]
    known = known_names(header, template)
    above = [line for line in head[:at] if 2 * width_of(line[1]) > max(2, width_of(header))]
    below = [line for line in head[at + 1 :] if not known and known_names(line[1], template)]
    if not (rivals := above or below):
        return None
    other, cells = rivals[0]
    fate = "was skipped as a title" if above else "was read as data"
    shown = one_line(" ".join(cells), 60)
    rival = f'line {other}, "{shown}", {fate}'
    return f"Line {number} was taken as the header, and {rival}. --header-row settles it."


def _holds_a_row(cells: list[str], delimiter: str) -> bool:
    later_lines = (line for cell in cells for line in cell.splitlines()[1:])
    return any(0 < line.count(delimiter) == len(cells) - 1 for line in later_lines)


def _unwrapped(cell: str) -> str:
    """Turn `="02134"` into `02134`. Exports write that to keep Excel from dropping the zero."""
    return found[1] if (found := _EXCEL_TEXT.fullmatch(cell)) else cell


def _is_percentage(cell: Any) -> bool:
    return isinstance(cell.value, int | float) and (cell.number_format or "").endswith("%")


def _head_of(sheet: Any) -> list[list[str]]:
    return [[_text_of(cell) for cell in row] for row in islice(sheet.iter_rows(), LOOK_AHEAD)]


def _sheet_lines(values: Any, formulas: Any, name: str, first: int) -> Iterator[Line]:
    width = 0
    rows = enumerate(zip(values.rows, formulas.rows, strict=False), 1)
    for number, (row, raw) in islice(rows, first - 1, None):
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
        text = format(Decimal(f"{value:.15g}" if isinstance(value, float) else value), "f")
        return Decimals(text) if "." in text else text
    if isinstance(value, datetime):
        return value.date().isoformat() if value.time() == time() else value.isoformat()
    return "" if value is None else _EXCEL_ESCAPE.sub(_unescaped, str(value))


def _unescaped(escape: re.Match[str]) -> str:
    return chr(int(escape[1], 16)) if escape[1] else "\n"


def _delimiter_score(head: list[str], delimiter: str, template: str) -> tuple[int, int]:
    """Score a delimiter: by the template's names in one line, then by lines of equal width."""
    rows: list[list[str]] = []
    with suppress(csv.Error):
        rows.extend(csv.reader(head, delimiter=delimiter))
    known = max((known_names(cells, template) for cells in rows), default=0)
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    return known, max(widths.values(), default=0)


def _any_text(cells: Iterable[str]) -> bool:
    return any(cell.strip() for cell in cells)
