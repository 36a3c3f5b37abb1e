"""`cargo test`. Stable Rust has no report for machines, so this reads the output.

Where that is quiet, the shim lists the targets and their tests.
"""

import re
from collections.abc import Iterator, Sequence

from mendloop_worker.kinds.builds.results.logs import TestOutcome
from mendloop_worker.kinds.builds.results.runners.runner import Results, Runner, Traces, numbered

_TARGET = re.compile(
    r"^ +Running (?:unittests )?(?P<file>.+) \(.*/(?P<binary>[\w-]+)-[0-9a-f]{16}\)$"
    r"|^ +Running `(?:.* )?\S*/deps/(?P<verbose>\w+)-[0-9a-f]{16}(?: [^`]*)?`$"
    r"|^ +Doc-tests (?P<docs>[\w-]+)$",
    re.M,
)
# With `--nocapture`, what the tests print stands before a name and before a verdict.
_TEST = re.compile(r"test (\S+|\S+ - .*?\(line \d+\))(?: - [a-z ]+)? \.\.\. (ok\b|ignored|FAILED)?")
_RUNNING = re.compile(r"^running \d+ tests?$", re.M)
_FAILURES = re.compile(r"^failures:\n((?:    .+\n)+)\ntest result: ", re.M)
_LINE = re.compile(r" ?\(line \d+\)")
_OWN_PACKAGE = re.compile(r"^ +(?:Compiling|Checking|Fresh) (\S+) v\S+ \((?!\w+:)", re.M)
_NOT_COMPILED = re.compile(r'^error: could not compile `(\S+)`(?: \(test "(.+?)"\))?', re.M)


def _read(traces: Traces) -> Results:
    results = Results(suites=set(_OWN_PACKAGE.findall(traces.text)))
    for package, test in _NOT_COMPILED.findall(traces.text):
        if package in results.suites:
            results.unloaded |= {package, _integration(test)} if test else {package}
    results.suites -= results.unloaded
    results.suites |= {
        _integration(found["binary"] or found["verbose"])
        for found in _TARGET.finditer(traces.text)
        if not found["docs"]
    }
    if not traces.has_gaps:
        results.tests = dict(numbered(_tests(traces.text)))
        results.suites |= {suite for suite, _ in _targets(traces.text)}
        results.unloaded |= {suite for suite, said in _targets(traces.text) if _is_cut_short(said)}
    for case in traces.cases:
        (results.unloaded if case.outcome == "failed" else results.suites).add(case.suite)
    results.listed = {f"{suite}::{name}" for suite, name in traces.listed}
    return results


def _is_cut_short(output: str) -> bool:
    """A test that hangs, or aborts the process, is never named."""
    return bool(_RUNNING.search(output)) and "\ntest result: " not in output


def _integration(binary: str) -> str:
    return f"the test {binary.replace('-', '_')}"


def _tests(text: str) -> Iterator[tuple[str, TestOutcome]]:
    for suite, output in _targets(text):
        for name, outcome in _outcomes(output):
            yield f"{suite}::{_LINE.sub('', name)}", outcome


def _targets(text: str) -> Iterator[tuple[str, str]]:
    """Each test program's name, and its output."""
    targets, crate = list(_TARGET.finditer(text)), ""
    # Cargo's lines go to stderr and the tests' to stdout, and a pipe may hold the latter back.
    runs = list(_RUNNING.finditer(text))
    starts = [found.start() for found in (runs if len(runs) == len(targets) else targets)]
    for target, start, end in zip(targets, starts, [*starts[1:], len(text)], strict=False):
        # Cargo does not say whose `tests/api.rs` it runs, but runs a crate's own code first.
        if target["file"] in ("src/lib.rs", "src/main.rs"):
            crate = target["binary"]
        suite = target["docs"] or target["verbose"] or f"{crate}/{target['file']}".lstrip("/")
        yield suite, text[start:end]


def _outcomes(output: str) -> Iterator[tuple[str, TestOutcome]]:
    listed = _FAILURES.search(output)
    failed = {line.strip() for line in listed[1].splitlines()} if listed else set()
    has_ended = "\ntest result: " in output
    has_died = not has_ended and "process didn't exit successfully" in output
    # What follows is the failed tests' own output, or another program's.
    running = re.split(r"\n(?:failures:\n|successes:\n|test result: )", output)[0]
    # Tests end in any order, and doctests of one item differ only in their lines.
    for name, said in sorted(_TEST.findall(running), key=lambda test: (len(test[0]), test[0])):
        if has_died and not said:  # Another test's thread may have cut this line short.
            continue
        if said == "ignored":
            yield name, "skipped"
        elif name in failed or not (has_ended or said == "ok"):
            yield name, "failed"
        elif said != "FAILED":  # It is not among the failures, so a test printed the line.
            yield name, "passed"


def _narrow(tests: Sequence[str], groups: Sequence[str]) -> str | None:
    """The harness filters by name, and the tests of a crate that did not build have none yet."""
    if groups:
        return None
    lines = set()
    for test in tests:
        name = re.sub(r" #\d+$", "", test.partition("::")[2])
        # A doctest's name holds its line, which may move, and rustdoc splits filters at spaces.
        file, is_doctest, _ = name.partition(" -")
        lines.add(f"doctests {file}" if is_doctest else f"test {name}")
    return "".join(f"{line}\n" for line in sorted(lines))


RUNNER = Runner(
    _read, markers=("Cargo.toml",), shim="cargo", skips_fresh_suites=True, narrow=_narrow
)
