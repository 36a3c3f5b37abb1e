"""Says what a template's attempt is about to correct."""

from collections.abc import Sequence

from mendloop_core.records import Finding, JobRecord
from mendloop_core.text import one_line

_FEEDBACK_ERRORS = 5


def feedback(record: JobRecord) -> str | None:
    if not (record.failure and record.attempt_under_way and record.max_attempts):
        return None
    kept = [attempt for attempt in record.attempts if attempt.kept]
    findings = kept[-1].findings if kept else record.failure.findings
    return template_feedback(findings, record.attempt_under_way, record.max_attempts)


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
