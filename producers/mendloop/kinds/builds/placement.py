"""Finds where `git apply` would succeed and do harm.

It takes the nearest lines that match a hunk, which in a changed file may be those of a similar
function. And it writes a file back through its filter, without what the filter leaves out.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from mendloop.kinds.builds.hunks import ChangedFile, comparable
from mendloop.kinds.builds.parts import FilePart
from mendloop_core.git import GitFailed, detached_environment, git, git_text, lacks_lines


class Placement:
    """`pack` has the job's objects that the repository lacks. Objects are written to `scratch`."""

    def __init__(self, root: Path, head: str, pack: Iterable[bytes], scratch: Path) -> None:
        self._root, self._head, self._pack, self._scratch = root, head, pack, scratch
        where = ("--path-format=absolute", "--git-dir", "--git-path", "objects")
        self.repository, objects = git_text("rev-parse", *where, cwd=root).split("\n")
        (scratch / "info").mkdir()
        (scratch / "info/alternates").write_bytes(os.fsencode(objects))

    def on_disk(self, parts: Iterable[FilePart]) -> dict[Path, str]:
        """The blobs of the working tree's files."""
        return self._blobs_of([part.name for part in parts if part.is_an_edit], self._root)

    def in_index(self, env: Mapping[str, str]) -> dict[Path, str]:
        listed = os.fsdecode(git("ls-files", "--stage", "-z", cwd=self._root, env=env))
        entries = (entry.split("\t", 1) for entry in listed.split("\0")[:-1])
        return {Path(name): about.split()[1] for about, name in entries}

    def changes(
        self, parts: Iterable[FilePart], blobs: Mapping[Path, str]
    ) -> dict[FilePart, ChangedFile]:
        """The edited files that are not as the proof found them."""
        found = (
            ChangedFile(
                edit, self._old(edit), self._text(now), is_mended=now.startswith(edit.after)
            )
            for edit in parts
            if edit.is_an_edit and not (now := blobs.get(edit.name, "")).startswith(edit.before)
        )
        return {each.edit: each for each in found if not each.old or each.old != each.now}

    def cut_by_a_filter(self, names: Iterable[Path], tree: Path) -> Iterator[Path]:
        asked = b"\0".join(map(os.fsencode, names))
        found = self._git("check-attr", "-z", "--stdin", "filter", tree=tree, stdin=asked)
        fields = os.fsdecode(found).split("\0")[:-1]
        pairs = zip(fields[::3], fields[2::3], strict=True)
        filtered = [Path(name) for name, value in pairs if value != "unspecified"]
        for name, blob in self._blobs_of(filtered, tree).items():
            again = self._git("cat-file", "--filters", f"--path={name}", blob, tree=tree)
            if lacks_lines(again, of=(tree / name).read_bytes()):
                yield name

    def _blobs_of(self, names: list[Path], tree: Path) -> dict[Path, str]:
        files = [n for n in names if (tree / n).is_file() and not (tree / n).is_symlink()]
        quoted = ("".join(f"\\{byte:03o}" for byte in os.fsencode(name)) for name in files)
        listed = "".join(f'"{name}"\n' for name in quoted).encode()
        blobs = self._git("hash-object", "-w", "--stdin-paths", tree=tree, stdin=listed)
        return dict(zip(files, blobs.decode().split(), strict=True))

    def _old(self, edit: FilePart) -> bytes:
        with suppress(GitFailed):  # A partial clone fetches a blob only by its whole ID.
            committed = self._git("rev-parse", "--verify", f"{self._head}:{edit.name}").decode()
            if committed.startswith(edit.before):
                return self._text(committed.strip())
        if not (pack := self._scratch / "pack/pack-job.pack").exists():
            pack.parent.mkdir(exist_ok=True)
            with pack.open("wb") as stream:
                stream.writelines(self._pack)
            with suppress(GitFailed):  # A job may have none.
                self._git("index-pack", str(pack))
        return self._text(edit.before)

    def _text(self, blob: str) -> bytes:
        """Empty if the blob is nowhere to be had."""
        try:
            return comparable(self._git("cat-file", "blob", blob))
        except GitFailed:
            return b""

    def _git(self, *args: str, tree: Path | None = None, stdin: bytes = b"") -> bytes:
        env = {**detached_environment(), "GIT_OBJECT_DIRECTORY": str(self._scratch)}
        options = ("--git-dir", self.repository, "--work-tree=.", "-c", "core.safecrlf=false")
        return git(*options, *args, cwd=tree or self._root, env=env, stdin=stdin)
