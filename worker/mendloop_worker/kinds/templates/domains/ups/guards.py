"""What the guards know about UPS's formats."""

from collections.abc import Iterator
from typing import Any

from mendloop_worker.kinds.templates.domain import FieldType
from mendloop_worker.kinds.templates.domains.field_types import (
    CODE,
    DATE,
    ID,
    PHONE,
)
from mendloop_worker.kinds.templates.domains.generic.numbers import (
    changed_amounts,
    decimal_places,
    read_amount,
)
from mendloop_worker.kinds.templates.domains.ups.filters import (
    lookup_service_code,
    round_weight,
    to_ups_date,
    to_ups_phone,
)
from mendloop_worker.kinds.templates.engine.guards.judgement import (
    Judgement,
    Surroundings,
    ValueChange,
)


def normal_forms(source: Any, field_type: FieldType, _: Surroundings) -> Iterator[Any]:
    """A phone number, a date or a service as UPS writes it."""
    if field_type in (PHONE, CODE):
        yield to_ups_phone(source)
    if field_type in (DATE, CODE):
        yield to_ups_date(source)
    if field_type in (CODE, ID):
        yield lookup_service_code(source)


def judge_weight(change: ValueChange) -> Judgement | None:
    """Count what `round_weight` gives as rounding, though it takes 0.01 up to 0.1."""
    if amounts := changed_amounts(change):
        after = amounts[1]
        if after == read_amount(round_weight(change.source, decimal_places(after))):
            return Judgement("value_changed", "rounded")
    return None
