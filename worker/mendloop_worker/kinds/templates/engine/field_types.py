"""What sort of thing a field holds, told from the schema and from values, never from columns."""

import re
from enum import Enum
from functools import lru_cache
from typing import Any

from mendloop_worker.kinds.templates.engine.check.schema import Schema
from mendloop_worker.kinds.templates.engine.values import FieldPath, has_digit, text_of


class Role(Enum):
    EMAIL = "an e-mail address"
    PHONE = "a phone number"
    POSTCODE = "a postcode"
    COUNTRY = "a country"
    STATE = "a state"
    DATE = "a date"
    ID = "an id"
    CODE = "a code"
    ADDRESS = "an address"
    TEXT = "text"


_FREE_TEXT = "name|company|city|town|description|title|notes?|comments?|remarks?|instructions?"
_BY_KEY = {
    Role.EMAIL: r"e ?mail|mail$",
    Role.PHONE: r"\w*phone\w*|tel|telefon\w*|fax|mobile|cell|msisdn",
    Role.POSTCODE: r"post(al)? ?code|postal|zip\w*|plz|cep|pin ?code",
    Role.COUNTRY: r"country\w*|nation|land|pays|pais",
    Role.STATE: r"state\w*|province\w*|region\w*|county|territory|subdivision",
    Role.DATE: r"date|day|time|timestamp",
    Role.TEXT: rf"({_FREE_TEXT})$",
    Role.ADDRESS: r"addr\w*|street\w*|strasse|lines?( \d)?$",
    Role.ID: r"id|identifier|number|num|no|nr|ref|reference|sku|ean|gtin|upc|isbn|iban|bic|vat|key"
    r"|uuid|token|account|tracking|barcode|serial|url|uri|po",
    Role.CODE: r"code|currency|unit|type|status|iso",
}
_SAYS_LITTLE = ("number", "code", "value", "iso", "iso code", "text")
_IDENTIFIER = re.compile(r"\S*[\d@/_]\S*|[\d\s()+./-]+|([A-Z\d]{2,6}[ -])+[A-Z]*\d[A-Z\d]*")
_LONGEST_CODE = 5


@lru_cache(maxsize=4096)
def role_of(schema: Schema, path: FieldPath) -> Role:
    rules = schema.rules_at(path)
    rules = schema.rules_at((*path, "*")) or rules
    keys = [step for step in path if isinstance(step, str) and step != "*"]
    names = [_spaced(key) for key in keys[-1:]]
    if names and names[0] in _SAYS_LITTLE and len(keys) > 1:
        above = role_by_name(keys[-2])
        if above and above not in (Role.ADDRESS, Role.TEXT):
            return above
    for name in (*names, rules.get("format"), rules.get("title")):
        if isinstance(name, str) and (role := role_by_name(name)):
            return Role.CODE if role is Role.TEXT and "enum" in rules else role
    if {"enum", "const", "pattern", "format"} & rules.keys():
        return Role.CODE
    return Role.CODE if rules.get("maxLength", 99) <= _LONGEST_CODE else Role.TEXT


def role_by_name(name: str) -> Role | None:
    words = _spaced(name)
    return next((role for role, key in _BY_KEY.items() if re.search(rf"\b({key})\b", words)), None)


def may_be_cut(role: Role, value: Any) -> bool:
    return role is Role.TEXT and isinstance(value, str) and not _IDENTIFIER.fullmatch(value.strip())


def numbers_in(value: Any) -> list[str]:
    """The words of an address that hold a digit."""
    return [word for word in re.findall(r"[^\W_]+", text_of(value)) if has_digit(word)]


def further_lines(schema: Schema, path: FieldPath) -> list[str]:
    """The keys that the schema has for the next lines of this address."""
    stem = re.fullmatch(r"(.*?)[_ ]?1?", str(path[-1])) if path else None
    later = re.compile(rf"{re.escape(stem[1])}[_ ]?[2-9]") if stem else None
    return sorted({key for key in schema.keys_at(path[:-1]) if later and later.fullmatch(key)})


def _spaced(key: str) -> str:
    return " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", key)).lower()
