"""Keeps what changed round a job from passing for a proposal's work, or for its fault.

The checkout's ignored files are watched. A service, the date and the rest of the host cannot be, so
a failure that was seen long ago, or by another worker, has to be seen again.
"""

import time
from collections.abc import Callable, Iterator

from mendloop_core.records import Reason
from mendloop_core.state import Check
from mendloop_worker.kinds.builds.checker import CheckRun
from mendloop_worker.kinds.builds.moves import MOVE_NOTICE, Move, Sighting, sightings_of
from mendloop_worker.kinds.builds.narrowing import failing
from mendloop_worker.kinds.builds.prover import IGNORED_CHANGED, WITHOUT_THE_CHANGE, Prover
from mendloop_worker.kinds.builds.results.check_facts import PROCESS, facts_of
from mendloop_worker.kinds.builds.results.identity import function_of
from mendloop_worker.kinds.builds.results.inventory import breakage
from mendloop_worker.kinds.builds.results.logs.noise import without_noise
from mendloop_worker.kinds.builds.results.selection import Selection
from mendloop_worker.protocols import GiveUp, Step

_STALE_SECONDS = 60


class Drift:
    def __init__(self, step: Step, prover: Prover) -> None:
        assert step.state.first and step.state.first.failure
        self._step, self._prover = step, prover
        self._facts, self._findings = facts_of(step.state.first), step.state.first.failure.findings

    def allow_for(self, result: Check, again: Callable[[], Check]) -> None:
        """End the job if `result` may not be the proposal's doing. `again` repeats its check."""
        elsewhere = [each for each in sightings_of(self._step) if each.seen_by != PROCESS]
        has_moved = elsewhere or self._facts.seen_by != PROCESS
        if has_moved:
            self._after_a_move(result, elsewhere)
        if self._prover.have_ignored_files_changed():
            self._after_a_change(result, again)
        elif not has_moved and result.is_offered and self._is_stale:
            if self._base_fails(result):
                return
            cause = (
                "What failed now passes without the change too, so something else has mended it: "
                "a service, say, or a file outside the checkout. Run the job again. If the check "
                "keeps a database or the like, reset that first: the change may have mended it."
            )
            raise GiveUp(Reason.ENVIRONMENT, cause)

    @property
    def _is_stale(self) -> bool:
        if not (then := self._facts.failed_at):
            return False
        installer = self._prover.checker.installer
        is_old = abs(time.time() - then) > _STALE_SECONDS
        return is_old or bool(installer and not installer.has_the_base_of(then))

    def _after_a_move(self, result: Check, elsewhere: list[Sighting]) -> None:
        self._step.warn(MOVE_NOTICE)
        move = Move(self._step, self._prover)
        if result.is_offered:
            move.see_again(elsewhere)
        else:
            move.spare_the_proposal(result)

    def _after_a_change(self, result: Check, again: Callable[[], Check]) -> None:
        said = "Files that git ignores in the checkout changed meanwhile"
        if result.is_offered and self._base_fails(result, alike=True) and _repeats(result, again()):
            return
        self._step.warn(IGNORED_CHANGED)
        if result.is_offered:
            cause = f"{said}, and that may be what mended it. Run the job again."
            raise GiveUp(Reason.ENVIRONMENT, cause)
        first = self._prover.first_tests
        if result.broke and (broken := breakage(first, next(self._base_runs()).inventory)):
            raise GiveUp(Reason.ENVIRONMENT, f"{said}, and that broke {broken}.")

    def _base_runs(self, only: Selection | None = None) -> Iterator[CheckRun]:
        checker, base = self._prover.checker, self._prover.repository.base
        for _ in range(self._facts.runs_to_fail):
            yield checker.run(base, only=only, title=WITHOUT_THE_CHANGE)

    def _base_fails(self, result: Check, *, alike: bool = False) -> bool:
        """Whether what `result` has mended still fails without it, and if `alike` in that way."""
        first = self._prover.first_tests
        runs = self._base_runs(Selection.of(self._facts.alone, first))
        if not result.evidence:
            return any(set(failing(run.inventory)) >= set(result.mends) for run in runs)
        # The exit code is not enough: a gate on coverage fails any narrowed run.
        if tests := set(map(function_of, failing(first))):
            return any(tests & set(map(function_of, failing(run.inventory))) for run in runs)
        return any(run.code != 0 and (not alike or self._is_as_before(run)) for run in runs)

    def _is_as_before(self, run: CheckRun) -> bool:
        said = {without_noise(each.message) for each in self._findings}
        now = {without_noise(each.finding().message) for each in run.log.faults}
        return run.code == self._facts.code and not said.isdisjoint(now)


def _repeats(one: Check, other: Check) -> bool:
    mends_as_much = other.evidence or (not one.evidence and set(other.mends) >= set(one.mends))
    return bool(mends_as_much and not other.rejected)
