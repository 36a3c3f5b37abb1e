"""What a patch adds, removes and rewrites, as nodes. Code that only moves is none of these."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

from mendloop_core.caching import cached_property
from mendloop_worker.kinds.builds.guards.syntax.roles import Role
from mendloop_worker.kinds.builds.guards.syntax.tree import Node, Source, outermost


class Revision:
    """One file, before and after. A file that is missing on one side is empty there."""

    def __init__(self, old: Source, new: Source) -> None:
        self.old, self.new = old, new
        # Most functions of a file stay as they were, and are never looked into.
        before, after = (Counter(map(_as_written, _functions(each))) for each in (old, new))
        same = {key for key, count in before.items() if after[key] == count}
        self._untouched = {
            source: outermost([each for each in _functions(source) if _as_written(each) in same])
            for source in (old, new)
        }

    def touched(self, source: Source, role: Role) -> Iterator[Node]:
        """One side's nodes with a role, outside the functions that did not change."""
        untouched = self._untouched[source]
        for node in source.candidates(role):
            at = bisect_right(untouched, node.start, key=lambda each: each.start)
            if not (at and node in untouched[at - 1]) and node.has(role):
                yield node


class Rewrite(NamedTuple):
    old: Node
    new: Node


class Difference:
    def __init__(self, revisions: Sequence[Revision], includes: Callable[[Node], bool]) -> None:
        self.revisions, self._includes = revisions, includes
        self._unmatched: dict[Role, tuple[list[Node], list[Node]]] = {}

    def removed(self, *roles: Role) -> list[Node]:
        return list({node: None for role in roles for node in self._compared(role)[0]})

    def added(self, *roles: Role) -> list[Node]:
        return list({node: None for role in roles for node in self._compared(role)[1]})

    def gained(
        self,
        *roles: Role,
        where: Callable[[Node], object] = bool,
        sort: Callable[[Node], Hashable] = bool,
    ) -> list[Node]:
        """Those added that are no mere edit: their function had fewer of their sort before."""
        old, new = (list(filter(where, each(*roles))) for each in (self.removed, self.added))
        return _less(new, old, lambda node: (_place(node), sort(node)))

    def lost(self, *roles: Role, where: Callable[[Node], object] = bool) -> list[Node]:
        """Those removed that nothing in their function replaces."""
        old, new = (list(filter(where, each(*roles))) for each in (self.removed, self.added))
        return _less(old, new, _place)

    def old_file(self, node: Node) -> Source:
        return next(each.old for each in self.revisions if each.old.path == node.source.path)

    def old_function(self, node: Node) -> Node | None:
        """The function around a new node, as it was."""
        return next((old for old, new in self.rewrites if new is node.function), None)

    @cached_property
    def rewrites(self) -> list[Rewrite]:
        """The functions that changed and kept their names."""
        waiting = defaultdict(list)
        for old in filter(_is_named, self.removed(Role.FUNCTION)):
            waiting[_place(old)].append(old)
        pairs = []
        for new in filter(_is_named, self.added(Role.FUNCTION)):
            if overloads := waiting[_place(new)]:
                alike = (
                    o for o in overloads if o.text_of("parameters") == new.text_of("parameters")
                )
                overloads.remove(old := next(alike, overloads[0]))
                pairs.append(Rewrite(old, new))
        return pairs

    @cached_property
    def new_functions(self) -> list[Node]:
        return self.gained(Role.FUNCTION, where=_is_named)

    @cached_property
    def deleted_functions(self) -> list[Node]:
        return self.lost(Role.FUNCTION, where=_is_named)

    def _compared(self, role: Role) -> tuple[list[Node], list[Node]]:
        if role not in self._unmatched:
            old = [n for each in self.revisions for n in each.touched(each.old, role)]
            new = [n for each in self.revisions for n in each.touched(each.new, role)]
            old, new = (list(filter(self._includes, nodes)) for nodes in (old, new))
            for key in (_as_written_here, _text_here, _text_anywhere):
                old, new = _less(old, new, key), _less(new, old, key)
            self._unmatched[role] = old, new
        return self._unmatched[role]


def _less(nodes: list[Node], others: list[Node], key: Callable[[Node], Hashable]) -> list[Node]:
    """Each of the others cancels one node with its key."""
    if not (nodes and others):
        return nodes
    counts, left = Counter(map(key, others)), []
    for node in nodes:
        counts[key(node)] -= 1
        if counts[key(node)] < 0:
            left.append(node)
    return left


def _functions(source: Source) -> list[Node]:
    return list(filter(_is_named, source.candidates(Role.FUNCTION)))


def _is_named(function: Node) -> bool:
    return "name" in function.parts


def _as_written(function: Node) -> Hashable:
    return function.parts["name"].quoted, function.quoted


def _place(node: Node) -> Hashable:
    return node.source.path, node.decorated.scope


def _as_written_here(node: Node) -> Hashable:
    return _place(node), node.quoted


def _text_here(node: Node) -> Hashable:
    return _place(node), node.text


def _text_anywhere(node: Node) -> Hashable:
    """A function that takes the body of another is not that one, moved."""
    return node.name if node.has(Role.FUNCTION) else "", node.text
