"""Rows to check a template with, when the caller describes columns and gives no rows."""

from collections.abc import Sequence
from typing import Any

from mendloop.templates.models import ColumnInfo
from mendloop_worker.kinds.templates.domains import field_types as Role
from mendloop_worker.kinds.templates.engine.field_types import field_type_named as role_by_name

_BY_TYPE: dict[str, Any] = {
    "bool": True,
    "int": 1,
    **dict.fromkeys(["float", "double", "decimal", "num", "real"], 1.5),
    **dict.fromkeys(["datetime", "timestamp"], "2026-01-31T12:00:00"),
    "date": "2026-01-31",
}
_TEXT_BY_ROLE = {
    Role.EMAIL: "sample@example.com",
    Role.PHONE: "2125550100",
    Role.POSTCODE: "10001",
    Role.COUNTRY: "US",
    Role.STATE: "NY",
    Role.DATE: "2026-01-31",
    Role.ADDRESS: "1 Sample Street",
}


def sample_rows(columns: Sequence[ColumnInfo]) -> list[dict[str, Any]]:
    """Every sample value is in some row. A shorter list of samples starts again."""
    samples = {column.name: column.sample_values or [_made_for(column)] for column in columns}
    count = max(map(len, samples.values()), default=1)
    return [
        {name: values[row % len(values)] for name, values in samples.items()}
        for row in range(count)
    ]


def _made_for(column: ColumnInfo) -> Any:
    for word, value in _BY_TYPE.items():
        if word in column.type.lower():
            return value
    return _TEXT_BY_ROLE.get(role_by_name(column.name) or Role.TEXT, "Sample")
