"""Reads a patch that someone else wrote."""

import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mendloop_core.errors import BadInput
from mendloop_core.files import read_bytes
from mendloop_core.git import BEFORE_A_FILE, GitFailed, git
from mendloop_core.patch_series import patches_in
from mendloop_core.text import one_line

_MAX_BYTES = 16 << 20
_CRLF_HEADER = re.compile(rb"(?m)^(?:diff --git |@@ -\d).*\r$")
_PASSED_OVER = {
    rb"diff --(cc|combined) ": "a merge's combined diff. Make it with `git diff BASE`",
    rb"Submodule .+ (\w+[.]{2,3}\w+|contains \w+ content)": (
        "a summary of a submodule. Make it with `--submodule=short`"
    ),
    rb"(?i:Content-Transfer-Encoding: *(base64|quoted-printable))": (
        "an encoded mail. Take it in with `git am`, and give `git diff BASE`"
    ),
    rb"\x1b\[[\d;]*m(diff|---) ": "colours. Make it with `--color=never`",
}
"""Each sort of change that git would leave out in silence, by how its line starts."""
_PASSED_OVER_IN_DIFF = {
    rb"Only in .+: ": "a file that is only named. Make it with `diff -ruN`",
    rb"(Binary files|Symbolic links) .+ differ|File .+ while file ": (
        "a change that `diff` only names. Make it with `git diff --binary`"
    ),
}
"""The same for `diff -r`. In what git writes, such a line would be part of a commit's message."""
_HAS_CONTENT = re.compile(rb"(?m)^(@@ -|GIT binary patch|Binary files )")
_EMPTY_FILE = re.compile(rb"(?m)^index (0+[.][.](e69d|473a)|(e69d|473a)\w*[.][.]0+$)")
"""One that is added or removed. Those two are how its IDs start."""
_MOVE_OR_MODE = re.compile(rb"(?m)^((rename|copy) to|new mode) ")


def read_patch(file: Path) -> bytes:
    """Undo what editors, mail and shells do to a patch's line ends."""
    patch = read_bytes(file, _MAX_BYTES)
    if not patch.strip():
        raise BadInput(f"{file}: the patch is empty")
    _require_whole(patch, file)
    if b"\n+++ " not in patch and b"diff --git " not in patch:
        raise BadInput(f"{file}: not a patch. `git diff > FILE` writes one.")
    # In a patch to a file with CRLF, git's own lines still end in LF.
    if _CRLF_HEADER.search(patch) and patch.count(b"\n") == patch.count(b"\r\n"):
        patch = patch.replace(b"\r\n", b"\n")
    return patch if patch.endswith(b"\n") else patch + b"\n"


def require_well_formed(patch: bytes, file: Path) -> None:
    try:
        for options, text in _by_options(patch).items():
            git("apply", "--numstat", *options, cwd=Path(file.anchor), stdin=b"".join(text))
    except GitFailed as error:
        raise BadInput(f"{file}: {str(error).removeprefix('error: ')}") from None


def _by_options(series: bytes) -> dict[tuple[str, ...], list[bytes]]:
    """Git can read a long series in one call, though it cannot apply it so."""
    texts = defaultdict(list)
    for patch in patches_in(series):
        texts[patch.options].append(patch.text)
    return texts


def _require_whole(patch: bytes, file: Path) -> None:
    """A verdict on a part of a change must not pass for one on all of it."""
    parts = BEFORE_A_FILE.split(patch)[1:]
    for start, what in (_PASSED_OVER | ({} if parts else _PASSED_OVER_IN_DIFF)).items():
        if found := re.search(rb"(?m)^(?:%b)" % start, patch):
            line = patch.count(b"\n", 0, found.start()) + 1
            raise BadInput(f"{file}, line {line}: git cannot apply {what}.")
    for part in parts:
        only_moves = _MOVE_OR_MODE.search(part) and b"\nindex " not in part
        if not (only_moves or _EMPTY_FILE.search(part) or _HAS_CONTENT.search(part)):
            header = one_line(part.partition(b"\n")[0].decode(errors="replace"), 200)
            raise BadInput(f'{file}: the patch is cut short: no change follows "{header}"')


@contextmanager
def patch_file(patch: bytes | Path | None, source: str) -> Iterator[Path | None]:
    """A job takes its patch from a file, so one that comes from another `source` is put in one."""
    if not isinstance(patch, bytes):
        yield patch
        return
    with tempfile.TemporaryDirectory(prefix="mendloop-") as folder:
        (file := Path(folder, source)).write_bytes(patch)
        try:
            yield file
        except BadInput as error:
            raise BadInput(str(error).replace(str(file), source)) from None
