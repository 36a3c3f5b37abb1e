"""Compares two templates by their text, where the author's gives no payload to compare with.

A repair may add to an expression, and change its filters. What it loses of the columns, constants
and operators, or of their order, may be the author's meaning.
"""

import re
from collections import defaultdict
from collections.abc import Iterator

from mendloop_worker.kinds.templates.engine.guards.comparison import TemplateComparison
from mendloop_worker.kinds.templates.engine.syntax.outline import Outline
from mendloop_worker.kinds.templates.engine.syntax.tags import edited, references_in
from mendloop_worker.kinds.templates.engine.syntax.terms import expressions_in
from mendloop_worker.kinds.templates.engine.values import FieldPath, any_index, field_name

_PLAIN = ("", "if", "elif", "else", "endif", "for", "endfor")
"""With a variable, a macro or an include, a field's value can change while its text stays."""
_TO_JSON = re.compile(r"\s?\|\s*tojson$")


def rewordings(both: TemplateComparison) -> Iterator[tuple[str, FieldPath | None]]:
    """What the proposal does to the author's meaning, and to which field if that is known."""
    moved = dict(_other_columns(both))
    for path, (old, new) in moved.items():
        if not both.hint_names(new):
            yield f"takes {field_name(path)} from the column {new}, and not from {old}", path
    for text, at in _lost_expressions(both):
        if at not in moved:
            yield f"does not keep `{text}`, and the original gives no payload to compare with", at


def untouched_fields(both: TemplateComparison) -> set[FieldPath]:
    """The author's own, whatever they compute: their text is unchanged, and so is all logic."""
    if both.author_renders:
        return set()
    old, new = both.old_outline, both.proposal.render.outline
    if _logic_of(old) != _logic_of(new) or any(tag.keyword not in _PLAIN for tag in new.tags):
        return set()
    before = _texts_by_field(old)
    return {path for path, texts in _texts_by_field(new).items() if texts == before.get(path)}


def lost_constants(both: TemplateComparison) -> Iterator[FieldPath]:
    """The fields with a fixed value, of which the proposal has neither the key nor the value."""
    source = both.proposal.render.outline.source
    for slot in both.old_outline.slots:
        value = both.original[slot.start : slot.end]
        if slot.path and not (slot.tags or value in source or f'"{slot.path[-1]}"' in source):
            yield slot.path


def _logic_of(outline: Outline) -> list[str]:
    """All of a template but its punctuation, comments, ends of blocks and uses of `tojson`."""
    tags = (tag for tag in outline.tags if tag.kind != "#" and not tag.keyword.startswith("end"))
    between = edited(outline.source, ((tag.start, tag.end, " ") for tag in outline.tags))
    bodies = (_TO_JSON.sub("", tag.body) if tag.prints else tag.body for tag in tags)
    return [*bodies, *re.findall(r"\w+", between)]


def _texts_by_field(outline: Outline) -> dict[FieldPath, list[str]]:
    found = defaultdict(list)
    for slot in outline.slots:
        found[any_index(slot.path)].append(outline.source[slot.start : slot.end])
    return found


def _other_columns(both: TemplateComparison) -> Iterator[tuple[FieldPath, tuple[str, str]]]:
    """Each field that names none of its old columns, with one of those and a new one."""
    table, written = both.proposal.table, _names_by_field(both.proposal.render.outline)
    for path, names in _names_by_field(both.old_outline).items():
        old, new = names & set(table.columns), both.new_sources.get(path, [])
        if old and new and old.isdisjoint(written[path].union(*map(table.steps_to, new))):
            yield path, (min(old), new[0])


def _names_by_field(outline: Outline) -> defaultdict[FieldPath, set[str]]:
    found: defaultdict[FieldPath, set[str]] = defaultdict(set)
    for slot in outline.slots:
        references = (each for tag in slot.tags for each in references_in(tag.body))
        found[any_index(slot.path)].update(steps[0] for steps, _, _ in references)
    return found


def _lost_expressions(both: TemplateComparison) -> Iterator[tuple[str, FieldPath | None]]:
    """It goes by the nearest key, since broken JSON may have no outline."""
    table, outline = both.proposal.table, both.proposal.render.outline
    nested = (name for column in table.columns for name in table.columns_within(column))
    columns = {*table.columns, *map(table.key_of, nested)}
    new = list(expressions_in(outline, columns))
    by_key: dict[str | None, list[str]] = defaultdict(list)
    for each in new:
        by_key[each.key] += each.terms
    left = {key: iter(terms) for key, terms in by_key.items() if key}
    for key, text, terms in expressions_in(both.old_outline, columns):
        places = [left[key]] if key in left else [iter(each.terms) for each in new]
        if terms and not any(all(term in place for term in terms) for place in places):
            yield text, _field_at(key, outline)


def _field_at(key: str | None, outline: Outline) -> FieldPath | None:
    paths = (any_index(each.path) for each in outline.printed)
    return next((at for at in paths if key in [str(step).casefold() for step in at[-2:]]), None)
