"""What Maven and Gradle share: a JUnit report for each class, in each module's own folder."""

from collections.abc import Callable
from pathlib import Path

from mendloop_worker.kinds.builds.results.logs import read_junit
from mendloop_worker.kinds.builds.results.runners.runner import Results, Traces

# A class whose set-up fails is reported as one test, with such a name or with the class's own.
_NO_TESTS = frozenset({"", "classMethod", "executionError", "initializationError"})


def read_reports(traces: Traces, module_of: Callable[[Path], Path]) -> Results:
    results = Results()
    for file in (file for file in traces.files if file.suffix == ".xml"):
        log, module = read_junit([traces.root / file], traces.clean), module_of(file)
        prefix = f"{module}/" if module.parts else ""
        results.faults += log.faults
        for test, outcome in log.tests.items():
            owner, _, name = test.partition("::")
            if outcome == "failed" and (name in _NO_TESTS or name == owner):
                results.unloaded.add(prefix + owner)
                continue
            results.add(prefix + test, outcome)
            if outcome != "skipped":  # The tests of `Outer$Nested` show that `Outer` was set up.
                results.suites |= {prefix + owner, prefix + owner.partition("$")[0]}
    return results
