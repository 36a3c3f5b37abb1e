"""A build, test or lint command that must exit 0."""

import os
import shlex
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, field_validator

from mendloop_core.values import Evidence, Frozen, Job, optional


class RepositoryJob(Job):
    """What builds and audits share."""

    repo: str | Path = "."
    """A local path or a git URL."""
    ref: str | None = None
    setup: str | None = Field(default=None, min_length=1)
    """A shell command that installs what the check needs."""
    junit: str | None = None
    allow: list[str] = []
    protect: list[str] = []
    judge: str | None = Field(default=None, min_length=1)
    """The word "model" or "off", or a shell command."""
    sandbox: Literal["auto", "strict", "off"] = "auto"

    @field_validator("junit")
    @classmethod
    def _within_the_copy(cls, pattern: str | None) -> str | None:
        if pattern is not None and (not pattern or pattern.startswith("/")):
            raise ValueError("should be relative to the folder in which the command runs")
        if any("**" in part != "**" for part in (pattern or "").split("/")):
            raise ValueError("may have ** only as a whole folder, as in **/*.xml")
        return pattern

    def under(self, folder: Path) -> Self:
        job = super().under(folder)
        return job if is_url(str(self.repo)) else job.replace(repo=folder / self.repo)


class BuildJob(RepositoryJob):
    """Run a command in a private copy of a repository, and find a patch that makes it pass."""

    kind: Literal["build"] = "build"
    command: list[str] = Field(min_length=1)
    good: str | None = None
    fix_with: list[str] = []
    max_files: int = Field(default=5, ge=1)
    max_lines: int = Field(default=200, ge=1)


def is_url(repo: str) -> bool:
    """Git's own rule: a colon before any slash makes a URL."""
    return ":" in repo.split("/", 1)[0]


def listed_refs(listing: bytes) -> dict[str, str]:
    """The object of each name in the output of `git ls-remote`."""
    lines = (os.fsdecode(line).partition("\t") for line in listing.splitlines())
    return {name: target for target, _, name in lines if not target.startswith("ref:")}


class Tally(Frozen):
    passed: int
    failed: int
    skipped: int

    def describe(self) -> str:
        return f"{self.passed:,} passed, {self.failed:,} failed, {self.skipped:,} skipped"


OutcomeWithoutFix = Literal["failed", "passed", "unknown"]


class Verdict(Frozen):
    """What a judge made of a patch."""

    verdict: Literal["fix", "shortcut"]
    reason: str = ""
    note: str = "A model's opinion, and no proof."

    def describe(self) -> str:
        return f"the judge says {self.verdict} (a model's opinion): {self.reason}"


class BuildEvidence(Evidence):
    base_commit: str
    command: list[str]
    patch_sha256: str | None
    exit_code_before: int | None
    """None for a hang."""
    exit_code_after: int
    tests_before: Tally | None
    tests_after: Tally | None
    original_tests_pass: bool | None = optional()
    """Whether the check passes without the patch's edits to it, if it has any."""
    new_tests_without_fix: dict[str, OutcomeWithoutFix] | None = optional()
    """How each test that the patch adds ends on the original code."""
    not_read: list[str] | None = optional()
    """The changed code that the guards could not read."""
    judge: Verdict | None = optional()
    passed_repeatedly: dict[str, int] | None = optional()
    """How often each mended test that may be flaky has passed with the patch."""

    def describe(self, *, failed_before: bool) -> list[str]:
        patched = " plus the patch" if self.patch_sha256 else ""
        lines = [f"{shlex.join(self.command)} exits 0 on {self.base_commit[:12]}{patched}"]
        if self.tests_after is None:
            lines.append("tests: no inventory, so the exit code is all the evidence")
        else:
            if self.tests_before and failed_before:
                lines.append(f"tests before: {self.tests_before.describe()}")
            lines.append(f"tests: {self.tests_after.describe()}")
        if self.original_tests_pass:
            lines.append("the original tests pass too, without the patch's edits to them")
        for outcome, words in _WITHOUT_FIX.items():
            if tests := [
                t for t, how in (self.new_tests_without_fix or {}).items() if how == outcome
            ]:
                lines.append(f"new tests that {words} without the fix: {', '.join(tests)}")
        repeated = (self.passed_repeatedly or {}).items()
        lines += (f"{test} may be flaky, and passed {n} times of {n}" for test, n in repeated)
        return [*lines, *about_reading(self.not_read, self.judge)]


_WITHOUT_FIX = {"failed": "fail", "passed": "also pass", "unknown": "were not seen to run"}


def about_reading(not_read: list[str] | None, judge: Verdict | None) -> list[str]:
    lines = [f"code that was not read by the guards: {', '.join(not_read)}"] if not_read else []
    return [*lines, judge.describe()] if judge else lines


class Origin(Frozen):
    """The code as it was at submission."""

    location: str
    """The root of a local repository, or a URL."""
    folder: str = ""
    """Where the command runs, relative to the root."""
    ref: str | None = None
    head: str | None = None
    """None for a URL that did not answer at submission."""
    base: str | None = None
    """`head` with uncommitted work and submodules in it. For a URL, the worker makes it."""
    staged: str | None = None
    """The tree of the index."""
    view: str | None = None
    """The blob of a `GitView`. For a URL, the worker takes it from its clone."""
    refs: str | None = optional()
    """For a URL, the blob of what `git ls-remote` said of its branches and tags."""
    packs: tuple[str, ...] = ()
    """A git pack in parts: what `base` needs and the worker could not find."""
    boundary: tuple[str, ...] = ()
    """Commits at which history ends, as in a shallow clone."""
    history_cut: bool = False
    """The pack has only a part of the repository's history."""
    tags: dict[str, str] = {}
    """Only in jobs of format 1, which have no view."""
    submodules: tuple[str, ...] = ()
    uncommitted: bool = False


class BuildInputs(Frozen):
    origin: Origin
    command: list[str]
    good: str | None
    fix_with: list[str]
    junit: str | None
    allow: list[str]
    protect: list[str] = []
    judge: str | None = None
    setup: str | None = optional()
    max_files: int | None
    max_lines: int | None
    sandbox: Literal["auto", "strict", "off"]
    kept_patch: str | None = None
    """The changes that the parent job had kept."""
    given_patch: str | None = None
    """The blob of a person's patch or of a revert, to be checked in place of any other."""
    is_revert: bool = False
