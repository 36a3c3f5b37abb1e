"""Validates payloads against a JSON Schema.

jsonschema-rs screens every payload, being some fifty times as fast as jsonschema. Wherever the two
can differ, jsonschema is asked as well, and a payload passes only if both accept it.
"""

import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import jsonschema_rs

from mendloop_core.caching import cached_property
from mendloop_core.schema_dialects import checks_formats
from mendloop_worker.kinds.templates.engine.check.branches import Alternatives, Breach
from mendloop_worker.kinds.templates.engine.values import FieldPath, value_at
from mendloop_worker.kinds.templates.schema_parts import SchemaParts

if TYPE_CHECKING:
    from jsonschema.protocols import Validator

# The two read these differently, by their arithmetic, their regular expressions or their drafts.
_DISPUTED = {"multipleOf", "patternProperties", "$dynamicRef", "$recursiveRef", "dependencies"}
_NUMBER_RULES = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"}
_ABOUT_OTHER_FIELDS = {
    "required",
    "additionalProperties",
    "unevaluatedProperties",
    "anyOf",
    "oneOf",
}
_CUSTOM = jsonschema_rs.ValidationErrorKind.Custom


class SchemaValidator:
    def __init__(self, document: Any) -> None:
        self._document = document
        self._disputed = not _DISPUTED.isdisjoint(_keys(document))
        self._doubts: list[str] = []
        self._parts = SchemaParts(document)
        self._alternatives: dict[FieldPath, Alternatives] = {}
        self._screen = jsonschema_rs.validator_for(
            document,
            validate_formats=checks_formats(document),
            offline=True,
            keywords={"pattern": _pattern_keyword(self._doubts)},
        )

    def breaches(self, payload: Any, *, is_doubted: bool = False) -> list[Breach]:
        """`is_doubted` saves time if the payload fails, and costs some if it passes."""
        self._doubts.clear()
        may_fail = is_doubted or not self._screen.is_valid(payload)
        if may_fail and (found := list(self._screen.iter_errors(payload))):
            return self._breaches_of(found)
        if not (self._disputed or self._doubts):
            return []
        try:
            errors = list(self._reference.iter_errors(payload))
        except re.error:  # A pattern that Python cannot read: jsonschema has no opinion.
            return []
        return [
            Breach(tuple(e.absolute_path), str(e.validator), e.validator_value, e.instance)
            for e in errors
        ]

    def _breaches_of(self, errors: Iterable[jsonschema_rs.ValidationError]) -> list[Breach]:
        found: list[Breach] = []
        for error in errors:
            path, kind = tuple(error.instance_path), error.kind
            if isinstance(kind, _CUSTOM):
                found.append(Breach(path, "pattern", kind.message, error.instance))
            elif (rule := kind.name) in _ABOUT_OTHER_FIELDS:
                found += self._at_fields(error)
            else:
                found.append(Breach(path, rule, kind.value, error.instance))
        return _without_noise(found) if len(found) > 1 else found

    def _at_fields(self, error: jsonschema_rs.ValidationError) -> Iterator[Breach]:
        """Yield an error of an object or of its branches at the fields that have to change."""
        path, kind = tuple(error.instance_path), error.kind
        rule = kind.name
        if rule == "required":
            yield Breach((*path, kind.value), rule, None, None)
        elif rule in ("additionalProperties", "unevaluatedProperties"):
            instance: Any = error.instance
            for key in kind.value:
                yield Breach((*path, key), "additionalProperties", None, instance[key])
        else:
            branches = [self._breaches_of(branch) for branch in kind.value]
            if branches and all(branches):
                alternatives = self._alternatives_at(tuple(error.schema_path))
                yield from alternatives.nearest(branches, path, error.instance)
            else:  # It fits more than one.
                yield Breach(path, rule, None, error.instance)

    def _alternatives_at(self, place: FieldPath) -> Alternatives:
        if place not in self._alternatives:
            holder = value_at(self._document, place[:-1])
            self._alternatives[place] = Alternatives.of(holder, str(place[-1]), self._parts)
        return self._alternatives[place]

    @cached_property
    def _reference(self) -> "Validator":
        from jsonschema.validators import Draft202012Validator, validator_for
        from referencing import Registry

        draft = validator_for(self._document, default=Draft202012Validator)
        # With a registry of our own, it fetches nothing.
        return draft(self._document, registry=Registry())


def _pattern_keyword(doubts: list[str]) -> Any:
    """The `pattern` keyword, noting each text that Python's expressions would judge otherwise."""

    class Pattern:
        def __init__(self, _parent: object, pattern: str, _place: object) -> None:
            self._pattern = pattern
            self._ecma = jsonschema_rs.validator_for({"pattern": pattern}).is_valid
            try:
                self._python: re.Pattern[str] | None = re.compile(pattern)
            except re.error:  # Such as \p{L}. Then jsonschema has no opinion.
                self._python = None

        def validate(self, text: Any) -> None:
            if not isinstance(text, str):
                return
            matches = self._ecma(text)
            if self._python and matches != bool(self._python.search(text)):
                doubts.append(text)
            if not matches:
                raise ValueError(self._pattern)

    return Pattern


def _without_noise(found: list[Breach]) -> list[Breach]:
    """Drop range breaches of mistyped values: OpenAPI files put `maximum: 1` on strings."""
    mistyped = {breach.path for breach in found if breach.rule == "type"}
    if not mistyped:
        return found
    return [each for each in found if not (each.rule in _NUMBER_RULES and each.path in mistyped)]


def _keys(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _keys(item)
