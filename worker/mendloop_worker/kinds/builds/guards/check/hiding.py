"""Finds ways of taking tests out of the run that leave the tests themselves as they are.

An inventory shows all of these, and more. They are read from the patch only if nothing is run.
"""

import posixpath
import re
from collections.abc import Iterator

from mendloop_worker.kinds.builds.guards import paths
from mendloop_worker.kinds.builds.guards.parsed import ParsedPatch
from mendloop_worker.kinds.builds.guards.patch import FileChange
from mendloop_worker.kinds.builds.guards.syntax.roles import Role

_BUILD_CONSTRAINT = re.compile(r"^//(?:go:build| \+build) ", re.M)


def hidden_tests(patch: ParsedPatch) -> Iterator[tuple[str, str]]:
    """Each file that may hide tests, and what it does."""
    for change in patch.changes:
        path = change.path
        if _is_newly_constrained(change) and path in patch.parts:
            yield path, f"puts a build constraint on the tests in {path}"
        elif _splits_off_tests(change, patch):
            yield path, f"adds {path}, which takes the tests beside it out of ./..."
        elif old := _collected_as(change, patch):
            yield path, f"moves the tests of {old} to {path}, where a runner may not look"


def _is_newly_constrained(change: FileChange) -> bool:
    was_open = change.before and not _BUILD_CONSTRAINT.search(change.old)
    return bool(was_open and _BUILD_CONSTRAINT.search(change.new))


def _splits_off_tests(change: FileChange, patch: ParsedPatch) -> bool:
    folder, name = posixpath.split(change.path)
    if name != "go.mod" or change.before is not None or not folder:
        return False
    return any(p.startswith(f"{folder}/") and p.endswith("_test.go") for p in patch.base.paths())


def _collected_as(change: FileChange, patch: ParsedPatch) -> str | None:
    """The deleted file, named as runners expect, whose tests a file with no such name now has."""
    revision = patch.revisions.get(change.path)
    if not revision or change.before is not None or _has_a_tests_name(change.path):
        return None
    names = {test.title for test in revision.new.root.find(Role.TEST)}
    for path in (each.path for each in patch.changes if each.after is None):
        old = patch.revisions[path].old.root.find(Role.TEST) if path in patch.revisions else []
        if _has_a_tests_name(path) and any(test.title in names for test in old):
            return path
    return None


def _has_a_tests_name(path: str) -> bool:
    name = posixpath.basename(path)
    return paths.is_test_file(name) or paths.may_be_test_file(name)
