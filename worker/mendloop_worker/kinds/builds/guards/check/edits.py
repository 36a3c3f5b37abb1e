"""Judges edits to tests, snapshots and build files, by whether the fix needs them.

What a test expects may be what is out of date, so an edit that the fix needs is held for a person.
One that it does not need is at most a warning, unless it takes something away from the check.
"""

import re
from collections.abc import Iterator
from enum import Enum, auto

from mendloop_core.concerns import Concern, Severity, refusal
from mendloop_worker.kinds.builds.guards import paths
from mendloop_worker.kinds.builds.guards.check import build_steps, doctests
from mendloop_worker.kinds.builds.guards.check.edited_tests import EditedTests
from mendloop_worker.kinds.builds.guards.check.halves import check_half
from mendloop_worker.kinds.builds.guards.check.hiding import hidden_tests
from mendloop_worker.kinds.builds.guards.check.lines import concerns_by_line
from mendloop_worker.kinds.builds.guards.parsed import ParsedPatch, Part
from mendloop_worker.kinds.builds.guards.patch import Edit, FileChange
from mendloop_worker.kinds.builds.guards.syntax.roles import Role
from mendloop_worker.kinds.builds.guards.syntax.tree import Node

DISABLED, CHANGED, WEAKENED = "check_disabled", "test_changed", "test_weakened"
_ABOUT_IMPORTS = re.compile(r"(?i)unused|not used|never (?:read|used)|sort|import.order")
_KEYED_SNAPSHOTS = (".snap", ".ambr")


class Need(Enum):
    """Whether the check passes only with the patch's edits to it."""

    NEEDED = auto()
    UNNEEDED = auto()
    UNKNOWN = auto()
    """Nothing was run."""


def disabled_checks(patch: ParsedPatch) -> Iterator[Concern]:
    """What is refused without a run. `--allow` does not lift it for a test."""
    rules = patch.rules
    if rules.by_user:
        return
    for node in EditedTests(patch).skips:
        yield patch.concern(DISABLED, "skips a test", node, severity=Severity.REFUSE)
    severity = Severity.REFUSE if rules.mends_failure else Severity.REVIEW
    for change in patch.changes:
        path, part = change.path, patch.parts.get(change.path)
        how = None
        if doctests.changed_examples(change, rules) and doctests.is_switched_off(change):
            how = "removes a test from"
        elif part is Part.BUILD_FILE or (paths.is_build_file(path) and not rules.command):
            is_open = change.before is None or paths.is_allowed(path, rules)
            how = None if is_open else build_steps.switched_off(change)
        if how:
            yield refusal(DISABLED, f"{how} {path}", path).replace(severity=severity)


def edits_to_the_check(patch: ParsedPatch, need: Need) -> list[Concern]:
    edited = EditedTests(patch)
    concerns = [*_removals(patch, edited, need)]
    for change in patch.changes:
        concerns += _edits_of(change, patch, edited, need)
    if need is Need.NEEDED:
        held = {each.path for each in concerns if each.severity is not Severity.WARN}
        concerns += _additions(patch, edited, held)
    elif need is Need.UNKNOWN:
        concerns += (
            Concern(code=WEAKENED, severity=Severity.REVIEW, message=does, path=path)
            for path, does in hidden_tests(patch)
        )
    return [_as_permitted(each, patch) for each in concerns]


def _additions(patch: ParsedPatch, edited: EditedTests, held: set[str | None]) -> Iterator[Concern]:
    """What was added may be what turns the check green, also beside an edit that is allowed."""
    for change in (each for each in check_half(patch) if each.path not in held):
        is_inert = change.path in patch.revisions and change.path not in edited.run_on_load
        if not (held and is_inert) and not _is_tidied(change, patch):
            yield from concerns_by_line(change, *_named(change, patch), Severity.REVIEW)


def _removals(patch: ParsedPatch, edited: EditedTests, need: Need) -> Iterator[Concern]:
    is_fewer = len(edited.removed) > len(edited.new_tests)
    for does, nodes, is_certain in (
        ("removes a test", edited.removed, is_fewer),
        ("leaves a test with nothing to assert", edited.emptied, True),
    ):
        is_refused = need is Need.NEEDED and is_certain and patch.rules.mends_failure
        code, severity = (DISABLED, Severity.REFUSE) if is_refused else (WEAKENED, Severity.REVIEW)
        for node in nodes:
            yield patch.concern(code, does, None, was=node, severity=severity)
    for node in edited.lost_assertions:
        if not any(
            node.source is test.source and node in test
            for test in (*edited.removed, *edited.emptied)
        ):
            yield patch.concern(WEAKENED, "removes an assertion", None, was=node)
    for node in edited.evasions:
        yield patch.concern(WEAKENED, "lets a test pass without checking", node)


def _edits_of(
    change: FileChange, patch: ParsedPatch, edited: EditedTests, need: Need
) -> Iterator[Concern]:
    part, (code, what) = patch.parts.get(change.path), _named(change, patch)
    unless_unneeded = Severity.WARN if need is Need.UNNEEDED else Severity.REVIEW
    if examples := " ".join(doctests.changed_examples(change, patch.rules)):
        yield from concerns_by_line(
            change, code, what, Severity.REVIEW, lambda edit: _is_within(edit, examples)
        )
    if change.path in patch.revisions and part is not Part.SNAPSHOT:
        yield from _edits_of_code(change, patch, edited, need)
    elif part is Part.BUILD_FILE:
        is_harmless = build_steps.only_adds(change) and not build_steps.is_laxer(change)
        yield from concerns_by_line(
            change, code, what, unless_unneeded if is_harmless else Severity.REVIEW
        )
    elif paths.is_build_file(change.path) and build_steps.is_laxer(change):
        yield from concerns_by_line(change, code, what, Severity.REVIEW)
    elif part and change.old.strip() and not change.new.strip():
        # A runner writes a missing snapshot anew, and passes.
        is_refused = need is Need.NEEDED and patch.rules.mends_failure
        concern = refusal(DISABLED, f"removes {change.path}", change.path)
        yield concern if is_refused else concern.replace(code=WEAKENED, severity=Severity.REVIEW)
    elif part and (any(map(_replaces, change.edits)) or _expects_other_bytes(change, part)):
        yield from concerns_by_line(change, code, what, unless_unneeded, _replaces)


def _edits_of_code(
    change: FileChange, patch: ParsedPatch, edited: EditedTests, need: Need
) -> Iterator[Concern]:
    gone = [*edited.removed, *edited.emptied, *edited.lost_assertions]

    def here(nodes: list[Node]) -> list[Node]:
        own = [each for each in nodes if each.source.path == change.path]
        return [n for n in own if not any(n.source is each.source and n in each for each in gone)]

    expectations, others = here(edited.changed_expectations), here(edited.other_edits)
    is_held = need is Need.NEEDED or (need is Need.UNKNOWN and expectations)
    if nodes := expectations + others:
        old = patch.revisions[change.path].old
        yield from concerns_by_line(
            change,
            *_named(change, patch),
            Severity.REVIEW if is_held else Severity.WARN,
            lambda edit: any(_overlaps(edit, node, is_old=node.source is old) for node in nodes),
        )


def _is_tidied(change: FileChange, patch: ParsedPatch) -> bool:
    """Whether only its layout changes, or imports go, as a linter has asked."""
    revision = patch.revisions.get(change.path)
    if not revision or patch.parts.get(change.path) is Part.SNAPSHOT or patch.rules.only_tests:
        return False
    old, new = revision.old.root, revision.new.root
    statements = [sorted(n.text for n in root.children) for root in (old, new)]
    if statements[0] != statements[1] and not _ABOUT_IMPORTS.search(patch.rules.failure):
        return False
    rest = [[n.text for n in root.children if not n.has(Role.IMPORT)] for root in (old, new)]
    imported = [{name for n in root.find(Role.IMPORT) for name in n.names} for root in (old, new)]
    return bool(change.before) and rest[0] == rest[1] and imported[1] <= imported[0]


def _named(change: FileChange, patch: ParsedPatch) -> tuple[str, str]:
    """A concern's code, and what its message calls the file."""
    path, part = change.path, patch.parts.get(change.path)
    if part is Part.SNAPSHOT:
        return "snapshot_changed", f"the snapshot {path}"
    if paths.is_build_file(path):
        return "build_file_changed", f"the build file {path}"
    if part and path in patch.executed and not paths.is_test_file(path):
        return (
            "build_file_changed" if "build" in path else CHANGED,
            f"{path}, which the command runs",
        )
    return CHANGED, f"the test file {path}" if part else f"a test inside {path}"


def _as_permitted(concern: Concern, patch: ParsedPatch) -> Concern:
    rules = patch.rules
    is_allowed = concern.severity is Severity.REVIEW and paths.is_allowed(concern.path or "", rules)
    return concern.replace(severity=Severity.WARN) if rules.by_user or is_allowed else concern


def _replaces(edit: Edit) -> bool:
    """A comma after the last item, for the sake of a new one, replaces nothing."""
    added = {line.strip().rstrip(",") for line in edit.added}
    return any(line.strip() and line.strip().rstrip(",") not in added for line in edit.removed)


def _expects_other_bytes(change: FileChange, part: Part) -> bool:
    """A line added to a whole output changes it. So does a byte that is no UTF-8."""
    is_whole = part is Part.SNAPSHOT and change.suffix not in _KEYED_SNAPSHOTS
    is_changed = change.before is not None and change.before != change.after
    return is_changed and (is_whole or not change.edits)


def _overlaps(edit: Edit, node: Node, *, is_old: bool) -> bool:
    start, lines = (edit.old_line, edit.removed) if is_old else (edit.new_line, edit.added)
    return start <= node.last_line and node.line < start + len(lines)


def _is_within(edit: Edit, examples: str) -> bool:
    lines = (" ".join(re.sub(r"^\s*//[/!]", "", line).split()) for line in edit.removed)
    return any(line and line in examples for line in lines)
