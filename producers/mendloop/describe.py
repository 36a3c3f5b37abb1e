"""A record in words, for the command line, the review page and MCP alike."""

from typing import NamedTuple

from mendloop_core.records import Attempt, GivenAnswer, JobRecord, Option, Status
from mendloop_core.text import counted, one_line

BULKY = {"failure", "attempts", "fix", "held", "partial"}
"""The fields that a listing leaves out."""
NOT_APPLIED = "not_applied"

STATUS_COLOURS = {
    Status.QUEUED: "dim",
    Status.RUNNING: "cyan",
    Status.PASSED: "green",
    Status.FIXED: "green",
    Status.FLAKY: "yellow",
    Status.ESCALATED: "red",
    Status.CANCELLED: "dim",
}
_TONES = {
    Status.QUEUED: "idle",
    Status.RUNNING: "busy",
    Status.PASSED: "good",
    Status.FIXED: "good",
    Status.FLAKY: "doubt",
    Status.ESCALATED: "bad",
    Status.CANCELLED: "idle",
}


class AnswerWords(NamedTuple):
    title: str
    effect: str
    button: str
    done: str


ANSWERS = {
    Option.APPROVE: AnswerWords(
        "Accept this proposal",
        "It is checked again, and becomes a fix.",
        "Approve",
        "approve the held proposal",
    ),
    Option.RETRY: AnswerWords("Try again", "A new job starts from here.", "Retry", "retry"),
    Option.MANUAL_FIX: AnswerWords(
        "Give your own fix",
        "It is checked in place of a fixer's.",
        "Check my fix",
        "check a person's own fix",
    ),
    Option.CORRECT_SOURCE: AnswerWords(
        "Correct the rows",
        "Upload the bad rows once you have corrected them, or the whole file anew.",
        "Use corrected rows",
        "use corrected rows",
    ),
    Option.SKIP_PROBLEMATIC: AnswerWords(
        "Go on without them",
        "The other rows give payloads, and the skipped ones are listed.",
        "Skip the failing rows",
        "skip the failing rows",
    ),
    Option.REVERT: AnswerWords(
        "Undo the commit that broke it",
        "Its revert is checked, and becomes the fix.",
        "Revert the culprit",
        "revert the culprit",
    ),
    Option.ABORT: AnswerWords("Give up", "It stops waiting for an answer.", "Abort", "abort"),
}


def attempt_line(attempt: Attempt) -> str:
    head = f"attempt {attempt.number} ({attempt.fixer})"
    return f"{head}: {one_line(attempt.summary, 400)} → {one_line(attempt.result, 300)}"


def evidence_lines(record: JobRecord, *, whole: bool = False) -> list[str]:
    evidence, usage = record.evidence, record.usage
    if evidence is None:
        return [record.activity] if record.activity else []
    lines = evidence.describe(failed_before=bool(record.failure))
    if usage.model_calls:
        lines.append(f"{counted(usage.model_calls, 'model call')}, {usage.tokens:,} tokens")
    return lines if whole else [one_line(line, 400) for line in lines]


def next_command(record: JobRecord) -> str:
    if record.delivery and record.delivery.superseded_by:
        return f"mendloop show {record.id} --out FILE"
    if record.fix and not record.applied_at:
        return f"mendloop apply {record.id}"
    return f"mendloop show {record.id}" if record.escalation else ""


def is_unapplied(record: JobRecord) -> bool:
    """Whether its fix was to be applied at once, and could not be."""
    return not record.applied_at and any(each.code == NOT_APPLIED for each in record.warnings)


def is_undelivered(record: JobRecord) -> bool:
    """Whether it has ended with its file not written, and nobody has said that this may be so."""
    return bool(record.unwritten and not record.unwritten.dismissed)


def standing(record: JobRecord) -> tuple[str, str]:
    """A word for where the job stands, which may say more than its status, and that word's tone."""
    if delivery := record.unwritten:
        word, tone = "not delivered", "bad"
        if delivery.superseded_by:
            word, tone = "superseded", "doubt"
        elif delivery.status == "pending":
            word, tone = "awaits delivery", "doubt"
        return word, "idle" if delivery.dismissed else tone
    if record.resolved_by:
        return "answered", "idle"
    if record.held:
        return "held", "doubt"
    return record.status, _TONES[record.status]


def in_a_phrase(record: JobRecord) -> str:
    """What a list says beside that word."""
    if record.escalation:
        concerns = f", {counted(len(record.concerns), 'concern')}" if record.concerns else ""
        return f"{record.escalation.reason}{concerns}{', part of a fix' if record.partial else ''}"
    if delivery := record.unwritten:
        return f"not written: {delivery.error}" if delivery.error else "not yet written"
    return record.activity or ""


def answer_line(answer: GivenAnswer) -> str:
    done = ANSWERS[answer.option].done
    return f"{done}, from {answer.file_name}" if answer.file_name else done


def cut(text: str, limit: int) -> str:
    rest = len(text) - limit
    return f"{text[:limit]}… and {counted(rest, 'more character')}" if rest > 0 else text
