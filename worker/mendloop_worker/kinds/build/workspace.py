"""The private folder in which checks run and fixers work. Each use starts from exactly one tree."""

import json
import os
import re
import shutil
from functools import cached_property
from pathlib import Path

from mendloop_core.git import GitFailed
from mendloop_core.snapshot import LITTER
from mendloop_worker.folders import remove_tree
from mendloop_worker.kinds.build import ignored
from mendloop_worker.kinds.build.repository import Repository, lay_out
from mendloop_worker.protocols import Step, Unusable


class Workspace:
    """Its `.git` is for the commands that run in it. What it holds is read with the job's own."""

    def __init__(self, step: Step, repository: Repository) -> None:
        self._step, self.repository = step, repository
        name = Path(repository.origin.location).name.removesuffix(".git") or "repository"
        self.root = step.kept / "work" / name
        self.directory = self.root / repository.origin.folder
        self._index = step.kept / "index"

    @cached_property
    def ignored(self) -> tuple[list[str], list[str]]:
        """The ignored entries of the user's checkout that are offered, and those left out."""
        listing, checkout = self._step.kept / "ignored.json", self.repository.checkout
        if not listing.exists():
            submodules, home = self.repository.origin.submodules, self._step.home
            found = ignored.ignored_in(checkout, submodules, home) if checkout else ([], [])
            listing.write_text(json.dumps(found))
        offered, too_large = json.loads(listing.read_text())
        return offered, too_large

    def reset(self, tree: str, *, relocated: bool) -> None:
        """`relocated` is for commands that see the workspace at its real path."""
        offered = [_literal(name) for name in self.ignored[0]]
        self.root.mkdir(parents=True, exist_ok=True)
        try:
            self._check_out(tree, offered)
        except GitFailed:  # The last command left something that git cannot remove.
            remove_tree(self.root.parent)
            self._index.unlink(missing_ok=True)
            self.root.mkdir(parents=True)
            self._check_out(tree, offered)
        self.directory.mkdir(parents=True, exist_ok=True)
        if checkout := self.repository.checkout:
            for name in self.ignored[0]:
                if name not in self.repository.paths() and self._is_inside(name):
                    ignored.mirror(checkout / name, self.root / name, self._step.watch)
                    if relocated:
                        ignored.relocate(self.root / name, checkout, self.root)
        excluded = os.fsencode("\n".join([*LITTER, *offered]))
        (self.repository.folder / "info/exclude").write_bytes(excluded)
        self._renew_git(excluded)

    def tree(self) -> str:
        """All that the workspace now holds, ignored files aside."""
        # With another index, so that the next reset writes the changed files with fresh times.
        index = Path(shutil.copy2(self._index, self._step.scratch / "proposal.index"))
        try:
            self._git("add", "--all", index=index)
            return self._git("write-tree", index=index).decode().strip()
        except GitFailed as error:
            raise Unusable(f"cannot be made into a patch: {error}") from None

    def search(self, *args: str) -> str:
        """What `git grep` prints, which is nothing if there is no match."""
        try:
            return self._git("grep", "--untracked", "-I", "-n", *args).decode(errors="replace")
        except GitFailed as error:
            if "exited 1" in str(error):
                return ""
            raise

    def _check_out(self, tree: str, offered: list[str]) -> None:
        # Files that change get a fresh time, and the rest of what a run left goes, bytecode too.
        self._git("read-tree", "--reset", "-u", tree)
        self._git("clean", "-ffdxq", *(f"--exclude={name}" for name in offered))

    def _renew_git(self, excluded: bytes) -> None:
        own, source = self.root / ".git", self.repository.folder
        remove_tree(own)
        own.unlink(missing_ok=True)
        shallow = (source / "shallow").read_bytes() if (source / "shallow").exists() else b""
        lay_out(own, self.repository.base, [source / "objects"], shallow)
        tags = sorted(self.repository.origin.tags.items())
        refs = "".join(f"{commit} {name}\n" for name, commit in tags)
        (own / "packed-refs").write_bytes(os.fsencode(refs))
        (own / "info/exclude").write_bytes(excluded)
        with (own / "config").open("a") as config:
            config.write("[user]\nname = mendloop\nemail = mendloop@invalid\n")
        shutil.copy2(self._index, own / "index")

    def _is_inside(self, name: str) -> bool:
        return (self.root / name).parent.resolve().is_relative_to(self.root.resolve())

    def _git(self, *args: str, index: Path | None = None) -> bytes:
        where = {"GIT_WORK_TREE": str(self.root), "GIT_INDEX_FILE": str(index or self._index)}
        return self.repository.git(*args, cwd=self.root, stdin=b"", **where)


def _literal(name: str) -> str:
    """An ignore pattern for exactly this path."""
    return "/" + re.sub(r"[*?\[\\ ]", r"\\\g<0>", name)
