"""Tells a table's header from a title above it and from the rows below."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from mendloop_core.columns import fold_column_name

Line = tuple[int, list[str]]
"""A line's number in the file, and its cells."""

_CONVINCING = 3
"""A row of data does not hold this many of the template's names by chance."""
_KEYWORDS = frozenset(
    {"if", "elif", "else", "endif", "for", "in", "endfor", "and", "or", "not", "is", "set", "row"}
    | {"true", "false", "none", ""}
)
_KEY = re.compile(r"""(?:\w\[|\.get\(|attribute=)\s*(["'])(.*?)\1""")
_NO_NAME = re.compile(r""""[^"]*"|'[^']*'|\|\s*\w+|\w+\(|\b\d+\b""")
"""A constant, a filter or a call."""


def header_among(head: Sequence[Line], template: str) -> int:
    """Return the index of the header.

    It is the first line, if that is plain. Otherwise it is the first line that has most of the
    template's names, or else the first wide line.
    """
    widths = [width_of(cells) for _, cells in head]
    known = [known_names(cells, template) for _, cells in head]
    best = known.index(max(known))
    if widths[0] == max(widths) and _is_plain(head) and (known[0] or known[best] < _CONVINCING):
        return 0
    wide = next(at for at, width in enumerate(widths) if 2 * width > max(widths))
    # Data can hold one of the template's names, so a later line has to do clearly better.
    is_untried = not known[wide] and max(widths) <= 2
    clearly = known[best] > known[wide] + 1 or is_untried or best < wide
    return best if known[best] > known[wide] and clearly else wide


def known_names(cells: Iterable[str], template: str) -> int:
    """Count the cells that the template may read as columns."""
    return len(_names_in(template) & set(map(fold_column_name, cells)))


def is_units(cells: Iterable[str]) -> bool:
    """Whether a line holds nothing but the likes of `(kg)`, `[EUR]` and a dash."""
    return all(re.fullmatch(r"([(\[]\D+[)\]]|-+)?", cell.strip()) for cell in cells)


def width_of(cells: Iterable[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _is_plain(head: Sequence[Line]) -> bool:
    """Whether the first line is a row of names, with nothing of a title about it."""
    number, cells = head[0]
    names = [cell for cell in cells if cell.strip()]
    is_set_apart = len(head) > 1 and head[1][0] > number + 1 + "".join(cells).count("\n")
    is_sentence = any(name.startswith(" ") or name.endswith(":") for name in names)
    are_words = all(any(map(str.isalpha, name)) for name in names)
    return len(names) > 1 and are_words and not (is_set_apart or is_sentence)


@lru_cache(maxsize=1)
def _names_in(template: str) -> frozenset[str]:
    tags = " ".join(re.findall(r"\{[{%](.*?)[}%]\}", template, re.S))
    keys = {fold_column_name(key) for _, key in _KEY.findall(tags)}
    words = set(map(fold_column_name, re.findall(r"\w+", _NO_NAME.sub(" ", tags))))
    return frozenset((keys - {""}) | (words - _KEYWORDS))
