"""Finds the columns and keys that a proposal gives up, though no value of these rows changes.

These rows lack such a name, or do not take its branch. Other rows will.
"""

from collections.abc import Collection, Iterator

from mendloop_worker.kinds.templates.engine.check.names import TemplateNames
from mendloop_worker.kinds.templates.engine.guards.comparison import TemplateComparison
from mendloop_worker.kinds.templates.engine.syntax.variables import expanded
from mendloop_worker.kinds.templates.engine.values import (
    FieldPath,
    any_index,
    enclosing_list,
    has_word,
)


def abandoned_names(
    both: TemplateComparison, changed: Collection[FieldPath], *, drops_fields: bool
) -> Iterator[tuple[str, FieldPath]]:
    """Each with a field that it fed. Other guards judge the fields that have `changed`."""
    settled = {enclosing_list(any_index(path)) for path in changed}
    for name in _no_longer_read(both):
        paths = [
            enclosing_list(slot.path)
            for slot in both.old_outline.slots
            if any(has_word(expanded(tag.body, tag.scope), name) for tag in slot.tags)
        ]
        if not paths and not drops_fields:
            yield name, ()
        elif lost := [at for at in paths if at not in settled and not _is_needless(both, at)]:
            yield name, lost[0]


def _no_longer_read(both: TemplateComparison) -> Iterator[str]:
    if not both.author:
        return
    old, new = both.author.render.names, both.proposal.render.names
    code = " ".join(tag.body for tag in both.proposal.render.outline.tags if tag.kind != "#")
    kept, mistakes = _names_in(new), {"null", *both.misspelt}
    for name in _names_in(old):
        is_kept = name in kept or old.columns.get(name) in new.columns.values()
        if is_kept or name in mistakes or has_word(code, name):
            continue
        if not (both.in_hint(name) or both.is_reported_undefined(name)):
            yield name


def _names_in(names: TemplateNames) -> dict[str, None]:
    return dict.fromkeys([*names.columns, *names.unknown, *(read.key for read in names.keys_read)])


def _is_needless(both: TemplateComparison, path: FieldPath) -> bool:
    """Whether the schema forbids the field, or what holds it is now written whole."""
    slots = {slot.path for slot in both.proposal.render.outline.slots}
    for depth, key in enumerate(path):
        holder = path[:depth]
        is_closed = both.schema.rules_at(holder).get("additionalProperties") is False
        if holder in slots or (is_closed and key not in both.schema.keys_at(holder)):
            return True
    return False
