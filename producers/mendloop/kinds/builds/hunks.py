"""Tells whether a patch's hunks find the same places in a file that has changed since."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import takewhile, zip_longest
from typing import NamedTuple

from mendloop.kinds.builds.parts import FilePart
from mendloop_core.caching import cached_property

_WORD = re.compile(rb"\w")
_SECTION = re.compile(rb"\[.+\]\s*")
_NO_HEADING = re.compile(
    rb"""\s*(
        [)}\]] (?!\s*(else|catch|finally)\b) | where\s*$  # the end of a heading of several lines
        | // | /?\* | \#(?!.*\{)  # a comment or a directive, and not a selector of CSS
    )""",
    re.X,
)
_DECLARED = re.compile(rb"\s*(\w+ )*(def|class|func|function|fn) .*?\w(?=[(:])")


class Hunk(NamedTuple):
    old: bytes
    new: bytes
    """Each with the lines around it."""

    @classmethod
    def of(cls, text: bytes) -> "Hunk":
        lines = text.split(b"\n")
        old, new = (
            _joined(line[1:] for line in lines if line.startswith((b" ", sign)))
            for sign in (b"-", b"+")
        )
        return cls(old, new)

    def headings_in(self, text: bytes, side: bytes) -> list[bytes] | None:
        """Those of its first change. None unless this side of it stands in the text just once."""
        if (start := text.find(side)) < 0 or start != text.rfind(side):
            return None
        context, depth = self._first_change()
        return _headings([*text[:start].split(b"\n"), *context], depth)

    def _first_change(self) -> tuple[list[bytes], int]:
        """The lines before it, and how far it is indented."""
        pairs = list(zip_longest(self.old.split(b"\n"), self.new.split(b"\n"), fillvalue=b""))
        context = [old for old, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)]
        filled = (pair for pair in pairs[len(context) :] if any(map(bytes.strip, pair)))
        return context, max(map(_depth, next(filled, (b"",))))


@dataclass(frozen=True)
class ChangedFile:
    """A file as the proof found it, and as it is. A text that is not to be had is empty."""

    edit: FilePart
    old: bytes
    now: bytes
    is_mended: bool

    @cached_property
    def takes_the_edit(self) -> bool:
        if self.is_mended or _has_a_copy(self._hunks, self.old, self.now):
            return False
        return all(
            self._is_the_place(hunk, hunk.old)
            and (hunk.new in self.old or hunk.new not in self.now)
            for hunk in self._hunks
        )

    @property
    def has_the_edit(self) -> bool:
        """Among other changes. New lines that stood elsewhere at the proof show nothing."""
        if self.takes_the_edit:  # What is left when a repeated line goes is there all along.
            return False
        without_it = self.now
        for hunk in self._hunks:
            stood_elsewhere = hunk.new in self.old.replace(hunk.old, b"\n\0\n")
            if stood_elsewhere or not self._is_the_place(hunk, hunk.new):
                return False
            without_it = without_it.replace(hunk.new, hunk.old)
        return not _has_a_copy(self._hunks, self.old, without_it)

    @cached_property
    def _hunks(self) -> list[Hunk]:
        return list(map(Hunk.of, self.edit.hunks))

    def _is_the_place(self, hunk: Hunk, side: bytes) -> bool:
        then = hunk.headings_in(self.old, hunk.old)
        return then is not None and then == hunk.headings_in(self.now, side)


def _has_a_copy(hunks: list[Hunk], old: bytes, now: bytes) -> bool:
    """Whether most lines of a hunk stand more often now, or two that stood only once."""
    before = Counter(old.split(b"\n"))
    added = Counter(now.split(b"\n")) - before
    for hunk in hunks:
        lines = set(filter(_WORD.search, hunk.old.split(b"\n")))
        repeated = [line for line in lines if line in added]
        if 2 * len(repeated) > len(lines) or sum(before[line] == 1 for line in repeated) > 1:
            return True
    return False


def comparable(data: bytes) -> bytes:
    return _joined(data.removesuffix(b"\n").split(b"\n"))


def _joined(lines: Iterable[bytes]) -> bytes:
    """With a break on both sides, so that only whole lines match."""
    return b"\n".join([b"", *(line.removesuffix(b"\r") for line in lines), b""])


def _headings(above: list[bytes], depth: int) -> list[bytes]:
    """Of a function or a class only the name counts, so that it may gain a parameter."""
    found = []
    for line in reversed(above):
        if _depth(line) < depth and _WORD.search(line) and not _NO_HEADING.match(line):
            found.append(name[0] if (name := _DECLARED.match(line)) else line)
            depth = _depth(line)
    return found


def _depth(line: bytes) -> int:
    """The keys of INI and TOML are not indented, and their section is still above them."""
    return -1 if _SECTION.fullmatch(line) else len(line) - len(line.lstrip())
