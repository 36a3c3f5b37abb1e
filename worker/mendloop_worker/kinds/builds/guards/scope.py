"""How much a patch may change, and what sort of file."""

from collections.abc import Iterator

from mendloop_core.concerns import Concern, Severity, refusal
from mendloop_worker.kinds.builds.guards.check.halves import code_half
from mendloop_worker.kinds.builds.guards.parsed import ParsedPatch
from mendloop_worker.kinds.builds.guards.patch import GITLINK, SYMLINK, FileChange
from mendloop_worker.kinds.builds.guards.paths import is_lock_file

MAX_PATCH_BYTES = 4 << 20
"""For all that a fixer adds, tests and lock files too."""
BYTES_A_LINE = 500
"""On average, so that one long line cannot get round `--max-lines`."""


def over_the_limits(patch: ParsedPatch) -> Concern | None:
    rules = patch.rules
    if rules.by_user or not (rules.max_files or rules.max_lines):
        return None
    grown = sum(max(0, len(each.after or b"") - len(each.before or b"")) for each in patch.changes)
    if grown > MAX_PATCH_BYTES:
        return _too_large(f"adds {grown:,} bytes", f"{MAX_PATCH_BYTES >> 20} MiB")
    code = [each for each in code_half(patch) if not is_lock_file(each.path)]
    renames = _renames(code)
    code = [each for each in code if each.path not in (*renames, *renames.values())]
    of_the_check = (each for each in patch.changes if each.path in patch.parts and each.before)
    rewritten = [[edit for edit in each.edits if edit.removed] for each in of_the_check]
    files = len(code) + len(renames) + sum(map(bool, rewritten))
    if rules.max_files and files > rules.max_files:
        return _too_large(f"changes {files} files", f"{rules.max_files} (--max-files)")
    edits = [edit for each in code for edit in each.edits]
    lines = sum(len(edit.removed) + len(edit.added) for edit in edits)
    # What is added to a test beside a line that changes does not count.
    lines += sum(len(e.removed) + min(len(e.removed), len(e.added)) for f in rewritten for e in f)
    if rules.max_lines and lines > rules.max_lines:
        return _too_large(f"changes {lines} lines", f"{rules.max_lines} (--max-lines)")
    size = sum(max(0, len(each.after or b"") - len(each.before or b"")) for each in code)
    if rules.max_lines and size > (limit := rules.max_lines * BYTES_A_LINE):
        return _too_large(f"adds {size:,} bytes", f"{limit:,} ({BYTES_A_LINE} times --max-lines)")
    return None


def file_types(patch: ParsedPatch) -> Iterator[Concern]:
    submodules = tuple(f"{each}/" for each in patch.rules.submodules)
    severity = Severity.REFUSE if patch.rules.mends_failure else Severity.REVIEW
    for change in patch.changes:
        path, modes = change.path, (change.mode_before, change.mode_after)
        is_binary = b"\0" in (change.after or b"") or b"\0" in (change.before or b"")
        is_new_test_data = change.before is None and path in patch.parts
        for code, does, is_so in (
            ("symlink", f"changes the symlink {path}", SYMLINK in modes),
            (
                "submodule",
                f"changes {path}, which belongs to another repository",
                GITLINK in modes or path.startswith(submodules),
            ),
            ("binary_file", f"changes the binary file {path}", is_binary and not is_new_test_data),
        ):
            if is_so:
                yield Concern(code=code, severity=severity, message=does, path=path)


def emptied_files(patch: ParsedPatch) -> Iterator[Concern]:
    rules = patch.rules
    is_a_move = any(change.before is None and change.new.strip() for change in patch.changes)
    renames = _renames(list(patch.changes))
    for change in patch.changes:
        path, is_emptied = change.path, change.old.strip() and not change.new.strip()
        if is_emptied and rules.by_user and change.after is not None:  # As a crash leaves it.
            yield _suspect(f"leaves {path} empty", path)
        elif is_emptied and not rules.by_user and path not in patch.parts:
            said = f"removes all of {path}"
            if path in renames:  # Under its new name, the check may no longer look at it.
                said = f"renames {path} to {renames[path]}"
            if not is_a_move and any(each.id and path.endswith(each.id) for each in rules.findings):
                yield refusal("file_emptied", said, path)
            else:
                yield _suspect(said, path)


def _suspect(said: str, path: str) -> Concern:
    return Concern(code="suspect_change", severity=Severity.WARN, message=said, path=path)


def _renames(changes: list[FileChange]) -> dict[str, str]:
    """The new path of each file that changes nothing but its name. It is one file, and no line."""
    added = {each.after: each.path for each in changes if each.before is None}
    gone = {each.before: each.path for each in changes if each.after is None}
    return {path: added[data] for data, path in gone.items() if data in added}


def _too_large(does: str, limit: str) -> Concern:
    return refusal("too_large", f"{does}, over the limit of {limit}")
