"""Judges changes to dates, by looking in the cell for each part of the new value."""

import re
from collections import Counter
from datetime import date
from functools import lru_cache

from mendloop_worker.kinds.templates.domains.generic.dates import read_date
from mendloop_worker.kinds.templates.domains.generic.moments import month_names, to_iso_date
from mendloop_worker.kinds.templates.engine.check.blame import FailingValue
from mendloop_worker.kinds.templates.engine.check.table import Table
from mendloop_worker.kinds.templates.engine.conventions import ORDERS, date_convention, day_in
from mendloop_worker.kinds.templates.engine.guards.judgement import (
    OK,
    Judgement,
    ValueChange,
    held,
)
from mendloop_worker.kinds.templates.engine.values import text_of

_ENGLISH_MONTHS = (
    "jan",
    "feb",
    "mar",
    "apr",
    "may",
    "jun",
    "jul",
    "aug",
    "sep",
    "oct",
    "nov",
    "dec",
)
_CLOCK = re.compile(r"(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))?\s*([ap]m)?\s*(.*)", re.I | re.S)
_YEAR = re.compile(r"\d{4}")
_YEAR_FIRST = re.compile(r"(\d{4})[-/.]?(\d\d)[-/.]?(\d\d)T?")


def judge_date(change: ValueChange) -> Judgement | None:
    """Accept the same moment in another layout, and hold any other reading of a date."""
    source = text_of(change.source).strip()
    if source == text_of(change.value) or not _YEAR.search(source):
        return None
    (old, old_time), (new, new_time) = _parts(source), _parts(change.value)
    around = change.surroundings
    days = _days(old, ORDERS, around.table.locale)
    if not days:
        return None
    if is_numeric := any(day_in(old, order) for order in ORDERS):
        orders = date_convention(around.table, around.columns).fitting
        days = _days(old, orders, None)
    written = _days(new, ORDERS, around.table.locale)
    if not written:
        is_same_digits = sorted(filter(str.isdigit, new)) == sorted(filter(str.isdigit, old))
        return held("a date in a layout that cannot be read back") if is_same_digits else None
    if not days & written:
        if is_numeric and not days:
            return held("read from a column whose dates have no one order: see --locale")
        return None if change.is_literal else held("another day")
    if len(days) > 1:
        return held("read in one of two orders, which --locale would settle")
    if old_time != new_time and (new_time or old_time != (0.0, "")):
        return held("given another time or zone" if new_time else "without its time of day")
    return OK if len(written) == 1 else Judgement("value_changed", "read as a date")


def date_cause(case: FailingValue) -> str | None:
    """Why a cell that is a good date fails."""
    if case.group.rule not in ("format", "pattern", "maxLength", "minLength"):
        return None
    table, (day, time) = case.checker.table, _parts(case.text)
    if any(day_in(day, order) for order in ORDERS):
        convention = date_convention(table, tuple(case.columns))
        if not convention.fitting:
            return "some dates have the day first and some the month: --locale says which is right"
        if not convention.is_settled:
            return None if _is_odd_one_out(case) else _AMBIGUOUS
        if not day_in(day, convention.fitting[0]):
            return None
    elif not read_date(to_iso_date(day, None, table.locale)):
        return None
    needs_zone = case.checker.schema.rules_at(case.group.path).get("format") == "date-time"
    if needs_zone and not (time and time[1]):
        return "it names no time zone" if time else "it has no time of day"
    return "a date in another layout"


_AMBIGUOUS = "ambiguous date: say with --locale whether the day or the month comes first"


def ambiguous_date(case: FailingValue) -> str | None:
    """Blame a date with two readings, in a column whose other dates have the year first."""
    days = {day_in(case.text, order) for order in ORDERS} - {None}
    return _AMBIGUOUS if len(days) > 1 and _is_odd_one_out(case) else None


def _is_odd_one_out(case: FailingValue) -> bool:
    return _has_years_first(case.checker.table, tuple(case.columns))


@lru_cache(maxsize=256)
def _has_years_first(table: Table, columns: tuple[str, ...]) -> bool:
    counts = Counter(bool(_YEAR_FIRST.match(text)) for text in table.distinct_texts(columns))
    return counts[True] >= counts[False]


def _parts(value: object) -> tuple[str, tuple[float, str] | None]:
    """The text of the day, and the seconds since midnight with the zone."""
    text = text_of(value).strip()
    clock = _CLOCK.search(text)
    if not clock:
        return text, None
    hour = int(clock[1])
    if clock[4]:
        hour = hour % 12 + (12 if clock[4].lower() == "pm" else 0)
    zone = re.sub(r"^(Z|UTC|GMT)$", "+00", clock[5].upper()).replace(":", "")
    seconds = hour * 3600 + int(clock[2]) * 60 + float(clock[3] or 0)
    return text[: clock.start()].rstrip(", T"), (seconds, zone and zone.ljust(5, "0"))


def _days(text: str, orders: tuple[str, ...], locale: str | None) -> set[date]:
    """Every day that the text may name."""
    if days := {day for order in orders if (day := day_in(text, order))}:
        return days
    found = _YEAR_FIRST.fullmatch(text)
    numbers = list(found.groups()) if found else re.findall(r"[0-9]+", text)
    if len(numbers) == 2:
        names = month_names(locale) if locale else {}
        for word in re.findall(r"[^\W\d_]+", text.casefold()):
            english = word[:3] in _ENGLISH_MONTHS and _ENGLISH_MONTHS.index(word[:3]) + 1
            if month := names.get(word) or english:
                numbers = [max(numbers, key=len), str(month), min(numbers, key=len)]
                break
    if len(numbers) != 3 or len(numbers[0]) != 4 or max(map(len, numbers[1:])) > 2:
        return set()
    try:
        return {date(*map(int, numbers))}
    except ValueError:
        return set()
