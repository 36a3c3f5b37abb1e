"""Finds the fields that a proposal loses or misplaces, of a template that gives no payload."""

from collections.abc import Iterator

from mendloop_worker.kinds.templates.engine.guards.comparison import TemplateComparison
from mendloop_worker.kinds.templates.engine.values import FieldPath, field_name


def lost_fields(both: TemplateComparison) -> Iterator[tuple[str, FieldPath]]:
    """Each that the schema would have taken as its author wrote it, and what became of it."""
    paths = [*(node.path for node in both.proposal.render.outline.nodes), *both.new_sources]
    written = {path[: n + 1] for path in paths for n in range(len(path))}
    known = (node.path for node in both.old_outline.nodes if _is_known(both, node.path))
    constants = (path for path in _lost_constants(both) if not is_forbidden(both, path))
    for path in dict.fromkeys([*known, *constants]):
        if path not in written:
            yield f"leaves out {field_name(path)}", path
    if both.old_outline.is_closed:
        return
    # A missing bracket can be closed too late.
    for path in dict.fromkeys(path for path in paths if not _is_known(both, path)):
        above = ((*path[:n], path[-1]) for n in range(len(path) - 1))
        if meant := next((at for at in above if _is_known(both, at) and at not in written), None):
            yield f"writes {field_name(path)}, where the schema has {field_name(meant)}", path


def forbidden_constants(both: TemplateComparison) -> Iterator[FieldPath]:
    """Those that the proposal leaves out, as it must."""
    return (path for path in _lost_constants(both) if is_forbidden(both, path))


def _lost_constants(both: TemplateComparison) -> Iterator[FieldPath]:
    """The fields with a fixed value, of which the proposal has neither key nor value."""
    source = both.proposal.render.outline.source
    for slot in both.old_outline.slots:
        value = both.original[slot.start : slot.end]
        if slot.path and not (slot.tags or value in source or f'"{slot.path[-1]}"' in source):
            yield slot.path


def _is_known(both: TemplateComparison, path: FieldPath) -> bool:
    return bool(path) and path[-1] in both.schema.keys_at(path[:-1])


def is_forbidden(both: TemplateComparison, path: FieldPath) -> bool:
    unknown = (path[:n] for n in range(len(path)) if not _is_known(both, path[: n + 1]))
    return any(both.schema.rules_at(at).get("additionalProperties") is False for at in unknown)
