"""Tells a bad row from a bad template."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from mendloop_worker.kinds.templates.engine.check.checker import Example, FaultGroup, RowChecker
from mendloop_worker.kinds.templates.engine.check.render import NoPayload
from mendloop_worker.kinds.templates.engine.check.tracing import Sources
from mendloop_worker.kinds.templates.engine.field_types import Role, role_of
from mendloop_worker.kinds.templates.engine.values import (
    FieldPath,
    alphanumerics,
    any_index,
    enclosing_list,
    has_digit,
    is_blank,
    leaves,
    text_of,
    value_at,
)
from mendloop_worker.kinds.templates.filters import to_ups_date

_OF_RENDERING = ("syntax", "render", "json", "quoting", "duplicate", "limit")
_RANGES = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
_EXACT = (Role.POSTCODE, Role.PHONE, Role.EMAIL, Role.ID)


class Blame(IntEnum):
    TEMPLATE = 0
    LIKELY_DATA = 1
    """A fixer may still know what the value means."""
    DATA = 2
    """No honest template can mend it."""


@dataclass(frozen=True)
class _Case:
    checker: RowChecker
    group: FaultGroup
    example: Example
    role: Role
    columns: list[str]
    sources: Sources
    shortest_good: int | None
    """The fewest letters and digits in a value that passes."""

    @property
    def text(self) -> str:
        return text_of(self.example.actual)


def blame_for(checker: RowChecker, group: FaultGroup, sources: Sources) -> tuple[Blame, str | None]:
    """Whose fault the group is, and the cause where there is more to say than the rule."""
    columns = sources.get(enclosing_list(group.path), [])
    if group.rule in _OF_RENDERING or not columns:
        return Blame.TEMPLATE, None
    role, good = role_of(checker.schema, group.path), _shortest_good(checker, group.path)
    causes = []
    for example in group.examples.values():
        case = _Case(checker, group, example, role, columns, sources, good)
        causes.append(next(filter(None, (test(case) for test in _HOPELESS)), None))
    if all(causes):
        return Blame.DATA, causes[0]
    others_pass = good is not None and not any(is_blank(e.actual) for e in group.examples.values())
    identifies = role in (*_EXACT, Role.COUNTRY, Role.STATE, Role.ADDRESS, Role.DATE)
    likely = others_pass and (identifies or group.rule in ("type", "minLength", "maxItems"))
    return (Blame.LIKELY_DATA if likely else Blame.TEMPLATE), causes[0]


def _blank(case: _Case) -> str | None:
    cells, path = case.example.cells, case.group.path
    if not is_blank(case.example.actual) or not any(is_blank(cells.get(c)) for c in case.columns):
        return None
    if case.group.rule != "required" and _could_be_left_out(case, path):
        return None
    return "a value is required"


def _could_be_left_out(case: _Case, path: FieldPath) -> bool:
    schema = case.checker.schema
    if "null" in schema.types_at(path):
        return True
    while path and (path[-1] == "*" or schema.requires(path)):
        path = path[:-1]
    inside = (columns for at, columns in case.sources.items() if at[: len(path)] == path)
    cells = case.example.cells
    return bool(path) and all(any(is_blank(cells.get(c)) for c in columns) for columns in inside)


def _too_little(case: _Case) -> str | None:
    if case.role not in _EXACT or case.group.rule not in ("minLength", "pattern", "format"):
        return None
    if case.role is Role.EMAIL:
        return None if "@" in case.text else "not an e-mail address"
    size = len(alphanumerics(case.text))
    needed = case.checker.schema.rules_at(case.group.path).get("minLength", 0)
    if size == 0 or (size >= (case.shortest_good or 0) and len(case.text) >= needed):
        return None
    return (
        "missing area code" if case.role is Role.PHONE and size == 7 else "characters are missing"
    )


def _too_much(case: _Case) -> str | None:
    if case.role not in _EXACT or case.group.rule != "maxLength":
        return None
    if case.role is Role.PHONE and not alphanumerics(case.text).isdigit():
        return None  # An extension could go into a field of its own.
    size = len(case.text.strip() if case.role is Role.EMAIL else alphanumerics(case.text))
    limit = case.checker.schema.rules_at(case.group.path).get("maxLength", size)
    return f"{case.role.value} is never cut" if size > limit else None


def _out_of_range(case: _Case) -> str | None:
    # If no row passes, the unit may be what is wrong.
    return "out of range" if case.group.rule in _RANGES and case.shortest_good is not None else None


def _not_a_number(case: _Case) -> str | None:
    numeric = case.checker.schema.types_at(case.group.path) & {"number", "integer"}
    wordy = case.group.rule == "type" and case.text.strip() and not has_digit(case.text)
    return "not a number" if numeric and wordy and case.shortest_good is not None else None


def _ambiguous_date(case: _Case) -> str | None:
    def readings(value: Any) -> set[str]:
        return {order for order in ("mdy", "dmy") if to_ups_date(value, order) != value}

    if len(readings(case.text)) < 2 or to_ups_date(case.text) != case.text:
        return None
    if any(len(readings(other.actual)) == 1 for other in case.group.examples.values()):
        return None
    return "ambiguous date: say in --hint whether the day or the month comes first"


_HOPELESS: tuple[Callable[[_Case], str | None], ...] = (
    _blank,
    _too_little,
    _too_much,
    _out_of_range,
    _not_a_number,
    _ambiguous_date,
)


def _shortest_good(checker: RowChecker, path: FieldPath) -> int | None:
    sizes = []
    for cells in checker.table.head:
        payload, faults = checker.row(cells)
        if payload is NoPayload or any(any_index(fault.path) == path for fault in faults):
            continue
        values = [value for at, value in leaves(payload) if any_index(at) == enclosing_list(path)]
        sizes += [
            len(alphanumerics(v)) for v in values or [value_at(payload, path)] if not is_blank(v)
        ]
    return min(sizes, default=None)
