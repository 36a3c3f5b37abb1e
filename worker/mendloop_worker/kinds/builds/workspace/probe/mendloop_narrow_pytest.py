"""Has one run of pytest collect and run only the chosen tests."""

from __future__ import annotations

import pytest
from _pytest.reports import CollectReport  # pytest 7 was the first to export it.

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_TESTS_FAILED, _NO_TESTS = 1, 5


class Narrower:
    """`chosen` holds node IDs: of tests, or of folders, files and classes that did not load."""

    def __init__(self, chosen: list[str]) -> None:
        self.chosen = chosen
        self.exact = set(chosen)
        self.files = {test.partition("::")[0] for test in chosen}
        self.prefixes = tuple(prefix for group in chosen for prefix in _prefixes(group))
        self.collection_failed = False

    def pytest_sessionstart(self, session: Any) -> None:
        # One chosen file that does not import must not keep the others from running.
        session.config.option.continue_on_collection_errors = True
        coverage = session.config.pluginmanager.getplugin("_cov")
        if hasattr(coverage, "options"):  # A few tests never reach the threshold of a suite.
            coverage.options.cov_fail_under = 0

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        """Tell xdist's workers. By their environment, they look like runs that a test started."""
        node.workerinput["mendloop_chosen"] = self.chosen

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: Any) -> Any:
        """Leave other files unimported. Folders are entered, as a conftest may act on any test."""
        if not isinstance(collector, pytest.File) or isinstance(collector, pytest.Package):
            return None
        if collector.nodeid in self.files or collector.nodeid.startswith(self.prefixes):
            return None
        if _holds_a_named_test(collector):
            return None
        return CollectReport(collector.nodeid, "passed", None, [], mendloop_left_out=True)

    def pytest_collectreport(self, report: Any) -> None:
        self.collection_failed = self.collection_failed or report.failed

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, config: Any, items: list[Any]) -> Any:
        yield  # Other plugins come first: they filter, and xdist adds a test's group to its ID.
        missing = self.exact - {item.nodeid for item in items}
        # A parameter may be new in each run. Then every case of its function runs.
        prefixes = self.prefixes + tuple(_cases_prefix(test) for test in missing)
        kept: list[Any] = []
        dropped: list[Any] = []
        for item in items:
            is_chosen = item.nodeid in self.exact or item.nodeid.startswith(prefixes)
            (kept if is_chosen else dropped).append(item)
        if dropped:
            config.hook.pytest_deselected(items=dropped)
            items[:] = kept

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: Any) -> None:
        is_idle = not session.testscollected and not self.collection_failed
        if is_idle and session.exitstatus in (_TESTS_FAILED, _NO_TESTS):
            session.exitstatus = 0


def _prefixes(group: str) -> tuple[str, ...]:
    """How the IDs of the tests in a group start."""
    if group in ("", "."):
        return ("",)
    if group.endswith("/__init__.py"):  # A package, before pytest 8.
        return (group.rpartition("/")[0] + "/",)
    return (group + "::",) if "::" in group else (group + "::", group + "/")


def _cases_prefix(test: str) -> str:
    file, _, name = test.partition("::")
    return file + "::" + name.partition("[")[0] + "["


def _holds_a_named_test(file: Any) -> bool:
    """pytest stops if it cannot find a test that its arguments name."""
    stem = file.name.rpartition("/")[2].rpartition(".")[0]
    return any("::" in word and stem in word.partition("::")[0] for word in file.config.args)
