"""Refuses a proposal that satisfies the schema by losing or inventing data."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from jinja2 import nodes

from mendloop_core.text import counted
from mendloop_worker.kinds.templates.domains.postal.places import country_code
from mendloop_worker.kinds.templates.engine.check.checker import RowChecker, field_name
from mendloop_worker.kinds.templates.engine.check.render import NoPayload, Renderer, RowFault
from mendloop_worker.kinds.templates.engine.check.tracing import (
    altered,
    fields_of,
    sources_of,
    varied_rows,
)
from mendloop_worker.kinds.templates.engine.field_types import Role, further_lines, role_of
from mendloop_worker.kinds.templates.engine.guards import probes
from mendloop_worker.kinds.templates.engine.guards.fidelity import (
    OK,
    Judgement,
    ValueChange,
    judge,
    normalises,
    refused,
)
from mendloop_worker.kinds.templates.engine.values import (
    Cells,
    FieldPath,
    alphanumerics,
    any_index,
    enclosing_list,
    is_blank,
    leaves,
    shown,
    text_of,
    words,
)

Fields = dict[FieldPath, Any]


class Refusal(Exception):
    """The message completes "the proposal ..."."""

    def __init__(self, path: FieldPath, why: str) -> None:
        super().__init__(why)
        self.path = any_index(path)


@dataclass
class _Tally:
    rows: int = 0
    examples: dict[str, None] = field(default_factory=dict)


@dataclass(frozen=True)
class _Row:
    number: int
    cells: Cells
    before: Fields
    after: Fields
    broken: dict[FieldPath, set[str]]
    """The rules that each field broke under the author's template."""
    still_broken: set[FieldPath]


class Guards:
    """`author` is None if the author's template does not compile."""

    def __init__(
        self, author: RowChecker | None, proposal: RowChecker, original: str, hint: str
    ) -> None:
        self._author, self._proposal, self._schema = author, proposal, proposal.schema
        self._hint, self._original = f" {' '.join(words(hint))} ", original
        self._sample = varied_rows(proposal.table.head)
        self._was = sources_of(author.render, self._sample) if author else {}
        self._now = sources_of(proposal.render, self._sample)
        self._is_blind = not author or fields_of(author.render, self._sample[0]) is None
        self._literals = _literals(proposal.render)
        self._tallies: dict[tuple[str, FieldPath, str], _Tally] = defaultdict(_Tally)
        self._repaired: dict[FieldPath, probes.RepairedField] = {}
        self._pairs: set[tuple[FieldPath, str]] = set()

    def review(self) -> list[tuple[str, str]]:
        """The warnings, as codes and messages. Raises `Refusal`."""
        for number, cells in enumerate(self._proposal.table, 1):
            payload, faults = self._proposal.row(cells)
            if payload is NoPayload:
                continue  # The check reports it.
            old, old_faults = self._author.row(cells) if self._author else (NoPayload, [])
            if old != payload or old_faults:
                before = {} if old is NoPayload else dict(leaves(old))
                broken, still = _by_field(old_faults), set(_by_field(faults))
                self._compare(_Row(number, cells, before, dict(leaves(payload)), broken, still))
        self._still_follows()
        self._hides_no_name()
        warnings = list(self._warnings())
        for path, repaired in self._repaired.items():
            columns = [c for c in self._now.get(path, []) if c in self._was.get(path, [c])]
            is_given = partial(self._is_given, path)
            judgement = probes.probe(
                self._author, self._proposal, path, repaired, columns, is_given
            )
            if judgement.code == "refused":
                raise Refusal(path, f"fails at the edges of {field_name(path)}: it {judgement.why}")
            if judgement is not OK:
                warnings.append(
                    (judgement.code, f"{field_name(path)}: the template {judgement.why}.")
                )
        return warnings

    def _compare(self, row: _Row) -> None:
        for path in {**row.before, **row.after}:
            before, after = row.before.get(path), row.after.get(path)
            if path in row.broken and path not in row.still_broken and not is_blank(after):
                repaired = self._repaired.setdefault(
                    any_index(path), probes.RepairedField(row.cells, path)
                )
                repaired.rules |= row.broken[path]
            if before == after and type(before) is type(after):
                continue
            judgement = self._judge_field(row, path, before, after)
            source = self._source(row, path) if judgement is not OK else None
            if judgement.code == "refused":
                raise Refusal(path, f"{judgement.why} ({field_name(path)}, row {row.number:,})")
            if judgement is not OK:
                tally = self._tallies[judgement.code, any_index(path), judgement.why]
                tally.rows += 1
                if judgement.code == "lookup" or not tally.examples:
                    tally.examples[f"{shown(source, 200)} → {shown(after, 200)}"] = None

    def _judge_field(self, row: _Row, path: FieldPath, before: Any, after: Any) -> Judgement:
        if after in (None, "", [], {}):
            return OK if is_blank(before) else self._dropped(row, path, before)
        role, country = role_of(self._schema, any_index(path)), self._country(row, path)
        if role is Role.ADDRESS and (rewrapped := self._rewrapped(row, path)):
            return rewrapped
        if not is_blank(before) and path not in row.broken:
            if normalises(before, after, role, country):
                return OK
            cells = self._cells(row.cells, self._was.get(any_index(path), []))
            was_cut = alphanumerics(before) != alphanumerics(cells) and alphanumerics(
                before
            ) in alphanumerics(cells)
            if (was_cut and normalises(cells, after, role, country)) or self._in_hint(after):
                return Judgement("value_changed", "corrected")
            return refused(f"changes the valid value {shown(before)} to {shown(after)}")
        if path in row.still_broken and not is_blank(self._source(row, path)):
            return OK  # It is judged once it passes.
        return self._judged(row, path, after, role, country)

    def _judged(
        self, row: _Row, path: FieldPath, after: Any, role: Role, country: str | None
    ) -> Judgement:
        at, source = any_index(path), self._source(row, path)
        was, now = self._was.get(at, []), self._now.get(at, [])
        if (
            not was
            and is_blank(row.before.get(path))
            and any(
                alphanumerics(after) == alphanumerics(value) != "" and other not in row.after
                for other, value in row.before.items()
            )
        ):
            return OK  # It has moved here.
        change = ValueChange(
            source,
            after,
            role,
            country,
            tuple(text_of(row.cells.get(column)) for column in now if column not in was),
            partial(self._is_given, at),
            text_of(after) in self._literals,
            may_wrap=isinstance(after, list) or bool(further_lines(self._schema, at)),
        )
        judgement = judge(change)
        if judgement.code == "refused":
            # A new field may take one of its columns, and a hint may name another for an old one.
            for column in (c for c in now if not was or self._in_hint(c)):
                cell = row.cells.get(column)
                if not is_blank(cell) and normalises(cell, after, role, country):
                    return Judgement("value_changed", f"taken from {column}") if was else OK
        if judgement.code == "lookup" and self._is_default(row, path, source, was or now):
            return refused(f"makes up the default {shown(after)} for {shown(source)}")
        return judgement

    def _source(self, row: _Row, path: FieldPath) -> Any:
        before, at = row.before.get(path), any_index(path)
        corrupt = row.broken.get(path, set()) & {"null", "undefined"}
        if path in row.before and not corrupt:
            return before
        return self._cells(row.cells, self._was.get(at) or self._now.get(at, []))

    def _cells(self, cells: Cells, columns: list[str]) -> Any:
        filled = [cells[column] for column in columns if not is_blank(cells.get(column))]
        return filled[0] if len(filled) == 1 else text_of(filled)

    def _dropped(self, row: _Row, path: FieldPath, before: Any) -> Judgement:
        changed = [(at, value) for at, value in row.after.items() if row.before.get(at) != value]
        country = self._country(row, path)
        together = alphanumerics([value for _, value in changed])
        is_foreign = bool(path) and path[-1] not in self._schema.keys_at(path[:-1])
        if is_foreign and any(value == before for _, value in changed):
            return OK  # It has moved to a key that the schema knows.
        if path in row.broken or any(path[:n] in row.broken for n in range(len(path))):
            if alphanumerics(before) in together or any(
                normalises(before, value, role_of(self._schema, any_index(at)), country)
                for at, value in changed
            ):
                return OK  # It has moved.
            rules = set().union(*(row.broken.get(path[:n], ()) for n in range(len(path) + 1)))
            if "additionalProperties" in rules:
                return Judgement("field_dropped", "dropped, as the schema has no such field")
            if "null" in rules and is_blank(self._source(row, path)):
                return OK
        is_constant = any_index(path) not in self._was
        if (
            is_constant
            and len(path) > 1
            and not any(at[: len(path) - 1] == path[:-1] for at in row.after)
        ):
            return OK  # It went with an object that held no data.
        return refused(f"drops the value {shown(before)}")

    def _rewrapped(self, row: _Row, path: FieldPath) -> Judgement | None:
        """An address may flow on into the keys for its further lines."""
        firsts = (at for at in row.before if at[:-1] == path[:-1] and at in row.broken)
        for first in firsts:
            lines = [first, *((*path[:-1], key) for key in further_lines(self._schema, first))]
            before, after = ([fields.get(at) for at in lines] for fields in (row.before, row.after))
            if path in lines[: len(lines) * (len(lines) > 1)] and alphanumerics(
                before
            ) == alphanumerics(after):
                return OK
        return None

    def _country(self, row: _Row, path: FieldPath) -> str | None:
        if role_of(self._schema, any_index(path)) not in (Role.STATE, Role.POSTCODE, Role.CODE):
            return None
        for at, value in row.after.items():
            near = at != path and path[: len(at) - 1] == at[:-1]
            role = role_of(self._schema, any_index(at)) if near else None
            if role is Role.COUNTRY and not is_blank(value):
                return text_of(value)
        own = self._was.get(any_index(path), [])
        others = (
            text_of(row.cells.get(c)) for c in self._now.get(any_index(path), []) if c not in own
        )
        return next((cell for cell in others if own and country_code(cell)), None)

    def _is_default(self, row: _Row, path: FieldPath, source: Any, columns: list[str]) -> bool:
        """A table answers only the values that it lists, and a default answers any."""
        value, key = row.after[path], (any_index(path), repr(source))
        if key in self._pairs or isinstance(value, bool) or self._is_given(key[0], value):
            return False
        self._pairs.add(key)
        unknown = {column: altered(row.cells.get(column)) for column in columns}
        fields = fields_of(self._proposal.render, row.cells | unknown) or {}
        return bool(fields.get(path) == value)

    def _is_given(self, path: FieldPath, value: Any) -> bool:
        if value in self._schema.only_values(path) or self._in_hint(value):
            return True
        text = text_of(value).strip()
        prefix = re.match(r"\^([\w-]*)(?![?*{])", self._schema.rules_at(path).get("pattern", ""))
        if text and prefix and alphanumerics(text) == alphanumerics(prefix[1]) != "":
            return True
        # With nothing to compare with, the author's own constants are known only by their text.
        written = text and re.search(rf"(?<!\w){re.escape(text)}(?!\w)", self._original)
        return bool(self._is_blind and written)

    def _in_hint(self, value: Any) -> bool:
        return bool(words(value)) and f" {' '.join(words(value))} " in self._hint

    def _still_follows(self) -> None:
        followed = {column for columns in self._now.values() for column in columns}
        if not any(fields_of(self._proposal.render, cells) is not None for cells in self._sample):
            return
        if self._is_blind:
            named = set(re.findall(r"\w+", " ".join(re.findall(r"\{\{[^{}]*", self._original))))
            for column in sorted(named & set(self._proposal.table.columns) - followed):
                raise Refusal((), f"no longer takes anything from the column {column}")
        dropped = {path for code, path, _ in self._tallies if code == "field_dropped"}
        kept = {
            any_index(path)
            for cells in self._sample
            for path in fields_of(self._proposal.render, cells) or ()
        }
        for path, columns in self._was.items():
            now = self._now.get(path, []) if path in kept else followed
            if path in dropped or any(self._in_hint(c) and c not in columns for c in now):
                continue
            if len(self._schema.only_values(path)) == 1:
                continue
            for column in (column for column in columns if column not in now):
                if any(not is_blank(cells.get(column)) for cells in self._proposal.table):
                    raise Refusal(
                        path, f"no longer takes {field_name(path)} from the column {column}"
                    )

    def _hides_no_name(self) -> None:
        """A name that no row has must be corrected, and not dropped or given a blank."""
        if self._author is None:
            return
        cells = self._sample[0]
        if any(fault.rule == "undefined" for fault in self._proposal.row(cells)[1]):
            return  # The check reports it.
        hidden = set(self._author.render.unknown) & set(self._proposal.render.unknown)
        for fault in self._author.row(cells)[1]:
            is_fed = enclosing_list(fault.path) in self._now if fault.path else not hidden
            if fault.rule != "undefined" or is_fed or self._in_hint(field_name(fault.path)):
                continue
            if all(fault in self._author.row(other)[1] for other in self._proposal.table):
                said = f"{field_name(fault.path)} {fault.message}"
                raise Refusal(fault.path, f"hides a mistake, and does not correct it: {said}")

    def _warnings(self) -> Iterator[tuple[str, str]]:
        for (code, path, why), tally in self._tallies.items():
            name, rows, examples = (
                field_name(path),
                counted(tally.rows, "row"),
                list(tally.examples),
            )
            if code == "lookup":
                pairs = ", ".join(examples)
                yield code, f"{name} is looked up, and no schema proves these pairs: {pairs}"
            else:
                yield code, f"{name} is {why or 'cut'} in {rows}, such as {examples[0]}"
        for path, columns in self._now.items():
            if self._was and path not in self._was and role_of(self._schema, path) != Role.ADDRESS:
                yield "field_mapped", f"{field_name(path)} now comes from {', '.join(columns)}."


def _by_field(faults: list[RowFault]) -> dict[FieldPath, set[str]]:
    found: dict[FieldPath, set[str]] = {}
    for fault in faults:
        for path in {fault.path, enclosing_list(fault.path)} - {()}:
            found.setdefault(path, set()).add(fault.rule)
    return found


def _literals(render: Renderer) -> set[str]:
    """Every value that is written out in a template."""
    texts = {text_of(constant.value) for constant in render.tree.find_all(nodes.Const)}
    for data in render.tree.find_all(nodes.TemplateData):
        texts.update(piece.strip() for piece in re.split(r'["{}\[\],:\n]', data.data))
    return texts
