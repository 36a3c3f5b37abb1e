"""Judges each field that differs between the author's payload for a row and the proposal's."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from mendloop_worker.kinds.templates.domain import FieldType
from mendloop_worker.kinds.templates.engine.check.render import FilterCall
from mendloop_worker.kinds.templates.engine.check.tracing import altered, fields_of
from mendloop_worker.kinds.templates.engine.field_types import field_type_at, further_lines
from mendloop_worker.kinds.templates.engine.guards.comparison import TemplateComparison
from mendloop_worker.kinds.templates.engine.guards.fidelity import judge, normalises
from mendloop_worker.kinds.templates.engine.guards.judgement import (
    OK,
    Judgement,
    Surroundings,
    ValueChange,
    refused,
)
from mendloop_worker.kinds.templates.engine.hooks import traits_of
from mendloop_worker.kinds.templates.engine.values import (
    Cells,
    FieldPath,
    alphanumerics,
    any_index,
    is_blank,
    shown,
    text_of,
)


@dataclass(frozen=True)
class ChangedRow:
    number: int
    cells: Cells
    before: dict[FieldPath, Any]
    after: dict[FieldPath, Any]
    broken: dict[FieldPath, set[str]]
    """The rules that each field broke under the author's template."""
    still_broken: set[FieldPath]
    plugin_calls: Sequence[FilterCall]


class FieldJudge:
    def __init__(self, both: TemplateComparison) -> None:
        self._both, self._schema = both, both.schema
        self._tried_for_default: set[tuple[FieldPath, str]] = set()

    def judge(self, row: ChangedRow, path: FieldPath) -> Judgement:
        """Judge a field whose value differs between the two payloads."""
        before, after = row.before.get(path), row.after.get(path)
        if after in (None, "", [], {}):
            return OK if is_blank(before) else self._judge_dropped(row, path)
        field_type = field_type_at(self._schema, any_index(path))
        if traits_of(field_type).wrap and self._is_rewrapped(row, path):
            return OK
        if not is_blank(before) and path not in row.broken:
            return self._judge_valid(row, path, field_type)
        if path in row.still_broken and not is_blank(self.source_of(row, path)):
            return OK  # It is judged once it passes.
        return self._judge_repaired(row, path, field_type)

    def source_of(self, row: ChangedRow, path: FieldPath) -> Any:
        """The author's value for a field, or its cells if that is missing or corrupt."""
        is_corrupt = row.broken.get(path, set()) & {"null", "undefined"}
        if path in row.before and not is_corrupt:
            return row.before[path]
        around = self._surroundings(row, path)
        return _joined_cells(row.cells, around.old_columns or around.new_columns)

    def _surroundings(self, row: ChangedRow, path: FieldPath) -> Surroundings:
        at = any_index(path)
        old, new = self._both.old_sources.get(at, []), self._both.new_sources.get(at, [])
        return Surroundings(self._schema, path, row.after, row.cells, old, new)

    def _judge_valid(self, row: ChangedRow, path: FieldPath, field_type: FieldType) -> Judgement:
        """A valid value may only be normalised, restored from a cut, or corrected by the hint."""
        before, after, around = row.before[path], row.after[path], self._surroundings(row, path)
        if normalises(before, after, field_type, around):
            return OK
        cells = _joined_cells(row.cells, around.old_columns)
        kept, whole = alphanumerics(before), alphanumerics(cells)
        was_cut = kept != whole and kept in whole
        if (was_cut and normalises(cells, after, field_type, around)) or self._both.in_hint(after):
            return Judgement("value_changed", "corrected")
        why = f"changes the valid value {shown(before)} to {shown(after)}"
        return refused("valid_value_changed", why)

    def _judge_repaired(self, row: ChangedRow, path: FieldPath, field_type: FieldType) -> Judgement:
        """Judge a value in a field that was missing or invalid."""
        at, after, source = any_index(path), row.after[path], self.source_of(row, path)
        around = self._surroundings(row, path)
        old, new = around.old_columns, around.new_columns
        if not old and is_blank(row.before.get(path)) and _was_under_another_key(row, after):
            return OK
        change = ValueChange(
            source,
            after,
            field_type,
            around,
            is_given=partial(self._both.is_given, at),
            is_literal=text_of(after) in self._both.literals,
            may_wrap=isinstance(after, list) or bool(further_lines(self._schema, at)),
            plugin_calls=row.plugin_calls,
        )
        judgement = judge(change)
        if judgement.is_refusal:
            # A new field may take one of its columns, and a hint may name another for an old one.
            for column in (c for c in new if not old or self._both.in_hint(c)):
                cell = row.cells.get(column)
                if not is_blank(cell) and normalises(cell, after, field_type, around):
                    return Judgement("value_changed", f"taken from {column}") if old else OK
        is_lookup = judgement.code in ("lookup", "plugin_filter")
        if is_lookup and self._is_default(row, path, source, old or new):
            why = f"makes up the default {shown(after)} for {shown(source)}"
            return refused("default_made_up", why)
        return judgement

    def _judge_dropped(self, row: ChangedRow, path: FieldPath) -> Judgement:
        """Judge a value that the author's payload has and the proposal's lacks."""
        before, around = row.before[path], self._surroundings(row, path)
        changed = [(at, value) for at, value in row.after.items() if row.before.get(at) != value]
        together = alphanumerics([value for _, value in changed])
        is_foreign = bool(path) and path[-1] not in self._schema.keys_at(path[:-1])
        if is_foreign and any(value == before for _, value in changed):
            return OK  # It has moved to a key that the schema knows.
        if path in row.broken or any(path[:n] in row.broken for n in range(len(path))):
            if alphanumerics(before) in together or any(
                normalises(before, value, field_type_at(self._schema, any_index(at)), around)
                for at, value in changed
            ):
                return OK  # It has moved.
            rules = set().union(*(row.broken.get(path[:n], ()) for n in range(len(path) + 1)))
            if "additionalProperties" in rules:
                return Judgement("field_dropped", "dropped, as the schema has no such field")
            if "null" in rules and is_blank(self.source_of(row, path)):
                return OK
        is_constant = any_index(path) not in self._both.old_sources
        has_siblings = any(at[: len(path) - 1] == path[:-1] for at in row.after)
        if is_constant and len(path) > 1 and not has_siblings:
            return OK  # It went with an object that held no data.
        return refused("value_dropped", f"drops the value {shown(before)}")

    def _is_rewrapped(self, row: ChangedRow, path: FieldPath) -> bool:
        """Whether the field is one of several lines that together hold the same text as before."""
        for first in (at for at in row.before if at[:-1] == path[:-1] and at in row.broken):
            lines = [first, *((*path[:-1], key) for key in further_lines(self._schema, first))]
            before, after = ([fields.get(at) for at in lines] for fields in (row.before, row.after))
            if len(lines) > 1 and path in lines and alphanumerics(before) == alphanumerics(after):
                return True
        return False

    def _is_default(
        self, row: ChangedRow, path: FieldPath, source: Any, columns: list[str]
    ) -> bool:
        """Whether the proposal gives the same value when the cells hold something unknown."""
        value, at = row.after[path], any_index(path)
        key = (at, repr(source))
        if key in self._tried_for_default:
            return False
        if isinstance(value, bool) or self._both.is_given(at, value):
            return False
        self._tried_for_default.add(key)
        unknown = {column: altered(row.cells.get(column)) for column in columns}
        fields = fields_of(self._both.proposal.render, row.cells | unknown) or {}
        return bool(fields.get(path) == value)


def _was_under_another_key(row: ChangedRow, value: Any) -> bool:
    return any(
        alphanumerics(value) == alphanumerics(old) != "" and path not in row.after
        for path, old in row.before.items()
    )


def _joined_cells(cells: Cells, columns: list[str]) -> Any:
    """The only filled cell of these columns, or the text of all that are filled."""
    filled = [cells[column] for column in columns if not is_blank(cells.get(column))]
    return filled[0] if len(filled) == 1 else text_of(filled)
