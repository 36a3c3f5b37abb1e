"""One field of a schema, with all that the schema says of it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from mendloop_core.caching import cached_property
from mendloop_worker.kinds.templates.schema_changes.vocabulary import UNITS, looked_up, terms
from mendloop_worker.kinds.templates.schema_parts import Part, SchemaParts, children_of, choices_in

Keys = tuple[str, ...]
"""The keys that lead to a field. `*` stands for any item of a list."""

_ANNOTATIONS = ("title", "description")
_CONSTRAINTS = (
    *("pattern", "format", "enum", "const", "minLength", "maxLength", "multipleOf"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
)


@dataclass(eq=False)
class SchemaField:
    document: SchemaParts
    declared: list[Any]
    """What its object says of it, before any `$ref` is followed."""
    path: Keys = ()
    parent: "SchemaField | None" = None
    position: int = 0

    @classmethod
    def root_of(cls, schema: Any) -> "SchemaField":
        return cls(SchemaParts(schema), [schema])

    @property
    def key(self) -> str:
        return self.path[-1]

    @cached_property
    def parts(self) -> list[Part]:
        return self.document.expand({"allOf": self.declared})[1:]

    @cached_property
    def children(self) -> dict[str, "SchemaField"]:
        keys = [key for part in self.parts for key in part.get("properties", {})]
        if any("items" in part or "prefixItems" in part for part in self.parts):
            keys.append("*")
        return {
            key: SchemaField(self.document, self._declared(key), (*self.path, key), self, position)
            for position, key in enumerate(dict.fromkeys(keys))
        }

    @cached_property
    def types(self) -> frozenset[str]:
        named = [part.get("type", []) for part in self.parts]
        types = {name for each in named for name in ([each] if isinstance(each, str) else each)}
        return frozenset(types - {"null"})

    @cached_property
    def shape(self) -> str:
        """`{`, `[`, or empty for a plain value."""
        if "*" in self.children or "array" in self.types:
            return "["
        return "{" if self.children or "object" in self.types else ""

    @cached_property
    def constraints(self) -> dict[str, Any]:
        return {k: part[k] for part in reversed(self.parts) for k in _CONSTRAINTS if k in part}

    @cached_property
    def notes(self) -> dict[str, tuple[str, ...]]:
        """Its own title and description. Those behind a `$ref` describe a type, not its use."""
        own = [part for part in self.declared if isinstance(part, dict)]
        own += [each for part in own for each in part.get("allOf", ()) if isinstance(each, dict)]
        found = {
            k: terms(str(part[k])) for part in reversed(own) for k in _ANNOTATIONS if k in part
        }
        return {keyword: words for keyword, words in found.items() if words}

    @cached_property
    def units(self) -> frozenset[str]:
        """Those that its key, its notes or a constant beside it names."""
        texts = [*self.path[-1:], *(str(p[k]) for p in self.parts for k in _ANNOTATIONS if k in p)]
        if self.parent and not self.shape and self.key in ("value", "amount"):
            texts += [*self.parent.path[-1:]]
            texts += [str(v) for each in self.parent.children.values() for v in each.only_value]
        return looked_up(UNITS, (word for text in texts for word in terms(text)))

    @cached_property
    def only_value(self) -> list[Any]:
        """The one value that it may have in every branch, or nothing."""
        values = [value for part in self._certain for value in _alone(choices_in(part))]
        is_branching = len(self.declared) > 1 and any(
            choices_in(part) not in ([], values[:1]) for part in self.parts
        )
        return [] if is_branching else values[:1]

    @cached_property
    def is_required(self) -> bool:
        holders = self.parent._certain if self.parent else []
        return any(self.key in part.get("required", ()) for part in holders)

    def within(self, depth: int) -> Iterator["SchemaField"]:
        """This field, and those of its objects down to a depth."""
        yield self
        for child in self.children.values() if depth and self.shape == "{" else ():
            yield from child.within(depth - 1)

    @cached_property
    def _certain(self) -> list[Part]:
        return self.document.expand({"allOf": self.declared}, branches=False)

    def _declared(self, key: str) -> list[Any]:
        naming = (p for p in self.parts if key == "*" or key in p.get("properties", {}))
        return [child for part in naming for child in children_of(part, key) if child is not None]


def _alone(values: list[Any]) -> list[Any]:
    return values if len(values) == 1 else []
