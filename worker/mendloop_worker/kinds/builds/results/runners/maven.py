"""Maven: the reports of Surefire and Failsafe, and the compiler plugin's lists of files."""

import re
from pathlib import Path

from mendloop_worker.kinds.builds.results.runners.jvm import read_reports
from mendloop_worker.kinds.builds.results.runners.runner import Results, Runner, Traces

_NOT_COMPILED = re.compile(r"^\[ERROR\] (?:([^/].*?)/)?src/(?:main|test)/java/.*\.java:\[\d", re.M)
_REPORTS = (
    r"target/((surefire|failsafe)-reports/TEST-[^/]+\.xml"
    r"|maven-status/maven-compiler-plugin/.+/inputFiles\.lst)"
)


def _read(traces: Traces) -> Results:
    results = read_reports(traces, _module_of)
    results.unloaded = {module or "." for module in _NOT_COMPILED.findall(traces.text)}
    results.suites = {str(_module_of(file)) for file in traces.files} - results.unloaded
    return results


def _module_of(file: Path) -> Path:
    return next(folder.parent for folder in file.parents if folder.name == "target")


RUNNER = Runner(_read, markers=("pom.xml",), reports=_REPORTS)
