"""What is wrong with a payload, in words that a person or a model can act on."""

from dataclasses import dataclass
from typing import Any

from mendloop_worker.kinds.templates.engine.check.schema import Breach, Schema
from mendloop_worker.kinds.templates.engine.values import dotted, shown

_UNKNOWN = ("a value that meets `{rule}`", "Change the value so that it meets the schema's rule.")
_WORDING = {
    "required": ("a value, since the field is required", "Add the field, from its column."),
    "type": ("type {limit}", "Convert the value to the right type, then write it with `tojson`."),
    "minLength": (
        "at least {limit} characters",
        "Map a column that holds the whole value, or leave an optional blank out; never pad it.",
    ),
    "maxLength": (
        "at most {limit} characters",
        "Shorten it with a filter: a code for a place, no punctuation in a phone or a postcode, "
        "`wrap_address` for an address, `truncate_address` for other text.",
    ),
    "pattern": ("text that matches {limit}", "Reformat the value to match, adding nothing to it."),
    "format": ("a valid {limit}", "Reformat the value, adding nothing to it."),
    "enum": ("one of {limit}", "Map each source value to the allowed value that means the same."),
    "const": ("exactly {limit}", "Write the one value that the schema allows."),
    "minimum": ("{limit} or more", "Check the column and its unit; never clamp the number."),
    "maximum": ("{limit} or less", "Check the column and its unit; never clamp the number."),
    "exclusiveMinimum": ("more than {limit}", "Check the column and its unit."),
    "exclusiveMaximum": ("less than {limit}", "Check the column and its unit."),
    "multipleOf": ("a multiple of {limit}", "Round the number."),
    "minItems": ("at least {limit} items", "Fill the list from its columns."),
    "maxItems": ("at most {limit} items", "Regroup the items into fewer, losing none."),
    "additionalProperties": ("no such field", "Give the field the schema's name, or remove it."),
    # The faults of rendering, which no schema names.
    "syntax": ("a valid Jinja2 template", "Correct the template's syntax."),
    "undefined": ("the name of a column", "Use the name of one of the columns."),
    "render": ("a template that renders", "Make the expression work for every row."),
    "json": ("valid JSON", "Write each value with `tojson`, and put commas only between members."),
    "quoting": ("the cell's text, unchanged", "Drop the quotes and write it with `tojson`."),
    "null": ("no text for a null", "Apply `default_value('')` first, or leave the field out."),
    "limit": ("a template that ends quickly", "Remove the loop or the value that grows so large."),
    "duplicate": ("each key once", "Remove or rename one of the two keys."),
}


@dataclass(frozen=True)
class Violation:
    path: str
    """Such as `ShipTo.Phone.Number`. Empty for the payload as a whole."""
    message: str
    expected: str
    actual: Any
    """The value itself: None for a field that is missing."""
    rule: str


def violations(payload: Any, schema: Any) -> list[Violation]:
    """Every way in which `payload` breaks a JSON Schema."""
    return [explain(breach) for breach in Schema(schema).breaches(payload)]


def explain(breach: Breach) -> Violation:
    path, rule, limit, actual = breach
    if rule == "type" and isinstance(limit, list):
        limit = " or ".join(limit)
    limit = limit if isinstance(limit, str) and rule != "const" else shown(limit, 200)
    expected = _WORDING.get(rule, _UNKNOWN)[0].format(rule=rule, limit=limit)
    expected = expected.replace(" 1 characters", " 1 character").replace(" 1 items", " 1 item")
    message = {
        "required": "is missing",
        "additionalProperties": "is not in the schema",
        "type": "has the wrong type",
        "minLength": "is blank" if actual == "" else "is too short",
        "maxLength": "is too long",
        "pattern": "invalid format",
        "format": "invalid format",
        "enum": "is not an allowed value",
    }.get(rule, f"must be {expected}")
    return Violation(dotted(path), message, expected, actual, rule)


def expectation(rule: str) -> str:
    """What a fault of rendering falls short of."""
    return _WORDING[rule][0]


def fix_hint(rule: str) -> str:
    """One sentence that says what to do."""
    return _WORDING.get(rule, _UNKNOWN)[1]
