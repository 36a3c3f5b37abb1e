"""Works out which column each name in a template stands for."""

from collections.abc import Mapping
from typing import Any

from jinja2 import Environment, meta, nodes

from mendloop_worker.kinds.templates.engine.check.table import Table
from mendloop_worker.kinds.templates.engine.syntax.tags import names_in


class TemplateNames:
    """`environment` must have no globals, or Jinja would not report the names that read them."""

    def __init__(
        self, source: str, table: Table, environment: Environment, globals_: Mapping[str, Any]
    ) -> None:
        tree = environment.parse(source)
        from_row = _read_from_row(tree)
        # Jinja counts a name as undeclared if the template sets it only within a branch.
        own = {each.name for each in tree.find_all(nodes.Name) if each.ctx == "store"}
        bare = meta.find_undeclared_variables(tree)  # Last, as it folds the tree's constants.
        self.uses_row = "row" in bare and "row" not in table.columns
        self.globals = {n: globals_[n] for n in bare if n in globals_ and n not in table.columns}
        names = bare - self.globals.keys()
        if self.uses_row:
            names = (names - {"row"}) | from_row
        found = {name: table.column_for(name) for name in sorted(names)}
        self.columns = {name: column for name, column in found.items() if column}
        self.unknown = [name for name, column in found.items() if not column and name not in own]
        """The names that match no column."""
        self.aliases = {name: column for name, column in self.columns.items() if name != column}
        """The names that match a column in another case or spacing."""

    def columns_in(self, expression: str) -> list[str]:
        return [self.columns[name] for name in names_in(expression) if name in self.columns]


def shadowed_keys(tree: nodes.Template) -> list[nodes.Getattr]:
    """Each `x.items`, `x.values` and the like that is not called, and so is meant as a key."""
    called = {id(call.node) for call in tree.find_all(nodes.Call)}
    return [
        each
        for each in tree.find_all(nodes.Getattr)
        if hasattr(dict, each.attr) and not each.attr.startswith("_") and id(each) not in called
    ]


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
