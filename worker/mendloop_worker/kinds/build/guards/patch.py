"""What the guards are given, and what they answer."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Protocol

from mendloop_core.records import Finding
from mendloop_worker.protocols import Review


@dataclass(frozen=True)
class Change:
    """One file of a patch. A rename is a deletion and an addition."""

    path: str
    """Relative to the repository's root, with forward slashes."""
    before: bytes | None
    """None for a new file."""
    after: bytes | None
    """None for a deleted file."""
    mode_before: int = 0o100644
    """Git's mode, and 0 will do on the side where there is no file."""
    mode_after: int = 0o100644


@dataclass(frozen=True)
class Rules:
    command: Sequence[str]
    folder: str = ""
    """Where the command runs, relative to the repository's root."""
    allow: Sequence[str] = ()
    max_files: int = 5
    max_lines: int = 200
    findings: Sequence[Finding] = ()
    """What the check has found wrong."""


class Tree(Protocol):
    """The files of the base."""

    def paths(self) -> Collection[str]:
        """Every file, relative to the repository's root."""

    def read(self, path: str) -> bytes:
        """One of `paths`."""


@dataclass(frozen=True)
class BuildReview(Review):
    needs_allow: tuple[str, ...] = ()
    """Paths for which `--allow` would lift the refusal."""
