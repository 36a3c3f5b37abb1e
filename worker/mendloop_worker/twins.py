"""Of identical jobs that are queued together, one pays a fixer and one notifies.

A note names the job that leads. The others wait for its end, and take its place if it stalls.

A leader that has not asked a fixer may be waiting for a sibling that has. So a job that has asked
takes the place of such a leader, and no jobs wait for each other in a ring.
"""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from mendloop_core.errors import UnreadableData
from mendloop_core.ledger import POINTERS, StoredJob
from mendloop_core.records import Status
from mendloop_core.state import JobState, Stage
from mendloop_core.values import digest_of
from mendloop_worker.runtime.step import LeasedStep
from mendloop_worker.waiting import Wait

_BETWEEN_STEPS_SECONDS = 3


def keep_waiting(step: LeasedStep) -> None:
    """Raise `Wait` if the job waited before, and its twin is still at work."""
    if step.state.waiting_since and (key := _key(step.state)):
        _ended(step, step.ledger.store.note(POINTERS, key))


def follow_or_lead(step: LeasedStep) -> JobState | None:
    """The twin that ended while this job was queued, or None if this one leads. Raises `Wait`."""
    store, own = step.ledger.store, step.state.record.id
    while key := _key(step.state):
        leader = store.note(POINTERS, key)
        if leader == own:
            break
        if (twin := _ended(step, leader)) and twin.record.id not in step.state.twins_tried:
            return twin
        step.claim.confirm()
        if store.swap_note(POINTERS, key, leader, own):
            break
    return None


def pass_over(step: LeasedStep, twin: JobState) -> None:
    """Note that this job has had what the twin could give."""
    tried = (*step.state.twins_tried, twin.record.id)
    step.claim.write(lambda state: state.replace(twins_tried=tried))


def originals(step: LeasedStep, twin: JobState | None) -> Iterator[JobState]:
    """The jobs that notified for this twin, and for those that were passed over."""
    for job_id in (twin.record.id if twin else None, *reversed(step.state.twins_tried)):
        found = _read(step, job_id)
        if found and found.state.record.duplicate_of and not found.state.record.notification:
            found = _read(step, found.state.record.duplicate_of)
        if found:
            yield found.state


def _key(state: JobState) -> str | None:
    options = state.options
    # Without a first check, only the inputs tell that two jobs are the same.
    identity = state.repeat_key or state.submission.fingerprint
    if not identity or options.fresh or state.submission.only_reports or state.approved:
        return None
    budget = (options.max_tokens, options.max_cost, options.fixer_timeout, options.job_timeout)
    return digest_of("twin", identity, repr(budget))


def _read(step: LeasedStep, job_id: str | None) -> StoredJob | None:
    """None also if, after a prune, a `--key` has given the ID to other work."""
    with suppress(UnreadableData):
        found = step.ledger.read(job_id) if job_id and job_id != step.state.record.id else None
        if found and found.state.submission.fingerprint == step.state.submission.fingerprint:
            return found
    return None


def _ended(step: LeasedStep, job_id: str | None) -> JobState | None:
    if not (twin := _read(step, job_id)):
        return None
    record = twin.state.record
    is_behind = step.state.has_asked and not twin.state.has_asked and _may_borrow(twin.state)
    if not (record.finished_at or is_behind) and _is_at_work(twin, step.settings.hold_seconds):
        raise Wait(f"waiting for job {record.id}, which is identical")
    is_of_use = record.status in (Status.FIXED, Status.ESCALATED)
    # An end that lies in the future was noted while the clock was ahead.
    latest = datetime.now(UTC) + timedelta(seconds=step.settings.lease_seconds)
    since = step.state.record.created_at
    were_together = record.finished_at and since <= record.finished_at <= latest
    return twin.state if is_of_use and were_together else None


def _may_borrow(state: JobState) -> bool:
    return bool(state.siblings) and state.stage is Stage.ATTEMPT


def _is_at_work(twin: StoredJob, hold_seconds: float) -> bool:
    state, due = twin.state, twin.state.due or 0
    if state.lease:
        return due > twin.now
    released = 0 if state.resends else due - hold_seconds
    return max(released, state.not_before) + _BETWEEN_STEPS_SECONDS > twin.now
