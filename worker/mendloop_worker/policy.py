"""What follows an attempt that did not succeed. Pure functions of the attempts so far."""

from collections.abc import Sequence

from mendloop_core.concerns import refusal
from mendloop_core.records import Attempt, Reason
from mendloop_core.state import Stop
from mendloop_core.text import counted

REPEATED = refusal("repeated", "repeats an earlier proposal")
OUTSIDE_THE_JOB = (Reason.ENVIRONMENT, Reason.NO_FIXER, Reason.BUDGET, Reason.WORKER_LOST)
"""The next run may find these mended, though nothing in the job has changed."""


def decide(first_signature: str, attempts: Sequence[Attempt], max_attempts: int) -> Stop | None:
    """Why to stop after the latest attempt, or None to go on."""
    if any(attempt.held for attempt in attempts):
        # One more attempt is told why, and may find a clean fix.
        is_first = not any(attempt.held for attempt in attempts[:-1])
        return (
            None if is_first and len(attempts) < max_attempts else Stop(reason=Reason.NEEDS_REVIEW)
        )
    if cause := _stuck(first_signature, attempts):
        return Stop(reason=Reason.NO_PROGRESS, cause=cause)
    if len(attempts) >= max_attempts:
        tried = counted(len(attempts), "attempt")
        cause = f"The check still fails after {tried}."
        if attempts[-1].rejected:
            cause = f"No fix was accepted in {tried}: the last was refused."
        return Stop(reason=Reason.ATTEMPTS_EXHAUSTED, cause=cause)
    return None


def _stuck(first_signature: str, attempts: Sequence[Attempt]) -> str | None:
    latest = attempts[-1]
    if REPEATED in latest.concerns:
        return f"Attempt {latest.number} {REPEATED.message}."
    unchanged = _unchanged(first_signature, attempts)
    # One unchanged result is allowed, since a second try with feedback often works.
    if unchanged[-2:] == [True, True] and attempts[-2].fixer is latest.fixer:
        return "Two attempts in a row left the failure as it was."
    seen = {first_signature, *(attempt.signature for attempt in attempts[:-1])}
    if not unchanged[-1] and not latest.rolled_back and latest.signature in seen:
        return f"Attempt {latest.number} brought back an earlier failure."
    return None


def _unchanged(signature: str | None, attempts: Sequence[Attempt]) -> list[bool]:
    verdicts = []
    for attempt in attempts:
        is_same = attempt.kept and attempt.signature == signature
        verdicts.append(bool(attempt.rejected) or is_same)
        if attempt.kept:
            signature = attempt.signature
    return verdicts
