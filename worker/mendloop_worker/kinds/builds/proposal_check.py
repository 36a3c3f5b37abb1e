"""Checks one proposal: first on the failing tests alone, and then with the whole command."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from mendloop_core.concerns import Concern, Severity
from mendloop_core.git import GitFailed
from mendloop_core.kinds.build import BuildInputs
from mendloop_core.records import Reason
from mendloop_core.state import Check, Stage, Stop
from mendloop_core.text import some
from mendloop_core.values import Notice
from mendloop_worker.kinds.builds.checker import CheckRun
from mendloop_worker.kinds.builds.dependencies.installer import SetupFailed
from mendloop_worker.kinds.builds.flakiness import Settled
from mendloop_worker.kinds.builds.guards import Need
from mendloop_worker.kinds.builds.guards.check.halves import check_half
from mendloop_worker.kinds.builds.guards.paths import is_manifest
from mendloop_worker.kinds.builds.narrowing import failing, fails_alike, has_passed, within
from mendloop_worker.kinds.builds.patches import Patches
from mendloop_worker.kinds.builds.prover import HalfRuns, Prover
from mendloop_worker.kinds.builds.results.check_facts import facts_of
from mendloop_worker.kinds.builds.results.identity import unmatched
from mendloop_worker.kinds.builds.results.inventory import Inventory, breakage, evasion
from mendloop_worker.kinds.builds.results.selection import Selection
from mendloop_worker.protocols import Step

NOT_INSTALLED = "not_installed"


@dataclass(frozen=True)
class Outcome:
    check: Check
    halves: HalfRuns = field(default_factory=HalfRuns)


class ProposalCheck:
    def __init__(
        self, step: Step, inputs: BuildInputs, prover: Prover, patches: Patches, candidate: str
    ) -> None:
        self._step, self._inputs, self._prover, self._patches = step, inputs, prover, patches
        self._candidate, self._repository = candidate, prover.repository
        self._tree = prover.repository.tree_of(candidate)
        state = step.state
        assert state.first and state.latest
        self._is_attempt = state.stage is Stage.ATTEMPT
        self._previous = state.latest if self._is_attempt else state.first
        self._facts, self._first = facts_of(state.first), prover.inventory(state.first)
        is_first = self._previous == state.first
        self._latest = self._first if is_first else prover.inventory(self._previous)
        self._passed_alone = set(self._facts.passed_alone)

    def run(self) -> Outcome:
        try:
            outcome = self._completed() or self._screened() or self._proved()
        except SetupFailed as failure:
            result, cause = self._prover.failed_setup(failure), failure.log.environment
            if cause and not cause.may_be_a_patchs_fault:
                return Outcome(result.replace(stop=failure.stop))
            said = failure.log.faults[0].message
            return Outcome(result.replace(broke=f"the set-up (--setup): {said}"))
        if outcome.check.failure and not self._inputs.setup:
            warnings = (*outcome.check.warnings, *self._about_manifests())
            return Outcome(outcome.check.replace(warnings=warnings), outcome.halves)
        return outcome

    def _completed(self) -> Outcome | None:
        """A lock file that the set-up regenerates is a part of the patch, and meets the guards."""
        installer = self._prover.checker.installer
        if not installer or not self._is_attempt or self._step.state.approved:
            return None
        patch = self._repository.patch_to(installer.with_lock_files(self._tree))
        return None if patch == self._candidate else Outcome(Check(instead=patch))

    def _screened(self) -> Outcome | None:
        """The failure, if the tests still fail alone, and not plainly for want of neighbours."""
        tests, previous = self._facts.alone, self._previous.failure
        is_the_last_word = not self._is_attempt or self._inputs.given_patch
        only = None if is_the_last_word else Selection.of(tests, self._first)
        if not only or not previous or self._step.state.approved:
            return None
        if check_half(self._patches.whole(self._candidate)):  # A narrowed run loads no new test.
            return None
        run = self._prover.checker.run(self._tree, only=only, title="the failing tests")
        failed = failing(run.inventory)
        mended = [test for test in tests if self._has_passed(test, run)]
        self._passed_alone.update(mended)
        is_plain = failed and {*failed, *mended} == set(tests) and run.code != 0
        if not is_plain or not set(failed) <= set(failing(self._latest)) or run.log.environment:
            return None
        is_certain = not set(failed).isdisjoint(self._facts.passed_alone)
        if not is_certain and not fails_alike(run, previous.findings):
            return None
        result = self._result(within(self._latest, run, tests))
        facts = facts_of(result).replace(screened=True).model_dump(mode="json")
        return Outcome(result.replace(notes=facts, mends=tuple(mended), may_pass=not is_certain))

    def _proved(self) -> Outcome:
        prover = self._prover
        settled = prover.reruns.settle(self._tree, prover.run(self._tree), self._passing_before)
        run, repeated = settled.run, None
        unsteady = self._first.named("failed") if self._changes_no_code else self._facts.unsteady
        mended = [test for test in unsteady if self._has_passed(test, run)]
        if mended and (run.code == 0 or not self._is_attempt):
            alone = set(mended) <= self._passed_alone
            again = prover.reruns.repeat(self._tree, mended, run, alone=alone)
            if isinstance(again, int):
                repeated = dict.fromkeys(mended, again)
            else:
                run = again
        result = self._result(run, settled.flaky)
        if run.code != 0 and (cause := run.log.environment) and not cause.may_be_a_patchs_fault:
            return Outcome(result.replace(stop=Stop(reason=Reason.ENVIRONMENT, cause=str(cause))))
        result = result.replace(concerns=_about_suspects(settled))
        if result.evidence:
            evidence = result.evidence.replace(passed_repeatedly=repeated)
            outcome = self._with_halves(result.replace(evidence=evidence), run)
        else:
            outcome = self._still_failing(result, run, settled.flaky)
        # Unless the original tests have all been seen to pass.
        return outcome if outcome.halves.need is Need.UNNEEDED else self._if_evaded(outcome, run)

    @property
    def _changes_no_code(self) -> bool:
        """A test that a comment seems to mend has more likely passed by chance."""
        patch = self._patches.whole(self._candidate)
        same = [
            each for each in patch.revisions.values() if each.old.root.text == each.new.root.text
        ]
        return len(same) == len(patch.changes)

    @property
    def _passing_before(self) -> Inventory:
        """With the tests that failed on the base only by chance."""
        flaky = set(self._step.state.record.flaky_tests) - set(self._facts.unsteady)
        tests = {t: "passed" if t in flaky else how for t, how in self._latest.tests.items()}
        return self._latest.replace(tests=tests)

    def _with_halves(self, result: Check, run: CheckRun) -> Outcome:
        assert result.evidence
        repository, patch = self._repository, self._patches.whole(self._candidate)
        halves = self._prover.run_halves(patch, repository.base, self._first, run)
        facts = {"not_read": patch.unread or None, **halves.as_evidence()}
        result = result.replace(evidence=result.evidence.replace(**facts))
        if "GIT binary patch" in self._candidate:
            readable = repository.readable_diff(repository.base, self._tree)
            result = result.replace(output={"readable": readable})
        return Outcome(result, halves)

    def _still_failing(self, result: Check, run: CheckRun, flaky: set[str]) -> Outcome:
        if broke := self._broken_in(run, flaky):
            return Outcome(self._blamed(result.replace(broke=broke), flaky))
        flaky = flaky | set(self._step.state.record.flaky_tests)
        real = [test for test in failing(self._first) if test not in flaky]
        mended = tuple(test for test in real if self._has_passed(test, run))
        left = tuple(dict.fromkeys(failing(run.inventory) or facts_of(result).other_faults))
        if self._is_attempt or not mended:
            return Outcome(result.replace(mends=mended))
        if not left or self._is_worse(result) or not self._breaks_no_test(run, flaky):
            return Outcome(result)
        patch = self._patches.whole(self._candidate)
        halves = self._prover.run_halves_of_a_part(patch, mended, run)
        return Outcome(result.replace(mends=mended, still_failing=left), halves)

    def _is_worse(self, result: Check) -> bool:
        """Whether more fails than the inventory shows: another step, or more subtests of a test."""
        assert result.failure and self._previous.failure
        now, before = facts_of(result), self._facts
        new, old = (
            Counter(f.id for f in c.findings) for c in (result.failure, self._previous.failure)
        )
        is_new = any(each in old or each in now.other_faults for each in new - old)
        return is_new or now.failed_steps > before.failed_steps

    def _breaks_no_test(self, run: CheckRun, flaky: set[str]) -> bool:
        """A red run may have stopped early, so each test of the base has to be accounted for."""
        first, after = self._first, run.inventory
        ran = [test for test, how in first.tests.items() if how != "skipped"]
        ran_now = [test for test, how in after.tests.items() if how != "skipped"]
        lost = [test for test in ran if test not in after.tests or after.tests[test] == "skipped"]
        if run.code is None or unmatched(lost, set(ran_now) - set(ran)):
            return False
        # The base's own run may have stopped before it came to these.
        unseen = set(failing(after)) - set(failing(first)) - flaky
        return not unseen or self._fail_alone(unseen, self._repository.base, after)

    def _blamed(self, result: Check, flaky: set[str]) -> Check:
        """Changes that were kept on a run of the failing tests alone may be what broke others."""
        kept, prover, repository = self._step.state.candidate, self._prover, self._repository
        if not (self._is_attempt and kept and facts_of(self._previous).screened):
            return result
        earlier = prover.checker.run(repository.tree_of(kept), title="the changes that were kept")
        if not self._broken_in(earlier, flaky):
            return result
        with suppress(GitFailed):
            tree = repository.base_with_change(repository.tree_of(kept), self._tree)
            only = Selection.of(self._facts.alone, self._first)
            alone = prover.checker.run(tree, only=only, title="the last change alone")
            if tree != self._tree and all(self._has_passed(t, alone) for t in self._facts.alone):
                return result.replace(instead=repository.patch_to(tree))
        return result.replace(broke=None)

    def _broken_in(self, run: CheckRun, flaky: set[str]) -> str | None:
        return breakage(self._latest.excluding(flaky), run.inventory)

    def _fail_alone(self, tests: set[str], tree: str, known: Inventory) -> bool:
        only = Selection.of(sorted(tests), known)
        run = only and self._prover.checker.run(tree, only=only, title="tests that newly fail")
        return bool(run and tests <= set(failing(run.inventory)))

    def _if_evaded(self, outcome: Outcome, run: CheckRun) -> Outcome:
        result, passed = outcome.check, run.code == 0
        evasions = (evasion(e, run.inventory, passed=passed) for e in (self._first, self._latest))
        evaded = next(filter(None, evasions), None)
        if evaded and self._inputs.is_revert:  # The commit may have brought the test that fails.
            notice = Notice(code="tests_changed", message=f"The revert {evaded}.")
            return Outcome(result.replace(warnings=(*result.warnings, notice)), outcome.halves)
        return Outcome(result.replace(rejected=evaded), outcome.halves)

    def _about_manifests(self) -> Iterator[Notice]:
        if changed := list(filter(is_manifest, self._repository.changed_paths(self._tree))):
            said = (
                f"A patch to {some(changed)} still fails. That may be because nothing installed "
                "what it asks for: give --setup the command that does."
            )
            yield Notice(code=NOT_INSTALLED, message=said)

    def _has_passed(self, test: str, run: CheckRun) -> bool:
        return has_passed(test, run, is_group=test in self._first.groups)

    def _result(self, run: CheckRun, flaky: set[str] | None = None) -> Check:
        before, code = self._first, self._facts.code
        return self._prover.result(run, self._candidate, before, code, flaky=flaky or ())


def _about_suspects(settled: Settled) -> tuple[Concern, ...]:
    return tuple(
        Concern(
            code="made_flaky",
            severity=Severity.REVIEW,
            message=f"may make {test} flaky: that failed more than once with it, and never without",
        )
        for test in sorted(settled.suspect)
    )
