"""Reads rows from JSON and JSON Lines."""

import json
import math
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from itertools import chain, islice
from typing import IO, Any, Final

from mendloop.kinds.templates.grids import LOOK_AHEAD
from mendloop.kinds.templates.headers import Line
from mendloop.kinds.templates.safe_csv import text_of
from mendloop.kinds.templates.stored_rows import Cells
from mendloop_core.errors import BadInput
from mendloop_core.figures import is_rounded
from mendloop_core.kinds.row_places import LineIndex
from mendloop_core.parsing import unique_keys
from mendloop_core.text import shorten
from mendloop_core.values import Notice

MAX_JSON_BYTES = 256 << 20
"""A JSON array is read whole, and the other forms are streamed."""
MAX_DEPTH = 64


class Typed(str):
    """The text of a JSON value that is no string. Its own type says more than its column's."""

    value: Any

    @classmethod
    def of(cls, value: Any, text: str) -> "Typed":
        typed = cls(text)
        typed.value = value
        return typed


LEFT_OUT: Final = Typed()
"""In a `JsonGrid`, the cell of a key that its row lacks."""


class JsonGrid:
    """Rows of JSON as the text that their CSV would have. Their numbers stand in for lines."""

    unit = "row"

    def __init__(self, read: Callable[[], Iterable[Cells]]) -> None:
        self._read, rest = read, iter(read())
        head = list(islice(rest, LOOK_AHEAD))
        self.columns = list({key: None for row in chain(head, rest) for key in row})
        self.first_lines = list(self._lines(head))

    def rows(self) -> Iterator[Line]:
        return self._lines(self._read())

    def _lines(self, rows: Iterable[Cells]) -> Iterator[Line]:
        for number, row in enumerate(rows, 1):
            yield number, [_as_cell(row[key]) if key in row else LEFT_OUT for key in self.columns]


def _as_cell(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, float):  # An exponent would be taken for a spreadsheet's.
        return Typed.of(value, f"{Decimal(repr(value)):f}")
    return Typed.of(value, text_of(value))


def objects_in(
    text: IO[str], name: str, size: int, notices: list[Notice], lines: LineIndex
) -> Iterator[Any]:
    """Yield the rows of JSON Lines, of an array, or of an object that holds one array."""
    parser = _Parser(name, notices)
    text.seek(0)
    first = next((line for line in iter(text.readline, "") if line.strip()), "")
    more = any(line.strip() for line in iter(text.readline, ""))
    text.seek(0)
    if more and first.lstrip().startswith("{") and first.rstrip().endswith("}"):
        for number, line in enumerate(text, 1):
            if line.strip():
                lines.add(number)
                yield parser.parsed(line, number)
        return
    if size > MAX_JSON_BYTES:
        raise BadInput(f"{name}: JSON is limited to {MAX_JSON_BYTES >> 20} MiB. Use JSON Lines.")
    whole = parser.parsed(text.read(), 1) if first else []
    if isinstance(whole, dict):
        inner = next(iter(whole.values())) if len(whole) == 1 else None
        is_table = isinstance(inner, list) and not name.endswith(("jsonl", "ndjson"))
        whole = inner if is_table and all(isinstance(row, dict) for row in inner or ()) else [whole]
    yield from whole if isinstance(whole, list) else [whole]


def checked(rows: Iterable[Any], name: str) -> Iterator[Cells]:
    """Refuse what cannot be stored as a row."""
    for number, row in enumerate(rows, 1):
        if not isinstance(row, dict):
            raise BadInput(f"{name}, row {number}: a row is a JSON object")
        if why := _flaw(row, MAX_DEPTH):
            raise BadInput(f"{name}, row {number}: {why}")
        yield row


class _Parser:
    def __init__(self, name: str, notices: list[Notice]) -> None:
        self._name, self._notices = name, notices

    def parsed(self, text: str, line: int) -> Any:
        name = self._name
        try:
            return json.loads(text, object_pairs_hook=unique_keys, parse_float=self._float)
        except json.JSONDecodeError as error:
            line += min(error.lineno, len(text.splitlines())) - 1
            raise BadInput(
                f"{name}, line {line}, column {error.colno}: not JSON: {error.msg}"
            ) from None
        except ValueError as error:
            raise BadInput(f"{name}, from line {line}: {error}") from None
        except RecursionError:
            raise BadInput(f"{name}: nested deeper than the limit of {MAX_DEPTH}") from None

    def _float(self, figure: str) -> float:
        if is_rounded(figure) and all(each.code != "number_rounded" for each in self._notices):
            said = (
                f"The rows hold a number with more digits than a float: {shorten(figure, 40)} is "
                f"read as {float(figure)}. Write such numbers as text to keep their digits."
            )
            self._notices.append(Notice(code="number_rounded", message=said))
        return float(figure)


def _flaw(value: Any, depth_left: int) -> str | None:
    """Return why a value cannot be stored as JSON, or None. `depth_left` limits its nesting."""
    if isinstance(value, str):
        return None if value.isascii() or _is_text(value) else "holds half of a Unicode character"
    if isinstance(value, float) and not math.isfinite(value):
        return f"holds {value}, which JSON cannot carry. Write null for a blank."
    if not isinstance(value, dict | list):
        return None
    if depth_left == 0:
        return f"is nested deeper than the limit of {MAX_DEPTH}"
    items = [*value, *value.values()] if isinstance(value, dict) else value
    return next(filter(None, (_flaw(item, depth_left - 1) for item in items)), None)


def _is_text(value: str) -> bool:
    return value.encode(errors="replace").decode() == value
