"""Cuts a series of patches into those that `git apply` reads rightly in one call.

In one call it renames, copies and deletes a file as it was before the first patch, and takes the
first folder off every path, even in a diff that was made with `--no-prefix`.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

_MESSAGE = re.compile(
    rb"From \S+ +\w{3} \w{3} +\d\d? \d\d:|commit(?: [\da-f]{7,})+(?: \(.*\))? *[\r\n\t]"
)
"""As `git format-patch`, `git log` or a mailbox starts one."""
# No line of a hunk starts with any of these.
_BEFORE_A_PIECE = re.compile(rb"(?m)^(?=diff --git |%b)" % _MESSAGE.pattern)
_HEADER = re.compile(
    rb"(?:diff --git .*\n"
    rb"(?:(?:old|new|deleted|copy|rename|similarity|dissimilarity|index) .*\n)*"
    rb"(?:Binary files .*\n|--- .*\n\+\+\+ .*\n)?)?"
)


class Piece(NamedTuple):
    """One file's part of a git diff, or other text, such as a commit's message."""

    header: bytes
    """Git's lines about the file. Other text has none."""
    body: bytes

    @property
    def is_a_message(self) -> bool:
        return not self.header and bool(_MESSAGE.match(self.body))

    @property
    def names(self) -> bytes:
        """Both, as the first line has them."""
        return self.header.partition(b"\n")[0].removeprefix(b"diff --git ")

    @property
    def has_prefixes(self) -> bool:
        if source := self.said(rb"(?:rename|copy) from"):
            return not self.names.startswith(source + b" ")
        return self.names != self._first_name + b" " + self._first_name

    def file(self, side: bytes) -> bytes:
        """`side` is `from` or `to`."""
        if moved := self.said(rb"(?:rename|copy) " + side):
            return moved.strip(b'"')
        name = self._first_name.strip(b'"')
        return name.partition(b"/")[2] if self.has_prefixes else name

    def said(self, start: bytes) -> bytes | None:
        """The rest of the header's line that starts so."""
        found = re.search(rb"(?m)^(?:%b) (.+)" % start, self.header)
        return found[1] if found else None

    @property
    def _first_name(self) -> bytes:
        """Of a file that keeps its name. That may hold spaces, so the line is cut in its middle."""
        return self.names[: len(self.names) // 2]


@dataclass
class Patch:
    pieces: list[Piece] = field(default_factory=list)
    written: set[bytes] = field(default_factory=set)
    moved_in: set[bytes] = field(default_factory=set)
    gone: set[bytes] = field(default_factory=set)
    has_changes: bool = False

    @property
    def text(self) -> bytes:
        return b"".join(header + body for header, body in self.pieces)

    def add(self, piece: Piece) -> None:
        self.pieces.append(piece)
        self.has_changes |= bool(piece.header) or b"\n@@ -" in piece.body
        if piece.said(b"deleted file mode|rename from"):
            self.gone.add(piece.file(b"from"))
        if piece.said(b"rename to"):
            self.moved_in.add(piece.file(b"to"))
        if piece.header and not piece.said(b"deleted file mode|dissimilarity index"):
            self.written.add(piece.file(b"to"))


def pieces_of(series: bytes) -> Iterator[Piece]:
    for text in _BEFORE_A_PIECE.split(series):
        end = found.end() if (found := _HEADER.match(text)) else 0
        yield Piece(text[:end], text[end:])


def patches_in(series: bytes) -> list[Patch]:
    """In the order in which they apply. Text with no change in it is left for git to refuse."""
    return [each for each in _cut(series) if each.has_changes] or [Patch([Piece(b"", series)])]


def apply_options(series: bytes) -> list[str]:
    styles = {piece.has_prefixes for piece in pieces_of(series) if piece.header}
    return ["--whitespace=nowarn", *(["-p0"] if styles == {False} else [])]


def _cut(series: bytes) -> Iterator[Patch]:
    patch = Patch()
    for piece in pieces_of(series):
        if patch.has_changes and not (piece.header and _goes_with(patch, piece)):
            yield patch
            patch = Patch()
        patch.add(piece)
    yield patch


def _goes_with(patch: Patch, piece: Piece) -> bool:
    """One diff may copy a file that it writes, or with `-B` move it out of another's way.

    Any other use of it is a later diff's. Where joined diffs only look like one, git finds no file.
    """
    source = piece.file(b"from")
    if piece.file(b"to") in patch.written:
        return False
    if source not in patch.written or piece.said(b"copy from"):
        return True
    is_replaced = source in patch.moved_in and source not in patch.gone
    return is_replaced and bool(piece.said(b"rename from"))
