"""Which tests ran and how they ended, and what a change may not do to that."""

import re
from collections.abc import Mapping

from mendloop_core.kinds.build import Tally
from mendloop_core.values import Frozen
from mendloop_worker.kinds.builds.results.logs import TestOutcome

_A_FILE = re.compile(r"[^\s:]*\.\w{1,4}")


class Inventory(Frozen):
    tests: dict[str, TestOutcome] = {}
    """As far as they are named: many runners name only those that failed."""
    tally: Tally | None = None
    """None if no report was complete."""
    groups: dict[str, TestOutcome] = {}
    """Files or classes that failed to load, or were skipped, as a whole."""
    whole: bool = True
    """False if the run stopped early, so that more tests may yet appear."""
    begun: bool = False
    """A runner is known to have started."""

    def named(self, verdict: TestOutcome) -> list[str]:
        return [test for test, how in self.tests.items() if how == verdict]


def from_text(tests: Mapping[str, TestOutcome], tally: Tally | None) -> Inventory:
    """A runner that cannot load a file reports the file as a test."""
    groups: dict[str, TestOutcome] = {
        t: how for t, how in tests.items() if how == "failed" and _A_FILE.fullmatch(t)
    }
    named = {test: how for test, how in tests.items() if test not in groups}
    return Inventory(tests=named, tally=tally, groups=groups, whole=False)


def evasion(
    before: Inventory, after: Inventory, *, passed: bool, only_failing: bool = False
) -> str | None:
    """How the change got tests out of the way. It completes "the proposal ..."."""
    ran = [*before.named("failed"), *before.named("passed")]
    skipped = [test for test in ran if after.tests.get(test) == "skipped"]
    skipped += [g for g, how in after.groups.items() if how == "skipped" != before.groups.get(g)]
    if skipped:
        return f"makes {_some(skipped)} skip"
    if not passed:
        gone = [test for test in ran if test not in after.tests]
        return f"makes {_some(gone)} disappear" if gone and after.whole and after.tally else None
    if after.tally is None and (before.tally or after.begun):
        return "exits 0 with no complete report of the tests"
    if failing := after.named("failed"):
        return f"exits 0 although {_some(failing)} still fails"
    # Some runners name passing tests only in some runs, and then their counts have to do.
    by_name = after.named("passed") or (before.named("passed") and after.tally is None)
    if by_name and (gone := [test for test in ran if test not in after.tests]):
        return f"makes {_some(gone)} disappear"
    return _by_the_counts(before, after.tally) if after.tally else None


def breakage(before: Inventory, after: Inventory) -> str | None:
    """What passed before a change and does not now."""
    passing = before.named("passed")
    if broken := [test for test in passing if after.tests.get(test) == "failed"]:
        return _some(broken)
    unloaded = [g for g, how in after.groups.items() if how == "failed" and g not in before.groups]
    silent = not after.tests and after.tally is None
    if (unloaded or silent) and (lost := [test for test in passing if test not in after.tests]):
        return f"{_some(lost)}, which no longer runs"
    if before.tally and after.tally and not passing and after.tally.passed < before.tally.passed:
        newly = [test for test in after.named("failed") if test not in before.tests]
        return _some(newly) if newly else None
    return None


def _by_the_counts(before: Inventory, after: Tally) -> str | None:
    if after.failed:
        return f"exits 0 although {after.failed} of the tests still fail"
    if before.tally is None:
        return None
    due = before.tally.passed + (
        min(1, before.tally.failed) if before.groups else before.tally.failed
    )
    if before.named("passed"):  # Each was looked for by name, and subtests count more than once.
        due = min(due, len(before.named("passed")) + len(before.named("failed")))
    elif before.named("failed"):
        due = min(due, before.tally.passed + len(before.named("failed")))
    return f"leaves {after.passed} tests passing, of {due} that ran" if after.passed < due else None


def _some(tests: list[str]) -> str:
    return tests[0] + (f" and {len(tests) - 1} more" if len(tests) > 1 else "")


def added_tests(before: Inventory, after: Inventory) -> list[str]:
    return [test for test in after.tests if test not in before.tests]
