"""Judges changes to numbers."""

import re
from contextlib import suppress
from decimal import Decimal
from typing import Any

from mendloop_worker.kinds.templates.domains.field_types import (
    CODE,
)
from mendloop_worker.kinds.templates.engine.guards.judgement import (
    OK,
    Judgement,
    ValueChange,
    refused,
)
from mendloop_worker.kinds.templates.engine.hooks import traits_of
from mendloop_worker.kinds.templates.engine.values import is_shortening, text_of


def judge_number(change: ValueChange) -> Judgement | None:
    """Accept the same amount, report a rounded or converted one, and refuse any other."""
    amounts = _amounts(change)
    if amounts and amounts[0] == amounts[1]:
        is_identifier = traits_of(change.field_type).is_identifier
        if is_identifier and re.match(r"0\d", text_of(change.source)):
            return refused("zero_lost", f"{change.as_conversion}, which loses a zero")
        return OK
    if not (amounts := changed_amounts(change)):
        return None
    before, after = amounts
    if after != 0 and abs(before - after) <= Decimal(1).scaleb(-decimal_places(after)) / 2:
        return Judgement("value_changed", "rounded")
    if change.is_given(change.value):
        return Judgement("value_changed", "replaced")
    if change.is_literal or before * after <= 0 or is_shortening(str(after), str(before)):
        return refused("number_changed", change.as_conversion)
    return Judgement("value_changed", "converted")


def changed_amounts(change: ValueChange) -> tuple[Decimal, Decimal] | None:
    """The amounts before and after, if they differ and are not identifiers or looked-up codes."""
    is_looked_up = change.is_literal and change.field_type is CODE
    if is_looked_up or traits_of(change.field_type).is_identifier:
        return None
    amounts = _amounts(change)
    return amounts if amounts and amounts[0] != amounts[1] else None


def decimal_places(number: Decimal) -> int:
    return max(0, -int(number.normalize().as_tuple().exponent))


def read_amount(value: Any) -> Decimal | None:
    """Read the number in 12.5, "12,5" or "$1,200.00"."""
    found = re.fullmatch(r"[^\w.-]*(-?[\d,]*\.?\d+)[^\d]{0,6}", text_of(value).strip())
    if found and not isinstance(value, bool):
        thousands = re.fullmatch(r"-?\d{1,3}(,\d{3})+(\.\d+)?", found[1])
        with suppress(ArithmeticError):
            return Decimal(found[1].replace(",", "" if thousands else "."))
    return None


def _amounts(change: ValueChange) -> tuple[Decimal, Decimal] | None:
    if not traits_of(change.field_type).may_be_quantity:
        return None
    before, after = read_amount(change.source), read_amount(change.value)
    return None if before is None or after is None else (before, after)
