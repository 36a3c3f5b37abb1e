"""What the guards and the check know about places and addresses."""

import re
from collections.abc import Iterator
from typing import Any

from mendloop_worker.kinds.templates.domain import FieldType
from mendloop_worker.kinds.templates.domains.field_types import (
    ADDRESS,
    CODE,
    COUNTRY,
    POSTCODE,
    STATE,
)
from mendloop_worker.kinds.templates.domains.postal.filters import (
    compact_postcode,
    format_us_zip,
    to_country_code,
    to_state_code,
)
from mendloop_worker.kinds.templates.domains.postal.places import (
    country_code,
)
from mendloop_worker.kinds.templates.engine.check.checker import RowChecker
from mendloop_worker.kinds.templates.engine.field_types import field_type_at
from mendloop_worker.kinds.templates.engine.guards.judgement import (
    Judgement,
    Surroundings,
    ValueChange,
    refused,
)
from mendloop_worker.kinds.templates.engine.values import (
    any_index,
    field_name,
    has_digit,
    is_blank,
    shown,
    text_of,
    value_at,
)
from mendloop_worker.kinds.templates.messages import CodedWarning


def normal_forms(source: Any, field_type: FieldType, around: Surroundings) -> Iterator[Any]:
    """The ISO codes of a country or a state, and the usual spellings of a postcode."""
    text = text_of(source)
    if field_type in (COUNTRY, CODE):
        yield from (to_country_code(text), to_country_code(text, 3))
    if field_type in (STATE, CODE):
        country = _country_of(around)
        for within in [country] if country else [None, "US", "CA", "AU"]:
            yield to_state_code(text, within)
    if field_type is POSTCODE:
        yield from (source, compact_postcode(source), text_of(compact_postcode(text)).upper())
        zip_code = format_us_zip(source, _country_of(around))
        yield from (zip_code, compact_postcode(zip_code))


def judge_country(change: ValueChange) -> Judgement | None:
    """Refuse a country that ISO 3166 gives another code."""
    known = country_code(text_of(change.source)) if change.field_type is COUNTRY else None
    if not known or known == country_code(text_of(change.value)):
        return None
    return refused("country_changed", f"{change.as_conversion}, and it is {known}")


def judge_address_cut(change: ValueChange) -> Judgement | None:
    """Accept a cut address only if it cannot wrap and keeps all its numbers."""
    if change.field_type is not ADDRESS:
        return None
    if change.may_wrap:
        return refused("address_cut", f"{change.as_cut}, where it could wrap onto further lines")
    if _numbers_in(change.value) != _numbers_in(change.source):
        return refused("address_cut", f"{change.as_cut}, which loses a number of the address")
    return Judgement("text_cut")


def wrong_countries(checker: RowChecker) -> Iterator[CodedWarning]:
    """Warn where a template gives a country another's code, such as AU for Austria."""
    for slot in checker.render.outline.slots:
        if field_type_at(checker.schema, slot.path) is not COUNTRY:
            continue
        bodies = [tag.body for tag in slot.tags if "to_country_code" not in tag.body]
        columns = [column for body in bodies for column in checker.render.names.columns_in(body)]
        for cells in checker.table.head if len(columns) == 1 else ():
            cell, value = (
                text_of(cells.get(columns[0])),
                value_at(checker.render(cells)[0], slot.path),
            )
            if len(text_of(value)) == 2 < len(cell) and country_code(cell) not in (None, value):
                said = f"{shown(cell)} into {shown(value)}, and its code is {country_code(cell)}"
                yield "wrong_country", f"{field_name(slot.path)} turns {said}."
                break


def _country_of(around: Surroundings) -> str | None:
    """Find a field's country in its payload, or in a column that the proposal newly reads."""
    schema, path = around.schema, around.path
    if field_type_at(schema, any_index(path)) not in (STATE, POSTCODE, CODE):
        return None
    for at, value in around.fields.items():
        is_near = at != path and path[: len(at) - 1] == at[:-1]
        if is_near and field_type_at(schema, any_index(at)) is COUNTRY and not is_blank(value):
            return text_of(value)
    if not around.old_columns:
        return None
    return next(filter(country_code, map(text_of, around.added_cells)), None)


def _numbers_in(value: Any) -> list[str]:
    """The words of an address that hold a digit."""
    return [word for word in re.findall(r"[^\W_]+", text_of(value)) if has_digit(word)]
