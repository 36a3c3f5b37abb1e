"""Validates payloads, and says what a JSON Schema asks of one place in them.

jsonschema-rs screens every payload, being some fifty times as fast as jsonschema. Wherever the two
can differ, jsonschema is asked as well, and a payload passes only if both accept it.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import jsonschema_rs

from mendloop_core.schema_dialects import checks_formats
from mendloop_worker.kinds.templates.engine.values import FieldPath, any_index

if TYPE_CHECKING:
    from jsonschema.protocols import Validator

# The two read these differently, by their arithmetic, their regular expressions or their drafts.
_DISPUTED = {"multipleOf", "patternProperties", "$dynamicRef", "$recursiveRef", "dependencies"}
_NUMBER_RULES = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"}


class Breach(NamedTuple):
    path: FieldPath
    rule: str
    limit: Any
    actual: Any


class Schema:
    def __init__(self, document: Any) -> None:
        self._document = document
        self._disputed = not _DISPUTED.isdisjoint(_keys(document))
        self._doubts: list[str] = []
        self._rules: dict[FieldPath, dict[str, Any]] = {}
        self._screen = jsonschema_rs.validator_for(
            document,
            validate_formats=checks_formats(document),
            offline=True,
            keywords={"pattern": _pattern_keyword(self._doubts)},
        )

    def breaches(self, payload: Any) -> list[Breach]:
        self._doubts.clear()
        if not self._screen.is_valid(payload):
            return _telling(_read(self._screen.iter_errors(payload)))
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

    def rules_at(self, path: FieldPath) -> dict[str, Any]:
        """The keywords that may apply at a place, merged. Empty where the schema is silent."""
        path = any_index(path)
        if path not in self._rules:
            merged: dict[str, Any] = {}
            for part in reversed(list(self._parts_at(path))):
                merged |= part
            self._rules[path] = merged
        return self._rules[path]

    def types_at(self, path: FieldPath) -> set[str]:
        types = [part.get("type", []) for part in self._parts_at(any_index(path))]
        return {name for each in types for name in ([each] if isinstance(each, str) else each)}

    def keys_at(self, path: FieldPath) -> list[str]:
        return [
            key for part in self._parts_at(any_index(path)) for key in part.get("properties", {})
        ]

    def requires(self, path: FieldPath) -> bool:
        """Whether the field's own object always needs it."""
        parts = self._parts_at(any_index(path[:-1]), branches=False)
        return any(path[-1] in part.get("required", ()) for part in parts)

    def only_values(self, path: FieldPath) -> list[Any]:
        """The value of a field that may have just one, in each branch of the schema."""
        parts = list(self._parts_at(any_index(path)))
        return [part["const"] for part in parts if "const" in part] + [
            part["enum"][0] for part in parts if len(part.get("enum", ())) == 1
        ]

    def _parts_at(self, path: FieldPath, *, branches: bool = True) -> Iterator[dict[str, Any]]:
        if not path:
            yield from self._expand(self._document, (), branches)
            return
        for parent in self._parts_at(path[:-1]):
            if path[-1] == "*":
                child = parent.get("items")
            else:
                child = parent.get("properties", {}).get(path[-1])
            yield from self._expand(child, (), branches)

    def _expand(self, part: Any, seen: tuple[str, ...], branches: bool) -> Iterator[dict[str, Any]]:
        if not isinstance(part, dict):
            return
        yield part
        if (ref := part.get("$ref")) and ref not in seen:
            yield from self._expand(self._resolve(ref), (*seen, ref), branches)
        inner = list(part.get("allOf", ()))
        if branches:
            inner += [*part.get("anyOf", ()), *part.get("oneOf", ())]
            inner += [part.get("then"), part.get("else")]
        for each in inner:
            yield from self._expand(each, seen, branches)

    def _resolve(self, ref: str) -> Any:
        from referencing import Registry
        from referencing.exceptions import Unresolvable
        from referencing.jsonschema import DRAFT202012

        resolver = Registry[Any]().resolver_with_root(DRAFT202012.create_resource(self._document))
        try:
            return resolver.lookup(ref).contents
        except Unresolvable:  # It is relative to a nested `$id`. Validation still follows it.
            return None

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


def _read(errors: Iterable[jsonschema_rs.ValidationError]) -> Iterator[Breach]:
    for error in errors:
        path, rule = tuple(error.instance_path), error.kind.name
        if rule == "required":
            yield Breach((*path, error.kind.value), rule, None, None)
        elif rule in ("additionalProperties", "unevaluatedProperties"):
            instance: Any = error.instance
            for key in error.kind.value:
                yield Breach((*path, key), "additionalProperties", None, instance[key])
        elif isinstance(error.kind, jsonschema_rs.ValidationErrorKind.Custom):
            yield Breach(path, "pattern", error.kind.message, error.instance)
        elif rule in ("anyOf", "oneOfNotValid"):
            yield from _nearest([list(_read(branch)) for branch in error.kind.value], path)
        else:
            yield Breach(path, rule, error.kind.value, error.instance)


def _nearest(branches: list[list[Breach]], path: FieldPath) -> list[Breach]:
    """The branch that the value came closest to says more than that none of them matched."""

    def distance(branch: list[Breach]) -> tuple[bool, bool, int]:
        types = [each.limit for each in branch if each.rule == "type" and each.path == path]
        return ["null"] in types, bool(types), len(branch)

    return min(branches, key=distance, default=None) or [Breach(path, "anyOf", None, None)]


def _telling(breaches: Iterable[Breach]) -> list[Breach]:
    """OpenAPI files put `maximum: 1` on strings, which misleads when a number stands there."""
    found = list(breaches)
    mistyped = {breach.path for breach in found if breach.rule == "type"}
    return [each for each in found if not (each.rule in _NUMBER_RULES and each.path in mistyped)]


def _keys(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _keys(item)
