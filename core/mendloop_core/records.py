"""The record of a job: what users read, from the client and from `--json`."""

from datetime import datetime
from enum import StrEnum
from typing import Literal

from pydantic import Field

from mendloop_core.kinds.build import BuildEvidence
from mendloop_core.kinds.commit import CommitEvidence
from mendloop_core.kinds.template import TemplateEvidence
from mendloop_core.values import Frozen, Notice

FORMAT = 2

AnyEvidence = BuildEvidence | TemplateEvidence | CommitEvidence


class Status(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    PASSED = "passed"
    FLAKY = "flaky"
    FIXED = "fixed"
    ESCALATED = "escalated"
    CANCELLED = "cancelled"


class RetryOutcome(StrEnum):
    """What follows an attempt."""

    SUCCESS = "success"
    RETRY = "retry"
    ESCALATE = "escalate"


class Reason(StrEnum):
    """Why a job needs a person."""

    ATTEMPTS_EXHAUSTED = "attempts_exhausted"
    NO_PROGRESS = "no_progress"
    BAD_SOURCE_DATA = "bad_source_data"
    ENVIRONMENT = "environment"
    DECLINED = "declined"
    NO_FIXER = "no_fixer"
    BUDGET = "budget"
    WORKER_LOST = "worker_lost"


class FixerName(StrEnum):
    MEMORY = "memory"
    RULES = "rules"
    COMMAND = "command"
    AGENT = "agent"
    MODEL = "model"


class Option(StrEnum):
    """A person's answer to an escalation."""

    RETRY = "retry"
    MANUAL_FIX = "manual_fix"
    CORRECT_SOURCE = "correct_source"
    SKIP_PROBLEMATIC = "skip_problematic"
    REVERT = "revert"
    ABORT = "abort"

    @property
    def takes_file(self) -> bool:
        return self in (Option.MANUAL_FIX, Option.CORRECT_SOURCE)


def _absent(value: object) -> bool:
    return value is None


class Finding(Frozen):
    """One thing that a check found wrong: a test, a diagnostic, or a field and its rule."""

    id: str
    message: str
    rule: str | None = Field(default=None, exclude_if=_absent)
    expected: str | None = Field(default=None, exclude_if=_absent)
    actual: str | None = Field(default=None, exclude_if=_absent)


class Failure(Frozen):
    signature: str
    findings: tuple[Finding, ...]


class Attempt(Frozen):
    """One proposal, its guards and its check."""

    number: int
    fixer: FixerName
    summary: str
    rejected: str | None = None
    """Why a guard refused the proposal."""
    rolled_back: str | None = None
    """What the proposal broke that had passed before."""
    signature: str | None = None
    """That of the failure after this attempt."""
    findings: tuple[Finding, ...] = ()
    """The first few of that failure."""
    diff: str = ""
    """What this attempt changed, for reading: a long one is cut."""
    outcome: RetryOutcome

    @property
    def result(self) -> str:
        """What it led to, in a few words."""
        if self.rejected:
            return f"refused: it {self.rejected}"
        if self.rolled_back:
            return f"rolled back: it broke {self.rolled_back}"
        if self.outcome is RetryOutcome.SUCCESS:
            return "passed"
        return "still fails" + "".join(f": {each.id}: {each.message}" for each in self.findings[:1])


class Fix(Frozen):
    patch: str | None = Field(default=None, exclude_if=_absent)
    template: str | None = Field(default=None, exclude_if=_absent)


class NextOption(Frozen):
    option: Option
    command: str


class Escalation(Frozen):
    reason: Reason
    root_cause: str
    attempted_fixes: tuple[str, ...]
    next_options: tuple[NextOption, ...]
    rows: tuple[int, ...] = ()
    culprit: str | None = None


class Usage(Frozen):
    model_calls: int = 0
    input_tokens: int = 0
    """Cached tokens, written and read, are counted too."""
    output_tokens: int = 0

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


class Notification(Frozen):
    """How the one notification of an escalation fared."""

    status: Literal["pending", "delivered", "failed"] = "pending"
    tries: int = 0
    error: str | None = None


class JobRecord(Frozen):
    format: int = FORMAT
    id: str
    kind: str
    title: str
    status: Status = Status.QUEUED
    outcome: RetryOutcome | None = None
    queue: str = "default"
    created_at: datetime
    finished_at: datetime | None = None
    activity: str | None = None
    """What a live job is doing or waiting for."""
    failure: Failure | None = None
    attempts: tuple[Attempt, ...] = ()
    fix: Fix | None = None
    evidence: AnyEvidence | None = None
    escalation: Escalation | None = None
    notification: Notification | None = None
    warnings: tuple[Notice, ...] = ()
    usage: Usage = Usage()
    parent: str | None = None
    duplicate_of: str | None = None
    applied_at: datetime | None = None

    @property
    def finished(self) -> bool:
        return self.status not in (Status.QUEUED, Status.RUNNING)


class Verification(Frozen):
    """What checking a recorded fix again found."""

    passed: bool
    evidence: AnyEvidence | None
    failure: Failure | None
    rejected: str | None


class RetryContext(Frozen):
    """What an attempt knows of the failure, and of the attempts before it."""

    attempt: int
    command: str
    failure_signature: str
    logs: str
    prior_patch_summary: str
