"""Which tests ran and how they ended, and what a change may not do to that."""

import re
from collections.abc import Collection, Mapping

from mendloop_core.kinds.build import Tally
from mendloop_core.text import some
from mendloop_core.values import Frozen
from mendloop_worker.kinds.builds.results.identity import function_of, suite_of, unmatched
from mendloop_worker.kinds.builds.results.logs import TestOutcome

FORMAT = 2
"""In format 1, only Python's tests had their file or package in their IDs."""

_PRINTED_BESIDE_A_NAME = re.compile(r" \d+ms$| - (?:should panic|compile(?: fail)?)$")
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
    suites: dict[str, list[str]] = {}
    """For each runner, the packages, modules or files that it built or loaded, if that is known."""
    unloaded: dict[str, list[str]] = {}
    """For each runner, those that failed to build or load."""
    listed: dict[str, list[str]] = {}
    """For each runner, tests or packages that are in the build, where the run may not name them."""
    subtests: dict[str, int] = {}
    """How many subtests of a Python test ran, and did not skip."""
    unnamed: Tally | None = None
    """The counts of the runners that have no report, where others have one."""
    runners: dict[str, list[str]] = {}
    """For each runner that reported tests or groups, their suites, as `suite_of` gives them."""
    format: int = 1

    def named(self, verdict: TestOutcome) -> list[str]:
        return [test for test, how in self.tests.items() if how == verdict]

    def excluding(self, tests: Collection[str]) -> "Inventory":
        return self.replace(tests={t: how for t, how in self.tests.items() if t not in tests})

    def runners_of(self, test: str) -> list[str]:
        """The runners that reported this test or group. None did if it was only printed."""
        if test not in self.tests and test not in self.groups:
            return []
        suite = suite_of(test)
        return [runner for runner, suites in self.runners.items() if suite in suites]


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
    """How the change got tests out of the way. It completes "the proposal ...".

    With `only_failing`, what became of the tests that did not fail before is of no account.
    """
    before = _with_ids_of(after, before)
    ran = [*before.named("failed"), *([] if only_failing else before.named("passed"))]
    if skipped := _newly_skipped(before, after, ran, only_failing=only_failing):
        return f"makes {some(skipped)} skip"
    gone = _gone(before, after, ran)
    if not passed:
        return f"makes {some(gone)} disappear" if gone and after.whole and after.tally else None
    if after.tally is None and (before.tally or after.begun):
        return "exits 0 with no complete report of the tests"
    failing, known = after.named("failed"), set(map(function_of, ran))
    if failing := [test for test in failing if not only_failing or function_of(test) in known]:
        return f"exits 0 although {some(failing)} still fails"
    # Some runners name passing tests only in some runs, and then their counts have to do.
    by_name = after.named("passed") or (before.named("passed") and after.tally is None)
    if gone and (by_name or (before.begun and after.begun)):
        return f"makes {some(gone)} disappear"
    if absent := _absent_suites(before, after):
        return f"takes {some(absent)} out of the run, where it did not build or load"
    if not (only_failing and ran) and (unlisted := _unlisted(before, after)):
        return f"takes {some(unlisted)} out of the run"
    if fewer := [
        test for test in ran if after.subtests.get(test, 0) < _subtests(before, after, test)
    ]:
        return f"makes subtests of {some(fewer)} skip or disappear"
    if only_failing and by_name:
        return None
    return _by_the_counts(before, after, only_failing=only_failing)


def added_tests(before: Inventory, after: Inventory) -> list[str]:
    """The tests that only `after` has, less those that are an earlier test under another ID."""
    before = _with_ids_of(after, before)
    new = [test for test in after.tests if test not in before.tests]
    return unmatched(new, [test for test in before.tests if test not in after.tests])


def without(inventory: Inventory, names: Collection[str]) -> Inventory:
    """Less the tests that have one of these names in the source."""
    if not names:
        return inventory
    named = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, names))})(?![\w.])")
    tests = {test: how for test, how in inventory.tests.items() if not named.search(test)}
    return inventory.replace(tests=tests)


def breakage(before: Inventory, after: Inventory) -> str | None:
    """What passed before a change and does not now."""
    before = _with_ids_of(after, before)
    passing = before.named("passed")
    if broken := [test for test in passing if after.tests.get(test) == "failed"]:
        return some(broken)
    unloaded = [g for g, how in after.groups.items() if how == "failed" and g not in before.groups]
    silent = not after.tests and after.tally is None
    if (unloaded or silent) and (lost := _gone(before, after, passing)):
        return f"{some(lost)}, which no longer runs"
    if before.tally and after.tally and not passing and after.tally.passed < before.tally.passed:
        newly = [test for test in after.named("failed") if test not in before.tests]
        return some(newly) if newly else None
    return None


def _with_ids_of(after: Inventory, before: Inventory) -> Inventory:
    """Give tests that an earlier release knew by their bare names the IDs that they have now."""
    if before.format >= after.format:
        return before
    spare = dict.fromkeys(test for test in after.tests if test not in before.tests)
    tests = {}
    for test, how in sorted(before.tests.items(), key=lambda each: each[1] != "failed"):
        name = _PRINTED_BESIDE_A_NAME.sub("", test).strip()
        if test not in after.tests and (placed := [t for t in spare if t.endswith(f"/{test}")]):
            tests[placed[0]] = how
        elif test in after.tests or ".py::" in test:
            tests[test] = how
        elif alike := [each for each in spare if each.endswith((f"::{name}", f" > {name}"))]:
            now = next((each for each in alike if after.tests[each] == "passed"), alike[0])
            tests[now] = how
            del spare[now]
        # The rest may be no tests at all: the title of a suite was read as one.
        elif (how == "failed" or before.begun) and not any(name in each for each in after.tests):
            tests[test] = how
    return before.replace(tests=tests)


def _newly_skipped(
    before: Inventory, after: Inventory, ran: list[str], *, only_failing: bool
) -> list[str]:
    were = ("failed",) if only_failing else ("failed", "passed", None)
    groups = [g for g, how in after.groups.items() if how == "skipped"]
    return [
        *(test for test in ran if after.tests.get(test) == "skipped"),
        *(group for group in groups if before.groups.get(group) in were),
    ]


def _gone(before: Inventory, after: Inventory, tests: list[str]) -> list[str]:
    """Those of `tests` that are missing, with no new case of the same function in their place."""
    new = [t for t, how in after.tests.items() if how != "skipped" and t not in before.tests]
    return unmatched([test for test in tests if test not in after.tests], new)


def _absent_suites(before: Inventory, after: Inventory) -> list[str]:
    """Those that did not load before, and of which there is no sign now."""
    return [
        suite
        for runner, suites in before.unloaded.items()
        for suite in suites
        if runner in after.suites and suite not in after.suites[runner]
    ]


def _unlisted(before: Inventory, after: Inventory) -> list[str]:
    return [
        name
        for runner, names in before.listed.items()
        for name in sorted(set(names) - set(after.listed.get(runner, ())))
    ]


def _subtests(before: Inventory, after: Inventory, test: str) -> int:
    """How many are due. That is not known of a test whose ID has changed."""
    return before.subtests.get(test, 0) if test in after.tests and after.begun else 0


def _by_the_counts(before: Inventory, after: Inventory, *, only_failing: bool) -> str | None:
    if after.tally and after.tally.failed:
        return f"exits 0 although {after.tally.failed} of the tests still fail"
    if before.tally is None or after.tally is None:
        return None
    if before.unnamed and after.unnamed and not only_failing:
        due = before.unnamed.passed + min(1, before.unnamed.failed)
        if after.unnamed.passed < due:
            return f"leaves {after.unnamed.passed} of a runner's tests passing, of {due} that ran"
    due = before.tally.passed + (
        min(1, before.tally.failed) if before.groups else before.tally.failed
    )
    if before.named("passed"):  # Each was looked for by name, and subtests count more than once.
        due = min(due, len(before.named("passed")) + len(before.named("failed")))
    elif before.named("failed"):
        due = min(due, before.tally.passed + len(before.named("failed")))
    passing = after.tally.passed
    return f"leaves {passing} tests passing, of {due} that ran" if passing < due else None
