"""A commit whose hooks may rewrite files."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from mendloop_core.values import Evidence, Frozen, Job


class CommitJob(Job):
    """Commit what is staged, and once more with the hooks' fixes if they made any."""

    kind: Literal["commit"] = "commit"
    repo: Path = Path()
    message: str = Field(min_length=1)


class CommitEvidence(Evidence):
    commit: str

    def describe(self, *, failed_before: bool) -> list[str]:
        return [f"made the commit {self.commit}"]


class CommitInputs(Frozen):
    """What was staged at submission, and on what."""

    root: Path
    message: str
    tree: str
    head: str | None
    branch: str
