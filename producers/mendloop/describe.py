"""A record in words, for the command line, the review page and MCP alike."""

import re
import shlex
from collections.abc import Sequence

from mendloop_core.kinds.build import BuildEvidence, Tally
from mendloop_core.kinds.template import TemplateEvidence
from mendloop_core.records import Attempt, Finding, JobRecord, Status
from mendloop_core.text import counted, one_line

BULKY = {"failure", "attempts", "fix"}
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
_FEEDBACK_ERRORS = 5


def attempt_line(attempt: Attempt) -> str:
    head = f"attempt {attempt.number} ({attempt.fixer})"
    return f"{head}: {one_line(attempt.summary, 400)} → {one_line(attempt.result, 300)}"


def evidence_lines(record: JobRecord) -> list[str]:
    evidence, usage = record.evidence, record.usage
    if evidence is None:
        return [record.activity] if record.activity else []
    if isinstance(evidence, TemplateEvidence):
        valid = counted(evidence.rows - evidence.rows_skipped, "row")
        skipped = f", {evidence.rows_skipped:,} skipped" if evidence.rows_skipped else ""
        lines = [f"{valid} valid{skipped}; {evidence.rows_failed_before:,} failed before"]
    elif isinstance(evidence, BuildEvidence):
        patched = " plus the patch" if evidence.patch_sha256 else ""
        lines = [f"{shlex.join(evidence.command)} exits 0 on {evidence.base_commit[:12]}{patched}"]
        if evidence.tests_before and evidence.tests_after and record.failure:
            lines.append(f"tests before: {_tally(evidence.tests_before)}")
        lines.append(f"tests: {_tally(evidence.tests_after)}")
    else:
        lines = [f"made the commit {evidence.commit}"]
    if usage.model_calls:
        lines.append(f"{counted(usage.model_calls, 'model call')}, {usage.tokens:,} tokens")
    return [one_line(line, 400) for line in lines]


def next_command(record: JobRecord) -> str:
    if record.fix and not record.applied_at:
        return f"mendloop apply {record.id}"
    return f"mendloop show {record.id}" if record.escalation else ""


def feedback(record: JobRecord) -> str | None:
    """What a template's attempt is about to correct, while one is under way."""
    under_way = re.match(r"attempt (\d) of (\d)", record.activity or "")
    if record.kind != "template" or not record.failure or not under_way:
        return None
    kept = [each for each in record.attempts if not (each.rejected or each.rolled_back)]
    findings = kept[-1].findings if kept else record.failure.findings
    return template_feedback(findings, int(under_way[1]), int(under_way[2]))


def template_feedback(findings: Sequence[Finding], attempt: int, max_attempts: int) -> str:
    lines = [f"Template validation failed (attempt {attempt} of {max_attempts})"]
    for finding in findings[:_FEEDBACK_ERRORS]:
        lines += [
            f"Error: Field '{finding.id}' {finding.message}",
            f"Expected: {finding.expected}",
            f"Got: {finding.actual}",
        ]
    if len(findings) > _FEEDBACK_ERRORS:
        lines.append(f"... and {len(findings) - _FEEDBACK_ERRORS} more")
    return "\n".join([*(one_line(line, 300) for line in lines), "Attempting correction..."])


def _tally(tally: Tally | None) -> str:
    if tally is None:
        return "no inventory, so the exit code is all the evidence"
    return f"{tally.passed:,} passed, {tally.failed:,} failed, {tally.skipped:,} skipped"
