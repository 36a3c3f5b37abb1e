"""What Maven and Gradle share: a JUnit report for each class, in each module's own folder."""

from collections.abc import Callable
from pathlib import Path

from mendloop_worker.kinds.builds.results.logs import read_junit
from mendloop_worker.kinds.builds.results.runners.runner import Results, Traces


def read_reports(traces: Traces, module_of: Callable[[Path], Path]) -> Results:
    results = Results()
    for file in (file for file in traces.files if file.suffix == ".xml"):
        log, module = read_junit([traces.root / file], traces.clean), module_of(file)
        prefix = f"{module}/" if module.parts else ""
        results.faults += log.faults
        for test, outcome in log.tests.items():
            results.add(prefix + test, outcome)
    return results
