"""What is to be committed, and where."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from mendloop_core.errors import BadInput
from mendloop_core.git import GitFailed, git, git_text


class Request(NamedTuple):
    options: list[str]
    """For `git commit`, without the pathspec and the options that go with it."""
    stdin: bytes = b""
    paths: list[str] | None = None
    """A pathspec, from the current folder."""
    with_staged: bool = True
    """Whether what is staged goes in beside `paths`."""
    takes_all: bool = False
    may_be_empty: bool = False


class Status(NamedTuple):
    unstaged: list[str]
    untracked: set[str]
    unmerged: bool


class Checkout(NamedTuple):
    root: Path
    git_dir: Path
    index_file: Path
    env: Mapping[str, str]

    def git(self, *args: str, stdin: bytes = b"", **env: str) -> bytes:
        return git(*args, cwd=self.root, env={**self.env, **env}, stdin=stdin)

    def head(self) -> str | None:
        try:
            return self.git("rev-parse", "--quiet", "--verify", "HEAD").decode().strip()
        except GitFailed:
            return None

    def branch(self) -> str:
        return os.fsdecode(self.git("branch", "--show-current")).strip()

    def status(self) -> Status:
        how = ("--porcelain", "-z", "-uall", "--no-renames", "--ignore-submodules=dirty")
        entries = os.fsdecode(self.git("--no-optional-locks", "status", *how)).split("\0")[:-1]
        return Status(
            unstaged=[entry[3:] for entry in entries if entry[1] not in " ?"],
            untracked={entry[3:] for entry in entries if entry[0] == "?"},
            unmerged=any("U" in entry[:2] or entry[:2] in ("AA", "DD") for entry in entries),
        )

    @property
    def is_merging(self) -> bool:
        return (self.git_dir / "MERGE_HEAD").exists()


def checkout_at(folder: Path, env: Mapping[str, str]) -> Checkout:
    where = ("--path-format=absolute", "--show-toplevel", "--git-dir", "--git-path", "index")
    try:
        root, git_dir, index = git_text("rev-parse", *where, cwd=folder, env=env).split("\n")
    except GitFailed as error:
        raise BadInput(f"{folder}: {str(error).removeprefix('fatal: ')}") from None
    # Commands run from the root, where a relative path that was inherited would mean another.
    absolute = {"GIT_DIR": git_dir, "GIT_WORK_TREE": root, "GIT_INDEX_FILE": index}
    env = {name: absolute.get(name, value) for name, value in env.items()}
    return Checkout(Path(root), Path(git_dir), Path(index), env)
