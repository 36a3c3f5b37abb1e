"""Marks as answered an escalation, the one that it repeats, and that one's other repeats."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from mendloop.out_paths import Writer, newer_writer
from mendloop_core.ledger import Ledger
from mendloop_core.records import JobRecord, Status
from mendloop_core.state import JobState

_QUEUED_TOGETHER = timedelta(days=1)
"""Of jobs that waited together, a repeat may be older than its original."""


def link_answers(ledger: Ledger, pairs: Sequence[tuple[JobState, JobState]]) -> None:
    """Each pair is an escalation and its answer. Repeating this after a death does no harm."""
    if not pairs:
        return
    for parent, answer in pairs:
        _link(ledger, parent.record, answer.record)
    # Of the answers that would settle the same jobs, only the latest counts.
    by_age = sorted(pairs, key=lambda pair: pair[1].record.created_at)
    latest = {(_original_of(old), old.host, old.submission.out): (old, new) for old, new in by_age}
    repeats = defaultdict(list)
    for job in _repeats(ledger, [parent for parent, _ in pairs]):
        repeats[_original_of(job)].append(job)
    for parent, answer in latest.values():
        for job in [*_original(ledger, parent), *repeats[_original_of(parent)]]:
            if _settles(ledger, parent, answer, job):
                _link(ledger, job.record, answer.record)


def _original_of(state: JobState) -> tuple[str, datetime | None]:
    """Its ID, and when it was created, which format 1 did not keep."""
    if state.record.duplicate_of:
        return state.record.duplicate_of, state.original_created_at
    return state.record.id, state.record.created_at


def _original(ledger: Ledger, parent: JobState) -> Iterator[JobState]:
    """Nothing if, after a prune, a `--key` has given its ID to a new job."""
    job_id, created_by = parent.record.duplicate_of, parent.original_created_at
    created_by = created_by or parent.record.finished_at
    found = ledger.read(job_id) if job_id else None
    if found and created_by and found.state.record.created_at <= created_by:
        yield found.state


def _repeats(ledger: Ledger, parents: Sequence[JobState]) -> Iterator[JobState]:
    """Those that have no answer of their own."""
    originals = {_original_of(parent)[0] for parent in parents}
    since = min(_original_of(each)[1] or each.record.created_at for each in parents)
    for record in ledger.records(Status.ESCALATED):
        if record.created_at < since - _QUEUED_TOGETHER:
            return
        if record.duplicate_of in originals and (found := ledger.read(record.id)):
            known = ledger.readable_record(record.resolved_by)
            if not (known and known.parent == record.id):
                yield found.state


def _settles(ledger: Ledger, parent: JobState, answer: JobState, job: JobState) -> bool:
    """Whether the answer to `parent` does all that an answer to `job` would."""
    if job.submission.fingerprint != parent.submission.fingerprint:
        return False  # Format 1 cannot tell two originals with one `--key` apart.
    if job.record.duplicate_of and job.record.created_at > answer.record.created_at:
        return False  # A second `approve` or `abort` has found the first one's job.
    if job.submission.auto_apply and not parent.submission.auto_apply:
        return False  # Only its own answer writes the fix over the template.
    if not (out := job.submission.out):
        return True
    writer = answer if answer.submission.out else parent
    if (job.host, out) != (writer.host, writer.submission.out):
        return False
    is_superseded = newer_writer(ledger.store, Writer.of(answer), out)
    return not is_superseded or bool(newer_writer(ledger.store, Writer.answering(job), out))


def _link(ledger: Ledger, record: JobRecord, answer: JobRecord) -> None:
    def linked(job: JobState, _: float) -> JobState | None:
        if job.record.created_at != record.created_at:
            return None  # After a prune, a `--key` has given the ID to a new job.
        known = job.record.resolved_by and ledger.read(job.record.resolved_by)
        if known and known.state.record.created_at >= answer.created_at:
            return None
        return job.with_record(resolved_by=answer.id)

    ledger.change(record.id, linked)
