"""Checks a template against every row, and groups what is wrong by field and rule."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from mendloop_worker.kinds.templates.engine.check.fault_log import FaultLog
from mendloop_worker.kinds.templates.engine.check.misspellings import (
    misspelt_names,
    what_is_lacking,
)
from mendloop_worker.kinds.templates.engine.check.output import json_line, output_files
from mendloop_worker.kinds.templates.engine.check.render import NoPayload, Renderer
from mendloop_worker.kinds.templates.engine.check.schema import Schema
from mendloop_worker.kinds.templates.engine.check.table import Table
from mendloop_worker.kinds.templates.engine.check.violations import wording_of
from mendloop_worker.kinds.templates.engine.check.watches import RowFault
from mendloop_worker.kinds.templates.engine.limits import RENDERINGS, worked_ahead
from mendloop_worker.kinds.templates.engine.parallel import in_order
from mendloop_worker.kinds.templates.engine.registry import built_in_domains
from mendloop_worker.kinds.templates.engine.values import (
    Cells,
    FieldPath,
    any_index,
    field_name,
    shown,
)
from mendloop_worker.kinds.templates.messages import faults_file
from mendloop_worker.kinds.templates.wording import expectation

_EXAMPLES = 200
_FIRST_ROWS = 10
ROWS_AT_ONCE = 16
"""So many rows pass through each stage in turn. Its code then stays in the processor's cache."""

CheckedRow = tuple[Any, list[RowFault]]
"""A row's payload, and its faults."""


@dataclass(frozen=True)
class Example:
    """A failing value, with its row's number and cells."""

    row: int
    cells: Cells
    actual: Any
    path: FieldPath


@dataclass
class FaultGroup:
    """One field that breaks one rule."""

    path: FieldPath
    rule: str
    message: str
    expected: str
    rows: int = 0
    last_row: int = 0
    first_rows: list[int] = field(default_factory=list)
    examples: dict[str, Example] = field(default_factory=dict)
    """The first row of each distinct value."""

    def add(self, row: int, cells: Cells, fault: RowFault) -> None:
        if row != self.last_row:
            self.rows, self.last_row = self.rows + 1, row
            if len(self.first_rows) < _FIRST_ROWS:
                self.first_rows.append(row)
        if len(self.examples) < _EXAMPLES and (key := repr(fault.actual)) not in self.examples:
            self.examples[key] = Example(row, cells, fault.actual, fault.path)

    def extend(self, later: "FaultGroup") -> None:
        self.rows, self.last_row = self.rows + later.rows, later.last_row
        self.first_rows = (self.first_rows + later.first_rows)[:_FIRST_ROWS]
        for key, example in later.examples.items():
            if len(self.examples) < _EXAMPLES:
                self.examples.setdefault(key, example)


@dataclass
class CheckedRows:
    by_rule: dict[tuple[FieldPath, str], FaultGroup] = field(default_factory=dict)
    failed: bytearray = field(default_factory=bytearray)
    """A byte for each row: 1 if it fails."""

    @property
    def groups(self) -> list[FaultGroup]:
        """The commonest first."""
        return sorted(self.by_rule.values(), key=lambda group: -group.rows)

    def add(self, row: int, cells: Cells, faults: list[RowFault]) -> None:
        self.failed.append(bool(faults))
        for fault in faults:
            key = (any_index(fault.path), fault.rule)
            if (group := self.by_rule.get(key)) is None:
                expected = fault.expected or expectation(fault.rule)
                group = self.by_rule[key] = FaultGroup(*key, fault.message, expected)
            group.add(row, cells, fault)

    def extend(self, later: "CheckedRows") -> None:
        self.failed += later.failed
        for key, group in later.by_rule.items():
            if self.by_rule.setdefault(key, group) is not group:
                self.by_rule[key].extend(group)


class RowChecker:
    """One template, with the schema and the rows that it is checked against."""

    def __init__(self, render: Renderer, schema: Schema, table: Table) -> None:
        self.render, self.schema, self.table = render, schema, table
        self.misspelt = misspelt_names(render)
        # `default` and `row.get` hide a misspelt column behind a blank.
        self._misspelt_faults = [
            _misspelling(render, name, near) for name, near in self.misspelt.items()
        ]
        self._last_failed = False
        makers = (each for domain in built_in_domains() for each in domain.payload_checks)
        self._checks = [check for make in makers for check in make(self)]

    def of(self, source: str) -> "RowChecker":
        """A checker of another template, with the same schema, rows and filters."""
        return RowChecker(self.render.of(source), self.schema, self.table)

    def row(self, cells: Cells) -> CheckedRow:
        """Render and validate one row."""
        return self._validated(cells, self.render(cells))

    def rows(self, rows: list[Cells]) -> Iterator[CheckedRow]:
        """`row` for each, a stage at a time."""
        return worked_ahead(map(self._validated, rows, worked_ahead(map(self.render, rows))))

    def _validated(self, cells: Cells, rendered: CheckedRow) -> CheckedRow:
        RENDERINGS.count += 1
        payload, faults = rendered
        if payload is not NoPayload:
            breaches = self.schema.breaches(payload, is_doubted=self._last_failed)
            self._last_failed = bool(breaches)
            for breach in breaches:
                message, expected = wording_of(breach)
                faults.append(RowFault(breach.path, breach.rule, message, breach.actual, expected))
        for check in self._checks:
            if more := check(payload, cells):
                known = {fault.path for fault in faults}
                faults += [fault for fault in more if fault.path not in known]
        if self._misspelt_faults and not any(fault.rule == "undefined" for fault in faults):
            faults += self._misspelt_faults
        return rendered

    def some_rows(self, rows: Iterable[tuple[int, Cells]]) -> CheckedRows:
        """Check these rows, each of which comes with its number."""
        found = CheckedRows()
        for number, cells in rows:
            found.add(number, cells, self.row(cells)[1])
        return found

    def all_rows(self) -> CheckedRows:
        return self._by_chunk(self._check)

    def written_rows(self, folder: Path, *, skip: bool) -> CheckedRows:
        """Check every row, and write files. Payloads are whole if all pass, or with `skip`."""
        return self._by_chunk(partial(self._check_and_write, folder, skip))

    def _by_chunk(self, check: Callable[[int], CheckedRows]) -> CheckedRows:
        whole, may_fork = CheckedRows(), not self.render.may_keep_state
        for found in in_order(check, self.table.chunk_count, may_fork=may_fork):
            whole.extend(found)
        return whole

    def _check(self, chunk: int) -> CheckedRows:
        found = CheckedRows()
        for number, cells, (_, faults) in self._rows_of(chunk):
            found.add(number, cells, faults)
        return found

    def _check_and_write(self, folder: Path, skip: bool, chunk: int) -> CheckedRows:
        found, log = CheckedRows(), FaultLog()
        with output_files(folder, chunk) as (payloads, skipped):
            for number, cells, (payload, faults) in self._rows_of(chunk):
                found.add(number, cells, faults)
                if faults:
                    log.add(number, faults)
                if faults and skip:
                    reason = "; ".join(_reasons(faults))
                    skipped.write(json_line({"row": number, "reason": reason, "cells": cells}))
                elif skip or not found.by_rule:
                    payloads.write(json_line(payload))
        (folder / faults_file(chunk)).write_bytes(log.line())
        return found

    def _rows_of(self, chunk: int) -> Iterator[tuple[int, Cells, CheckedRow]]:
        for first, rows in self.table.batches(chunk, ROWS_AT_ONCE):
            yield from zip(count(first), rows, self.rows(rows))


def _misspelling(render: Renderer, name: str, near: list[str]) -> RowFault:
    said = f'reads "{name}", which is {what_is_lacking(render, name)}'
    return RowFault((), "undefined", said, name, _instead(near))


def _instead(near: list[str]) -> str:
    return f"{expectation('undefined')}, such as {shown(near[0])}"


def _reasons(faults: list[RowFault]) -> Iterator[str]:
    for fault in faults:
        got = "" if fault.actual is None else f": {shown(fault.actual)}"
        yield f"{field_name(fault.path)} {fault.message}{got}"
