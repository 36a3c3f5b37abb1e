"""Tells the name of a person or a company, which may be cut, from any other text."""

import re
from collections.abc import Iterable
from functools import lru_cache

from mendloop_worker.kinds.templates.engine.check.schema import Schema
from mendloop_worker.kinds.templates.engine.field_types import as_words
from mendloop_worker.kinds.templates.engine.values import FieldPath, has_digit

_PARTIES = (
    "company|business|organi[sz]ation|firma?|person|customer|client|contact|attention|recipient",
    "receiver|sender|consignee|shipper|buyer|seller|payer|payee|supplier|vendor|merchant|holder",
    "cardholder|owner|employee|patient|(ship|bill|sold) (to|from)|shipping|billing",
)
_PARTY = re.compile(rf"\b({'|'.join(_PARTIES)})s?\b")
_NAME = re.compile(
    rf"(^| )(({'|'.join(_PARTIES)})( ?name)?|(first|last|middle|given|family|full|sur) ?name)$"
)
_CONTACT = re.compile(r"\b(address|street|phone|e ?mail|post(al)? ?code|zip)")
_THING = re.compile(r"\b(product|item|sku|price|drug|medic\w+|dos\w+|file|event|project|plan)s?\b")


def is_party_name(schema: Schema, path: FieldPath, columns: Iterable[str], value: str) -> bool:
    if (is_name := _holds_party_names(schema, path, tuple(columns))) is not None:
        return is_name
    return not has_digit(value) and value[:1].isupper() and value.split()[-1][:1].isupper()


@lru_cache(maxsize=256)
def _holds_party_names(schema: Schema, path: FieldPath, columns: tuple[str, ...]) -> bool | None:
    """None if only the value can tell."""
    keys = [as_words(step) for step in path if isinstance(step, str) and step != "*"]
    if not keys or keys[-1] != "name":
        return bool(keys and _NAME.search(keys[-1]))
    # A bare `name` is whatever its object is.
    title = schema.rules_at(path[:-1]).get("title", "")
    owner = as_words(f"{' '.join(keys[-2:-1])} {title} {' '.join(columns)}")
    siblings = as_words(" ".join(schema.keys_at(path[:-1])))
    if _THING.search(owner):
        return False
    said = as_words(str(schema.rules_at(path).get("description", "")))
    if _PARTY.search(owner) or _CONTACT.search(siblings):
        return True
    if _THING.search(f"{siblings} {said}"):
        return False
    if _PARTY.search(said):
        return True
    return None if len(keys) == 1 else False
