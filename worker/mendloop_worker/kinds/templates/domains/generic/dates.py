"""Reads dates as people write them."""

import re
from datetime import date, datetime
from functools import lru_cache

from mendloop_worker.kinds.templates.domains.cells import cell_text

_NUMERIC_DATE = re.compile(r"(\d{1,4})([-/.])(\d{1,2})\2(\d{1,4})(?:[T ]\d{1,2}:\d\d.*)?")
_NAMED_DATES = ("%b %d %Y", "%B %d %Y", "%d %b %Y", "%d %B %Y")


def read_date(value: object, order: str | None = None) -> date | None:
    """Read a date. 03/04/2026 gives None unless `order` says which part is the month."""
    return value if isinstance(value, date) else _date(cell_text(value), order)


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
