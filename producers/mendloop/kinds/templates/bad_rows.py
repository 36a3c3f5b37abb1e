"""The failing rows of an escalated template job: each bad cell, and a CSV to correct them in."""

import gzip
import io
import json
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, chain, compress, count
from typing import Any, NamedTuple

from mendloop.kinds.templates.grids import Grid
from mendloop.kinds.templates.json_rows import JsonGrid
from mendloop.kinds.templates.safe_csv import csv_file, own_names, text_of
from mendloop.kinds.templates.stored_rows import FileRow, by_payload, columns_of
from mendloop_core.kinds.row_faults import FAULTS_NOTE, RowsWithFault
from mendloop_core.kinds.template import GROUP_ROWS, Rows, TemplateInputs
from mendloop_core.secrets import Secrets
from mendloop_core.state import Check, JobState
from mendloop_core.text import one_line
from mendloop_core.values import Blobs, digest_of

OWN_COLUMNS = ("mendloop_row", "mendloop_line", "mendloop_problem")

_TAG = re.compile(r"row-(\d{1,12})(?:\.(\d{1,12}))?-[0-9a-f]{8}")
"""What `mendloop_row` holds. No spreadsheet takes it for a number or a date."""

_UNRECORDED = "Fails the check. An earlier release ran this job, and kept no reason for this row."


class BadCell(NamedTuple):
    row: int
    """As in `escalation.rows`: with `--group-by`, the group."""
    line: int | None
    """In the user's file. A row of a JSON array has none."""
    column: str
    """Such as `postcode` or `items.0.qty`. Empty if no cell is known to be the cause."""
    value: str
    problem: str


class Blame(NamedTuple):
    """One problem, at one place in a row."""

    keys: tuple[str | int, ...]
    """The column, and then the way into its value. Empty for the row as a whole."""
    value: Any
    problem: str

    @property
    def column(self) -> str:
        return ".".join(map(str, self.keys))

    @property
    def in_words(self) -> str:
        is_plain = not self.keys or self.problem.startswith(f"{self.column} ")
        return self.problem if is_plain else f"{self.column}: {self.problem}"


class BadRow(NamedTuple):
    row: FileRow
    blames: list[Blame]
    """Empty for a row that only belongs to a bad group."""


class _Fault(NamedTuple):
    problem: str
    sources: Sequence[Sequence[str]] = ()
    indexes: Sequence[int] = ()
    value: str | None = None


def has_bad_rows(state: JobState) -> bool:
    """Not if a held proposal makes them all pass, nor if the template could not be tried."""
    if state.record.kind != "template" or not state.record.escalation or state.held:
        return False
    return any(problem["rows"] for problem in _problems(state.latest))


def bad_cells(state: JobState, blobs: Blobs) -> Iterator[BadCell]:
    """Every bad cell of an escalated template job, in the order of its rows. Secrets are masked."""
    mask = lru_cache(maxsize=1_024)(secrets_of(state).mask)
    for row, blames in bad_rows(state, blobs):
        for blame in blames:
            value = mask(text_of(blame.value))
            yield BadCell(row.number, row.line, blame.column, value, mask(blame.problem))


def bad_rows_csv(state: JobState, blobs: Blobs) -> Iterator[bytes]:
    rows, secrets = rows_of(state), secrets_of(state)
    columns, tags = columns_of(rows), Tags(rows)
    mask = lru_cache(maxsize=1_024)(secrets.mask)

    def lines() -> Iterator[list[str]]:
        for row, blames in bad_rows(state, blobs):
            said = dict.fromkeys(blame.in_words for blame in blames)
            texts = [text_of(row.cells.get(column)) for column in columns]
            if secrets.mask(whole := "\n".join(texts)) != whole:
                texts = list(map(secrets.mask, texts))
            yield [tags.of(row.number, row.member), text_of(row.line), mask(" ".join(said)), *texts]

    return csv_file([*own_names(OWN_COLUMNS, columns), *columns], lines())


def bad_rows(state: JobState, blobs: Blobs) -> Iterator[BadRow]:
    if not (has_bad_rows(state) and state.latest):
        return
    rows, check = rows_of(state), state.latest
    table = by_payload(rows, blobs)
    for number, faults in (_faults if FAULTS_NOTE in check.notes else _old_faults)(check, blobs):
        members = next(each for each in table if each[0].number == number)
        blames: list[dict[tuple[Any, str], Blame]] = [{} for _ in members]
        for member, blame in _blamed(faults, members, is_group=bool(rows.groups)):
            blames[member].setdefault((blame.keys, blame.problem), blame)
        yield from (BadRow(row, [*own.values()]) for row, own in zip(members, blames, strict=True))


class Tags:
    """Names each row so that a tag of another table, or a mistyped one, names no row."""

    def __init__(self, rows: Rows) -> None:
        self._table, self._is_grouped = digest_of(*rows.columns, *rows.chunks), bool(rows.groups)

    def of(self, number: int, member: int) -> str:
        place = f"{number}.{member + 1}" if self._is_grouped else str(number)
        return f"row-{place}-{digest_of(self._table, place)[:8]}"

    def place_of(self, tag: str) -> tuple[int, int] | None:
        """The row's number and its place in its group."""
        if not (found := _TAG.fullmatch(tag)):
            return None
        place = (int(found[1]), int(found[2] or 1) - 1)
        return place if self.of(*place) == tag else None


def tags_in(grid: Grid | JsonGrid) -> int | None:
    """Which column holds tags, if this is a job's file of bad rows. Its name does not count."""
    lines = [grid.columns, *(cells[: len(grid.columns)] for _, cells in grid.first_lines)]
    found = (at for cells in lines for at, cell in enumerate(cells) if _TAG.fullmatch(cell.strip()))
    return next(found, None)


def rows_of(state: JobState) -> Rows:
    return TemplateInputs.model_validate(state.submission.inputs).rows


def secrets_of(state: JobState) -> Secrets:
    return Secrets.of_process().adding(state.submission.secrets)


def _problems(check: Check | None) -> list[Any]:
    stored = check.notes.get("problems") if check else None
    return stored if isinstance(stored, list) else []


def _faults(check: Check, blobs: Blobs) -> Iterator[tuple[int, list[_Fault]]]:
    packed = io.BytesIO(blobs.get(str(check.notes[FAULTS_NOTE])))
    lines = map(json.loads, gzip.GzipFile(fileobj=packed))
    sources = next(lines)
    for chunk in lines:
        by_row = defaultdict(list)
        for found in map(RowsWithFault._make, chunk):
            problem = one_line(found.problem, 400)
            fault = _Fault(problem, sources.get(found.field, ()), found.indexes, found.value)
            for number in accumulate(found.gaps):
                by_row[number].append(fault)
        yield from sorted(by_row.items())


def _old_faults(check: Check, blobs: Blobs) -> Iterator[tuple[int, list[_Fault]]]:
    """Earlier releases kept which rows fail, and for each problem only its first few."""
    problems, by_row = _problems(check), defaultdict(list)
    for problem in problems:
        said = f"{problem['field']} {problem['message']}. Expected {problem['expected']}."
        sources = [column.split(".") for column, _ in problem["cells"]]
        for number in problem["first_rows"]:
            by_row[number].append(_Fault(one_line(said, 400), sources))
    failed = zlib.decompress(blobs.get(str(check.notes["failed"])))
    # Every row counts as failing while an example disagrees, though none is at fault for that.
    is_exact = failed.count(1) <= sum(problem["rows"] for problem in problems)
    for number in compress(count(1), failed) if is_exact else sorted(by_row):
        yield number, by_row.get(number) or [_Fault(_UNRECORDED)]


def _blamed(
    faults: list[_Fault], members: list[FileRow], *, is_group: bool
) -> Iterator[tuple[int, Blame]]:
    """The cells behind each fault, each with the place of its row in the group."""
    cells = members[0].cells
    if is_group:
        cells = cells | {GROUP_ROWS: [each.cells for each in members]}
    suspects: dict[str, _Suspects] = {}
    for fault in faults:
        if (field := str(fault.sources)) not in suspects:
            found = [cell for steps in fault.sources for cell in _cells_at(cells, steps, ())]
            if is_group:  # A field may follow the rows as a whole, as a count does.
                found = [
                    (keys, value) for keys, value in found if keys[0] != GROUP_ROWS or keys[2:]
                ]
            suspects[field] = _Suspects(found or [((), None)])
        for keys, value in suspects[field].likeliest(fault):
            if is_group and keys[:1] == (GROUP_ROWS,):
                yield int(keys[1]), Blame(keys[2:], value, fault.problem)
            else:
                yield 0, Blame(keys, value, fault.problem)


_Cell = tuple[tuple[str | int, ...], Any]


class _Suspects:
    """The cells that a field reads, indexed, since each of a group's rows may have a fault."""

    def __init__(self, cells: list[_Cell]) -> None:
        self._cells = cells
        self._pools: dict[str | bool | None, dict[int | None, list[_Cell]]] = {}
        """By their text, by whether they are blank, and all as None. Then by their first index."""
        self._told: set[tuple[str | bool | None, str]] = set()
        for keys, value in cells if len(cells) > 1 else ():
            text = text_of(value).strip()
            index = next((key for key in keys if isinstance(key, int)), None)
            for pool in (text, text == "", None):
                self._pools.setdefault(pool, {}).setdefault(index, []).append((keys, value))

    def likeliest(self, fault: _Fault) -> list[_Cell]:
        """A template may sort or filter a list, so a value counts for more than its place."""
        if not self._pools:
            return self._cells
        wanted = (
            (fault.value == "", None)
            if fault.value is None
            else (fault.value, fault.value == "", None)
        )
        name = next(each for each in wanted if each in self._pools)
        pool = self._pools[name]
        if fault.indexes:
            near = [*pool.get(None, ()), *pool.get(fault.indexes[0], ())]
            if items := [cell for cell in near if _is_item(cell[0], fault.indexes)]:
                return items
        # They are all blamed, and so just once for the same problem of many items.
        if (told := (name, re.sub(r"\.\d+\b", "", fault.problem))) in self._told:
            return []
        self._told.add(told)
        return list(chain.from_iterable(pool.values()))


def _is_item(keys: Sequence[str | int], indexes: Sequence[int]) -> bool:
    own = (key for key in keys if isinstance(key, int))
    return all(mine == wanted for mine, wanted in zip(own, indexes, strict=False))


def _cells_at(value: Any, steps: Sequence[str], keys: tuple[str | int, ...]) -> Iterator[_Cell]:
    """`*` stands for each item of a list. A key that is missing has the value None."""
    if steps and steps[0] == "*" and isinstance(value, list) and value:
        for index, item in enumerate(value):
            yield from _cells_at(item, steps[1:], (*keys, index))
    elif steps and isinstance(value, dict):
        yield from _cells_at(value.get(steps[0]), steps[1:], (*keys, steps[0]))
    else:
        yield keys, value
