"""Applies the rules to a template's text, keeping its author's layout."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from keyword import iskeyword

from jinja2 import TemplateSyntaxError

from mendloop_worker.kinds.templates.domains.postal.places import country_code
from mendloop_worker.kinds.templates.engine.check.checker import FaultGroup, RowChecker, field_name
from mendloop_worker.kinds.templates.engine.check.render import NoPayload, Renderer
from mendloop_worker.kinds.templates.engine.check.table import Table
from mendloop_worker.kinds.templates.engine.field_types import Role, further_lines, role_of
from mendloop_worker.kinds.templates.engine.repair.commas import (
    leaving_out,
    without_trailing_commas,
)
from mendloop_worker.kinds.templates.engine.repair.filter_chains import (
    FilterChain,
    chain_for,
    is_filled,
    null_safe,
)
from mendloop_worker.kinds.templates.engine.repair.rules import RULES, Field
from mendloop_worker.kinds.templates.engine.syntax.outline import JsonNode, Outline
from mendloop_worker.kinds.templates.engine.syntax.tags import Edit, edited, with_names
from mendloop_worker.kinds.templates.engine.values import (
    Cells,
    FieldPath,
    any_index,
    is_blank,
    text_of,
    value_at,
)

_ROUNDS = 4


class Repairer:
    """Works on `source`. Fields in `barred` are only quoted."""

    def __init__(self, checker: RowChecker, barred: Collection[FieldPath]) -> None:
        self._checker, self._schema, self._barred = checker, checker.schema, barred
        self.done: dict[str, dict[str, None]] = defaultdict(dict)
        """What was done, and to which fields."""
        self.warnings: list[tuple[str, str]] = []
        self._groups: list[FaultGroup] = []
        self._unknown: set[FieldPath] = set()

    @property
    def source(self) -> str:
        return self._outline.source

    @property
    def _outline(self) -> Outline:
        return self._checker.render.outline

    def run(self) -> None:
        """Leaves `done` empty if no fault was mended."""
        start, tried = self._checker, list(self._checker.table.head[:1])
        self._spell_columns()
        for _ in range(_ROUNDS):
            before, found = self.source, self._checker.all_rows()
            # What no row has is a mistake, which a filter would only hide behind a blank.
            everywhere = (group for group in found.groups if group.rows == len(found.failed))
            self._unknown = {group.path for group in everywhere if group.rule == "undefined"}
            self._groups = [group for group in found.groups if group.path not in self._unknown]
            tried += [example.cells for g in self._groups for example in g.examples.values()]
            for step in (self._mend_commas, self._quote, self._reshape, self._filter, self._wrap):
                step()
            if self.source == before:
                break
        self._leave_out_blanks()
        if all(_faults(start, cells) == _faults(self._checker, cells) for cells in tried):
            self.done.clear()
        else:  # Tomorrow's rows may hold a quote where today's do not.
            self._quote(everywhere=True)

    def _spell_columns(self) -> None:
        for name in self._checker.render.unknown:
            near = self._checker.table.columns_near(name)
            if len(near) == 1 and near[0] not in self._checker.render.columns.values():
                respell = partial(_respelt, name, near[0])
                tags = (tag for tag in self._outline.tags if tag.kind != "#")
                edits = [tag.replacing_body(with_names(tag.body, respell)) for tag in tags]
                if self._keep(edits, "column names corrected", (near[0],)):
                    said = f'"{name}" is no column, so the template now reads "{near[0]}".'
                    self.warnings.append(("column_renamed", said))

    def _mend_commas(self) -> None:
        if any(group.rule == "json" and not group.path for group in self._groups):
            self._keep(without_trailing_commas(self._outline), "trailing commas removed", ())

    def _quote(self, *, everywhere: bool = False) -> None:
        rules = ("quoting", "null", "undefined", "json", "type")
        failing = {group.path for group in self._groups if group.rule in rules}
        nulls = any(group.rule in ("null", "undefined") for group in self._groups)
        edits = []
        for slot in (s for s in self._outline.slots if s.tags and s.path not in self._unknown):
            wanted = slot.path in failing or () in failing or (everywhere and slot.shape)
            chain = chain_for(self._checker, slot)
            if wanted and chain:
                if nulls and (slot.path in failing or len(chain.links) > 1):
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

    def _filter(self) -> None:
        for path in dict.fromkeys(group.path for group in self._groups):
            for rule in RULES:
                field = self._field(path)
                for offer in rule(field) if field else ():
                    edits = [
                        self._written(chain.then(offer.filter)) for chain in self._chains(path)
                    ]
                    if self._keep(edits, offer.does, path, if_it_mends=True) and offer.caveat:
                        self.warnings.append(("assumption", f"{field_name(path)} {offer.caveat}."))

    def _wrap(self) -> None:
        for group in self._groups:
            width = self._schema.rules_at(group.path).get("maxLength")
            if group.rule == "maxLength" and role_of(self._schema, group.path) is Role.ADDRESS:
                wrap = self._as_list if group.path[-1] == "*" else self._as_keys
                edits = wrap(group.path, f"wrap_address({width})")
                self._keep(edits, "long addresses wrapped", group.path, if_it_mends=True)

    def _as_list(self, path: FieldPath, wrap: str) -> Iterator[Edit]:
        for lines in (n for n in self._outline.nodes if n.path == path[:-1] and n.shape == "["):
            chains = [chain_for(self._checker, line) for line in lines.children]
            if all(chains) and "{%" not in self.source[lines.start : lines.end]:
                joined = " + ".join(chain.then(wrap).expression for chain in chains if chain)
                subject = joined if len(chains) == 1 else f"({joined})"
                yield lines.start, lines.end, f"{{{{ {subject} | tojson }}}}"

    def _as_keys(self, path: FieldPath, wrap: str) -> Iterator[Edit]:
        taken = {node.path for node in self._outline.nodes}
        keys = further_lines(self._schema, path)
        for chain in self._chains(path) if keys and (*path[:-1], keys[0]) not in taken else ():
            slot, lines = chain.slot, f"({chain.then(wrap).expression})"
            free = [key for key in keys if (*path[:-1], key) not in taken]
            # The last line takes all that is left: too long, it fails the check and loses nothing.
            parts = [f"{lines}[{n}:{n + 1 if n < len(free) else ''}]" for n in range(len(free) + 1)]
            values = [f'{{{{ {part} | join(" ") | tojson }}}}' for part in parts]
            more = zip(parts[1:], free, values[1:], strict=True)
            members = [f"{{% if {p} %}}, {json.dumps(key)}: {v}{{% endif %}}" for p, key, v in more]
            yield slot.start, slot.end, values[0] + "".join(members)

    def _leave_out_blanks(self) -> None:
        conditions: dict[JsonNode, str] = {}
        for group in self._groups:
            blank = any(is_blank(example.actual) for example in group.examples.values())
            if blank and group.rule != "required" and self._failures(self._checker, group.path):
                for chain in self._chains(group.path):
                    conditions |= self._optional_part(chain.slot)
        names = [node.path for node in conditions]
        if self._keep(leaving_out(self._outline, conditions), "blanks left out", ()):
            self.done["blanks left out"] = dict.fromkeys(map(field_name, names))

    def _optional_part(self, slot: JsonNode) -> dict[JsonNode, str]:
        """The innermost member around the slot that may be absent, and when it has data."""
        node = slot
        while node.path and node.parent:
            in_list = node.parent.shape == "["
            if len(node.parent.children) > 1 if in_list else not self._schema.requires(node.path):
                inside = [each for each in node.walk() if each.tags]
                chains = [chain for each in inside if (chain := chain_for(self._checker, each))]
                tests = dict.fromkeys(is_filled(self._checker, chain) for chain in chains)
                known = tests and len(chains) == len(inside) and slot.path not in self._barred
                return {node: " or ".join(tests)} if known else {}
            node = node.parent
        return {}

    def _chains(self, path: FieldPath) -> list[FilterChain]:
        slots = (slot for slot in self._outline.slots if slot.path == path)
        return [chain for slot in slots if (chain := chain_for(self._checker, slot))]

    def _written(self, chain: FilterChain) -> Edit:
        """A constant stays one."""
        start, end, text = chain.written()
        if not chain.slot.tags and not self._checker.render.columns_in(chain.expression):
            value, _ = Renderer(text, self._checker.table)({})
            text = text if value is NoPayload else json.dumps(value, ensure_ascii=False)
        return start, end, text

    def _field(self, path: FieldPath) -> Field | None:
        faults = [
            fault
            for cells in self._examples(path)
            for fault in self._checker.row(cells)[1]
            if any_index(fault.path) == path
        ]
        if not faults or not self._chains(path):
            return None
        role = role_of(self._schema, path)
        return Field(
            key=".".join(map(str, path[-2:])),
            role=role,
            schema=self._schema.rules_at(path),
            types=self._schema.types_at(path),
            required=bool(path) and self._schema.requires(path),
            broken={fault.rule for fault in faults},
            values=[fault.actual for fault in faults if not is_blank(fault.actual)],
            country=self._country(path) if role in (Role.STATE, Role.POSTCODE) else None,
        )

    def _country(self, path: FieldPath) -> str | None:
        """The nearest field that holds countries, by its key or its values, or else a column."""
        around = [
            s
            for s in self._outline.slots
            if s.path != path and s.path[:-1] == path[: len(s.path) - 1]
        ]
        payloads = [self._checker.render(cells)[0] for cells in self._checker.table.head[:20]]
        for slot in sorted(around, key=lambda slot: -len(slot.path)):
            role = role_of(self._schema, slot.path)
            values = [text_of(value_at(payload, slot.path)) for payload in payloads]
            named = role is Role.CODE and all(len(v) > 2 and country_code(v) for v in values)
            if (role is Role.COUNTRY or named) and (chain := chain_for(self._checker, slot)):
                return " | ".join(link for link in chain.links if "to_country_code" not in link)
        return _column_of_countries(self._checker.table)

    def _examples(self, path: FieldPath) -> list[Cells]:
        groups = (group for group in self._groups if group.path == path)
        return [example.cells for group in groups for example in group.examples.values()]

    def _failures(self, checker: RowChecker, path: FieldPath) -> int:
        """How badly the field does on the rows that it failed on, and on some that it did not."""
        count = 0
        for cells in [*self._examples(path), *self._checker.table.head[:30]]:
            payload, faults = checker.row(cells)
            count += 9 * (payload is NoPayload)
            count += sum(1 + (f.rule == "type") for f in faults if any_index(f.path) == path)
        return count

    def _keep(
        self, edits: Iterable[Edit], does: str, path: FieldPath, *, if_it_mends: bool = False
    ) -> bool:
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
        self.done[does].update({field_name(path): None} if path else {})
        return True


def _faults(checker: RowChecker, cells: Cells) -> list[tuple[FieldPath, str]]:
    return [(fault.path, fault.rule) for fault in checker.row(cells)[1]]


def _column_of_countries(table: Table) -> str | None:
    """Told by its values, of which some are names: codes alone may as well be states'."""
    found = []
    for column in table.columns:
        values = {text_of(cells.get(column)) for cells in table.head} - {""}
        if any(len(value) > 3 for value in values) and all(map(country_code, values)):
            found.append(_reference_to(column))
    return found[0] if len(found) == 1 else None


def _respelt(wrong: str, column: str, name: str, text: str) -> str:
    if name != wrong:
        return text
    if text.startswith("row.get"):
        return f"row.get({json.dumps(column, ensure_ascii=False)}"
    return _reference_to(column, bare=text == wrong)


def _reference_to(column: str, *, bare: bool = True) -> str:
    is_a_name = bare and column.isidentifier() and not iskeyword(column)
    return column if is_a_name else f"row[{json.dumps(column, ensure_ascii=False)}]"
