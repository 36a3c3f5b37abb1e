"""Tells the punctuation that is part of a value, as in `-2.5`, from that which only lays it out."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator

from mendloop_worker.kinds.templates.engine.conventions import MARKS, number_convention, number_in
from mendloop_worker.kinds.templates.engine.field_types import as_words
from mendloop_worker.kinds.templates.engine.guards.judgement import Judgement, ValueChange, held
from mendloop_worker.kinds.templates.engine.hooks import traits_of
from mendloop_worker.kinds.templates.engine.values import text_of

_SAME_MARKS = str.maketrans(
    {"\u2212": "-", "\u2013": "-", "\u2044": "/", "≤": "<=", "≥": ">=", "≈": "~", "±": "+/-"}
)
_SIGN = re.compile(
    r"""
    (?P<minus>
        (?<![\w)\]%-]) - (?=[$€£¥₹]?[.,]?\d)          # -5
        | (?:(?<=\d)|\b[A-Z]{1,3}) - (?=$|[,;])       # 1250- in a ledger, and O-
        | ^\( (?=[$€£¥₹]?[\d.,]+\)$)                  # (1250) in a ledger
        | (?<=\() - (?=\))
    )
    | (?:[<>]=?|~|\+/-) (?=\ ?[-$€£¥₹]?[.,]?\d)       # <5
    | (?<=[\w+(]) \+ (?!\w) | (?<=\d) \+              # A+, C++, (+), 2+1
    | (?<=\b[A-G]) \#                                 # C#
    | (?<=[A-Z\d]) \*+ (?![A-Za-z*])                  # A*, and a card's 4111****1111
    | (?<!\S) [?!] (?=\w)                             # A doubt or a denial: ?sepsis, !hazmat
    | (?<![\w.]) \. (?=\d)                            # .5
    | [%$€£¥₹] (?=\ ?\d) | (?:(?<=\d)|(?<=\d\ )) [%$€£¥₹]
    | [↑↓▲△▼▽\u2200-\u22ff]                           # High, low, and mathematics' operators
    """,
    re.X,
)
_FIGURE = re.compile(r"\d+(?:[\W_]{1,3}\d+)*")
"""Digits, with whatever else than letters stands between them."""
_GROUP = re.compile(r"(\d+)(\D*)")
_NUMBERS = re.compile(
    r"""
    \d+\.\d+ ([^\d.]+\d+\.\d+)*                       # 12.50, 10.5-12.5
    | \d+[ -]\d\d?/\d\d?                              # 12 15/16
    | .*[,;].*                                        # 10,20,30
    """,
    re.X | re.S,
)
_RANGE = re.compile(r"[1-9]\d{0,2} ?[-/] ?[1-9]\d{0,2}|\d+00 ?- ?\d+00")
_SHORT_PAIR = re.compile(r"\d\d?\D+\d\d?")
"""Two numbers, even as an id: the house number 12-14."""
_CODE = re.compile(r"[A-Z]+-?\d+(-[A-Z\d]+)+|([\dA-Fa-f]{2}[:-]){5}[\dA-Fa-f]{2}")
"""A code under any key: a shelf such as B-12-07, or a MAC address."""
_TIME_OR_PADDED = re.compile(r"\d\d:\d\d|0\d+\D+\d+")
_KEY_WITH_A_LAYOUT = re.compile(r"\b(code|icd|diagnosis|exp|expiry|expires|expiration)\b")
_FEWEST_DIGITS_LAID_OUT = 6


def judge_marks(change: ValueChange) -> Judgement | None:
    """Hold a value that has its source's letters and digits, and has lost what they meant."""
    old, new = _plain(change.source), _plain(change.value)
    if lost := _signs(old) - _signs(new):
        return held(f"without the {' and the '.join(lost)} that its cell has")
    kept = {place: gap for place, gap, _ in _gaps(new)}
    for place, gap, figure in _gaps(old):
        if place not in kept:
            if not _only_lays_out(gap, figure, old, change):
                return held("written with its digits run together")
        elif _is_split(gap, figure, kept[place], change):
            return held("written with a number split in two")
        elif kept[place] == "." and gap not in MARKS and _SHORT_PAIR.fullmatch(figure):
            return held("written with two numbers as one decimal")
    return None


def _plain(value: object) -> str:
    return unicodedata.normalize("NFKC", text_of(value)).translate(_SAME_MARKS).strip()


def _signs(text: str) -> Counter[str]:
    return Counter("minus" if each["minus"] else f'"{each[0]}"' for each in _SIGN.finditer(text))


def _gaps(text: str) -> Iterator[tuple[int, str, str]]:
    """What stands between two digits, after how many of the text's digits, and in which figure."""
    place = 0
    for figure in _FIGURE.findall(text):
        for digits, gap in _GROUP.findall(figure):
            place += len(digits)
            if gap:
                yield place, gap, figure


def _is_split(gap: str, figure: str, new_gap: str, change: ValueChange) -> bool:
    """Whether a space stands for a decimal mark or a fraction's stroke."""
    is_one_number = gap in (".", ",", "/") and figure.count(gap) == 1
    return is_one_number and new_gap.isspace() and not isinstance(change.value, list)


def _only_lays_out(gap: str, figure: str, text: str, change: ValueChange) -> bool:
    """Whether the digits on both sides of the gap are one number, or one code."""
    around, traits = change.surroundings, traits_of(change.field_type)
    has_layout = bool(_KEY_WITH_A_LAYOUT.search(as_words(str(around.path[-1:]))))
    is_code = has_layout or traits.is_exact or traits.is_identifier
    if _CODE.fullmatch(text) or (is_code and text[0].isalpha() and " " not in text):
        return True
    marks = number_convention(around.table, around.columns).fitting or MARKS
    if decimal_marks := [mark for mark in marks if number_in(figure, mark) is not None]:
        return gap not in decimal_marks
    if _NUMBERS.fullmatch(figure):
        return False
    if _TIME_OR_PADDED.fullmatch(figure):
        return True
    if is_code:
        return has_layout or not _SHORT_PAIR.fullmatch(text)
    is_long = sum(map(str.isdigit, figure)) >= _FEWEST_DIGITS_LAID_OUT
    return is_long and not _RANGE.fullmatch(figure)
