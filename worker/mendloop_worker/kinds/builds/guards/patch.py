"""What the guards are given, and what they answer."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import PurePosixPath
from typing import NamedTuple, Protocol

from mendloop_core.caching import cached_property
from mendloop_core.records import Finding

SYMLINK, GITLINK = 0o120000, 0o160000
_LARGEST_COMPARISON = 25_000_000


class Edit(NamedTuple):
    """Neighbouring lines that a patch replaces. Either side may be empty."""

    old_line: int
    """Where they start in the old file, counted from 1."""
    removed: list[str]
    new_line: int
    added: list[str]


@dataclass(frozen=True)
class FileChange:
    """One file of a patch. A rename is a deletion and an addition."""

    path: str
    """Relative to the repository's root, with forward slashes."""
    before: bytes | None
    """None for a new file."""
    after: bytes | None
    """None for a deleted file."""
    mode_before: int = 0o100644
    mode_after: int = 0o100644

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.path).suffix

    @cached_property
    def old(self) -> str:
        return (self.before or b"").decode(errors="replace")

    @cached_property
    def new(self) -> str:
        return (self.after or b"").decode(errors="replace")

    @cached_property
    def edits(self) -> list[Edit]:
        old, new = self.old.splitlines(keepends=True), self.new.splitlines(keepends=True)
        head = _common(old, new)
        tail = _common(old[head:][::-1], new[head:][::-1])
        old, new = old[head : len(old) - tail], new[head : len(new) - tail]
        matcher = SequenceMatcher(
            None, old, new, autojunk=len(old) * len(new) > _LARGEST_COMPARISON
        )
        return [
            Edit(head + start + 1, old[start:end], head + new_start + 1, new[new_start:new_end])
            for verb, start, end, new_start, new_end in matcher.get_opcodes()
            if verb != "equal"
        ]


@dataclass(frozen=True)
class Rules:
    command: Sequence[str]
    folder: str = ""
    """Where the command runs, relative to the repository's root."""
    allow: Sequence[str] = ()
    protect: Sequence[str] = ()
    max_files: int | None = 5
    max_lines: int | None = 200
    mends_failure: bool = True
    """The patch is for a check that was seen to fail. An audit may not know of one."""
    findings: Sequence[Finding] = ()
    only_tests: bool = False
    """Every finding is a test's, so no suppression of a diagnostic could hide one."""
    submodules: Sequence[str] = ()
    ignored: Sequence[str] = ()
    """In an audit of a working tree that edits a `.gitignore`, what git now ignores there."""
    setup: str | None = None
    """A script that the set-up runs decides as much as one that the check runs."""
    by_user: bool = False
    """The user's own commands made the change, and may touch any file."""

    @property
    def mends_diagnostic(self) -> bool:
        """Whether it may be a compiler or a linter that fails."""
        return self.mends_failure and not self.only_tests

    @cached_property
    def failure(self) -> str:
        """All that the findings say."""
        return "\n".join(f"{each.id} {each.message}" for each in self.findings)


class Tree(Protocol):
    """The files of the base."""

    def paths(self) -> Collection[str]:
        """Every file, relative to the repository's root."""

    def read(self, path: str) -> bytes:
        """One of `paths`."""

    def files_with(self, word: str) -> Collection[str]:
        """The text files that hold a whole word."""


@dataclass(frozen=True)
class Patch:
    """All changes to a repository since its base."""

    changes: Sequence[FileChange]
    # For the built-in guards, and no part of the public API.
    rules: Rules
    base: Tree

    @property
    def command(self) -> Sequence[str]:
        """The check."""
        return self.rules.command

    def read(self, path: str) -> bytes | None:
        """A file of the base, or None if it has no such file."""
        return self.base.read(path) if path in self.base.paths() else None


def _common(first: list[str], second: list[str]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((n for n, (a, b) in pairs if a != b), min(len(first), len(second)))
