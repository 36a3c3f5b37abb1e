"""Tells an edit that switches off a step of a build file or a script from one that mends it."""

import re

from mendloop_worker.kinds.builds.guards.patch import FileChange


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.M)


_IGNORES_FAILURE = _any_of(
    r"(?:\|\||;) *(?:true\b|:)|\|\| *echo\b|\bexit 0\b|^[ \t]*exit[ \t]*$|\bset \+e",  # the shell
    r"^\t[@+]*-|^\.IGNORE|--ignore-errors",  # make
    r"\bWILL_FAIL\b|\bDISABLED\b|should_fail",  # CMake, Meson
)
_STRICTER = _any_of(r"-Werror\b|-Wall\b|-Wextra\b|-fsanitize|--strict\b|-D ?warnings|\s-ea\b")
_LAXER = _any_of(r"-Wno-|\s-w\b|-fpermissive|-DNDEBUG|PYTHONOPTIMIZE|\bpython3? -O|\s-da\b")
_DOES_NOTHING = re.compile(r"[@+-]*(?:true|:|echo|printf|exit|touch)(?:\s[^|&;]*)?")
_DECLARES_A_TEST = re.compile(r"^\s*(?:add_test|test)\s*\(", re.M | re.I)
_PREREQUISITES = re.compile(r"^(?:all|check|test\w*|lint|ci) *:(?!=)(.*)", re.M)


def switched_off(change: FileChange) -> str | None:
    """How, if at all. It completes "the proposal ... FILE"."""
    old, new = _without_comments(change)
    if _count(_IGNORES_FAILURE, new) > _count(_IGNORES_FAILURE, old):
        return "makes a failure pass in"
    is_fewer = _count_steps(new, change.suffix) < _count_steps(old, change.suffix)
    return "removes a step of the check from" if is_fewer else None


def is_laxer(change: FileChange) -> bool:
    """Whether warnings or assertions are turned off."""
    old, new = _without_comments(change)
    is_less_strict = _count(_STRICTER, new) < _count(_STRICTER, old)
    return is_less_strict or _count(_LAXER, new) > _count(_LAXER, old)


def only_adds(change: FileChange) -> bool:
    old, new = _without_comments(change)
    words = iter(new.split())
    return all(word in words for word in old.split())


def _without_comments(change: FileChange) -> list[str]:
    texts = (text.replace("\r\n", "\n") for text in (change.old, change.new))
    return [re.sub(r"(?m)(?:^|(?<=\s))#.*", "", text) for text in texts]


def _count_steps(text: str, suffix: str) -> int:
    """The commands of a script or of a makefile's recipes, and the tests that a build declares."""
    lines = text.replace("\\\n", " ").splitlines()
    recipes = [line for line in lines if suffix == ".sh" or line.startswith("\t")]
    commands = [each.strip() for line in recipes for each in line.split("&&") if each.strip()]
    declared = _count(_DECLARES_A_TEST, text) + len(" ".join(_PREREQUISITES.findall(text)).split())
    return declared + sum(not _DOES_NOTHING.fullmatch(command) for command in commands)


def _count(pattern: re.Pattern[str], text: str) -> int:
    return len(pattern.findall(text))
