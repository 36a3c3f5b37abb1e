"""Looks up what a JSON Schema asks of one field of a payload."""

from collections.abc import Iterator
from typing import Any

from mendloop_worker.kinds.templates.engine.check.validator import SchemaValidator
from mendloop_worker.kinds.templates.engine.values import FieldPath, any_index


class Schema:
    def __init__(self, document: Any) -> None:
        self._document = document
        self._rules: dict[FieldPath, dict[str, Any]] = {}
        self.breaches = SchemaValidator(document).breaches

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
