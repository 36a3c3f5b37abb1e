"""Notes which rows have which fault, so that a person can be shown every bad cell."""

import json
from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise

from mendloop_core.kinds.row_faults import RowsWithFault
from mendloop_worker.kinds.templates.engine.check.table import Table
from mendloop_worker.kinds.templates.engine.check.tracing import Sources
from mendloop_worker.kinds.templates.engine.check.watches import RowFault
from mendloop_worker.kinds.templates.engine.values import (
    FieldPath,
    any_index,
    dotted,
    enclosing_list,
    field_name,
    is_blank,
    text_of,
)
from mendloop_worker.kinds.templates.wording import expectation

_Key = tuple[FieldPath, str, str, str | None, str | None]


class FaultLog:
    """The faults of one chunk of rows."""

    def __init__(self) -> None:
        self._rows: dict[_Key, list[int]] = defaultdict(list)

    def add(self, row: int, faults: list[RowFault]) -> None:
        for fault in faults:
            path, actual = fault.path, fault.actual
            is_item = "*" in any_index(enclosing_list(path))
            value = "" if is_blank(actual) else text_of(actual) if is_item else None
            self._rows[path, fault.rule, fault.message, fault.expected, value].append(row)

    def line(self) -> bytes:
        found = [
            RowsWithFault(
                field=dotted(any_index(enclosing_list(path))),
                indexes=[step for step in enclosing_list(path) if isinstance(step, int)],
                value=value,
                problem=f"{field_name(path)} {message}. Expected {expected or expectation(rule)}.",
                gaps=[row - before for before, row in pairwise([0, *rows])],
            )
            for (path, rule, message, expected, value), rows in self._rows.items()
        ]
        return json.dumps(found, separators=(",", ":")).encode() + b"\n"


def sources_line(fields: Iterable[FieldPath], sources: Sources, table: Table) -> bytes:
    """An object follows the cells that its members do. The payload as a whole follows none."""
    found = {}
    for field in filter(None, map(enclosing_list, fields)):
        inside = (
            c for at, columns in sources.items() if at[: len(field)] == field for c in columns
        )
        found[dotted(field)] = list(map(table.steps_to, dict.fromkeys(inside)))
    return json.dumps(found).encode() + b"\n"
