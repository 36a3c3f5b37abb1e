"""Appends each test's result to a report, as JSON lines, inside the check's own Python.

A JUnit flag would lose to the user's own, and a second run would overwrite its file.

PYTEST_DONT_REWRITE, or pytest would warn when unittest has imported this first.
"""

from __future__ import annotations

import faulthandler
import json
import os
import sys
import time
from contextlib import suppress
from io import FileIO

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

REPORT = os.environ.get("MENDLOOP_REPORT", "")
DEADLINE = float(os.environ.get("MENDLOOP_DEADLINE", "0"))
TRACED = json.loads(os.environ.get("MENDLOOP_TRACE", "[]"))
ONLY = os.environ.get("MENDLOOP_ONLY", "")
_MOST_CALLS = 400
_stacks: list[int] = []
_place = [""]


def emit(event: str, **fields: Any) -> None:
    """Append an event to the report.

    It never raises: a report that is cut short fails no test, and proves no fix.
    """
    with suppress(OSError, ValueError), FileIO(REPORT, "a") as report:
        report.write(_dumps({"event": event, **fields}).encode() + b"\n")


# A test may replace what the modules hold, and often does so with `open` and `os.write`.
_dumps = json.JSONEncoder().encode


def place_at(folder: str) -> None:
    """Start IDs with this folder, if it is below the command's: two packages may share names."""
    start = os.path.realpath(os.environ.get("MENDLOOP_FOLDER") or folder) + os.sep
    folder = os.path.realpath(folder) + os.sep
    _place[0] = folder[len(start) :] if folder.startswith(start) else ""


def placed(name: str) -> str:
    return _place[0] + name if name not in ("", ".") else _place[0][:-1] or name


def chosen_for(runner: str) -> list[str]:
    """The IDs to which this run is narrowed, as the runner itself has them."""
    with suppress(FileNotFoundError), FileIO(os.path.join(ONLY, runner)) as file:
        chosen, place = json.loads(file.read()), _place[0]
        return [each[len(place) :] if (each + "/").startswith(place) else each for each in chosen]
    return []


def _libraries() -> list[str]:
    """The folders of installed packages on this Python's path."""
    own, found = os.path.dirname(os.path.realpath(__file__)), []
    for entry in sys.path:
        with suppress(OSError, TypeError, ValueError):
            folder = os.path.abspath(entry)
            has_packages = any(name.endswith(".dist-info") for name in os.listdir(folder))
            is_for_packages = folder.endswith(("site-packages", "dist-packages"))
            if (has_packages or is_for_packages) and os.path.realpath(folder) != own:
                found.append(folder)
    return found


def begin_run() -> bool:
    """Start reporting a run. Return False within another run, as in a worker of xdist."""
    if not REPORT or os.environ.get("MENDLOOP_IN_RUN"):
        return False
    os.environ["MENDLOOP_IN_RUN"] = "1"
    _stacks[:] = [os.open(REPORT + ".stacks", os.O_WRONLY | os.O_APPEND | os.O_CREAT)]
    emit("begin")
    emit("libraries", folders=_libraries())
    return True


def end_run(*, whole: bool) -> None:
    faulthandler.cancel_dump_traceback_later()
    os.environ.pop("MENDLOOP_IN_RUN", None)
    emit("end", whole=whole)


def begin_test(runner: str, test: str) -> None:
    emit("start", runner=runner, id=test)
    left = DEADLINE - _clock()
    if left > 0:  # Shortly before the check is killed, say where it hangs.
        with suppress(OSError, RuntimeError, ValueError):
            faulthandler.dump_traceback_later(left, file=_stacks[0])
    if test in TRACED and sys.getprofile() is None:
        sys.setprofile(Tracer())


def end_test() -> None:
    if isinstance(sys.getprofile(), Tracer):
        sys.setprofile(None)


_clock = time.time


class Tracer:
    """Reports the project's functions that a failing test calls."""

    def __init__(self) -> None:
        self.seen: set[Any] = set()
        self.left = _MOST_CALLS

    def __call__(self, frame: Any, event: str, _: Any) -> None:
        code = frame.f_code
        if event == "call" and code not in self.seen:
            self.seen.add(code)
            file = code.co_filename
            if self.left and "/lib/python" not in file and file != __file__ and "<" not in file:
                self.left -= 1
                emit("call", file=file, line=code.co_firstlineno, name=code.co_name)


class PytestReporter:
    def __init__(self) -> None:
        self.collected: list[str] = []

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        begin_test("pytest", placed(nodeid))

    def pytest_runtest_logreport(self, report: Any) -> None:
        test = placed(report.nodeid)
        if report.when == "teardown":
            end_test()
        if hasattr(report, "context"):  # A subtest. Only its failure is also its test's.
            if report.outcome != "skipped":
                emit("subtest", id=test)
            if report.outcome != "failed":
                return
        if report.when == "call" or report.outcome != "passed":
            crash = getattr(report.longrepr, "reprcrash", None)
            message = str(getattr(crash, "message", ""))[:2000]
            emit("test", runner="pytest", id=test, verdict=report.outcome, message=message)

    def pytest_collectreport(self, report: Any) -> None:
        if report.outcome != "passed":
            emit("group", runner="pytest", id=placed(report.nodeid), verdict=report.outcome)
        elif not hasattr(report, "mendloop_left_out"):
            self.collected.append(placed(report.nodeid))

    def pytest_sessionfinish(self, session: Any, exitstatus: int) -> None:
        emit("modules", names=self.collected)
        has_ended = int(session.exitstatus if ONLY else exitstatus) in (0, 1)
        end_run(whole=has_ended and not (session.shouldfail or session.shouldstop))


def pytest_configure(config: Any) -> None:
    chosen = getattr(config, "workerinput", {}).get("mendloop_chosen")
    if begin_run():
        place_at(str(getattr(config, "rootpath", None) or config.rootdir))
        config.pluginmanager.register(PytestReporter())
        chosen = chosen_for("pytest") if ONLY else None
    if chosen is not None:
        config.pluginmanager.register(__import__("mendloop_narrow_pytest").Narrower(chosen))


def watch_unittest(runner: Any) -> None:
    run, narrower = runner.TextTestRunner.run, None
    if not _stacks:  # Or pytest is running, and has set the place.
        place_at(os.getcwd())
    if ONLY:
        narrower = __import__("mendloop_narrow_unittest").Narrower(chosen_for("unittest"))
        narrower.watch(__import__("unittest.loader", fromlist=["TestLoader"]).TestLoader)

    def reported_run(self: Any, test: Any) -> Any:
        if not begin_run():
            return run(self, test)
        make = self._makeResult
        self._makeResult = lambda: _reporting(make())
        is_idle = narrower is not None and not narrower.keep(test)
        result = run(self, sys.modules["unittest"].TestSuite() if is_idle else test)
        if is_idle:
            result.testsRun = 1  # From Python 3.12, a run of no tests exits 5.
        emit("modules", names=_imported())
        end_run(whole=not result.shouldStop)
        return result

    runner.TextTestRunner.run = reported_run


def _imported() -> list[str]:
    """The project's modules. unittest names one that it cannot import in full, or by its end."""
    names = []
    for name, module in list(sys.modules.items()):
        file = vars(module).get("__file__") if type(module) is type(sys) else None
        if isinstance(file, str) and "/lib/python" not in file:
            names += [name, name.rpartition(".")[2]]
    return names


def _reporting(result: Any) -> Any:
    def after(method: str, verdict: str | None) -> None:
        original = getattr(result, method, None)
        if original is None:  # unittest asks whether a result has `addSubTest`, for one.
            return

        def wrapper(test: Any, *args: Any, **keywords: Any) -> None:
            original(test, *args, **keywords)
            _report_call(method, verdict, test, [*args, *keywords.values()])

        setattr(result, method, wrapper)

    for method in ("addError", "addFailure", "addSubTest", "addUnexpectedSuccess"):
        after(method, "failed")
    for method in ("addSkip", "addExpectedFailure"):
        after(method, "skipped")
    after("addSuccess", "passed")
    after("startTest", None)
    after("stopTest", None)
    return result


def _report_call(method: str, verdict: str | None, test: Any, arguments: list[Any]) -> None:
    name = getattr(test, "test_case", test).id()
    is_group = "_FailedTest" in name or " (" in name
    name = name if is_group else placed(name)
    if method == "startTest":
        begin_test("unittest", name)
    elif method == "stopTest":
        end_test()
    elif method == "addSkip" and hasattr(test, "test_case"):
        # After a subtest skips, unittest says no more of its test unless that fails.
        emit("test", id=name, verdict="passed")
    elif method != "addSubTest" or arguments[1]:
        emit("group" if is_group else "test", runner="unittest", id=name, verdict=verdict)
    if method == "addSubTest":
        emit("subtest", id=name)
