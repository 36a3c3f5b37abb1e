"""Maven: the reports of Surefire and Failsafe, and the class files that the compiler wrote."""

import re
from pathlib import Path

from mendloop_worker.kinds.builds.results.runners.jvm import read_reports
from mendloop_worker.kinds.builds.results.runners.runner import Results, Runner, Traces

_NOT_COMPILED = re.compile(r"^\[ERROR\] ((?:[^/].*?/)?src/(?:main|test))/java/.*\.java:\[\d", re.M)
_REPORTS = r"target/((surefire|failsafe)-reports/TEST-[^/]+\.xml|(test-)?classes/.+\.class)"


def _read(traces: Traces) -> Results:
    results = read_reports(traces, _module_of)
    # A module with a build folder of its own choice could never show that it has been compiled.
    results.unloaded |= {
        sources
        for sources in _NOT_COMPILED.findall(traces.text)
        if (traces.root / Path(sources).parents[1] / "target").is_dir()
    }
    results.suites |= {_sources_of(file) for file in traces.files}
    results.suites -= results.unloaded
    return results


def _module_of(file: Path) -> Path:
    return Path(*file.parts[: file.parts.index("target")])


def _sources_of(file: Path) -> str:
    module = _module_of(file)
    return str(module / "src" / ("main" if module / "target/classes" in file.parents else "test"))


RUNNER = Runner(_read, markers=("pom.xml",), reports=_REPORTS)
