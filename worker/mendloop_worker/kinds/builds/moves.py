"""Keeps another worker's tools from passing for a proposal's work, or for its fault.

All that a job has seen fail has to fail in the same way where its fix is proved.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence

from mendloop_core.records import Attempt, Finding, Reason
from mendloop_core.state import Check
from mendloop_worker.kinds.builds.dependencies.installer import SetupFailed
from mendloop_worker.kinds.builds.prover import WITHOUT_THE_CHANGE, Prover
from mendloop_worker.kinds.builds.results.check_facts import facts_of
from mendloop_worker.kinds.builds.results.identity import unmatched
from mendloop_worker.kinds.builds.results.inventory import breakage, evasion
from mendloop_worker.kinds.builds.results.selection import Selection
from mendloop_worker.protocols import GiveUp, Step

_MOVED = "The job moved to another worker"


def may_have_other_tools(what: str = "Without the change") -> GiveUp:
    cause = (
        f"{_MOVED}, which may have other tools. {what}, the check does not fail there as it did "
        "before, so the change may not mend what failed. Run the job again."
    )
    return GiveUp(Reason.ENVIRONMENT, cause)


class Move:
    def __init__(self, step: Step, prover: Prover) -> None:
        self._step, self._prover = step, prover
        self._facts, self._first = facts_of(step.state.first), prover.first_tests

    def see_each_failure_again(self) -> None:
        """The base's, and each attempt's: a linter after `&&` shows only once the tests pass."""
        state = self._step.state
        if not self._base_fails_again():
            raise may_have_other_tools()
        for attempt, candidate in zip(state.record.attempts, state.proposed, strict=False):
            if attempt.signature and not self._attempt_fails_again(attempt, candidate):
                raise may_have_other_tools(f"With attempt {attempt.number}")

    def spare_the_proposal(self, result: Check) -> None:
        """End the job if what a proposal seems to have done is so without it."""
        if result.stop or facts_of(result).screened:  # Then the tests ran, and failed as before.
            return
        base = self._prover.checker.run(self._prover.repository.base, title=WITHOUT_THE_CHANGE)
        broken = result.broke and breakage(self._first, base.inventory)
        evaded = result.rejected and evasion(self._first, base.inventory, passed=base.code == 0)
        harm = f"broke {broken}" if broken else evaded
        if why := base.log.environment or (harm and f"That {harm}."):
            raise GiveUp(Reason.ENVIRONMENT, f"{_MOVED}. {why}")

    def _base_fails_again(self) -> bool:
        then, failure = self._facts, self._step.state.record.failure
        assert failure
        checks = (
            check
            for check in self._checks(self._prover.repository.base, WITHOUT_THE_CHANGE)
            if facts_of(check).code == then.code
            and facts_of(check).failed_steps >= then.failed_steps
        )
        return _shows(checks, {failure.signature, then.second_signature}, failure.findings)

    def _attempt_fails_again(self, attempt: Attempt, candidate: str) -> bool:
        """It may have been checked on the failing tests alone."""
        tree = self._prover.repository.tree_of(self._step.blobs.get(candidate))
        title = f"attempt {attempt.number} again"
        alone = Selection.of(self._facts.alone, self._first)
        return any(
            _shows(self._checks(tree, title, only), {attempt.signature}, attempt.findings)
            for only in ([alone, None] if alone else [None])
        )

    def _checks(self, tree: str, title: str, only: Selection | None = None) -> Iterator[Check]:
        prover, flaky = self._prover, self._step.state.record.flaky_tests
        try:
            for _ in range(self._facts.runs_to_fail):
                run = prover.checker.run(tree, only=only, title=title)
                yield prover.result(run, "", self._first, flaky=flaky)
        except SetupFailed as failure:
            yield prover.failed_setup(failure)


def _shows(
    checks: Iterable[Check], signatures: Collection[str | None], findings: Sequence[Finding]
) -> bool:
    """Tests that word their failure anew in each run are known by their names."""
    by_name = set()
    for check in checks:
        if not (failure := check.failure):
            continue
        missing = unmatched((each.id for each in findings), (each.id for each in failure.findings))
        if facts_of(check).only_tests and not missing:
            by_name.add(failure.signature)
        if failure.signature in signatures or len(by_name) > 1:
            return True
    return False
