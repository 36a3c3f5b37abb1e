"""What a package needs to teach template jobs about its own kind of data.

The four classes here are public. A package registers a `Domain` in the entry-point group
`mendloop.domains`. This module imports only the standard library.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

__all__ = ["Domain", "FailingField", "FieldType", "Offer"]


@dataclass(frozen=True, eq=False)
class FieldType:
    """A sort of value, recognised by its key in the payload.

    A plugin's types are tried before the built-in ones. The guards treat their values as
    identifiers, which are never cut and keep their leading zeros.
    """

    name: str
    """As a message would say it: "a currency"."""
    keys: Sequence[str]
    """Words, or regular expressions for whole words. `unitPrice` is read as "unit price"."""

    def __post_init__(self) -> None:
        if isinstance(self.keys, str):
            raise TypeError(f"the keys of {self.name} must be a list, not one string")
        for key in self.keys:
            re.compile(rf"\b(?:{key})\b")


@dataclass(frozen=True, kw_only=True)
class FailingField:
    """A field of the payload that fails in some rows, as a rule sees it."""

    path: str
    """Such as `Package.*.Weight`, where `*` is any item of a list."""
    type: FieldType
    schema: Mapping[str, Any]
    """The schema's keywords for this field, with references followed and branches merged."""
    json_types: frozenset[str]
    """The JSON types that the schema allows. Empty if it names none."""
    required: bool
    broken: frozenset[str]
    """The keywords that it breaks, such as `maxLength`."""
    values: Sequence[Any]
    """A sample of the failing values, without blanks."""


@dataclass(frozen=True)
class Offer:
    """A filter that may repair a field. It is kept if the field fails less and the guards agree."""

    filter: str
    """Jinja to put after the field's expression and a `|`, such as `to_unit("kg")`."""
    summary: str
    """A few words for the attempt's summary: "currency names to codes"."""
    assumption: str | None = None
    """Becomes a warning that starts with the field's path: "is read as US dollars"."""


@dataclass(frozen=True, kw_only=True)
class Domain:
    """Filters, field types and rules for one kind of data."""

    filters: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    """Jinja filters by name. A fixer is shown the first paragraph of each docstring.

    A filter should return a blank, or a value that it does not know, unchanged. The guards refuse
    one that fills a blank, has a default or changes a valid value, and report what it converts.
    """
    field_types: Sequence[FieldType] = ()
    rules: Sequence[Callable[[FailingField], Iterable[Offer]]] = ()
    """Each is called for every failing field, after the built-in rules but before text is cut."""

    def __post_init__(self) -> None:
        if not isinstance(self.filters, Mapping):
            raise TypeError("filters must be a dict from names to functions")
        for name in self.filters:
            if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
                raise ValueError(f"{name!r} cannot be the name of a filter")
        if not all(map(callable, [*self.filters.values(), *self.rules])):
            raise TypeError("every filter and rule must be a function")
        if not all(isinstance(each, FieldType) for each in self.field_types):
            raise TypeError("every field type must be a FieldType")
