"""Decides whether a failure is the fault of the rows or of the template."""

from dataclasses import dataclass

from mendloop_worker.kinds.templates.domain import FieldType
from mendloop_worker.kinds.templates.engine.check.checker import Example, FaultGroup, RowChecker
from mendloop_worker.kinds.templates.engine.check.render import NoPayload
from mendloop_worker.kinds.templates.engine.check.tracing import Sources
from mendloop_worker.kinds.templates.engine.field_types import CODE, TEXT, field_type_at
from mendloop_worker.kinds.templates.engine.registry import built_in_domains
from mendloop_worker.kinds.templates.engine.values import (
    Cells,
    FieldPath,
    alphanumerics,
    any_index,
    enclosing_list,
    is_blank,
    leaves,
    text_of,
    value_at,
)
from mendloop_worker.kinds.templates.messages import Blame

_TEMPLATE_RULES = (
    *("syntax", "render", "json", "quoting", "duplicate", "limit", "language", "zip"),
    *("letters", "empty", "digits"),
)


@dataclass(frozen=True)
class FailingValue:
    """One value of a failing field, with what is needed to say whose fault it is."""

    checker: RowChecker
    group: FaultGroup
    example: Example
    field_type: FieldType
    columns: list[str]
    sources: Sources
    shortest_good: int | None
    """The fewest letters and digits in a value that passes."""
    is_common: bool
    """Most rows fail in this way."""

    @property
    def text(self) -> str:
        return text_of(self.example.actual)

    @property
    def cells(self) -> Cells:
        return self.checker.table.cells_for(self.example.cells, self.example.path)


def failing_values(
    checker: RowChecker, group: FaultGroup, sources: Sources, *, is_common: bool = False
) -> list[FailingValue]:
    columns = sources.get(enclosing_list(group.path), [])
    field_type = field_type_at(checker.schema, group.path)
    good = _shortest_good(checker, group.path) if columns else None
    return [
        FailingValue(checker, group, example, field_type, columns, sources, good, is_common)
        for example in (group.examples.values() if columns else ())
    ]


def blame_for(
    checker: RowChecker, group: FaultGroup, sources: Sources, rows: int
) -> tuple[Blame, str | None]:
    """Say whose fault the group is, and give a cause if one is known. `rows` counts them all."""
    is_common = 2 * group.rows > rows
    cases = failing_values(checker, group, sources, is_common=is_common)
    excuses = [test for domain in built_in_domains() for test in domain.good_data_causes]
    excuse = next(filter(None, (test(case) for case in cases for test in excuses)), None)
    if excuse or group.rule in _TEMPLATE_RULES or not cases:
        return "template", excuse
    field_type, good = cases[0].field_type, cases[0].shortest_good
    tests = [_blank, *(test for domain in built_in_domains() for test in domain.bad_data_causes)]
    causes = [next(filter(None, (test(case) for test in tests)), None) for case in cases]
    if all(causes):
        return "data", causes[0]
    others_pass = good is not None and not any(is_blank(e.actual) for e in group.examples.values())
    if group.rule == "type" and {"string"} < checker.schema.types_at(group.path) - {"null"}:
        return "template", None  # Each branch of the schema asks for another type.
    is_specific = field_type not in (TEXT, CODE)
    likely = (
        others_pass
        and not is_common
        and (is_specific or group.rule in ("type", "minLength", "maxItems"))
    )
    return ("likely_data" if likely else "template"), causes[0]


def _blank(case: FailingValue) -> str | None:
    cells, path = case.cells, case.group.path
    if not is_blank(case.example.actual) or not any(is_blank(cells.get(c)) for c in case.columns):
        return None
    if case.group.rule != "required" and _could_be_left_out(case, path):
        return None
    return "a value is required"


def _could_be_left_out(case: FailingValue, path: FieldPath) -> bool:
    schema = case.checker.schema
    if "null" in schema.types_at(path) or case.group.rule == "additionalProperties":
        return True
    if _is_last_of_several(case):
        return True
    while path and (path[-1] == "*" or schema.requires(path)):
        path = path[:-1]
    if any(column.count("*") > path.count("*") for column in case.columns):
        return False  # It is an item of the row's own list, whose other items may be filled.
    inside = (columns for at, columns in case.sources.items() if at[: len(path)] == path)
    cells = case.cells
    return bool(path) and all(any(is_blank(cells.get(c)) for c in columns) for columns in inside)


def _is_last_of_several(case: FailingValue) -> bool:
    """Whether it ends a list that the template spells out, and that may be shorter."""
    *holder, place = case.example.path or ("",)
    if not isinstance(place, int) or any("*" in column for column in case.columns):
        return False
    items = value_at(case.checker.render(case.example.cells)[0], tuple(holder)) or []
    fewest = case.checker.schema.rules_at(tuple(holder)).get("minItems", 1)
    return place >= fewest and all(map(is_blank, items[place:]))


def _shortest_good(checker: RowChecker, path: FieldPath) -> int | None:
    sizes = []
    for cells in checker.table.head:
        payload, faults = checker.row(cells)
        if payload is NoPayload or any(any_index(fault.path) == path for fault in faults):
            continue
        values = [
            value for at, value in leaves(payload).items() if any_index(at) == enclosing_list(path)
        ]
        sizes += [
            len(alphanumerics(v)) for v in values or [value_at(payload, path)] if not is_blank(v)
        ]
    return min(sizes, default=None)
