"""Compares two templates on made-up rows, for what the real ones do not exercise.

A branch that no row takes, or a limit that none comes near, shows in no payload. The search is
seeded, and each finding is a row on which the two differ.
"""

import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import cycle, islice, takewhile
from random import Random
from typing import Any

from mendloop_core.text import shorten
from mendloop_worker.kinds.templates.engine.check.nesting import Steps
from mendloop_worker.kinds.templates.engine.check.render import NoPayload
from mendloop_worker.kinds.templates.engine.guards.changed_rows import ChangedRow, changed_rows
from mendloop_worker.kinds.templates.engine.guards.changes import FieldJudge
from mendloop_worker.kinds.templates.engine.guards.comparison import TemplateComparison
from mendloop_worker.kinds.templates.engine.guards.judgement import STANDARD_CODE, VALID_REFORMATTED
from mendloop_worker.kinds.templates.engine.guards.likeness import are_alike, boolean_in, number_in
from mendloop_worker.kinds.templates.engine.guards.lost_fields import is_forbidden
from mendloop_worker.kinds.templates.engine.guards.made_up_rows import (
    Cell,
    MadeUpRows,
    is_nonsense,
    shortened,
)
from mendloop_worker.kinds.templates.engine.limits import Runaway
from mendloop_worker.kinds.templates.engine.registry import FILTER_FAILURES
from mendloop_worker.kinds.templates.engine.values import (
    Cells,
    FieldPath,
    any_index,
    enclosing_list,
    field_name,
    is_blank,
    shown,
    text_of,
)

_MOST_SINGLE_CELLS = 2_000
_MIXED_ROWS = 300
_MOST_FINDINGS = 5
_SHOWN = 50
_MOST_CPU_SECONDS = 5


def differences_on_other_rows(
    both: TemplateComparison, real: Iterable[Cells], settled: Collection[FieldPath]
) -> list[tuple[str, FieldPath]]:
    """One for each field. The `real` rows show what the repair means to change."""
    deadline, failures = time.process_time() + _MOST_CPU_SECONDS, set(FILTER_FAILURES)
    differences = _Differences(both, _until(deadline, real), settled)
    found = list(islice(_Search(both, differences).findings(deadline), _MOST_FINDINGS))
    for name in FILTER_FAILURES.keys() - failures:  # No plugin is to blame for a made-up cell.
        del FILTER_FAILURES[name]
    return found


class _Differences:
    """Tells a change of meaning from what a repair may do to any row."""

    def __init__(
        self, both: TemplateComparison, real: Iterable[Cells], settled: Collection[FieldPath]
    ) -> None:
        self._both, self._judge = both, FieldJudge(both)
        self.settled = {*settled, *both.misspelt_fields}
        """The fields whose change is judged already. Nothing in them is compared."""
        self._repaired: set[FieldPath] = set()
        self._conversions: dict[FieldPath, dict[str, Any]] = defaultdict(dict)
        for row in (row for cells in real for row in _compared(both, cells) or ()):
            for path, old, new in _changed_values(row):
                self._repaired.add(at := any_index(path))
                if not are_alike(old, new):
                    self._conversions[at][repr(old)] = new
                    is_replaced = row.was_valid(path) and not self._is_respelt(row, path)
                    if is_replaced or is_blank(old) or path not in row.after:
                        self.settled.add(at)

    def in_row(self, row: ChangedRow) -> Iterator[FieldPath]:
        for path, old, new in _changed_values(row):
            at = any_index(path)
            is_settled = any(at[: n + 1] in self.settled for n in range(len(at)))
            if is_settled or not self._matters(row, path, old, new):
                continue
            is_given = not is_blank(new) and self._both.is_given(at, new)
            if not (is_given or is_forbidden(self._both, at) or _is_around_a_blank(row, path)):
                yield path

    def _matters(self, row: ChangedRow, path: FieldPath, old: Any, new: Any) -> bool:
        at = any_index(path)
        if path in row.still_broken or at in row.still_broken:
            return False  # Such a row would fail the check.
        if "null" in row.broken.get(path, set()) | row.broken.get(at, set()):
            return False
        if row.was_valid(path) and at not in row.broken:
            if at in self._repaired:
                return not (are_alike(old, new) or self._is_respelt(row, path))
            is_exact = type(old) is type(new) and not is_blank(old)
            return not are_alike(old, new) or (is_exact and text_of(old) != text_of(new))
        if are_alike(old, new) or is_nonsense(old):
            return False
        read = boolean_in if isinstance(new, bool) else number_in
        if new in (0, True) and read(old) is None:
            return False  # Jinja's own `int` and comparisons make this of any text.
        return self._is_unexplained(row, path, old, new)

    def _is_respelt(self, row: ChangedRow, path: FieldPath) -> bool:
        return self._judge.judge(row, path) in (STANDARD_CODE, VALID_REFORMATTED)

    def _is_unexplained(self, row: ChangedRow, path: FieldPath, old: Any, new: Any) -> bool:
        """Whether a value that broke the schema has become one that is no repair of it."""
        judgement = self._judge.judge(row, path)
        if judgement.code != "lookup":
            return (judgement.is_refusal or judgement.is_held) and "cut" not in judgement.code
        known = self._conversions.get(any_index(path))
        return not known or known.get(repr(old), new) != new


class _Search:
    """Tries one made-up cell at a time, and then mixes those that both templates can render."""

    def __init__(self, both: TemplateComparison, differences: _Differences) -> None:
        self._both, self._differences = both, differences
        sample = list(map(shortened, both.sample))
        self._rows = [cells for cells in sample if _compared(both, cells) is not None]
        numbers = (both.proposal.table.head.index(cells) + 1 for cells in both.sample)
        self._numbers = dict(zip(map(id, sample), numbers, strict=True))
        renderers = [each.render for each in (both.author, both.proposal) if each]
        self._made_up = MadeUpRows(renderers, sample, self._is_a_mistake)

    def findings(self, deadline: float) -> Iterator[tuple[str, FieldPath]]:
        usable: dict[Steps, list[Cell]] = defaultdict(list)
        singles = islice(self._made_up.cells(), _MOST_SINGLE_CELLS)
        for base, cell in zip(_until(deadline, cycle(self._rows)), singles, strict=False):
            if (rows := self._tried(base, [cell])) is not None:
                usable[cell.steps] += [cell] if cell.is_likely else []
                yield from self._reported(base, [cell], rows)
        random = Random(0)
        for base in islice(_until(deadline, cycle(self._rows)), _MIXED_ROWS):
            mix = [
                random.choice(each) for each in usable.values() if each and random.getrandbits(1)
            ]
            yield from self._reported(base, mix, self._tried(base, mix) or [])

    def _is_a_mistake(self, name: str) -> bool:
        both = self._both
        return name in both.misspelt or both.is_reported_undefined(name) or both.in_hint(name)

    def _tried(self, base: Cells, cells: list[Cell]) -> list[ChangedRow] | None:
        return _compared(self._both, self._made_up.with_cells(base, cells))

    def _reported(
        self, base: Cells, cells: list[Cell], rows: list[ChangedRow]
    ) -> Iterator[tuple[str, FieldPath]]:
        """The first difference, with the fewest of these cells that show it."""
        for row, path in islice(self._differing(rows), 1):
            for cell in list(cells):
                fewer = [each for each in cells if each is not cell]
                again = self._differing(self._tried(base, fewer) or [])
                if simpler := next((each for each, at in again if at == path), None):
                    cells, row = fewer, simpler
            self._differences.settled.add(at := any_index(path))
            if any(
                each.before.get(path) != row.before.get(path)
                for each in self._tried(base, cells) or []
            ):
                return  # It comes from a clock or a counter of the team's.
            old, new = _shown_apart(row, path)
            where = " and ".join(cell.describe() for cell in cells)
            like = f"in a made-up row, like row {self._numbers[id(base)]} except that {where}"
            yield f"changes {field_name(at)} from {old} to {new} {like}", at

    def _differing(self, rows: list[ChangedRow]) -> Iterator[tuple[ChangedRow, FieldPath]]:
        return ((row, path) for row in rows for path in self._differences.in_row(row))


def _until(deadline: float, rows: Iterable[Cells]) -> Iterator[Cells]:
    return takewhile(lambda _: time.process_time() < deadline, rows)


def _compared(both: TemplateComparison, cells: Cells) -> list[ChangedRow] | None:
    """Empty if nothing has changed, and None if either template gives no payload."""
    try:
        checked = both.proposal.row(cells)
        rows = list(changed_rows(both, 1, [cells], [checked]))
    except (Runaway, MemoryError):  # A made-up cell may send a sound template past a limit.
        return None
    return None if checked[0] is NoPayload or any(not row.before for row in rows) else rows


def _changed_values(row: ChangedRow) -> Iterator[tuple[FieldPath, Any, Any]]:
    for path in row.before | row.after:
        old, new = row.before.get(path), row.after.get(path)
        if old != new or type(old) is not type(new):
            yield path, old, new


def _is_around_a_blank(row: ChangedRow, path: FieldPath) -> bool:
    """Whether an object or an item may have been left out, for the blank that broke it."""
    if len(path) < 2 or row.before.keys() == row.after.keys():
        return False
    near = (at for at in row.broken if at[:1] == path[:1])
    return any(is_blank(row.before.get(enclosing_list(at))) for at in near)


def _shown_apart(row: ChangedRow, path: FieldPath) -> list[str]:
    """Both values, from shortly before the place where they differ."""
    texts = [
        shown(each[path], 10_000) if path in each else "nothing" for each in (row.before, row.after)
    ]
    same = takewhile(lambda pair: pair[0] == pair[1], zip(*texts, strict=False))
    start = max(0, len(list(same)) - _SHOWN // 2)
    return [("..." if start else "") + shorten(text[start:], _SHOWN) for text in texts]
