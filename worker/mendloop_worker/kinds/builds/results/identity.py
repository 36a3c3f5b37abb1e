"""Recognises a test whose ID has changed, as it holds a parameter or what is new in each run."""

import re
from collections import defaultdict
from collections.abc import Iterable

_VARYING = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r" #\d+$", ""),  # The second test of one name.
        (r"(?s)^((?:[\w.$]+::)*[\w.$]*(?:\([^()]*\))?)[\[{].*", r"\1[]"),  # pytest, JUnit.
        (r"(?s)^((?:Test|Fuzz)\w*)/.*", r"\1/"),  # Go's subtests.
        (r"(?:<tmp>|/tmp\b|/var/folders\b)\S*", "*"),
        (r"(?i)(?<![a-z0-9])[0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12}", "*"),  # A uuid.
        (r"(?i)0x[0-9a-f]+|(?<![a-z0-9])(?=[a-f]*\d)[0-9a-f]{8,}\b", "*"),  # An address or a hash.
        (r"\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? (?:\d+ )?[A-Z][a-z]{2}\b", "*"),  # A date in words.
        # The values in a title, and so times too. `test_2` and `utf8` are names.
        (r""""[^"]*"|(?<!\w)'[^']*'|\[[^\[\]]+\]|\{[^{}]*\}""", "*"),
        (r"(?<!\w)-?\d[\d.:TZ+-]*(?:[mµn]?s\b)?|\b(?:true|false|null|undefined|NaN)\b", "*"),
    )
]


def function_of(test: str) -> str:
    """The ID less what may vary. All the cases of one test function have the same."""
    suite, separator, name = test.partition("::")
    if not separator:
        suite, name = "", test
    for pattern, replacement in _VARYING:
        name = pattern.sub(replacement, name)
    return f"{suite}::{name}"


def suite_of(test: str) -> str:
    """The file or package in an ID, or in unittest's the class."""
    suite, separator, _ = test.partition("::")
    return suite if separator or "/" in test else test.rpartition(".")[0] or test


def unmatched(tests: Iterable[str], others: Iterable[str]) -> list[str]:
    """The tests that are left when each of `others` stands in for one case of its own function."""
    spare: dict[str, int] = defaultdict(int)
    for other in others:
        spare[function_of(other)] += 1
    left = []
    for test in tests:
        function = function_of(test)
        spare[function] -= 1
        if spare[function] < 0:
            left.append(test)
    return left
