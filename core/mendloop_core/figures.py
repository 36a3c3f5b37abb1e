"""Tells whether a float can stand for a number that is written out."""

import re


def is_rounded(figure: str) -> bool:
    """Whether a float would lose digits of a JSON number. `%.17g` only spells a float at length."""
    if len(figure) < 17 or repr(float(figure)) == figure:
        return False
    digits, nearest = _digits_of(figure), float(figure)
    spellings = (repr(nearest), f"{nearest:.{max(len(digits) - 1, 0)}e}")
    return digits not in map(_digits_of, spellings)


def _digits_of(figure: str) -> str:
    return re.sub(r"[eE].*|\D", "", figure).strip("0")
