"""A record in words, for the command line, the review page and MCP alike."""

from mendloop_core.records import Attempt, JobRecord, Status
from mendloop_core.text import counted, one_line

BULKY = {"failure", "attempts", "fix", "held", "partial"}
"""The fields that a listing leaves out."""

STATUS_COLOURS = {
    Status.QUEUED: "dim",
    Status.RUNNING: "cyan",
    Status.PASSED: "green",
    Status.FIXED: "green",
    Status.FLAKY: "yellow",
    Status.ESCALATED: "red",
    Status.CANCELLED: "dim",
}


def attempt_line(attempt: Attempt) -> str:
    head = f"attempt {attempt.number} ({attempt.fixer})"
    return f"{head}: {one_line(attempt.summary, 400)} → {one_line(attempt.result, 300)}"


def evidence_lines(record: JobRecord) -> list[str]:
    evidence, usage = record.evidence, record.usage
    if evidence is None:
        return [record.activity] if record.activity else []
    lines = evidence.describe(failed_before=bool(record.failure))
    if usage.model_calls:
        lines.append(f"{counted(usage.model_calls, 'model call')}, {usage.tokens:,} tokens")
    return [one_line(line, 400) for line in lines]


def next_command(record: JobRecord) -> str:
    if record.fix and not record.applied_at:
        return f"mendloop apply {record.id}"
    return f"mendloop show {record.id}" if record.escalation else ""
