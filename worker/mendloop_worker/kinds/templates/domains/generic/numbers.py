"""Judges changes to numbers, and says when a failing number is not the rows' fault."""

import re
from collections.abc import Collection, Mapping
from decimal import Decimal
from functools import lru_cache
from typing import Any

from mendloop_worker.kinds.templates.domains.field_types import CODE
from mendloop_worker.kinds.templates.engine.check.blame import FailingValue
from mendloop_worker.kinds.templates.engine.check.schema import Schema
from mendloop_worker.kinds.templates.engine.conventions import (
    MARKS,
    has_decimals,
    has_points,
    number_convention,
    number_in,
    split_amount,
    units_in,
)
from mendloop_worker.kinds.templates.engine.field_types import as_words, pattern_allows
from mendloop_worker.kinds.templates.engine.guards.judgement import (
    OK,
    Judgement,
    Surroundings,
    ValueChange,
    held,
    refused,
)
from mendloop_worker.kinds.templates.engine.hooks import traits_of
from mendloop_worker.kinds.templates.engine.values import FieldPath, is_number, text_of
from mendloop_worker.kinds.templates.schema_changes.vocabulary import UNITS, looked_up, terms

_MINOR_UNITS = re.compile(r"\b(cents?|pence|minor|(smallest|lowest)( \w+)? (unit|denomination))")
_PADDED = re.compile(r"0\d")
_SIGNS = {"$": "usd", "€": "eur", "£": "gbp", "¥": "jpy", "₹": "inr"}
_SHOWN_WITH_EXPONENT = 10**11


def judge_number(change: ValueChange) -> Judgement | None:
    """Accept the same amount, hold one that is computed, and refuse one that is written out."""
    traits, after = traits_of(change.field_type), _amount(change.value)
    if after is None or not (traits.may_be_quantity or is_number(change.value)):
        return None
    if change.value == change.source or text_of(change.source).strip() == change.value:
        return OK
    digits, unit = split_amount(text_of(change.source))
    if not any(number_in(digits, mark) is not None for mark in MARKS):
        return None
    readings = _readings(change, digits)
    if after in readings:
        return _judge_reading(change, digits, readings) or _judge_same_amount(change, unit)
    if traits.is_identifier or (change.is_literal and change.field_type is CODE):
        return None
    if any(abs(each - after) < 1 for each in readings):
        return held("rounded")._replace(about=unit)
    if change.is_literal and change.is_given(change.value):
        return Judgement("value_changed", "replaced")
    if change.is_literal or _is_fallback(change):
        return refused("number_changed", change.as_conversion)
    return held("computed")._replace(about=unit)


def judge_computed(change: ValueChange) -> Judgement | None:
    """Hold a number that is worked out from several cells, or from one that is no number."""
    around = change.surroundings
    if _amount(change.value) is None or change.is_literal or _is_fallback(change):
        return None
    is_quantity = change.field_type is CODE or traits_of(change.field_type).is_prose
    if is_number(change.value) or (is_quantity and len(around.new_columns) > 1):
        return held("computed")
    return None


def wants_decimal_text(rules: Mapping[str, Any]) -> bool:
    """Whether a pattern asks for an amount as text, as those of many payment APIs do."""
    samples = ("1250.50", "1250.5", "1250.500")
    return any(pattern_allows(rules, each) for each in samples) and not pattern_allows(rules, "x")


def number_cause(case: FailingValue) -> str | None:
    """Why a cell that is a good number fails in a field of numbers."""
    types = case.checker.schema.types_at(case.group.path)
    is_numeric = case.group.rule in ("type", "json", "zero") and types & {"number", "integer"}
    rules = case.checker.schema.rules_at(case.group.path)
    if not is_numeric and not (case.group.rule == "pattern" and wants_decimal_text(rules)):
        return None
    if not any(number_in(split_amount(case.text)[0], mark) is not None for mark in MARKS):
        return None
    table, columns = case.checker.table, tuple(case.columns)
    convention = number_convention(table, columns)
    if not convention.fitting and any(table.key_of(c) in table.point_columns for c in columns):
        return "the workbook has numbers here, and figures typed as text: make them all numbers"
    if not convention.fitting:
        return "the column has both decimal points and decimal commas: --locale says which is right"
    if not convention.is_settled:
        return "ambiguous number: say with --locale whether a point or a comma marks decimals"
    if _is_whole(types) and has_decimals(table, columns):
        return "the column has decimals and the field has none: show its unit with --examples"
    return "a number with a unit" if split_amount(case.text)[1] else None


def casts_doubt(case: FailingValue) -> bool:
    """Whether the failing numbers suggest that those which pass are misread."""
    table, columns = case.checker.table, tuple(case.columns)
    if not number_cause(case):
        return False
    if _is_whole(case.checker.schema.types_at(case.group.path)) and has_decimals(table, columns):
        return True
    return has_points(table, columns) and number_convention(table, columns).fitting != (".",)


def _judge_reading(change: ValueChange, digits: str, readings: set[Decimal]) -> Judgement | None:
    """Judge a value that is one reading of its source, if the way it was written leaves doubt."""
    traits = traits_of(change.field_type)
    is_exact = traits.is_exact or traits.is_identifier
    if is_exact and _PADDED.match(digits):
        return refused("zero_lost", f"{change.as_conversion}, which loses a zero")
    if _PADDED.match(digits) or _PADDED.match(text_of(change.value)):
        return Judgement("value_changed", "reformatted")
    if len(readings) > 1:
        return held("read in one of two ways, which --locale would settle")
    has_exponent = isinstance(change.source, str) and "e" in digits.lower()
    if has_exponent and (is_exact or max(map(abs, readings)) >= _SHOWN_WITH_EXPONENT):
        return held("read from an exponent, in which a spreadsheet may have lost digits")
    return None


def _judge_same_amount(change: ValueChange, unit: str) -> Judgement:
    around = change.surroundings
    types = around.schema.types_at(around.path)
    if is_number(change.value) and _is_whole(types):
        if has_decimals(around.table, around.columns):
            return held("a whole number from a column with decimals, so its unit may differ")
        if _may_lack_minor_units(around.schema, around.path, around.columns):
            return held("in minor units, and nothing says that its column is")
    if unit:
        return _judge_lost_unit(around, unit)
    is_marked = isinstance(change.source, str) and re.search("[.,]", change.source)
    if is_marked and number_convention(around.table, around.columns).is_by_locale:
        return Judgement("value_changed", f"read as {around.table.locale} writes numbers")
    return OK


@lru_cache(maxsize=4096)
def _may_lack_minor_units(schema: Schema, path: FieldPath, columns: tuple[str, ...]) -> bool:
    """Whether the field is in cents or the like, and its columns' names do not say so."""
    rules = schema.rules_at(path)
    said = as_words(f"{path[-1:]} {rules.get('title')} {rules.get('description')}")
    return bool(_MINOR_UNITS.search(said)) and not _MINOR_UNITS.search(as_words(str(columns)))


def _judge_lost_unit(around: Surroundings, unit: str) -> Judgement:
    """A unit may go if the field's key names it, and a currency's sign if nothing denies it."""
    named = looked_up(UNITS, terms(str(around.path[-1:])))
    own = looked_up(UNITS, terms(_SIGNS.get(unit, unit)))
    is_only_sign = unit in _SIGNS and units_in(around.table, around.columns) == {unit}
    if (own and own <= named) or (is_only_sign and not named):
        return Judgement("value_changed", "written without its unit")
    return held(f"written without its unit, {unit}")._replace(about=unit)


def _is_whole(types: Collection[str]) -> bool:
    return "integer" in types and "number" not in types


def _is_fallback(change: ValueChange) -> bool:
    """Jinja's `int` and `float` give 0 for whatever they cannot read."""
    return (
        is_number(change.value) and change.value == 0 and len(change.surroundings.new_columns) < 2
    )


def _readings(change: ValueChange, digits: str) -> set[Decimal]:
    """What the source may mean, given the rest of its column."""
    if is_number(change.source):
        return {Decimal(repr(change.source))}
    if digits.isdigit():
        return {Decimal(digits)}
    around = change.surroundings
    marks = number_convention(around.table, around.columns).fitting
    readings = {n for mark in marks or MARKS if (n := number_in(digits, mark)) is not None}
    # Where the cells disagree on their mark, none that has one is sure.
    return readings if marks else readings | {Decimal("Infinity")}


def _amount(value: Any) -> Decimal | None:
    """The number that a payload's value is, as a JSON number or as text."""
    if is_number(value):
        return Decimal(repr(value))
    is_plain = isinstance(value, str) and re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", value)
    return Decimal(value) if is_plain else None
