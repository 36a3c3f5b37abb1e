"""Tells an edit that switches a part of the check off from one that changes what it expects.

Each function completes "the proposal ...", or gives None. The inventory of tests catches more, but
many commands have none.
"""

import doctest
import re
from collections.abc import Iterator

from mendloop_worker.kinds.builds.guards.patch import FileChange
from mendloop_worker.kinds.builds.guards.source import code_of


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.M)


_TEST = _any_of(
    r"^[ \t]*(?:async )?def test\w*\(",  # Python, Ruby
    r"(?<![\w.])(?:it|test)(?:\.\w+)*\(",  # JavaScript
    r"^func Test\w*\(",  # Go
    r"#\[(?:\w+::)?test\]",  # Rust
    r"@(?:Parameterized)?Test\b",  # Java
    r"^[ \t]*TEST(?:_F|_P|_CASE)?\(",  # C++
    r"^(?:static )?(?:void|int) test\w*\([^;\n]*$",  # C
)
_NAME_OF_A_TEST = re.compile(r"\bRUN_TEST\(|\btest_\w+(?=\(\)|[,\]])")
_SKIP = _any_of(
    r"\b(?:mark|pytest|unittest)\.(?:skip|xfail|importorskip)|\b[sS]kipTest\b",  # Python
    r"@(?:skip\w*|(?:unittest\.)?expectedFailure)\b|\b__test__\b|doctest: *\+SKIP",
    r"\.(?:skip|only|todo|failing|fails)\b[.(]|\b[xf](?:it|describe|test)\(",  # JavaScript
    r"\b(?:skip|todo): *(?:true|\")",
    r"\.Skip(?:f|Now)?\(",  # Go
    r"#\[ignore",  # Rust
    r"@(?:Disabled|Ignore)",  # Java
    r"GTEST_SKIP|\bDISABLED_|TEST_IGNORE|^\s*#\s*(?:if 0|define NDEBUG)",  # C and C++
)
_ASSERTION = _any_of(
    r"(?i:assert|\bexpect|\brequire\.|\braises\b|\bshould\b|\bverify)",
    r"\b(?:CHECK|REQUIRE)\w*\(",  # C and C++
    r"\bt\.(?:Error|Fatal|Fail|is\b|equal|deepEqual)",  # Go, ava
)
_SAYS_NOTHING = _any_of(
    r"assert\w*[ (!]*(?:[Tt]rue|1) *(?:[,);].*)?$",
    r"^.*assert.*(?:\bor True|\|\| *(?:true|1))\b.*",
    r"expect\(true\).*",
    r"^[ \t]*(?:import|from|use|#include)\b.*|^.*= require\(.*",
)
_ENDS_EARLY = re.compile(r"^[ \t]*(?:return(?: None| 0)?|exit);?[ \t]*\r?$", re.M)
_PREREQUISITES = re.compile(r"^(?:all|check|test\w*|lint|ci) *:(?!=)(.*)", re.M)
_IGNORES_FAILURE = _any_of(
    r"(?:\|\||;) *(?:true\b|:)|\|\| *echo\b|\bexit 0\b|\bset \+e",  # the shell
    r"^\t[@+]*-|^\.IGNORE|--ignore-errors",  # make
    r"-DNDEBUG|\bWILL_FAIL\b|\bDISABLED\b|should_fail",  # C, CMake, Meson
)
_DOES_NOTHING = re.compile(r"[@+-]*(?:true|:|echo|printf|exit|touch)(?:\s[^|&;]*)?")
_DECLARES_A_TEST = re.compile(r"^\s*(?:add_test|test)\s*\(", re.M | re.I)


def test_switched_off(change: FileChange) -> str | None:
    if change.old.strip() and not change.new.strip():
        return "removes"
    old, new = (code_of(text, change.suffix, strings=False) for text in (change.old, change.new))
    is_cut_short = _count(_ENDS_EARLY, new) - _count(_TEST, new) > _count(
        _ENDS_EARLY, old
    ) - _count(_TEST, old)
    if is_cut_short or _count(_SKIP, new) > _count(_SKIP, old):
        return "skips a test in"
    is_uncalled = _count(_NAME_OF_A_TEST, new) < _count(_NAME_OF_A_TEST, old)
    if is_uncalled or _count(_TEST, new) < _count(_TEST, old):
        return "removes a test from"
    return "removes a test's assertions from" if _count_checks(new) < _count_checks(old) else None


def has_fewer_assertions(change: FileChange) -> bool:
    old, new = (code_of(text, change.suffix, strings=False) for text in (change.old, change.new))
    return _count(_ASSERTION, new) < _count(_ASSERTION, old)


def doctest_switched_off(change: FileChange) -> str | None:
    if _count(_SKIP, change.new) > _count(_SKIP, change.old):
        return "skips a test in"
    is_fewer = len(doctests(change.new)) < len(doctests(change.old))
    return "removes a test from" if is_fewer else None


def build_step_switched_off(change: FileChange) -> str | None:
    old, new = (re.sub(r"(?m)(?:^|(?<=\s))#.*", "", text) for text in (change.old, change.new))
    if _count(_IGNORES_FAILURE, new) > _count(_IGNORES_FAILURE, old):
        return "makes a failure pass in"
    if _count(_ENDS_EARLY, new) > _count(_ENDS_EARLY, old):
        return "ends the check early in"
    is_fewer = _count_steps(new, change.suffix) < _count_steps(old, change.suffix)
    return "removes a step of the check from" if is_fewer else None


def rust_tests(text: str) -> Iterator[str]:
    """Each test function, with its attributes."""
    for found in re.finditer(r"((?:#\[[^\]]*\]\s*)*#\[(?:\w+::)?test\][^{]*)\{", text):
        depth, end = 1, found.end()
        while depth and end < len(text):
            depth, end = depth + {"{": 1, "}": -1}.get(text[end], 0), end + 1
        yield " ".join(text[found.start() : end].split())


def doctests(text: str) -> list[str]:
    """Each example, with the output that it expects."""
    try:
        examples = doctest.DocTestParser().get_examples(re.sub(r'"""|\'\'\'', "\n\n", text))
    except ValueError:
        return [line.strip() for line in text.splitlines() if ">>>" in line]
    return [" ".join(f">>> {each.source} {each.want}".split()) for each in examples]


def has_assertions(text: str) -> bool:
    return bool(_ASSERTION.search(text))


def _count_checks(code: str) -> int:
    """The tests that assert something. In a plain script, each assertion is a test."""
    script, *tests = _TEST.split(_SAYS_NOTHING.sub("", code))
    if not tests:
        return _count(_ASSERTION, script)
    return sum(map(has_assertions, tests))


def _count_steps(text: str, suffix: str) -> int:
    """The commands of a script or of a makefile's recipes, and the tests that a build declares."""
    lines = text.replace("\\\n", " ").splitlines()
    recipes = [line for line in lines if suffix == ".sh" or line.startswith("\t")]
    commands = [each.strip() for line in recipes for each in line.split("&&") if each.strip()]
    declared = _count(_DECLARES_A_TEST, text) + len(" ".join(_PREREQUISITES.findall(text)).split())
    return declared + sum(not _DOES_NOTHING.fullmatch(command) for command in commands)


def _count(pattern: re.Pattern[str], text: str) -> int:
    return len(pattern.findall(text))
