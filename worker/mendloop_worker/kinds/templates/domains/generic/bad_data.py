"""Causes for which no template can repair a value. Each function gives one, or None."""

from copy import deepcopy

from mendloop_worker.kinds.templates.domains.field_types import EMAIL, PHONE
from mendloop_worker.kinds.templates.engine.check.blame import FailingValue
from mendloop_worker.kinds.templates.engine.hooks import traits_of
from mendloop_worker.kinds.templates.engine.values import alphanumerics, has_digit, value_at

_RANGES = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")


def too_short(case: FailingValue) -> str | None:
    if not traits_of(case.field_type).is_exact:
        return None
    if case.group.rule not in ("minLength", "pattern", "format") or _is_cut_from_a_good_cell(case):
        return None
    if case.field_type is EMAIL:
        return None if "@" in case.text else "not an e-mail address"
    size = len(alphanumerics(case.text))
    needed = case.checker.schema.rules_at(case.group.path).get("minLength", 0)
    if size == 0 or (size >= (case.shortest_good or 0) and len(case.text) >= needed):
        return None
    return (
        "missing area code" if case.field_type is PHONE and size == 7 else "characters are missing"
    )


def too_long(case: FailingValue) -> str | None:
    if not traits_of(case.field_type).is_exact or case.group.rule != "maxLength":
        return None
    if case.field_type is PHONE and not alphanumerics(case.text).isdigit():
        return None  # An extension could go into a field of its own.
    size = len(case.text.strip() if case.field_type is EMAIL else alphanumerics(case.text))
    limit = case.checker.schema.rules_at(case.group.path).get("maxLength", size)
    return f"{case.field_type.name} is never cut" if size > limit else None


def out_of_range(case: FailingValue) -> str | None:
    # If most rows fail, the unit may be what is wrong.
    is_rare = case.shortest_good is not None and not case.is_common
    return "out of range" if case.group.rule in _RANGES and is_rare else None


def not_a_number(case: FailingValue) -> str | None:
    numeric = case.checker.schema.types_at(case.group.path) & {"number", "integer"}
    wordy = case.group.rule in ("type", "zero") and case.text.strip() and not has_digit(case.text)
    return "not a number" if numeric and wordy and case.shortest_good is not None else None


def _is_cut_from_a_good_cell(case: FailingValue) -> bool:
    """Whether the template drops letters or digits of a cell that would pass as it is."""
    cell, path = case.cells.get(case.columns[0]), case.example.path
    counts = str.isdigit if case.field_type is PHONE else str.isalnum  # "tel." is no part of one.
    whole, kept = (sum(map(counts, alphanumerics(each))) for each in (cell, case.text))
    if case.columns[1:] or not path or whole <= kept:
        return False
    payload = deepcopy(case.checker.render(case.example.cells)[0])
    if value_at(payload, path) is None:
        return False
    value_at(payload, path[:-1])[path[-1]] = cell
    return all(breach.path != path for breach in case.checker.schema.breaches(payload))
