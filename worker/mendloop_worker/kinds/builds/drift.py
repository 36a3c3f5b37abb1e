"""Keeps what changed round a job from passing for a proposal's work, or for its fault.

The checkout's ignored files are watched. A service, the date and the rest of the host cannot be, so
a failure that was seen long ago, or by another worker, has to be seen again.
"""

import time
from collections.abc import Callable
from itertools import accumulate
from operator import or_

from mendloop_core.caching import cached_property
from mendloop_core.records import Reason
from mendloop_core.state import Check
from mendloop_worker.kinds.builds.checker import CheckRun
from mendloop_worker.kinds.builds.narrowing import failing
from mendloop_worker.kinds.builds.prover import IGNORED_CHANGED, Prover
from mendloop_worker.kinds.builds.results.check_facts import PROCESS, facts_of
from mendloop_worker.kinds.builds.results.identity import function_of
from mendloop_worker.kinds.builds.results.inventory import Inventory, breakage
from mendloop_worker.kinds.builds.results.logs.noise import without_noise
from mendloop_worker.kinds.builds.results.selection import Selection
from mendloop_worker.protocols import GiveUp, Step

_STALE_SECONDS = 60
_BASE_RUNS = 3
"""A real fault, such as a race, need not show in every run."""
_UNSTEADY_RUNS = 15
"""For a test that is known to pass by chance."""
_TITLE = "the check without the change"


class Drift:
    def __init__(self, step: Step, prover: Prover) -> None:
        assert step.state.first and step.state.first.failure
        self._step, self._prover = step, prover
        self._facts, self._findings = facts_of(step.state.first), step.state.first.failure.findings

    def allow_for(self, result: Check, again: Callable[[], Check]) -> None:
        """End the job if `result` may not be the proposal's doing. `again` repeats its check."""
        if self._prover.have_ignored_files_changed():
            self._after_a_change(result, again)
        elif result.is_offered and self._is_stale:
            if self._base_fails(result, alike=self._has_moved):
                return
            cause = (
                "What failed now passes without the change too, so something else has mended it: "
                "a service, say, or a file outside the checkout. Run the job again. If the check "
                "keeps a database or the like, reset that first: the change may have mended it."
            )
            if self._has_moved:
                cause = f"The job moved to another worker, which may have other tools.\n{cause}"
            raise GiveUp(Reason.ENVIRONMENT, cause)
        elif self._has_moved:
            self._after_a_move(result)

    @property
    def _is_stale(self) -> bool:
        then = self._facts.failed_at
        return self._has_moved or bool(then and abs(time.time() - then) > _STALE_SECONDS)

    @property
    def _has_moved(self) -> bool:
        return self._facts.seen_by not in (None, PROCESS)

    def _after_a_move(self, result: Check) -> None:
        if result.stop or facts_of(result).screened:  # Then the tests ran, and failed as before.
            return
        base = self._prover.checker.run(self._prover.repository.base, title=_TITLE)
        broken = result.broke and breakage(self._first, base.inventory)
        if why := base.log.environment or (broken and f"That broke {broken}."):
            raise GiveUp(Reason.ENVIRONMENT, f"The job moved to another worker. {why}")

    def _after_a_change(self, result: Check, again: Callable[[], Check]) -> None:
        prover, said = self._prover, "Files that git ignores in the checkout changed meanwhile"
        if result.is_offered and self._base_fails(result, alike=True) and _repeats(result, again()):
            return
        self._step.warn(IGNORED_CHANGED)
        if result.is_offered:
            cause = f"{said}, and that may be what mended it. Run the job again."
            raise GiveUp(Reason.ENVIRONMENT, cause)
        if result.broke:
            base = prover.checker.run(prover.repository.base, title=_TITLE)
            if broken := breakage(self._first, base.inventory):
                raise GiveUp(Reason.ENVIRONMENT, f"{said}, and that broke {broken}.")

    @cached_property
    def _first(self) -> Inventory:
        """The first check's tests, less the flaky ones."""
        state = self._step.state
        return self._prover.inventory(state.first).excluding(state.record.flaky_tests)

    def _base_fails(self, result: Check, *, alike: bool) -> bool:
        """Whether what `result` has mended still fails without it, and if `alike` in that way."""
        only, base = Selection.of(self._facts.alone, self._first), self._prover.repository.base
        tries = range(_UNSTEADY_RUNS if self._facts.unsteady else _BASE_RUNS)
        runs = (self._prover.checker.run(base, only=only, title=_TITLE) for _ in tries)
        if not result.evidence:
            return any(set(failing(run.inventory)) >= set(result.mends) for run in runs)
        # The exit code is not enough: a gate on coverage fails any narrowed run.
        if tests := set(map(function_of, failing(self._first))):
            failed = (tests & set(map(function_of, failing(run.inventory))) for run in runs)
            needed = len(tests) if self._has_moved else 1  # Other tools may mend only some.
            return any(len(each) >= needed for each in accumulate(failed, or_))
        return any(run.code != 0 and (not alike or self._is_as_before(run)) for run in runs)

    def _is_as_before(self, run: CheckRun) -> bool:
        said = {without_noise(each.message) for each in self._findings}
        now = {without_noise(each.finding().message) for each in run.log.faults}
        return run.code == self._facts.code and not said.isdisjoint(now)


def _repeats(one: Check, other: Check) -> bool:
    mends_as_much = other.evidence or (not one.evidence and set(other.mends) >= set(one.mends))
    return bool(mends_as_much and not other.rejected)
