"""A change that someone else made, to be judged."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from mendloop_core.kinds.build import BuildInputs, RepositoryJob, Verdict, about_reading
from mendloop_core.text import counted
from mendloop_core.values import Evidence, optional


class AuditJob(RepositoryJob):
    """Put a patch, or all since a ref, through the guards and perhaps a command."""

    kind: Literal["audit"] = "audit"
    patch: Path | None = None
    base: str | None = None
    command: list[str] = []
    max_files: int | None = Field(default=None, ge=1)
    max_lines: int | None = Field(default=None, ge=1)

    @model_validator(mode="after")
    def _names_one_change(self) -> Self:
        if bool(self.patch) == bool(self.base):
            raise ValueError('takes either "patch" or "base"')
        return self


class AuditInputs(BuildInputs):
    """With a `given_patch`, or else the change is from `since` to the origin."""

    since: str | None = None
    edited_submodules: list[str] = []
    """Those that have uncommitted work, or are at another commit than the index says."""


class ReadingEvidence(Evidence):
    """Of an audit with no command."""

    base_commit: str
    changed_files: int
    not_read: list[str] | None = optional()
    judge: Verdict | None = optional()

    def describe(self, *, failed_before: bool) -> list[str]:
        read = f"read {counted(self.changed_files, 'changed file')}, and ran nothing"
        return [read, *about_reading(self.not_read, self.judge)]
