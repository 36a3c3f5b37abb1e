"""Reads a job's patch a file at a time. It has no renames: the worker writes none."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from mendloop_core.git import BEFORE_A_FILE, git

_HUNK_HEADER = re.compile(rb"(?m)^@@ .*\n")
_BLOBS = re.compile(rb"(?m)^index (\w+)\.\.(\w+)")
_LINK_OR_SUBMODULE = re.compile(rb"(?m)^(index \S+|\w+ file mode) 1[26]0000$")
_NEW_MODE = re.compile(rb"(?m)^new (?:mode 100(644|755)|file mode 100(755))$")


class FilePart(NamedTuple):
    name: Path
    text: bytes
    before: str
    after: str
    """The starts of the two blobs' IDs. Empty on a side that has no plain file."""
    is_program: bool | None
    """None unless the patch changes the file's mode, or adds a program."""

    @property
    def is_an_edit(self) -> bool:
        """To a text file that stays. Git compares the whole of a binary or a deleted one."""
        return bool(self.before and self.after and _HUNK_HEADER.search(self.text))

    @property
    def hunks(self) -> list[bytes]:
        return _HUNK_HEADER.split(self.text)[1:]

    def has_its_mode_in(self, root: Path) -> bool:
        return self.is_program in (None, os.access(root / self.name, os.X_OK))


def parts_of(root: Path, patch: bytes) -> list[FilePart]:
    listed = git("apply", "--whitespace=nowarn", "--numstat", "-z", cwd=root, stdin=patch)
    names = (Path(os.fsdecode(line.split(b"\t", 2)[2])) for line in listed.split(b"\0") if line)
    return [_part(*each) for each in zip(names, BEFORE_A_FILE.split(patch)[1:], strict=True)]


def joined(parts: Iterable[FilePart]) -> bytes:
    return b"".join(part.text for part in parts)


def _part(name: Path, text: bytes) -> FilePart:
    blobs = None if _LINK_OR_SUBMODULE.search(text) else _BLOBS.search(text)
    before, after = (
        (id_.decode() if id_.strip(b"0") else "" for id_ in blobs.groups()) if blobs else ("", "")
    )
    mode = _NEW_MODE.search(text)
    return FilePart(name, text, before, after, b"755" in mode.groups() if mode else None)
