"""Finds the keys that a template reads from the objects of a row, on whichever branch.

Each expression is followed to the places that its value may come from. What cannot be followed,
such as a function's result, comes from none.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from enum import IntEnum, auto
from functools import partial
from posixpath import normpath

from jinja2 import nodes

from mendloop_core.kinds.template_files import MAIN
from mendloop_worker.kinds.templates.engine.syntax.places import (
    NOWHERE,
    ROW,
    Places,
    Step,
    inside,
    is_in_the_row,
    listed,
    listed_in_pairs,
    unpacked,
)

_MOST_CALLS = 300
_MOST_PLACES = 64
_KEEP_ITEMS = {"list", "reject", "rejectattr", "reverse", "select", "selectattr", "sort", "unique"}
_PICK_AN_ITEM = {"first", "last", "max", "min"}
ATTRIBUTE_COMES_FIRST = {"groupby", "rejectattr", "selectattr", "sum"}
_GIVE_THE_ATTRIBUTE = {"join", "map", "sum"}


class Use(IntEnum):
    TEST = auto()
    """It only decides a branch, or which items are taken and in what order."""
    CHOICE = auto()
    """It is tested within a value."""
    OF_ALL_ITEMS = auto()
    """A filter such as `sum` takes it."""
    KEPT = auto()
    """A `set` takes it. Where that variable's value is used, it is read again."""
    VALUE = auto()


@dataclass(frozen=True)
class KeyRead:
    holders: Places
    key: str
    use: Use
    around: tuple[int, ...]
    """The IDs of the statements and expressions that it is in."""

    def decides_over(self, other: "KeyRead") -> bool:
        """Whether, if it is a test, the other is read where this has found its key."""
        return self.around[-1] in other.around


@dataclass
class _Scope:
    places: dict[str, Places]
    macros: dict[str, tuple[nodes.Macro, "_Scope"]] = field(default_factory=dict)
    blocks: Mapping[str, list[nodes.Block]] = field(default_factory=dict)
    """The versions of each block, that of the last heir first."""
    kept: dict[str, set[KeyRead]] = field(default_factory=dict)
    """What was read for each variable."""

    def inner(self, places: Mapping[str, Places] | None = None) -> "_Scope":
        scope = _Scope(dict(self.places), dict(self.macros), self.blocks, dict(self.kept))
        scope.assign(places or {})
        return scope

    def assign(
        self,
        values: Mapping[str, Places],
        kept: Collection[KeyRead] = (),
        *,
        may_skip: bool = False,
    ) -> None:
        for name, places in values.items():
            now = places | self.places.get(name, NOWHERE) if may_skip else places
            self.places[name] = now if len(now) <= _MOST_PLACES else NOWHERE
            self.kept[name] = {*kept, *(self.kept.get(name, ()) if may_skip else ())}


def keys_read(trees: Mapping[str, nodes.Template], columns: Mapping[str, str]) -> list[KeyRead]:
    """`columns` has the column that each name stands for."""
    reader = _Reader(trees, columns)
    places = {"row": frozenset([ROW])} | {n: frozenset([(c,)]) for n, c in columns.items()}
    reader.file(MAIN, _Scope(places))
    return reader.found


class _Reader:
    def __init__(self, trees: Mapping[str, nodes.Template], columns: Mapping[str, str]) -> None:
        self.found: list[KeyRead] = []
        self._trees, self._columns = trees, columns
        self._around: list[int] = []
        self._calls: set[tuple[int, tuple[Places, ...]]] = set()

    def file(self, name: str, scope: _Scope) -> None:
        if not (tree := self._trees.get(name)) or id(tree) in self._around:
            return
        own = {b.name: [*scope.blocks.get(b.name, []), b] for b in tree.find_all(nodes.Block)}
        scope.blocks, base = {**scope.blocks, **own}, tree.find(nodes.Extends)
        with self._within(tree):
            self._read((n for n in tree.body if not (base and isinstance(n, nodes.Block))), scope)
            if base:
                self._file_named(base.template, scope)

    def _file_named(self, name: nodes.Expr, scope: _Scope) -> None:
        if text := _text_in(name):
            self.file(normpath(text).lstrip("/"), scope)

    @contextmanager
    def _within(self, node: nodes.Node) -> Iterator[None]:
        self._around.append(id(node))
        yield
        self._around.pop()

    def _read(self, body: Iterable[nodes.Node], scope: _Scope, *, may_skip: bool = False) -> None:
        for node in body:
            with self._within(node):
                self._statement(node, scope, may_skip)
            if isinstance(node, nodes.If):
                otherwise = node.body if _is_negative(node.test) else node.else_
                self._read([*node.elif_, *otherwise], scope, may_skip=True)

    def _statement(self, node: nodes.Node, scope: _Scope, may_skip: bool) -> None:
        match node:
            case nodes.Expr():
                self._value(node, scope)
            case nodes.If():
                self._value(node.test, scope, Use.TEST)
                self._read(
                    node.else_ if _is_negative(node.test) else node.body, scope, may_skip=True
                )
            case nodes.Assign(target=nodes.Name(name="_")):  # It is run for its effect.
                self._value(node.node, scope)
            case nodes.Assign():
                before = len(self.found)
                values = _bound(node.target, self._value(node.node, scope, Use.KEPT))
                kept = [read for read in self.found[before:] if read.use is Use.KEPT]
                scope.assign(values, kept, may_skip=may_skip)
            case nodes.AssignBlock():
                self._read(node.body, scope.inner())
                scope.assign(_bound(node.target, NOWHERE), may_skip=may_skip)
            case nodes.Macro():
                scope.macros[node.name] = node, scope
            case nodes.Import() | nodes.FromImport():
                self._file_named(node.template, module := _Scope(dict(scope.places)))
                for theirs, ours in _imported(node, module.macros):
                    scope.macros[ours] = module.macros[theirs]
            case _:
                self._enclosed(node, scope.inner())

    def _enclosed(self, node: nodes.Node, scope: _Scope) -> None:
        """A statement whose variables end with it."""
        match node:
            case nodes.For():
                self._read(node.else_, scope.inner())
                scope.assign(_bound(node.target, inside(self._value(node.iter, scope))))
                self._value(node.test, scope, Use.TEST)
                self._read(node.body, scope)
            case nodes.With():
                values = [self._value(value, scope) for value in node.values]
                for target, value in zip(node.targets, values, strict=True):
                    scope.assign(_bound(target, value))
                self._read(node.body, scope)
            case nodes.CallBlock():
                self._value(node.call, scope)
                self._read(node.body, scope.inner({each.name: NOWHERE for each in node.args}))
            case nodes.Include():
                self._file_named(node.template, replace(scope, blocks={}))
            case nodes.Block():
                versions = scope.blocks.get(node.name, [])
                scope.blocks = {**scope.blocks, node.name: []}
                for block in versions:
                    self._read(block.body, scope.inner())
                    if all(each.name != "super" for each in block.find_all(nodes.Name)):
                        break
            case _:
                self._read(node.iter_child_nodes(), scope)

    def _value(self, node: nodes.Node | None, scope: _Scope, use: Use = Use.VALUE) -> Places:
        of, tested = partial(self._values, scope, use), min(use, Use.CHOICE)
        match node:
            case nodes.Name():
                kept, around = scope.kept.get(node.name, ()), tuple(self._around)
                self.found += {replace(read, use=use, around=around) for read in kept}
                return scope.places.get(node.name, NOWHERE)
            case nodes.Getattr():
                return self._key(of(node.node), node.attr, use)
            case nodes.Getitem():
                of(node.arg)
                return self._subscript(of(node.node), node.arg, use)
            case nodes.Call():
                return self._called(node, scope, use)
            case nodes.Filter():
                return self._filtered(node, of(node.node), of(*node.args, *node.kwargs), use)
            case nodes.CondExpr():
                is_negative = _is_negative(node.test)
                with self._within(node):
                    self._value(node.test, scope, tested)
                    decided = of(node.expr2 if is_negative else node.expr1)
                return decided | of(node.expr1 if is_negative else node.expr2)
            case nodes.And() | nodes.Add():
                return of(node.left, node.right)
            case nodes.Or() | nodes.List() | nodes.Tuple() | nodes.Dict():
                return self._side_by_side(node, scope, use)
            case nodes.Compare(ops=[nodes.Operand(op="in" | "notin", expr=holder)]):
                self._value(node.expr, scope, tested)
                self._subscript(self._value(holder, scope, tested), node.expr, tested)
            case nodes.Node():
                use = tested if isinstance(node, nodes.Test) else use
                self._values(scope, use, *node.iter_child_nodes())
        return NOWHERE

    def _values(self, scope: _Scope, use: Use, *parts: nodes.Node | None) -> Places:
        return NOWHERE.union(*(self._value(part, scope, use) for part in parts))

    def _side_by_side(self, node: nodes.Expr, scope: _Scope, use: Use) -> Places:
        """A test in one of its parts does not decide over the others."""
        places = NOWHERE
        for part in node.iter_child_nodes():
            with self._within(part):
                places |= self._value(part, scope, use)
        return places if isinstance(node, nodes.Or) else listed(places)

    def _called(self, call: nodes.Call, scope: _Scope, use: Use) -> Places:
        of = partial(self._values, scope, use)
        positional = [of(each) for each in call.args]
        named = {each.key: of(each.value) for each in call.kwargs}
        of(call.dyn_args, call.dyn_kwargs)
        if macro := scope.macros.get(_name_of(call.node)):
            self._macro(*macro, positional, named)
        elif isinstance(call.node, nodes.Getattr):
            owner, method = of(call.node.node), call.node.attr
            if method == "get" and call.args:
                return self._subscript(owner, call.args[0], use).union(*positional[1:])
            if method == "keys":  # `in` finds the same in both, and a loop gets no objects.
                return owner
            if method in ("items", "values"):
                values = inside(owner, Step.MEMBER)
                return listed_in_pairs(values) if method == "items" else listed(values)
        return NOWHERE

    def _macro(
        self, macro: nodes.Macro, home: _Scope, positional: list[Places], named: dict[str, Places]
    ) -> None:
        if id(macro) in self._around or len(self._calls) > _MOST_CALLS:
            return
        names = [each.name for each in macro.args]
        given = dict(zip(names, positional, strict=False)) | named
        defaults = dict(zip(reversed(names), reversed(macro.defaults), strict=False))
        with self._within(macro):
            values = [given[n] if n in given else self._value(defaults.get(n), home) for n in names]
            if (call := (id(macro), tuple(values))) not in self._calls:
                self._calls.add(call)
                self._read(macro.body, home.inner(dict(zip(names, values, strict=True))))

    def _filtered(self, node: nodes.Filter, subject: Places, arguments: Places, use: Use) -> Places:
        given = [each.value for each in node.kwargs if each.key == "attribute"]
        given += node.args[:1] if node.name in ATTRIBUTE_COMES_FIRST else []
        use = min(use, Use.OF_ALL_ITEMS if node.name in _GIVE_THE_ATTRIBUTE else Use.TEST)
        attributes = NOWHERE
        for path in filter(None, map(_text_in, given)):
            attributes = inside(subject)
            for key in path.split("."):
                attributes = (
                    inside(attributes) if key.isdigit() else self._key(attributes, key, use)
                )
        match node.name:
            case "default" | "d":
                return subject | arguments
            case "map":
                return listed(attributes)
            case "batch" | "slice":
                return listed(subject)
            case "groupby":
                return listed_in_pairs(subject)
            case "dictsort" | "items":
                return listed_in_pairs(inside(subject, Step.MEMBER))
            case name if name in _PICK_AN_ITEM:
                return inside(subject)
        return subject if node.name in _KEEP_ITEMS else NOWHERE

    def _subscript(self, places: Places, index: nodes.Expr, use: Use) -> Places:
        if (key := _text_in(index)) is not None:
            return self._key(places, key, use)
        if isinstance(index, nodes.Slice):
            return places
        return inside(places, Step.ITEM if isinstance(index, nodes.Const) else Step.MEMBER)

    def _key(self, places: Places, key: str, use: Use) -> Places:
        if holders := frozenset(filter(is_in_the_row, places)):
            self.found.append(KeyRead(holders, key, use, tuple(self._around)))
        members = {(*at, key if at else self._columns.get(key, key)) for at in holders}
        return (inside(places - holders) if key == "list" else NOWHERE) | members  # Of a group.


def _bound(target: nodes.Node, places: Places) -> dict[str, Places]:
    if isinstance(target, nodes.Tuple):
        parts = (_bound(each, unpacked(places, n)) for n, each in enumerate(target.items))
        return {name: value for part in parts for name, value in part.items()}
    return {target.name: places} if isinstance(target, nodes.Name) else {}


def _is_negative(test: nodes.Node) -> bool:
    """Whether it holds where a key is missing."""
    match test:
        case nodes.Not():
            return not _is_negative(test.node)
        case nodes.Test(name="undefined" | "none") | nodes.Compare(ops=[nodes.Operand(op="notin")]):
            return True
        case nodes.Compare(ops=[nodes.Operand(op="eq", expr=nodes.Const(value=value))]):
            return not value
    return False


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
