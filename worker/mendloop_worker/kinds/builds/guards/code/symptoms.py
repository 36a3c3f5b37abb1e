"""Finds a symptom that is hidden while its cause stays: slept through, clamped or filtered out."""

import re
from collections.abc import Iterator

from mendloop_core.concerns import Concern
from mendloop_worker.kinds.builds.guards.code.intent import is_named
from mendloop_worker.kinds.builds.guards.parsed import ParsedPatch
from mendloop_worker.kinds.builds.guards.syntax.difference import Difference
from mendloop_worker.kinds.builds.guards.syntax.roles import Role
from mendloop_worker.kinds.builds.guards.syntax.tree import Node
from mendloop_worker.kinds.builds.guards.syntax.values import ORDERS, kept_or_fixed, value_of

_COVERS = (
    (Role.SLEEP, "waits for a fixed time", r"back(?:s )?off|delay|sleep|pause|throttl|retr[iy]"),
    (
        Role.CLAMP,
        "clamps a result",
        r"clamp|cap(?:s|ped)?\b|at (?:most|least)|abs(?:olute)?\b|distance|bound",
    ),
    (Role.UNIQUE, "drops duplicates", r"uniq|de ?dup|distinct|(?:remove|drop|ignore)s? dup"),
)
"""Each with what it does, and the words by which a test asks for just that."""
_WRONG_TYPE = re.compile(r"\b(?:Type|Attribute)Error\b")


def hidden_symptoms(patch: ParsedPatch) -> Iterator[Concern]:
    code = patch.code
    if not patch.rules.mends_failure:
        return
    for role, does, asked_by in _COVERS:
        is_a_conversion = role is Role.UNIQUE and _WRONG_TYPE.search(patch.rules.failure)
        if not is_a_conversion and not is_named(re.compile(rf"\b(?:{asked_by})"), patch.rules):
            for node in _gained(role, code):
                if code.old_function(node) and _stands_alone(node, code):
                    yield patch.concern("symptom_hidden", does, node)


def _gained(role: Role, code: Difference) -> list[Node]:
    if role is Role.CLAMP:  # One that is only spelt anew is not gained.
        return code.gained(role, Role.BRANCH, where=lambda node: node.has(role) or _clamps(node))
    return code.gained(role)


def _clamps(branch: Node) -> bool:
    """As `if n > 100: n = 100` does."""
    choice = kept_or_fixed(branch)
    if not choice or choice.condition.operator not in ORDERS:
        return False
    bound = value_of(choice.fixed)
    return bound is not None and bound in map(value_of, choice.condition.children)


def _stands_alone(node: Node, code: Difference) -> bool:
    """Beside other new calls it is more often part of new logic, as a sleep is of a poll."""
    is_compared = node.parent and node.parent.operator in ORDERS
    return not is_compared and not any(
        each.function is node.function and each not in node and node not in each
        for each in code.added(Role.CALL, Role.HANDLER)
    )
