"""A working tree with its git directory: the user's, or our copy of it."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from mendloop_core.errors import BadInput
from mendloop_core.git import GitFailed, git, git_text
from mendloop_core.staging import WITHOUT_HOOKS, staged_tree

JOURNAL_PREFIX = "mendloop-journal-"


class Position(NamedTuple):
    """Where HEAD is. An unborn branch has no commit, and a detached HEAD no branch."""

    commit: str | None
    branch: str


class WorktreeStatus(NamedTuple):
    """What `git status` reports beyond the staged changes."""

    unstaged: list[str]
    untracked: set[str]
    unmerged: bool


class Checkout(NamedTuple):
    root: Path
    git_dir: Path
    common_dir: Path
    """What all worktrees share. It differs from `git_dir` only in a linked worktree."""
    index_file: Path
    env: Mapping[str, str]

    def git(self, *args: str, stdin: bytes = b"", **env: str) -> bytes:
        """Run git in this checkout, with hooks turned off."""
        return git(*WITHOUT_HOOKS, *args, cwd=self.root, env={**self.env, **env}, stdin=stdin)

    def text(self, *args: str, stdin: bytes = b"", **env: str) -> str:
        return os.fsdecode(self.git(*args, stdin=stdin, **env)).removesuffix("\n")

    def resolve(self, name: str) -> str | None:
        """Return the object ID that `name` stands for, or None."""
        try:
            return self.text("rev-parse", "--quiet", "--verify", name)
        except GitFailed:
            return None

    def position(self) -> Position:
        return Position(self.resolve("HEAD"), self.text("branch", "--show-current"))

    def holds(self, commit: str, ref: str = "HEAD") -> bool:
        """Return whether `commit` is `ref` or one of its ancestors."""
        try:
            self.git("merge-base", "--is-ancestor", commit, ref)
        except GitFailed:
            return False
        return True

    def staged_tree(self) -> str:
        return staged_tree(self.root, self.index_file, self.env)

    def status(self) -> WorktreeStatus:
        how = ("--porcelain", "-z", "-uall", "--no-renames", "--ignore-submodules=dirty")
        entries = self.text("--no-optional-locks", "status", *how).split("\0")[:-1]
        return WorktreeStatus(
            unstaged=[entry[3:] for entry in entries if entry[1] not in " ?"],
            untracked={entry[3:] for entry in entries if entry[0] == "?"},
            unmerged=any("U" in entry[:2] or entry[:2] in ("AA", "DD") for entry in entries),
        )

    def journals(self) -> list[Path]:
        """List the journal folders: one for each commit on a copy that is running or was killed."""
        return sorted(self.git_dir.glob(f"{JOURNAL_PREFIX}*"))

    @property
    def is_merging(self) -> bool:
        return (self.git_dir / "MERGE_HEAD").exists()

    @property
    def uses_reftable(self) -> bool:
        return (self.common_dir / "reftable").is_dir()


def checkout_at(folder: Path, env: Mapping[str, str]) -> Checkout:
    """Find the checkout that holds `folder`. Raises `BadInput` if there is none."""
    where = ("--show-toplevel", "--git-dir", "--git-common-dir", "--git-path", "index")
    try:
        found = git_text("rev-parse", "--path-format=absolute", *where, cwd=folder, env=env)
    except GitFailed as error:
        raise BadInput(f"{folder}: {str(error).removeprefix('fatal: ')}") from None
    root, git_dir, common_dir, index = found.split("\n")
    # Commands run from the root, where a relative path that was inherited would mean another.
    absolute = {
        "GIT_DIR": git_dir,
        "GIT_COMMON_DIR": common_dir,
        "GIT_WORK_TREE": root,
        "GIT_INDEX_FILE": index,
    }
    env = {name: absolute.get(name, value) for name, value in env.items()}
    # With core.worktree or GIT_WORK_TREE, git may find no repository from the root, or another.
    if not (folder.resolve().is_relative_to(root) and Path(root, ".git").exists()):
        env["GIT_DIR"] = git_dir
    return Checkout(Path(root), Path(git_dir), Path(common_dir), Path(index), env)
