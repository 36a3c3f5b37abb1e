"""Reads a run of the failing tests alone, and says when it can stand for the whole command."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace

from mendloop_core.records import Finding
from mendloop_worker.kinds.builds.checker import CheckRun
from mendloop_worker.kinds.builds.results.inventory import Inventory
from mendloop_worker.kinds.builds.results.logs import Fault
from mendloop_worker.kinds.builds.results.selection import Selection


def failing(inventory: Inventory) -> list[str]:
    """The tests that failed, and the files or packages that did not load."""
    groups = (group for group, how in inventory.groups.items() if how == "failed")
    return [*inventory.named("failed"), *groups]


def has_passed(test: str, run: CheckRun, *, is_group: bool = False) -> bool:
    """A group is named only when it fails, and so are the tests of many runners."""
    found = run.inventory
    if test in found.tests or test in found.groups:
        return found.tests.get(test) == "passed"
    if is_group:
        return run.code == 0 or any(test in each for each in (*found.tests, *_suites(found)))
    return run.code == 0 and not found.named("passed") and not found.begun


def narrower(tests: Collection[str], known: Inventory) -> Selection | None:
    """None also where these are all the tests that there are."""
    leaves_some_out = set(known.tests) - set(tests) or set(tests) & set(known.groups)
    return Selection.of(tests, known) if tests and leaves_some_out else None


def fails_alike(run: CheckRun, earlier: Iterable[Fault | Finding]) -> bool:
    """A test that fails alone with another sort of error may only miss its neighbours."""
    sorts = {_sort_of(each.message) for each in earlier}
    return run.code is None or all(_sort_of(fault.message) in sorts for fault in run.log.faults)


def within(whole: Inventory, run: CheckRun, tests: Collection[str]) -> CheckRun:
    """The run of these tests, with the others as they last ended."""
    found = run.inventory
    ran = {test: how for test, how in found.tests.items() if test in tests}
    groups = {g: how for g, how in whole.groups.items() if g not in tests or g in found.groups}
    return replace(run, inventory=whole.replace(tests=whole.tests | ran, groups=groups))


def _suites(inventory: Inventory) -> list[str]:
    return [suite for suites in inventory.suites.values() for suite in suites]


def _sort_of(message: str) -> str:
    """Such as `assert` or `KeyError`."""
    return re.split(r"[^A-Za-z_.]", message, maxsplit=1)[0]
