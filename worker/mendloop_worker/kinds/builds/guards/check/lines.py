"""Shows an edit to a person: one concern for each place, with its old and new lines."""

from collections.abc import Callable, Iterator

from mendloop_core.concerns import Concern, Severity
from mendloop_worker.kinds.builds.guards.patch import Edit, FileChange


def concerns_by_line(
    change: FileChange,
    code: str,
    what: str,
    severity: Severity,
    matters: Callable[[Edit], object] = bool,
) -> Iterator[Concern]:
    """If no edit `matters`, all are shown."""
    edits = [each for edit in change.edits for each in _line_by_line(edit)]
    message = f"{verb_for(change)} {what}"
    about = Concern(code=code, severity=severity, message=message, path=change.path)
    for edit in list(filter(matters, edits)) or edits:
        old, new = ("".join(lines).rstrip("\r\n") or None for lines in (edit.removed, edit.added))
        yield about.replace(line=edit.new_line, before=old, after=new)
    if not edits:  # Its mode changed, or it is new and empty.
        yield about


def verb_for(change: FileChange) -> str:
    return "adds" if change.before is None else "deletes" if change.after is None else "edits"


def _line_by_line(edit: Edit) -> list[Edit]:
    if len(edit.removed) != len(edit.added):
        return [edit]
    pairs = enumerate(zip(edit.removed, edit.added, strict=True))
    return [Edit(edit.old_line + n, [old], edit.new_line + n, [new]) for n, (old, new) in pairs]
