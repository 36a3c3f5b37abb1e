"""Tells flaky tests from failing ones, by running them again, and remembers which they are."""

import json
import re
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace

from mendloop_core.values import digest_of
from mendloop_worker.kinds.builds.checker import CheckRun, CheckRunner
from mendloop_worker.kinds.builds.narrowing import (
    failing,
    fails_alike,
    has_passed,
    narrower,
    within,
)
from mendloop_worker.kinds.builds.results.identity import function_of
from mendloop_worker.kinds.builds.results.inventory import Inventory
from mendloop_worker.kinds.builds.results.logs import Fault
from mendloop_worker.kinds.builds.results.logs.noise import without_noise
from mendloop_worker.kinds.builds.results.selection import Selection
from mendloop_worker.protocols import Step

_REMEMBERED_SECONDS = 30 * 86_400
_REMEMBERED_FLAKES = 20
_MOST_LOOKED_UP = 200
_WHOLE_RERUNS = 3
_RERUNS = 3
_PASSES_ALONE, _PASSES_WHOLE = 5, 2
"""How often a flaky test has to pass again for its fix to count."""


class FlakeHistory:
    """When each test of a repository was seen to fail and to pass on the same code."""

    def __init__(self, step: Step, was_disturbed: Callable[[], bool]) -> None:
        self._step, self._was_disturbed = step, was_disturbed

    def among(self, tests: Sequence[str]) -> set[str]:
        """Those that are known to be flaky. A linked job is fresh, and may still know."""
        record = self._step.state.record
        since, is_linked = time.time() - _REMEMBERED_SECONDS, bool(record.parent)
        return {
            test
            for test in tests[:_MOST_LOOKED_UP]
            if test in record.flaky_tests or max(self._times(test, is_linked), default=0) > since
        }

    def add(self, tests: Collection[str]) -> None:
        if not tests or self._was_disturbed():
            return
        for test in sorted(tests)[:_MOST_LOOKED_UP]:
            times = [*self._times(test, even_if_fresh=True), time.time()]
            self._step.remember(self._key(test), json.dumps(times[-_REMEMBERED_FLAKES:]))

    def _times(self, test: str, even_if_fresh: bool) -> list[float]:
        stored = self._step.recall(self._key(test), even_if_fresh=even_if_fresh)
        return list(json.loads(stored or "[]"))

    def _key(self, test: str) -> str:
        return digest_of("flakes", self._step.state.submission.subject, test)


@dataclass(frozen=True)
class Confirmed:
    """What running a failure again on the base has shown."""

    run: CheckRun
    """The whole run that shows the real failures best."""
    again: CheckRun
    """The last run of the whole command, or else that of the failing tests."""
    flaky: set[str] = field(default_factory=set)
    alone: list[str] = field(default_factory=list)
    """All that fails, if it fails just so without the other tests."""
    unsteady: set[str] = field(default_factory=set)
    """Real failures that could pass by chance."""
    passed_alone: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class Settled:
    """What has come of the tests that a proposal seemed to break."""

    run: CheckRun
    flaky: set[str] = field(default_factory=set)
    suspect: set[str] = field(default_factory=set)
    """Of those, the ones that were seen to flake again with the proposal, and never without it."""


class Reruns:
    def __init__(self, checker: CheckRunner, base: str, history: FlakeHistory) -> None:
        self._checker, self._base, self._history = checker, base, history

    def confirm(self, first: CheckRun) -> Confirmed | None:
        """None if the probe was the cause, and is now left out."""
        failed = failing(first.inventory)
        only = None if first.may_be_the_probes_fault else narrower(failed, first.inventory)
        if not only:
            return self._confirm_whole(first, set())
        alone = self._checker.run(self._base, only=only, trace=failed, title="the failing tests")
        known = self._history.among(failed)
        groups = first.inventory.groups
        passed = {test for test in failed if has_passed(test, alone, is_group=test in groups)}
        if known and not passed:
            fails = self._failures(self._base, known, first.inventory, _RERUNS)
            passed = {test for test, count in fails.items() if count < _RERUNS}
        said = {without_noise(fault.message) for fault in first.log.faults}
        is_the_same = all(without_noise(fault.message) in said for fault in alone.log.faults)
        if passed or alone.code == 0 or not set(failed) <= set(failing(alone.inventory)):
            return self._confirm_whole(first, passed)  # It may need its neighbours to fail.
        if is_the_same:
            return Confirmed(first, alone, alone=failed, unsteady=known)
        # It may have flaked, and now fail for want of its neighbours.
        found = self._confirm_whole(first, set())
        is_alike = found and not found.flaky and fails_alike(alone, first.log.faults)
        return replace(found, alone=failed) if found and is_alike else found

    def settle(self, tree: str, run: CheckRun, before: Inventory) -> Settled:
        """Run the tests that newly fail again, before the proposal is blamed for them."""
        failed = run.inventory.named("failed")
        known = self._history.among(failed)
        # Where only failures are named, a test that passed before is simply absent.
        passed_before = before.named("passed") or [t for t in failed if t not in before.tests]
        new = set(failed).intersection(passed_before if before.tally or before.tests else ())
        if not new or run.code in (0, None):
            return Settled(run)
        fails = self._failures(tree, new, run.inventory, _RERUNS)
        always = {test for test, count in fails.items() if count == _RERUNS}
        steady = [t for t, n in self._failures(self._base, always, before, 2).items() if not n]
        # Once more with the proposal, in case an outage ended before the base had its turn.
        if any(self._failures(tree, steady, run.inventory, 1).values()):
            return Settled(run)
        # Only the whole command can show that a test does not fail because of its neighbours.
        flaky = known & new if fails else set()
        if new == flaky and set(failed) - new:  # It would be red again, for the others.
            return Settled(run, flaky)
        runs = [run]
        for _ in range(_WHOLE_RERUNS):
            runs.append(self._checker.run(tree, title="the check again"))
            flaky |= _flakes_in(runs)
            left = set(runs[-1].inventory.named("failed"))
            if not left or (left - flaky and _failed_twice(left - flaky, runs)):
                break
        self._history.add(_flakes_in(runs))
        recurring = {test for test in flaky - known if fails.get(test)}
        on_base = self._failures(self._base, recurring, before, _PASSES_ALONE)
        return Settled(runs[-1], flaky, {test for test, count in on_base.items() if not count})

    def repeat(
        self, tree: str, tests: Collection[str], whole: CheckRun, *, alone: bool
    ) -> CheckRun | int:
        """The first run in which one of these fails again, or how often all have passed."""
        only, passes = Selection.of(tests, whole.inventory) if alone else None, 1
        for _ in range(_PASSES_ALONE if only else _PASSES_WHOLE):
            run = self._checker.run(tree, only=only, title="a flaky test again")
            if not set(tests).isdisjoint(failing(run.inventory)):
                return within(whole.inventory, run, tests) if only else run
            if all(has_passed(test, run) for test in tests):
                passes += 1
            elif only:  # The narrowed command does not come as far as them.
                return self.repeat(tree, tests, whole, alone=False)
        return passes

    def _confirm_whole(self, first: CheckRun, passed_alone: set[str]) -> Confirmed | None:
        known, runs = self._history.among(failing(first.inventory)), [first]
        for _ in range(_WHOLE_RERUNS):
            if (again := self._checker.run_again(runs[-1])) is None:
                return None
            runs.append(again)
            flaky, failed = _flakes_in(runs), set(again.inventory.named("failed"))
            real = failed - flaky
            if not failed or (real and _failed_twice(real, runs) and not real & known):
                break
        self._history.add(flaky)
        red = [run for run in runs if run.code != 0 and real <= set(failing(run.inventory))]
        shown = min(red or [first], key=lambda run: len(flaky.intersection(failing(run.inventory))))
        unsteady = real & (known | passed_alone)
        found = Confirmed(shown, runs[-1], flaky, unsteady=unsteady, passed_alone=passed_alone)
        return self._narrowed(found)

    def _narrowed(self, found: Confirmed) -> Confirmed:
        """Beside flaky tests, the real failures may still be fit to run alone."""
        inventory = found.run.inventory
        real = [test for test in failing(inventory) if test not in found.flaky]
        is_worth_it = found.flaky and found.again.code != 0 and found.passed_alone.isdisjoint(real)
        if not (only := is_worth_it and narrower(real, inventory)):
            return found
        alone = self._checker.run(self._base, only=only, trace=real, title="the failing tests")
        if set(failing(alone.inventory)) != set(real) or not fails_alike(
            alone, found.run.log.faults
        ):
            return found
        return replace(found, run=within(inventory, alone, real), again=alone, alone=real)

    def _failures(
        self, tree: str, tests: Collection[str], known: Inventory, times: int
    ) -> dict[str, int]:
        """In how many of so many runs each fails alone. Empty if they cannot run alone."""
        if not (only := Selection.of(sorted(tests), known)):
            return {}
        runs = (self._checker.run(tree, only=only, title="tests again") for _ in range(times))
        counts = Counter(test for run in runs for test in failing(run.inventory))
        return {test: counts[test] for test in tests}


def without_flakes(
    faults: Sequence[Fault], failed: Collection[str], flaky: Collection[str]
) -> list[Fault]:
    """The faults, less those that are only a flaky test's."""
    excused = [test for test in failed if test in flaky]
    real = [test for test in failed if test not in flaky]
    return [f for f in faults if not _is_of(f, excused) or _is_of(f, real)]


def _is_of(fault: Fault, tests: Iterable[str]) -> bool:
    """A runner may print a test's name without its file, or with other separators."""
    printed = _words(fault.id)
    return fault.is_test and any(_words(test).endswith(printed) for test in tests)


def _words(name: str) -> str:
    return " " + " ".join(re.findall(r"\w+", name))


def _flakes_in(runs: Sequence[CheckRun]) -> set[str]:
    """The tests that failed in one of these runs of one tree, and passed in another."""
    failed = {test for run in runs for test in run.inventory.named("failed")}
    return {test for test in failed if any(has_passed(test, run) for run in runs)}


def _failed_twice(tests: Iterable[str], runs: Sequence[CheckRun]) -> bool:
    earlier = {function_of(test) for run in runs[:-1] for test in failing(run.inventory)}
    return all(function_of(test) in earlier for test in tests)
