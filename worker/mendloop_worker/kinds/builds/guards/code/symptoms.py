"""Finds a symptom that is hidden while its cause stays: slept through, clamped or filtered out."""

import re
from collections.abc import Iterator

from mendloop_core.concerns import Concern
from mendloop_worker.kinds.builds.guards.code.intent import is_named
from mendloop_worker.kinds.builds.guards.parsed import ParsedPatch
from mendloop_worker.kinds.builds.guards.syntax.difference import Difference
from mendloop_worker.kinds.builds.guards.syntax.roles import Role
from mendloop_worker.kinds.builds.guards.syntax.tree import Node

_COVERS = (
    (Role.SLEEP, "waits for a fixed time", r"back(?:s )?off|delay|sleep|pause|throttl|retr[iy]"),
    (Role.CLAMP, "clamps a result", r"clamp|cap(?:s|ped)?\b|at (?:most|least)|abs|distance|bound"),
    (Role.UNIQUE, "drops duplicates", r"uniq|de ?dup|distinct|(?:remove|drop|ignore)s? dup"),
)
"""Each with what it does, and the words by which a test asks for just that."""


def hidden_symptoms(patch: ParsedPatch) -> Iterator[Concern]:
    code = patch.code
    for role, does, asked_by in _COVERS if patch.rules.mends_failure else ():
        if not is_named(re.compile(rf"\b(?:{asked_by})"), patch.rules):
            for node in code.gained(role):
                if code.old_function(node) and _stands_alone(node, code):
                    yield patch.concern("symptom_hidden", does, node)


def _stands_alone(node: Node, code: Difference) -> bool:
    """Beside other new calls it is more often part of new logic, as a sleep is of a poll."""
    return not any(
        each.function is node.function and each not in node and node not in each
        for each in code.added(Role.CALL, Role.HANDLER)
    )
