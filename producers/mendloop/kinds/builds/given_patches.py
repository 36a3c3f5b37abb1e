"""Reads a patch that someone else wrote."""

import re
import tempfile
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mendloop.kinds.builds.patch_faults import faults_of
from mendloop_core.errors import BadInput
from mendloop_core.files import read_bytes
from mendloop_core.git import GitFailed, git
from mendloop_core.patch_series import apply_options

_MAX_BYTES = 16 << 20
_CRLF_HEADER = re.compile(rb"(?m)^(?:diff --git |@@ -\d).*\r$")


def read_patch(file: Path) -> bytes:
    """Undo what editors, mail and shells do to a patch's line ends."""
    patch = read_bytes(file, _MAX_BYTES).removeprefix(BOM_UTF8)
    if not patch.strip():
        raise BadInput(f"{file}: the patch is empty")
    # In a patch to a file with CRLF, git's own lines still end in LF.
    if _CRLF_HEADER.search(patch) and patch.count(b"\n") == patch.count(b"\r\n"):
        patch = patch.replace(b"\r\n", b"\n")
    patch = patch if patch.endswith(b"\n") else patch + b"\n"
    for line, fault in faults_of(patch):
        raise BadInput(f"{file}, line {line}: {fault}")
    if b"\n+++ " not in patch and b"diff --git " not in patch:
        raise BadInput(f"{file}: not a patch. `git diff > FILE` writes one.")
    return patch


def require_well_formed(patch: bytes, file: Path) -> None:
    try:
        git("apply", "--numstat", *apply_options(patch), cwd=Path(file.anchor), stdin=patch)
    except GitFailed as error:
        raise BadInput(f"{file}: {str(error).removeprefix('error: ')}") from None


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
