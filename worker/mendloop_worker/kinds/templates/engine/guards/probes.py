"""Tries a repaired field on edge cases that the rows do not hold."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from mendloop_worker.kinds.templates.engine.check.checker import RowChecker
from mendloop_worker.kinds.templates.engine.check.render import NoPayload
from mendloop_worker.kinds.templates.engine.check.tracing import altered, fields_of
from mendloop_worker.kinds.templates.engine.check.watches import RowFault
from mendloop_worker.kinds.templates.engine.field_types import TEXT, field_type_at
from mendloop_worker.kinds.templates.engine.guards.fidelity import judge
from mendloop_worker.kinds.templates.engine.guards.judgement import (
    OK,
    Judgement,
    Surroundings,
    ValueChange,
    refused,
)
from mendloop_worker.kinds.templates.engine.guards.likeness import are_alike, plain_number_in
from mendloop_worker.kinds.templates.engine.values import (
    Cells,
    FieldPath,
    alphanumerics,
    enclosing_list,
    is_blank,
    is_number,
    shown,
    text_of,
    value_at,
)

_LEEWAY = 6  # Jinja's `truncate` lets five characters too many through.


@dataclass
class RepairedField:
    cells: Cells
    """A row in which the field was repaired."""
    place: FieldPath
    rules: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class _Probe:
    author: RowChecker | None
    proposal: RowChecker
    path: FieldPath
    repaired: RepairedField
    columns: list[str]
    is_given: Callable[[Any], bool]

    def row_with(self, value: Any) -> Cells:
        return self.proposal.table.changed(self.repaired.cells, self.columns, lambda _: value)

    def _is_here(self, fault: RowFault) -> bool:
        return enclosing_list(fault.path) in (self.repaired.place, self.path)

    def gives(self, value: Any) -> tuple[Any, set[str]]:
        """The field's value for such a cell, and the rules that it then breaks."""
        payload, faults = self.proposal.row(self.row_with(value))
        rules = {f.rule for f in faults if self._is_here(f) or f.rule == "quoting"}
        if payload is NoPayload:
            return None, rules | {"render"}
        return value_at(payload, self.repaired.place), rules

    def author_gives(self, cell: Any) -> tuple[Any, bool]:
        """The author's value of the field for such a cell, and whether it is valid."""
        payload, faults = self.author.row(self.row_with(cell)) if self.author else (NoPayload, [])
        is_valid = not any(map(self._is_here, faults))
        return None if payload is NoPayload else value_at(payload, self.repaired.place), is_valid

    def keeps_fallback(self, cell: Any, value: Any) -> bool:
        """Whether the author's template gives this value too, or fails only by the form of it."""
        (own, is_valid), place = self.author_gives(cell), self.repaired.place
        if own == value:
            return True
        if is_valid or is_blank(own):
            return False
        if plain_number_in(own) is not None and is_number(value):
            return are_alike(own, value)  # A constant follows no column's marks.
        schema, table, row = self.proposal.schema, self.proposal.table, self.row_with(cell)
        fields, cells = fields_of(self.proposal.render, row) or {}, table.cells_for(row, place)
        around = Surroundings(schema, table, place, fields, cells, self.columns, self.columns)
        change = ValueChange(
            own,
            value,
            field_type_at(schema, self.path),
            around,
            self.is_given,
            is_literal=False,
            may_wrap=False,
            plugin_calls=(),
        )
        return judge(change) is OK


def probe(
    author: RowChecker | None,
    proposal: RowChecker,
    path: FieldPath,
    repaired: RepairedField,
    columns: list[str],
    is_given: Callable[[Any], bool],
) -> Judgement:
    """Put edge cases in the field's columns. Returns a refusal, else a warning, else `OK`."""
    cells = proposal.table.cells_for(repaired.cells, repaired.place)
    if not columns or not all(isinstance(cells.get(c), str | None) for c in columns):
        return OK
    trial = _Probe(author, proposal, path, repaired, columns, is_given)
    judgements = [judgement for edge in (_lengths, _quotes, _no_value) for judgement in edge(trial)]
    return min(judgements, key=lambda judgement: not judgement.is_refusal, default=OK)


def _lengths(trial: _Probe) -> Iterator[Judgement]:
    schema = trial.proposal.schema
    limit = schema.rules_at(trial.path).get("maxLength", 0)
    if "maxLength" not in trial.repaired.rules or field_type_at(schema, trial.path) is not TEXT:
        return
    for size in range(max(1, limit - 1), limit + _LEEWAY + 1) if limit else ():
        for text in (("Abc de " * size)[: size - 1] + "x", "X" * size):
            value, rules = trial.gives(text)
            if "maxLength" in rules:
                why = f"lets {len(text_of(value))} characters through, over {limit}"
                yield refused("edge_too_long", why)
            elif (
                size <= limit
                and not rules
                and value != text
                and trial.author_gives(text)[0] == text
            ):
                yield refused("edge_cut", f"cuts a value of {size} characters, which fits")


def _quotes(trial: _Probe) -> Iterator[Judgement]:
    for text in ('Ab "C" d', "Ab\\new"):
        if trial.gives(text)[1] == {"quoting"}:
            yield refused(
                "edge_unescaped", f"writes {shown(text)} unescaped; `tojson` would keep it"
            )


def _no_value(trial: _Probe) -> Iterator[Judgement]:
    cells = trial.proposal.table.cells_for(trial.repaired.cells, trial.repaired.place)
    unknown = altered(cells.get(trial.columns[0]))
    for cell, name in (("", "a blank"), (unknown, "an unknown value")):
        value, rules = trial.gives(cell)
        if rules or is_blank(value) or trial.is_given(value) or trial.keeps_fallback(cell, value):
            continue
        if cell and (alphanumerics(value) != alphanumerics(trial.gives(f"Zz{altered(cell)}9")[0])):
            continue  # It follows the cell.
        why = f"gives {name} the value {shown(value)}"
        # Jinja's own `int` and comparisons do this, and no row at hand is harmed.
        yield Judgement("edge_case", why) if value in (0, True) else refused("edge_default", why)
