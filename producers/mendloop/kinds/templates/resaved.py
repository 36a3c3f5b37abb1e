"""Tells what a spreadsheet does to a cell that nobody touched from what a person types."""

import calendar
import math
import re
import unicodedata
from contextlib import suppress
from datetime import date
from decimal import Decimal
from enum import Enum, auto
from typing import NamedTuple


class Change(Enum):
    """What a spreadsheet may have done to a cell."""

    GARBLED = auto()
    """Nobody types it: `Łódź` as `?ód?`."""
    LOSS = auto()
    """Usual, and the value is no longer the same: `02134` as `2134`."""
    RESPELLING = auto()
    """Usual, and the value is the same: `1.50` as `1.5`."""
    TIDYING = auto()
    """As likely a person's, and the value is the same: `1,5` as `1.5`."""
    GUESS = auto()
    """As likely a person's, and the value may be another: `1.500` as `1500`."""


class Form(Enum):
    """How a file was saved."""

    WORKBOOK = auto()
    UNICODE = auto()
    CODE_PAGE = auto()


_EXCEL_DIGITS = 15
_EXCEL_CHARACTERS = 32_000
_DAY_ZERO = date(1899, 12, 30)
_ERROR = re.compile(r"#(NAME\?|VALUE!|REF!|NUM!|DIV/0!|##+)")
_CODE_PAGES = (
    *("utf-8", "mac_roman", "cp437", "cp850", "cp1250", "cp1251", "cp1253", "cp1254"),
    *("cp1255", "cp1256", "cp1257", "cp932", "cp936", "cp949", "cp950"),
)
_GENERAL = re.compile(r"-?(0|[1-9]\d*)([.,]\d*[1-9])?")
"""A number as a spreadsheet writes it when the cell has no format."""
_EXPONENT = re.compile(r"-?\d(?:[.,](\d+))?[Ee][+-]\d{1,3}")
_WHOLE_AS_FLOAT = re.compile(r"(-?\d+)[.,]0")
"""A data frame writes the whole numbers of a column so, once one of its cells is blank."""
_UNITS = re.compile(r"[$€£¥%]")
_MONTHS = {
    name.lower(): number
    for names in (calendar.month_abbr, calendar.month_name)
    for number, name in enumerate(names)
} | {"sept": 9, "mrz": 3, "mär": 3, "mai": 5, "okt": 10, "dez": 12}
_TRUTH_VALUES = {
    "true": ("true", "TRUE", "WAHR", "VRAI", "VERDADERO", "VERDADEIRO", "VERO", "WAAR", "PRAWDA"),
    "false": ("false", "FALSE", "FALSCH", "FAUX", "FALSO", "ONWAAR", "FAŁSZ"),
}
_SPLIT_SECOND = re.compile(r"\d:(\d\d):\d\d[.,]\d+$")
"""Of such a time, Excel saves only the minutes, the seconds and a tenth."""
_TIME = re.compile(r"(?:^|[ T])(\d\d?):(\d\d)(?::(\d\d)(?:\.\d+)?)? ?([AP]M)?$", re.I)


def change_of(old: str, new: str, form: Form) -> Change | None:
    """For two texts that differ. None if only a person would have changed it so."""
    if _is_garbled(old, new) or (len(new) > _EXCEL_CHARACTERS and old.startswith(new)):
        return Change.GARBLED
    if (time := _SPLIT_SECOND.search(old)) and re.fullmatch(rf"{time[1]}:\d\d[.,]\d", new):
        return Change.GARBLED
    if _ERROR.fullmatch(new):
        return Change.GARBLED if old.startswith(("=", "+", "-", "@")) else Change.GUESS
    if (
        old.splitlines() == new.splitlines()
        or old == f"'{new}"
        or new in _TRUTH_VALUES.get(old.lower(), ())
        or (form is Form.CODE_PAGE and _has_stand_ins(old, new))
    ):
        return Change.RESPELLING
    if change := _of_number(old.strip(), new, form) or _of_date(old.strip(), new, form):
        return change
    if old.strip() == new:
        return Change.TIDYING
    # What was typed may have been spoilt in its turn.
    is_spoilt = re.fullmatch(r"\d[.,]\d+E\+\d\d", new) or (
        gains_marks(old, new) and not old.isascii()
    )
    return Change.GUESS if is_spoilt else None


def _is_garbled(old: str, new: str) -> bool:
    """Whether `old` was saved in an encoding that lacks its letters, or that was misread."""
    return (gains_marks(old, new) and _has_stand_ins(old, new)) or bool(code_pages(old, new))


def gains_marks(old: str, new: str) -> bool:
    """A code page has a question mark for each letter that it lacks."""
    return new.count("?") > old.count("?")


def code_pages(old: str, new: str) -> list[str]:
    """The encodings in which `old` may have been saved, if it was misread as Windows-1252."""
    if old.isascii() or _has_stand_ins(old, new):
        return []
    return [page for page in _CODE_PAGES if misread(old, page) == new]


def misread(text: str, page: str) -> str:
    return text.encode(page, "replace").decode("cp1252", "replace")


def _has_stand_ins(old: str, new: str) -> bool:
    """Whether they differ only by ? for a letter, or by L for an Ł that Windows-1252 lacks."""

    def stands_in(a: str, b: str) -> bool:
        name = unicodedata.name(a, "").split()
        is_plainer = name[:1] == ["LATIN"] and b.upper() in name and misread(a, "cp1252") != a
        return is_plainer or (b == "?" and not a.isascii())

    # Windows counts an emoji as two letters.
    return not old.isascii() and any(
        len(text) == len(new)
        and all(a == b or stands_in(a, b) for a, b in zip(text, new, strict=True))
        for text in (old, re.sub("[\U00010000-\U0010ffff]", "\ufffd\ufffd", old))
    )


def _of_number(old: str, new: str, form: Form) -> Change | None:
    before, after = _readings(old), _readings(new)
    if not (before and after):
        return None
    whole = _WHOLE_AS_FLOAT.fullmatch(new)
    if whole and before & after and not _WHOLE_AS_FLOAT.fullmatch(old):
        return Change.RESPELLING if old == whole[1] else _of_number(old, whole[1], form)
    if not before & after and any(after & _as_a_float(each) for each in before):
        return Change.LOSS
    if found := _EXPONENT.fullmatch(new):
        if before & after:
            return Change.LOSS
        shown = 10.0 ** -len(found[1] or "")
        is_near = any(math.isclose(a, b, rel_tol=shown) for a in before for b in after)
        return Change.GARBLED if is_near and found[1] else None
    if old.lstrip("+").isdecimal() and new.isdecimal() and _loses_digits(old.lstrip("+"), new):
        return Change.LOSS
    if not any(a == b or _is_rounded(a, b, new) for a in before for b in after):
        return None
    if not _GENERAL.fullmatch(new):
        # A spreadsheet pads only a figure that came with a format, which it keeps.
        has_format = _UNITS.search(old) or re.search(r"\(|\d[.,]\d{3}[.,]", old)
        return (
            Change.RESPELLING if has_format and _UNITS.findall(old) == _UNITS.findall(new) else None
        )
    # A workbook keeps only the value. In CSV a spreadsheet keeps the unit and the decimal mark.
    is_workbook = form is Form.WORKBOOK
    if len(before) > 1:  # As `1.500`, which is one and a half or fifteen hundred.
        return Change.LOSS if is_workbook or old.rstrip("0").rstrip(".,") == new else Change.GUESS
    is_retyped = _UNITS.search(old) or old.replace(",", ".") == new.replace(",", ".")
    return Change.TIDYING if is_retyped and not is_workbook else Change.RESPELLING


def _as_a_float(number: Decimal) -> set[Decimal]:
    """The nearest float, in its shortest and its exact spelling."""
    return {Decimal(repr(float(number))), Decimal(float(number))}


def _loses_digits(old: str, new: str) -> bool:
    digits = old.lstrip("0") or "0"
    kept, rest = digits[: _EXCEL_DIGITS - 1], new[_EXCEL_DIGITS:]
    is_cut = len(new) == len(digits) and new.startswith(kept) and set(rest) == {"0"}
    return old != new and (new == digits or is_cut)


def _is_rounded(old: Decimal, new: Decimal, shown: str) -> bool:
    """A long fraction is saved with the ten or so digits that a column shows."""
    places = int(new.as_tuple().exponent)
    is_near = len(shown) >= 10 and abs(old - new) <= Decimal(5).scaleb(places - 1)
    is_shorter = int(old.as_tuple().exponent) < places
    return is_shorter and (is_near or math.isclose(old, new, rel_tol=1e-12))


def _readings(text: str) -> set[Decimal]:
    """What a figure is worth with a decimal point, and with a decimal comma."""
    figure = re.sub(r"^\((.*)\)$", r"-\1", re.sub(r"\s", "", _UNITS.sub("", text, count=1)))
    if re.search(r"\d\s+\d", text) and not re.fullmatch(r"-?\d{1,3}(\s\d{3})+,\d+", text):
        return set()
    values = {
        Decimal(figure.replace(group, "").replace(mark, "."))
        for mark, group in (".,", ",.")
        if re.fullmatch(
            rf"[+-]?((\d{{1,40}}|[1-9]\d{{0,2}}(\{group}\d{{3}})+)(\{mark}\d*)?|\{mark}\d+)"
            r"([Ee][+-]?\d{1,3})?",
            figure,
        )
    }
    return {value / 100 for value in values} if "%" in text else values


class _Date(NamedTuple):
    parts: list[int]
    """Without the year if there are three, and in the order in which they stand."""
    year: int | None
    is_year_first: bool
    has_month_name: bool
    minute: int
    second: int | None


def date_order(old: str, new: str) -> tuple[bool, bool] | None:
    """Whether a date had its year first, and whether its day and month have changed places."""
    before, after = _date(old.strip()), _date(new)
    if not (before and after and before.year and len(set(before.parts)) == 2):
        return None
    if before.has_month_name or after.has_month_name or before.is_year_first == after.is_year_first:
        return None
    return before.is_year_first, before.parts != after.parts


def _of_date(old: str, new: str, form: Form) -> Change | None:
    with suppress(ValueError):
        if "-" in old and new == str((date.fromisoformat(old) - _DAY_ZERO).days):
            return Change.LOSS
    before, after = _date(old), _date(new)
    if not (before and after) or before.minute != after.minute:
        return None
    if after.second not in (None, before.second or 0):
        return None
    if before.parts and before.year is None:  # As `1-2`, which need not be a date at all.
        numbers = {part % 100 for part in (*after.parts, after.year) if part}
        if not {part % 100 for part in before.parts} <= numbers:
            return None
        if after.has_month_name or (after.year and form is Form.WORKBOOK):
            return Change.LOSS
        return Change.GUESS if after.year else None
    if not _is_same_day(before, after):
        return None
    if after.is_year_first and not before.is_year_first:
        if form is not Form.WORKBOOK:
            return Change.TIDYING
        if not before.has_month_name and len({part for part in before.parts if part <= 12}) == 2:
            return Change.LOSS  # It has chosen which is the month.
    return Change.RESPELLING


def _is_same_day(a: _Date, b: _Date) -> bool:
    """A spreadsheet reads and writes in one order, so a swap within one layout is a person's."""
    years = (a.year or 0, b.year or 0)
    if years[0] != years[1] and (min(years) >= 100 or years[0] % 100 != years[1] % 100):
        return False
    may_swap = a.is_year_first != b.is_year_first or a.has_month_name != b.has_month_name
    return a.parts == b.parts or (may_swap and a.parts == b.parts[::-1])


def _date(text: str) -> _Date | None:
    """A date, a time or both. A month's name comes first among the parts."""
    minute, second = 0, None
    if time := _TIME.search(text):
        hour = int(time[1]) % 12 + 12 * (time[4].upper() == "PM") if time[4] else int(time[1])
        minute, second = hour * 60 + int(time[2]), int(time[3]) if time[3] else None
        if not (text := text[: time.start()]):
            return _Date([], None, False, False, minute, second)
    words = re.findall(r"\d+|[^-/., \d]+", text.lower())
    if len(words) not in (2, 3) or not all(
        w in _MONTHS or re.fullmatch(r"\d{1,4}", w) for w in words
    ):
        return None
    is_year_first = len(words[0]) == 4 and words[0].isdecimal()
    year = words.pop(0 if is_year_first else -1) if len(words) == 3 else None
    if year and not year.isdecimal():
        return None
    parts = [_MONTHS.get(word) or int(word) for word in sorted(words, key=str.isdecimal)]
    if not 1 <= min(parts) <= 12 or (year and max(parts) > 31):
        return None
    has_name = any(word in _MONTHS for word in words)
    return _Date(parts, int(year) if year else None, is_year_first, has_name, minute, second)
