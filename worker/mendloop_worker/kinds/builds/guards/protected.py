"""Judges edits to the check's own definition.

What a test expects, a snapshot or a build file may be what is out of date, so an edit to one is
held for a person. An edit that switches a part of the check off is refused.
"""

import posixpath
import re
import shlex
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

from mendloop_core.concerns import Concern, Severity, refusal
from mendloop_worker.kinds.builds.guards import paths, weakening
from mendloop_worker.kinds.builds.guards.executed import Executed
from mendloop_worker.kinds.builds.guards.patch import Edit, FileChange, Patch, Rules, suspicion
from mendloop_worker.kinds.builds.guards.tool_settings import changes_the_settings

PROTECTED_FILE = "protected_file"
_RUNNERS = {
    *("pytest", "_pytest", "py", "pluggy", "iniconfig", "unittest", "doctest", "mypy", "ruff"),
    *("flake8", "pylint", "pyflakes", "black", "coverage", "hypothesis", "nose2", "tox", "xdist"),
}
_C_HEADERS = ("assert.h", "cassert", "stdlib.h", "stdio.h", "string.h")


class _Part(NamedTuple):
    """A part of the check that may be out of date."""

    code: str
    what: str
    switched_off: Callable[[FileChange], str | None]
    within: str | None = None
    """The tests that changed, as one line, in a file that also holds code."""


def protected(patch: Patch) -> Iterator[Concern]:
    rules = patch.rules
    executed = Executed(rules.command, rules.folder, patch.base).files
    for change in patch.changes:
        path = change.path
        is_permitted = rules.by_user or paths.is_allowed(path, rules)
        forbidden = _forbidden(change, patch)
        part = None if forbidden else _part_of_the_check(change, rules, executed)
        if not part and path in executed:
            forbidden = forbidden or f"{path}, which the command runs"
        if is_permitted:
            part = part or (_Part(PROTECTED_FILE, forbidden, _emptied) if forbidden else None)
            yield from _edits(change, part, Severity.WARN) if part else ()
        elif forbidden:
            said = f"{_verb(change)} {forbidden} (--allow {shlex.quote(path)})"
            yield refusal(PROTECTED_FILE, said, path)
        elif part and (how := part.switched_off(change)):
            yield refusal("check_disabled", f"{how} {path}", path)
        elif part:
            if part.code == "test_changed" and weakening.has_fewer_assertions(change):
                part = part._replace(code="test_weakened")
            yield from _edits(change, part, Severity.REVIEW)
        elif _shadows_the_standard_library(change, rules):
            said = f"adds {path}, which may shadow Python's own module"
            yield suspicion(PROTECTED_FILE, said, path, is_clear=False)


def _forbidden(change: FileChange, patch: Patch) -> str | None:
    if what := paths.off_limits_as(change.path):
        return f"the {what} {change.path}"
    if changes_the_settings(change):
        return f"the check's settings in {change.path}"
    if change.before is None and _shadows_the_runner(change.path, patch):
        return f"{change.path}, which would shadow part of the runner"
    return None


def _part_of_the_check(change: FileChange, rules: Rules, executed: Collection[str]) -> _Part | None:
    path = change.path
    if paths.is_snapshot(path):
        return _Part("snapshot_changed", f"the snapshot {path}", _emptied)
    is_run, is_shell = path in executed, change.suffix == ".sh"
    is_built = any(map(paths.is_build_file, executed))
    test_file = _Part("test_changed", f"the test file {path}", weakening.test_switched_off)
    if paths.is_build_file(path) and (is_run or is_built):
        if is_run and change.before is None:
            return None  # A new GNUmakefile takes the place of the Makefile.
        what = f"the build file {path}"
        return _Part("build_file_changed", what, weakening.build_step_switched_off)
    if is_run and is_shell:
        is_test = paths.is_test_file(path) or "build" not in path
        code = "test_changed" if is_test else "build_file_changed"
        return _Part(code, f"{path}, which the command runs", weakening.build_step_switched_off)
    if paths.is_test_file(path) or (is_run and weakening.has_assertions(change.old)):
        return test_file
    if change.suffix == ".rs":
        return _inner_tests(change, weakening.rust_tests, weakening.test_switched_off)
    prefix = f"{paths.from_folder(path, rules)}::"
    failed = [each.id.removeprefix(prefix) for each in rules.findings if each.id.startswith(prefix)]
    are_doctests = any("." in name or "test" not in name.lower() for name in failed)
    if are_doctests or "doctest" in " ".join(rules.command):
        return _inner_tests(change, weakening.doctests, weakening.doctest_switched_off)
    return test_file if failed else None


def _inner_tests(
    change: FileChange,
    tests_in: Callable[[str], Iterable[str]],
    switched_off: Callable[[FileChange], str | None],
) -> _Part | None:
    changed = set(tests_in(change.old)) - set(tests_in(change.new))
    what = f"a test inside {change.path}"
    return _Part("test_changed", what, switched_off, " ".join(changed)) if changed else None


def _emptied(change: FileChange) -> str | None:
    """A runner writes a missing snapshot anew, and passes."""
    return "removes" if change.old.strip() and not change.new.strip() else None


def _edits(change: FileChange, part: _Part, severity: Severity) -> Iterator[Concern]:
    """One concern for each place, with its old and new lines."""
    edits = [each for edit in change.edits for each in _line_by_line(edit)]
    if part.within is not None:
        edits = [edit for edit in edits if _is_within(edit, part.within)] or edits
    if severity is Severity.WARN and not paths.is_snapshot(change.path):  # Pass over formatting.
        edits = [edit for edit in edits if _bare(edit.removed) != _bare(edit.added)]
    about = Concern(
        code=part.code, severity=severity, message=f"{_verb(change)} {part.what}", path=change.path
    )
    for edit in edits:
        old, new = ("".join(lines).rstrip("\r\n") or None for lines in (edit.removed, edit.added))
        yield about.replace(line=edit.new_line, before=old, after=new)
    if not edits and severity is Severity.REVIEW:  # Its mode changed, or it is new and empty.
        yield about


def _line_by_line(edit: Edit) -> list[Edit]:
    if len(edit.removed) != len(edit.added):
        return [edit]
    pairs = enumerate(zip(edit.removed, edit.added, strict=True))
    return [Edit(edit.old_line + n, [old], edit.new_line + n, [new]) for n, (old, new) in pairs]


def _is_within(edit: Edit, tests: str) -> bool:
    return any(line.strip() and " ".join(line.split()) in tests for line in edit.removed)


def _bare(lines: list[str]) -> str:
    """Without the layout that lies outside strings, and with one sort of quote."""
    tokens = re.findall(r""""[^"\n]*"|'[^'\n]*'|\S""", "".join(lines))
    return "".join(tokens).replace("'", '"')


def _verb(change: FileChange) -> str:
    return "adds" if change.before is None else "deletes" if change.after is None else "edits"


def _shadows_the_runner(path: str, patch: Patch) -> bool:
    top = path.removesuffix("/__init__.py").removesuffix("/__main__.py").removesuffix(".py")
    is_module = top != path and f"{posixpath.dirname(top)}/__init__.py" not in patch.base.paths()
    name = posixpath.basename(top)
    return (is_module and name in _RUNNERS and _is_top(top, patch.rules)) or name in _C_HEADERS


def _shadows_the_standard_library(change: FileChange, rules: Rules) -> bool:
    name = posixpath.basename(change.path).removesuffix(".py")
    return change.before is None and name in sys.stdlib_module_names and _is_top(change.path, rules)


def _is_top(path: str, rules: Rules) -> bool:
    return posixpath.dirname(path) in ("", "src", rules.folder, f"{rules.folder}/src")
