"""How the built-in filters read their input."""

import math
import re

from jinja2 import Undefined

_PHONE = re.compile(r"\s*\(?\+?[0-9\s()./\-\u2010-\u2015]+")
_TRUNK_PREFIX = re.compile(r"^(\s*(?:\+|00)[0-9]{1,3}[\s.-]*)\(0\)")
_NOT_DIGITS = re.compile(r"[^0-9]+")


def is_empty_cell(value: object) -> bool:
    if isinstance(value, str):
        return not value.strip()
    if isinstance(value, float):
        return math.isnan(value)
    return value is None or isinstance(value, Undefined)


def cell_text(value: object) -> str:
    """Read text or a number as trimmed text, without the ".0" that spreadsheets add to 2134."""
    if isinstance(value, str):
        text = value.strip()
    elif isinstance(value, int | float) and not isinstance(value, bool):
        text = str(value)
    else:
        return ""
    return text[:-2] if text.endswith(".0") and text[:-2].isdigit() else text


def phone_digits(value: object) -> object:
    """The digits of one phone number. Anything else is returned as it is."""
    text = cell_text(value)
    if not _PHONE.fullmatch(text):
        return value
    if "/" in text and all(len(_NOT_DIGITS.sub("", part)) >= 7 for part in text.split("/")):
        return value  # Two numbers.
    if "(0)" in text:  # In "+44 (0)20 ...", the zero is not dialled after the country's code.
        text = _TRUNK_PREFIX.sub(r"\1", text)
    return _NOT_DIGITS.sub("", text) or value
