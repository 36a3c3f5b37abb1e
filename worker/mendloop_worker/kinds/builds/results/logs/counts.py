"""Reads tests' names and the runners' closing counts from plain output."""

import re
from collections import Counter
from collections.abc import Collection, Iterable

from mendloop_core.kinds.build import Tally
from mendloop_worker.kinds.builds.results.logs.log import TestOutcome

_MEANING: dict[str, TestOutcome] = {
    **dict.fromkeys(["ok", "pass", "passed", "passing", "xpassed", "✓", "✔"], "passed"),
    **dict.fromkeys(["not ok", "fail", "failed", "failing", "failures", "✕", "✖"], "failed"),
    **dict.fromkeys(["error", "errors", "cancelled", "unexpected successes"], "failed"),
    **dict.fromkeys(["skip", "skipped", "ignored", "todo", "pending", "xfailed", "○"], "skipped"),
    "expected failures": "skipped",
}
# Each pattern stands with its runner, to be passed over where that runner's own report is known.
_NAMED = [
    (runner, re.compile(pattern, re.M))
    for runner, pattern in (
        ("python", r"^(?P<how>PASSED|FAILED|ERROR) (?P<test>\S+\.\w+(?:::.+?)?)(?: - .*)?$"),
        ("cargo", r"^test (?P<test>.+?)(?: \(line \d+\))? \.\.\. (?P<how>ok|FAILED|ignored)"),
        ("go", r"^[ \t]*--- (?P<how>PASS|FAIL|SKIP): (?P<test>\S+)"),
        ("node", r"^[ \t]*(?P<how>ok|not ok) \d+ (?:- )?(?P<test>[^#\n]+)$"),
        ("node", r"^[ \t]*(?:not )?ok \d+ (?:- )?(?P<test>[^#\n]+?) # (?P<how>(?i:skip|todo))"),
        ("node", r"^[ \t]*(?P<how>[✔✖]) (?P<test>.+) \([\d.]+ms\)$"),
        ("jest", r"^  +(?P<how>[✓✕○]) (?:skipped )?(?P<test>.+?)(?: \(\d+ ms\))?$"),
    )
]
# Vitest lists passing tests much as Jest does, but only the slow ones and those beside a failure.
_LISTED_BY_VITEST = re.compile(r"^ +✓ .* \d+ms(?: \(.*\))?$", re.M)
_CLOSING = {
    "python": r"^(?:=+ )?\d+ (?:passed|failed|skipped|error|xfailed|deselected)"
    r"[\w, ]* in [\d.]+s\b.*",
    "cargo": r"^test result: .*",
    "jest": r"^Tests: +\d.*",
    "vitest": r"^ +Tests +\d+ \w+.*",
    "mocha": r"^ +\d+ (?:passing|failing|pending)\b",
}
# `go test -v` and TAP name every test, and count none.
_ENDS_WITHOUT_COUNTS = re.compile(r"^[ \t]*--- PASS: |^=== RUN |^1\.\.\d+$", re.M)
_NODE = re.compile(r"^[#\u2139] (pass|fail|cancelled|skipped|todo) (\d+)$", re.M)
_OUT_OF_A_TOTAL = {
    "python": r"^Ran (\d+) tests? in .*\n\n?(?:OK|FAILED|NO TESTS RAN)(.*)",
    "maven": r"^(?:\[\w+\] )?Tests run: (\d+)(, Failures: \d+, Errors: \d+, Skipped: \d+)"
    r"(?:, Flakes: \d+)?$",
}


def named_tests(text: str, without: Collection[str] = ()) -> dict[str, TestOutcome]:
    """`without` names runners whose lines are passed over."""
    tests: dict[str, TestOutcome] = {}
    text = _LISTED_BY_VITEST.sub("", text)
    patterns = (pattern for runner, pattern in _NAMED if runner not in without)
    for found in (each for pattern in patterns for each in pattern.finditer(text)):
        if tests.get(found["test"]) != "failed":
            tests[found["test"]] = _MEANING[found["how"].lower()]
    return tests


def closing_counts(text: str, without: Collection[str] = ()) -> Tally | None:
    def matches(patterns: dict[str, str]) -> list[re.Match[str]]:
        wanted = (pattern for runner, pattern in patterns.items() if runner not in without)
        return [found for pattern in wanted for found in re.finditer(pattern, text, re.M)]

    pairs = [(w, n) for line in matches(_CLOSING) for n, w in re.findall(r"(\d+) (\w+)", line[0])]
    pairs += [] if "node" in without else _NODE.findall(text)
    for found in matches(_OUT_OF_A_TOTAL):
        parts = re.findall(r"([a-z][a-z ]*)[=:] ?(\d+)", found[2].lower())
        passed = max(0, int(found[1]) - sum(int(count) for _, count in parts))
        pairs += [*parts, ("passed", passed)]
    if not pairs and _ENDS_WITHOUT_COUNTS.search(text):
        pairs = [(verdict, 1) for verdict in named_tests(text, without).values()]
    counts: Counter[str] = Counter()
    for word, count in pairs:
        counts[_MEANING.get(word, "")] += int(count)
    if not pairs:
        return None
    return Tally(passed=counts["passed"], failed=counts["failed"], skipped=counts["skipped"])


def tally_of(verdicts: Iterable[TestOutcome]) -> Tally:
    counts = Counter(verdicts)
    return Tally(passed=counts["passed"], failed=counts["failed"], skipped=counts["skipped"])
