"""Rules for UPS's formats. Each offers filters for a failing field."""

from collections.abc import Iterator

from mendloop_worker.kinds.templates.domain import Offer
from mendloop_worker.kinds.templates.domains.field_types import DATE, PHONE
from mendloop_worker.kinds.templates.domains.generic.dates import ORDERS, read_date
from mendloop_worker.kinds.templates.engine.hooks import LocatedField


def phones(field: LocatedField) -> Iterator[Offer]:
    if field.type is PHONE:
        yield Offer("to_ups_phone", "phones without punctuation")


def dates(field: LocatedField) -> Iterator[Offer]:
    if field.type is not DATE:
        return
    orders = [o for o in ORDERS if all(read_date(v, o) for v in field.values)]
    if len(orders) == 1:
        first = "month" if orders == ["mdy"] else "day"
        assumption = f"is read with the {first} first, the only order that fits its dates"
        yield Offer(f'to_ups_date("{orders[0]}")', "dates as YYYYMMDD", assumption)
    yield Offer("to_ups_date", "dates as YYYYMMDD")


def services(field: LocatedField) -> Iterator[Offer]:
    if "service" in field.key and "enum" not in field.schema:
        yield Offer("lookup_service_code", "service names to codes", "is read as UPS's services")
