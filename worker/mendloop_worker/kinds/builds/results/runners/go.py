"""`go test`: the tests come from the probe, and the packages that did not build from the output.

A suite is a package's folder, since a fix may correct the module's name.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from mendloop_worker.kinds.builds.results.runners.runner import Results, Runner, Traces

_IN_JSON = re.compile(r'^\{.*"Output":"((?:FAIL|ok  )\\t.*)\\n"\}$', re.M)
_FAILED = re.compile(r"^FAIL\t(\S+)(?:\t[\d.]+s| \[(?:build|setup) failed\])$", re.M)
_PASSED = re.compile(r"^ok  \t(\S+)\t", re.M)
_MODULE = re.compile(r'^module\s+"?([^\s"]+)', re.M)
_CONSTRAINT = re.compile(r"^//(go:| \+)build ", re.M)
_FOR_ONE_PLATFORM = re.compile(r"_(windows|darwin|linux|\w+bsd|js|wasm|arm|arm64|amd64|386)_test\.")


def _read(traces: Traces) -> Results:
    results = Results(listed={folder for folder, _ in traces.listed})
    for case in traces.cases:
        if case.name:
            results.add(f"{case.suite}::{case.name}", case.outcome)
    text = _IN_JSON.sub(lambda line: line[1].replace("\\t", "\t"), traces.text)
    # With no probe, a package that passed is all that `go test` names.
    loaded = {case.suite for case in traces.cases} or set(_PASSED.findall(text))
    silent = set(_FAILED.findall(text)) - loaded
    for package, files in _test_files(traces).items() if loaded or silent else ():
        if package in loaded:
            results.suites.add(str(files[0].parent))
        elif package in silent and any(_is_always_tested(traces.root / file) for file in files):
            results.unloaded.add(str(files[0].parent))
    return results


def _test_files(traces: Traces) -> dict[str, list[PurePosixPath]]:
    """The test files of the base, by their package's import path."""
    tops = (PurePosixPath(path) for path in traces.paths if f"/{path}".endswith("/go.mod"))
    modules = {top.parent: _MODULE.search(_text_of(traces.root / top)) for top in tops}
    files = defaultdict(list)
    for path in (PurePosixPath(name) for name in traces.paths if name.endswith("_test.go")):
        top = next((up for up in path.parents if up in modules), None)
        if top and (module := modules[top]):
            files[str(module[1] / path.parent.relative_to(top))].append(path)
    return files


def _is_always_tested(file: Path) -> bool:
    """Whether it has a test on every platform, and with any tags."""
    source = _text_of(file)
    is_constrained = _CONSTRAINT.search(source) or _FOR_ONE_PLATFORM.search(file.name)
    return bool(re.search(r"(?m)^func Test(?!Main\()", source)) and not is_constrained


def _text_of(file: Path) -> str:
    with suppress(OSError):
        return file.read_text(errors="replace")
    return ""


def _narrow(tests: Sequence[str], groups: Sequence[str]) -> str:
    """A subtest runs with its whole function, since it may need what its siblings did."""
    lines = {"root" if folder == "." else f"folder {folder}" for folder in groups}
    for package, _, name in (test.partition("::") for test in tests):
        lines.add(f"test {package} {name.partition('/')[0]}")
    return "".join(f"{line}\n" for line in sorted(lines))


RUNNER = Runner(_read, markers=("go.mod",), shim="go", narrow=_narrow)
