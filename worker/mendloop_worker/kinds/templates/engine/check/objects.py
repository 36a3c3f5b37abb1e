"""Finds where a template would turn a Python object, such as a method or a list, into text.

Values are tested before they become text, so a cell that reads "<function f>" stays valid. A test
is compiled in only where the expression may be an object, so plain columns cost nothing more.
"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Set, ValuesView
from contextlib import suppress
from copy import copy
from typing import Any

from jinja2 import Undefined, nodes
from jinja2.sandbox import SandboxedEnvironment, SandboxedFormatter
from jinja2.visitor import NodeTransformer

from mendloop_worker.kinds.templates.engine.check.names import shadowed_keys

# The filters that `ObjectTests` compiles in. Each takes the number of the enclosing hole, or None.
AS_TEXT = "_as_text"
"""The value is about to become text."""
ITEMS_AS_TEXT = "_items_as_text"
"""Each of its items is."""
AS_OUTPUT = "_as_output"
"""It is printed, and whether between quotes is not known."""
AS_DATA = "_as_data"
"""It goes to a filter that may take a list, but has no use for a method."""
AS_NUMBER = "_as_number"
"""It goes to `int` or `float`, which give 0 for a text that they cannot read."""
MISREAD = "has a cell that `int` and `float` cannot read"

# The filters that call `str` on what they are given.
_TO_TEXT = {
    *("capitalize", "center", "e", "escape", "forceescape", "indent", "lower", "pprint"),
    *("replace", "safe", "string", "striptags", "title", "trim", "truncate", "upper", "urlize"),
    *("wordwrap", "format", "to_text"),
}
_ITEMS_TO_TEXT = {"join", "urlencode", "xmlattr"}
_TO_SCALAR = {"abs", "count", "float", "int", "length", "round", "tojson", "wordcount"}
_LISTS = (list, tuple, Set, ValuesView, range)
_BRANCHES = (nodes.If, nodes.CondExpr, nodes.For)
_NAMED_FIELD = re.compile(r"%\(([^)]*)\)")


class ObjectAsText(Exception):
    """Raised where the field is not known. Its argument is the object."""


def is_object(value: Any) -> bool:
    """Whether `str` would give Python's notation. A date or a Decimal has a text of its own."""
    if value is None or isinstance(value, str | int | float):
        return False
    to_text: object = type(value).__str__
    return isinstance(value, bytes) or to_text is object.__str__


def reads_as_zero(value: Any) -> bool:
    """Whether it is a text that is not blank, and that `int` and `float` cannot read."""
    try:
        float(value if isinstance(value, str) and value.strip() else 0)
    except ValueError:
        return True
    return False


def describe_object(value: Any) -> str:
    """With no address in it, which would make each run's failure look new."""
    if isinstance(value, Mapping):
        return "dict"
    if isinstance(value, _LISTS):
        return "list"
    if isinstance(value, Iterator):
        return "generator"
    return "method or function" if callable(value) else "object"


def data_in(value: Any) -> Any:
    """What a value holds, in JSON's types. For a method, that is what a call would give."""
    if isinstance(value, Mapping):
        return {str(key): data_in(value[key]) for key in sorted(value, key=str)}
    if isinstance(value, (*_LISTS, Iterator)):
        return list(map(data_in, value))
    if isinstance(owner := getattr(value, "__self__", None), str | dict):
        with suppress(TypeError):  # It takes arguments.
            return data_in(getattr(copy(owner), value.__name__)())
    if is_object(value):
        return describe_object(value)
    return value if value is None or isinstance(value, int | float) else str(value)


def printed_items(value: Any) -> list[Any]:
    """What `urlencode` and `xmlattr` make text of, in a dict or in a list of pairs."""
    pairs = value.items() if isinstance(value, dict) else value
    return [item for pair in pairs for item in pair]


def _refuse_objects(*values: Any) -> None:
    for value in values:
        if is_object(value):
            raise ObjectAsText(value)


class _Formatter(SandboxedFormatter):
    def convert_field(self, value: Any, conversion: str | None) -> Any:
        _refuse_objects(value)
        return super().convert_field(value, conversion)


class ObjectRefusingEnvironment(SandboxedEnvironment):
    """Covers what only a run can tell: `%`, `str.format`, and filters that `map` calls by name."""

    intercepted_binops = frozenset("%")

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        if isinstance(left, str):
            if isinstance(right, dict) and (keys := _NAMED_FIELD.findall(left)):
                _refuse_objects(*map(right.get, keys))
            else:
                _refuse_objects(*(right if isinstance(right, tuple) else [right]))
        return super().call_binop(context, operator, left, right)

    def wrap_str_format(self, value: Any) -> Callable[..., str] | None:
        if not (format_ := super().wrap_str_format(value)):
            return None

        def checked(*args: Any, **kwargs: Any) -> str:
            text = format_(*args, **kwargs)
            given = ((), args[0]) if value.__name__ == "format_map" else (args, kwargs)
            _Formatter(self).vformat(value.__self__, *given)
            return text

        return checked

    def call_filter(self, name: str, value: Any, *args: Any, **kwargs: Any) -> Any:
        if name in _TO_TEXT:
            _refuse_objects(value)
        elif name in ("int", "float") and not any(args[:2]) and reads_as_zero(value):
            raise ValueError(f"`{name}` cannot read {value!r}")
        elif name == "join" and not isinstance(value, str | Undefined):
            value = list(value)
            _refuse_objects(*value)
        return super().call_filter(name, value, *args, **kwargs)


class ObjectTests(NodeTransformer):
    """Compiles the tests into a template, and makes `row.items` read a key before a method."""

    def __init__(
        self,
        *,
        scalars: Collection[str],
        assigned: Collection[str],
        watches: Collection[str],
        domain_filters: Collection[str],
        list_makers: Collection[str],
    ) -> None:
        self._scalars = scalars
        """The names of columns that hold no list and no dict."""
        self._assigned = assigned
        """The template's own variables, which may hide a column."""
        self._watches = watches
        """The filters that test what they print, and whose argument is a hole's number."""
        self._domain_filters = domain_filters
        self._list_makers = list_makers
        """Those of the domains' filters that may give an object for a scalar."""
        self._hole: int | None = None
        self._keys: set[int] = set()
        self._tests: set[int] = set()
        """The filters within conditions, where a 0 for a word is the usual idiom."""

    def added_to(self, tree: nodes.Template) -> nodes.Template:
        self._keys = set(map(id, shadowed_keys(tree)))
        tests = (getattr(each, "test", None) for each in tree.find_all(_BRANCHES))
        self._tests = {
            id(e) for test in tests if test for e in (test, *test.find_all(nodes.Filter))
        }
        self.visit(tree)
        return tree

    def visit_Getattr(self, node: nodes.Getattr) -> nodes.Expr:
        self.generic_visit(node)
        if id(node) not in self._keys:
            return node
        return nodes.Getitem(node.node, nodes.Const(node.attr), "load", lineno=node.lineno)

    def visit_Output(self, node: nodes.Output) -> nodes.Output:
        self.generic_visit(node)
        node.nodes = [self._tested(each, AS_OUTPUT) for each in node.nodes]
        return node

    def visit_Concat(self, node: nodes.Concat) -> nodes.Concat:
        self.generic_visit(node)
        node.nodes = [self._tested(each, AS_TEXT) for each in node.nodes]
        return node

    def visit_Filter(self, node: nodes.Filter) -> nodes.Filter:
        if node.name in self._watches:
            self._hole = node.args[0].as_const() if isinstance(node.args[0], nodes.Const) else None
            self.generic_visit(node)
            self._hole = None
            return node
        self.generic_visit(node)
        if node.name == "join":
            _map_before_joining(node)
        if node.name in _TO_TEXT or node.name in _ITEMS_TO_TEXT:
            node.args = [self._tested(each, AS_TEXT) for each in node.args]
            for keyword in node.kwargs:
                keyword.value = self._tested(keyword.value, AS_TEXT)
        if node.node is None:  # A `{% filter %}` block, whose input is text.
            return node
        if node.name in _TO_TEXT:
            node.node = self._tested(node.node, AS_TEXT)
        elif node.name in _ITEMS_TO_TEXT:
            node.node = self._tested(node.node, ITEMS_AS_TEXT, nodes.Const(node.name != "join"))
        elif node.name in ("int", "float") and not (
            node.args or node.kwargs or id(node) in self._tests
        ):
            hole = [nodes.Const(self._hole)]
            node.node = nodes.Filter(node.node, AS_NUMBER, hole, [], None, None, lineno=node.lineno)
        elif node.name in self._domain_filters or node.name in ("int", "float"):
            node.node = self._tested(node.node, AS_DATA)
        return node

    def _tested(self, node: nodes.Expr, test: str, *arguments: nodes.Expr) -> nodes.Expr:
        is_plain_list = isinstance(node, nodes.List) and all(map(self._is_scalar, node.items))
        if self._is_scalar(node) or (is_plain_list and test in (ITEMS_AS_TEXT, AS_DATA)):
            return node
        given = [nodes.Const(self._hole), *arguments]
        return nodes.Filter(node, test, given, [], None, None, lineno=node.lineno)

    def _is_scalar(self, node: nodes.Node | None) -> bool:
        """Whether it is sure to be text, a number, a boolean, null or undefined."""
        match node:
            case None | nodes.Const() | nodes.TemplateData() | nodes.Concat():
                return True
            case nodes.Compare() | nodes.Test() | nodes.UnaryExpr():
                return True
            case nodes.Name(name=name):
                return name in self._scalars and name not in self._assigned
            case (
                nodes.Getattr(node=nodes.Name(name="row"), attr=key)
                | nodes.Getitem(node=nodes.Name(name="row"), arg=nodes.Const(value=key))
            ):
                return key in self._scalars and not (
                    "row" in self._assigned or hasattr(dict, key) or hasattr(str, key)
                )
            case nodes.Getitem(arg=nodes.Slice()):
                return self._is_scalar(node.node)
            case nodes.BinExpr():
                return self._is_scalar(node.left) and self._is_scalar(node.right)
            case nodes.CondExpr():
                return self._is_scalar(node.expr1) and self._is_scalar(node.expr2)
            case nodes.Filter():
                return self._gives_scalar(node)
        return False

    def _gives_scalar(self, node: nodes.Filter) -> bool:
        name = node.name
        if name in (*_TO_TEXT, *_ITEMS_TO_TEXT, *_TO_SCALAR, *self._watches):
            return True
        passes_on = name in ("default", "d") or name in self._domain_filters
        given = [node.node, *node.args, *(keyword.value for keyword in node.kwargs)]
        return passes_on and name not in self._list_makers and all(map(self._is_scalar, given))


def _map_before_joining(join: nodes.Filter) -> None:
    """Rewrite `join(attribute=x)` as `map(attribute=x) | join`, so that the items can be tested."""
    attributes = [*join.args[1:], *(each.value for each in join.kwargs if each.key == "attribute")]
    if len(attributes) == 1 and join.node:
        keyword = nodes.Keyword("attribute", attributes[0])
        join.node = nodes.Filter(join.node, "map", [], [keyword], None, None, lineno=join.lineno)
        join.args = join.args[:1]
        join.kwargs = [each for each in join.kwargs if each.key != "attribute"]
