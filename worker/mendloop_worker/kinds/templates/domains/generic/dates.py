"""Reads dates as people write them, and judges changes to them."""

import re
from datetime import date, datetime
from functools import lru_cache

from mendloop_worker.kinds.templates.domains.cells import cell_text
from mendloop_worker.kinds.templates.engine.check.blame import FailingValue
from mendloop_worker.kinds.templates.engine.guards.judgement import (
    OK,
    Judgement,
    ValueChange,
)
from mendloop_worker.kinds.templates.engine.values import (
    alphanumerics,
    text_of,
)

_NUMERIC_DATE = re.compile(r"(\d{1,4})([-/.])(\d{1,2})\2(\d{1,4})(?:[T ]\d{1,2}:\d\d.*)?")
_NAMED_DATES = ("%b %d %Y", "%B %d %Y", "%d %b %Y", "%d %B %Y")

ORDERS = ("mdy", "dmy")


def read_date(value: object, order: str | None = None) -> date | None:
    """Read a date. 03/04/2026 gives None unless `order` says which part is the month."""
    return value if isinstance(value, date) else _date(cell_text(value), order)


def judge_date(change: ValueChange) -> Judgement | None:
    """Accept the same day in another layout, with a warning if the source has two readings."""
    days = {day for order in ORDERS if (day := read_date(text_of(change.source), order))}
    numbers = sorted(map(int, re.findall(r"[0-9]{1,9}", text_of(change.value))))
    for day in days:
        starts_with_it = alphanumerics(change.value).startswith(alphanumerics(day.isoformat()))
        if starts_with_it or numbers == sorted((day.year, day.month, day.day)):
            return OK if len(days) == 1 else Judgement("value_changed", "read as a date")
    return None


def ambiguous_date(case: FailingValue) -> str | None:
    """Blame a date that has two readings, unless another row shows the column's order."""
    if _orders_that_fit(case.text) < 2 or read_date(case.text):
        return None
    if any(_orders_that_fit(other.actual) == 1 for other in case.group.examples.values()):
        return None
    return "ambiguous date: say in --hint whether the day or the month comes first"


def _orders_that_fit(value: object) -> int:
    return sum(read_date(value, order) is not None for order in ORDERS)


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
