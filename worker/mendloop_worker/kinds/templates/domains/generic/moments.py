"""Filters that write dates as ISO 8601 does, and times as RFC 3339 does."""

import re
from datetime import date
from functools import cache

from mendloop_worker.kinds.templates.domains.cells import cell_text
from mendloop_worker.kinds.templates.domains.generic.dates import read_date

_TIME = re.compile(
    r"""
    (?:T|,?\s+)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?P<fraction>\.\d+)?)?
    \s*(?P<half>[ap]m)?
    \s*(?:(?P<utc>Z|UTC|GMT)|(?P<hours>[+-]\d\d):?(?P<minutes>\d\d)?)?$
    """,
    re.X | re.I | re.A,
)


def to_iso_date(value: object, order: str | None = None, locale: str | None = None) -> object:
    """Write a date as YYYY-MM-DD. 03/04/2026 needs `order` "mdy" or "dmy"; "März" a `locale`."""
    day = _day(_TIME.sub("", cell_text(value)), order, locale)
    return day.isoformat() if day else value


def to_rfc3339(value: object, order: str | None = None, locale: str | None = None) -> object:
    """Write a time as 2026-03-04T10:00:00+01:00. One that names no offset is unchanged."""
    text = cell_text(value)
    time = _TIME.search(text)
    day = _day(text[: time.start()], order, locale) if time else None
    if not (time and day and (time["utc"] or time["hours"])):
        return value
    hour = int(time["hour"])
    if time["half"]:
        if not 1 <= hour <= 12:
            return value
        hour = hour % 12 + (12 if time["half"].lower() == "pm" else 0)
    zone = "Z" if time["utc"] else f"{time['hours']}:{time['minutes'] or '00'}"
    seconds = f"{time['second'] or '00'}{time['fraction'] or ''}"
    return f"{day.isoformat()}T{hour:02}:{time['minute']}:{seconds}{zone}"


def _day(text: str, order: str | None, locale: str | None) -> date | None:
    if order not in (None, "mdy", "dmy"):
        raise ValueError(f'the order of a date is "mdy" or "dmy", not {order!r}')
    if locale:
        names = month_names(locale)
        months = [names[w] for w in re.findall(r"[^\W\d_]+", text.casefold()) if w in names]
        numbers = sorted(re.findall(r"[0-9]+", text), key=len)
        if len(months) == 1 and len(numbers) == 2 and len(numbers[1]) == 4:
            return read_date(f"{numbers[1]}-{months[0]}-{numbers[0]}")
    return read_date(text, order)


@cache
def month_names(locale: str) -> dict[str, int]:
    from babel.dates import get_month_names

    return {
        name.casefold().rstrip("."): number
        for width in ("abbreviated", "wide")
        for context in ("format", "stand-alone")
        for number, name in get_month_names(width, context, locale.replace("-", "_")).items()
    }
