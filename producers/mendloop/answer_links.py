"""Marks as answered an escalation, the one that it repeats, and that one's other repeats."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta

from mendloop_core.ledger import Ledger
from mendloop_core.records import JobRecord, Status
from mendloop_core.state import JobState

_QUEUED_TOGETHER = timedelta(days=1)
"""Of jobs that waited together, a repeat may be older than its original."""


def link_answers(ledger: Ledger, pairs: Sequence[tuple[JobState, JobState]]) -> None:
    """Each pair is an escalation and its answer. Repeating this after a death does no harm."""
    if not pairs:
        return
    for parent, answer in pairs:  # First, so that none is among the open repeats.
        _link(ledger, parent.record.id, parent.record.created_at, parent, answer)
    repeats = _open_repeats(ledger, [parent for parent, _ in pairs])
    for parent, answer in pairs:
        original, created_at = _original_of(parent)
        if parent.record.duplicate_of:
            _link(ledger, original, created_at or parent.record.finished_at, parent, answer)
        for repeat in repeats[original, created_at]:
            _link(ledger, repeat.id, repeat.created_at, parent, answer)


def _original_of(state: JobState) -> tuple[str, datetime | None]:
    """Format 1 did not keep when it was created."""
    if state.record.duplicate_of:
        return state.record.duplicate_of, state.original_created_at
    return state.record.id, state.record.created_at


def _open_repeats(
    ledger: Ledger, parents: Sequence[JobState]
) -> defaultdict[tuple[str, datetime | None], list[JobRecord]]:
    originals = {_original_of(parent)[0] for parent in parents}
    since = min(_original_of(each)[1] or each.record.created_at for each in parents)
    found = defaultdict(list)
    for record in ledger.records(Status.ESCALATED):
        if record.created_at < since - _QUEUED_TOGETHER:
            break
        if record.is_open and record.duplicate_of in originals and (job := ledger.read(record.id)):
            found[_original_of(job.state)].append(record)
    return found


def _link(
    ledger: Ledger, job_id: str, created_by: datetime | None, parent: JobState, answer: JobState
) -> None:
    written = {(each.host, each.submission.out) for each in (parent, answer)}

    def linked(job: JobState, _: float) -> JobState | None:
        if not (created_by and job.record.created_at <= created_by):
            return None  # After a prune, a `--key` has given the ID to a new job.
        if job.submission.out and (job.host, job.submission.out) not in written:
            return None  # It still needs an answer that writes its own file.
        known = job.record.resolved_by and ledger.read(job.record.resolved_by)
        if known and known.state.record.created_at >= answer.record.created_at:
            return None
        return job.with_record(resolved_by=answer.record.id)

    ledger.change(job_id, linked)
