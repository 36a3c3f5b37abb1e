"""The repairs that need no judgement. Each offers filters, and one is kept only if it mends."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from mendloop_worker.kinds.templates.domains.postal.places import country_code, state_code
from mendloop_worker.kinds.templates.engine.field_types import Role, may_be_cut
from mendloop_worker.kinds.templates.engine.values import text_of
from mendloop_worker.kinds.templates.filters import to_ups_date


@dataclass(frozen=True)
class Field:
    """A field that fails."""

    key: str
    role: Role
    schema: dict[str, Any]
    types: set[str]
    required: bool
    broken: set[str]
    """The rules that it breaks."""
    values: list[Any]
    """The failing values that are not blank."""
    country: str | None
    """An expression for the country of its address."""


class Offer(NamedTuple):
    filter: str
    does: str
    caveat: str | None = None


def _types(field: Field) -> Iterator[Offer]:
    if "type" not in field.broken:
        return
    if field.types & {"number", "integer"}:
        yield Offer("to_number", "numbers as numbers")
    if "boolean" in field.types:
        yield Offer("to_boolean", "booleans as booleans")
    if "string" in field.types and field.values:
        if field.role is Role.POSTCODE and field.country:  # As a number, a ZIP has lost its zeros.
            yield Offer(f"default_value | string | format_us_zip({field.country})", "ZIPs as text")
        yield Offer("default_value | string", "text as text")


def _spaces(field: Field) -> Iterator[Offer]:
    if any(isinstance(value, str) and value != value.strip() for value in field.values):
        yield Offer("trim", "spaces trimmed")


def _countries(field: Field) -> Iterator[Offer]:
    if field.role not in (Role.COUNTRY, Role.CODE):
        return
    known = [value for value in field.values if country_code(text_of(value))]
    if field.role is Role.COUNTRY or len(known) > 0.8 * len(field.values):
        yield Offer("to_country_code", "country names to ISO codes")
        yield Offer("to_country_code(3)", "country names to ISO codes")


def _states(field: Field) -> Iterator[Offer]:
    does = "state names to ISO codes"
    if field.role is Role.STATE and field.country:
        yield Offer(f"to_state_code({field.country})", does)
    elif field.role in (Role.STATE, Role.CODE):
        for country in ("US", "CA", "AU"):
            known = [value for value in field.values if state_code(text_of(value), country)]
            if len(known) > 0.8 * len(field.values):
                caveat = f"is read as states of {country}, since the payload names no country"
                yield Offer(f'to_state_code("{country}")', does, caveat)
                return
        if field.role is Role.STATE:
            yield Offer("to_state_code", does)


def _choices(field: Field) -> Iterator[Offer]:
    choices = field.schema.get("enum", [field.schema["const"]] if "const" in field.schema else [])
    texts = [choice for choice in choices if isinstance(choice, str)]
    if texts and len(texts) <= 50:
        yield Offer(f"match_choice({json.dumps(texts, ensure_ascii=False)})", "the enum's case")
    elif field.role not in (Role.TEXT, Role.ADDRESS, Role.ID, Role.EMAIL):
        yield from (Offer(case, "the schema's case") for case in ("upper", "lower"))


def _phones(field: Field) -> Iterator[Offer]:
    if field.role is Role.PHONE:
        yield Offer("to_ups_phone", "phones without punctuation")


def _postcodes(field: Field) -> Iterator[Offer]:
    if field.role is not Role.POSTCODE:
        return
    yield Offer("compact_postcode", "postcodes without punctuation")
    yield Offer("compact_postcode | upper", "postcodes without punctuation")
    if field.country:
        yield Offer(f"format_us_zip({field.country})", "ZIP codes with their zeros")
    elif "zip" in field.key.lower() or "{5}" in field.schema.get("pattern", ""):
        caveat = "is read as US ZIP codes, since the payload names no country"
        yield Offer("format_us_zip", "ZIP codes with their zeros", caveat)


def _dates(field: Field) -> Iterator[Offer]:
    if field.role is not Role.DATE:
        return
    orders = [o for o in ("mdy", "dmy") if all(to_ups_date(v, o) != v for v in field.values)]
    if len(orders) == 1:
        first = "month" if orders == ["mdy"] else "day"
        caveat = f"is read with the {first} first, the only order that fits its dates"
        yield Offer(f'to_ups_date("{orders[0]}")', "dates as YYYYMMDD", caveat)
    yield Offer("to_ups_date", "dates as YYYYMMDD")


def _services(field: Field) -> Iterator[Offer]:
    if "service" in field.key.lower() and "enum" not in field.schema:
        yield Offer("lookup_service_code", "service names to codes", "is read as UPS's services")


def _long_text(field: Field) -> Iterator[Offer]:
    limit = field.schema.get("maxLength")
    if (
        "maxLength" in field.broken
        and limit
        and all(may_be_cut(field.role, v) for v in field.values)
    ):
        yield Offer(f"truncate_address({limit})", "over-long text cut at a word")


def _nulls(field: Field) -> Iterator[Offer]:
    if field.required and "null" in field.types:
        yield Offer("default_value(none)", "blanks as null")


RULES: tuple[Callable[[Field], Iterator[Offer]], ...] = (
    _types,
    _spaces,
    _countries,
    _states,
    _phones,
    _postcodes,
    _choices,
    _dates,
    _services,
    _long_text,
    _nulls,
)
