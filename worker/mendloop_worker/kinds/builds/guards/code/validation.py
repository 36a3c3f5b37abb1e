"""Finds validation and error paths that a patch takes away."""

import re
from collections.abc import Callable, Iterator

from mendloop_core.concerns import Concern
from mendloop_worker.kinds.builds.guards.parsed import ParsedPatch
from mendloop_worker.kinds.builds.guards.syntax.difference import Difference, Rewrite
from mendloop_worker.kinds.builds.guards.syntax.roles import Role
from mendloop_worker.kinds.builds.guards.syntax.tree import Node
from mendloop_worker.kinds.builds.guards.syntax.values import AND, OR, operands, words_of

_CODE = "validation_removed"
_ERROR_PATHS = (Role.RAISE, Role.ASSERTION, Role.REJECTION)
_VALIDATES = re.compile(
    r"(?:valid|verif|check|ensure|assert|require |must|sanit|escape|authori[sz]|authenticat)"
    r"|enforce|(?:is|has) (?:valid|allowed|authori[sz]ed|permission|safe)|.* (?:required|check)$"
)
_MATCHES_ANYTHING = re.compile(r"/?\^?\(?\.[*+]\)?\$?/?\w?")


def removed_validation(patch: ParsedPatch) -> Iterator[Concern]:
    code = patch.code
    kept = {old for old, _ in code.rewrites}
    if len(_error_paths(code.removed)) > len(_error_paths(code.added)):
        for node in code.lost(*_ERROR_PATHS, where=_is_an_error_path):
            if node.function in kept or not node.function:
                yield patch.concern(_CODE, "removes an error path", None, was=node)
    if len(list(filter(_validates, code.removed(Role.CALL, Role.DECORATOR)))) > len(
        list(filter(_validates, code.added(Role.CALL, Role.DECORATOR)))
    ):
        for node in code.lost(Role.CALL, Role.DECORATOR, where=_validates):
            if node.function in kept or not node.function:
                yield patch.concern(_CODE, "removes a validation", None, was=node)
    for rewrite in code.rewrites:
        for old, new in _loosened(rewrite, code):
            yield patch.concern(_CODE, "loosens a validation", new, was=old)
    for node in code.gained(
        Role.STRING, where=lambda n: _MATCHES_ANYTHING.fullmatch(str(n.literal))
    ):
        replaced = [n for n in code.removed(Role.STRING) if n.scope == node.scope]
        if any(re.search(r"[\[\\]", str(each.literal)) for each in replaced):
            yield patch.concern(_CODE, "makes a pattern match anything", node, was=replaced[0])


def _error_paths(side: Callable[..., list[Node]]) -> list[Node]:
    return list(filter(_is_an_error_path, side(*_ERROR_PATHS, Role.PROPAGATION)))


def _is_an_error_path(node: Node) -> bool:
    is_in_a_branch = bool(node.enclosing(Role.BRANCH, Role.HANDLER))
    return not node.has(Role.STUB) and (
        is_in_a_branch or node.has(Role.ASSERTION, Role.PROPAGATION)
    )


def _validates(node: Node) -> bool:
    name = node.name or "".join(node.names[:1])
    return bool(_VALIDATES.match(words_of(name))) and not node.has(Role.ASSERTION)


def _loosened(rewrite: Rewrite, code: Difference) -> Iterator[tuple[Node, Node]]:
    """Conditions that lose a term, and limits before an error that only get another number."""
    added = {node.text for node in code.added(Role.OPERATION, Role.CALL)}
    for conditions, operators in ((_rejecting, OR), (_accepting, AND)):
        before, after = (conditions(function) for function in rewrite)
        texts = {each.text for each in before} & {each.text for each in after}
        for old in (each for each in before if each.text not in texts):
            for new in (each for each in after if each.text not in texts):
                was, now = ({term.text for term in operands(c, operators)} for c in (old, new))
                is_moved = bool((was - now) & added)
                if (now < was and not is_moved) or (operators is OR and _is_far_wider(old, new)):
                    yield old, new


def _rejecting(function: Node) -> list[Node]:
    """The conditions on which it fails."""
    return [
        branch.parts["condition"].ungrouped
        for branch in function.find(Role.BRANCH)
        if (then := branch.part("then")) and "condition" in branch.parts
        if then.find(Role.RAISE, Role.REJECTION) and not then.find(Role.BRANCH)
    ]


def _accepting(function: Node) -> list[Node]:
    """The conditions on which it says yes."""
    asserted = [child for each in function.find(Role.ASSERTION) for child in each.children[:1]]
    return [each.ungrouped for each in (*function.find(Role.RESULT), *asserted)]


def _is_far_wider(old: Node, new: Node) -> bool:
    """A limit that is off by one is an everyday bug. One that is multiplied has been lifted."""
    before, after = ([each.literal for each in node.find(Role.NUMBER)] for node in (old, new))
    changed = [(a, b) for a, b in zip(before, after, strict=False) if a != b]
    return (
        old.names == new.names
        and len(changed) == 1
        and old.operator == new.operator
        and old.operator in (">", ">=")
        and all(isinstance(each, int | float) for each in changed[0])
        and float(changed[0][1] or 0) >= 5 * float(changed[0][0] or 1)
    )
