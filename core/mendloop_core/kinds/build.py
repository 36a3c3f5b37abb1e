"""A build, test or lint command that must exit 0."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field

from mendloop_core.values import Evidence, Frozen, JobOptions


class BuildJob(JobOptions):
    """Run a command in a private copy of a repository, and find a patch that makes it pass."""

    kind: Literal["build"] = "build"
    repo: str | Path = "."
    """A local path or a git URL."""
    command: list[str] = Field(min_length=1)
    ref: str | None = None
    good: str | None = None
    fix_with: list[str] = []
    junit: str | None = None
    allow: list[str] = []
    max_files: int = Field(default=5, ge=1)
    max_lines: int = Field(default=200, ge=1)
    sandbox: Literal["auto", "strict", "off"] = "auto"

    def under(self, folder: Path) -> Self:
        job = super().under(folder)
        return job if is_url(str(self.repo)) else job.but(repo=folder / self.repo)


def is_url(repo: str) -> bool:
    """Git's own rule: a colon before any slash makes a URL."""
    return ":" in repo.split("/", 1)[0]


class Tally(Frozen):
    passed: int
    failed: int
    skipped: int


class BuildEvidence(Evidence):
    base_commit: str
    command: list[str]
    patch_sha256: str | None
    tests_before: Tally | None
    tests_after: Tally | None
