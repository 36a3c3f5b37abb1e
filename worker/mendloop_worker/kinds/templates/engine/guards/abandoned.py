"""Finds the columns and keys that a proposal gives up, though no value of these rows changes.

These rows lack such a name, or do not take its branch. Other rows will.
"""

import re
from collections.abc import Collection, Iterator

from mendloop_worker.kinds.templates.engine.check.names import TemplateNames
from mendloop_worker.kinds.templates.engine.guards.comparison import TemplateComparison
from mendloop_worker.kinds.templates.engine.guards.lost_fields import is_forbidden
from mendloop_worker.kinds.templates.engine.syntax.variables import expanded
from mendloop_worker.kinds.templates.engine.values import (
    FieldPath,
    any_index,
    enclosing_list,
    has_word,
)

_KEY_OF_A_LITERAL = re.compile(r"""(["'])\w+\1\s*:""")


def abandoned_names(
    both: TemplateComparison, changed: Collection[FieldPath], *, drops_fields: bool
) -> Iterator[tuple[str, FieldPath]]:
    """Each with a field that it fed. Other guards judge the fields that have `changed`."""
    settled = {enclosing_list(any_index(path)) for path in changed}
    for name in _no_longer_read(both):
        fields = {
            enclosing_list(slot.path): code
            for slot in both.old_outline.slots
            for tag in slot.tags
            if has_word(code := expanded(tag.body, tag.scope), name)
        }
        lost = [
            at
            for at, code in fields.items()
            if _leaves_its_default(both, code) or not (at in settled or _is_needless(both, at))
        ]
        if lost or not (fields or drops_fields):
            yield name, lost[0] if lost else ()


def _no_longer_read(both: TemplateComparison) -> Iterator[str]:
    if not both.author:
        return
    old, new = both.author.render.names, both.proposal.render.names
    tags = (tag.body for tag in both.proposal.render.outline.tags if tag.kind != "#")
    code = _KEY_OF_A_LITERAL.sub("", " ".join(tags))
    kept, mistakes = _names_in(new), {"null", *both.misspelt}
    for name in _names_in(old):
        is_kept = name in kept or old.columns.get(name) in new.columns.values()
        if is_kept or name in mistakes or has_word(code, name):
            continue
        if not (both.in_hint(name) or both.is_reported_undefined(name)):
            yield name


def _names_in(names: TemplateNames) -> dict[str, None]:
    return dict.fromkeys([*names.columns, *names.unknown, *(read.key for read in names.keys_read)])


def _leaves_its_default(both: TemplateComparison, code: str) -> bool:
    """Whether a field under a new key is only a constant from this expression."""
    outline, known = both.proposal.render.outline, {slot.path for slot in both.old_outline.slots}
    new = (slot for slot in outline.slots if slot.path not in known and not slot.tags)
    constants = (outline.source[slot.start : slot.end].strip('"') for slot in new)
    return any(has_word(code, constant) for constant in constants if constant)


def _is_needless(both: TemplateComparison, path: FieldPath) -> bool:
    """Whether the schema forbids the field, or what holds it is now written whole."""
    slots = {slot.path for slot in both.proposal.render.outline.slots}
    return is_forbidden(both, path) or any(path[:n] in slots for n in range(len(path)))
