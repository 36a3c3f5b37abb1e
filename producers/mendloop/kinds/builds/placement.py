"""Finds where `git apply` would succeed and do harm.

It takes the nearest lines that match a hunk, which in a changed file may be those of a similar
function. And it writes a file back through its filter, without what the filter leaves out.
"""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from mendloop_core.git import GitFailed, detached_environment, git

_BEFORE_A_FILE = re.compile(rb"(?m)^(?=diff --git )")
_HUNK_HEADER = re.compile(rb"(?m)^@@ .*\n")
_BLOBS = re.compile(rb"(?m)^index (?!0+\.)(\w+)\.\.(?!0+\b)(\w+)(?: 100\d+)?$")


class _Edit(NamedTuple):
    """To a text file that stays. Git compares the whole of a binary or a deleted one."""

    name: Path
    before: str
    after: str
    """The starts of the two blobs' IDs."""
    hunks: list[bytes]


class Placement:
    """`pack` has the job's objects that the repository lacks. Objects are written to `scratch`."""

    def __init__(self, root: Path, patch: bytes, pack: Iterable[bytes], scratch: Path) -> None:
        self._root, self._pack, self._scratch = root, pack, scratch
        self._edits = list(_edits_in(root, patch))

    def on_disk(self) -> dict[Path, str]:
        """The blobs of the working tree's files."""
        return self._blobs_of([each.name for each in self._edits])

    def in_index(self, env: Mapping[str, str]) -> dict[Path, str]:
        listed = os.fsdecode(git("ls-files", "--stage", "-z", cwd=self._root, env=env))
        entries = (entry.split("\t", 1) for entry in listed.split("\0")[:-1])
        return {Path(name): about.split()[1] for about, name in entries}

    def changed(self, blobs: Mapping[Path, str]) -> list[Path]:
        """The files that are not as the proof found them."""
        return [each.name for each in self._edits if not self._is_as_it_was(each, blobs)]

    def unsure(self, blobs: Mapping[Path, str]) -> Iterator[Path]:
        """The files in which a hunk may land on other lines than it did in the proof."""
        for edit in (each for each in self._edits if not self._is_as_it_was(each, blobs)):
            now, places = blobs.get(edit.name), [_side(hunk, b"-") for hunk in edit.hunks]
            texts = [self._text(edit.before), self._text(now)]
            is_one = all(t.find(place) == t.rfind(place) >= 0 for t in texts for place in places)
            if not now or now.startswith(edit.after) or not is_one:
                yield edit.name

    def may_hold_it(self, blobs: Mapping[Path, str]) -> bool:
        """False if the patched lines could be there only because they were there before."""
        others = (e for e in self._edits if not blobs.get(e.name, "").startswith(e.after))
        texts = ((self._text(edit.before), edit.hunks) for edit in others)
        return not any(_side(hunk, b"+") in text for text, hunks in texts for hunk in hunks)

    def cut_by_a_filter(self, names: Iterable[Path]) -> Iterator[Path]:
        asked = b"\0".join(map(os.fsencode, names))
        found = git("check-attr", "-z", "--stdin", "filter", cwd=self._root, stdin=asked)
        fields = os.fsdecode(found).split("\0")[:-1]
        pairs = zip(fields[::3], fields[2::3], strict=True)
        filtered = [Path(name) for name, value in pairs if value != "unspecified"]
        for name, blob in self._blobs_of(filtered).items():
            again = self._git("cat-file", "--filters", f"--path={name}", blob)
            if Counter((self._root / name).read_bytes().splitlines()) - Counter(again.splitlines()):
                yield name

    def _is_as_it_was(self, edit: _Edit, blobs: Mapping[Path, str]) -> bool:
        if not (now := blobs.get(edit.name)):
            return False
        return now.startswith(edit.before) or self._text(now) == self._text(edit.before) != b""

    def _blobs_of(self, names: list[Path]) -> dict[Path, str]:
        paths = {name: self._root / name for name in names}
        files = [name for name, path in paths.items() if path.is_file() and not path.is_symlink()]
        quoted = ("".join(f"\\{byte:03o}" for byte in os.fsencode(name)) for name in files)
        listed = "".join(f'"{name}"\n' for name in quoted).encode()
        blobs = self._git("hash-object", "-w", "--stdin-paths", stdin=listed)
        return dict(zip(files, blobs.decode().split(), strict=True))

    def _text(self, blob: str | None) -> bytes:
        """Empty if the blob is nowhere to be had."""
        try:
            return _lines(self._read(blob).removesuffix(b"\n").split(b"\n")) if blob else b""
        except GitFailed:
            return b""

    def _read(self, blob: str) -> bytes:
        with suppress(GitFailed):
            return self._git("cat-file", "blob", blob)
        with suppress(GitFailed):
            return git("cat-file", "blob", blob, cwd=self._root)
        if not (pack := self._scratch / "pack/pack-job.pack").exists():
            pack.parent.mkdir(exist_ok=True)
            with pack.open("wb") as stream:
                stream.writelines(self._pack)
            self._git("index-pack", str(pack))
        return self._git("cat-file", "blob", blob)

    def _git(self, *args: str, stdin: bytes = b"") -> bytes:
        env = {**detached_environment(), "GIT_OBJECT_DIRECTORY": str(self._scratch)}
        return git("-c", "core.safecrlf=false", *args, cwd=self._root, env=env, stdin=stdin)


def files_in(root: Path, patch: bytes, *options: str) -> list[Path]:
    """One for each of the patch's parts, in their order."""
    listed = git("apply", "--whitespace=nowarn", "--numstat", "-z", *options, cwd=root, stdin=patch)
    return [Path(os.fsdecode(line.split(b"\t", 2)[2])) for line in listed.split(b"\0") if line]


def _edits_in(root: Path, patch: bytes) -> Iterator[_Edit]:
    for name, part in zip(files_in(root, patch), _BEFORE_A_FILE.split(patch)[1:], strict=False):
        header, *hunks = _HUNK_HEADER.split(part)
        if hunks and (blobs := _BLOBS.search(header)) and b"\nsimilarity index " not in header:
            yield _Edit(name, blobs[1].decode(), blobs[2].decode(), hunks)


def _side(hunk: bytes, sign: bytes) -> bytes:
    return _lines(line[1:] for line in hunk.split(b"\n") if line.startswith((b" ", sign)))


def _lines(lines: Iterable[bytes]) -> bytes:
    """With a break on both sides, so that only whole lines match."""
    return b"\n".join([b"", *(line.removesuffix(b"\r") for line in lines), b""])
