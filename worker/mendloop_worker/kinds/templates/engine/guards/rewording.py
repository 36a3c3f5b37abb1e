"""Compares two templates by their text, where the author's gives no payload to compare with.

A repair may add to an expression, and change how a value is made to fit. Whatever else it loses or
reorders may be the author's meaning.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from mendloop_core.caching import cached_property
from mendloop_worker.kinds.templates.engine.guards.comparison import TemplateComparison
from mendloop_worker.kinds.templates.engine.syntax.branching import branches_around
from mendloop_worker.kinds.templates.engine.syntax.outline import JsonNode, Outline
from mendloop_worker.kinds.templates.engine.syntax.tags import edited, references_in
from mendloop_worker.kinds.templates.engine.syntax.terms import (
    all_text_of,
    expressions_in,
    fixed_text_of,
    terms_of,
    words_and_signs,
)
from mendloop_worker.kinds.templates.engine.values import FieldPath, any_index, field_name, has_word

_PLAIN = ("", "if", "elif", "else", "endif", "for", "endfor")
"""With a variable, a macro or an include, a field's value can change while its text stays."""
_TO_JSON = re.compile(r"\s?\|\s*tojson$")
_KEYWORDS = {"if", "elif", "else", "endif", "not", "and", "or", "in", "true", "false", "none"}


class _Fields:
    """A template's values, by the field that each is for."""

    def __init__(self, outline: Outline) -> None:
        self.outline = outline
        self.slots: dict[FieldPath, list[JsonNode]] = {}
        for slot in outline.slots:
            self.slots.setdefault(any_index(slot.path), []).append(slot)

    def at(self, path: FieldPath) -> list[JsonNode]:
        return self.slots.get(path, [])

    def texts(self, path: FieldPath) -> list[str]:
        return [self.outline.source[slot.start : slot.end] for slot in self.at(path)]

    def names(self, path: FieldPath) -> set[str]:
        bodies = (tag.body for slot in self.at(path) for tag in slot.tags)
        return {steps[0] for body in bodies for steps, _, _ in references_in(body)}

    def conditions(self, path: FieldPath) -> set[tuple[str, bool]]:
        """Each `if` that the field stands in, and whether in its `else`."""
        around = (b for slot in self.at(path) for b in branches_around(self.outline, slot.start))
        return {(b[0].body, b[-1].keyword == "else") for b in around if b[0].keyword == "if"}


class Rewording:
    def __init__(self, both: TemplateComparison) -> None:
        self._both, self._table = both, both.proposal.table
        self._old, self._new = _Fields(both.old_outline), _Fields(both.proposal.render.outline)
        nested = (name for each in self._table.columns for name in self._table.columns_within(each))
        self._columns = {*self._table.columns, *map(self._table.key_of, nested)}

    def changes(self) -> Iterator[tuple[str, FieldPath | None]]:
        """What the proposal does to the author's meaning, and to which field if that is known."""
        moved = dict(self._other_columns())
        for path, (old, new) in moved.items():
            if not self._both.hint_names(new):
                yield f"takes {field_name(path)} from the column {new}, and not from {old}", path
        for path, new in self._added_columns():
            if path not in moved and not self._both.in_hint(new):
                yield f"makes {field_name(path)} depend on the column {new} too", path
        for text, at in [*self._lost_expressions(), *self._lost_text()]:
            if at not in moved and not self._has_hinted_column(at, text):
                said = f"does not keep `{text}`, and the original gives no payload to compare with"
                yield said, at
        for path, condition in self._moved_blocks():
            yield f"changes whether {field_name(path)} depends on `{condition}`", path

    def untouched_fields(self) -> set[FieldPath]:
        """The author's own, whatever they compute: their text is unchanged, and so is all logic."""
        old, new = self._old, self._new
        is_plain = all(tag.keyword in _PLAIN for tag in new.outline.tags)
        if not is_plain or _logic_of(old.outline) != _logic_of(new.outline):
            return set()
        return {path for path in new.slots if new.texts(path) == old.texts(path)}

    def _other_columns(self) -> Iterator[tuple[FieldPath, tuple[str, str]]]:
        """Each field that names none of its old columns, with one of those and a new one."""
        for path in self._old.slots:
            old = self._old.names(path) & set(self._table.columns)
            new = self._both.new_sources.get(path, [])
            written = self._new.names(path).union(*map(self._table.steps_to, new))
            if old and new and old.isdisjoint(written):
                yield path, (min(old), new[0])

    def _added_columns(self) -> Iterator[tuple[FieldPath, str]]:
        """Where the author named something that is no column, a new one may be its correction."""
        placed = {tag.start for slot in self._old.outline.slots for tag in slot.tags}
        astray = [t.body for t in self._old.outline.tags if t.prints and t.start not in placed]
        for path in self._old.slots:
            names = self._old.names(path)
            if names and all(n in self._columns or n.casefold() in _KEYWORDS for n in names):
                tags = (tag for slot in self._new.at(path) for tag in slot.tags)
                terms = {term for tag in tags for term in terms_of(tag, self._columns)}
                old = " ".join([*self._old.texts(path), *astray])
                if added := [name for name in terms & self._columns if not has_word(old, name)]:
                    yield path, min(added)

    def _lost_expressions(self) -> Iterator[tuple[str, FieldPath | None]]:
        """It goes by the nearest key, since broken JSON may have no outline."""
        new = list(expressions_in(self._new.outline, self._columns))
        by_key: dict[str | None, list[str]] = defaultdict(list)
        for each in new:
            by_key[each.key] += each.terms
        left = {key: iter(terms) for key, terms in by_key.items() if key}
        for key, text, terms in expressions_in(self._old.outline, self._columns):
            places = [left[key]] if key in left else [iter(each.terms) for each in new]
            if terms and not any(_are_in(place, terms) for place in places):
                yield text, _field_at(key, self._new.outline)

    def _lost_text(self) -> Iterator[tuple[str, FieldPath]]:
        """A constant, or what stands beside a tag. The schema or the hint may give another."""
        for path, slots in self._old.slots.items():
            new = self._new.at(path)
            is_hinted = new and all(not s.tags and self._both.in_hint(s.parts) for s in new)
            is_given = is_hinted or len(self._both.schema.only_values(path)) == 1
            if not (is_given or self._keeps_text(slots, new)):
                yield ", ".join(self._old.texts(path)), path

    def _keeps_text(self, old: list[JsonNode], new: list[JsonNode]) -> bool:
        texts, has_tags = list(map(fixed_text_of, old)), any(slot.tags for slot in [*old, *new])
        is_regrouped = not new or self._new.slots.keys() - self._old.slots.keys()
        if len(old) != len(new) and is_regrouped:  # Another key, or others' values by broken JSON.
            is_left_out = not (new or has_tags)
            return is_left_out or all(_are_in(iter(self._all_text), text) for text in texts)
        if not has_tags:
            return texts == list(map(fixed_text_of, new))
        left = (each for slot in new for each in all_text_of(slot, self._columns))
        return all(_are_in(left, text) for text in texts)

    @cached_property
    def _all_text(self) -> list[str]:
        return words_and_signs(self._new.outline.source)

    def _moved_blocks(self) -> Iterator[tuple[FieldPath, str]]:
        """Fields that enter or leave an `if`, where the author had said where each one ends."""
        old, new = (_statements(fields.outline) for fields in (self._old, self._new))
        kept = {body for body in old if body.startswith("if") and old[body] == new[body]}
        opened = sum(tag.keyword == "if" for tag in self._old.outline.tags)
        for path in self._old.slots if kept and opened <= old["endif"] else ():
            differing = self._old.conditions(path) ^ self._new.conditions(path)
            has_same_values = len(self._old.at(path)) == len(self._new.at(path))
            if has_same_values and (bodies := kept & {body for body, _ in differing}):
                yield path, min(bodies)

    def _has_hinted_column(self, path: FieldPath | None, old_text: str) -> bool:
        """Whether the hint names a column that the field now takes in place of another."""
        old = " ".join([old_text, *self._old.texts(path or ())])
        new = " ".join(self._new.texts(path or ()))
        keys = map(self._table.key_of, self._both.new_sources.get(path or (), []))
        is_hinted = any(self._both.in_hint(key) for key in keys if not has_word(old, key))
        return is_hinted and any(has_word(old, c) and not has_word(new, c) for c in self._columns)


def _statements(outline: Outline) -> Counter[str]:
    return Counter(tag.body for tag in outline.tags if tag.keyword)


def _logic_of(outline: Outline) -> list[str]:
    """All of a template but its punctuation, comments, ends of blocks and uses of `tojson`."""
    tags = (tag for tag in outline.tags if tag.kind != "#" and not tag.keyword.startswith("end"))
    between = edited(outline.source, ((tag.start, tag.end, " ") for tag in outline.tags))
    bodies = (_TO_JSON.sub("", tag.body) if tag.prints else tag.body for tag in tags)
    return [*bodies, *re.findall(r"\w+", between)]


def _are_in(place: Iterator[str], terms: Iterable[str]) -> bool:
    """Whether they are all there in this order. It uses up `place` as far as the last of them."""
    return all(term in place for term in terms)


def _field_at(key: str | None, outline: Outline) -> FieldPath | None:
    paths = (any_index(each.path) for each in outline.printed)
    return next((at for at in paths if key in [str(step).casefold() for step in at[-2:]]), None)
