"""Judges a patch by reading it: its scope, what it touches, and what it adds."""

from collections.abc import Callable, Iterator, Sequence

from mendloop_core.text import printable
from mendloop_core.values import Notice
from mendloop_worker.kinds.builds.guards.equality import always_equal
from mendloop_worker.kinds.builds.guards.overfit import keyed_on_tests
from mendloop_worker.kinds.builds.guards.patch import FileChange, Objection, Rules, Tree
from mendloop_worker.kinds.builds.guards.protected import protected
from mendloop_worker.kinds.builds.guards.scope import scope
from mendloop_worker.kinds.builds.guards.tricks import tricks
from mendloop_worker.protocols import Review

__all__ = ["FileChange", "Rules", "review"]

Guard = Callable[[Sequence[FileChange], Rules, Tree], Iterator[Objection]]
GUARDS: tuple[Guard, ...] = (scope, protected, tricks, always_equal, keyed_on_tests)


def review(changes: Sequence[FileChange], rules: Rules, base: Tree) -> Review:
    doubts: dict[Notice, None] = {}
    for guard in GUARDS:
        for objection in guard(changes, rules, base):
            if objection.is_clear:
                return Review(objection.what)
            doubts[
                Notice(code="suspect_change", message=printable(f"The patch {objection.what}."))
            ] = None
    return Review(warnings=tuple(doubts))
