"""Leaves out the totals under a table, and says so."""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from decimal import Decimal, InvalidOperation

from mendloop.kinds.templates.headers import Line, width_of
from mendloop_core.text import one_line
from mendloop_core.values import Notice

_LAST_LINES = 5
_COMPARED_CELLS = 200_000
_LABELS = (
    r"(grand |sub[ -]?)?totals?( général| general| geral)?",
    r"sum|summe|gesamt(summe|ergebnis)?|totaal|totale|totalt|summa|suma|razem",
    r"итого|合計|合计|总计",
)
# As in "Total:", "Total (EUR)" and "Total: 12 rows", but not "Total Energies".
_LABEL = re.compile(rf"({'|'.join(_LABELS)})\s*([:(].*)?", re.I)
_FIGURE = re.compile(r"[^\w]*([A-Z]{3} ?)?-?\d[\d.,'\s]*([A-Z]{3})?[^\w]*")


def without_footer(lines: Iterator[Line], width: int, notices: list[Notice]) -> Iterator[Line]:
    """Yield the lines down to the last row. A line that may be either is kept, with a warning."""
    tail: deque[Line] = deque()
    above: list[list[str]] = []
    room = _COMPARED_CELLS // width
    for line in lines:
        tail.append(line)
        if len(tail) > _LAST_LINES:
            if len(above) < room:
                above.append(tail[0][1])
            yield tail.popleft()
    last = list(tail)
    start = _footer_start(last, above, width)
    yield from last[:start]
    if footer := last[start:]:
        said = f"Left out as a footer: {_shown(footer)}. If that is data, move it above a row."
        notices.append(Notice(code="footer_skipped", message=said))
    if width > 1 and (kept := [line for line in last[:start] if _has_label(line[1])]):
        said = f"Read as data: {_shown(kept)}. If that is a total, remove it."
        notices.append(Notice(code="possible_footer", message=said))


def _footer_start(last: Sequence[Line], above: list[list[str]], width: int) -> int:
    """The index of the first total that only totals and one-cell notes follow."""
    for at in range(len(last)):
        if at == len(last) - 1 and last[at][1] == ["```"]:  # The table was copied from Markdown.
            return at
        rows = above + [cells for _, cells in last[:at]]
        if not rows or not _is_total(last[at][1], rows, width):
            continue
        after = (cells for _, cells in last[at + 1 :])
        if all(_is_total(each, rows, width) or width_of(each) == 1 < width - 1 for each in after):
            return at
    return len(last)


def _is_total(cells: list[str], rows: list[list[str]], width: int) -> bool:
    """A customer may be called Total, so the label needs two of three other signs."""
    if not _has_label(cells) or not any(map(str.isdigit, "".join(cells))):
        return False
    others = [cell.strip() for cell in cells if cell.strip()][1:]
    columns = [(_cell(cells, at), [_cell(row, at) for row in rows]) for at in range(width)]
    only_figures = all(map(_FIGURE.fullmatch, others))
    has_gap = any(not cell and all(column) for cell, column in columns)
    adds_up = any(_adds_up(cell, column) for cell, column in columns if _FIGURE.fullmatch(cell))
    return only_figures + has_gap + adds_up >= 2


def _has_label(cells: list[str]) -> bool:
    return bool(_LABEL.fullmatch(next(filter(None, map(str.strip, cells)), "")))


def _adds_up(total: str, column: list[str]) -> bool:
    for mark in ".,":
        try:
            whole, *parts = (_amount(cell, mark) for cell in (total, *column) if cell)
        except InvalidOperation:
            continue
        if whole and abs(whole - sum(parts)) <= Decimal("0.01"):
            return True
    return False


def _amount(cell: str, decimal_mark: str) -> Decimal:
    return Decimal(re.sub(rf"[^-\d{decimal_mark}]", "", cell).replace(",", "."))


def _cell(cells: list[str], at: int) -> str:
    return cells[at].strip() if at < len(cells) else ""


def _shown(lines: Sequence[Line]) -> str:
    texts = {number: one_line(" ".join(cells), 60) for number, cells in lines}
    return "; ".join(f'line {number}, "{text}"' for number, text in texts.items())
