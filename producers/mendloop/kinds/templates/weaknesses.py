"""Warns of a schema that checks less than it seems to."""

from collections import defaultdict
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

from mendloop.kinds.templates.openapi import IGNORED, NULL_ADDED
from mendloop.kinds.templates.references import FOUND_BY_NAME
from mendloop.kinds.templates.schema_tree import subschemas
from mendloop_core.schema_dialects import checks_formats
from mendloop_core.text import some
from mendloop_core.values import Notice

_APPLIES_TO = {
    **dict.fromkeys(["minLength", "maxLength", "pattern"], "string"),
    **dict.fromkeys(["minimum", "maximum", "multipleOf"], "number"),
    **dict.fromkeys(["minItems", "maxItems", "items", "uniqueItems"], "array"),
    **dict.fromkeys(["properties", "required", "additionalProperties"], "object"),
}
_CHECKS = {
    *_APPLIES_TO,
    *("type", "enum", "const", "format", "$ref", "$dynamicRef", "allOf", "anyOf", "oneOf", "not"),
    *("if", "exclusiveMinimum", "exclusiveMaximum", "minProperties", "maxProperties", "contains"),
    *("prefixItems", "patternProperties", "propertyNames", "dependentRequired", "dependencies"),
    *("dependentSchemas", "additionalItems", "unevaluatedProperties", "unevaluatedItems"),
    *("minContains", "maxContains"),
}


def weaknesses(schema: Any) -> Iterator[Notice]:
    """Yield a warning for each way in which the schema checks less than it seems to."""
    if schema is True or (isinstance(schema, dict) and _CHECKS.isdisjoint(schema)):
        is_api = isinstance(schema, dict) and {"openapi", "swagger"} & schema.keys()
        advice = " Point into it, as in FILE#/components/schemas/NAME." if is_api else ""
        said = f"The schema accepts anything, so only the JSON's syntax is checked.{advice}"
        yield Notice(code="schema_accepts_anything", message=said)
    if isinstance(schema, dict) and FOUND_BY_NAME in schema:
        files = some(schema[FOUND_BY_NAME], 3)
        said = f"Taken for a remote $ref by name, with no $id to prove the version: {files}."
        yield Notice(code="schema_ref_assumed", message=said)
    found: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for name, part in subschemas(schema):
        for weakness in _of_part(name, part):
            found[weakness][name or "the root"] = None
        if isinstance(part.get("format"), str) and not checks_formats(schema):
            found["schema_idle_keyword", "format checks nothing in this draft"][name] = None
    for (code, what), names in found.items():
        more = f" and {len(names) - 3} more" if len(names) > 3 else ""
        yield Notice(code=code, message=f"{what}: {', '.join(list(names)[:3])}{more}.")


def _of_part(name: str, part: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield the code and the message of each weakness in one subschema."""
    declared = part.get("type", [])
    types = {declared} if isinstance(declared, str) else set(declared)
    types = {"number" if each == "integer" else each for each in types}
    idle = [key for key in part if types and key in _APPLIES_TO and _APPLIES_TO[key] not in types]
    if "array" in types and (on_list := [k for k in idle if _APPLIES_TO[k] == "string"]):
        said = f"{' and '.join(on_list)} on an array, and not on its items, checks nothing"
        yield "schema_idle_keyword", said
    elif idle:
        yield "schema_idle_keyword", f"{idle[0]} on a value of another type checks nothing"
    for key in (key for key in part.get(IGNORED, ()) if key in _CHECKS - {"type"}):
        yield "schema_idle_keyword", f"{key} beside a $ref checks nothing before OpenAPI 3.1"
    if NULL_ADDED in part:
        yield "schema_nullable_enum", "null passes as nullable, though the enum does not list it"
    for key in part.keys() - _CHECKS:
        if close := get_close_matches(key, _CHECKS, n=1, cutoff=0.85):
            yield "schema_unknown_keyword", f'"{key}" checks nothing, where "{close[0]}" would'
    if "country" in name.lower() and part.get("maxLength") == 2 and "enum" not in part:
        yield "schema_any_country", "Any two letters pass as a country"
