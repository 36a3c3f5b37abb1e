"""Follows the references and combinations of a JSON Schema to the parts that they lead to."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

Part = dict[str, Any]
"""One object of a schema, with its own keywords."""


class SchemaParts:
    def __init__(self, document: Any) -> None:
        self._document = document
        self._targets: dict[str, Any] = {}

    def expand(self, part: Any, *, branches: bool = True) -> list[Part]:
        """A part and all that apply with it. `branches` adds those that only may apply."""
        found: dict[int, Part] = {}

        def visit(each: Any) -> None:
            if not isinstance(each, dict) or id(each) in found:
                return
            found[id(each)] = each
            if isinstance(ref := each.get("$ref"), str):
                visit(self.resolve(ref))
            for inner in [*each.get("allOf", ()), *(branches_of(each) if branches else ())]:
                visit(inner)

        visit(part)
        return list(found.values())

    def resolve(self, ref: str) -> Any:
        from referencing import Registry
        from referencing.exceptions import Unresolvable
        from referencing.jsonschema import DRAFT202012

        if ref not in self._targets:
            root = DRAFT202012.create_resource(self._document)
            try:
                self._targets[ref] = Registry[Any]().resolver_with_root(root).lookup(ref).contents
            except Unresolvable:  # It is relative to a nested `$id`. Validation still follows it.
                self._targets[ref] = None
        return self._targets[ref]


def branches_of(part: Part) -> list[Any]:
    conditional = [part[keyword] for keyword in ("then", "else") if keyword in part]
    return [*part.get("anyOf", ()), *part.get("oneOf", ()), *conditional]


def children_of(part: Part, step: str | int) -> Iterator[Any]:
    """Yield what a part asks of one key, or with `*` of any item."""
    if step == "*":
        items = part.get("items")
        yield from items if isinstance(items, list) else [items]
        yield from part.get("prefixItems", ())
        return
    found = [part["properties"][step]] if step in part.get("properties", {}) else []
    for pattern, child in part.get("patternProperties", {}).items():
        with suppress(re.error):  # Such as \p{L}, which only the validator reads.
            found += [child] if re.search(pattern, str(step)) else []
    yield from found or [part.get("additionalProperties")]


def choices_in(part: Part) -> list[Any]:
    """The values that a part lists as the only ones allowed."""
    return [part["const"]] if "const" in part else list(part.get("enum", ()))
