"""What the tools answer: short enough for an agent's context. `show --json` has the rest."""

from typing import Annotated, Any, Literal, NotRequired, Required, cast

from pydantic import Field
from typing_extensions import TypedDict

from mendloop.client import Client, dispatch_of
from mendloop.describe import attempt_line, evidence_lines, next_command
from mendloop_core.concerns import Concern
from mendloop_core.presence import served_queues
from mendloop_core.records import JobRecord, Option, Reason, Status
from mendloop_core.text import one_line, shorten

_DIFF_CHARACTERS = 3_000
_FINDINGS = 5
_REMARKS = 10

LeftOut = Annotated[int, Field(description="How many more there are.")]


class JobHeading(TypedDict, total=False):
    id: Required[str]
    status: Required[Status]
    title: str
    reason: Annotated[Reason, Field(description="Why it escalated.")]
    parent: Annotated[str, Field(description="The job that this one answers.")]
    resolved_by: Annotated[str, Field(description="The job that answers this one.")]


class JobList(TypedDict):
    jobs: list[JobHeading]
    next: NotRequired[Annotated[str, Field(description="If there are more, give it as `before`.")]]


class ConcernSummary(TypedDict):
    code: str
    severity: str
    path: str | None
    line: int | None
    message: str


class JobSummary(JobHeading, total=False):
    """A field that would be empty is left out."""

    failed: Annotated[list[str], Field(description="What the first check found.")]
    more_failed: LeftOut
    attempts: list[str]
    evidence: Annotated[list[str], Field(description="The proof, or what a live job is doing.")]
    cost_usd: float
    diff: Annotated[str, Field(description="The proved fix.")]
    held_diff: Annotated[str, Field(description="No fix: a proposal that a person has to review.")]
    more_diff: Annotated[int, Field(description="Characters that were cut off. Do not apply it.")]
    warnings: list[str]
    more_warnings: LeftOut
    concerns: list[ConcernSummary]
    more_concerns: LeftOut
    delivery: Annotated[Literal["pending", "written", "failed"], Field(description="Of `out`.")]
    root_cause: str
    options: Annotated[list[Option], Field(description="For resolve_job.")]
    next: Annotated[str, Field(description="A command for what follows.")]


def heading_of(record: JobRecord) -> JobHeading:
    heading = {
        "id": record.id,
        "status": record.status,
        "title": record.title,
        "reason": record.escalation and record.escalation.reason,
        "parent": record.parent,
        "resolved_by": record.resolved_by,
    }
    return cast(JobHeading, _filled(heading))


def summary_of(client: Client, record: JobRecord) -> JobSummary:
    findings = record.failure.findings if record.failure else ()
    unrecorded = (record.failure and record.failure.more_findings) or 0
    escalation = record.escalation
    diff = client.diff(record.id) if record.fix or (record.held and escalation) else ""
    summary = {
        **heading_of(record),
        "failed": [one_line(f"{each.id}: {each.message}") for each in findings[:_FINDINGS]],
        "more_failed": len(findings[_FINDINGS:]) + unrecorded,
        "attempts": [shorten(attempt_line(attempt), 300) for attempt in record.attempts],
        "evidence": [*evidence_lines(record), *_lack_of_workers(client, record)],
        "cost_usd": record.usage.cost_usd,
        "diff" if record.fix else "held_diff": shorten(diff, _DIFF_CHARACTERS),
        "more_diff": len(diff[_DIFF_CHARACTERS:]),
        "warnings": [one_line(each.message, 300) for each in record.warnings[:_REMARKS]],
        "more_warnings": len(record.warnings[_REMARKS:]),
        "concerns": [_in_short(each) for each in record.concerns[:_REMARKS]],
        "more_concerns": len(record.concerns[_REMARKS:]),
        "delivery": record.delivery and record.delivery.status,
        "root_cause": escalation and shorten(escalation.root_cause, 1_200),
        "options": escalation and [each.option for each in escalation.next_options],
        "next": next_command(record),
    }
    return cast(JobSummary, _filled(summary))


def _lack_of_workers(client: Client, record: JobRecord) -> list[str]:
    """Others who wait are warned in the log, which an agent never sees."""
    dispatch = dispatch_of(client)
    if record.finished or not dispatch.settings.redis_url:
        return []
    if record.queue in served_queues(dispatch.ledger.store):
        return []
    return [f"no worker serves its queue. Start one: mendloop worker --queue {record.queue}"]


def _in_short(concern: Concern) -> ConcernSummary:
    return {
        "code": concern.code,
        "severity": concern.severity,
        "path": concern.path,
        "line": concern.line,
        "message": concern.describe(),
    }


def _filled(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}
