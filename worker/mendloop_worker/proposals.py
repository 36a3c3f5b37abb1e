"""Puts a proposal through the guards and the check, and keeps or holds it."""

from mendloop_core.concerns import Concern, refusal
from mendloop_core.state import Check, HeldProposal, JobState, Proposal
from mendloop_core.text import some
from mendloop_core.values import Notice, digest_of
from mendloop_worker import policy
from mendloop_worker.protocols import Kind, Step
from mendloop_worker.review import Review, as_warnings


def guard_and_check(
    step: Step, kind: Kind, proposal: Proposal, *, must_be_new: bool = True
) -> tuple[Review, Check | None]:
    """The concerns about a proposal, and its check unless one of them refuses it."""
    state, accepted = step.state, step.state.options.accept
    if state.approved:  # A person has weighed the concerns, so only the check is repeated.
        concerns = as_warnings(state.approved.concerns)
        review = Review(tuple(concerns))
    else:
        stale = staleness(state, kind, proposal) if must_be_new else []
        concerns = stale or list(kind.guard(proposal))
        review = Review.of(concerns, step.secrets, accepted)
    if review.refusal:
        return review, None
    result = kind.check(proposal)
    if result.evidence and proposal.candidate == kind.original:
        cheat = refusal("no_change", "undoes every change, so the check passed only by chance")
    elif result.rejected:
        cheat = refusal("check_evaded", result.rejected)
    else:
        review = (
            Review.of([*concerns, *result.concerns], step.secrets, accepted)
            if result.concerns
            else review
        )
        return review, None if review.refusal else result
    return Review.of([cheat, *concerns], step.secrets, accepted), None


def staleness(state: JobState, kind: Kind, proposal: Proposal) -> list[Concern]:
    """Why a proposal is not worth a check, if it is not."""
    if digest_of(proposal.candidate) in state.proposed:
        return [policy.REPEATED]
    is_same = proposal.candidate == current(state, kind)
    return [refusal("no_change", "changes nothing")] if is_same else []


def current(state: JobState, kind: Kind) -> str:
    return kind.original if state.candidate is None else state.candidate


def keeping(state: JobState, proposal: Proposal, review: Review, result: Check) -> JobState:
    state = state.replace(
        candidate=proposal.candidate,
        latest=result.replace(warnings=(*review.warnings, *result.warnings), concerns=()),
        kept_warnings=(*state.kept_warnings, *proposal.warnings),
    )
    return with_warnings(state)


def holding(state: JobState, kind: Kind, proposal: Proposal, review: Review) -> JobState:
    """Set a proposal aside, with all that its approval needs."""
    held = HeldProposal(
        proposal=proposal.replace(warnings=(*state.kept_warnings, *proposal.warnings)),
        concerns=review.concerns,
        fix=kind.fix(proposal.candidate),
        diff=kind.diff(kind.original, proposal.candidate),
    )
    return state.replace(held=held)


def noting_failure(state: JobState, result: Check | None) -> JobState:
    if not (result and result.sighting):
        return state
    return state.replace(sightings=(*state.sightings, result.sighting))


def noting_flakes(state: JobState, result: Check | None) -> JobState:
    if not (result and result.flaky_tests):
        return state
    flaky = sorted({*state.record.flaky_tests, *result.flaky_tests})
    return with_warnings(state.with_record(flaky_tests=tuple(flaky)))


def with_warnings(state: JobState) -> JobState:
    latest = state.latest.warnings if state.latest else ()
    warnings = dict.fromkeys(
        (*state.submission.warnings, *_about_flakes(state), *state.kept_warnings, *latest)
    )
    return state.with_record(warnings=tuple(warnings))


def _about_flakes(state: JobState) -> list[Notice]:
    tests, said = state.record.flaky_tests, []
    if state.first and state.first.flaky:
        said.append("The check failed, and then passed with nothing changed.")
    if tests:
        said.append(f"Flaky, as it both fails and passes on the same code: {some(tests, 5)}.")
    return [Notice(code="flaky", message=" ".join(said))] if said else []
