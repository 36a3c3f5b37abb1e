"""The filters that templates may use beside Jinja's own.

A filter returns a value that it does not know unchanged, so that the check still sees it, and
leaves a blank blank. Each docstring is one line, because the model's prompt lists it.
"""

import inspect
import math
import re
from collections.abc import Callable, Iterator
from datetime import date, datetime
from decimal import ROUND_HALF_UP, Decimal
from functools import lru_cache
from typing import Any

from jinja2 import Undefined

from mendloop_worker.kinds.templates.domains.postal.places import (
    country_code,
    long_code,
    state_code,
)

_ZIP = re.compile(r"([0-9]{3,5})(?:[- ]([0-9]{4}))?")
_LOWEST_ZIP = 501
_ZIP_COUNTRIES = {"US", "PR", "VI", "GU", "AS", "MP"}
_POSTCODE_PUNCTUATION = re.compile(r"[\s.\-\u2010-\u2015]+")
_PHONE = re.compile(r"\s*\(?\+?[0-9\s()./\-\u2010-\u2015]+")
_TRUNK_PREFIX = re.compile(r"^(\s*(?:\+|00)[0-9]{1,3}[\s.-]*)\(0\)")
_NOT_DIGITS = re.compile(r"[^0-9]+")
_NUMERIC_DATE = re.compile(r"(\d{1,4})([-/.])(\d{1,2})\2(\d{1,4})(?:[T ]\d{1,2}:\d\d.*)?")
_NAMED_DATES = ("%b %d %Y", "%B %d %Y", "%d %b %Y", "%d %B %Y")
# "1,500" is left alone: it is 1.5 in Berlin and 1500 in Boston.
_NUMBER = re.compile(r"[0-9]*\.?[0-9]+|[0-9]+,(?:[0-9]{1,2}|[0-9]{4,})")
_PLAIN_NUMBER = re.compile(r"[+-]?(?:0|[1-9][0-9]{0,99})(?:\.[0-9]+|,[0-9]{1,2})?|[+-]?\.[0-9]+")
_BOOLEANS = dict.fromkeys(["true", "yes", "y", "1"], True) | dict.fromkeys(
    ["false", "no", "n", "0"], False
)
_CHOICE_SEPARATORS = re.compile(r"(?<=[^\W\d_])[\s_-]+(?=[^\W_])")
_HONORIFICS = {"mr", "mrs", "ms", "miss", "mx", "dr", "prof"}
_NAME_SUFFIXES = {"jr", "sr", "ii", "iii", "iv", "phd", "md", "esq"}

_GRAMS = {
    name: grams
    for grams, names in {
        1.0: "g gram",
        1000.0: "kg kilo kilogram",
        28.349523125: "oz ounce",
        453.59237: "lb pound",
    }.items()
    for name in names.split()
}
_SERVICES = {
    name: code
    for code, names in {
        "01": "next day air|next day|overnight",
        "02": "2nd day air|2nd day|second day air|second day|2 day|two day",
        "03": "ground",
        "07": "express|worldwide express",
        "08": "expedited|worldwide expedited",
        "11": "standard",
        "12": "3 day select|three day select|3 day|three day",
        "13": "next day air saver",
        "14": "next day air early|next day air early am",
        "17": "worldwide economy ddu",
        "54": "express plus|worldwide express plus",
        "59": "2nd day air am|second day air am",
        "65": "saver|worldwide saver",
        "70": "access point economy",
        "71": "worldwide express freight midday",
        "72": "worldwide economy ddp",
        "96": "worldwide express freight",
    }.items()
    for name in (*names.split("|"), code, code.lstrip("0"))
}


def truncate_address(value: object, width: int = 35) -> object:
    """Cut text to at most `width` characters, at a word. For an address, prefer wrap_address."""
    if not isinstance(value, str) or len(value) <= width:
        return value
    text = value.strip()
    head = text[:width]
    splits_a_word = len(text) > width and not (head[-1:].isspace() or text[width].isspace())
    return head.rsplit(maxsplit=1)[0] if splits_a_word else head.rstrip()


def wrap_address(value: object, width: int = 35) -> list[object]:
    """Split an address into a list of lines of at most `width` characters, losing nothing."""
    if _is_blank(value):
        return []
    if not isinstance(value, str) or (len(value) <= width and "\n" not in value):
        return [value]
    return [*_wrapped(value, width)]


def format_us_zip(value: object, country: object = None) -> object:
    """Restore a ZIP's leading zeros (2134 is 02134). Pass the country if some rows are foreign."""
    if not _is_blank(country) and country_code(str(country)) not in _ZIP_COUNTRIES:
        return value
    match = _ZIP.fullmatch(_text(value))
    if not match or int(match[1]) < _LOWEST_ZIP:
        return value
    if not match[2]:
        return match[1].zfill(5)
    # Three digits and then four is a Japanese postcode.
    return f"{match[1].zfill(5)}-{match[2]}" if len(match[1]) > 3 else value


def compact_postcode(value: object) -> object:
    """Remove the spaces and hyphens of a postcode: 94117-1234 is 941171234."""
    return _POSTCODE_PUNCTUATION.sub("", _text(value)) or value


def to_ups_phone(value: object) -> object:
    """Keep only the digits of a phone number. One with letters or an extension is unchanged."""
    text = _text(value)
    if not _PHONE.fullmatch(text):
        return value
    if "/" in text and all(len(_NOT_DIGITS.sub("", part)) >= 7 for part in text.split("/")):
        return value  # Two numbers.
    if "(0)" in text:  # In "+44 (0)20 ...", the zero is not dialled after the country's code.
        text = _TRUNK_PREFIX.sub(r"\1", text)
    return _NOT_DIGITS.sub("", text) or value


def to_ups_date(value: object, order: str | None = None) -> object:
    """Write a date as YYYYMMDD. 03/04/2026 is unchanged unless `order` is "mdy" or "dmy"."""
    if order not in (None, "mdy", "dmy"):
        raise ValueError(f'to_ups_date takes the order "mdy" or "dmy", not {order!r}')
    day = value if isinstance(value, date) else _date(_text(value), order)
    return f"{day.year:04}{day.month:02}{day.day:02}" if day else value


def convert_weight(value: object, from_unit: object, to_unit: object) -> object:
    """Convert a weight between "g", "kg", "oz" and "lbs"."""
    number = _number(value)
    source, target = (_GRAMS.get(_text(unit).lower().rstrip("s.")) for unit in (from_unit, to_unit))
    if number is None or source is None or target is None:
        return value
    return float(f"{number * source / target:.12g}")


def round_weight(value: object, decimals: int = 1) -> object:
    """Round a weight to `decimals` places, halves up, and never down to zero."""
    number = _number(value)
    if number is None or not 0 <= number < 1e15:
        return value
    step = Decimal(1).scaleb(-decimals)
    rounded = Decimal(str(number)).quantize(step, ROUND_HALF_UP)
    return float(max(rounded, step) if number else rounded)


def split_name(value: object, part: str = "first") -> object:
    """Give the "first" name of a person, or the "last", which is all the rest."""
    if part not in ("first", "last"):
        raise ValueError(f'split_name takes the part "first" or "last", not {part!r}')
    if not isinstance(value, str) or not value.strip():
        return value
    last, _, first = (side.strip() for side in value.partition(","))
    if not first or first.replace(".", "").lower() in _NAME_SUFFIXES:
        words = value.split()
        cut = 2 if len(words) > 2 and words[0].rstrip(".").lower() in _HONORIFICS else 1
        first, last = " ".join(words[:cut]), " ".join(words[cut:])
    return first if part == "first" else last


def lookup_service_code(value: object) -> object:
    """Give the code of a UPS service from its name: "Ground" is "03"."""
    words = re.findall(r"[^\W_]+", _text(value).lower().replace("a.m.", "am"))
    return _SERVICES.get(" ".join(words).removeprefix("ups "), value)


def default_value(value: object, default: object = "") -> object:
    """Give `default` for a blank. Only a default that the schema or the user gives is accepted."""
    return default if _is_blank(value) else value


def to_number(value: object) -> object:
    """Make "12" the number 12. Unlike `int`, it leaves a blank, a word or "02134" unchanged."""
    if not isinstance(value, str) or not _PLAIN_NUMBER.fullmatch(value.strip()):
        return value
    text = _text(value).replace(",", ".")
    if "." not in text:
        return int(text)
    return float(text) if Decimal(repr(float(text))) == Decimal(text) else value


def to_boolean(value: object) -> object:
    """Make "yes", "true" and "1" true, and "no", "false" and "0" false."""
    return _BOOLEANS.get(str(value).strip().lower(), value)


def match_choice(value: object, choices: list[object]) -> object:
    """Give the one of `choices` that differs from the value only in case, spaces or hyphens."""
    wanted = _CHOICE_SEPARATORS.sub("", _text(value)).casefold()
    same = [c for c in choices if _CHOICE_SEPARATORS.sub("", _text(c)).casefold() == wanted]
    return same[0] if wanted and len(same) == 1 else value


def to_country_code(value: object, letters: int = 2) -> object:
    """Give the ISO code of a country, of 2 or 3 letters: Germany is DE, UK is GB."""
    code = country_code(value) if isinstance(value, str) else None
    return (long_code(code) if letters == 3 else code) if code else value


def to_state_code(value: object, country: object = None) -> object:
    """Give the code of a state, province or county: Québec is QC. Pass its country, if known."""
    if not isinstance(value, str):
        return value
    return state_code(value, country if isinstance(country, str) else None) or value


def _is_blank(value: object) -> bool:
    if isinstance(value, str):
        return not value.strip()
    if isinstance(value, float):
        return math.isnan(value)
    return value is None or isinstance(value, Undefined)


def _text(value: object) -> str:
    """Text, or the digits of a whole number, which spreadsheets export as 2134 or as 2134.0."""
    if isinstance(value, str):
        text = value.strip()
    elif isinstance(value, int | float) and not isinstance(value, bool):
        text = str(value)
    else:
        return ""
    return text[:-2] if text.endswith(".0") and text[:-2].isdigit() else text


def _number(value: object) -> float | None:
    text = _text(value)
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def _wrapped(text: str, width: int) -> Iterator[str]:
    """At spaces only: `textwrap` would split a long word, such as a house number, and is slow."""
    for rest in map(str.strip, text.splitlines()):
        while rest:
            end = len(rest) if len(rest) <= width else rest.rfind(" ", 0, width + 1)
            if end < 0:
                end = len(rest.partition(" ")[0])
            yield rest[:end].rstrip()
            rest = rest[end:].lstrip()


@lru_cache(maxsize=4096)
def _date(text: str, order: str | None) -> date | None:
    match = _NUMERIC_DATE.fullmatch(text)
    if not match:
        words = " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text)))
        readings = [(words, layout) for layout in _NAMED_DATES]
    else:
        orders = ["ymd"] if len(match[1]) == 4 else [order] if order else ["mdy", "dmy"]
        layouts = {"ymd": "%Y %m %d", "mdy": "%m %d %Y", "dmy": "%d %m %Y"}
        readings = [(f"{match[1]} {match[3]} {match[4]}", layouts[each]) for each in orders]
    days = {day for reading in readings if (day := _parsed(*reading))}
    return days.pop() if len(days) == 1 else None


def _parsed(text: str, layout: str) -> date | None:
    try:
        return datetime.strptime(text, layout).date()
    except ValueError:
        return None


_FILTERS: tuple[Callable[..., Any], ...] = (
    truncate_address,
    wrap_address,
    format_us_zip,
    compact_postcode,
    to_ups_phone,
    to_ups_date,
    convert_weight,
    round_weight,
    split_name,
    lookup_service_code,
    default_value,
    to_number,
    to_boolean,
    match_choice,
    to_country_code,
    to_state_code,
)
TEMPLATE_FILTERS: dict[str, Callable[..., Any]] = {each.__name__: each for each in _FILTERS}


def describe_filters() -> str:
    """A Markdown list, for a fixer's prompt."""
    lines = []
    for each in _FILTERS:
        parameters = list(inspect.signature(each).parameters.values())[1:]
        listed = ", ".join(str(p.replace(annotation=p.empty)) for p in parameters)
        lines.append(f"- `{each.__name__}{f'({listed})' if listed else ''}`: {each.__doc__}")
    return "\n".join(lines)
