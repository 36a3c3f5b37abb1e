"""Reads tests' names and the runners' closing counts from plain output."""

import re
from collections import Counter
from collections.abc import Iterable

from mendloop_core.kinds.build import Tally
from mendloop_worker.kinds.builds.results.logs.log import TestOutcome

_MEANING: dict[str, TestOutcome] = {
    **dict.fromkeys(["ok", "pass", "passed", "passing", "xpassed", "✓", "✔"], "passed"),
    **dict.fromkeys(["not ok", "fail", "failed", "failing", "failures", "✕", "✖"], "failed"),
    **dict.fromkeys(["error", "errors", "cancelled", "unexpected successes"], "failed"),
    **dict.fromkeys(["skip", "skipped", "ignored", "todo", "pending", "xfailed", "○"], "skipped"),
    "expected failures": "skipped",
}
_NAMED = [
    re.compile(pattern, re.M)
    for pattern in (
        r"^(?P<how>PASSED|FAILED|ERROR) (?P<test>\S+\.\w+(?:::.+?)?)(?: - .*)?$",
        r"^test (?P<test>.+?)(?: \(line \d+\))? \.\.\. (?P<how>ok|FAILED|ignored)",
        r"^\s*--- (?P<how>PASS|FAIL|SKIP): (?P<test>\S+)",
        r"^\s*(?P<how>ok|not ok) \d+ (?:- )?(?P<test>[^#\n]+)$",
        r"^\s*(?:not )?ok \d+ (?:- )?(?P<test>[^#\n]+?) # (?P<how>(?i:skip|todo))",
        r"^  +(?P<how>[✓✕○]) (?:skipped )?(?P<test>.+?)(?: \(\d+ ms\))?$",
        r"^\s*(?P<how>[✔✖]) (?P<test>.+) \([\d.]+ms\)$",
    )
]
_CLOSING = re.compile(
    r"^(?:=+ )?\d+ (?:passed|failed|skipped|error|xfailed|deselected)[\w, ]* in [\d.]+s\b.*"
    r"|^test result: .*|^Tests: +\d.*|^ +Tests +\d+ \w+.*|^ +\d+ (?:passing|failing|pending)\b",
    re.M,
)
# `go test -v` and TAP name every test, and count none.
_ENDS_WITHOUT_COUNTS = re.compile(r"^\s*--- PASS: |^=== RUN |^1\.\.\d+$", re.M)
_NODE = re.compile(r"^[#\u2139] (pass|fail|cancelled|skipped|todo) (\d+)$", re.M)
_OUT_OF_A_TOTAL = re.compile(
    r"^Ran (\d+) tests? in .*\n\n(?:OK|FAILED|NO TESTS RAN)(.*)"
    r"|^(?:\[\w+\] )?Tests run: (\d+)(, Failures: \d+, Errors: \d+, Skipped: \d+)"
    r"(?:, Flakes: \d+)?$",
    re.M,
)


def named_tests(text: str) -> dict[str, TestOutcome]:
    tests: dict[str, TestOutcome] = {}
    for found in (each for pattern in _NAMED for each in pattern.finditer(text)):
        if tests.get(found["test"]) != "failed":
            tests[found["test"]] = _MEANING[found["how"].lower()]
    return tests


def closing_counts(text: str) -> Tally | None:
    pairs = [(w, n) for line in _CLOSING.findall(text) for n, w in re.findall(r"(\d+) (\w+)", line)]
    pairs += _NODE.findall(text)
    for found in _OUT_OF_A_TOTAL.finditer(text):
        parts = re.findall(r"([a-z][a-z ]*)[=:] ?(\d+)", (found[2] or found[4] or "").lower())
        passed = max(0, int(found[1] or found[3]) - sum(int(count) for _, count in parts))
        pairs += [*parts, ("passed", passed)]
    if not pairs and _ENDS_WITHOUT_COUNTS.search(text):
        pairs = [(verdict, 1) for verdict in named_tests(text).values()]
    counts: Counter[str] = Counter()
    for word, count in pairs:
        counts[_MEANING.get(word, "")] += int(count)
    if not pairs:
        return None
    return Tally(passed=counts["passed"], failed=counts["failed"], skipped=counts["skipped"])


def tally_of(verdicts: Iterable[TestOutcome]) -> Tally:
    counts = Counter(verdicts)
    return Tally(passed=counts["passed"], failed=counts["failed"], skipped=counts["skipped"])
