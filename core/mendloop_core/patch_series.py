"""Cuts a series of patches into those that `git apply` reads rightly in one call.

In one call it renames, copies and deletes a file as it was before the first patch, and takes the
first folder off every path, even in a diff that was made with `--no-prefix`.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

# No line of a hunk starts with any of these.
_BEFORE_A_PIECE = re.compile(rb"(?m)^(?=diff --git |From |commit )")
_HEADER = b"diff --git "
_SOURCE = re.compile(rb"(?m)^(?:rename|copy) from (.+)$")
_TARGET = re.compile(rb"(?m)^(?:rename|copy) to (.+)$")
_GOES_OR_IS_REPLACED = re.compile(rb"(?m)^(deleted file mode|dissimilarity index) ")


@dataclass
class Patch:
    pieces: list[bytes] = field(default_factory=list)
    has_prefixes: bool = True
    written: set[bytes] = field(default_factory=set)
    has_changes: bool = False

    @property
    def text(self) -> bytes:
        return b"".join(self.pieces)

    @property
    def options(self) -> tuple[str, ...]:
        """For `git apply`."""
        return ("--whitespace=nowarn", *([] if self.has_prefixes else ["-p0"]))


def patches_in(series: bytes) -> list[Patch]:
    """In the order in which they apply. Text with no change in it is left for git to refuse."""
    return [each for each in _cut(series) if each.has_changes] or [Patch([series])]


def _cut(series: bytes) -> Iterator[Patch]:
    patch = Patch()
    for piece in _BEFORE_A_PIECE.split(series):
        is_a_file = piece.startswith(_HEADER)
        if patch.has_changes and not (is_a_file and _goes_with(patch, piece)):
            yield patch
            patch = Patch()
        patch.pieces.append(piece)
        patch.has_changes |= is_a_file or b"\n@@ -" in piece
        if is_a_file:
            patch.has_prefixes = _has_prefixes(piece)
            if not _GOES_OR_IS_REPLACED.search(piece):
                patch.written.add(_file(piece, _TARGET))
    yield patch


def _goes_with(patch: Patch, piece: bytes) -> bool:
    """One diff may copy a file that it writes. Any other use of it is a later diff's."""
    is_later = _file(piece, _SOURCE) in patch.written and b"\ncopy from " not in piece
    return patch.has_prefixes == _has_prefixes(piece) and not is_later


def _file(piece: bytes, side: re.Pattern[bytes]) -> bytes:
    if moved := side.search(piece):
        return moved[1].strip(b'"')
    name = _names(piece)[0].strip(b'"')
    return name.partition(b"/")[2] if _has_prefixes(piece) else name


def _has_prefixes(piece: bytes) -> bool:
    if source := _SOURCE.search(piece):
        return not piece.startswith(_HEADER + source[1] + b" ")
    old, new = _names(piece)
    return old != new


def _names(piece: bytes) -> tuple[bytes, bytes]:
    """Of a file that keeps its name. That may hold spaces, so the header is cut in its middle."""
    both = piece.partition(b"\n")[0].removeprefix(_HEADER)
    return both[: len(both) // 2], both[len(both) // 2 + 1 :]
