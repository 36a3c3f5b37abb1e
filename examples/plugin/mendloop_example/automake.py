"""A reader of test output: Automake's `make check`."""

import re
from collections.abc import Iterator
from typing import Literal

from mendloop.plugins import Reader

Outcome = Literal["passed", "failed", "skipped"]
_OUTCOMES: dict[str, Outcome] = {
    "PASS": "passed",
    "FAIL": "failed",
    "XPASS": "failed",
    "ERROR": "failed",
    "SKIP": "skipped",
    "XFAIL": "skipped",
}


def outcomes(log: str) -> dict[str, Outcome]:
    if "\n# TOTAL: " not in log:  # Another tool's lines may look the same.
        return {}
    lines = re.findall(rf"^({'|'.join(_OUTCOMES)}): (\S+)$", log, re.M)
    return {test: _OUTCOMES[word] for word, test in lines}


def failures(log: str) -> Iterator[tuple[str, list[str]]]:
    for test, outcome in outcomes(log).items():
        if outcome == "failed":
            yield test, ["failed: see test-suite.log"]


AUTOMAKE = Reader(failures=failures, outcomes=outcomes)
