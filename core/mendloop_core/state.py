"""The stored form of a job: its record, and all that any worker needs to take the next step."""

import socket
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import Self

from pydantic import JsonValue

from mendloop_core.concerns import Concern
from mendloop_core.records import (
    FORMAT,
    AnyEvidence,
    Failure,
    Fix,
    FixerName,
    JobRecord,
    Reason,
    Status,
)
from mendloop_core.values import Frozen, Notice, StoredOptions, optional


class Submission(Frozen):
    """What a kind captured of the user's files."""

    title: str
    """One short line that tells a person which job this is."""
    inputs: dict[str, JsonValue]
    """The kind's own model, dumped. Only that kind reads it. Empty if it could not be captured."""
    fingerprint: str
    """Equal for jobs with the same inputs: an escalation is not repeated for it."""
    subject: str
    """Equal for jobs that can share a fix, such as those of one repository."""
    warnings: tuple[Notice, ...] = ()
    out: Path | None = None
    auto_apply: bool = False
    only_reports: bool = False
    """The job is neither remembered nor notified of."""
    secrets: tuple[str, ...] = ()
    """The parts of the inputs and options that only the producer could tell for secrets."""


class Stop(Frozen):
    """Why no further attempt is made."""

    reason: Reason
    cause: str = ""


class Check(Frozen):
    """What checking a candidate found. With no `failure` or `stop` it passed, with `evidence`."""

    failure: Failure | None = None
    evidence: AnyEvidence | None = None
    logs: str = ""
    """What a fixer is shown of the failure: masked, and small enough for a prompt."""
    flaky: bool = False
    """The first check failed, and then passed unchanged. It has a `failure` and `evidence`."""
    flaky_tests: tuple[str, ...] = ()
    """Those that were seen to flake meanwhile. They are no part of `failure`."""
    mends: tuple[str, ...] = ()
    """The first check's failures that are gone, though others are not."""
    still_failing: tuple[str, ...] = ()
    """Those others, if the whole check has shown that the candidate breaks nothing."""
    may_pass: bool = False
    """Only a part of the check has failed, in a way that the whole might not."""
    has_last_resort: bool = False
    """Of a first check: its kind has something to prove if the job escalates."""
    instead: str | None = None
    """A candidate to check in this one's place.

    It completes this one or, with `broke`, lacks the earlier attempts' changes that did that.
    """
    rejected: str | None = None
    """The run showed that the proposal cheats. That outranks passing."""
    broke: str | None = None
    """What passed with the previous candidate and fails with this one."""
    stop: Stop | None = None
    """No attempt can mend what still fails."""
    warnings: tuple[Notice, ...] = ()
    """All that hold for this candidate. They replace those of the previous one."""
    concerns: tuple[Concern, ...] = ()
    """Those that only a run could raise or weigh."""
    notes: dict[str, JsonValue] = {}
    """The kind's own, for its later steps. Anything bulky goes into a blob."""
    output: dict[str, JsonValue] = {}
    """What a success, or an audit, leaves for the kind's producer side."""
    revision: str | None = optional()
    """Of a first check: what it ran on, if the job's inputs leave that open."""
    sighting: str | None = optional()
    """A blob of the kind's own, with which another worker can see this failure again."""

    @property
    def is_offered(self) -> bool:
        """Whether the run has proved a fix, or a part of one."""
        return bool(self.evidence or self.still_failing) and not self.rejected


class Proposal(Frozen):
    """A fixer's answer."""

    fixer: FixerName
    candidate: str
    """All changes so far, as one text: a whole template, or a patch against the base."""
    summary: str
    warnings: tuple[Notice, ...] = ()
    """These stay for as long as the change does."""


class HeldProposal(Frozen):
    """A proposal that passed the check, and that only a person can accept."""

    proposal: Proposal
    concerns: tuple[Concern, ...]
    fix: Fix | None
    diff: str
    """All of its changes, for reading."""


class Lead(Frozen):
    """Changes that were kept, and are worth the whole check if the job escalates."""

    attempt: int | None
    """None for those of the parent job."""
    fixer: FixerName
    candidate: str
    """A blob."""
    mends: tuple[str, ...]
    may_pass: bool


class Stage(StrEnum):
    CHECK = "check"
    ATTEMPT = "attempt"
    SALVAGE = "salvage"
    ESCALATE = "escalate"
    NOTIFY = "notify"


WORKING = (Stage.CHECK, Stage.ATTEMPT, Stage.SALVAGE)
"""The stages that run the user's commands, and so count against the job's time."""


class Lease(Frozen):
    """A worker's hold on a step, until the job's due time."""

    token: str


class JobState(Frozen):
    format: int = FORMAT
    record: JobRecord
    options: StoredOptions
    submission: Submission
    host: str
    """Where the job was submitted, and so where its paths mean something."""
    delivered: bool = False
    """The producer has written the files that the submission asked for."""
    deliverer: str | None = optional()
    """The sort of service on that host that writes them, if nobody waits for the job."""
    rank: str | None = optional()
    """Stands for its position as a writer of `out`, if the clock was behind an earlier job's."""
    family: str | None = optional()
    """Of a linked job: the position of the job with which its chain of answers began."""
    out_named_by: str | None = optional()
    """Of a linked job that inherits its `out`: the position of the job that was given that path."""
    approved: HeldProposal | None = None
    """What a person approved of the parent job. This job only proves it again."""
    batch: str | None = None
    """The blob that lists the jobs with which this one shares a digest."""
    siblings: str | None = optional()
    """Equal for the jobs that were submitted together, and so may share their fixes."""
    digest_covers: tuple[str, ...] = ()
    """Only on the job that sends the digest: the escalations that it tells of."""

    # Where the job stands in the queue.
    stage: Stage | None = Stage.CHECK
    step: int = 0
    """Counts the steps recorded, so that a stale message is told from a current one."""
    due: float | None = None
    """When a sweeper next looks at the job, on the store's clock."""
    due_set_at: float | None = optional()
    not_before: float = 0
    lease: Lease | None = None
    deaths: int = 0
    """How many workers were lost during this step."""
    resends: int = 0
    postponed_since: float | None = None
    waiting_since: float | None = optional()
    """When it first waited for another job's answer."""
    worked: float = 0
    """The seconds that count against its timeout: its steps, and the pauses that they asked for."""

    # What the loop has learnt.
    first: Check | None = None
    latest: Check | None = None
    """The check of `candidate`."""
    candidate: str | None = None
    """The changes kept so far."""
    proposal: Proposal | None = None
    """Stored before its check, so that a crash does not pay for it twice."""
    proposed: tuple[str, ...] = ()
    """For each attempt, the blob of its candidate: empty if it had none."""
    sightings: tuple[str, ...] = ()
    """Those of its attempts, and of the other jobs' changes that it has tried."""
    resumed_at: str | None = None
    """The signature that was left by repairs taken over from the parent job."""
    held: HeldProposal | None = None
    leads: tuple[Lead, ...] = ()
    paid_for: dict[str, str] = {}
    """Answers that a step must not ask for twice, such as a judge's."""
    memory_tried: bool = False
    has_asked: bool = False
    """It has told its siblings that it asks a fixer, so they may be waiting for it."""
    loans_tried: tuple[str, ...] = ()
    """A hash for each time that siblings' fixes were tried."""
    twins_tried: tuple[str, ...] = ()
    """The identical jobs whose ends were of no use to this one, or were tried."""
    kept_warnings: tuple[Notice, ...] = ()
    stop: Stop | None = None
    repeat_key: str | None = None
    """Equal for jobs with the same inputs, fixers and failure."""
    last_pass: str | None = optional()
    """The position of the job that had last passed with these inputs when this one escalated.

    It is empty if none had, and None if an earlier release ended the job.
    """
    original_created_at: datetime | None = optional()
    """Of the job that this one repeats. After a prune, a `--key` may give its ID to another."""

    def with_record(self, **fields: object) -> Self:
        """A copy with some fields of the record changed."""
        return self.replace(record=self.record.replace(**fields))

    def was_due_by_a_later_clock(self, now: float) -> bool:
        """Whether the store's clock has been set back since the due time was written."""
        return (self.due_set_at or 0) > now + 1

    @property
    def is_local(self) -> bool:
        """Whether it was submitted on this host, so that its paths mean something here."""
        return self.host == socket.gethostname()

    def with_delivery(self) -> Self:
        """The job with its record's `delivery` brought into line with the rest."""
        record = self.record.with_delivery(self.submission.out, delivered=self.delivered)
        return self if record is self.record else self.replace(record=record)

    def idle(self) -> Self:
        """The job with nothing under way."""
        return self.with_record(activity=None, attempt_under_way=None)

    def ended(self, status: Status, **fields: object) -> Self:
        """The job with a final status, and no step to take."""
        state = self.idle().with_record(status=status, finished_at=datetime.now(UTC), **fields)
        return state.with_delivery().replace(stage=None, due=None, lease=None, proposal=None)
