"""Tells the attempts so far: in full to the next fixer, and in a line each to a person."""

from mendloop_core.concerns import Severity
from mendloop_core.records import Attempt, RetryContext
from mendloop_core.state import JobState
from mendloop_core.text import one_line, shorten

_DIFFS_CHARACTERS = 5_000
_DOUBTS = 3
_HELD = (
    "It passed the check, and is set aside for a person. Look for a fix that needs no review. "
    "If there is none, decline."
)


def retry_context(state: JobState, command: str) -> RetryContext:
    assert state.latest and state.latest.failure
    attempts = state.record.attempts
    room = _DIFFS_CHARACTERS // max(1, len(attempts))
    return RetryContext(
        attempt=len(attempts) + 1,
        command=command,
        failure_signature=state.latest.failure.signature,
        logs=state.latest.logs,
        prior_patch_summary="\n\n".join(_in_full(attempt, room) for attempt in attempts),
    )


def in_a_line(attempt: Attempt) -> str:
    summary = one_line(attempt.summary, 120)
    return f"{attempt.number}. {attempt.fixer}: {summary} → {one_line(attempt.result, 220)}"


def _in_full(attempt: Attempt, room: int) -> str:
    doubts = [each for each in attempt.concerns if each.severity is Severity.REVIEW][:_DOUBTS]
    lines = [
        f"Attempt {attempt.number} ({attempt.fixer}): {attempt.summary}",
        shorten(attempt.diff, room).rstrip(),
        f"Result: {one_line(attempt.result, 600)}",
        *(f"- {each.id}: {one_line(each.message)}" for each in attempt.findings),
        *(f"- Needs a person's review: it {one_line(each.describe(), 300)}" for each in doubts),
        _HELD if attempt.held else "It is kept." if attempt.kept else "Its change was discarded.",
    ]
    return "\n".join(filter(None, lines))
