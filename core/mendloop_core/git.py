"""Runs git's short commands."""

import os
import re
import signal
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from mendloop_core.errors import BadInput, MendloopError
from mendloop_core.process import capture

BEFORE_A_FILE = re.compile(rb"(?m)^(?=diff --git )")
"""Splits a patch into what precedes its first file, and a part for each file."""

# A hook or an alias passes these on, and they would aim our commands at its repository.
_LOCATING = (
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
)


class GitFailed(MendloopError):
    """Git said no, with the exit `code`. That is None if there is no git, or no such folder.

    Callers take it for an answer, so a git that crashes, or that the host has no room for, is none.
    """

    def __init__(self, message: str, code: int | None = None) -> None:
        super().__init__(message)
        self.code = code


def detached_environment() -> dict[str, str]:
    """Return this process's environment without the variables that tie git to one repository."""
    return {name: value for name, value in os.environ.items() if name not in _LOCATING}


def git(*args: str, cwd: Path, env: Mapping[str, str] | None = None, stdin: bytes = b"") -> bytes:
    """Run git and return its output. `env` is its whole environment, by default detached."""
    environment = detached_environment() if env is None else env
    try:
        done = capture(["git", *args], cwd=cwd, env=environment, stdin=stdin)
    except (FileNotFoundError, NotADirectoryError, PermissionError) as error:
        raise GitFailed(f"cannot run git in {cwd}: {error.strerror}: {error.filename}") from None
    except OSError as error:
        raise MendloopError(f"cannot run git: {error.strerror}") from None
    if done.code < 0:
        raise MendloopError(f"git crashed: {signal.strsignal(-done.code)}")
    if done.code:
        said = done.stderr.decode(errors="replace").strip()
        raise GitFailed(said or f"git {' '.join(args)} exited {done.code}", done.code)
    return done.stdout


def git_text(*args: str, cwd: Path, env: Mapping[str, str] | None = None) -> str:
    return os.fsdecode(git(*args, cwd=cwd, env=env)).removesuffix("\n")


def lacks_lines(filtered: bytes, *, of: bytes) -> bool:
    """Whether a file has lost more than its line ends on its way through git's filters."""
    return bool(Counter(of.splitlines()) - Counter(filtered.splitlines()))


def repository_at(path: Path) -> tuple[Path, str]:
    """Return the root of the checkout that holds `path`, and `path` relative to that root."""
    if not path.is_dir():
        raise BadInput(f"{path}: no such folder")
    try:
        root, _, prefix = git_text(
            "rev-parse", "--show-toplevel", "--show-prefix", cwd=path
        ).partition("\n")
    except GitFailed as error:
        raise BadInput(f"{path}: {str(error).removeprefix('fatal: ')}") from None
    return Path(root), prefix.rstrip("/")
