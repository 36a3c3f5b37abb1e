"""Gradle: the reports of each test task, and from the output the projects that were compiled."""

import re

from mendloop_worker.kinds.builds.results.runners.jvm import read_reports
from mendloop_worker.kinds.builds.results.runners.runner import Results, Runner, Traces

_COMPILED = re.compile(r"^> Task (\S*:compile\w+)(?: UP-TO-DATE| FROM-CACHE)?$", re.M)
_NOT_COMPILED = re.compile(r"^Execution failed for task '(\S*:compile\w+)'", re.M)


def _read(traces: Traces) -> Results:
    results = read_reports(traces, lambda file: file.parents[3])
    if "> Task " in traces.text:  # A quiet build could never show that a task has succeeded.
        results.unloaded |= set(_NOT_COMPILED.findall(traces.text))
    results.suites |= set(_COMPILED.findall(traces.text))
    results.suites -= results.unloaded
    return results


RUNNER = Runner(
    _read,
    markers=(".gradle", ".gradle.kts"),
    reports=r"build/test-results/[^/]+/TEST-[^/]+\.xml",
    reuses_reports=True,
)
