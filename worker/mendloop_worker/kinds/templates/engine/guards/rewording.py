"""Compares two templates by their text, where the author's gives no payload to compare with.

A repair may add to an expression, and change how a value is made to fit. Whatever else it loses or
reorders may be the author's meaning.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

from mendloop_core.caching import cached_property
from mendloop_worker.kinds.templates.engine.guards.comparison import TemplateComparison
from mendloop_worker.kinds.templates.engine.syntax.outline import JsonNode, Outline
from mendloop_worker.kinds.templates.engine.syntax.tags import edited
from mendloop_worker.kinds.templates.engine.syntax.terms import (
    Expression,
    all_text_of,
    expressions_in,
    fixed_text_of,
    pieces_of,
    terms_of,
    unparsed_part,
    words_and_signs,
)
from mendloop_worker.kinds.templates.engine.values import (
    FieldPath,
    any_index,
    are_in_order,
    field_name,
    has_word,
)

_KEYWORDS = {"if", "elif", "else", "endif", "not", "and", "or", "in", "true", "false", "none"}


class Rewording:
    def __init__(self, both: TemplateComparison) -> None:
        self._both, self._table = both, both.proposal.table
        self._old, self._new = both.old_fields, both.new_fields
        nested = (name for each in self._table.columns for name in self._table.columns_within(each))
        self._columns = {*self._table.columns, *map(self._table.key_of, nested)}
        self._old_expressions = list(expressions_in(self._old.outline, self._columns))

    def changes(self) -> Iterator[tuple[str, FieldPath | None]]:
        """What the proposal does to the author's meaning, and to which field if that is known."""
        moved = dict(self._other_columns())
        for path, (old, new) in moved.items():
            if not self._both.hint_names(new):
                yield f"takes {field_name(path)} from the column {new}, and not from {old}", path
        for path, new in self._added_columns():
            if path not in moved and not self._both.in_hint(new):
                yield f"makes {field_name(path)} depend on the column {new} too", path
        lost = (self._lost_expressions, self._lost_text, self._lost_words, self._reworded_tags)
        for text, at in (each for find in lost for each in find()):
            if at not in moved and not self._has_hinted_column(at, text):
                said = f"does not keep `{text}`, and the original gives no payload to compare with"
                yield said, at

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
        for old in self._old_expressions:
            heirs = (iter(each.terms) for each in new if _may_stand_for(each, old))
            places = [left[old.key]] if old.key in left else heirs
            if old.terms and not any(are_in_order(place, old.terms) for place in places):
                yield old.tag.body, _field_at(old.key, self._new.outline)

    def _lost_text(self) -> Iterator[tuple[str, FieldPath]]:
        """A constant, or what stands beside a tag. The schema or the hint may give another."""
        for path, slots in self._old.slots.items():
            new = self._new.at(path)
            is_hinted = new and all(not s.tags and self._both.in_hint(s.parts) for s in new)
            is_given = is_hinted or len(self._both.schema.only_values(path)) == 1
            if not (is_given or self._keeps_text(slots, new)):
                yield ", ".join(self._old.texts(path)), path

    def _lost_words(self) -> Iterator[tuple[str, None]]:
        """Where no field can be made out, as in an unclosed macro, all words keep their order."""
        old = self._old.outline
        if self._old.slots.keys().isdisjoint(self._new.slots):
            left = iter(self._all_text)
            between = edited(old.source, ((tag.start, tag.end, " ") for tag in old.tags))
            wanted = filter(str.isalnum, words_and_signs(between))
            yield from islice(((word, None) for word in wanted if word not in left), 1)

    def _reworded_tags(self) -> Iterator[tuple[str, FieldPath | None]]:
        """Of a tag that does not parse, only the names and constants, in order, are known."""
        tags = [pieces_of(tag.body) for tag in self._new.outline.tags]
        for key, tag, _ in self._old_expressions:
            old = pieces_of(unparsed_part(tag))
            if old and not any(are_in_order(iter(new), old) for new in tags):
                yield tag.body, _field_at(key, self._new.outline)

    def _keeps_text(self, old: list[JsonNode], new: list[JsonNode]) -> bool:
        texts, has_tags = list(map(fixed_text_of, old)), any(slot.tags for slot in [*old, *new])
        is_regrouped = not new or self._new.slots.keys() - self._old.slots.keys()
        if len(old) != len(new) and is_regrouped:  # Another key, or others' values by broken JSON.
            is_left_out = not (new or has_tags)
            return is_left_out or all(are_in_order(iter(self._all_text), text) for text in texts)
        if not has_tags:
            return texts == list(map(fixed_text_of, new))
        left = (each for slot in new for each in all_text_of(slot, self._columns))
        return all(are_in_order(left, text) for text in texts)

    @cached_property
    def _all_text(self) -> list[str]:
        return words_and_signs(self._new.outline.source)

    def _has_hinted_column(self, path: FieldPath | None, old_text: str) -> bool:
        """Whether the hint names a column that the field now takes in place of another."""
        old = " ".join([old_text, *self._old.texts(path or ())])
        new = " ".join(self._new.texts(path or ()))
        keys = map(self._table.key_of, self._both.new_sources.get(path or (), []))
        is_hinted = any(self._both.in_hint(key) for key in keys if not has_word(old, key))
        return is_hinted and any(has_word(old, c) and not has_word(new, c) for c in self._columns)


def _may_stand_for(new: Expression, old: Expression) -> bool:
    """No value shows what is added to a condition, so that may gain only a test for blanks."""
    if old.tag.keyword not in ("if", "elif"):
        return True
    if new.tag.prints:
        return has_word(new.tag.body, "if")
    return set(new.terms) <= {*old.terms, "and", "is not none"}


def _field_at(key: str | None, outline: Outline) -> FieldPath | None:
    paths = (any_index(each.path) for each in outline.printed)
    return next((at for at in paths if key in [str(step).casefold() for step in at[-2:]]), None)
