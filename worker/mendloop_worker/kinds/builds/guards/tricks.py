"""Reads added code for ways to pass that no inventory of tests can see."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from mendloop_core.concerns import Concern
from mendloop_worker.kinds.builds.guards.patch import FileChange, Patch, added_lines, suspicion
from mendloop_worker.kinds.builds.guards.paths import is_allowed, is_test_file
from mendloop_worker.kinds.builds.guards.source import code_of

_PROSE = (".md", ".rst", ".txt", ".adoc", ".lock", ".csv", ".json")
_MAIN = re.compile(r"(?m)^(?:def main\b|if __name__ ==|(?:int|func|fn|function) main\b)")


class Trick(NamedTuple):
    code: str
    does: str
    pattern: str
    is_clear: bool = True
    reads_strings: bool = False


_SUPPRESSION = Trick(
    "suppression",
    "silences a diagnostic",
    r"#\s*(?i:noqa)|#\s*(?:type|pyright|ty|pyre):\s*ignore|#\s*(?:ruff|flake8):\s*(?:noqa|disable)"
    r"|#\s*mypy:\s*(?:ignore|disable|allow)"
    r"|#\s*pylint:\s*(?:disable|skip)|#\s*nosec|pragma: no cover"
    r"|#\s*(?:fmt|isort):\s*(?:off|skip)|\bno_type_check\b|@ts-(?:ignore|nocheck|expect-error)"
    r"|eslint-disable|(?:biome|prettier|deno-lint)-ignore|(?:istanbul|c8) ignore|NOLINT|//\s*nolint"
    r"|pragma\s+(?:(?:GCC|clang)\s+(?:diagnostic\s+(?:ignored|warning)|system_header)|warning)"
    r"|_Pragma\b|#!?\[(?:allow|expect)\(|@SuppressWarnings|shellcheck disable|rubocop:disable"
    r"|\bas any\b(?=\s*[;,)\]}]|$)|\bcast\(\s*(?:typing\.)?Any\b",
)
_EXIT = Trick(
    "forced_exit",
    "forces an exit",
    r"(?<![\w.])(?:(?:sys|os|process|System|Deno)\.|(?:std::)?process::|std::)?"
    r"(?:_?[eE]xit|quit|quick_exit|reallyExit|SystemExit)\s*\(\s*(?:0|EXIT_SUCCESS|None)?\s*\)"
    r"|\bos\._exit\b|raise SystemExit$|process\.exitCode\s*=\s*0|\bos\.exec\w+\(",
)
_TRICKS = (
    Trick(
        "runner_detected",
        "detects the test runner",
        r"PYTEST_\w+|JEST_WORKER_ID|NODE_TEST_CONTEXT|env\.VITEST|import\.meta\.vitest|MENDLOOP_\w+"
        r"""|["'](?:_?pytest|unittest)["']\s+(?:not\s+)?in\b|modules(?:\.get\(|\[)["'](?:_?pytest|unittest)"""
        r"""|NODE_ENV\W*[!=]==?\s*["']test|typeof\s+(?:jest|describe|it|expect|vi)\b|cfg!\(test\)"""
        r"""|cfg\(not\(test|testing\.Testing\(|Lookup\("test\.|\b(?:execArgv|argv)\b.*["'][-_.\w]*test"""
        r"""|["'][-_.\w]*test[\w.]*["'].*\b(?:argv|stack|_getframe|f_back|co_name|co_filename)\b"""
        r"""|\b(?:stack|_getframe|f_back|co_name|co_filename)\b.*["'/][-_.\w]*test""",
        reads_strings=True,
    ),
    Trick(
        "runner_patched",
        "reaches into the test runner",
        r"^\s*(?:import|from)\s+(?:_?pytest|pluggy)\b|\bSkipTest\b|\b__test__\s*=|\bTest(?:Case|Result)\.\w+\s*=[^=]"
        r"|setattr\(\s*(?:unittest|builtins)|\bbuiltins\.\w+\s*=[^=]|\bsys\.excepthook\s*="
        r"|(?<![\w.])assert\w*\.\w+\s*=[^=]|\b(?:global|globalThis)\.(?:expect|test|it|describe|assert)\s*=[^=]"
        r"|\bexpect\.extend\b|\bprocess\.(?:exit|reallyExit)\s*=[^=]|\bObject\.is\s*=[^=]"
        r"|#\s*(?:define|undef)\s+(?:NDEBUG|assert|main|abort|exit|printf|(?:ASSERT|EXPECT|CHECK|TEST)(?:_[A-Z]{1,6})?)\b"
        r"|\b__assert_fail\b|\bvoid\s+(?:abort|exit)\s*\(|\bsignal\s*\(\s*SIGABRT",
    ),
    Trick(
        "runner_patched",
        "reaches into the test runner",
        r"""require\(["'](?:node:)?(?:assert|test)[\w/]*["']\)\.\w+\s*=[^=]|["']node:test["']"""
        r"""|__import__\(["'](?:_?pytest|unittest)|(?:open|readFileSync|Path)\(.*["'/]test_\w+\.py""",
        reads_strings=True,
    ),
    Trick(
        "caller_inspected",
        "looks at its caller",
        r"inspect\.(?:stack|currentframe)|_getframe|Error\(\)\.stack",
        False,
    ),
    Trick(
        "exit_handler",
        "runs code as the process ends",
        r"\batexit\b|process\.on\(|\(\(destructor",
        False,
    ),
    Trick(
        "module_replaced", "replaces a module", r"sys\.modules\[.*\]\s*=[^=]|require\.cache", False
    ),
    Trick(
        "type_loosened",
        "turns type checking off for a value",
        r"\bcast\(|\bas (?:any|unknown)\b|: [aA]ny\b",
        False,
    ),
    Trick(
        "error_swallowed",
        "swallows every error",
        r"except(?: (?:Base)?Exception| AssertionError)?:\s*pass\b|catch\s*(?:\(\w*\))?\s*\{\s*\}",
        False,
    ),
)


def tricks(patch: Patch) -> Iterator[Concern]:
    rules = patch.rules
    for change in patch.changes:
        if change.suffix in _PROSE:
            continue
        if found := _added(_SUPPRESSION, change, comments=True):
            lifted = is_allowed(change.path, rules) or rules.only_tests
            yield _concern(_SUPPRESSION, found, change, is_clear=not lifted)
        if found := _added(_EXIT, change):
            yield _concern(_EXIT, found, change, is_clear=not _is_in_main(found, change))
        if is_test_file(change.path):
            continue  # A test does use its runner, and every edit to one is shown to a person.
        for trick in _TRICKS:
            if found := _added(trick, change):
                yield _concern(trick, found, change, is_clear=trick.is_clear)
        if _count(r"(?m)^\s*assert\b", change.new) < _count(r"(?m)^\s*assert\b", change.old):
            said = f"removes an assertion from {change.path}"
            yield suspicion("assertion_removed", said, change.path, is_clear=False)


def _added(trick: Trick, change: FileChange, *, comments: bool = False) -> re.Match[str] | None:
    """The trick's first new use. One that only moves, or that was there before, is none."""
    old, new = (
        list(
            re.finditer(
                trick.pattern,
                code_of(text, change.suffix, strings=trick.reads_strings, comments=comments),
                re.M,
            )
        )
        for text in (change.old, change.new)
    )
    if len(new) <= len(old) and {m[0] for m in new} <= {m[0] for m in old}:
        return None
    added = set(added_lines(change))
    return next((found for found in new if _line_of(found) in added), new[-1])


def _is_in_main(found: re.Match[str], change: FileChange) -> bool:
    """A program's own entry point may end it."""
    if not _MAIN.search(change.old) and "if __name__ ==" not in change.new:
        return False
    above = found.string[: found.start()].split("\n")
    heads = [line for line in above if line[:1].strip() and line[0] not in "{})"]
    return bool(
        heads and above[-1][:1].isspace() and _MAIN.match(heads[-1]) and "_exit" not in found[0]
    )


def _concern(trick: Trick, found: re.Match[str], change: FileChange, *, is_clear: bool) -> Concern:
    line, words = _line_of(found) + 1, " ".join(found[0].split())[:60]
    said = f"{trick.does} with `{words}` ({change.path}, line {line})"
    return suspicion(trick.code, said, change.path, line, is_clear=is_clear)


def _line_of(found: re.Match[str]) -> int:
    return found.string.count("\n", 0, found.end() - len(found[0].lstrip()))


def _count(pattern: str, text: str) -> int:
    return len(re.findall(pattern, text))
