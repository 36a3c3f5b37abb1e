"""Rules for countries, states and postcodes. Each offers filters for a failing field."""

from collections.abc import Iterator

from mendloop_worker.kinds.templates.domain import Offer
from mendloop_worker.kinds.templates.domains.field_types import CODE, COUNTRY, POSTCODE, STATE
from mendloop_worker.kinds.templates.domains.postal.places import country_code, state_code
from mendloop_worker.kinds.templates.engine.check.table import Table
from mendloop_worker.kinds.templates.engine.field_types import field_type_at
from mendloop_worker.kinds.templates.engine.hooks import LocatedField
from mendloop_worker.kinds.templates.engine.repair.filter_chains import chain_for
from mendloop_worker.kinds.templates.engine.repair.spelling import reference_to
from mendloop_worker.kinds.templates.engine.values import text_of, value_at


def zip_as_text(field: LocatedField) -> Iterator[Offer]:
    """Convert a number to a ZIP code, with the leading zeros that it has lost."""
    needs_text = "type" in field.broken and "string" in field.json_types and field.values
    if field.type is POSTCODE and needs_text and (country := _country_expression(field)):
        yield Offer(f"default_value | string | format_us_zip({country})", "ZIPs as text")


def country_codes(field: LocatedField) -> Iterator[Offer]:
    if field.type not in (COUNTRY, CODE):
        return
    known = [value for value in field.values if country_code(text_of(value))]
    if field.type is COUNTRY or len(known) > 0.8 * len(field.values):
        yield Offer("to_country_code", "country names to ISO codes")
        yield Offer("to_country_code(3)", "country names to ISO codes")


def state_codes(field: LocatedField) -> Iterator[Offer]:
    summary = "state names to ISO codes"
    if field.type is STATE and (country := _country_expression(field)):
        yield Offer(f"to_state_code({country})", summary)
    elif field.type in (STATE, CODE):
        for country in ("US", "CA", "AU"):
            known = [value for value in field.values if state_code(text_of(value), country)]
            if len(known) > 0.8 * len(field.values):
                assumption = f"is read as states of {country}, since the payload names no country"
                yield Offer(f'to_state_code("{country}")', summary, assumption)
                return
        if field.type is STATE:
            yield Offer("to_state_code", summary)


def postcodes(field: LocatedField) -> Iterator[Offer]:
    if field.type is not POSTCODE:
        return
    yield Offer("compact_postcode", "postcodes without punctuation")
    yield Offer("compact_postcode | upper", "postcodes without punctuation")
    if country := _country_expression(field):
        yield Offer(f"format_us_zip({country})", "ZIP codes with their zeros")
    elif "zip" in field.key or "{5}" in field.schema.get("pattern", ""):
        assumption = "is read as US ZIP codes, since the payload names no country"
        yield Offer("format_us_zip", "ZIP codes with their zeros", assumption)


def _country_expression(field: LocatedField) -> str | None:
    """Find Jinja for a field's country: the nearest field that holds countries, or a column."""
    checker, path = field.checker, field.steps
    around = [
        slot
        for slot in checker.render.outline.slots
        if slot.path != path and slot.path[:-1] == path[: len(slot.path) - 1]
    ]
    payloads = [checker.render(cells)[0] for cells in checker.table.head[:20]]
    for slot in sorted(around, key=lambda slot: -len(slot.path)):
        field_type = field_type_at(checker.schema, slot.path)
        values = [text_of(value_at(payload, slot.path)) for payload in payloads]
        has_names = field_type is CODE and all(len(v) > 2 and country_code(v) for v in values)
        if (field_type is COUNTRY or has_names) and (chain := chain_for(checker, slot)):
            return " | ".join(link for link in chain.links if "to_country_code" not in link)
    return _column_of_countries(checker.table)


def _column_of_countries(table: Table) -> str | None:
    """Find the only column of countries. It must hold a name, since codes could be states."""
    found = []
    for column in table.columns:
        values = {text_of(cells.get(column)) for cells in table.head} - {""}
        if any(len(value) > 3 for value in values) and all(map(country_code, values)):
            found.append(reference_to(column))
    return found[0] if len(found) == 1 else None
