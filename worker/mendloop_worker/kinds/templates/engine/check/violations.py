"""What is wrong with a payload, in words that a person or a model can act on."""

from dataclasses import dataclass
from typing import Any

from mendloop_worker.kinds.templates.engine.check.branches import Breach
from mendloop_worker.kinds.templates.engine.check.validator import SchemaValidator
from mendloop_worker.kinds.templates.engine.values import dotted, shown
from mendloop_worker.kinds.templates.wording import expectation

_MOST_WORDED = 1_000
_WORDED: dict[tuple[str, str, bool], tuple[str, str]] = {}
"""Most rows of a failing table break the same few keywords."""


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
    """List every way in which `payload` breaks a JSON Schema."""
    return [explain(breach) for breach in SchemaValidator(schema).breaches(payload)]


def explain(breach: Breach) -> Violation:
    return Violation(dotted(breach.path), *wording_of(breach), breach.actual, breach.rule)


def wording_of(breach: Breach) -> tuple[str, str]:
    """What is wrong, and what is expected."""
    rule, limit, actual = breach.rule, breach.limit, breach.actual
    key = (rule, repr(limit), actual == "")  # A list has no hash.
    if (worded := _WORDED.get(key)) is None:
        if len(_WORDED) >= _MOST_WORDED:
            _WORDED.clear()
        worded = _WORDED[key] = _wording(rule, limit, is_empty=actual == "")
    return worded


def _wording(rule: str, limit: Any, *, is_empty: bool) -> tuple[str, str]:
    if rule == "type" and isinstance(limit, list):
        limit = " or ".join(limit)
    limit = limit if isinstance(limit, str) and rule != "const" else shown(limit, 200)
    expected = expectation(rule, limit)
    message = {
        "required": "is missing",
        "additionalProperties": "is not in the schema",
        "type": "has the wrong type",
        "minLength": "is blank" if is_empty else "is too short",
        "maxLength": "is too long",
        "pattern": "invalid format",
        "format": "invalid format",
        "enum": "is not an allowed value",
        "oneOf": "fits more than one of the schema's alternatives",
    }.get(rule, f"must be {expected}")
    return message, expected
