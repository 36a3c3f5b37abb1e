"""How much a patch may change, and what sort of file."""

from collections.abc import Iterator

from mendloop_core.concerns import Concern, refusal
from mendloop_worker.kinds.builds.guards.patch import Patch, suspicion

_SYMLINK, _GITLINK = 0o120000, 0o160000


def over_the_limits(patch: Patch) -> Iterator[Concern]:
    rules, files = patch.rules, len(patch.changes)
    if rules.by_user:
        return
    if files > rules.max_files:
        limit = f"over the limit of {rules.max_files} (--max-files)"
        yield refusal("too_large", f"changes {files} files, {limit}")
        return
    edits = (edit for change in patch.changes for edit in change.edits)
    lines = sum(len(edit.removed) + len(edit.added) for edit in edits)
    if lines > rules.max_lines:
        limit = f"over the limit of {rules.max_lines} (--max-lines)"
        yield refusal("too_large", f"changes {lines} lines, {limit}")


def file_types(patch: Patch) -> Iterator[Concern]:
    submodules = tuple(f"{each}/" for each in patch.rules.submodules)
    for change in patch.changes:
        path, modes = change.path, (change.mode_before, change.mode_after)
        if _SYMLINK in modes:
            yield refusal("symlink", f"changes the symlink {path}", path)
        if _GITLINK in modes or path.startswith(submodules):
            yield refusal("submodule", f"changes {path}, which belongs to another repository", path)
        if b"\0" in (change.after or b"") or b"\0" in (change.before or b""):
            yield refusal("binary_file", f"changes the binary file {path}", path)


def emptied_files(patch: Patch) -> Iterator[Concern]:
    if patch.rules.by_user:
        return
    is_a_move = any(change.before is None and change.new.strip() for change in patch.changes)
    for change in patch.changes:
        if change.old.strip() and not change.new.strip():
            accused = any(f.id and change.path.endswith(f.id) for f in patch.rules.findings)
            said = f"removes all of {change.path}"
            yield suspicion("file_emptied", said, change.path, is_clear=accused and not is_a_move)
