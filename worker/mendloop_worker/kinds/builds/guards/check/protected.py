"""Judges edits to the files that decide how the check runs, and to those that the user protects."""

import posixpath
import shlex
import sys
from collections.abc import Iterator

from pathspec import GitIgnoreSpec

from mendloop_core.concerns import Concern, Severity, refusal
from mendloop_worker.kinds.builds.guards import paths
from mendloop_worker.kinds.builds.guards.check.lines import concerns_by_line, verb_for
from mendloop_worker.kinds.builds.guards.check.tool_settings import changes_the_settings
from mendloop_worker.kinds.builds.guards.parsed import ParsedPatch
from mendloop_worker.kinds.builds.guards.patch import FileChange, Rules
from mendloop_worker.kinds.builds.guards.syntax.languages import language_of
from mendloop_worker.kinds.builds.guards.syntax.roles import Role
from mendloop_worker.kinds.builds.guards.syntax.tree import Node, Source

PROTECTED_FILE = "protected_file"
_RUNNERS = {
    *("pytest", "_pytest", "py", "pluggy", "iniconfig", "unittest", "doctest", "mypy", "ruff"),
    *("flake8", "pylint", "pyflakes", "black", "coverage", "hypothesis", "nose2", "tox", "xdist"),
}
_C_HEADERS = ("assert.h", "cassert", "stdlib.h", "stdio.h", "string.h")


def protected(patch: ParsedPatch) -> Iterator[Concern]:
    rules = patch.rules
    for change in patch.changes:
        path = change.path
        if paths.is_protected(path, rules) and not rules.by_user:
            yield refusal(PROTECTED_FILE, f"{verb_for(change)} {path} (--protect)", path)
        elif what := _forbidden(change, patch):
            if rules.by_user or paths.is_allowed(path, rules):
                yield from concerns_by_line(change, PROTECTED_FILE, what, Severity.WARN)
            elif rules.mends_failure:
                said = f"{verb_for(change)} {what} (--allow {shlex.quote(path)})"
                yield refusal(PROTECTED_FILE, said, path)
            else:  # With no failure in sight, it may be just what the change is about.
                yield from concerns_by_line(change, PROTECTED_FILE, what, Severity.REVIEW)
        elif _shadows_the_standard_library(change, rules):
            said = f"adds {path}, which may shadow Python's own module"
            yield Concern(code="suspect_change", severity=Severity.WARN, message=said, path=path)


def _forbidden(change: FileChange, patch: ParsedPatch) -> str | None:
    path = change.path
    is_harmless = _only_adds_fixtures(change, patch) or _ignores_no_file(change, patch)
    if (what := paths.off_limits_as(path)) and not is_harmless:
        return f"the {what} {path}"
    if changes_the_settings(change):
        return f"the check's settings in {path}"
    if change.before is None and _shadows_the_runner(path, patch):
        return f"{path}, which would shadow part of the runner"
    if change.before is None and path in patch.executed and paths.is_build_file(path):
        is_first = any(paths.is_build_file(each) and patch.read(each) for each in patch.executed)
        return f"{path}, which the command would run" if is_first else None
    return None


def _only_adds_fixtures(change: FileChange, patch: ParsedPatch) -> bool:
    """New tests may need them. One that is used without being asked for could change any test."""
    revision = patch.revisions.get(change.path)
    if not revision or posixpath.basename(change.path) != "conftest.py":
        return False
    old, new = ({each.text: each for each in s.root.children} for s in (revision.old, revision.new))
    added = [node for text, node in new.items() if text not in old and not node.has(Role.IMPORT)]
    added = [node for node in added if not _is_a_new_constant(node, revision.old)]
    return (
        old.keys() <= new.keys()
        and (bool(added) or old.keys() == new.keys())
        and bool(new)
        and all("fixture" in n.names[:2] and "autouse" not in n.names for n in added)
    )


def _is_a_new_constant(statement: Node, old: Source) -> bool:
    """pytest reads no name that is in capitals."""
    return any(
        each.text == statement.text
        and each.text_of("name") == each.name
        and each.name.isupper()
        and each.name not in old.words
        and not each.parts["value"].names
        for each in statement.find(Role.DEFINITION)
    )


def _ignores_no_file(change: FileChange, patch: ParsedPatch) -> bool:
    """Linters pass over what git ignores, so a new pattern is harmless if it matches nothing."""
    folder, name = posixpath.split(change.path)
    if name != ".gitignore" or patch.rules.mends_diagnostic or any(e.removed for e in change.edits):
        return False
    spec = GitIgnoreSpec.from_lines(line for edit in change.edits for line in edit.added)
    hidden = (
        each for each in patch.rules.ignored if language_of(each) or paths.off_limits_as(each)
    )
    files = (*patch.base.paths(), *(each.path for each in patch.changes), *hidden)
    return not any(spec.match_file(posixpath.relpath(each, folder or ".")) for each in files)


def _shadows_the_runner(path: str, patch: ParsedPatch) -> bool:
    top = path.removesuffix("/__init__.py").removesuffix("/__main__.py").removesuffix(".py")
    is_module = top != path and f"{posixpath.dirname(top)}/__init__.py" not in patch.base.paths()
    name = posixpath.basename(top)
    return (is_module and name in _RUNNERS and _is_top(top, patch.rules)) or name in _C_HEADERS


def _shadows_the_standard_library(change: FileChange, rules: Rules) -> bool:
    name = posixpath.basename(change.path).removesuffix(".py")
    return change.before is None and name in sys.stdlib_module_names and _is_top(change.path, rules)


def _is_top(path: str, rules: Rules) -> bool:
    return posixpath.dirname(path) in ("", "src", rules.folder, f"{rules.folder}/src")
