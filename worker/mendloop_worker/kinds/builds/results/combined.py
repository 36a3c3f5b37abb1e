"""Makes one inventory of all that a check reported and printed."""

import re
from collections.abc import Collection, Mapping

from mendloop_worker.kinds.builds.results.identity import suite_of
from mendloop_worker.kinds.builds.results.inventory import FORMAT, Inventory, from_text
from mendloop_worker.kinds.builds.results.logs import Log, TestOutcome
from mendloop_worker.kinds.builds.results.logs.counts import closing_counts, tally_of
from mendloop_worker.kinds.builds.results.report import Report
from mendloop_worker.kinds.builds.results.runners import RUNNERS
from mendloop_worker.kinds.builds.results.runners.runner import Results


def reporting(report: Report, runners: Mapping[str, Results]) -> set[str]:
    """The runners whose tests are known, so that their output need not be searched for any."""
    names = {name for name, results in runners.items() if results.tests}
    if report.narrowed:  # All that was chosen may be a suite that does not load.
        names |= {name for name, results in runners.items() if results.unloaded or results.left_out}
    return names | {"python"} if report.runs else names


def inventory_of(
    report: Report, runners: Mapping[str, Results], junit: Log, log: Log, text: str
) -> Inventory:
    """The user's own JUnit reports come first, then the runners' reports, and last the output."""
    if junit.tests:
        found = Inventory(
            tests=dict(junit.tests), tally=tally_of(junit.tests.values()), whole=False
        )
    elif known := reporting(report, runners):
        found = _reported(report, runners, log).replace(unnamed=closing_counts(text, known))
    else:
        found = from_text(log.tests, log.tally)
    everyone = {"python": Results(suites=report.suites, unloaded=report.unloaded), **runners}
    silent: dict[str, list[str]] = {
        name: [] for name, runner in RUNNERS.items() if not runner.skips_fresh_suites
    }
    suites = {name: sorted(each.suites) for name, each in everyone.items() if each.suites}
    return found.replace(
        format=FORMAT,
        suites=silent | suites,
        listed={name: sorted(each.listed) for name, each in runners.items() if each.listed},
        unloaded={name: sorted(each.unloaded) for name, each in everyone.items() if each.unloaded},
    )


def _reported(report: Report, runners: Mapping[str, Results], log: Log) -> Inventory:
    python = report.inventory() or Inventory(tally=tally_of([]))
    tests: dict[str, TestOutcome] = {}
    groups = dict(python.groups)
    for results in runners.values():
        tests |= results.tests
        groups |= dict.fromkeys(results.unloaded, "failed")
    tests |= python.tests
    reported = report.runners | {
        name: {*results.tests, *results.unloaded} for name, results in runners.items()
    }
    tally = python.tally and tally_of([*tests.values(), *groups.values()])
    # A runner that only prints may have run beside these.
    known = _names_in([*tests, *groups])
    others = {test: how for test, how in log.tests.items() if test not in known}
    return python.replace(
        tests=others | tests,
        tally=tally,
        groups=groups,
        # Only Python's runners say whether they stopped early.
        whole=python.whole and not others and not runners,
        begun=True,
        runners={name: sorted(set(map(suite_of, ids))) for name, ids in reported.items() if ids},
    )


def _names_in(tests: Collection[str]) -> set[str]:
    return {*tests, *(part for test in tests for part in re.split("::| > ", test))}
