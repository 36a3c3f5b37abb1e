"""Finds what git would misread in a patch, or leave out of it, in silence.

A verdict on a part of a change, or on another change, must not pass for one on this change.
"""

import re
from collections.abc import Iterator, Sequence

from mendloop_core.patch_series import Piece, patches_in, pieces_of
from mendloop_core.text import one_line

_PASSED_OVER = {
    rb"diff --(cc|combined) ": "a merge's combined diff. Make it with `git diff BASE`",
    rb"Submodule .+ ([\da-f]{4,}[.]{2,3}[\da-f]{4,}( \(.+\))?:?|contains \w+ content)$": (
        "a summary of a submodule. Make it with `--submodule=short`"
    ),
    rb"(?i:Content-Transfer-Encoding: *(base64|quoted-printable))": (
        "an encoded mail. Take it in with `git am`, and give `git diff BASE`"
    ),
    rb"\x1b\[[\d;]*m(diff|---) ": "colours. Make it with `--color=never`",
}
"""Each sort of change, by how its line starts."""
_PASSED_OVER_OUTSIDE_MESSAGES = _PASSED_OVER | {
    rb"Only in .+: ": "a file that is only named. Make it with `diff -ruN`",
    rb"(Binary files|Symbolic links) .+ differ|File .+ while file ": (
        "a change that `diff` only names. Make it with `git diff --binary`"
    ),
    rb"@@(?! -\d)|\*\*\* (\w+ File: |\d+(,\d+)? \*{4})": (
        "a hunk that is not in the unified format, with line numbers. Make it with `git diff`"
    ),
}
_PLAIN_HEADER = rb"--- .*\n\+\+\+ "
_HUNK = re.compile(
    rb"(?m)^@@ -\d+(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@.*\n"
    rb"((?s:.*?))^(?=[^-+ \\]|%b|-- ?\n|---\n|\Z)" % _PLAIN_HEADER
)
"""Its two counts, and its lines, up to other text, the next file or a mail's signature."""
_NO_CONTENT = re.compile(rb"0+|e69d\w*|473a\w*")
"""The ID of no file, and how those of an empty one start."""


def faults_of(patch: bytes) -> Iterator[tuple[int, str]]:
    """Each with its line."""
    pieces, line = list(pieces_of(patch)), 1
    for piece in pieces:
        if piece.header and _lacks_its_change(piece, is_last=piece is pieces[-1]):
            names = one_line(piece.names.decode(errors="replace"), 200)
            yield line, f'the patch is cut short: no change follows "diff --git {names}"'
        line += piece.header.count(b"\n")
        for start, what in _passed_over(piece):
            yield line + piece.body.count(b"\n", 0, start), f"git cannot apply {what}."
        line += piece.body.count(b"\n")
    if _has_unclear_paths(pieces):
        how = "`git diff --src-prefix=a/ --dst-prefix=b/`"
        yield 1, f"it is not clear whether a path's first folder is a prefix. Make it with {how}."
    is_joined = any(later.pieces[0].header for later in patches_in(patch)[1:])
    if is_joined and any(piece.said(b"copy from") for piece in pieces):
        yield 1, "in joined diffs it is not clear which version a copy is of. Give one diff."


def _lacks_its_change(piece: Piece, *, is_last: bool) -> bool:
    if piece.body.startswith((b"@@", b"GIT binary patch")) or piece.said(b"Binary files"):
        return False
    if ids := piece.said(b"index"):
        old, _, new = ids.partition(b" ")[0].partition(b"..")
        return old != new and not (_NO_CONTENT.fullmatch(old) and _NO_CONTENT.fullmatch(new))
    # Other tools give an empty file no `index` line, as if it were cut before that.
    is_empty = piece.said(b"(?:new|deleted) file mode") and not is_last
    return not (is_empty or piece.said(b"(?:rename|copy) to|new mode"))


def _passed_over(piece: Piece) -> Iterator[tuple[int, str]]:
    """Each with where it starts in the body."""
    sorts = _PASSED_OVER if piece.is_a_message else _PASSED_OVER_OUTSIDE_MESSAGES
    for start, what in sorts.items():
        if found := re.search(rb"(?m)^(?:%b)" % start, piece.body):
            yield found.start(), what
    for hunk in _HUNK.finditer(piece.body):
        if _changes_more_than_it_counts(hunk):
            yield hunk.start(), "a hunk that has more lines than it counts. Make it with `git diff`"


def _changes_more_than_it_counts(hunk: re.Match[bytes]) -> bool:
    old, new = int(hunk[1] or 1), int(hunk[2] or 1)
    for sign in re.findall(rb"(?m)^[-+ ]", hunk[3]):
        if old <= 0 and new <= 0 and sign != b" ":
            return True
        old, new = old - (sign != b"+"), new - (sign != b"-")
    return False


def _has_unclear_paths(pieces: Sequence[Piece]) -> bool:
    """`git diff --no-index --no-prefix a b` gives a new file the same path twice, with `b/`."""
    bare = [piece for piece in pieces if piece.header and not piece.has_prefixes]
    return bool(bare) and (
        len(bare) < sum(bool(piece.header) for piece in pieces)
        or any(piece.file(b"to").startswith((b"a/", b"b/")) for piece in bare)
        or any(re.search(rb"(?m)^%b.*\n@@ -" % _PLAIN_HEADER, piece.body) for piece in pieces)
    )
