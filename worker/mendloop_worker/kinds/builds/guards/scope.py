"""How much a patch may change, and what sort of file."""

from collections.abc import Iterator, Sequence

from mendloop_worker.kinds.builds.guards.patch import FileChange, Objection, Rules, Tree

_SYMLINK, _GITLINK = 0o120000, 0o160000


def scope(changes: Sequence[FileChange], rules: Rules, base: Tree) -> Iterator[Objection]:
    for change in changes:
        modes = (change.mode_before, change.mode_after)
        if _SYMLINK in modes:
            yield Objection(f"changes the symlink {change.path}")
        if _GITLINK in modes or change.path.startswith(tuple(f"{s}/" for s in rules.submodules)):
            yield Objection(f"changes {change.path}, which belongs to another repository")
        if b"\0" in (change.after or b"") or b"\0" in (change.before or b""):
            yield Objection(f"changes the binary file {change.path}")
    if rules.by_user:
        return
    if len(changes) > rules.max_files:
        yield Objection(
            f"changes {len(changes)} files, over the limit of {rules.max_files} (--max-files)"
        )
    lines = sum(len(side) for change in changes for side in change.lines)
    if lines > rules.max_lines:
        yield Objection(f"changes {lines} lines, over the limit of {rules.max_lines} (--max-lines)")
    is_a_move = any(change.before is None and change.new.strip() for change in changes)
    for change in changes:
        if change.old.strip() and not change.new.strip():
            accused = any(f.id and change.path.endswith(f.id) for f in rules.findings)
            yield Objection(f"removes all of {change.path}", is_clear=accused and not is_a_move)
