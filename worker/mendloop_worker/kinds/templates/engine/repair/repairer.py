"""Applies the rules to a template's text, keeping its author's layout."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable

from jinja2 import TemplateSyntaxError

from mendloop_worker.kinds.templates.domain import Offer
from mendloop_worker.kinds.templates.engine.check.checker import FaultGroup, RowChecker
from mendloop_worker.kinds.templates.engine.check.render import NoPayload, Renderer
from mendloop_worker.kinds.templates.engine.field_types import field_type_at
from mendloop_worker.kinds.templates.engine.hooks import LocatedField, traits_of
from mendloop_worker.kinds.templates.engine.repair.commas import (
    leaving_out,
    without_trailing_commas,
)
from mendloop_worker.kinds.templates.engine.repair.filter_chains import (
    FilterChain,
    chain_for,
    chains_at,
    is_filled,
    is_reference,
    null_safe,
)
from mendloop_worker.kinds.templates.engine.repair.rules import RuleTable
from mendloop_worker.kinds.templates.engine.repair.spelling import renaming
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


class Repairer:
    """Repairs the checker's template, giving `source`. Fields in `barred` only get `tojson`."""

    def __init__(
        self, checker: RowChecker, rules: RuleTable, barred: Collection[FieldPath]
    ) -> None:
        self._checker, self._schema, self._barred = checker, checker.schema, barred
        self._rules = rules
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

    def run(self) -> None:
        """Repair in rounds until nothing changes. Leaves `done` empty if no fault was mended."""
        start, tried = self._checker, list(self._checker.table.head[:1])
        self._spell_columns()
        for _ in range(_MAX_ROUNDS):
            before, found = self.source, self._checker.all_rows()
            # A name that no row has is a mistake, which a filter would only hide behind a blank.
            everywhere = (group for group in found.groups if group.rows == len(found.failed))
            self._unknown = {group.path for group in everywhere if group.rule == "undefined"}
            self._groups = [group for group in found.groups if group.path not in self._unknown]
            for group in (group for group in self._groups if group.rule == "undefined"):
                self._lacking[group.path] = next(iter(group.examples.values())).cells
            self._unknown |= self._lacking.keys() & self._barred
            tried += [example.cells for g in self._groups for example in g.examples.values()]
            self._mend_commas()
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
            self._apply_unasked_rules()

    def _spell_columns(self) -> None:
        for name in self._checker.render.names.unknown:
            near = self._checker.table.columns_near(name)
            if len(near) == 1 and near[0] not in self._checker.render.names.columns.values():
                edits = renaming(self._outline, name, near[0])
                if self._keep(edits, "column names corrected", (near[0],)):
                    said = f'"{name}" is no column, so the template now reads "{near[0]}".'
                    self.warnings.append(("column_renamed", said))

    def _mend_commas(self) -> None:
        if any(group.rule == "json" and not group.path for group in self._groups):
            self._keep(without_trailing_commas(self._outline), "trailing commas removed", ())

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
                    chain = FilterChain(slot, (null_safe(self._checker, chain.expression),))
                edits.append(chain.written())
            elif wanted and slot.shape and "\\" not in self.source[slot.start : slot.end]:
                edits.append((slot.start, slot.start + 1, "{% filter tojson %}"))
                edits.append((slot.end - 1, slot.end, "{% endfilter %}"))
        self._keep(edits, "values written with tojson", ())

    def _reshape(self) -> None:
        """Put a lone value into the list that the schema asks for."""
        for group in self._groups:
            if group.rule == "type" and self._schema.types_at(group.path) == {"array"}:
                nodes = [n for n in self._outline.nodes if n.path == group.path and n.shape != "["]
                edits = [e for n in nodes for e in ((n.start, n.start, "["), (n.end, n.end, "]"))]
                self._keep(edits, "lone values as lists", group.path, if_it_mends=True)

    def _apply_rules(self) -> None:
        for path in dict.fromkeys(group.path for group in self._groups):
            field = self._failing_field(path)
            for rule in self._rules.rules:
                if field and field.checker is not self._checker:  # An offer was kept.
                    field = self._failing_field(path)
                for offer in rule(field) if field else ():
                    self._try_offer(offer, path)

    def _apply_unasked_rules(self) -> None:
        for rule in self._rules.unasked:
            for path, offer in list(rule(self._checker)):
                edits = [c.then(offer.filter).written() for c in chains_at(self._checker, path)]
                if path not in self._barred and self._changes_a_row(edits):
                    self._keep(edits, offer.summary, path)

    def _changes_a_row(self, edits: list[Edit]) -> bool:
        old, table = self._checker.render, self._checker.table
        new = Renderer(edited(self.source, edits), table)
        return any(old(cells)[0] != new(cells)[0] for cells in table)

    def _try_offer(self, offer: Offer, path: FieldPath) -> None:
        edits = [
            self._edit_for(chain.then(offer.filter)) for chain in chains_at(self._checker, path)
        ]
        if self._keep(edits, offer.summary, path, if_it_mends=True) and offer.assumption:
            self.warnings.append(("assumption", f"{field_name(path)} {offer.assumption}."))

    def _wrap(self) -> None:
        for group in (group for group in self._groups if group.rule == "maxLength"):
            if wrap := traits_of(field_type_at(self._schema, group.path)).wrap:
                width = self._schema.rules_at(group.path).get("maxLength")
                edits = wrapping(self._checker, group.path, f"{wrap.filter}({width})")
                self._keep(edits, wrap.summary, group.path, if_it_mends=True)

    def _leave_out_blanks(self) -> None:
        conditions: dict[JsonNode, str] = {}
        for group in self._groups:
            blank = any(is_blank(example.actual) for example in group.examples.values())
            if blank and group.rule != "required" and self._failures(self._checker, group.path):
                for chain in chains_at(self._checker, group.path):
                    conditions |= self._optional_part(chain.slot)
        for slot, condition in self._lacking_members().items():
            conditions.setdefault(slot, condition)
        names = [node.path for node in conditions]
        if self._keep(leaving_out(self._outline, conditions), "blanks left out", ()):
            self.done["blanks left out"] = dict.fromkeys(map(field_name, names))

    def _lacking_members(self) -> dict[JsonNode, str]:
        """A key that a row lacks is left out, also where the check will then miss it."""
        conditions = {}
        for path, cells in self._lacking.items():
            payload, faults = self._checker.row(cells)
            is_blanked = any(any_index(at) == path and v == "" for at, v in leaves(payload))
            if is_blanked or any(fault.path == path for fault in faults):
                for chain in chains_at(self._checker, path) if path[-1:] != ("*",) else ():
                    if is_reference(chain.links[0]) and path not in self._barred:
                        conditions[chain.slot] = f"{chain.links[0]} is defined"
        return conditions

    def _may_leave_list(self, item: JsonNode) -> bool:
        """Only the last item may go, unless the list is a set or the lines of an address."""
        assert item.parent
        is_set = self._schema.rules_at(item.parent.path).get("uniqueItems")
        is_lines = traits_of(field_type_at(self._schema, item.path)).wrap
        return bool(is_set or is_lines or item is item.parent.children[-1])

    def _optional_part(self, slot: JsonNode) -> dict[JsonNode, str]:
        """Find the innermost optional member around a slot, and the condition for printing it."""
        node = slot
        while node.path and node.parent:
            in_list = node.parent.shape == "["
            if in_list and not self._may_leave_list(node):
                return {}
            if len(node.parent.children) > 1 if in_list else not self._schema.requires(node.path):
                inside = [each for each in node.walk() if each.tags]
                chains = [chain for each in inside if (chain := chain_for(self._checker, each))]
                tests = dict.fromkeys(is_filled(self._checker, chain) for chain in chains)
                known = tests and len(chains) == len(inside) and slot.path not in self._barred
                return {node: " or ".join(tests)} if known else {}
            node = node.parent
        return {}

    def _edit_for(self, chain: FilterChain) -> Edit:
        """Write a chain into its slot. If the slot is a constant, write the chain's result."""
        start, end, text = chain.written()
        if not chain.slot.tags and not self._checker.render.names.columns_in(chain.expression):
            value, _ = Renderer(text, self._checker.table)({})
            text = text if value is NoPayload else json.dumps(value, ensure_ascii=False)
        return start, end, text

    def _failing_field(self, path: FieldPath) -> LocatedField | None:
        faults = [
            fault
            for cells in self._examples(path)
            for fault in self._checker.row(cells)[1]
            if any_index(fault.path) == path
        ]
        chains, names = chains_at(self._checker, path), self._checker.render.names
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
            columns=tuple({c: None for each in chains for c in names.columns_in(each.links[0])}),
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
            count += sum(1 + (f.rule == "type") for f in faults if any_index(f.path) == path)
        return count

    def _keep(
        self, edits: Iterable[Edit], summary: str, path: FieldPath, *, if_it_mends: bool = False
    ) -> bool:
        """Adopt the edits if the result compiles and, with `if_it_mends`, scores better."""
        source, table = edited(self.source, edits), self._checker.table
        if source == self.source or (if_it_mends and path in self._barred):
            return False
        try:
            changed = RowChecker(Renderer(source, table), self._schema, table)
        except TemplateSyntaxError:
            return False
        if if_it_mends and self._failures(changed, path) >= self._failures(self._checker, path):
            return False
        self._checker = changed
        self.done[summary].update({field_name(path): None} if path else {})
        return True


def _faults(checker: RowChecker, cells: Cells) -> list[tuple[FieldPath, str]]:
    return [(fault.path, fault.rule) for fault in checker.row(cells)[1]]
