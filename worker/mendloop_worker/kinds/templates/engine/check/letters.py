"""Finds where a template goes through a value's items, which for a text are its letters."""

import re
from collections.abc import Collection

from jinja2 import nodes
from jinja2.visitor import NodeTransformer

AS_ITEMS = "_as_items"
"""The filter that is compiled in. It takes a hole's number, and whether it prints the items."""
LOOP_HOLE = "_loop_hole"
"""A variable that is set to a hole's number, just before a loop that is to be tested."""
MAY_BE_SPELT = re.compile(r"[0-9A-Z+-]*")
"""A code, such as a PIN, which a template may well spell out."""

_ITEM_BY_ITEM = {"join", "map", "sort", "unique", "select", "reject"}
_BLANK = nodes.Const("")


class LetterTests(NodeTransformer):
    def __init__(self, watches: Collection[str], added_filters: Collection[str]) -> None:
        self._watches, self._filters = watches, _ITEM_BY_ITEM - {*added_filters}
        self._hole: int | None = None
        self._printed: nodes.Node | None = None
        self._next_loop: int | None = None
        self._on_letters: set[int] = set()

    def added_to(self, tree: nodes.Template) -> nodes.Template:
        meant = filter(_works_on_letters, tree.find_all(nodes.Node))
        self._on_letters = {id(e) for node in meant for e in (node, *node.find_all(nodes.Filter))}
        self.visit(tree)
        return tree

    def visit_Assign(self, node: nodes.Assign) -> nodes.Node | None:
        if getattr(node.target, "name", "") == LOOP_HOLE and isinstance(node.node, nodes.Const):
            self._next_loop = node.node.value
            return None
        return self.generic_visit(node)

    def visit_For(self, node: nodes.For) -> nodes.Node:
        self._hole, self._next_loop = self._next_loop, None
        if self._hole is not None:
            self.visit(node.iter)
            node.iter = self._tested(node.iter)
            self._on_letters.update(map(id, node.iter.find_all(nodes.Expr)))  # Once is enough.
        self._hole = None
        return self.generic_visit(node)

    def visit_Call(self, node: nodes.Call) -> nodes.Call:
        self.generic_visit(node)
        if getattr(node.node, "attr", "") == "join" and id(node) not in self._on_letters:
            node.args = [self._tested(each, is_printed=node is self._printed) for each in node.args]
        return node

    def visit_Filter(self, node: nodes.Filter) -> nodes.Filter:
        if node.name in self._watches:
            self._hole, self._printed = node.args[0].as_const(), node.node
        self.generic_visit(node)
        if node.name in self._watches:
            self._hole = None
        elif node.node and node.name in self._filters and id(node) not in self._on_letters:
            node.node = self._tested(node.node, is_printed=node is self._printed)
        return node

    def _tested(self, node: nodes.Node, *, is_printed: bool = False) -> nodes.Expr:
        if isinstance(node, nodes.Const):
            return node
        given = [nodes.Const(self._hole), nodes.Const(is_printed)]
        return nodes.Filter(node, AS_ITEMS, given, [], None, None, lineno=node.lineno)


def _works_on_letters(node: nodes.Node) -> bool:
    """Whether it is a usual way to pick or count a text's letters, or to make one text of them."""
    match node:
        case nodes.Filter(name="join", args=args, kwargs=kwargs):
            return all(each == _BLANK for each in (*args, *(k.value for k in kwargs)))
        case nodes.Call(node=nodes.Getattr(node=between, attr="join")):
            return between == _BLANK or not isinstance(between, nodes.Const)
        case nodes.Filter(name="select" | "reject", args=[nodes.Const(value="in"), among]):
            return not isinstance(among, nodes.List | nodes.Tuple)
        case nodes.Filter(name="select" | "reject", args=[nodes.Const(value="upper" | "lower")]):
            return True
        case nodes.Filter(name="select" | "reject", args=[_, nodes.Const(value=str(text))]):
            return len(text) == 1
        case nodes.Filter(name="length" | "count" | "sum" | "min" | "max"):
            return True
    return False
