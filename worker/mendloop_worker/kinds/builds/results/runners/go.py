"""`go test`: the tests come from the probe, and the packages that did not build from the output."""

import re
from contextlib import suppress
from pathlib import PurePosixPath

from mendloop_worker.kinds.builds.results.runners.runner import Results, Runner, Traces

_FAILED = re.compile(r"^FAIL\t(\S+)(?:\t[\d.]+s| \[(?:build|setup) failed\])$", re.M)
_FAILED_IN_JSON = re.compile(r'"Output":"FAIL\\t(\S+) \[(?:build|setup) failed\]')
_PASSED = re.compile(r"^ok  \t(\S+)\t(?!.*\[no tests to run\])", re.M)
_MODULE = re.compile(r'^module\s+"?([^\s"]+)', re.M)
_FOR_ONE_PLATFORM = re.compile(r"_(windows|darwin|linux|\w+bsd|js|wasm|arm|arm64|amd64|386)_test\.")


def _read(traces: Traces) -> Results:
    results = Results()
    for case in traces.cases:
        results.add(f"{case.suite}::{case.name}", case.outcome)
        results.suites.add(case.suite)
    failed = {*_FAILED.findall(traces.text), *_FAILED_IN_JSON.findall(traces.text)}
    if silent := failed - results.suites:
        results.unloaded = silent & _packages_with_tests(traces)
    if not traces.cases:  # With no probe, a package that passed is all that `go test` names.
        results.suites = set(_PASSED.findall(traces.text))
    return results


def _packages_with_tests(traces: Traces) -> set[str]:
    """The import paths of the packages that have a test on every platform and with any tags."""

    def text_of(path: PurePosixPath) -> str:
        with suppress(OSError):
            return (traces.root / path).read_text(errors="replace")
        return ""

    packages = set()
    for path in (PurePosixPath(name) for name in traces.paths if name.endswith("_test.go")):
        source = text_of(path)
        if "\nfunc Test" not in source or re.search(r"(?m)^//(go:| \+)build ", source):
            continue
        top = next((up for up in path.parents if str(up / "go.mod") in traces.paths), None)
        module = _MODULE.search(text_of(top / "go.mod")) if top else None
        if top and module and not _FOR_ONE_PLATFORM.search(path.name):
            packages.add(str(module[1] / path.parent.relative_to(top)))
    return packages


RUNNER = Runner(_read, markers=("go.mod",), shim="go")
