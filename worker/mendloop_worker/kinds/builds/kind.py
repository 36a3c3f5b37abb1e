"""Build jobs, as the loop sees them."""

import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from mendloop_core.caching import cached_property
from mendloop_core.concerns import Concern, Severity, refusal
from mendloop_core.kinds.build import BuildInputs
from mendloop_core.records import Fix, FixerName
from mendloop_core.state import Check, Proposal, Stop
from mendloop_worker.kinds.builds.dependencies.installer import SetupFailed
from mendloop_worker.kinds.builds.diagnosis import diagnose_build
from mendloop_worker.kinds.builds.drift import Drift
from mendloop_worker.kinds.builds.first_check import FirstCheck
from mendloop_worker.kinds.builds.fixing.draft import BuildDraft
from mendloop_worker.kinds.builds.fixing.own_fixers import OwnFixers
from mendloop_worker.kinds.builds.judge import Case, choose_judge, with_opinion
from mendloop_worker.kinds.builds.moves import with_sighting
from mendloop_worker.kinds.builds.patches import Patches
from mendloop_worker.kinds.builds.proposal_check import Outcome, ProposalCheck
from mendloop_worker.kinds.builds.prover import IGNORED_CHANGED, Prover
from mendloop_worker.kinds.builds.reading import read_edits, read_patch
from mendloop_worker.kinds.builds.results.check_facts import facts_of
from mendloop_worker.policy import OUTSIDE_THE_JOB
from mendloop_worker.protocols import Diagnosis, Draft, OwnFixer, Step, Unusable
from mendloop_worker.review import as_warnings


class BuildKind:
    original = ""

    def __init__(self, step: Step) -> None:
        self._step = step
        self._inputs = BuildInputs.model_validate(step.state.submission.inputs)
        self._prover = Prover(step, self._inputs)

    @property
    def command(self) -> str:
        return self._prover.secrets.mask(shlex.join(self._inputs.command))

    @property
    def allows_external_fixers(self) -> bool:
        return self._inputs.given_patch is None

    def first_check(self) -> Check:
        first = FirstCheck(self._step, self._inputs, self._prover).run()
        origin, head = self._inputs.origin, self._prover.repository.head
        return first if origin.head or origin.ref == head else first.replace(revision=head)

    def fixers(self) -> Sequence[OwnFixer]:
        own = OwnFixers(self._step, self._inputs, self._prover)
        return [own.from_parent, own.by_commands] if self.allows_external_fixers else [own.as_given]

    def draft(self) -> Draft:
        current = self._step.state.candidate or self.original
        return BuildDraft(self._step, self._inputs, self._prover, current, self.guard)

    def guard(self, proposal: Proposal) -> Sequence[Concern]:
        try:
            parts = self._patches.parts_of(proposal)
        except Unusable as why:
            return [refusal("unusable", str(why))]
        concerns = [each for patch in parts for each in read_patch(patch, self._prover.secrets)]
        return concerns if self.allows_external_fixers else as_warnings(concerns)

    def check(self, proposal: Proposal) -> Check:
        outcome = self._check(proposal.candidate)
        result = outcome.check
        if result.evidence or result.failure:
            again = partial(self.verify, proposal.candidate)
            Drift(self._step, self._prover).allow_for(result, again)
        if not result.is_offered or self._step.state.approved:
            return with_sighting(self._step, proposal.candidate, result.replace(concerns=()))
        parts, secrets = self._patches.parts_of(proposal), self._prover.secrets
        edits = (each for patch in parts for each in read_edits(patch, outcome.halves, secrets))
        concerns = [*result.concerns, *edits]
        if not self.allows_external_fixers:
            return result.replace(concerns=tuple(as_warnings(concerns)))
        result = result.replace(concerns=tuple(concerns))
        is_refused = any(each.severity is Severity.REFUSE for each in concerns)
        return result if is_refused or not parts else self._judged(proposal, result)

    def prove_last_resort(self) -> Check:
        """The culprit's revert is offered only if the whole command passes with it."""
        prover, first = self._prover, self._step.state.first
        assert first
        facts, revert = facts_of(first), None
        tree = prover.repository.tree_of(self._step.blobs.get(str(facts.unproved_revert)))
        before = prover.inventory(first)

        def prove() -> Check:
            run = prover.reruns.settle(tree, prover.run(tree), before).run
            return prover.result(run, "", before)

        with suppress(SetupFailed):
            if (result := prove()).evidence:
                Drift(self._step, prover).allow_for(result, prove)
                revert = facts.unproved_revert
        notes = facts.replace(revert=revert, unproved_revert=None).model_dump(mode="json")
        return first.replace(notes=notes, has_last_resort=False)

    def verify(self, candidate: str) -> Check:
        return self._check(candidate).check

    def diff(self, before: str, after: str) -> str:
        trees = map(self._prover.repository.tree_of, (before, after))
        return self._prover.secrets.mask_code(self._prover.repository.readable_diff(*trees))

    def fix(self, candidate: str) -> Fix:
        return Fix(patch=candidate)

    def diagnose(self, stop: Stop) -> Diagnosis:
        state = self._step.state
        diagnosis = diagnose_build(state, self._inputs)
        # A fixer may have met such a change, and have had no proposal checked.
        is_watched = state.is_local and state.first and facts_of(state.first).ignored_fingerprint
        is_in_doubt = is_watched and stop.reason not in OUTSIDE_THE_JOB
        if is_in_doubt and self._prover.have_ignored_files_changed():
            return replace(diagnosis, warnings=(IGNORED_CHANGED,))
        return diagnosis

    @cached_property
    def _patches(self) -> Patches:
        return Patches(self._step, self._inputs, self._prover.repository)

    def _check(self, candidate: str) -> Outcome:
        return ProposalCheck(self._step, self._inputs, self._prover, self._patches, candidate).run()

    def _judged(self, proposal: Proposal, result: Check) -> Check:
        state, repository = self._step.state, self._prover.repository
        authors = (proposal.fixer, *(each.fixer for each in state.record.attempts if each.kept))
        judge = choose_judge(self._inputs.judge, is_the_models=FixerName.MODEL in authors)
        if not judge:
            return result
        diff = repository.readable_diff(repository.base, repository.tree_of(proposal.candidate))
        case = Case(self._patches.whole(proposal.candidate), state.first, diff)
        return with_opinion(result, self._step, judge, case)
