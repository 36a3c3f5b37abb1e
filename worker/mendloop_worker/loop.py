"""The correction loop.

    check ─fails→ attempt → attempt → attempt → escalate → notify
      └──────────────┴─────────┴─────────┴─passes→ done, with evidence

Each step is a function from a worker's turn to the job's next state, whose `stage` names the step
that follows. `tasks.py` stores that state in one fenced write, and enqueues that step.
"""

from collections.abc import Callable
from contextlib import suppress

from mendloop_core.records import (
    Attempt,
    FixerName,
    Notification,
    Reason,
    RetryOutcome,
    Status,
)
from mendloop_core.state import Check, JobState, Proposal, Stage, Stop
from mendloop_core.text import one_line, shorten
from mendloop_core.values import digest_of
from mendloop_worker import fixers, memory, policy
from mendloop_worker.escalation import escalation_for, readdressed
from mendloop_worker.history import retry_context
from mendloop_worker.kinds import open_kind
from mendloop_worker.protocols import Declined, GiveUp, Kind, Review, Unusable
from mendloop_worker.runtime.notify import notify
from mendloop_worker.runtime.step import LeasedStep

_DIFF_CHARACTERS = 20_000
_FINDINGS = 5


def check(step: LeasedStep) -> JobState:
    """Check the job as it was submitted. This is not an attempt."""
    kind = open_kind(step)
    if kind.allows_external_fixers:
        fixers.warm_up(step)
    first = kind.first_check()
    state = _with_warnings(
        step.state.replace(first=first, latest=first).with_record(failure=first.failure)
    )
    if first.failure is None or first.flaky:
        status = Status.FLAKY if first.flaky else Status.PASSED
        return state.ended(status, outcome=RetryOutcome.SUCCESS, evidence=first.evidence)
    key = memory.repeat_key(state, first.failure, fixers.identity(step))
    state = state.replace(repeat_key=key)
    if earlier := memory.earlier_escalation(step, key):
        return _repeat(step, state, earlier)
    return stopped(state, first.stop) if first.stop else state.replace(stage=Stage.ATTEMPT)


def attempt(step: LeasedStep) -> JobState:
    """Get one proposal, and put it through the guards and the check."""
    kind = open_kind(step)
    proposal = step.state.proposal
    if proposal is None:
        try:
            proposal = _propose(step, kind)
        except Declined as why:
            cause = f"The fixer declined. Its own words, which nothing has checked: {why}"
            raise GiveUp(Reason.DECLINED, cause) from None
        except Unusable as why:
            fixer, said = why.fixer or fixers.external_fixer(step), step.secrets.mask(str(why))
            state = step.state.replace(proposed=(*step.state.proposed, ""))
            return _refused(state, _entry(state, fixer, "No usable proposal"), said)
        if proposal.fixer not in (FixerName.MEMORY, FixerName.RULES):
            # It was paid for, so a crash from here on must not ask for it again.
            step.claim.write(lambda state: state.replace(proposal=proposal, postponed_since=None))
    return _judge(step, kind, proposal)


def escalate(step: LeasedStep) -> JobState:
    """Write the packet. The pending notification is stored in the same write."""
    escalation = escalation_for(step)
    state = step.state.ended(Status.ESCALATED, outcome=RetryOutcome.ESCALATE, escalation=escalation)
    return _to_be_told(step, state)


STEPS: dict[Stage, Callable[[LeasedStep], JobState]] = {
    Stage.CHECK: check,
    Stage.ATTEMPT: attempt,
    Stage.ESCALATE: escalate,
    Stage.NOTIFY: notify,
}


def stopped(state: JobState, stop: Stop) -> JobState:
    """The job with no attempt to come."""
    attempts = state.record.attempts
    if attempts:
        attempts = (*attempts[:-1], attempts[-1].replace(outcome=RetryOutcome.ESCALATE))
    return state.replace(stage=Stage.ESCALATE, stop=stop, proposal=None).with_record(
        attempts=attempts
    )


def _propose(step: LeasedStep, kind: Kind) -> Proposal:
    """Ask the cheapest fixer that has something new to offer."""
    state = step.state
    may_recall = (
        kind.allows_external_fixers and not state.memory_tried and not state.record.attempts
    )
    if may_recall and (remembered := memory.remembered_fix(step)):
        return remembered
    context = retry_context(state, kind.command)
    for fixer in kind.fixers():
        proposal = fixer(context)
        if proposal and not _objection(state, kind, proposal):
            return proposal
    if not kind.allows_external_fixers:
        raise GiveUp(Reason.ATTEMPTS_EXHAUSTED, "The change that was given is not enough.")
    return fixers.ask_external(step, kind, context)


def _judge(step: LeasedStep, kind: Kind, proposal: Proposal) -> JobState:
    objection = _objection(step.state, kind, proposal)
    review = Review(objection) if objection else kind.guard(proposal)
    result = Check(rejected=review.refusal) if review.refusal else kind.check(proposal)
    if result.evidence and proposal.candidate == kind.original:
        result = Check(rejected="undoes every change, so the check passed only by chance")

    state = step.state.replace(proposal=None, memory_tried=True)
    if proposal.fixer is FixerName.MEMORY and (result.rejected or result.failure):
        # A remembered fix that no longer works costs no attempt. A parent's is only a start.
        if state.record.parent and result.failure and not result.rejected:
            state = _keeping(state, proposal, review, result)
            return state.replace(resumed_at=result.failure.signature)
        return state
    state = state.replace(proposed=(*state.proposed, step.put(proposal.candidate.encode())))
    entry = _entry(state, proposal.fixer, step.secrets.mask(proposal.summary))
    with suppress(Unusable):
        diff = kind.diff(_current(state, kind), proposal.candidate)
        entry = entry.replace(diff=shorten(diff, _DIFF_CHARACTERS))
    if result.rejected:
        return _refused(state, entry, step.secrets.mask(result.rejected))

    if failure := result.failure:
        entry = entry.replace(signature=failure.signature, findings=failure.findings[:_FINDINGS])
        if result.broke:
            return _after(state, entry.replace(rolled_back=result.broke), None)
    state = _keeping(state, proposal, review, result)
    if failure:
        return _after(state, entry, result.stop)
    return state.ended(
        Status.FIXED,
        outcome=RetryOutcome.SUCCESS,
        attempts=(*state.record.attempts, entry.replace(outcome=RetryOutcome.SUCCESS)),
        fix=kind.fix(proposal.candidate),
        evidence=result.evidence,
    )


def _keeping(state: JobState, proposal: Proposal, review: Review, result: Check) -> JobState:
    state = state.replace(
        candidate=proposal.candidate,
        latest=result.replace(warnings=(*review.warnings, *result.warnings)),
        kept_warnings=(*state.kept_warnings, *proposal.warnings),
    )
    return _with_warnings(state)


def _objection(state: JobState, kind: Kind, proposal: Proposal) -> str | None:
    """Why a proposal is not worth a check."""
    if digest_of(proposal.candidate) in state.proposed:
        return policy.REPEATED
    return "changes nothing" if proposal.candidate == _current(state, kind) else None


def _current(state: JobState, kind: Kind) -> str:
    return kind.original if state.candidate is None else state.candidate


def _entry(state: JobState, fixer: FixerName, summary: str) -> Attempt:
    number = len(state.record.attempts) + 1
    summary = one_line(summary, 1_000)
    return Attempt(number=number, fixer=fixer, summary=summary, outcome=RetryOutcome.RETRY)


def _refused(state: JobState, entry: Attempt, why: str) -> JobState:
    return _after(state, entry.replace(rejected=one_line(why, 600)), None)


def _after(state: JobState, entry: Attempt, stop: Stop | None) -> JobState:
    """Record an attempt that did not succeed, and let the policy say what follows."""
    assert state.record.failure
    attempts = (*state.record.attempts, entry)
    signature = state.resumed_at or state.record.failure.signature
    state = state.with_record(attempts=attempts, outcome=RetryOutcome.RETRY)
    stop = stop or policy.decide(signature, attempts, state.options.max_attempts)
    return stopped(state, stop) if stop else state


def _with_warnings(state: JobState) -> JobState:
    latest = state.latest.warnings if state.latest else ()
    warnings = dict.fromkeys((*state.submission.warnings, *state.kept_warnings, *latest))
    return state.with_record(warnings=tuple(warnings))


def _repeat(step: LeasedStep, state: JobState, earlier: JobState) -> JobState:
    """End as the earlier job did, with its partial repairs there to be resolved from."""
    assert earlier.record.escalation
    step.ledger.store.share_blobs(earlier.record.id, state.record.id)
    state = state.replace(
        candidate=earlier.candidate, latest=earlier.latest, kept_warnings=earlier.kept_warnings
    )
    state = _with_warnings(state).ended(
        Status.ESCALATED,
        outcome=RetryOutcome.ESCALATE,
        escalation=readdressed(earlier.record.escalation, state.record.id),
        duplicate_of=earlier.record.id,
    )
    told = earlier.record.notification
    return state if told and told.status != "failed" else _to_be_told(step, state)


def _to_be_told(step: LeasedStep, state: JobState) -> JobState:
    if not step.settings.notify_url:
        return state
    return state.with_record(notification=Notification()).replace(stage=Stage.NOTIFY)
