"""Readers for test runners. Each gives the failed tests that it finds in a log."""

import re
from collections.abc import Iterator

from mendloop_worker.kinds.builds.results.logs.reader import FailedTest, Reader

CODE_FRAME = re.compile(r"^\s*(?:[>\u276f]\s*)?\d*\s*[|│]|^\s*[\^~]+\s*$")
_FRAME = re.compile(r"^\s*(?:at|\u276f) (?:async )?(.+)")
_NOT_THE_PROJECTS = re.compile(
    r"node_modules|node:|java\.base|\borg\.(?:junit|opentest|apache\.maven)|/lib/python"
)
_DETAIL_LINES = 60


def _sections(text: str, heading: str, end: str) -> Iterator[tuple[re.Match[str], list[str]]]:
    """Each heading, with the lines up to the next one or to `end`."""
    found, ending = list(re.finditer(heading, text, re.M)), re.compile(end, re.M)
    for this, following in zip(found, [*found[1:], None], strict=False):
        limit = following.start() if following else len(text)
        stop = ending.search(text, this.end(), limit)
        yield this, text[this.end() : stop.start() if stop else limit].split("\n")


def with_innermost_frame(lines: list[str]) -> list[str]:
    """A message without its code frames, and of its stack only the project's innermost frame."""
    frames = [found[1] for line in lines if (found := _FRAME.match(line))]
    own = [frame for frame in frames if not _NOT_THE_PROJECTS.search(frame)]
    said = [
        line
        for line in lines
        if line.strip() and not (_FRAME.match(line) or CODE_FRAME.match(line))
    ]
    return [*said[:_DETAIL_LINES], *own[:1]]


def _pytest(text: str) -> Iterator[FailedTest]:
    listed = dict(re.findall(r"^(?:FAILED|ERROR) (\S+\.\w+(?:::.+?)?)(?: - (.*))?$", text, re.M))
    by_title: dict[str, list[str]] = {}
    for test in listed:
        name, bracket, rest = test.partition("::")[2].partition("[")
        by_title.setdefault(name.replace("::", ".") + bracket + rest or test, []).append(test)
    for heading, lines in _sections(text, r"^_+ (?!_ )(.+?) _+$", r"^-+ Captured |^=+ .* =+$"):
        title = re.sub(r"^ERROR (?:collecting|at \w+ of) |^\[doctest\] ", "", heading[1])
        errors = [line[1:] for line in lines if line.startswith("E ")]
        tests = by_title.get(title)
        if not errors and not tests:
            continue
        test = tests.pop(0) if tests else title
        listed.pop(test, None)
        body = "\n".join(lines)
        functions = re.findall(r"^    (?:async )?def (\w+)\(|^[^/\s]\S*:\d+: in (\S+)$", body, re.M)
        said = errors or [re.sub(r"^\d+ .*", "", line) for line in lines[-_DETAIL_LINES:]]
        said.sort(key=lambda line: not re.match(r"\s*[\w.]*(?:Error|Exception)\b", line))
        yield test, [*said, "".join(functions[-1]) if functions else ""]
    for test, message in listed.items():
        yield test, [message]


def python_exception(lines: list[str]) -> list[str]:
    """What a traceback ends in, and then the project's innermost function."""
    frames = [n for n, line in enumerate(lines) if line.startswith('  File "')]
    own = [lines[n] for n in frames if not _NOT_THE_PROJECTS.search(lines[n])]
    after = lines[frames[-1] :] if frames else lines
    start = next((n for n, line in enumerate(after) if line[:1].strip()), 0)
    return [*after[start:][:_DETAIL_LINES], *own[-1:]]


def _unittest(text: str) -> Iterator[FailedTest]:
    heading = r"^={70}\n(?:FAIL|ERROR): (\S+) \(([^)\s]+)\)(.*)\n(?:.*\n)??-{70}$"
    for found, lines in _sections(text, heading, r"^-{70}\nRan |^Std(?:out|err):$"):
        test = found[2] if found[2].endswith(f".{found[1]}") else f"{found[2]}.{found[1]}"
        yield test, [*python_exception(lines), found[3]]


def _cargo(text: str) -> Iterator[FailedTest]:
    for found, lines in _sections(
        text, r"^---- (.+) stdout ----$", r"^(?:failures:|stack backtrace|note: )"
    ):
        panic = next((n for n, line in enumerate(lines) if "panicked at" in line), 0)
        yield found[1], [*lines[panic + 1 :][:_DETAIL_LINES], lines[panic]]


def _go(text: str) -> Iterator[FailedTest]:
    verbose = {
        f[1]: lines
        for f, lines in _sections(text, r"^=== (?:RUN|CONT|NAME) +(\S+)$", r"^[ \t]*--- ")
    }
    for found, lines in _sections(
        text, r"^[ \t]*--- FAIL: (\S+).*$", r"^(?!panic: )\S|^[ \t]*--- "
    ):
        said = [*verbose.get(found[1], []), *lines]
        said = [line for line in said if not re.match(r"\t(?:/|panic)|\[signal", line)]
        yield found[1], said[:_DETAIL_LINES]


def _maven(text: str) -> Iterator[FailedTest]:
    heading = r"^(?:\[ERROR\] )?(?!Tests run)(\S+) +(?:-- )?Time elapsed: .*<<< (?:FAILURE|ERROR)!$"
    for found, lines in _sections(text, heading, r"^\[[A-Z]+\]|^Results|^Running "):
        yield found[1], with_innermost_frame(lines)


def _jest_and_vitest(text: str) -> Iterator[FailedTest]:
    heading = (
        r"^  ● (?!Console)(.+)$|^ ?FAIL +(\S+ [>\[].+)$|^FAIL (\S+).*\n(?! |\n|FAIL|PASS)(.+)$"
    )
    end = r"^(?:PASS|FAIL|Test Suites:|Summary of all|Snapshot Summary|⎯| +Test Files)"
    failed: dict[FailedTest, None] = {}  # Jest repeats its failures in a summary.
    for found, lines in _sections(text, heading, end):
        name = found[1] or found[2] or f"{found[3]} > {found[4]}"
        if name == "Test suite failed to run" or name.endswith(" ]"):
            files = re.findall(r"FAIL +(\S+)", text[: found.end()][-2_000:])
            name = files[-1] if files else name
        if not (found[3] and re.fullmatch(r"[\w./-]+|exit status.*", found[4])):
            failed[name, tuple(line.strip() for line in with_innermost_frame(lines))] = None
    return iter(failed)


def _tap(text: str) -> Iterator[FailedTest]:
    end = r"^[ \t]*(?:\.\.\.$|ok \d|# Subtest|stack:|\d+\.\.\d+$)"
    for found, lines in _sections(text, r"^[ \t]*not ok \d+ (?:- )?(?!.*# TODO)(.+)$", end):
        noise = r"\s*(?:---$|duration_ms:|location:|failureType:|type:|error: \|-)"
        said = [line for line in lines if not re.match(noise, line)][:_DETAIL_LINES]
        if "exitCode" in "".join(said):  # The file did not load, and its error stands above.
            above = text[max(0, found.start() - 3_000) : found.start()]
            said = [*re.findall(r"^# (\w*Error\b.*)", above, re.M)[-1:], *said]
        yield found[1], said


def _node(text: str) -> Iterator[FailedTest]:
    summary = text.partition("✖ failing tests:")[2]
    for found, lines in _sections(summary, r"^✖ (.+?)(?: \([\d.]+ms\))?$", r"^test at "):
        yield found[1], with_innermost_frame(lines)


PYTEST = Reader(_pytest)
UNITTEST = Reader(_unittest)
CARGO = Reader(_cargo)
GO = Reader(_go)
MAVEN = Reader(_maven)
JEST_AND_VITEST = Reader(_jest_and_vitest)
TAP = Reader(_tap)
NODE = Reader(_node)
