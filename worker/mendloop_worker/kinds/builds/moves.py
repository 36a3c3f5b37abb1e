"""Keeps another worker's tools from passing for a proposal's work, or for its fault.

All that a job has seen fail has to fail in the same way where its fix is proved.
"""

from collections.abc import Collection, Iterable, Iterator
from functools import partial

from mendloop_core.concerns import WORKER_CHANGED
from mendloop_core.records import Reason
from mendloop_core.state import Check
from mendloop_core.values import Frozen, Notice
from mendloop_worker.kinds.builds.dependencies.installer import SetupFailed
from mendloop_worker.kinds.builds.prover import WITHOUT_THE_CHANGE, Prover
from mendloop_worker.kinds.builds.results.check_facts import PROCESS, facts_of
from mendloop_worker.kinds.builds.results.inventory import breakage, evasion
from mendloop_worker.kinds.builds.results.marks import Marks
from mendloop_worker.kinds.builds.results.selection import Selection
from mendloop_worker.protocols import GiveUp, Step

_MOVED = "The job moved to another worker"
MOVE_NOTICE = Notice(
    code=WORKER_CHANGED,
    message=f"{_MOVED}, or its worker restarted. If their tools differ, so may the check's result.",
)


class Sighting(Frozen):
    """How some changes failed, for a worker that has to see it again."""

    patch: str
    """A blob."""
    signature: str
    marks: Marks | None
    screened: bool
    seen_by: str


def with_sighting(step: Step, patch: str, result: Check) -> Check:
    if not result.failure:
        return result
    facts = facts_of(result)
    sighting = Sighting(
        patch=step.blobs.put(patch.encode()),
        signature=result.failure.signature,
        marks=facts.marks,
        screened=facts.screened,
        seen_by=PROCESS,
    )
    return result.replace(sighting=step.blobs.put(sighting.model_dump_json().encode()))


def sightings_of(step: Step) -> list[Sighting]:
    return [Sighting.model_validate_json(step.blobs.get(blob)) for blob in step.state.sightings]


def _may_have_other_tools(what: str) -> GiveUp:
    cause = (
        f"{_MOVED}, which may have other tools. {what}, the check does not fail there as it did "
        "before, so the change may not mend what failed. Run the job again."
    )
    return GiveUp(Reason.ENVIRONMENT, cause)


class Move:
    def __init__(self, step: Step, prover: Prover) -> None:
        self._step, self._prover = step, prover
        self._facts, self._first = facts_of(step.state.first), prover.first_tests

    def see_again(self, sightings: Iterable[Sighting]) -> None:
        """The base's failure and these: a linter after `&&` shows only once the tests pass."""
        if not self._base_fails_again():
            raise _may_have_other_tools("Without the change")
        for sighting in sightings:
            name = self._name_of(sighting.patch)
            tree = self._prover.repository.tree_of(self._step.blobs.get(sighting.patch))
            only = Selection.of(self._facts.alone, self._first) if sighting.screened else None
            checks = self._checks(tree, f"{name} again", only)
            if not _shows(checks, {sighting.signature}, sighting.marks):
                raise _may_have_other_tools(f"With {name}")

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

    def _name_of(self, patch: str) -> str:
        proposed = self._step.state.proposed
        if patch not in proposed:
            return "another job's changes"
        return f"attempt {proposed.index(patch) + 1}"

    def _base_fails_again(self) -> bool:
        then, failure = self._facts, self._step.state.record.failure
        assert failure
        checks = (
            check
            for check in self._checks(self._prover.repository.base, WITHOUT_THE_CHANGE)
            if facts_of(check).code == then.code
            and facts_of(check).failed_steps >= then.failed_steps
        )
        return _shows(checks, {failure.signature, then.second_signature}, then.marks)

    def _checks(self, tree: str, title: str, only: Selection | None = None) -> Iterator[Check]:
        prover, flaky = self._prover, self._step.state.record.flaky_tests
        run = partial(prover.checker.run, only=only) if only else prover.run
        try:
            for _ in range(self._facts.runs_to_fail):
                yield prover.result(run(tree, title=title), "", self._first, flaky=flaky)
        except SetupFailed as failure:
            yield prover.failed_setup(failure)


def _shows(checks: Iterable[Check], signatures: Collection[str | None], then: Marks | None) -> bool:
    earlier: list[Marks] = []
    for check in checks:
        if check.failure and check.failure.signature in signatures:
            return True
        if then and (now := facts_of(check).marks):
            if any(then.are_shown_by(each, now) for each in earlier):
                return True
            earlier.append(now)
    return False
