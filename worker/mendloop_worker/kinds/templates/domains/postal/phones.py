"""Phone numbers: their filters, and how changes to them are judged."""

import re
from itertools import accumulate

from mendloop_worker.kinds.templates.domains.cells import cell_text, is_empty_cell, phone_digits
from mendloop_worker.kinds.templates.domains.field_types import PHONE
from mendloop_worker.kinds.templates.domains.postal.neighbours import country_of
from mendloop_worker.kinds.templates.domains.postal.places import country_code
from mendloop_worker.kinds.templates.engine.check.blame import FailingValue
from mendloop_worker.kinds.templates.engine.conventions import is_amount_or_date
from mendloop_worker.kinds.templates.engine.field_types import pattern_allows
from mendloop_worker.kinds.templates.engine.guards.judgement import (
    OK,
    Judgement,
    Surroundings,
    ValueChange,
    held,
)
from mendloop_worker.kinds.templates.engine.values import text_of

FEWEST_DIGITS = 7
_JOINED = held("what may be two numbers, joined")
_PARTING = re.compile("[#,;*|]")
_SAVED_AS_A_DECIMAL = re.compile(r"^(\+?[1-9][0-9]+)\.0$")


def compact_phone(value: object) -> object:
    """Remove the punctuation of a phone number, and keep its plus."""
    digits = phone_digits(value)
    is_international = cell_text(value).lstrip("( ").startswith("+")
    return f"+{digits}" if is_international and str(digits).isdigit() else digits


def to_e164(value: object, country: object = None) -> object:
    """Write a phone number as +4930123456. One with no plus needs its `country`."""
    import phonenumbers

    text = str(compact_phone(value))
    if not re.fullmatch(r"\+?[0-9]+", text):
        return value
    if text.startswith("+"):
        return _dialled(text) or text
    try:
        number = phonenumbers.parse(
            text, None if is_empty_cell(country) else country_code(str(country))
        )
    except phonenumbers.NumberParseException:
        return value
    if not phonenumbers.is_valid_number(number):
        return value
    return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)


def _dialled(international: str) -> str | None:
    """+4420… for +44020…, and None for a number whose length its country does not have."""
    import phonenumbers

    try:
        number = phonenumbers.parse(international)
    except phonenumbers.NumberParseException:
        return None
    if not phonenumbers.is_possible_number(number):
        return None
    return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)


def territory_of(locale: str | None) -> str | None:
    """The country that a locale names: DE for de_DE, and none for de."""
    return next((part for part in (locale or "").split("_")[1:] if len(part) == 2), None)


def judge_phone(change: ValueChange) -> Judgement | None:
    """Accept the same digits, or them behind their country's code. Hold a needless loss of "+"."""
    if change.field_type is not PHONE:
        return None
    before, after = text_of(change.source).strip(), text_of(change.value)
    if before == after or re.search(r"[^\W\d]", before + after):
        return None
    before = _SAVED_AS_A_DECIMAL.sub(r"\1", before)
    around, had_plus = change.surroundings, before.lstrip("(").startswith("+")
    old = re.sub(r"\D", "", before.replace("(0)", "") if had_plus else before)
    new = re.sub(r"\D", "", after)
    if len(old) < FEWEST_DIGITS or is_amount_or_date(before):
        return None
    if "/" in before and _has_a_slash_after_a_number(before) and new.endswith(old[-5:]):
        return _JOINED
    if had_plus:
        judgement = _judge_international(around, old, new, has_plus=after.startswith("+"))
    elif after.startswith("+"):
        judgement = _judge_country_code(around, old, new)
    else:
        judgement = OK if old == new else None
    return _JOINED if judgement is OK and _runs_on(before, after) else judgement


def _has_a_slash_after_a_number(phone: str) -> bool:
    """As in 030/1234567/89, where the first only sets off the area's code."""
    *parts, _ = phone.replace("(0)", "").removeprefix("00").split("/")
    return any(sum(map(str.isdigit, part)) >= FEWEST_DIGITS for part in parts)


def _runs_on(before: str, after: str) -> bool:
    """Whether nothing parts a whole number from its extension, or the next one, any more."""
    if len(parts := _PARTING.split(before)) == 1:
        return False
    first, *rest = (sum(map(str.isdigit, part)) for part in parts)
    # Digits are counted from the end, since a country's code may have been put before them.
    partings = set(accumulate(reversed(rest))) - {0}
    gaps = set(accumulate(map(len, reversed(re.findall(r"\d+", after)))))
    return first >= FEWEST_DIGITS and not partings <= gaps


def _judge_international(
    around: Surroundings, old: str, new: str, *, has_plus: bool
) -> Judgement | None:
    dialled = _dialled(f"+{old}")
    if new != old and f"+{new}" != dialled:
        return None
    if dialled and f"+{new}" != dialled:
        return held("written with a trunk prefix after its country's code")
    needless = not has_plus and pattern_allows(around.schema.rules_at(around.path), f"+{new}")
    return held("without its plus") if needless else OK


def _judge_country_code(around: Surroundings, old: str, new: str) -> Judgement | None:
    if old == f"00{new}":
        return OK
    import phonenumbers

    country = country_code(country_of(around) or territory_of(around.table.locale) or "")
    code = str(phonenumbers.country_code_for_region(country or ""))
    trunk = phonenumbers.ndd_prefix_for_region(country or "", True) or ""
    abroad = phonenumbers.PhoneMetadata.metadata_for_region(country or "")
    if abroad and re.fullmatch(f"(?:{abroad.international_prefix}){new}", old):
        return OK
    if new.startswith(code) and old in (new, new[len(code) :], trunk + new[len(code) :]):
        return Judgement("value_changed", "given its country's code")
    return held("given a country's code") if new.endswith(old.lstrip("0")) else None


def phone_cause(case: FailingValue) -> str | None:
    """A whole national number is good data, though the schema wants an international one."""
    digits, rules = re.sub(r"\D", "", case.text), case.checker.schema.rules_at(case.group.path)
    if case.field_type is not PHONE or "+" in case.text or len(digits) <= FEWEST_DIGITS + 1:
        return None
    if pattern_allows(rules, digits) or not pattern_allows(rules, "+14155550100"):
        return None
    return "its country's code is unknown: a column of countries, or --locale, would give it"
