"""Tells whether a patch's hunks find the same places in a file that has changed since."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import dropwhile, zip_longest
from typing import NamedTuple

from mendloop.kinds.builds.parts import Part

_WORD = re.compile(rb"\w")
_SECTION = re.compile(rb"\[.+\]\s*")
_NO_HEADING = re.compile(
    rb"""\s*(
        [)}\]] | where\s*$    # the end of a heading of several lines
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
        pairs = list(zip_longest(self.old.split(b"\n"), self.new.split(b"\n"), fillvalue=b""))
        changed = list(dropwhile(lambda pair: pair[0] == pair[1], pairs))
        first = next((pair for pair in changed if any(map(bytes.strip, pair))), (b"",))
        context = [line for line, _ in pairs[: len(pairs) - len(changed)]]
        return _headings([*text[:start].split(b"\n"), *context], max(map(_depth, first)))


class Change(NamedTuple):
    """A file as the proof found it, and as it is. A text that is not to be had is empty."""

    edit: Part
    old: bytes
    now: bytes
    is_mended: bool

    @property
    def takes_the_edit(self) -> bool:
        return not self.is_mended and all(
            self._is_the_place(hunk, hunk.old)
            and (hunk.new in self.old or hunk.new not in self.now)
            for hunk in map(Hunk.of, self.edit.hunks)
        )

    @property
    def has_the_edit(self) -> bool:
        """New lines that stood elsewhere at the proof show nothing."""
        return self.is_mended or all(
            self._is_the_place(hunk, hunk.new)
            and hunk.new not in self.old.replace(hunk.old, b"\n\0\n")
            for hunk in map(Hunk.of, self.edit.hunks)
        )

    def _is_the_place(self, hunk: Hunk, side: bytes) -> bool:
        then = hunk.headings_in(self.old, hunk.old)
        is_alike = then is not None and then == hunk.headings_in(self.now, side)
        return is_alike and not self._was_copied(hunk)

    def _was_copied(self, hunk: Hunk) -> bool:
        """Whether several of its lines now stand more often. This needs no heading to be found."""
        added = Counter(self.now.split(b"\n")) - Counter(self.old.split(b"\n"))
        return len(added.keys() & filter(_WORD.search, hunk.old.split(b"\n"))) > 1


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
