"""Tells the punctuation that is part of a value, as in `-2.5`, from that which only lays it out."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from mendloop_worker.kinds.templates.engine.conventions import (
    MARKS,
    is_amount_or_date,
    number_convention,
    number_in,
)
from mendloop_worker.kinds.templates.engine.field_types import as_words
from mendloop_worker.kinds.templates.engine.guards.judgement import Judgement, ValueChange, held
from mendloop_worker.kinds.templates.engine.hooks import traits_of
from mendloop_worker.kinds.templates.engine.values import text_of

_SAME_MARKS = str.maketrans(
    dict.fromkeys("\u2010\u2012\u2013\u2014\u2015\u2212", "-")
    | dict.fromkeys("\u2019\u2032", "'")
    | {"\u2044": "/", "≤": "<=", "≥": ">=", "≈": "~", "±": "+/-"}
)
_BEFORE_A_RAISED_DIGIT = re.compile(r"(?<=\d)(?=[¼-¾⅐-⅞¹²³⁰⁴-⁹])")
_SIGN = re.compile(
    r"""
    (?P<emphasis> (?<![\w*]) \*+ \w+ \*+ )                       # *NEW* has no sign
    | (?P<minus>
        (?<![\w)\]%-]) - (?=[$€£¥₹]?[.,]?\d) | ^- (?=[$€£¥₹ ]+\d)  # -5
        | (?:(?<=\d)|\b[A-Z]{1,3}) - (?=$|[,;]|\ [A-Z]{3}$)      # 1250- in a ledger, and O-
        | ^[$€£¥₹ ]* \( (?=[$€£¥₹]?[\d., ]+\)\ ?\S{0,3}$)        # (1250) in a ledger
        | (?<=\() - (?=\))
    )
    | (?:[<>]=?|~|\+/-) (?=\ ?[-$€£¥₹]?[.,]?\d)                  # <5
    | (?<=[\w+(]) \+ (?!\w) | (?<=\d) \+                         # A+, C++, (+), 2+1
    | (?<=\b[A-G]) \#                                            # C#
    | (?<=\d) ' (?!\w)                                           # Feet
    | (?<=[A-Z\d]) \*+ (?![A-Za-z*])                             # A*, 4111****1111
    | (?<!\S) [?!] (?=\w)                                        # ?sepsis, !hazmat
    | (?<![\w.]) \. (?=\d)                                       # .5
    | [%$€£¥₹] (?=\ ?\d) | (?:(?<=\d)|(?<=\d\ )) [%$€£¥₹]
    | [↑↓▲△▼▽\u2200-\u22ff]                                      # High, low, and operators
    """,
    re.X,
)
_FIGURE = re.compile(r"\d+(?:[\W_]+\d+)*")
"""Digits, with whatever else than letters stands between them."""
_GROUP = re.compile(r"(\d+)(\D*)")
_NUMBERS = re.compile(
    r"""
    [^.]*\.[^.]*                    # 12.50, 100-250.5
    | \d+\.\d+ ([^\d.]+\d+\.\d+)+   # 10.5-12.5
    | \d+[ -]\d\d?/\d\d?            # 12 15/16
    | .*[,;\u00d7].*                # A list, or a size
    """,
    re.X | re.S,
)
_RANGE = re.compile(
    r"[1-9]\d{0,2} *[-/] *[1-9]\d{0,2}|\d+0 *- *[1-9]\d*0|(19|20)\d\d *- *(19|20)\d\d"
)
_SHORT_PAIR = re.compile(r"\d\d?\D+\d\d?")
"""Two numbers, even as an id: the house number 12-14."""
_TIME_OR_PADDED = re.compile(r"\d\d:\d\d|0\d+\D+\d+|\d\d\D0\d")
_CODE = re.compile(r"[A-Z]+-?\d+(-[A-Z\d]+)+|([\dA-Fa-f]{2}[:-]){5}[\dA-Fa-f]{2}")
"""A code under any key: a shelf such as B-12-07, or a MAC address."""
_KEY_WITH_A_LAYOUT = re.compile(r"\b(code|icd|diagnosis|expiry|expires|expiration)\b")
_FEWEST_DIGITS_LAID_OUT = 6


class _Loss(NamedTuple):
    why: str
    marks: str


def judge_marks(change: ValueChange) -> Judgement | None:
    """Hold a value that has its source's letters and digits, and has lost what they meant."""
    old, new, traits = _plain(change.source), _plain(change.value), traits_of(change.field_type)
    is_no_amount = traits.is_exact and not traits.may_be_quantity
    if is_no_amount and not (is_amount_or_date(old) or old.endswith(".0")):
        return None
    if any(call.result == change.value != call.value for call in change.plugin_calls):
        return None  # A plugin knows its own data.
    if not (losses := [*_lost_signs(old, new), *_changed_numbers(old, new, change)]):
        return None
    marks = sorted({mark for loss in losses for mark in loss.marks})
    return held(losses[0].why)._replace(about="".join(marks), is_of_marks=True)


def _plain(value: object) -> str:
    text = _BEFORE_A_RAISED_DIGIT.sub(" ", text_of(value))
    return unicodedata.normalize("NFKC", text).translate(_SAME_MARKS).strip()


def _lost_signs(old: str, new: str) -> Iterator[_Loss]:
    """A sign that only has other neighbours now, as in a list that was split, is not lost."""
    for sign in _signs(old) - _signs(new):
        if sum(map(new.count, sign)) < sum(map(old.count, sign)):
            name = "minus" if sign == "-(" else f'"{sign}"'
            yield _Loss(f"without the {name} that its cell has", sign)


def _signs(text: str) -> Counter[str]:
    """A minus is counted under both of the marks that can stand for it."""
    found = (each for each in _SIGN.finditer(text) if not each["emphasis"])
    return Counter("-(" if each["minus"] else each[0] for each in found)


def _changed_numbers(old: str, new: str, change: ValueChange) -> Iterator[_Loss]:
    around, traits = change.surroundings, traits_of(change.field_type)
    has_layout = bool(_KEY_WITH_A_LAYOUT.search(as_words(str(around.path[-1:]))))
    is_code = has_layout or traits.is_exact or traits.is_identifier
    if _CODE.fullmatch(old) or (is_code and old[0].isalpha() and " " not in old):
        return
    is_code = is_code and (has_layout or not _SHORT_PAIR.fullmatch(old))
    new_gaps = {place: gap for _, gaps in _figures(new) for place, gap in gaps.items()}
    for figure, gaps in _figures(old):
        changed = {(gap, new_gaps.get(place, "")) for place, gap in gaps.items()}
        changed = {(gap, new_gap) for gap, new_gap in changed if gap != new_gap}
        if not changed:
            continue
        marks = number_convention(around.table, around.columns).fitting or MARKS
        if decimal_marks := [mark for mark in marks if number_in(figure, mark) is not None]:
            changed = {pair for pair in changed if pair[0] in decimal_marks}
        elif _is_laid_out(figure, is_code=is_code):
            continue
        for gap, new_gap in sorted(changed):
            if why := _misread(figure, gap, new_gap, in_list=isinstance(change.value, list)):
                yield _Loss(why, gap)


def _figures(text: str) -> Iterator[tuple[str, dict[int, str]]]:
    """Each figure with its gaps, by how many of the text's digits stand before them."""
    place = 0
    for figure in _FIGURE.findall(text):
        gaps = {}
        for digits, gap in _GROUP.findall(figure):
            place += len(digits)
            if gap:
                gaps[place] = gap
        yield figure, gaps


def _is_laid_out(figure: str, *, is_code: bool) -> bool:
    """Whether its groups of digits make one code or one time, and are not numbers each."""
    if _NUMBERS.fullmatch(figure):
        return False
    is_long = sum(map(str.isdigit, figure)) >= _FEWEST_DIGITS_LAID_OUT
    is_time = bool(_TIME_OR_PADDED.fullmatch(figure))
    return is_code or is_time or (is_long and not _RANGE.fullmatch(figure))


def _misread(figure: str, gap: str, new_gap: str, *, in_list: bool) -> str | None:
    """How numbers would be misread with another gap between their digits."""
    if not new_gap:
        return "written with its digits run together"
    if in_list or figure.count(gap) > 1:
        return None
    if gap in (*MARKS, "/") and new_gap in (" ", "-"):
        return "written with a number split in two"
    if gap in (":", "/", "-") and new_gap in MARKS:
        return "written with two numbers as one decimal"
    return None
