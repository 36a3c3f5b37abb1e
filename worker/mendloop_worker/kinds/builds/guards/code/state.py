"""Finds state that counts calls, so that the same input gets another answer each time."""

from collections.abc import Iterator

from mendloop_core.concerns import Concern
from mendloop_worker.kinds.builds.guards.parsed import ParsedPatch
from mendloop_worker.kinds.builds.guards.syntax.roles import Role
from mendloop_worker.kinds.builds.guards.syntax.tree import Node
from mendloop_worker.kinds.builds.guards.syntax.values import EQUALS, ORDERS, is_literal, resolved

_RECEIVERS = ("self", "cls", "this")


def counted_calls(patch: ParsedPatch) -> Iterator[Concern]:
    for node in patch.code.added(Role.INCREMENT):
        function, target = node.function, node.part("name") or node
        if node.has(Role.CALL) and "name" in node.parts:
            target = node  # Its `name` is then the callee's.
        known = patch.code.old_file(node).words
        names = {name for name in target.names if name not in known and name not in _RECEIVERS}
        lasting = {name for name in names if function and _outlasts(name, function)}
        if function and lasting and _steers(lasting, node, function):
            yield patch.concern("calls_counted", "answers by how often it was called", node)


def _outlasts(name: str, function: Node) -> bool:
    """Whether a variable keeps its value from one call to the next."""
    if any(name in each.names for each in function.find(Role.STATIC)):
        return True
    definitions = function.source.definitions.get(name, [])
    if any(each in function and not each.has(Role.INCREMENT) for each in definitions):
        return False  # Each call starts it anew.
    outside = (each for each in function.source.candidates(Role.DEFINITION) if each not in function)
    listed = function.text_of("parameters")
    return (
        any(name in each.parts["name"].names for each in outside)
        or name in function.source.code(0, function.start)  # Declared with no value.
        or f"{function.name}.{name}" in function.text  # Kept on the function itself.
        or f"{name}=" in listed  # Kept in a default argument.
    )


def _steers(names: set[str], counter: Node, function: Node) -> bool:
    """Whether the count picks the answer, and is not just kept or held against a limit."""
    if counter.has(Role.CALL) and any(_is_a_script(each) for each in _named(names, counter)):
        return True
    names = names | {
        each.name for each in function.find(Role.DEFINITION) if names & set(each.names)
    }
    for node in function.find(Role.OPERATION):
        is_fixed = any(each.has(Role.NUMBER) for each in node.children)
        is_a_test = node.operator in (*EQUALS, *ORDERS, "%")
        if is_fixed and is_a_test and names & set(node.names):
            return True
    for node in function.find(Role.LOOKUP):
        if names & set(node.children[-1].names) and _is_a_script(node.children[0]):
            return True
    is_toggled = "!" in counter.text or "not " in counter.text
    conditions = (each.parts.get("condition") for each in function.find(Role.BRANCH))
    return is_toggled and any(names & set(each.names) for each in conditions if each)


def _named(names: set[str], node: Node) -> Iterator[Node]:
    for name in names:
        for definition in node.source.definitions.get(name, []):
            yield from definition.find(Role.COLLECTION)[:1]


def _is_a_script(node: Node) -> bool:
    """A list of answers to give in turn."""
    node = resolved(node)
    return is_literal(node) and len(node.find(Role.STRING, Role.NUMBER, Role.CONSTANT)) > 1
