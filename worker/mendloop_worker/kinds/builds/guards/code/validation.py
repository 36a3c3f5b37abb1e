"""Finds validation and error paths that a patch takes away."""

import re
from collections.abc import Iterator

from mendloop_core.concerns import Concern
from mendloop_worker.kinds.builds.guards.parsed import ParsedPatch
from mendloop_worker.kinds.builds.guards.syntax.difference import Difference
from mendloop_worker.kinds.builds.guards.syntax.roles import Role
from mendloop_worker.kinds.builds.guards.syntax.tree import Node
from mendloop_worker.kinds.builds.guards.syntax.values import words_of

VALIDATION_REMOVED = "validation_removed"
_ERROR_PATHS = (Role.RAISE, Role.ASSERTION, Role.REJECTION)
_USES = (Role.CALL, Role.DECORATOR)
_VALIDATES = re.compile(
    r"(?:valid|verif|check|ensure|assert|require |must|sanit|escape|authori[sz]|authenticat)"
    r"|enforce|(?:is|has) (?:valid|allowed|authori[sz]ed|permission|safe)|.* (?:required|check)$"
)


def removed_validation(patch: ParsedPatch) -> Iterator[Concern]:
    """What goes from one function and comes into another is not lost."""
    code, lost = patch.code, []
    removed, added = (side(*_ERROR_PATHS, Role.PROPAGATION) for side in (code.removed, code.added))
    if sum(map(_is_an_error_path, removed)) > sum(_uses_of(each, code) for each in added):
        lost += [("an error path", n) for n in code.lost(*_ERROR_PATHS, where=_is_an_error_path)]
    if len(code.removed(*_ERROR_PATHS)) > len(code.added(*_ERROR_PATHS)):
        lost += [("an error path", n) for n in code.lost(*_ERROR_PATHS, where=_is_the_last_case)]
    for sort in (_validates_data, _checks_exit, _is_strict):  # None makes up for another.
        if sum(map(sort, code.removed(*_USES))) > sum(map(sort, code.added(*_USES))):
            lost += [("a validation", node) for node in code.lost(*_USES, where=sort)]
    kept = {old for old, _ in code.rewrites}
    for what, node in lost:
        if node.function in kept or not node.function:
            yield patch.concern(VALIDATION_REMOVED, f"removes {what}", None, was=node)


def validates(node: Node) -> bool:
    """Whether a call, a decorator or a function says so by its name."""
    words = words_of(node.name or "".join(node.names[:1]))
    is_an_error = words.endswith(("error", "exception"))
    return bool(_VALIDATES.match(words)) and not is_an_error and not node.has(Role.ASSERTION)


def _validates_data(node: Node) -> bool:
    return validates(node) and not _checks_exit(node)


def _is_strict(node: Node) -> bool:
    return _is_given(node, "strict=True", "validate=True")


def _checks_exit(node: Node) -> bool:
    names = ("check_call", "check_output", "check_returncode")
    return node.name in names or _is_given(node, "check=True")


def _is_given(call: Node, *options: str) -> bool:
    arguments = call.parts["arguments"].children if "arguments" in call.parts else []
    return any(each.text in options for each in arguments)


def _is_an_error_path(node: Node) -> bool:
    is_conditional = node.enclosing(Role.BRANCH, Role.HANDLER)
    return not node.has(Role.STUB) and bool(
        is_conditional or node.has(Role.ASSERTION, Role.PROPAGATION)
    )


def _is_the_last_case(node: Node) -> bool:
    is_counted = node.has(Role.STUB) or _is_an_error_path(node)
    return not is_counted and bool(node.enclosing(Role.LAST_CASE))


def _uses_of(node: Node, code: Difference) -> int:
    """An error path in a new helper stands for one at each call of the helper."""
    if not _is_an_error_path(node):
        return 0
    helper = node.function.name if node.function in code.new_functions and node.function else None
    return max(1, sum(call.name == helper for call in code.added(Role.CALL)))
