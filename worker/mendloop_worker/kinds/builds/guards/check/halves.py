"""Cuts a patch in two: what it does to the code, and what it does to the check."""

from dataclasses import replace

from mendloop_worker.kinds.builds.guards.parsed import ParsedPatch, inline_tests
from mendloop_worker.kinds.builds.guards.patch import FileChange
from mendloop_worker.kinds.builds.guards.syntax.tree import Source


def code_half(patch: ParsedPatch) -> list[FileChange]:
    """The patch as it would be with the original tests."""
    changes = []
    for change in (each for each in patch.changes if each.path not in patch.parts):
        revision = patch.revisions.get(change.path)
        if revision and change.before and change.after and _has_tests(revision.old, revision.new):
            change = replace(change, after=_with_tests_of(revision.old, revision.new))
        changes.append(change)
    return [each for each in changes if _changes_something(each)]


def check_half(patch: ParsedPatch) -> list[FileChange]:
    """The patch as it would be with the original code."""
    changes = []
    for change in patch.changes:
        revision = patch.revisions.get(change.path)
        if change.path in patch.parts:
            changes.append(change)
        elif revision and change.before and change.after and _has_tests(revision.old, revision.new):
            changes.append(replace(change, after=_with_tests_of(revision.new, revision.old)))
    return [each for each in changes if _changes_something(each)]


def _changes_something(change: FileChange) -> bool:
    return (change.before, change.mode_before) != (change.after, change.mode_after)


def _has_tests(*sources: Source) -> bool:
    return any(map(inline_tests, sources))


def _with_tests_of(donor: Source, code: Source) -> bytes:
    """A file's code, with another version's tests in the places of its own, or at its end."""
    tests = [donor.data[each.start_with_decorators : each.end] for each in inline_tests(donor)]
    pieces, position = [], 0
    for own in inline_tests(code):
        pieces += [code.data[position : own.start_with_decorators], tests.pop(0) if tests else b""]
        position = own.end
    return b"".join([*pieces, code.data[position:], *(b"\n%b\n" % each for each in tests)])
