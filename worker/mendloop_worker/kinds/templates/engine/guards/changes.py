"""Judges each field that differs between the author's payload for a row and the proposal's."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

from mendloop_worker.kinds.templates.domain import FieldType
from mendloop_worker.kinds.templates.engine.check.tracing import altered, fields_of
from mendloop_worker.kinds.templates.engine.field_types import CODE, field_type_at, further_lines
from mendloop_worker.kinds.templates.engine.guards.changed_rows import ChangedRow
from mendloop_worker.kinds.templates.engine.guards.comparison import TemplateComparison
from mendloop_worker.kinds.templates.engine.guards.fidelity import (
    RememberingJudge,
    judge,
    normalises,
)
from mendloop_worker.kinds.templates.engine.guards.judgement import (
    ITEMS_MOVED,
    MEANING_CHANGED,
    NULL_BLANKED,
    OK,
    OTHER_OF_TWO,
    STANDARD_CODE,
    VALID_REFORMATTED,
    Judgement,
    Surroundings,
    ValueChange,
    held,
    refused,
)
from mendloop_worker.kinds.templates.engine.guards.removed_filters import removed_filters
from mendloop_worker.kinds.templates.engine.hooks import traits_of
from mendloop_worker.kinds.templates.engine.values import (
    Cells,
    FieldPath,
    alphanumerics,
    any_index,
    has_digit,
    is_blank,
    is_number,
    shown,
    text_of,
    words,
)

_CUTS = ("value_cut", "text_cut", "address_cut", "valid_value_changed")
_BLANKS: tuple[Any, ...] = (None, "", [], {})
_CORRUPTING = frozenset({"null", "undefined", "zero"})
_ITEM = r"\s*[^\s,;|]+( [^\s,;|]+){0,2}\s*"
_ENUMERATION = re.compile(rf"(?!.*://|.*\d, \d{{4}}$){_ITEM}([,;|]{_ITEM})+[,;|]?(?<!\.)")
"""Short items and their separators, but no URL, no `March 3, 2026` and no `Acme, Inc.`."""
_UNEXPLAINED = ("value_made_up", "valid_value_changed")

UNPROVEN = held("made of its cells and the template's text, with no payload to compare")
"""It may be invented, so only a person vouches for it, and no example."""


@dataclass(frozen=True, slots=True)
class _Field:
    """What is the same for one field in every row."""

    type: FieldType
    is_lines: bool
    is_swapped: bool
    has_further_lines: bool
    old_columns: list[str]
    new_columns: list[str]
    is_given: Callable[[Any], bool]


class FieldJudge:
    def __init__(self, both: TemplateComparison) -> None:
        self._both, self._schema, self._table = both, both.schema, both.proposal.table
        self._unfiltered = {path for _, path in removed_filters(both)}
        self._field = lru_cache(maxsize=4096)(self._field_at)
        self._judge_change = RememberingJudge()
        self.tried_for_default: set[tuple[FieldPath, str]] = set()

    def judge(self, row: ChangedRow, path: FieldPath) -> Judgement:
        """Judge a field whose value differs between the two payloads."""
        before, after = row.before.get(path), row.after.get(path)
        field = self._field(path)
        field_type, is_lines = field.type, field.is_lines
        if row.rivals and row.takes_its_rival(path):
            return OTHER_OF_TWO
        if after in _BLANKS:
            if is_blank(before):
                return self._judge_blank(row, path)
            if field.is_swapped:
                return held("taken from another field's column")
            return self._judge_dropped(row, path)
        if field.is_swapped:
            cells = _joined_cells(self._cells(row, path), field.new_columns)
            judgement = judge(self._change(row, path, field_type, cells))
            return judgement if judgement.is_refusal else held("taken from another field's column")
        if is_lines and self._is_rewrapped(row, path):
            return OK
        if after == [before] and not is_lines and _ENUMERATION.fullmatch(text_of(before)):
            return held("one item, though it may be several")
        are_lists = isinstance(before, list) and isinstance(after, list) and not is_lines
        if are_lists and (of_items := self._judge_items(row, path, field_type)):
            return of_items
        judgement = self._judge_value(row, path, field_type)
        is_known_field = field.old_columns and path not in row.before
        if not judgement.is_refusal and is_known_field and _is_in_a_new_item(row, path):
            return held("in an item that the template left out")
        return judgement

    def _judge_value(self, row: ChangedRow, path: FieldPath, field_type: FieldType) -> Judgement:
        if row.was_valid(path) and not is_blank(row.before.get(path)):
            judgement = self._judge_valid(row, path, field_type)
        elif path in row.still_broken and not is_blank(self.source_of(row, path)):
            return OK  # It is judged once it passes.
        else:
            judgement = self._judge_repaired(row, path, field_type)
        if judgement is OK:
            return OK
        if judgement.code in _CUTS and self._is_split(row, path):
            return held("a part of its cell")
        if judgement.code in _UNEXPLAINED and self._undoes_the_author(row, path, field_type):
            return held("its cell, without what the template did to it")
        if judgement.code in _UNEXPLAINED and self._corrects_a_name(row, path, field_type):
            return held("its cell, in place of a default")
        if row.is_unread and self._may_be_the_authors(row, path, judgement.code):
            return UNPROVEN
        if judgement.is_held and judgement.why == "computed":
            return self._judge_operands(row, path) or judgement
        return judgement

    def source_of(self, row: ChangedRow, path: FieldPath) -> Any:
        """The author's value for a field, or its cells if that is missing or corrupt."""
        if path in row.before and _CORRUPTING.isdisjoint(row.broken.get(path, ())):
            return row.before[path]
        around = self._surroundings(row, path)
        return _joined_cells(self._cells(row, path), around.old_columns or around.new_columns)

    def _field_at(self, path: FieldPath) -> _Field:
        at = any_index(path)
        field_type = field_type_at(self._schema, at)
        return _Field(
            field_type,
            is_lines=bool(traits_of(field_type).wrap),
            is_swapped=at in self._both.swapped,
            has_further_lines=bool(further_lines(self._schema, at)),
            old_columns=self._both.old_sources.get(at, []),
            new_columns=self._both.new_sources.get(at, []),
            is_given=partial(self._both.is_given, at),
        )

    def _surroundings(self, row: ChangedRow, path: FieldPath) -> Surroundings:
        field, cells = self._field(path), self._table.cells_for(row.cells, path)
        old, new = field.old_columns, field.new_columns
        return Surroundings(self._schema, self._table, path, row.after, cells, old, new)

    def _cells(self, row: ChangedRow, path: FieldPath) -> Cells:
        return self._table.cells_for(row.cells, path)

    def _change(
        self, row: ChangedRow, path: FieldPath, field_type: FieldType, source: Any
    ) -> ValueChange:
        field, after = self._field(path), row.after[path]
        is_literal = text_of(after) in self._both.literals and not self._is_computed(row, path)
        may_wrap = field.has_further_lines or isinstance(after, list)
        around, calls = self._surroundings(row, path), row.plugin_calls
        return ValueChange(
            source, after, field_type, around, field.is_given, is_literal, may_wrap, calls
        )

    def _judge_blank(self, row: ChangedRow, path: FieldPath) -> Judgement:
        """A missing key, a null and an empty text are three things."""
        after, rules = row.after.get(path), row.broken.get(path, set())
        if path in row.still_broken:
            return OK
        if after == "" and "undefined" in rules and not self._both.in_hint(path[-1]):
            return refused("value_invented", 'gives "" for a key that the row lacks')
        if after == "" and ("null" in rules or (rules and row.before.get(path, "") is None)):
            return NULL_BLANKED
        if row.before.get(path, "") is not None or not row.was_valid(path):
            return OK
        is_gone = path not in row.after and any(at[:-1] == path[:-1] for at in row.after)
        has_moved = any(v is None and at not in row.before for at, v in row.after.items())
        if after == "" or (is_gone and not has_moved):
            return refused("valid_value_changed", "does not keep a valid null")
        return OK

    def _judge_items(
        self, row: ChangedRow, path: FieldPath, field_type: FieldType
    ) -> Judgement | None:
        """Judge a list item by item. Returns None if the two lists do not pair up."""
        old, new = (
            [(place, item) for place, item in enumerate(fields[path]) if not is_blank(item)]
            for fields in (row.before, row.after)
        )
        if len(old) != len(new):
            once = list(dict.fromkeys(map(repr, row.before[path])))
            is_a_set = (
                "uniqueItems" in row.broken.get(path, ()) and [*map(repr, row.after[path])] == once
            )
            return Judgement("value_changed", "without its repeats") if is_a_set else None
        texts = [[text_of(item) for _, item in items] for items in (old, new)]
        has_moved = [place for place, _ in old] != [place for place, _ in new] or (
            texts[0] != texts[1] and sorted(texts[0]) == sorted(texts[1])
        )
        if has_moved and not self._schema.rules_at(path).get("uniqueItems"):
            return ITEMS_MOVED
        if path in row.still_broken:
            return OK
        whole = self._change(row, path, field_type, None)
        judgements = [
            judge(
                replace(
                    whole,
                    source=before,
                    value=after,
                    surroundings=replace(whole.surroundings, path=(*path, place)),
                    is_literal=isinstance(after, str) and after in self._both.literals,
                )
            )
            for (_, before), (place, after) in zip(old, new, strict=True)
            if before != after
        ]
        worst = max(judgements, key=lambda j: (j.is_refusal, j.is_held, j is not OK), default=OK)
        if worst.code in ("lookup", "plugin_filter") or (row.was_valid(path) and not worst.is_held):
            return None
        return worst

    def _judge_valid(self, row: ChangedRow, path: FieldPath, field_type: FieldType) -> Judgement:
        """A valid value may be respelt, restored from a cut, or corrected by the hint."""
        before, after, around = row.before[path], row.after[path], self._surroundings(row, path)
        if before == after or (isinstance(before, str) and before.strip() == after):
            return OK
        judgement = self._judge_change(self._change(row, path, field_type, before))
        is_by_plugin = any(call.result == after for call in row.plugin_calls)
        if judgement.code == MEANING_CHANGED and not (is_by_plugin or judgement.is_of_marks):
            return judgement
        if judgement is OK:
            is_coded = _is_standard_code(before, after, field_type)
            return STANDARD_CODE if is_coded else VALID_REFORMATTED
        cells = _joined_cells(self._cells(row, path), around.old_columns)
        kept, whole = alphanumerics(before), alphanumerics(cells)
        was_cut = kept != whole and kept in whole
        if (was_cut and normalises(cells, after, field_type, around)) or self._both.in_hint(after):
            return Judgement("value_changed", "corrected")
        why = f"changes the valid value {shown(before)} to {shown(after)}"
        return refused("valid_value_changed", why)

    def _judge_repaired(self, row: ChangedRow, path: FieldPath, field_type: FieldType) -> Judgement:
        """Judge a value in a field that was missing or invalid."""
        after, source = row.after[path], self.source_of(row, path)
        field = self._field(path)
        old, new = field.old_columns, field.new_columns
        if (
            not old
            and is_blank(row.before.get(path))
            and _was_under_another_key(row, after, is_constant=not new)
        ):
            return OK
        change = self._change(row, path, field_type, source)
        if (judgement := self._judge_change(change)) is OK:
            return OK
        # A product equals one of its factors wherever the other is 1, so a number stays held.
        is_other_cell = judgement.is_held and (
            set(old).isdisjoint(new) if old else not is_number(after)
        )
        if judgement.is_refusal or is_other_cell:
            # A new field may take one of its columns, and a hint may name another for an old one.
            for column in (c for c in new if not old or self._both.hint_names(c)):
                cell = self._cells(row, path).get(column)
                if not is_blank(cell) and judge(replace(change, source=cell)) is OK:
                    return Judgement("value_changed", f"taken from {column}") if old else OK
        is_lookup = judgement.code in ("lookup", "plugin_filter")
        if is_lookup and self._is_default(row, path, source, old or new):
            why = f"makes up the default {shown(after)} for {shown(source)}"
            return refused("default_made_up", why)
        return judgement

    def _judge_dropped(self, row: ChangedRow, path: FieldPath) -> Judgement:
        """Judge a value that the author's payload has and the proposal's lacks."""
        before = row.before[path]
        changed = [(at, value) for at, value in row.after.items() if row.before.get(at) != value]
        together = alphanumerics([value for _, value in changed])
        is_foreign = bool(path) and path[-1] not in self._schema.keys_at(path[:-1])
        if is_foreign and any(value == before for _, value in changed):
            return OK  # It has moved to a key that the schema knows.
        columns = set(self._both.old_sources.get(any_index(path), ()))
        added = (
            self._both.new_sources.get(any_index(at), ())
            for at, _ in changed
            if at not in row.before and not is_blank(row.after[at])
        )
        if is_foreign and columns and any(columns == set(each) for each in added):
            return OK  # A new field has taken its columns, and is judged against them.
        if path in row.broken or any(path[:n] in row.broken for n in range(len(path))):
            if alphanumerics(before) in together or any(
                judge(self._change(row, at, field_type_at(self._schema, any_index(at)), before))
                is OK
                for at, _ in changed
            ):
                return OK  # It has moved.
            rules = set().union(*(row.broken.get(path[:n], ()) for n in range(len(path) + 1)))
            if "additionalProperties" in rules:
                return Judgement("field_dropped", "dropped, as the schema has no such field")
            if "null" in rules and is_blank(self.source_of(row, path)):
                return NULL_BLANKED if row.after.get(path) == "" else OK
        is_constant = any_index(path) not in self._both.old_sources
        has_siblings = any(at[: len(path) - 1] == path[:-1] for at in row.after)
        if is_constant and len(path) > 1 and not has_siblings:
            return OK  # It went with an object that held no data.
        return refused("value_dropped", f"drops the value {shown(before)}")

    def _judge_operands(self, row: ChangedRow, path: FieldPath) -> Judgement | None:
        """Refuse arithmetic that takes a blank for zero, unless the hint says that it is."""
        columns = self._both.new_sources.get(any_index(path), [])
        cells = self._cells(row, path)
        blank = [column for column in columns if is_blank(cells.get(column))]
        if not blank or self._both.in_hint(0) or self._both.in_hint("zero"):
            return None
        why = f"computes {shown(row.after[path])} though the column {blank[0]} is blank"
        return refused("value_invented", why)

    def _is_computed(self, row: ChangedRow, path: FieldPath) -> bool:
        """Whether a number follows its cells, and equals one in the template only by chance."""
        if not text_of(row.after[path]).lstrip("-").replace(".", "").isdigit():
            return False
        columns = self._both.new_sources.get(any_index(path), [])
        other = self._table.changed(row.cells, columns, altered)
        value = (fields_of(self._both.proposal.render, other) or {}).get(path)
        cells = (text_of(cell) for column in columns for cell in self._table.values(other, column))
        known = {*self._both.literals, *cells}
        return not is_blank(value) and text_of(value) not in known

    def _undoes_the_author(self, row: ChangedRow, path: FieldPath, field_type: FieldType) -> bool:
        """Whether the value is true to the cell that the author's template had reworked."""
        if row.was_valid(path) and any_index(path) not in self._unfiltered:
            return False
        return self._is_true_to(self._field(path).old_columns, row, path, field_type)

    def _corrects_a_name(self, row: ChangedRow, path: FieldPath, field_type: FieldType) -> bool:
        """Whether the value is true to a cell that the author's misspelt name did not reach."""
        is_misspelt = any_index(path) in self._both.misspelt_fields
        return is_misspelt and self._is_true_to(
            self._field(path).new_columns, row, path, field_type
        )

    def _is_true_to(
        self, columns: list[str], row: ChangedRow, path: FieldPath, field_type: FieldType
    ) -> bool:
        cell = _joined_cells(self._cells(row, path), columns)
        return not is_blank(cell) and judge(self._change(row, path, field_type, cell)) is OK

    def _may_be_the_authors(self, row: ChangedRow, path: FieldPath, code: str) -> bool:
        """Whether a refused value may be what the template would have given, had it parsed."""
        value = row.after[path]
        is_respelt = code == "value_invented" and isinstance(value, int | float)
        if not (is_respelt or code in ("value_made_up", "number_changed", "email_rewritten")):
            return False
        # Any condition gives a boolean, with no word for it in the text.
        return isinstance(value, bool) or self._both.is_made_of_its_own(value, row.cells)

    def _is_split(self, row: ChangedRow, path: FieldPath) -> bool:
        """Whether the fields that now share this one's columns hold all the rest of its source."""
        sources = self._both.new_sources
        columns = set(sources.get(any_index(path), ()))
        parts = [
            value
            for at, value in row.after.items()
            if row.before.get(at) != value and columns & set(sources.get(any_index(at), ()))
        ]
        if len(parts) < 2:
            return False
        source, kept = self.source_of(row, path), alphanumerics(parts)
        is_part = alphanumerics(row.after[path]) in alphanumerics(source)
        # A short word, such as "ext", may be only what separated the parts.
        needed = re.findall(r"\d+|[^\W\d]{4,}", " ".join(words(source)))
        return is_part and all(word in kept for word in needed)

    def _is_rewrapped(self, row: ChangedRow, path: FieldPath) -> bool:
        """Whether the field is one of several lines that together hold the same text as before."""
        for first in row.broken:
            further = further_lines(self._schema, first)
            if not further or first[:-1] != path[:-1] or first not in row.before:
                continue
            lines = [first, *((*path[:-1], key) for key in further)]
            before, after = ([fields.get(at) for at in lines] for fields in (row.before, row.after))
            if path in lines and alphanumerics(before) == alphanumerics(after):
                return True
        return False

    def _is_default(
        self, row: ChangedRow, path: FieldPath, source: Any, columns: list[str]
    ) -> bool:
        """Whether the proposal gives the same value when the cells hold something unknown."""
        value, at = row.after[path], any_index(path)
        key = (at, repr(source))
        if key in self.tried_for_default:
            return False
        if isinstance(value, bool) or self._both.is_given(at, value):
            return False
        self.tried_for_default.add(key)
        unknown = self._table.changed(row.cells, columns, altered)
        fields = fields_of(self._both.proposal.render, unknown) or {}
        return bool(fields.get(path) == value)


def _is_standard_code(before: Any, after: Any, field_type: FieldType) -> bool:
    """Whether a place was given its code, and not merely other punctuation."""
    is_other = alphanumerics(before) != alphanumerics(after)
    if has_digit(text_of(before)):
        return traits_of(field_type).has_codes and is_other
    return traits_of(field_type).has_codes or (field_type is CODE and is_other)


def _is_in_a_new_item(row: ChangedRow, path: FieldPath) -> bool:
    """Whether a list of objects has grown to hold it."""
    for n in (n for n, step in enumerate(path) if isinstance(step, int)):
        items = {at[n] for at in row.before if len(at) > n and at[:n] == path[:n]}
        if path[n] not in items and (0 in items or row.before.get(path[:n]) == []):
            return True
    return False


def _was_under_another_key(row: ChangedRow, value: Any, *, is_constant: bool) -> bool:
    """A value that moved and also changed its form is judged against its cell instead."""
    gone = (old for path, old in row.before.items() if path not in row.after)
    return any(
        old == value or (is_constant and text_of(old).casefold() == text_of(value).casefold())
        for old in gone
    )


def _joined_cells(cells: Cells, columns: list[str]) -> Any:
    """The only filled cell of these columns, or the text of all that are filled."""
    filled = [cells[column] for column in columns if not is_blank(cells.get(column))]
    return filled[0] if len(filled) == 1 else text_of(filled)
