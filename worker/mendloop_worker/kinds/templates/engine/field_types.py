"""Tells what sort of value a field holds, from the schema and never from a column's name."""

import re
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from mendloop_worker.kinds.templates.domain import FieldType
from mendloop_worker.kinds.templates.engine.hooks import BuiltInFieldType, Traits, traits_of
from mendloop_worker.kinds.templates.engine.registry import built_in_domains, plugin_domains
from mendloop_worker.kinds.templates.engine.values import FieldPath

if TYPE_CHECKING:
    from mendloop_worker.kinds.templates.engine.check.schema import Schema

# A field that no domain recognises has one of these three types.
TEXT = BuiltInFieldType(
    "text",
    ["(name|company|city|town|title)$", "(description|notes?|comments?|remarks?|instructions?)$"],
    precedence=70,
    traits=Traits(is_prose=True),
)
ID = BuiltInFieldType(
    "an id",
    [
        "id|identifier|number|num|no|nr|ref|reference|key|uuid|token|url|uri",  # Of anything.
        "sku|ean|gtin|upc|isbn|barcode|serial|tracking|po",  # Of goods and orders.
        "iban|bic|vat|account",  # Of accounts.
    ],
    precedence=90,
    traits=Traits(is_identifier=True, is_exact=True),
)
CODE = BuiltInFieldType("a code", ["code|currency|unit|type|status|iso"], precedence=100)

_VAGUE_KEYS = ("number", "code", "value", "iso", "iso code", "text")
"""Such a key takes its type from its parent, as in `Phone.Number`."""
_QUALIFIERS = re.compile(
    r"""
    (\ of\ .*                                          # country of origin
    | (\ (number|num|no|nr|code|cd|iso|alpha|name|abbr\w*|e|\d+
         |home|work|primary|from|to|billing|shipping))+
    )$
    """,
    re.X,
)
_IDENTIFIER = re.compile(
    r"""
    \S*[\d@/_]\S*                            # One word with a digit or a symbol: A-17
    | [\d\s()+./-]+                          # Digits and punctuation: (030) 12 34
    | ([A-Z\d]{2,6}[ -])+[A-Z]*\d[A-Z\d]*    # Short groups in capitals: ORD 2026 0001
    """,
    re.X,
)
_LONGEST_CODE = 5


@lru_cache(maxsize=4096)
def field_type_at(schema: "Schema", path: FieldPath) -> FieldType:
    """Find a field's type by its key, else its format or title, else its other keywords."""
    rules = schema.rules_at((*path, "*")) or schema.rules_at(path)
    keys = [step for step in path if isinstance(step, str) and step != "*"]
    names = [as_words(key) for key in keys[-1:]]
    if names and names[0] in _VAGUE_KEYS and len(keys) > 1:
        parent = field_type_named(keys[-2])
        if parent and not traits_of(parent).is_prose:
            return parent
    for name in (*names, rules.get("format"), rules.get("title")):
        if isinstance(name, str) and (found := field_type_named(name)):
            if traits_of(found).must_end_key and rules.get("type") in ("number", "boolean"):
                continue
            return CODE if found is TEXT and "enum" in rules else found
    if {"enum", "const", "pattern", "format"} & rules.keys():
        return CODE
    return CODE if rules.get("maxLength", 99) <= _LONGEST_CODE else TEXT


@lru_cache(maxsize=4096)
def field_type_named(name: str) -> FieldType | None:
    """Find the first type that has a key among the words of `name`."""
    words = as_words(name)
    for field_type in _by_precedence():
        ends = traits_of(field_type).must_end_key
        names, end = ((words, _QUALIFIERS.sub("", words)), "$") if ends else ((words,), r"\b")
        if any(re.search(rf"\b(?:{key}){end}", n) for key in field_type.keys for n in names):
            return field_type
    return None


def pattern_allows(rules: Mapping[str, Any], text: str) -> bool:
    """Whether a field's `pattern`, if it has one that Python can read, matches the text."""
    try:
        return bool(re.search(rules.get("pattern", ""), text))
    except re.error:
        return True


def may_be_cut(field_type: FieldType, value: Any) -> bool:
    """Whether the value is free text that does not look like an identifier."""
    is_text = field_type is TEXT and isinstance(value, str)
    return is_text and not _IDENTIFIER.fullmatch(value.strip())


@lru_cache(maxsize=4096)
def further_lines(schema: "Schema", path: FieldPath) -> Sequence[str]:
    """The schema's keys for the next lines of a field: `street2` and `street3` for `street1`."""
    stem = re.fullmatch(r"(.*?)[_ ]?1?", str(path[-1])) if path else None
    later = re.compile(rf"{re.escape(stem[1])}[_ ]?[2-9]") if stem else None
    return sorted({key for key in schema.keys_at(path[:-1]) if later and later.fullmatch(key)})


@cache
def _by_precedence() -> list[FieldType]:
    domains = [*plugin_domains().values(), *built_in_domains()]
    types = [TEXT, ID, CODE, *(each for domain in domains for each in domain.field_types)]
    return sorted(types, key=lambda t: t.precedence if isinstance(t, BuiltInFieldType) else 0)


@lru_cache(maxsize=4096)
def as_words(key: str) -> str:
    return " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", key)).lower()
