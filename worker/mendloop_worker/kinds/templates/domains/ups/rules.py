"""Rules for UPS's formats. Each offers filters for a failing field whose schema asks for them."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from mendloop_worker.kinds.templates.domain import Offer
from mendloop_worker.kinds.templates.domains.field_types import DATE, PHONE
from mendloop_worker.kinds.templates.domains.generic.rules import date_order
from mendloop_worker.kinds.templates.engine.field_types import pattern_allows
from mendloop_worker.kinds.templates.engine.hooks import LocatedField
from mendloop_worker.kinds.templates.engine.values import FieldPath

_OTHER_LAYOUT = re.compile(r"DD\W?MM|MM\W?DD\W?YY|(?<!YY)YY\W?MM", re.I)


def phones(field: LocatedField) -> Iterator[Offer]:
    samples = ("+14155550100", "+4930123456")
    if field.type is PHONE and not any(pattern_allows(field.schema, each) for each in samples):
        yield Offer("to_ups_phone", "phones without punctuation")


def dates(field: LocatedField) -> Iterator[Offer]:
    rules, said = field.schema, str(field.schema.get("description", ""))
    if field.type is not DATE or "format" in rules or _OTHER_LAYOUT.search(said):
        return
    has_no_room = rules.get("maxLength") == 8 or not pattern_allows(rules, "2026-03-14")
    if has_no_room and pattern_allows(rules, "20260314") and (found := date_order(field)):
        order, assumption = found
        if not assumption and "YYYYMMDD" not in said.upper():
            assumption = "is written as YYYYMMDD, though the schema only asks for eight digits"
        link = f'to_ups_date("{order}")' if order else "to_ups_date"
        yield Offer(link, "dates as YYYYMMDD", assumption)


def services(field: LocatedField) -> Iterator[Offer]:
    if is_service_code(field.steps, field.schema) and "enum" not in field.schema:
        yield Offer("lookup_service_code", "service names to codes", "is read as UPS's services")


def is_service_code(path: FieldPath, rules: Mapping[str, Any]) -> bool:
    """Whether the field is spelt as in UPS's API, or is a service whose schema names UPS."""
    is_said = "service" in str(path[-2:]).lower() and "UPS" in str(rules.get("description"))
    return is_said or path[-2:] == ("Service", "Code")
