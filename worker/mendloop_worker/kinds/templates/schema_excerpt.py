"""Shows a schema to a fixer: whole if it is small, and otherwise its failing fields first."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from mendloop_core.text import shorten
from mendloop_worker.kinds.templates.schema_parts import Part, SchemaParts, children_of

_SCHEMA_CHARACTERS = 14_000
_FIELDS_CHARACTERS = 24_000
_LEAST_FOR_A_FIELD = 1_200
_PROSE = ("description", "xml", "example", "examples", "title")
_SHOWN_BY_EXPANDING = ("$ref", "allOf", "anyOf", "oneOf", "then", "else")
_LEFT_OUT = (*_SHOWN_BY_EXPANDING, "$defs", "definitions", "description", "xml")


def schema_text(schema: Any, failing: Sequence[str]) -> str:
    """`failing` are fields as findings name them, such as `Package.*.Weight`."""
    text = json.dumps(schema, ensure_ascii=False)
    if len(text) <= _SCHEMA_CHARACTERS // 4:
        return text
    fields, parts = list(dict.fromkeys(failing)), SchemaParts(schema)
    room = max(_LEAST_FOR_A_FIELD, _FIELDS_CHARACTERS // max(1, len(fields)))
    lines = [line for field in fields for line in _about(field, schema, parts, room)]
    whole = shorten(_compact(_without_prose(schema)), _SCHEMA_CHARACTERS)
    if not lines:
        return whole
    return "\n".join(["The fields that fail:", *lines, "", "The whole, without its prose:", whole])


def _about(field: str, schema: Any, parts: SchemaParts, room: int) -> Iterator[str]:
    holders, own = _find(field, parts.expand(schema), parts)
    if not own:
        if keys := dict.fromkeys(key for part in holders for key in part.get("properties", {})):
            yield f"- {field} is not in the schema. Its place has: {shorten(', '.join(keys), room)}"
        return
    outlines = dict.fromkeys(_compact(_outline(part, parts, depth=2)) for part in own)
    outlines.pop("{}", None)
    yield f"- {field}: {shorten(' '.join(outlines), room // 2)}"
    if said := _description(own):
        yield f"  Description: {shorten(said, room // 2)}"
    if said := _description(holders):  # An amount's unit is often given only there.
        yield f"  Of what holds it: {shorten(said, 300)}"


def _find(field: str, holders: list[Part], parts: SchemaParts) -> tuple[list[Part], list[Part]]:
    """The parts for what holds a field, and those for the field itself."""
    keys = (key for part in holders for key in part.get("properties", {}))
    # A key may have a dot of its own.
    fitting = (key for key in keys if f"{field}.".startswith(f"{key}."))
    step = max(fitting, key=len, default=field.partition(".")[0])
    children = [child for part in holders for child in children_of(part, step)]
    own, rest = parts.expand({"allOf": children})[1:], field[len(step) + 1 :]
    return _find(rest, own, parts) if rest else (holders, own)


def _outline(part: Part, parts: SchemaParts, depth: int) -> Part:
    """A part's own keywords, with those of its members down to a depth."""

    def member(child: Any) -> Part:
        merged: Part = {}
        for each in reversed(found := parts.expand(child) if depth else []):
            merged |= _outline(each, parts, depth - 1)
        said = _description(found)
        return merged | ({"description": shorten(said, 200)} if said else {})

    outline = {k: v for k, v in part.items() if k not in _LEFT_OUT and not k.startswith("x-")}
    if isinstance(outline.get("items"), dict):
        outline["items"] = member(outline.pop("items"))
    if properties := outline.pop("properties", None):
        outline["properties"] = {key: member(child) for key, child in properties.items()}
    return outline


def _description(found: list[Part]) -> str:
    texts = (" ".join(str(part.get("description", "")).split()) for part in found)
    return " ".join(filter(None, dict.fromkeys(texts)))


def _compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _without_prose(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_prose(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: _without_prose(item)
        for key, item in value.items()
        if key not in _PROSE or (isinstance(item, dict) and key != "xml")
    }
