"""What the guards are given, and what they answer."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from pathlib import PurePosixPath
from typing import NamedTuple, Protocol

from mendloop_core.records import Finding

_LARGEST_COMPARISON = 25_000_000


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
    def lines(self) -> tuple[list[int], list[int]]:
        """The indexes of the old lines that go, and of the new lines that come."""
        old, new = self.old.splitlines(keepends=True), self.new.splitlines(keepends=True)
        head = _common(old, new)
        tail = _common(old[head:][::-1], new[head:][::-1])
        old, new = old[head : len(old) - tail], new[head : len(new) - tail]
        matcher = SequenceMatcher(
            None, old, new, autojunk=len(old) * len(new) > _LARGEST_COMPARISON
        )
        edits = [edit for edit in matcher.get_opcodes() if edit[0] != "equal"]
        removed = [head + n for _, start, end, _, _ in edits for n in range(start, end)]
        return removed, [head + n for *_, start, end in edits for n in range(start, end)]


@dataclass(frozen=True)
class Rules:
    command: Sequence[str]
    folder: str = ""
    """Where the command runs, relative to the repository's root."""
    allow: Sequence[str] = ()
    max_files: int = 5
    max_lines: int = 200
    findings: Sequence[Finding] = ()
    only_tests: bool = False
    """Every finding is a test's, so no suppression of a diagnostic could hide one."""
    submodules: Sequence[str] = ()
    by_user: bool = False
    """The user's own commands made the change, and may touch any file."""


class Tree(Protocol):
    """The files of the base."""

    def paths(self) -> Collection[str]:
        """Every file, relative to the repository's root."""

    def read(self, path: str) -> bytes:
        """One of `paths`."""


class Objection(NamedTuple):
    """`what` completes "the proposal ...". What is only suspect becomes a warning."""

    what: str
    is_clear: bool = True


def _common(first: list[str], second: list[str]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((n for n, (a, b) in pairs if a != b), min(len(first), len(second)))
