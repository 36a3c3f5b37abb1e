"""Works out which column each name in a template stands for."""

from collections.abc import Mapping
from typing import Any

from jinja2 import meta, nodes

from mendloop_core.kinds.template_files import MAIN
from mendloop_worker.kinds.templates.engine.check.nesting import Steps
from mendloop_worker.kinds.templates.engine.check.table import Table
from mendloop_worker.kinds.templates.engine.syntax.key_reads import keys_read
from mendloop_worker.kinds.templates.engine.syntax.places import written
from mendloop_worker.kinds.templates.engine.syntax.tags import OUTERMOST, Scope, references_in
from mendloop_worker.kinds.templates.engine.syntax.variables import expanded


class TemplateNames:
    """The trees are spoilt, since Jinja folds their constants as it looks for names."""

    def __init__(self, trees: Mapping[str, nodes.Template], table: Table) -> None:
        self._trees, self._table = trees, table
        from_row = {name for tree in trees.values() for name in _read_from_row(tree)}
        names = [each for tree in trees.values() for each in tree.find_all(nodes.Name)]
        self.assigned = {each.name for each in names if each.ctx != "load"}
        """The template's own variables and parameters, in any of its files."""
        # Jinja counts a name as undeclared if the template sets it only within a branch.
        own = {each.name for each in names if each.ctx == "store"}
        inherited = {name for tree in trees.values() for name in _macros_and_modules(tree)}
        inherited |= {"loop", *self.assigned} - {"row", *table.columns}
        environment = trees[MAIN].environment
        assert environment
        globals_: dict[str, Any] = environment.globals
        environment.globals = {}  # Or Jinja would not report the names that read them.
        bare: set[str] = set()
        for file, tree in trees.items():
            bare |= meta.find_undeclared_variables(tree) - (set() if file == MAIN else inherited)
        environment.globals = globals_
        self.uses_row = "row" in bare and "row" not in table.columns
        self.globals = {n: globals_[n] for n in bare if n in globals_ and n not in table.columns}
        read = bare - self.globals.keys()
        if self.uses_row:
            read = (read - {"row"}) | from_row
        if len(trees) > 1:  # A template sees the macros of the one that it extends, or its heir's.
            own |= inherited
        # FHIR's `_birthDate` stands beside `birthDate`, and is no other spelling of it.
        self.twins = {frozenset([name, f"_{name}"]) for name in read if f"_{name}" in read}
        found = {name: table.column_for(name) for name in sorted(read)}
        self.columns = {n: c for n, c in found.items() if c and {n, c} not in self.twins}
        self.unknown = [name for name in found if name not in self.columns and name not in own]
        """The names that match no column."""
        self.aliases = {name: column for name, column in self.columns.items() if name != column}
        """The names that match a column in another case or spacing."""
        self.keys_read = keys_read(trees, self.columns)

    def places_read(self) -> list[Steps]:
        """The way to each column and key that is read, whether or not a row has it."""
        columns = self.columns | {name: name for name in self.unknown}
        reads = keys_read(self._trees, columns) if self.unknown else self.keys_read
        places = sorted({(*at, read.key) for read in reads for at in read.holders}, key=written)
        keys = (tuple(s if isinstance(s, str) else "*" for s in at) for at in places)
        return [*((column,) for column in columns.values()), *keys]

    def columns_in(self, expression: str, scope: Scope = OUTERMOST) -> list[str]:
        """The columns that an expression reads, also through the template's own variables."""
        return [
            self._table.column_at(self.columns.get(name, name), tuple(keys))
            for (name, *keys), _, _ in references_in(expanded(expression, scope))
            if name in self.columns or (self.uses_row and name in self._table.columns)
        ]


def shadowed_keys(tree: nodes.Template) -> list[nodes.Getattr]:
    """Each `x.items`, `x.values` and the like that is not called, and so is meant as a key."""
    called = {id(call.node) for call in tree.find_all(nodes.Call)}
    return [
        each
        for each in tree.find_all(nodes.Getattr)
        if hasattr(dict, each.attr) and not each.attr.startswith("_") and id(each) not in called
    ]


def _macros_and_modules(tree: nodes.Template) -> set[str]:
    imported = (name for each in tree.find_all(nodes.FromImport) for name in each.names)
    return {
        *(macro.name for macro in tree.find_all(nodes.Macro)),
        *(module.target for module in tree.find_all(nodes.Import)),
        *(name if isinstance(name, str) else name[1] for name in imported),
    }


def _read_from_row(tree: nodes.Template) -> set[str]:
    def is_row(node: nodes.Node) -> bool:
        return isinstance(node, nodes.Name) and node.name == "row"

    keys = [item.arg for item in tree.find_all(nodes.Getitem) if is_row(item.node)]
    for call in tree.find_all(nodes.Call):
        if isinstance(call.node, nodes.Getattr) and is_row(call.node.node):
            keys += call.args[:1]
    attributes = {each.attr for each in tree.find_all(nodes.Getattr) if is_row(each.node)}
    attributes -= set(dir(dict))
    attributes |= {each.attr for each in shadowed_keys(tree) if is_row(each.node)}
    return {str(key.value) for key in keys if isinstance(key, nodes.Const)} | attributes
