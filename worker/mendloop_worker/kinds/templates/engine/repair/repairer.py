"""Applies the rules to a template's text, keeping its author's layout."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from jinja2 import TemplateSyntaxError

from mendloop_worker.kinds.templates.domain import Offer
from mendloop_worker.kinds.templates.engine.check.checker import CheckedRows, FaultGroup, RowChecker
from mendloop_worker.kinds.templates.engine.check.misspellings import (
    misspelt_columns,
    misspelt_keys,
    what_is_lacking,
)
from mendloop_worker.kinds.templates.engine.check.render import NoPayload
from mendloop_worker.kinds.templates.engine.conventions import number_filter
from mendloop_worker.kinds.templates.engine.field_types import field_type_at
from mendloop_worker.kinds.templates.engine.hooks import LocatedField, traits_of
from mendloop_worker.kinds.templates.engine.repair.blanks import (
    Conditions,
    only_where,
    unless_blank,
    unless_lacking,
)
from mendloop_worker.kinds.templates.engine.repair.collections import written_whole
from mendloop_worker.kinds.templates.engine.repair.commas import (
    with_commas_in_loops,
    without_trailing_commas,
)
from mendloop_worker.kinds.templates.engine.repair.filter_chains import (
    CONSTANT,
    FilterChain,
    chain_for,
    chains_at,
    is_more_than_text,
    null_safe,
)
from mendloop_worker.kinds.templates.engine.repair.rules import RuleTable
from mendloop_worker.kinds.templates.engine.repair.spelling import rekeying, renaming
from mendloop_worker.kinds.templates.engine.repair.wrapping import wrapping
from mendloop_worker.kinds.templates.engine.syntax.outline import JsonNode, Outline
from mendloop_worker.kinds.templates.engine.syntax.tags import Edit, edited
from mendloop_worker.kinds.templates.engine.values import (
    Cells,
    FieldPath,
    any_index,
    field_name,
    is_blank,
    leaves,
)
from mendloop_worker.kinds.templates.messages import CodedWarning

_MAX_ROUNDS = 4
_COLLECTION_RULES = ("render", "quoting", "empty")


class Repairer:
    """Repairs the checker's template, giving `source`. Fields in `barred` only get `tojson`.

    It learns from all rows, or from a `sample` of them with their numbers.
    """

    def __init__(
        self,
        checker: RowChecker,
        rules: RuleTable,
        barred: Collection[FieldPath],
        sample: Sequence[tuple[int, Cells]] = (),
    ) -> None:
        self._checker, self._schema, self._barred = checker, checker.schema, barred
        self._rules, self._sample = rules, sample
        self.done: dict[str, dict[str, None]] = defaultdict(dict)
        """What was done, and to which fields."""
        self.warnings: list[CodedWarning] = []
        self._groups: list[FaultGroup] = []
        self._unknown: set[FieldPath] = set()
        self._lacking: dict[FieldPath, Cells] = {}
        """For each field whose key some rows lack, one such row."""

    @property
    def source(self) -> str:
        return self._outline.source

    @property
    def _outline(self) -> Outline:
        return self._checker.render.outline

    def check(self) -> CheckedRows:
        """Check `source` on the rows that it learns from."""
        return self._checker.some_rows(self._sample) if self._sample else self._checker.all_rows()

    def run(self) -> None:
        """Repair in rounds until nothing changes. Leaves `done` empty if no fault was mended."""
        start, tried = self._checker, list(self._checker.table.head[:1])
        self._spell_columns()
        for _ in range(_MAX_ROUNDS):
            before, found = self.source, self.check()
            # A name that no row has is a mistake, which a filter would only hide behind a blank.
            everywhere = (group for group in found.groups if group.rows == len(found.failed))
            self._unknown = {group.path for group in everywhere if group.rule == "undefined"}
            self._groups = [group for group in found.groups if group.path not in self._unknown]
            for group in (group for group in self._groups if group.rule == "undefined"):
                self._lacking[group.path] = next(iter(group.examples.values())).cells
            self._unknown |= self._lacking.keys() & self._barred
            tried += [example.cells for g in self._groups for example in g.examples.values()]
            self._mend_commas()
            self._read_numbers()
            self._write_collections()
            self._quote()
            self._reshape()
            self._apply_rules()
            self._wrap()
            if self.source == before:
                break
        self._leave_out_blanks()
        if all(_faults(start, cells) == _faults(self._checker, cells) for cells in tried):
            self.done.clear()
        else:  # Tomorrow's rows may hold a quote where today's do not.
            self._quote(everywhere=True)

    def _spell_columns(self) -> None:
        for name, near in misspelt_columns(self._checker.render).items():
            if len(near) == 1 and near[0] not in self._checker.render.names.columns.values():
                self._respell(renaming(self._outline, name, near[0]), name, near[0])
        for key, near in misspelt_keys(self._checker.render).items():
            if len(near) == 1:
                self._respell(rekeying(self._checker.render, key, near[0]), key, near[0])

    def _respell(self, edits: list[Edit], wrong: str, right: str) -> None:
        lacking = what_is_lacking(self._checker.render, wrong)
        if self._keep(edits, "column names corrected", (right,)):
            said = f'"{wrong}" is {lacking}, so the template now reads "{right}".'
            self.warnings.append(("column_renamed", said))

    def _mend_commas(self) -> None:
        if any(group.rule == "json" and not group.path for group in self._groups):
            self._keep(without_trailing_commas(self._outline), "trailing commas removed", ())
            self._keep(with_commas_in_loops(self._outline), "commas put between items", ())

    def _read_numbers(self) -> None:
        """Read a cell by its column's convention, before `int` or `float` makes it 0."""
        for path in (group.path for group in self._groups if group.rule == "zero"):
            edits = []
            for chain in self._chains(path):
                link = number_filter(self._checker.table, tuple(chain.columns(self._checker)))
                subject, *filters = (each for each in chain.links if each != link)
                if link and filters[:1] in (["int"], ["float"]):
                    edits.append(replace(chain, links=(subject, link, *filters)).written())
            self._keep(edits, "numbers as numbers", path, if_it_mends=True)

    def _write_collections(self) -> None:
        for group in (group for group in self._groups if group.rule in _COLLECTION_RULES):
            edits = written_whole(self._checker, group)
            if self._keep(edits, "values written with tojson", group.path, if_it_mends=True):
                # The faults that the text had would only mislead the other rules.
                self._groups = [each for each in self._groups if each.path != group.path]

    def _quote(self, *, everywhere: bool = False) -> None:
        """Write values with `tojson`: those that fail without it, or every string."""
        rules = ("quoting", "null", "undefined", "json", "type")
        failing = {group.path for group in self._groups if group.rule in rules}
        nulls = any(group.rule in ("null", "undefined") for group in self._groups)
        edits = []
        for slot in (s for s in self._outline.slots if s.tags and s.path not in self._unknown):
            wanted = slot.path in failing or () in failing or (everywhere and slot.shape)
            chain = chain_for(self._checker, slot)
            if wanted and chain:
                keeps_nulls = chain.links[1:] in ((), ("to_text",)) and (
                    slot.hole or "null" in self._schema.types_at(slot.path)
                )
                if nulls and not keeps_nulls and (slot.path in failing or len(chain.links) > 1):
                    safe = null_safe(self._checker, chain.expression, chain.place.scope)
                    chain = replace(chain, links=(safe,))
                edits.append(chain.written())
                self._warn_of_a_lone_item(slot)
            elif wanted and slot.shape and self._is_raw_text(slot):
                edits.append((slot.start, slot.start + 1, "{% filter tojson %}"))
                edits.append((slot.end - 1, slot.end, "{% endfilter %}"))
        self._keep(edits, "values written with tojson", ())

    def _warn_of_a_lone_item(self, slot: JsonNode) -> None:
        is_alone = slot.parent and slot.parent.shape == "[" and len(slot.parent.children) == 1
        if is_alone and any((g.path, g.rule) == (slot.path, "json") for g in self._groups):
            warning = (
                "assumption",
                f"{field_name(slot.path)} is one value, also with a comma in it.",
            )
            self.warnings += [warning] if warning not in self.warnings else []

    def _is_raw_text(self, slot: JsonNode) -> bool:
        is_done = any(map(self._checker.render.escaping.is_done_by, slot.tags))
        is_escaped = is_done or "\\" in self.source[slot.start : slot.end]
        return not (is_escaped or is_more_than_text(self._checker, slot))

    def _reshape(self) -> None:
        """Put a lone value into the list that the schema asks for."""
        for group in self._groups:
            if group.rule == "type" and self._schema.types_at(group.path) == {"array"}:
                nodes = [n for n in self._outline.nodes if n.path == group.path and n.shape != "["]
                spans = {(n.start, n.end) for n in nodes if self._is_for_one_key(n)}
                edits = [e for a, z in spans for e in ((a, a, "["), (z, z, "]"))]
                self._keep(edits, "lone values as lists", group.path, if_it_mends=True)

    def _is_for_one_key(self, node: JsonNode) -> bool:
        return all(use.path[-1:] == node.path[-1:] for use in self._outline.uses_of(node))

    def _apply_rules(self) -> None:
        for path in dict.fromkeys(group.path for group in self._groups):
            field = self._failing_field(path)
            for rule in self._rules.rules:
                if field and field.checker is not self._checker:  # An offer was kept.
                    field = self._failing_field(path)
                for offer in rule(field) if field else ():
                    self._try_offer(offer, path)

    def _try_offer(self, offer: Offer, path: FieldPath) -> None:
        edits = [self._edit_for(chain.then(offer.filter)) for chain in self._chains(path)]
        if self._keep(edits, offer.summary, path, if_it_mends=True) and offer.assumption:
            self.warnings.append(("assumption", f"{field_name(path)} {offer.assumption}."))

    def _wrap(self) -> None:
        for group in (group for group in self._groups if group.rule == "maxLength"):
            if wrap := traits_of(field_type_at(self._schema, group.path)).wrap:
                width = self._schema.rules_at(group.path).get("maxLength")
                edits = wrapping(self._checker, group.path, f"{wrap.filter}({width})")
                self._keep(edits, wrap.summary, group.path, if_it_mends=True)

    def _leave_out_blanks(self) -> None:
        conditions: Conditions = {}
        for group in self._groups:
            blank = any(is_blank(example.actual) for example in group.examples.values())
            if blank and group.rule != "required" and self._failures(self._checker, group.path):
                for slot in self._open_slots(group.path):
                    conditions |= unless_blank(self._checker, slot)
        # A key that a row lacks is left out, also where the check will then miss it.
        for path, cells in self._lacking.items():
            payload, faults = self._checker.row(cells)
            is_blanked = any(any_index(at) == path and v == "" for at, v in leaves(payload).items())
            if is_blanked or any(fault.path == path for fault in faults):
                for slot in self._open_slots(path):
                    conditions = unless_lacking(self._checker, slot) | conditions
        if self._keep(only_where(self._outline, conditions), "blanks left out", ()):
            self.done["blanks left out"] = {field_name(node.path): None for node in conditions}

    def _open_slots(self, path: FieldPath) -> list[JsonNode]:
        return [s for s in self._outline.slots if s.path == path and path not in self._barred]

    def _chains(self, path: FieldPath) -> list[FilterChain]:
        return chains_at(self._checker, path, self._barred)

    def _edit_for(self, chain: FilterChain) -> Edit:
        """Write a chain into its slot. If the slot is a constant, write the chain's result."""
        start, end, text = chain.written()
        render, slot = self._checker.render, chain.slot
        is_constant = CONSTANT.fullmatch(self.source, slot.start, slot.end) and start == slot.start
        if is_constant and not render.names.columns_in(chain.expression):
            value, _ = render.of(f"{{{{ {chain.expression} | tojson }}}}")({})
            if value is not NoPayload and not (slot.in_expression and value is None):
                text = json.dumps(value, ensure_ascii=False)
        return start, end, text

    def _failing_field(self, path: FieldPath) -> LocatedField | None:
        faults = [
            fault
            for cells in self._examples(path)
            for fault in self._checker.row(cells)[1]
            if any_index(fault.path) == path
        ]
        chains = self._chains(path)
        if not faults or not chains:
            return None
        return LocatedField(
            path=field_name(path),
            type=field_type_at(self._schema, path),
            schema=self._schema.rules_at(path),
            json_types=frozenset(self._schema.types_at(path)),
            required=bool(path) and self._schema.requires(path),
            broken=frozenset(fault.rule for fault in faults),
            values=[fault.actual for fault in faults if not is_blank(fault.actual)],
            checker=self._checker,
            steps=path,
            columns=tuple({c: None for each in chains for c in each.columns(self._checker)}),
        )

    def _examples(self, path: FieldPath) -> list[Cells]:
        groups = (group for group in self._groups if group.path == path)
        return [example.cells for group in groups for example in group.examples.values()]

    def _failures(self, checker: RowChecker, path: FieldPath) -> int:
        """Score a field's faults on its failing rows and on the first rows. Lower is better."""
        count = 0
        for cells in [*self._examples(path), *self._checker.table.head[:30]]:
            payload, faults = checker.row(cells)
            count += 9 * (payload is NoPayload)
            rules = (fault.rule for fault in faults if any_index(fault.path) == path)
            count += sum(1 + (rule in ("type", "render")) for rule in rules)
        return count

    def _keep(
        self, edits: Iterable[Edit], summary: str, path: FieldPath, *, if_it_mends: bool = False
    ) -> bool:
        """Adopt the edits if the result compiles and, with `if_it_mends`, scores better."""
        source = edited(self.source, edits)
        if source == self.source or (if_it_mends and path in self._barred):
            return False
        try:
            changed = self._checker.of(source)
        except TemplateSyntaxError:
            return False
        if if_it_mends and self._failures(changed, path) >= self._failures(self._checker, path):
            return False
        self._checker = changed
        self.done[summary].update({field_name(path): None} if path else {})
        return True


def _faults(checker: RowChecker, cells: Cells) -> list[tuple[FieldPath, str]]:
    return [(fault.path, fault.rule) for fault in checker.row(cells)[1]]
