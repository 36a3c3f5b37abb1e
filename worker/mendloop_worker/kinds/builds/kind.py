"""Build jobs, as the loop sees them."""

import shlex
from collections.abc import Sequence
from functools import cached_property

from mendloop_core.concerns import Concern, Severity, refusal
from mendloop_core.git import GitFailed
from mendloop_core.kinds.build import BuildInputs
from mendloop_core.records import Fix, FixerName, Reason
from mendloop_core.state import Check, Proposal, Stop
from mendloop_core.text import clip
from mendloop_core.values import Notice, digest_of
from mendloop_worker.kinds.builds.culprit import Inconclusive, find_culprit
from mendloop_worker.kinds.builds.diagnosis import diagnose_build
from mendloop_worker.kinds.builds.fixing.draft import BuildDraft
from mendloop_worker.kinds.builds.fixing.own_fixers import OwnFixers
from mendloop_worker.kinds.builds.guards import Need
from mendloop_worker.kinds.builds.judge import Case, choose_judge, with_opinion
from mendloop_worker.kinds.builds.patches import Patches
from mendloop_worker.kinds.builds.prover import HalfRuns, Prover
from mendloop_worker.kinds.builds.reading import read_edits, read_patch
from mendloop_worker.kinds.builds.results.check_facts import CheckFacts, facts_of
from mendloop_worker.kinds.builds.results.inventory import breakage, evasion
from mendloop_worker.kinds.builds.workspace import gaps
from mendloop_worker.protocols import Diagnosis, Draft, OwnFixer, Step, Unusable
from mendloop_worker.review import as_warnings

_CULPRIT_BYTES = 20_000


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
        repository, checker = self._prover.repository, self._prover.checker
        run = checker.run_first()
        if run.code == 0:
            if not repository.origin.uncommitted:
                self._step.remember(self._last_good, repository.head)
            return self._prover.result(run, "", run.inventory)
        failed = self._prover.result(run, "", run.inventory)
        again = checker.run_again(run)
        if again is None:
            return self.first_check()
        if again.code == 0 and not evasion(run.inventory, again.inventory, passed=True):
            said = "The check failed, and then passed with nothing changed."
            passed = self._prover.result(again, "", run.inventory, facts_of(failed).code)
            warnings = (Notice(code="flaky", message=said), *passed.warnings)
            return failed.replace(flaky=True, evidence=passed.evidence, warnings=warnings)
        if cause := gaps.excuse(self._prover.workspace, run.log.excerpt) or run.log.environment:
            return failed.replace(stop=Stop(reason=Reason.ENVIRONMENT, cause=str(cause)))
        notes = self._with_culprit(facts_of(failed).replace(calls=again.calls))
        return failed.replace(notes=notes.model_dump(mode="json"))

    def fixers(self) -> Sequence[OwnFixer]:
        own = OwnFixers(self._step, self._inputs, self._prover)
        return [own.from_parent, own.by_commands] if self.allows_external_fixers else [own.as_given]

    def draft(self) -> Draft:
        prover, current = self._prover, self._step.state.candidate or self.original
        return BuildDraft(self._step, self._inputs, prover.workspace, prover.secrets, current)

    def guard(self, proposal: Proposal) -> Sequence[Concern]:
        try:
            parts = self._patches.parts_of(proposal)
        except Unusable as why:
            return [refusal("unusable", str(why))]
        concerns = [each for patch in parts for each in read_patch(patch, self._prover.secrets)]
        return concerns if self.allows_external_fixers else as_warnings(concerns)

    def check(self, proposal: Proposal) -> Check:
        result, halves = self._prove(proposal.candidate)
        if not result.evidence or result.rejected or self._step.state.approved:
            return result
        parts, secrets = self._patches.parts_of(proposal), self._prover.secrets
        concerns = [each for patch in parts for each in read_edits(patch, halves, secrets)]
        if not self.allows_external_fixers:
            return result.replace(concerns=tuple(as_warnings(concerns)))
        result = result.replace(concerns=tuple(concerns))
        is_refused = any(each.severity is Severity.REFUSE for each in concerns)
        return result if is_refused or not parts else self._judged(proposal, result)

    def verify(self, candidate: str) -> Check:
        return self._prove(candidate)[0]

    def diff(self, before: str, after: str) -> str:
        trees = map(self._prover.repository.tree_of, (before, after))
        return self._prover.secrets.mask_code(self._prover.repository.readable_diff(*trees))

    def fix(self, candidate: str) -> Fix:
        return Fix(patch=candidate)

    def diagnose(self, stop: Stop) -> Diagnosis:
        return diagnose_build(self._step.state, self._inputs)

    @cached_property
    def _patches(self) -> Patches:
        return Patches(self._step, self._inputs, self._prover.repository)

    @property
    def _last_good(self) -> str:
        return digest_of("last good", self._step.state.submission.subject, *self._inputs.command)

    def _prove(self, candidate: str) -> tuple[Check, HalfRuns]:
        state, prover, repository = self._step.state, self._prover, self._prover.repository
        first, latest = prover.inventory(state.first), prover.inventory(state.latest)
        tree = repository.tree_of(candidate)
        run, halves = prover.run(tree), HalfRuns()
        result = prover.result(run, candidate, first, facts_of(state.first).code)
        if result.evidence:
            patch = self._patches.whole(candidate)
            halves = prover.run_halves(patch, repository.base, first, run)
            facts = {"not_read": patch.unread or None, **halves.as_evidence()}
            result = result.replace(evidence=result.evidence.replace(**facts))
            if "GIT binary patch" in candidate:
                readable = repository.readable_diff(repository.base, tree)
                result = result.replace(output={"readable": readable})
        elif (cause := run.log.environment) and not cause.may_be_a_patchs_fault:
            return result.replace(stop=Stop(reason=Reason.ENVIRONMENT, cause=str(cause))), halves
        else:
            result = result.replace(broke=breakage(latest, run.inventory))
        if halves.need is Need.UNNEEDED:  # The original tests have all been seen to pass.
            return result, halves
        evasions = (evasion(each, run.inventory, passed=run.code == 0) for each in (first, latest))
        evaded = next(filter(None, evasions), None)
        if evaded and self._inputs.is_revert:  # The commit may have brought the test that fails.
            notice = Notice(code="tests_changed", message=f"The revert {evaded}.")
            return result.replace(warnings=(*result.warnings, notice)), halves
        return result.replace(rejected=evaded), halves

    def _judged(self, proposal: Proposal, result: Check) -> Check:
        state, repository = self._step.state, self._prover.repository
        authors = (proposal.fixer, *(each.fixer for each in state.record.attempts if each.kept))
        judge = choose_judge(self._inputs.judge, is_the_models=FixerName.MODEL in authors)
        if not judge:
            return result
        diff = repository.readable_diff(repository.base, repository.tree_of(proposal.candidate))
        case = Case(self._patches.whole(proposal.candidate), state.first, diff)
        return with_opinion(result, self._step, judge, case)

    def _with_culprit(self, notes: CheckFacts) -> CheckFacts:
        prover, secrets = self._prover, self._prover.secrets
        good = self._inputs.good or self._step.recall(self._last_good)
        if not good or not self.allows_external_fixers or self._step.state.approved:
            return notes
        try:
            found = find_culprit(self._step, prover.repository, prover.checker, good)
        except (Inconclusive, GitFailed) as why:
            return notes.replace(no_culprit=secrets.mask(str(why)))
        shown = secrets.mask_code(f"{found.commit} {found.subject}\n{found.diff}")
        return notes.replace(
            culprit=found.commit,
            culprit_subject=secrets.mask(found.subject),
            culprit_diff=clip(shown, _CULPRIT_BYTES),
            revert=self._step.blobs.put(found.revert.encode()) if found.revert else None,
        )
