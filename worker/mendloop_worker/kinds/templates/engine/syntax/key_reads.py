"""Finds the keys that a template reads from the objects of a row, on whichever branch.

A place is the keys that lead from a row to a value. Each expression is followed to the places that
its value may come from. What cannot be followed, such as a function's result, comes from none.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import partial
from posixpath import normpath

from jinja2 import nodes

from mendloop_core.kinds.template_files import MAIN


class Step(Enum):
    INTO_ANY = auto()
    """To any item of a list, or any value of an object."""
    INTO_A_LIST = auto()
    """The template has put the value into a list of its own."""


Place = tuple[str | Step, ...]
Places = frozenset[Place]

_NOWHERE: Places = frozenset()
ROW: Place = ()
_KEEP_ITEMS = {"list", "reject", "rejectattr", "reverse", "select", "selectattr", "sort", "unique"}
_PICK_AN_ITEM = {"first", "last", "max", "min"}
_MAKE_LISTS = {"batch", "dictsort", "groupby", "items", "slice"}
_ATTRIBUTE_COMES_FIRST = {"groupby", "rejectattr", "selectattr", "sum"}
_GIVE_THE_ATTRIBUTE = {"join", "map", "sum"}


@dataclass(frozen=True)
class KeyRead:
    holders: Places
    key: str
    is_a_test: bool
    """It only decides a branch, or which items are taken and in what order."""


@dataclass
class _Scope:
    places: dict[str, Places]
    macros: dict[str, tuple[nodes.Macro, "_Scope"]] = field(default_factory=dict)

    def inner(self, places: Mapping[str, Places] | None = None) -> "_Scope":
        return _Scope({**self.places, **(places or {})}, dict(self.macros))

    def assign(self, values: Mapping[str, Places], *, may_skip: bool = False) -> None:
        for name, places in values.items():
            self.places[name] = places | self.places.get(name, _NOWHERE) if may_skip else places


def keys_read(trees: Mapping[str, nodes.Template], columns: Mapping[str, str]) -> list[KeyRead]:
    """`columns` has the column that each name stands for."""
    reader = _Reader(trees, columns)
    places = {"row": frozenset([ROW])} | {n: frozenset([(c,)]) for n, c in columns.items()}
    reader.file(MAIN, _Scope(places))
    return list(reader.found)


class _Reader:
    def __init__(self, trees: Mapping[str, nodes.Template], columns: Mapping[str, str]) -> None:
        self.found: dict[KeyRead, None] = {}
        self._trees, self._columns = trees, columns
        self._within: list[nodes.Node] = []
        """The files and the macros that are being read."""
        self._calls: set[tuple[int, tuple[Places, ...]]] = set()
        self._replaced_blocks: set[str] = set()

    def file(self, name: str, scope: _Scope) -> _Scope:
        if (tree := self._trees.get(name)) and not self._is_within(tree):
            self._enter(tree, scope)
            replaced = self._replaced_blocks
            self._replaced_blocks = replaced | _blocks_without_super(tree)
            for base in tree.find_all(nodes.Extends):
                self._file_named(base.template, scope)
            self._replaced_blocks = replaced
        return scope

    def _file_named(self, name: nodes.Expr, scope: _Scope) -> _Scope:
        text = _text_in(name)
        return self.file(normpath(text).lstrip("/"), scope) if text else scope

    def _is_within(self, node: nodes.Node) -> bool:
        return any(node is each for each in self._within)

    def _enter(self, node: nodes.Template | nodes.Macro, scope: _Scope) -> None:
        self._within.append(node)
        self._read(node.body, scope)
        self._within.pop()

    def _read(self, body: Iterable[nodes.Node], scope: _Scope, *, may_skip: bool = False) -> None:
        for node in body:
            match node:
                case nodes.Expr():
                    self._value(node, scope)
                case nodes.If():
                    self._value(node.test, scope, is_a_test=True)
                    self._read([*node.body, *node.elif_, *node.else_], scope, may_skip=True)
                case nodes.Assign():
                    value = self._value(node.node, scope)
                    scope.assign(_bound(node.target, value), may_skip=may_skip)
                case nodes.AssignBlock():
                    self._read(node.body, scope.inner())
                    scope.assign(_bound(node.target, _NOWHERE), may_skip=may_skip)
                case nodes.Macro():
                    scope.macros[node.name] = node, scope
                case nodes.Import() | nodes.FromImport():
                    module = self._file_named(node.template, _Scope(dict(scope.places)))
                    for theirs, ours in _imported(node, module.macros):
                        scope.macros[ours] = module.macros[theirs]
                case _:
                    self._read_apart(node, scope)

    def _read_apart(self, node: nodes.Node, scope: _Scope) -> None:
        """A statement whose variables end with it."""
        match node:
            case nodes.For():
                inner = scope.inner(_bound(node.target, _items(self._value(node.iter, scope))))
                self._value(node.test, inner, is_a_test=True)
                self._read(node.body, inner)
                self._read(node.else_, scope.inner())
            case nodes.With():
                inner = scope.inner()
                for target, value in zip(node.targets, node.values, strict=True):
                    inner.assign(_bound(target, self._value(value, scope)))
                self._read(node.body, inner)
            case nodes.CallBlock():
                self._value(node.call, scope)
                self._read(node.body, scope.inner({each.name: _NOWHERE for each in node.args}))
            case nodes.Include():
                self._file_named(node.template, scope.inner())
            case nodes.Block() if node.name in self._replaced_blocks:
                pass
            case _:
                self._read(node.iter_child_nodes(), scope.inner())

    def _value(self, node: nodes.Node | None, scope: _Scope, is_a_test: bool = False) -> Places:
        of = partial(self._values, scope, is_a_test)
        match node:
            case nodes.Name():
                return scope.places.get(node.name, _NOWHERE)
            case nodes.Getattr():
                return self._member(of(node.node), node.attr, is_a_test)
            case nodes.Getitem():
                of(node.arg)
                if isinstance(node.arg, nodes.Slice):
                    return of(node.node)
                return self._member(of(node.node), _text_in(node.arg), is_a_test)
            case nodes.Call():
                return self._called(node, scope, is_a_test)
            case nodes.Filter():
                return self._filtered(node, of(node.node), of(*node.args, *node.kwargs), is_a_test)
            case nodes.CondExpr():
                self._value(node.test, scope, is_a_test=True)
                return of(node.expr1, node.expr2)
            case nodes.Or() | nodes.And() | nodes.Add():
                return of(node.left, node.right)
            case nodes.List() | nodes.Tuple():
                return _listed(of(*node.items))
            case nodes.Compare(ops=[nodes.Operand(op="in" | "notin", expr=holder)]):
                self._value(node.expr, scope, is_a_test=True)
                holders = self._value(holder, scope, is_a_test=True)
                self._member(holders, _text_in(node.expr), is_a_test=True)
            case nodes.Node():
                is_a_test |= isinstance(node, nodes.Test)
                self._values(scope, is_a_test, *node.iter_child_nodes())
        return _NOWHERE

    def _values(self, scope: _Scope, is_a_test: bool, *parts: nodes.Node | None) -> Places:
        return _NOWHERE.union(*(self._value(part, scope, is_a_test) for part in parts))

    def _called(self, call: nodes.Call, scope: _Scope, is_a_test: bool) -> Places:
        of = partial(self._values, scope, is_a_test)
        positional = [of(each) for each in call.args]
        named = {each.key: of(each.value) for each in call.kwargs}
        if macro := scope.macros.get(_name_of(call.node)):
            self._read_macro(*macro, positional, named)
        elif isinstance(call.node, nodes.Getattr):
            owner, method = of(call.node.node), call.node.attr
            if method == "get" and call.args:
                return self._member(owner, _text_in(call.args[0]), is_a_test).union(*positional[1:])
            if method in ("items", "values"):
                values = _listed(_items(owner))
                return _listed(values) if method == "items" else values
        return _NOWHERE

    def _filtered(
        self, node: nodes.Filter, subject: Places, arguments: Places, is_a_test: bool
    ) -> Places:
        if node.name in ("default", "d"):
            return subject | arguments
        given = [each.value for each in node.kwargs if each.key == "attribute"]
        given += node.args[:1] if node.name in _ATTRIBUTE_COMES_FIRST else []
        is_a_test = is_a_test or node.name not in _GIVE_THE_ATTRIBUTE
        attributes = _NOWHERE
        for path in filter(None, map(_text_in, given)):
            attributes = _items(subject)
            for key in path.split("."):
                attributes = self._member(attributes, None if key.isdigit() else key, is_a_test)
        if node.name == "map":
            return _listed(attributes)
        if node.name in _MAKE_LISTS:  # Of items, or of a key with its value or its group.
            return _listed(_listed(subject if node.name == "groupby" else _items(subject)))
        if node.name in _PICK_AN_ITEM:
            return _items(subject)
        return subject if node.name in _KEEP_ITEMS else _NOWHERE

    def _member(self, places: Places, key: str | None, is_a_test: bool) -> Places:
        """With no key, it is any member."""
        if key is None:
            return _items(places)
        holders = frozenset(place for place in places if Step.INTO_A_LIST not in place)
        if holders:
            self.found[KeyRead(holders, key, is_a_test)] = None
        members = {(*at, key if at else self._columns.get(key, key)) for at in holders}
        return _items(places - holders) | members

    def _read_macro(
        self, macro: nodes.Macro, home: _Scope, positional: list[Places], named: dict[str, Places]
    ) -> None:
        given = dict(zip((each.name for each in macro.args), positional, strict=False)) | named
        parameters = {each.name: given.get(each.name, _NOWHERE) for each in macro.args}
        call = id(macro), tuple(parameters.values())
        if not (self._is_within(macro) or call in self._calls):
            self._calls.add(call)
            self._enter(macro, home.inner(parameters))


def _items(places: Places) -> Places:
    return frozenset(at[:-1] if Step.INTO_A_LIST in at else (*at, Step.INTO_ANY) for at in places)


def _listed(places: Places) -> Places:
    return frozenset((*at, Step.INTO_A_LIST) for at in places)


def _bound(target: nodes.Node, places: Places) -> dict[str, Places]:
    if isinstance(target, nodes.Tuple):
        return {n: p for each in target.items for n, p in _bound(each, _items(places)).items()}
    return {target.name: places} if isinstance(target, nodes.Name) else {}


def _text_in(node: nodes.Node) -> str | None:
    return node.value if isinstance(node, nodes.Const) and isinstance(node.value, str) else None


def _name_of(node: nodes.Node) -> str:
    if isinstance(node, nodes.Getattr):
        return f"{_name_of(node.node)}.{node.attr}"
    return node.name if isinstance(node, nodes.Name) else ""


def _imported(
    node: nodes.Import | nodes.FromImport, macros: Iterable[str]
) -> list[tuple[str, str]]:
    """Each macro's name in its module, and that by which it is called."""
    if isinstance(node, nodes.Import):
        return [(name, f"{node.target}.{name}") for name in macros]
    pairs = ((name, name) if isinstance(name, str) else name for name in node.names)
    return [pair for pair in pairs if pair[0] in macros]


def _blocks_without_super(tree: nodes.Template) -> set[str]:
    return {
        block.name
        for block in tree.find_all(nodes.Block)
        if all(each.name != "super" for each in block.find_all(nodes.Name))
    }
