"""Compares two templates on made-up rows, for what the real ones do not exercise.

A branch that no row takes, or a limit that none comes near, shows in no payload. The search is
seeded, and each finding is a row on which the two differ.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import cycle, islice, takewhile
from random import Random
from typing import NamedTuple

from mendloop_worker.kinds.templates.engine.check.checker import RowChecker
from mendloop_worker.kinds.templates.engine.check.nesting import Steps
from mendloop_worker.kinds.templates.engine.check.tracing import fields_of
from mendloop_worker.kinds.templates.engine.guards.changed_rows import ChangedRow
from mendloop_worker.kinds.templates.engine.guards.comparison import TemplateComparison
from mendloop_worker.kinds.templates.engine.guards.differences import Differences, compared
from mendloop_worker.kinds.templates.engine.guards.made_up_rows import (
    Cell,
    MadeUpRows,
    shortened,
)
from mendloop_worker.kinds.templates.engine.registry import FILTER_FAILURES
from mendloop_worker.kinds.templates.engine.values import (
    Cells,
    FieldPath,
    any_index,
    field_name,
    shown,
)

_MOST_SINGLE_CELLS = 2_000
_MIXED_ROWS = 300
_MOST_FINDINGS = 5
_MOST_CPU_SECONDS = 5
_MOST_SECONDS = 15
"""A team's filter may wait for a service."""
_REPEATS = 12


class _Base(NamedTuple):
    """A real row, from which others are made."""

    number: int
    cells: Cells


def differences_on_other_rows(
    both: TemplateComparison,
    author: RowChecker,
    real: Iterable[Cells],
    settled: Collection[FieldPath],
) -> list[tuple[str, FieldPath]]:
    """One for each field that is not `settled`."""
    cpu_end, end = time.process_time() + _MOST_CPU_SECONDS, time.monotonic() + _MOST_SECONDS

    def time_left(_: object) -> bool:
        return time.process_time() < cpu_end and time.monotonic() < end

    failures = set(FILTER_FAILURES)
    differences = Differences(both, takewhile(time_left, real), settled)
    found = list(islice(_Search(both, author, differences).findings(time_left), _MOST_FINDINGS))
    for name in FILTER_FAILURES.keys() - failures:  # No plugin is to blame for a made-up cell.
        del FILTER_FAILURES[name]
    return found


class _Search:
    """Tries one made-up cell at a time, and then mixes those that both templates can render."""

    def __init__(
        self, both: TemplateComparison, author: RowChecker, differences: Differences
    ) -> None:
        self._both, self._author, self._differences = both, author, differences
        head = both.proposal.table.head
        sample = [_Base(head.index(cells) + 1, shortened(cells)) for cells in both.sample]
        self._bases = [base for base in sample if compared(both, base.cells) is not None]
        renderers, rows = [author.render, both.proposal.render], [base.cells for base in sample]
        self._made_up = MadeUpRows(renderers, rows, self._is_a_mistake)

    def findings(self, time_left: Callable[[object], bool]) -> Iterator[tuple[str, FieldPath]]:
        usable: dict[Steps, list[Cell]] = defaultdict(list)
        bases = takewhile(time_left, cycle(self._bases))
        for cell, base in zip(
            islice(self._made_up.cells(), _MOST_SINGLE_CELLS), bases, strict=False
        ):
            if (rows := self._tried(base, [cell])) is not None:
                usable[cell.steps] += [cell] * cell.weight
                yield from self._reported(base, [cell], rows)
        random, choices, seen = Random(0), list(filter(None, usable.values())), set()
        for base in islice(bases, _MIXED_ROWS):
            mix = [random.choice(each) for each in choices if random.getrandbits(1)]
            if (key := (base.number, *map(id, mix))) not in seen:
                seen.add(key)
                yield from self._reported(base, mix, self._tried(base, mix) or [])

    def _is_a_mistake(self, name: str) -> bool:
        both = self._both
        return name in both.misspelt or both.is_reported_undefined(name) or both.in_hint(name)

    def _tried(self, base: _Base, cells: list[Cell]) -> list[ChangedRow] | None:
        return compared(self._both, self._made_up.with_cells(base.cells, cells))

    def _differing(self, rows: list[ChangedRow]) -> Iterator[tuple[ChangedRow, FieldPath]]:
        return ((row, path) for row in rows for path in self._differences.in_row(row))

    def _reported(
        self, base: _Base, cells: list[Cell], rows: list[ChangedRow]
    ) -> Iterator[tuple[str, FieldPath]]:
        """The first difference, with the fewest of these cells that show it."""
        if not (first := next(self._differing(rows), None)):
            return
        row, path = first
        for cell in list(cells):
            fewer = [each for each in cells if each is not cell]
            again = self._differing(self._tried(base, fewer) or [])
            if simpler := next((each for each, at in again if at == path), None):
                cells, row = fewer, simpler
        self._differences.settled.add(at := any_index(path))
        if self._is_steady(row, path):
            like = f"like row {base.number} except that {self._what_is_other(base, cells)}"
            yield f"changes {_what_changes(row, path)} in a made-up row, {like}", at

    def _what_is_other(self, base: _Base, cells: list[Cell]) -> str:
        is_cut = base.cells != self._both.proposal.table.head[base.number - 1]
        said = ["its long lists are cut"] if is_cut else []
        return " and ".join([*said, *map(Cell.describe, cells)])

    def _is_steady(self, row: ChangedRow, path: FieldPath) -> bool:
        """Whether the values come again, as those of a team's clock or counter do not."""
        pairs = ((self._author, row.before), (self._both.proposal, row.after))
        return all(
            (fields_of(checker.render, row.cells) or {}).get(path) == fields.get(path)
            for checker, fields in pairs
            for _ in range(_REPEATS)
        )


def _what_changes(row: ChangedRow, path: FieldPath) -> str:
    """A value is cut only at its end, since a secret with no start would not be masked."""
    old, new = (
        shown(each[path]) if path in each else "nothing" for each in (row.before, row.after)
    )
    name = field_name(any_index(path))
    return f"the end of {name}" if old == new else f"{name} from {old} to {new}"
