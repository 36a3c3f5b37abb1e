"""Keeps another worker's tools from passing for a proposal's work, or for its fault.

All that a job has seen fail has to fail in the same way where its fix is proved.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial

from mendloop_core.records import Attempt, Failure, Finding, Reason
from mendloop_core.state import Check
from mendloop_core.values import digest_of
from mendloop_worker.kinds.builds.dependencies.installer import SetupFailed
from mendloop_worker.kinds.builds.prover import WITHOUT_THE_CHANGE, Prover
from mendloop_worker.kinds.builds.results.check_facts import facts_of
from mendloop_worker.kinds.builds.results.identity import function_of
from mendloop_worker.kinds.builds.results.inventory import breakage, evasion
from mendloop_worker.kinds.builds.results.logs.noise import without_noise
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
        for attempt, blob in zip(state.record.attempts, state.proposed, strict=False):
            if not attempt.signature:
                continue
            name, patch = f"attempt {attempt.number}", self._step.blobs.get(blob).decode()
            if not self._fails_again(patch, attempt, f"{name} again"):
                raise may_have_other_tools(f"With {name}")

    def see_what_was_taken_over_fail(self) -> None:
        """Another job's changes are no attempt, and are forgotten once a proposal is kept."""
        state, name = self._step.state, "the changes that were taken over"
        patch, failure = state.candidate, state.latest and state.latest.failure
        is_taken_over = patch and digest_of(patch) not in state.proposed
        if patch and failure and is_taken_over and not self._fails_again(patch, failure, name):
            raise may_have_other_tools(f"With {name}")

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

    def _fails_again(self, patch: str, then: Attempt | Failure, title: str) -> bool:
        """It may have been checked on the failing tests alone."""
        tree = self._prover.repository.tree_of(patch)
        alone = Selection.of(self._facts.alone, self._first)
        return any(
            _shows(self._checks(tree, title, only), {then.signature}, then.findings)
            for only in ([alone, None] if alone else [None])
        )

    def _checks(self, tree: str, title: str, only: Selection | None = None) -> Iterator[Check]:
        prover, flaky = self._prover, self._step.state.record.flaky_tests
        run = partial(prover.checker.run, only=only) if only else prover.run
        try:
            for _ in range(self._facts.runs_to_fail):
                yield prover.result(run(tree, title=title), "", self._first, flaky=flaky)
        except SetupFailed as failure:
            yield prover.failed_setup(failure)


def _shows(
    checks: Iterable[Check], signatures: Collection[str | None], findings: Sequence[Finding]
) -> bool:
    earlier: list[Failure] = []
    for check in checks:
        if not (failure := check.failure):
            continue
        if failure.signature in signatures:
            return True
        others = set(map(function_of, facts_of(check).other_faults))
        if any(_is_reworded(findings, each, failure, others) for each in earlier):
            return True
        earlier.append(failure)
    return False


def _is_reworded(
    findings: Sequence[Finding], one: Failure, other: Failure, no_tests: Collection[str]
) -> bool:
    """Whether both runs show all `findings`. A test that they word differently needs only fail."""
    then, first, second = map(_worded, (findings, one.findings, other.findings))
    if one.signature == other.signature or all(name in no_tests for name, _ in second):
        return False
    steady = first & second
    missing, *varying = (
        Counter(name for name, _ in (each - steady).elements()) for each in (then, first, second)
    )
    return missing.keys().isdisjoint(no_tests) and all(missing <= each for each in varying)


def _worded(findings: Iterable[Finding]) -> Counter[tuple[str, str]]:
    return Counter((function_of(each.id), without_noise(each.message)) for each in findings)
