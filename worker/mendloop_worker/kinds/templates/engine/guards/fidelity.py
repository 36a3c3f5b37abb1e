"""Judges one changed value: is it still true to its source?"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple

from mendloop_worker.kinds.templates import filters
from mendloop_worker.kinds.templates.domains.postal.places import country_code
from mendloop_worker.kinds.templates.engine.field_types import Role, may_be_cut, numbers_in
from mendloop_worker.kinds.templates.engine.values import (
    alphanumerics,
    is_blank,
    shown,
    text_of,
    words,
)

_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})
_LABELS = (Role.PHONE, Role.POSTCODE, Role.DATE)
"""Their digits are no quantity."""


class Judgement(NamedTuple):
    code: str
    """`ok`, `refused`, or the code of a warning."""
    why: str = ""


OK = Judgement("ok")


def refused(why: str) -> Judgement:
    return Judgement("refused", why)


@dataclass(frozen=True)
class ValueChange:
    source: Any
    """What the author's template made of the row, or else the cells that the field follows."""
    value: Any
    role: Role
    country: str | None
    other_cells: tuple[str, ...]
    """Those that the field now follows besides."""
    is_given: Callable[[Any], bool]
    """Whether the schema, the hint or the author's template gives this text."""
    is_literal: bool
    """The value is written out in the proposal."""
    may_wrap: bool


def normalises(source: Any, value: Any, role: Role, country: str | None) -> bool:
    """Whether a built-in filter that suits the field turns the one into the other."""
    if isinstance(source, list) or isinstance(value, list):
        return text_of(source).split() == text_of(value).split()
    return any(form == value for form in _normal_forms(source, role, country))


def _normal_forms(source: Any, role: Role, country: str | None) -> Iterator[Any]:
    text = text_of(source)
    yield from (text, text.strip(), filters.to_number(source))
    if isinstance(truth := filters.to_boolean(source), bool):
        yield truth
    if role in (Role.COUNTRY, Role.CODE):
        yield from (filters.to_country_code(text), filters.to_country_code(text, 3))
    if role in (Role.STATE, Role.CODE):
        for within in [country] if country else [None, "US", "CA", "AU"]:
            yield filters.to_state_code(text, within)
    if role in (Role.PHONE, Role.CODE):
        yield filters.to_ups_phone(source)
    if role is Role.POSTCODE:
        for form in (source, filters.format_us_zip(source, country)):
            yield from (form, filters.compact_postcode(form))
    if role in (Role.DATE, Role.CODE):
        yield filters.to_ups_date(source)
    if role in (Role.CODE, Role.ID):
        yield filters.lookup_service_code(source)
    if role is not Role.TEXT and role is not Role.ADDRESS:
        yield from (text.strip().upper(), text.strip().lower())
        if role is Role.POSTCODE:
            yield text_of(filters.compact_postcode(text)).upper()


def judge(change: ValueChange) -> Judgement:
    """For a field whose value was missing or invalid."""
    return next(filter(None, (rule(change) for rule in _RULES)), None) or refused(
        f"makes up {shown(change.value)} from {shown(change.source)}"
    )


def _from_nothing(change: ValueChange) -> Judgement | None:
    if not is_blank(change.source):
        return None
    return OK if change.is_given(change.value) else refused(f"invents {shown(change.value)}")


def _normalised(change: ValueChange) -> Judgement | None:
    return OK if normalises(change.source, change.value, change.role, change.country) else None


def _against_iso(change: ValueChange) -> Judgement | None:
    known = country_code(text_of(change.source)) if change.role is Role.COUNTRY else None
    if not known or known == country_code(text_of(change.value)):
        return None
    return refused(f"turns {shown(change.source)} into {shown(change.value)}, and it is {known}")


def _as_number(change: ValueChange) -> Judgement | None:
    before, after = _quantity(change.source), _quantity(change.value)
    if before is None or after is None or change.role in _LABELS:
        return None
    turned = f"turns {shown(change.source)} into {shown(change.value)}"
    if before == after:
        loses_zero = re.match(r"0\d", text_of(change.source)) and change.role is Role.ID
        return refused(f"{turned}, which loses a zero") if loses_zero else OK
    if change.role is Role.ID or (change.is_literal and change.role is Role.CODE):
        return None
    places = max(0, -int(after.normalize().as_tuple().exponent))
    rounded = abs(before - after) <= Decimal(1).scaleb(-places) / 2 and after != 0
    if rounded or after == _quantity(filters.round_weight(change.source, places)):
        return Judgement("value_changed", "rounded")
    if change.is_given(change.value):
        return Judgement("value_changed", "replaced")
    if change.is_literal or before * after <= 0 or _is_within(str(after), str(before)):
        return refused(turned)
    return Judgement("value_changed", "converted")


def _reformatted(change: ValueChange) -> Judgement | None:
    text, value = text_of(change.source), alphanumerics(change.value)
    if value and value in (alphanumerics(text), alphanumerics(text.casefold().translate(_UMLAUTS))):
        if change.role is Role.EMAIL:
            return refused(f"rewrites the e-mail address {shown(text)}")
        if change.role is Role.TEXT and len(text_of(change.value)) < len(text.strip()):
            return Judgement("text_cut")
        return Judgement("value_changed", "reformatted") if change.role is Role.ID else OK
    readings = {filters.to_ups_date(text, order) for order in ("mdy", "dmy")} - {text}
    digits = [int(number) for number in re.findall(r"[0-9]{1,9}", text_of(change.value))]
    for day in map(str, readings):
        if value.startswith(day) or sorted(digits) == sorted(
            map(int, (day[:4], day[4:6], day[6:]))
        ):
            return OK if len(readings) == 1 else Judgement("value_changed", "read as a date")
    return OK if value and sorted(words(text)) == sorted(words(change.value)) else None


def _looked_up(change: ValueChange) -> Judgement | None:
    return Judgement("lookup") if change.is_literal or isinstance(change.value, bool) else None


def _cut(change: ValueChange) -> Judgement | None:
    if not _is_within(alphanumerics(change.value), alphanumerics(change.source)):
        return None
    cuts = f"cuts {shown(change.source)} to {shown(change.value)}"
    if not alphanumerics(change.value):
        return refused(f"{cuts}, which leaves nothing")
    if change.role is Role.ADDRESS:
        if change.may_wrap:
            return refused(f"{cuts}, where it could wrap onto further lines")
        if numbers_in(change.value) != numbers_in(change.source):
            return refused(f"{cuts}, which loses a number of the address")
    elif not may_be_cut(change.role, change.source):
        what = Role.ID if change.role is Role.TEXT else change.role
        return refused(f"{cuts}, and {what.value} is never cut")
    return Judgement("text_cut")


def _added_to(change: ValueChange) -> Judgement | None:
    before, found, after = alphanumerics(change.value).partition(alphanumerics(change.source))
    rest = f"{before} {after}"
    for cell in change.other_cells:
        rest = rest.replace(alphanumerics(cell), "", 1)
    if found and all(map(change.is_given, rest.split())):
        return Judgement("value_changed", "added to")
    return None


_RULES: tuple[Callable[[ValueChange], Judgement | None], ...] = (
    _from_nothing,
    _normalised,
    _against_iso,
    _as_number,
    _reformatted,
    _looked_up,
    _cut,
    _added_to,
)


def _quantity(value: Any) -> Decimal | None:
    """The number in 12.5, "12,5" or "$1,200.00"."""
    found = re.fullmatch(r"[^\w.-]*(-?[\d,]*\.?\d+)[^\d]{0,6}", text_of(value).strip())
    if found and not isinstance(value, bool):
        thousands = re.fullmatch(r"-?\d{1,3}(,\d{3})+(\.\d+)?", found[1])
        with suppress(ArithmeticError):
            return Decimal(found[1].replace(",", "" if thousands else "."))
    return None


def _is_within(part: str, text: str) -> bool:
    """Whether `part` is `text` with some characters taken out."""
    rest = iter(text)
    return len(part) < len(text) and all(character in rest for character in part)
