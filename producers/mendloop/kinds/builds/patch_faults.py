"""Finds what git would misread in a patch, or leave out of it, in silence.

A verdict on a part of a change, or on another change, must not pass for one on this change.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import chain

from mendloop_core.patch_series import Piece, patches_in, pieces_of
from mendloop_core.text import one_line

_PASSED_OVER = {
    rb"diff --(cc|combined) ": "a merge's combined diff. Make it with `git diff BASE`",
    rb"Submodule .+ ([\da-f]{4,}[.]{2,3}[\da-f]{4,}( \([\w ]+\))?:?|contains \w+ content)$": (
        "a summary of a submodule. Make it with `--submodule=short`"
    ),
    rb"(?i:Content-Transfer-Encoding: *(base64|quoted-printable))": (
        "an encoded mail. Take it in with `git am`, and give `git diff BASE`"
    ),
    rb"\x1b\[[\d;]*m(diff|---) ": "colours. Make it with `--color=never`",
    rb".*\0diff --git ": "what follows a NUL. Make it without `-z`",
}
"""Each sort of change, by how its line starts."""
_PASSED_OVER_OUTSIDE_MESSAGES = _PASSED_OVER | {
    rb"Only in .+: |Common subdirectories: ": "what is only named. Make it with `diff -ruN`",
    rb"(Binary files|Symbolic links) .+ differ|File .+ while file ": (
        "a change that `diff` only names. Make it with `git diff --binary`"
    ),
    rb"@@(?! -\d)|\*\*\* (\w+ File: |\d+(,\d+)? \*{4})": (
        "a hunk that is not in the unified format, with line numbers. Make it with `git diff`"
    ),
}
_HUNK = re.compile(
    rb"(?m)^@@ -\d+(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@.*\n((?s:.*?))^(?=[^-+ \\\n]|\Z)"
)
"""Its two counts, and all the lines that could be its own."""
_LINE_OF_A_HUNK = re.compile(rb"(?m)^[-+ \n]")  # An empty one is context too.
_AT_THE_TOP = re.compile(rb"@@ -(0,0 |1 |1,[1-9])")
_INDENTED = re.compile(rb"(?m)^[ \t>]+(?:diff --git |@@ -\d)")
_A_FURTHER_CHANGE = re.compile(rb"(?:[ \\].*\n)*(?!--- .*\n\+\+\+ |--+ ?\n)[-+]")
"""Not the next file's header, a mail's signature or a rule."""
_PLAIN_HEADER = re.compile(
    rb'(?m)^--- "?(/dev/null|[^/\n]*/)?.*\n\+\+\+ "?(/dev/null|[^/\n]*/)?.*\n@@ -'
)
"""With the first folder of each path."""
_FIRST_FOLDER = re.compile(rb'(?:^| )"?([^ /]*/)')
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
    for pattern, what in sorts.items():
        if found := re.search(rb"(?m)^(?:%b)" % pattern, piece.body):
            yield found.start(), what
    gaps = [0]
    for hunk in _HUNK.finditer(piece.body):
        end, has_context = _as_counted(hunk)
        gaps += hunk.start(), end
        if _A_FURTHER_CHANGE.match(piece.body, end):
            yield hunk.start(), "a hunk that has more lines than it counts. Make it with `git diff`"
        if not (has_context or _AT_THE_TOP.match(hunk[0])):  # Git would put it at the file's end.
            yield hunk.start(), "a hunk with no context. Make it with `git diff -U3`"
    for start, end in zip(gaps[::2], [*gaps[1::2], len(piece.body)], strict=True):
        if not piece.is_a_message and (found := _INDENTED.search(piece.body, start, end)):
            yield found.start(), "a diff that is indented or quoted"


def _as_counted(hunk: re.Match[bytes]) -> tuple[int, bool]:
    """Where it ends, and whether it has context."""
    old, new, has_context = int(hunk[1] or 1), int(hunk[2] or 1), False
    for line in _LINE_OF_A_HUNK.finditer(hunk.string, *hunk.span(3)):
        if old <= 0 and new <= 0:
            return line.start(), has_context
        old, new = old - (line[0] != b"+"), new - (line[0] != b"-")
        has_context |= line[0] not in b"+-"
    return hunk.end(), has_context


def _has_unclear_paths(pieces: Sequence[Piece]) -> bool:
    """Only a file that is there before and after shows whether its path has a prefix.

    Even git gives any other the same path twice, with `--no-index --no-prefix old new`.
    """
    files = [piece for piece in pieces if piece.header]
    plain = [folders for piece in pieces for folders in _PLAIN_HEADER.findall(piece.body)]
    bare = [piece for piece in files if not piece.has_prefixes]
    in_doubt = [b"/" in each.names and each.said(b"(?:new|deleted) file mode") for each in bare]
    if bare and len(bare) == len(files):
        return bool(plain) or all(in_doubt)
    shown = {folder for both in plain if b"/dev/null" not in both for folder in both}
    shown.update(*(_FIRST_FOLDER.findall(each.names) for each in files if each.has_prefixes))
    used = set(chain(*plain, *(_FIRST_FOLDER.findall(each.names)[:1] for each in bare)))
    return not all(in_doubt) or not used <= {*shown, b"", b"/dev/null", b"./", b"a/", b"b/"}
