"""Walks the parts of a JSON Schema, and none of the data that it holds."""

from collections.abc import Callable, Iterator
from typing import Any

Part = dict[str, Any]

_NAMED = (
    *("properties", "patternProperties", "dependentSchemas", "dependencies"),
    *("$defs", "definitions"),
)
_NESTED = (
    *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"),
    *("additionalProperties", "unevaluatedProperties", "propertyNames"),
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else"),
)


def inner_parts(part: Part, name: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the parts directly inside one, with the name of the nearest property."""
    for keyword, value in part.items():
        if keyword in _NAMED and isinstance(value, dict):
            yield from value.items()
        elif keyword in _NESTED:
            yield from ((name, each) for each in (value if isinstance(value, list) else [value]))


def subschemas(schema: Any, name: str = "") -> Iterator[tuple[str, Part]]:
    """Yield every part of a schema, with the name of the nearest property."""
    if isinstance(schema, dict):
        yield name, schema
        for key, part in inner_parts(schema, name):
            yield from subschemas(part, key)


def mapped(schema: Any, change: Callable[[Part], Part]) -> Any:
    """Return a copy of the schema with each part replaced by what `change` makes of it."""
    if isinstance(schema, list):
        return [mapped(each, change) for each in schema]
    if not isinstance(schema, dict):
        return schema
    part = dict(change(schema))
    for keyword, value in part.items():
        if keyword in _NAMED and isinstance(value, dict):
            part[keyword] = {key: mapped(each, change) for key, each in value.items()}
        elif keyword in _NESTED:
            part[keyword] = mapped(value, change)
    return part
