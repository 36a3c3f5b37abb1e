"""What follows an attempt that did not succeed. Pure functions of the attempts so far."""

from collections.abc import Sequence

from mendloop_core.records import Attempt, Reason
from mendloop_core.state import Stop
from mendloop_core.text import counted

REPEATED = "repeats an earlier proposal"


def decide(first_signature: str, attempts: Sequence[Attempt], max_attempts: int) -> Stop | None:
    """Why to stop after the latest attempt, or None to go on."""
    if cause := _stuck(first_signature, attempts):
        return Stop(reason=Reason.NO_PROGRESS, cause=cause)
    if len(attempts) >= max_attempts:
        cause = f"The check still fails after {counted(len(attempts), 'attempt')}."
        return Stop(reason=Reason.ATTEMPTS_EXHAUSTED, cause=cause)
    return None


def _stuck(first_signature: str, attempts: Sequence[Attempt]) -> str | None:
    latest = attempts[-1]
    if latest.rejected == REPEATED:
        return f"Attempt {latest.number} {REPEATED}."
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
        kept = not (attempt.rejected or attempt.rolled_back)
        verdicts.append(bool(attempt.rejected) or (kept and attempt.signature == signature))
        if kept:
            signature = attempt.signature
    return verdicts
