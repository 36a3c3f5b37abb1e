"""Finds how a column writes its numbers and its dates, from all of its cells.

The guards read cells with this module, and no filter does, so a filter's mistake is not repeated.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from datetime import date
from decimal import Decimal
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from mendloop_worker.kinds.templates.engine.check.table import Table

MARKS = (".", ",")
ORDERS = ("mdy", "dmy")

_AMOUNT = re.compile(r"([$€£¥₹]?)\s*([+\-\u2212]?[.,]?[0-9].*?)\s*([^\d.,()\-]{0,12})", re.S)
_NUMBER = re.compile(r"([+-]?)([0-9.,'\u2019\s]{1,120})([eE][+-]?[0-9]{1,2})?")
_NO_DIGIT = re.compile(r"\D")
_LIST = re.compile(r"[-\d.\s]+(,[-\d.\s]+)+")
_DAY_AND_MONTH = re.compile(r"([0-9]{1,2})([-/.])([0-9]{1,2})\2([0-9]{4})(?![0-9])")
_AMOUNT_OR_DATE = re.compile(
    r"""
    -[0-9 .,]+
    | (?![0-9]+\.0$)[0-9 ]+[.,][0-9]{1,3}            # But a spreadsheet writes 2134 as 2134.0
    | [0-9]{1,3}([.,][0-9]{3})+(,[0-9]+|\.[0-9]{1,2}) | [0-9]{1,3}(,[0-9]{3})+(\.[0-9]+)?
    | [0-3]?[0-9][-/.][0-3]?[0-9][-/.](19|20)[0-9]{2} | (19|20)[0-9]{2}-[01][0-9]-[0-3][0-9]
    """,
    re.X,
)


class Convention(NamedTuple):
    fitting: tuple[str, ...]
    """The decimal marks, or the orders, that fit every cell. Empty if the cells disagree."""
    is_settled: bool
    """Some fit, and all of them read every cell alike."""
    is_by_locale: bool = False
    """The cells left it open."""


def split_amount(text: str) -> tuple[str, str]:
    """Separate a number from the sign of its currency or the name of its unit."""
    found = _AMOUNT.fullmatch(text.strip())
    return (found[2], found[1] + found[3]) if found else ("", "")


@lru_cache(maxsize=16)  # The guards read one cell several times.
def number_in(text: str, mark: str) -> Decimal | None:
    """Read a number whose decimal mark is `mark`. Any other sign in it must group thousands."""
    found = _NUMBER.fullmatch(text.strip().replace("\u2212", "-"))
    if not found:
        return None
    whole, has_mark, fraction = found[2].partition(mark)
    first, *groups = _NO_DIGIT.split(whole)
    if groups:
        sizes = [len(group) for group in groups]
        is_grouped = sizes[-1] == 3 and set(sizes[:-1]) in (set(), {3}, {2})  # India groups by two.
        if not (is_grouped and 1 <= len(first) <= 3 and first[0] != "0"):
            return None
    if has_mark and not fraction.isdigit():
        return None
    digits = "".join([first, *groups]) or "0"
    return Decimal(f"{found[1]}{digits}{'.' if has_mark else ''}{fraction}{found[3] or ''}")


def day_in(text: str, order: str) -> date | None:
    """Read a date that starts with its day and its month, in this order."""
    found = _DAY_AND_MONTH.match(text.strip())
    if not found:
        return None
    month, day = (found[1], found[3]) if order == "mdy" else (found[3], found[1])
    try:
        return date(int(found[4]), int(month), int(day))
    except ValueError:
        return None


def is_amount_or_date(text: str) -> bool:
    """Whether its punctuation carries meaning, as that of a phone number or a postcode does not."""
    return bool(_AMOUNT_OR_DATE.fullmatch(text.strip()))


@lru_cache(maxsize=256)
def number_convention(table: Table, columns: tuple[str, ...], *more: str) -> Convention:
    texts = (split_amount(text)[0] for text in chain(table.texts(columns), more))
    preferred = table.locale and _mark_of(table.locale)
    if not any(table.key_of(column) in table.point_columns for column in columns):
        return _convention(texts, MARKS, number_in, preferred)
    # A workbook's own numbers have a point in every locale, and figures typed as text may not.
    if preferred == "," and any(table.point_columns.get(table.key_of(c), True) for c in columns):
        return Convention((), is_settled=False)
    return _convention(
        chain(texts, ["0.5"]), MARKS, number_in, preferred if preferred == "." else None
    )


@lru_cache(maxsize=256)
def date_convention(table: Table, columns: tuple[str, ...], *more: str) -> Convention:
    texts = chain(table.texts(columns), more)
    return _convention(texts, ORDERS, day_in, table.locale and _order_of(table.locale))


@lru_cache(maxsize=256)
def number_filter(table: Table, columns: tuple[str, ...], *more: str) -> str | None:
    """The filter that reads these columns' numbers, or None if their convention is open."""
    convention = number_convention(table, columns, *more)
    if not convention.is_settled:
        return None
    mark = convention.fitting[0]
    texts = (text.strip() for text in chain(table.texts(columns), more))
    is_plain = mark == "." and not any(re.search(r"\d[,'\u2019\seE]|\u2212", t) for t in texts)
    return "to_number" if is_plain else f'parse_number("{mark}")'


@lru_cache(maxsize=256)
def amount_marks(table: Table, columns: tuple[str, ...]) -> tuple[str, ...]:
    """The marks that fit a column, unless a cell such as `1,2,3` shows that it holds lists."""
    lists = (text for text in table.texts(columns) if _LIST.fullmatch(text))
    if any(all(number_in(text, mark) is None for mark in MARKS) for text in lists):
        return ()
    return number_convention(table, columns).fitting


@lru_cache(maxsize=256)
def units_in(table: Table, columns: tuple[str, ...]) -> set[str]:
    return {split_amount(text)[1] for text in table.texts(columns)} - {""}


@lru_cache(maxsize=256)
def has_decimals(table: Table, columns: tuple[str, ...]) -> bool:
    """Whether at least half of the numbers have decimals, other than a spreadsheet's ".0"."""
    marks = number_convention(table, columns).fitting or MARKS

    def with_decimals(texts: Iterable[str]) -> Iterator[bool]:
        numbers = (n for text in texts if (n := number_in(text, marks[0])) is not None)
        return (n != int(n) or int(n.as_tuple().exponent) < -1 for n in numbers)

    if not any(with_decimals(table.texts(columns))):
        return False
    counts = Counter(with_decimals(table.distinct_texts(columns)))
    return counts[True] >= counts[False]


@lru_cache(maxsize=256)
def has_points(table: Table, columns: tuple[str, ...]) -> bool:
    return any("." in text for text in table.texts(columns))


def overturned(
    texts: Callable[[], Iterable[str]], added: Iterable[str], locale: str | None
) -> tuple[str, str] | None:
    """An added cell that would change how a column is read, and one of its `texts` that would."""

    def amount_in(text: str, mark: str) -> Decimal | None:
        return number_in(split_amount(text)[0], mark)

    added = list(added)
    sorts: list[tuple[tuple[str, str], Callable[[str, str], object], str | None]] = [
        (MARKS, amount_in, _mark_of(locale) if locale else "."),
        (ORDERS, day_in, locale and _order_of(locale)),
    ]
    for choices, read, presumed in sorts:
        if not presumed:
            continue
        [other] = set(choices) - {presumed}
        odd = (t for t in added if read(t, presumed) is None and read(t, other) is not None)
        if (cause := next(odd, None)) is None:
            continue
        affected = None
        for text in texts():
            before, after = read(text, presumed), read(text, other)
            if before is None and after is not None:
                break  # The column has always been read that way.
            if before != after and after is not None:
                affected = affected or text
        else:
            if affected:
                return cause, affected
    return None


def _convention(
    texts: Iterable[str],
    choices: tuple[str, str],
    read: Callable[[str, str], object],
    preferred: str | None,
) -> Convention:
    fitting, differ = set(choices), False
    for text in texts:
        readings = {each: value for each in choices if (value := read(text, each)) is not None}
        if readings:
            fitting &= readings.keys()
            differ = differ or len(set(readings.values())) > 1
    if preferred and len(fitting) != 1:
        return Convention((preferred,), is_settled=True, is_by_locale=differ or not fitting)
    is_settled = len(fitting) == 1 or (bool(fitting) and not differ)
    return Convention(tuple(each for each in choices if each in fitting), is_settled)


def _mark_of(locale: str) -> str:
    from babel.numbers import get_decimal_symbol

    return "," if get_decimal_symbol(locale) == "," else "."


def _order_of(locale: str) -> str | None:
    from babel.dates import get_date_format

    pattern = get_date_format("short", locale).pattern
    if pattern.find("y") < pattern.find("d"):
        return None  # It puts the year first, and so says nothing of 03/04/2026.
    return "mdy" if pattern.find("M") < pattern.find("d") else "dmy"
