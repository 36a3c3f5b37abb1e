"""The correction loop.

    check ─fails→ attempt → attempt → attempt → salvage → escalate → notify
      └──────────────┴─────────┴─────────┴─passes→ done, with evidence

A proposal that passes, but of which a guard has doubts, is held: it goes with the escalation, for a
person to approve, unless one more attempt finds a clean fix.

Each step is a function from the job's state to its next one, whose `stage` names the step that
follows. `runtime/tasks.py` stores that state in one fenced write, and enqueues that step.
"""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from mendloop_core.concerns import refusal
from mendloop_core.presence import served_queues
from mendloop_core.records import (
    Attempt,
    FixerName,
    Notification,
    Reason,
    RetryOutcome,
    Status,
)
from mendloop_core.state import Check, JobState, Lead, Proposal, Stage, Stop
from mendloop_core.text import cut_diff, one_line
from mendloop_worker import fixers, memory, policy, salvage, siblings, twins
from mendloop_worker.escalation import escalated, readdressed
from mendloop_worker.history import retry_context
from mendloop_worker.plugins import open_kind
from mendloop_worker.proposals import (
    current,
    guard_and_check,
    holding,
    keeping,
    noting_failure,
    noting_flakes,
    staleness,
    with_warnings,
)
from mendloop_worker.protocols import Declined, GiveUp, Kind, Unusable
from mendloop_worker.review import Review
from mendloop_worker.runtime.notify import notify
from mendloop_worker.runtime.step import LeasedStep
from mendloop_worker.waiting import Wait, waiting

_DIFF_CHARACTERS = 20_000
_FINDINGS = 5
_MOST_REPLACEMENTS = 3
_DIGEST_PATIENCE = timedelta(hours=1)


def check(step: LeasedStep) -> JobState:
    """Check the job as it was submitted. This is not an attempt."""
    kind = open_kind(step)
    if _asks_fixers(step.state, kind):
        fixers.warm_up(step)
    first = kind.first_check()
    state = with_warnings(noting_flakes(step.state.replace(first=first, latest=first), first))
    state = state.with_record(failure=first.failure, concerns=first.concerns)
    if first.stop and state.submission.only_reports:
        return stopped(state, first.stop)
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
            twins.keep_waiting(step)
            siblings.keep_waiting(step, kind)
            proposal = _propose(step, kind)
            if proposal is None and (twin := twins.follow_or_lead(step)):
                return _following(step, kind, twin)
            if proposal is None and (borrowed := siblings.borrow_or_ask(step, kind)):
                return _try_borrowed(step, kind, borrowed)
            proposal = proposal or _ask_a_fixer(step, kind)
        except Wait as wait:
            return waiting(step, wait)
        except Declined as why:
            cause = f"The fixer declined. Its own words, which nothing has checked: {why}"
            raise GiveUp(Reason.DECLINED, cause) from None
        except Unusable as why:
            state = step.state.replace(proposed=(*step.state.proposed, ""))
            entry = _entry(state, why.fixer or fixers.paid_fixer(step), "No usable proposal")
            return _refused(state, entry, Review.of([refusal("unusable", str(why))], step.secrets))
        if proposal.fixer not in (FixerName.MEMORY, FixerName.RULES):
            # It was paid for, so a crash from here on must not ask for it again.
            step.claim.write(lambda state: state.replace(proposal=proposal, postponed_since=None))
    return _put_to_the_test(step, kind, proposal)


def escalate(step: LeasedStep) -> JobState:
    """Write the packet. The pending notification is stored in the same write."""
    try:
        twin = twins.follow_or_lead(step)
    except Wait as wait:
        return waiting(step, wait)
    state = escalated(step)
    for earlier in twins.originals(step, twin):
        if _reason_of(earlier) is _reason_of(state):
            return _as_duplicate(step, state, earlier)
    return _to_be_told(step, state)


STEPS: dict[Stage, Callable[[LeasedStep], JobState]] = {
    Stage.CHECK: check,
    Stage.ATTEMPT: attempt,
    Stage.SALVAGE: salvage.salvage,
    Stage.ESCALATE: escalate,
    Stage.NOTIFY: notify,
}


def stopped(state: JobState, stop: Stop) -> JobState:
    """The job with no attempt to come."""
    if state.stage is Stage.SALVAGE:  # Why the attempts ended matters more than why this did.
        return state.replace(stage=Stage.ESCALATE)
    attempts = state.record.attempts
    if attempts:
        attempts = (*attempts[:-1], attempts[-1].replace(outcome=RetryOutcome.ESCALATE))
    can_run = state.stage is Stage.ATTEMPT and stop.reason is not Reason.WORKER_LOST
    stage = Stage.SALVAGE if can_run and salvage.is_worthwhile(state) else Stage.ESCALATE
    return state.replace(stage=stage, stop=stop, proposal=None).with_record(attempts=attempts)


def _asks_fixers(state: JobState, kind: Kind) -> bool:
    return kind.allows_external_fixers and not state.approved


def _propose(step: LeasedStep, kind: Kind) -> Proposal | None:
    """Ask the fixers that cost nothing, until one has something new to offer."""
    state = step.state
    if state.approved and not state.record.attempts:
        summary = f"The proposal of job {state.record.parent}, which a person approved"
        return state.approved.proposal.replace(fixer=FixerName.COMMAND, summary=summary)
    if state.approved:
        raise GiveUp(Reason.ATTEMPTS_EXHAUSTED, "The approved proposal no longer passes the check.")
    may_recall = _asks_fixers(state, kind) and not (state.memory_tried or state.record.attempts)
    has_a_fixer = fixers.is_available(step)
    if may_recall and (remembered := memory.remembered_fix(step, has_a_fixer=has_a_fixer)):
        return remembered
    context = retry_context(state, kind.command)
    for fixer in kind.fixers():
        if (proposal := fixer(context)) and not staleness(state, kind, proposal):
            return proposal
    if not _asks_fixers(state, kind):
        raise GiveUp(Reason.ATTEMPTS_EXHAUSTED, "The change that was given is not enough.")
    return None


def _ask_a_fixer(step: LeasedStep, kind: Kind) -> Proposal:
    state, context = step.state, retry_context(step.state, kind.command)
    return fixers.ask_external(step, kind, context, lambda new: not staleness(state, kind, new))


def _following(step: LeasedStep, kind: Kind, twin: JobState) -> JobState:
    """Take over what an identical job has paid for. If that is nothing, the step is taken again."""
    is_settled = _reason_of(twin) not in (None, Reason.ENVIRONMENT, Reason.WORKER_LOST)
    if is_settled and not memory.was_disturbed(twin):
        return _repeat(step, step.state, twin)
    twins.pass_over(step, twin)
    proposal = memory.fix_of(twin) if twin.record.status is Status.FIXED else None
    return _put_to_the_test(step, kind, proposal) if proposal else step.state


def _reason_of(state: JobState) -> Reason | None:
    return state.record.escalation.reason if state.record.escalation else None


def _try_borrowed(step: LeasedStep, kind: Kind, borrowed: siblings.Borrowed) -> JobState:
    """It is recorded as an attempt only if it ends the job, and so uses up none."""
    proposal = borrowed.proposal
    review, result = guard_and_check(step, kind, proposal)
    state = noting_failure(step.state, result)
    state = state.replace(loans_tried=borrowed.loans_tried, memory_tried=True)
    if result is None or result.broke:
        return state
    if result.failure:
        resumed_at = state.resumed_at if state.record.attempts else result.failure.signature
        return keeping(state, proposal, review, result).replace(resumed_at=resumed_at)
    state, entry = _recorded(step, state, kind, proposal, review)
    if not review.doubt:
        return _fixed(state, kind, proposal, review, result, entry)
    # The job that it came from has already looked for a fix that needs no review.
    entry = entry.replace(held=True, rejected=one_line(review.doubt, 600))
    return _after(holding(state, kind, proposal, review), entry, Stop(reason=Reason.NEEDS_REVIEW))


def _put_to_the_test(step: LeasedStep, kind: Kind, proposal: Proposal) -> JobState:
    review, result = guard_and_check(step, kind, proposal)
    broken_earlier = None
    for _ in range(_MOST_REPLACEMENTS):
        if result and result.instead is not None:
            broken_earlier = broken_earlier or result.broke
            proposal = proposal.replace(candidate=result.instead)
            review, result = guard_and_check(step, kind, proposal)
    if result and not (result.failure or result.evidence or result.stop or result.instead is None):
        unsettled = refusal("unusable", "is changed again each time that it is checked")
        review, result = Review.of([unsettled], step.secrets), None
    state = noting_flakes(noting_failure(step.state, result), result)
    state = state.replace(proposal=None, memory_tried=True)
    if broken_earlier and result and not result.broke:
        state = _rolled_back(state, broken_earlier)
    is_clean = result and not result.failure and not review.doubt
    if proposal.fixer is FixerName.MEMORY and not is_clean:
        # A remembered fix that no longer works costs no attempt. A parent's is only a start.
        if state.record.parent and result and result.failure:
            state = _with_lead(step, keeping(state, proposal, review, result), proposal, None)
            return state.replace(resumed_at=result.failure.signature)
        return state

    state, entry = _recorded(step, state, kind, proposal, review)
    if result is None:
        return _refused(state, entry, review)
    if failure := result.failure:
        entry = entry.replace(signature=failure.signature, findings=failure.findings[:_FINDINGS])
        if result.broke:
            return _after(state, entry.replace(rolled_back=result.broke))
        state = _with_lead(step, keeping(state, proposal, review, result), proposal, entry.number)
        return _after(state, entry, result.stop)
    if review.doubt:
        state = holding(state, kind, proposal, review)
        return _after(state, entry.replace(held=True, rejected=one_line(review.doubt, 600)))
    return _fixed(state, kind, proposal, review, result, entry)


def _recorded(
    step: LeasedStep, state: JobState, kind: Kind, proposal: Proposal, review: Review
) -> tuple[JobState, Attempt]:
    """The job with the proposal stored, and the attempt's entry but for its result."""
    state = state.replace(proposed=(*state.proposed, step.put(proposal.candidate.encode())))
    entry = _entry(state, proposal.fixer, step.secrets.mask(proposal.summary))
    entry = entry.replace(concerns=review.concerns)
    with suppress(Unusable):
        diff = kind.diff(current(state, kind), proposal.candidate)
        entry = entry.replace(diff=cut_diff(diff, _DIFF_CHARACTERS))
    return state, entry


def _fixed(
    state: JobState, kind: Kind, proposal: Proposal, review: Review, result: Check, entry: Attempt
) -> JobState:
    return keeping(state, proposal, review, result).ended(
        Status.FIXED,
        outcome=RetryOutcome.SUCCESS,
        attempts=(*state.record.attempts, entry.replace(outcome=RetryOutcome.SUCCESS)),
        fix=kind.fix(proposal.candidate),
        evidence=result.evidence,
    )


def _rolled_back(state: JobState, broken: str) -> JobState:
    """The job without the changes that it had kept, now that they are known to break something."""
    attempts = (
        each.replace(rolled_back=broken) if each.kept else each for each in state.record.attempts
    )
    state = state.replace(candidate=None, latest=state.first, leads=(), resumed_at=None)
    return state.with_record(attempts=tuple(attempts))


def _with_lead(
    step: LeasedStep, state: JobState, proposal: Proposal, attempt: int | None
) -> JobState:
    result = state.latest
    if not result or not (result.mends or result.may_pass):
        return state
    lead = Lead(
        attempt=attempt,
        fixer=proposal.fixer,
        candidate=step.put(proposal.candidate.encode()),
        mends=result.mends,
        may_pass=result.may_pass,
    )
    return state.replace(leads=(*state.leads, lead))


def _entry(state: JobState, fixer: FixerName, summary: str) -> Attempt:
    number = len(state.record.attempts) + 1
    summary = one_line(summary, 1_000)
    return Attempt(number=number, fixer=fixer, summary=summary, outcome=RetryOutcome.RETRY)


def _refused(state: JobState, entry: Attempt, review: Review) -> JobState:
    why = one_line(review.refusal or "", 600)
    return _after(state, entry.replace(rejected=why, concerns=review.concerns))


def _after(state: JobState, entry: Attempt, stop: Stop | None = None) -> JobState:
    """Record an attempt that did not succeed, and let the policy say what follows."""
    assert state.record.failure
    attempts = (*state.record.attempts, entry)
    signature = state.resumed_at or state.record.failure.signature
    state = state.with_record(attempts=attempts, outcome=RetryOutcome.RETRY)
    stop = stop or policy.decide(signature, attempts, state.options.max_attempts)
    return stopped(state, stop) if stop else state


def _repeat(step: LeasedStep, state: JobState, earlier: JobState) -> JobState:
    """End as the earlier job did, with its partial repairs there to be resolved from."""
    assert earlier.record.escalation
    step.ledger.store.share_blobs(earlier.record.id, state.record.id)
    state = state.replace(
        first=earlier.first,
        candidate=earlier.candidate,
        latest=earlier.latest,
        kept_warnings=earlier.kept_warnings,
        held=earlier.held,
    )
    state = with_warnings(state.with_record(partial=earlier.record.partial)).ended(
        Status.ESCALATED,
        outcome=RetryOutcome.ESCALATE,
        escalation=readdressed(earlier.record.escalation, state.record.id),
        held=earlier.record.held,
        concerns=earlier.record.concerns,
    )
    return _as_duplicate(step, state, earlier)


def _as_duplicate(step: LeasedStep, state: JobState, earlier: JobState) -> JobState:
    state = state.with_record(duplicate_of=earlier.record.id)
    state = state.replace(original_created_at=earlier.record.created_at)
    told = earlier.record.notification
    in_same_digest = state.batch and state.batch == earlier.batch and earlier.stage
    is_stuck = _is_held_up(earlier) or _has_lost_its_workers(step, earlier)
    is_told = told and told.status != "failed" and not (in_same_digest or is_stuck)
    if is_told or (not in_same_digest and memory.was_told_by_a_repeat(step, earlier)):
        return state
    return _to_be_told(step, state)


def _is_held_up(state: JobState) -> bool:
    """A digest may wait for ever, on a job whose queue has no worker."""
    told, ended = state.record.notification, state.record.finished_at
    is_waiting = state.batch and state.stage and told and not told.tries
    return bool(is_waiting and ended and datetime.now(UTC) - ended > _DIGEST_PATIENCE)


def _has_lost_its_workers(step: LeasedStep, earlier: JobState) -> bool:
    """Only a worker of its own queue sends a notification, since each may have another address."""
    queue = earlier.record.queue
    is_elsewhere = step.settings.redis_url and earlier.stage and queue != step.state.record.queue
    return bool(is_elsewhere and queue not in served_queues(step.ledger.store))


def _to_be_told(step: LeasedStep, state: JobState) -> JobState:
    if state.submission.only_reports or not step.settings.notify_url:
        return state
    return state.with_record(notification=Notification()).replace(stage=Stage.NOTIFY)
