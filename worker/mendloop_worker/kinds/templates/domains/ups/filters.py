"""Filters for UPS's phones, dates, weights and services."""

import re
from decimal import ROUND_HALF_UP, Decimal

from mendloop_worker.kinds.templates.domains.cells import cell_text, phone_digits
from mendloop_worker.kinds.templates.domains.generic.dates import read_date

# "1,500" is left alone: it is 1.5 in Berlin and 1500 in Boston.
_NUMBER = re.compile(r"[0-9]*\.?[0-9]+|[0-9]+,(?:[0-9]{1,2}|[0-9]{4,})")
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


def to_ups_phone(value: object) -> object:
    """Keep only the digits of a phone number. One with letters or an extension is unchanged."""
    return phone_digits(value)


def to_ups_date(value: object, order: str | None = None) -> object:
    """Write a date as YYYYMMDD. 03/04/2026 is unchanged unless `order` is "mdy" or "dmy"."""
    if order not in (None, "mdy", "dmy"):
        raise ValueError(f'to_ups_date takes the order "mdy" or "dmy", not {order!r}')
    day = read_date(value, order)
    return f"{day.year:04}{day.month:02}{day.day:02}" if day else value


def convert_weight(value: object, from_unit: object, to_unit: object) -> object:
    """Convert a weight between "g", "kg", "oz" and "lbs"."""
    number = _number(value)
    source, target = (
        _GRAMS.get(cell_text(unit).lower().rstrip("s.")) for unit in (from_unit, to_unit)
    )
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


def lookup_service_code(value: object) -> object:
    """Give the code of a UPS service from its name: "Ground" is "03"."""
    words = re.findall(r"[^\W_]+", cell_text(value).lower().replace("a.m.", "am"))
    return _SERVICES.get(" ".join(words).removeprefix("ups "), value)


def _number(value: object) -> float | None:
    text = cell_text(value)
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None
