"""Tells whether a patch's hunks find the same places in a file that has changed since."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from mendloop_core.git import BEFORE_A_FILE

_HUNK_HEADER = re.compile(rb"(?m)^@@ .*\n")
_BLOBS = re.compile(rb"(?m)^index (?!0+\.)(\w+)\.\.(?!0+\b)(\w+)(?: 100\d+)?$")


class Edit(NamedTuple):
    """To a text file that stays. Git compares the whole of a binary or a deleted one."""

    name: Path
    before: str
    after: str
    """The starts of the two blobs' IDs."""
    hunks: list[tuple[bytes, bytes]]
    """The old and the new lines of each, with those around them."""


class Change(NamedTuple):
    """A file as the proof found it, and as it is. A text that is not to be had is empty."""

    edit: Edit
    old: bytes
    now: bytes
    is_mended: bool

    @property
    def takes_the_edit(self) -> bool:
        return not self.is_mended and all(
            self._is_the_place(old, old) and (new in self.old or new not in self.now)
            for old, new in self.edit.hunks
        )

    @property
    def has_the_edit(self) -> bool:
        return self.is_mended or all(self._is_the_place(*hunk) for hunk in self.edit.hunks)

    def _is_the_place(self, then: bytes, now: bytes) -> bool:
        place = _place(then, self.old)
        return place is not None and place == _place(now, self.now)


def edits_in(patch: bytes, names: list[Path]) -> Iterator[Edit]:
    for name, part in zip(names, BEFORE_A_FILE.split(patch)[1:], strict=False):
        header, *hunks = _HUNK_HEADER.split(part)
        if hunks and (blobs := _BLOBS.search(header)) and b"\nsimilarity index " not in header:
            sides = [(_side(hunk, b"-"), _side(hunk, b"+")) for hunk in hunks]
            yield Edit(name, blobs[1].decode(), blobs[2].decode(), sides)


def comparable(data: bytes) -> bytes:
    return _joined(data.removesuffix(b"\n").split(b"\n"))


def _side(hunk: bytes, sign: bytes) -> bytes:
    return _joined(line[1:] for line in hunk.split(b"\n") if line.startswith((b" ", sign)))


def _joined(lines: Iterable[bytes]) -> bytes:
    """With a break on both sides, so that only whole lines match."""
    return b"\n".join([b"", *(line.removesuffix(b"\r") for line in lines), b""])


def _place(lines: bytes, text: bytes) -> list[bytes] | None:
    """The heads of the blocks that the lines are in. None unless they stand exactly once."""
    if (start := text.find(lines)) < 0 or start != text.rfind(lines):
        return None
    heads, depth = [], _depth(next(filter(bytes.strip, lines.split(b"\n")), b""))
    for line in reversed(text[:start].split(b"\n")):
        if _depth(line) < depth and re.search(rb"\w", line) and not line.lstrip().startswith(b")"):
            heads.append(line)
            depth = _depth(line)
    return heads


def _depth(line: bytes) -> int:
    return len(line) - len(line.lstrip())
