"""What is proved only when a job is about to escalate: a part of a fix, and a last resort.

Attempts that still fail are checked on the failing tests alone, to spare the whole command. So it
is here that their changes meet it.
"""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from mendloop_core.records import PartialFix, RetryOutcome, Status
from mendloop_core.state import Check, JobState, Lead, Proposal, Stage
from mendloop_worker.plugins import open_kind
from mendloop_worker.proposals import guard_and_check, holding, keeping, noting_flakes
from mendloop_worker.protocols import Kind
from mendloop_worker.review import Review
from mendloop_worker.runtime.step import LeasedStep

_MOST_PARTS = 2


@runtime_checkable
class HasLastResort(Protocol):
    """A kind whose first check may set `has_last_resort`."""

    def prove_last_resort(self) -> Check:
        """The first check, with what the escalation can now offer."""


def is_worthwhile(state: JobState) -> bool:
    return bool((state.leads and not state.held) or (state.first and state.first.has_last_resort))


def salvage(step: LeasedStep) -> JobState:
    """Each result is stored as it comes, since the job's time may end this step."""
    kind = open_kind(step)
    for lead in _best_of(step.state.leads):
        if step.state.held or (step.state.record.partial and not lead.may_pass):
            continue
        if (state := _followed(step, kind, lead)).record.finished:
            return state
        _store(step, state, lead)
    first = step.state.first
    if first and first.has_last_resort and isinstance(kind, HasLastResort):
        first = kind.prove_last_resort()
    return step.state.replace(first=first, leads=(), stage=Stage.ESCALATE)


def _best_of(leads: Sequence[Lead]) -> list[Lead]:
    """Of two that mend as much, the earlier has less in it that is of no use."""
    mending = sorted((each for each in leads if each.mends), key=lambda each: -len(each.mends))
    return list(dict.fromkeys([*mending[:_MOST_PARTS], *(each for each in leads if each.may_pass)]))


def _store(step: LeasedStep, found: JobState, lead: Lead) -> None:
    def change(state: JobState) -> JobState:
        leads = tuple(each for each in state.leads if each != lead)
        record = {
            name: getattr(found.record, name) for name in ("partial", "flaky_tests", "warnings")
        }
        return state.replace(leads=leads, held=found.held, latest=found.latest).with_record(
            **record
        )

    step.claim.write(change)


def _followed(step: LeasedStep, kind: Kind, lead: Lead) -> JobState:
    candidate = step.get(lead.candidate).decode()
    proposal = Proposal(fixer=lead.fixer, candidate=candidate, summary="The changes that were kept")
    review, result = guard_and_check(step, kind, proposal, must_be_new=False)
    state = noting_flakes(step.state, result)
    if result is None:
        return state
    if not result.failure:  # Its tests had failed alone only for want of their neighbours.
        if review.doubt:
            return holding(state, kind, proposal, review)
        return _fixed(keeping(state, proposal, review, result), kind, lead, result)
    if candidate == state.candidate:
        state = state.replace(latest=result.replace(concerns=()))
    if result.still_failing and not review.doubt and not state.record.partial:
        return state.with_record(partial=_partial(candidate, review, result))
    return state


def _partial(patch: str, review: Review, result: Check) -> PartialFix:
    warnings = (*review.warnings, *result.warnings)
    return PartialFix(
        patch=patch, mends=result.mends, still_failing=result.still_failing, warnings=warnings
    )


def _fixed(state: JobState, kind: Kind, lead: Lead, result: Check) -> JobState:
    attempts = tuple(
        each.replace(outcome=RetryOutcome.SUCCESS, signature=None, findings=())
        if each.number == lead.attempt
        else each.replace(outcome=RetryOutcome.RETRY)
        for each in state.record.attempts
    )
    return state.replace(stop=None, leads=()).ended(
        Status.FIXED,
        outcome=RetryOutcome.SUCCESS,
        attempts=attempts,
        fix=kind.fix(str(state.candidate)),
        evidence=result.evidence,
        partial=None,
    )
