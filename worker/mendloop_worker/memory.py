"""What earlier jobs teach: fixes that were proved, failures that escalated, inputs that passed.

A note only names a job, so what is remembered goes when that job is pruned.
"""

from collections.abc import Iterator
from datetime import datetime

from mendloop_core.concerns import (
    IGNORED_FILES_CHANGED,
    JUDGE_FAILED,
    JUDGED_SHORTCUT,
    WORKER_CHANGED,
)
from mendloop_core.ledger import POINTERS, position_of
from mendloop_core.plugins import Group, names_in
from mendloop_core.records import Failure, FixerName, JobRecord, Option, Status
from mendloop_core.state import JobState, Proposal
from mendloop_core.values import digest_of
from mendloop_worker.plugins import PLUGIN_FAILED
from mendloop_worker.policy import OUTSIDE_THE_JOB
from mendloop_worker.runtime.step import LeasedStep

_PASSING_FAULTS = {PLUGIN_FAILED, JUDGE_FAILED, IGNORED_FILES_CHANGED}
_ONLY_OF_ITS_JOB = {IGNORED_FILES_CHANGED, WORKER_CHANGED}


def repeat_key(state: JobState, failure: Failure, fixer: str) -> str:
    options = state.options
    limits = f"{options.max_attempts} {options.hint}"
    limits += "".join(f" {code}" for code in sorted(options.accept))
    limits += "".join(f" {name}" for group in Group for name in names_in(group, built_in=False))
    if state.first and state.first.revision:
        limits += f" {state.first.revision}"
    return digest_of("escalation", state.submission.fingerprint, failure.signature, fixer, limits)


def earlier_escalation(step: LeasedStep, key: str) -> JobState | None:
    """The note may name a pruned job, whose `--key` has given its ID to another."""
    earlier = _recall(step, key, Status.ESCALATED)
    if not earlier or earlier.repeat_key != key:
        return None
    # If the same inputs have passed since, this is a new outage. If fixed, there is a fix to try.
    passed = _recall(step, _passed_key(earlier), Status.PASSED, Status.FIXED)
    return None if passed and _came_after(passed, earlier) else earlier


def _came_after(passed: JobState, escalated: JobState) -> bool:
    """Not by the clock where that can be helped: hosts' clocks differ, and are set back."""
    if escalated.last_pass is None:
        return _end_of(passed) > _end_of(escalated)
    return position_of(passed.record) != escalated.last_pass


def _last_pass(step: LeasedStep, state: JobState) -> str:
    """Also for a `--fresh` job, whose escalation later ones may repeat."""
    record = step.ledger.readable_record(step.ledger.store.note(POINTERS, _passed_key(state)))
    return position_of(record) if record and record.finished else ""


def _end_of(state: JobState) -> datetime:
    return state.record.finished_at or state.record.created_at


def was_told_by_a_repeat(step: LeasedStep, original: JobState) -> bool:
    key = _told_key(original.record.id, original.record.created_at)
    repeat = _recall(step, key, Status.ESCALATED)
    is_its_repeat = repeat and repeat.original_created_at == original.record.created_at
    told = repeat and repeat.record.notification
    return bool(is_its_repeat and told and told.status == "delivered")


def remembered_fix(step: LeasedStep, *, has_a_fixer: bool) -> Proposal | None:
    """A job that has new directions for its fixer wants that fixer's answer, not the last one."""
    for key in _fix_keys(step.state):
        if (earlier := _recall(step, key, Status.FIXED)) and earlier.candidate is not None:
            if has_a_fixer and _directions(step.state) - _directions(earlier):
                continue
            return fix_of(earlier)
    return None


def fix_of(earlier: JobState) -> Proposal | None:
    """A fixed job's change, unless a person approved it or overruled its judge for that job."""
    record = earlier.record
    if earlier.candidate is None or earlier.approved or JUDGED_SHORTCUT in _codes_of(earlier):
        return None
    unjudged = (each for each in record.warnings if each.code == JUDGE_FAILED)
    kept = (each for each in earlier.kept_warnings if each.code not in _ONLY_OF_ITS_JOB)
    return Proposal(
        fixer=FixerName.MEMORY,
        candidate=earlier.candidate,
        summary=f"The fix that job {record.id} proved",
        warnings=(*kept, *unjudged),
    )


def was_disturbed(state: JobState) -> bool:
    """Whether the job's files changed under it, so that an identical one may end otherwise."""
    return IGNORED_FILES_CHANGED in _codes_of(state)


def learn(step: LeasedStep, state: JobState) -> JobState:
    """Note an ended job, and return it as it is to be stored. Until then, the note says nothing."""
    record, keys = state.record, []
    if record.status is Status.FIXED:
        is_new = any(each.fixer is not FixerName.MEMORY for each in record.attempts)
        lifted = _passed_keys(step, state) if is_new else ()
        keys = [*_fix_keys(state), *lifted] if fix_of(state) else []
    elif record.status is Status.PASSED:
        keys = list(_passed_keys(step, state))
    elif record.duplicate_of:
        told = _told_key(record.duplicate_of, state.original_created_at)
        keys = [told] if record.notification else []
    elif _PASSING_FAULTS & _codes_of(state):
        keys = []  # The next run may find it mended.
    elif record.escalation and record.escalation.reason not in OUTSIDE_THE_JOB:
        keys = [state.repeat_key] if state.repeat_key else []
        state = state.replace(last_pass=_last_pass(step, state)) if keys else state
    if keys:
        step.claim.confirm()
    for key in keys:
        step.ledger.store.set_note(POINTERS, key, record.id)
    return state


def _passed_keys(step: LeasedStep, state: JobState) -> Iterator[str]:
    """A retry has a fingerprint of its own, but its pass speaks for the job that it answers."""
    yield _passed_key(state)
    record = state.record
    if record.parent and record.answer and record.answer.option is Option.RETRY:
        parent = step.ledger.readable_state(record.parent)
        if parent and _is_answered_by(parent.record, record):
            yield from _passed_keys(step, parent)


def _is_answered_by(parent: JobRecord, answer: JobRecord) -> bool:
    """After a prune, a `--key` may have given the parent's ID to a later job."""
    return parent.resolved_by == answer.id or parent.created_at < answer.created_at


def _passed_key(state: JobState) -> str:
    return digest_of("passed", state.submission.fingerprint)


def _told_key(original: str, created_at: datetime | None) -> str:
    return digest_of("told", original, str(created_at))


def _codes_of(state: JobState) -> set[str]:
    record = state.record
    return {*(each.code for each in record.concerns), *(each.code for each in record.warnings)}


def _directions(state: JobState) -> set[str]:
    """What a person has said of where the fault lies: `--hint`, and a build's `--allow`."""
    allowed = state.submission.inputs.get("allow")
    globs = allowed if isinstance(allowed, list) else []
    return {str(each) for each in (state.options.hint, *globs) if each}


def _fix_keys(state: JobState) -> list[str]:
    """The very same failure first, then one in the same places: new rows, say."""
    failure, subject = state.record.failure, state.submission.subject
    if not failure:
        return []
    places = sorted(f"{finding.id} {finding.rule}" for finding in failure.findings)
    return [digest_of("fix", subject, failure.signature), digest_of("fix", subject, *places)]


def _recall(step: LeasedStep, key: str, *statuses: Status) -> JobState | None:
    job_id = None if step.state.options.fresh else step.ledger.store.note(POINTERS, key)
    state = step.ledger.readable_state(job_id)
    return state if state and state.record.status in statuses else None
