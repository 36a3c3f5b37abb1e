"""What an expression is worth without running it: constants followed, and arithmetic done."""

import operator
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from mendloop_worker.kinds.builds.guards.syntax.literals import Value
from mendloop_worker.kinds.builds.guards.syntax.roles import Role
from mendloop_worker.kinds.builds.guards.syntax.tree import Node

AND, OR = ("and", "&&"), ("or", "||")
EQUALS = ("==", "===", "!=", "!==", "is", "in", "not in")
ORDERS = ("<", "<=", ">", ">=")
_DEPTH = 4
"""How many names are followed, since two may be defined by each other."""
_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": lambda a, b: float(a) * float(b),  # As floats, so that no string is repeated.
    "/": operator.truediv,
    "**": lambda a, b: float(a) ** float(b),
    "<<": lambda a, b: a * 2.0**b,
}
_WRAPS_A_VALUE = re.compile(r"[A-Z].*|to_string|to_owned|into|from|new|of|vec|asList|strdup|\w*set")


def resolved(node: Node) -> Node:
    """The value of the constant that a node names, or else the node."""
    for _ in range(_DEPTH):
        is_member = not node.patterns and len(node.children) == 2 and node.text[-1:].isupper()
        if not (node.is_name or is_member) or not node.names:
            break
        definitions = node.source.definitions.get(node.names[-1], [])
        seen = [each for each in definitions if not each.function or node in each.function]
        value = seen[0].part("value") if len(seen) == 1 else None
        if not value or (seen[0].function and value.text in ("0", '""', "[]", "{}")):
            break  # A local that starts empty is filled later.
        node = value
    return node


def value_of(node: Node, depth: int = _DEPTH) -> Value | None:
    node = resolved(node)
    if node.literal is not None or not depth or not node.has(Role.OPERATION):
        return node.literal
    operands = [value_of(child, depth - 1) for child in node.children]
    with suppress(KeyError, TypeError, ValueError, ArithmeticError):
        result = _ARITHMETIC[node.operator](*([0, *operands][-2:]))
        return result if isinstance(result, str | int | float) else None
    return None


def values_in(node: Node, depth: int = _DEPTH) -> Iterator[Value]:
    """Every string and number that it holds or names."""
    if (value := value_of(node)) is not None:
        yield value
    elif (named := resolved(node)) is not node:
        yield from values_in(named, depth - 1) if depth and is_literal(named) else ()
    else:
        for child in node.children:
            yield from values_in(child, depth)


def is_literal(node: Node, depth: int = _DEPTH) -> bool:
    """Whether it is the same on every run: `Some(5)` and `[1, LIMIT]` are, and `fee(5)` is not."""
    if node.literal is not None or node.has(Role.CONSTANT):
        return True
    if (named := resolved(node)) is not node:
        return depth > 0 and is_literal(named, depth - 1)
    if node.is_name:
        return node.is_type_or_field
    children = node.children
    if node.has(Role.CALL):
        callee, arguments = node.part("name"), node.part("arguments")
        if not callee or not _WRAPS_A_VALUE.fullmatch(node.name):
            return False
        # A method's receiver counts, as in `"text".to_string()`, and a type's name does not.
        receivers = [each for each in callee.children[:1] if not each.text[:1].isupper()]
        children = [*receivers, *(arguments.children if arguments else ())]
    elif node.has(Role.ENTRY):
        children = children[1:]
    elif not children:
        return node.has(Role.COLLECTION) or node.is_type_or_field
    return not node.has(Role.FUNCTION) and all(is_literal(child, depth) for child in children)


def answer_of(body: Node | None) -> Node | None:
    """The literal that a branch or a function gives or assigns, if it does nothing else."""
    statements = [each for each in body.statements if not is_idle(each)] if body else []
    if len(statements) != 1:
        return None
    given = statements[0].find(Role.RESULT)[:1]
    assigned = [each.part("value") for each in statements[0].find(Role.DEFINITION)[:1]]
    answer = [*given, *assigned, statements[0]][0]
    is_plain = not statements[0].find(Role.BRANCH)
    return answer if answer and is_plain and is_literal(answer) else None


class KeptOrFixed(NamedTuple):
    condition: Node
    kept: Node
    fixed: Node


def kept_or_fixed(branch: Node) -> KeptOrFixed | None:
    """The parts of `x if test(x) else 1`, either way round, and of `if test(x): x = 1`."""
    condition, then, otherwise = map(branch.part, ("condition", "then", "otherwise"))
    for one, other in ((then, otherwise), (otherwise, then)):
        if condition and (fixed := answer_of(one)):
            assignment = fixed.enclosing(Role.DEFINITION)
            kept = assignment.part("name") if assignment and assignment in branch else other
            if kept and kept.names and _is_about(condition, kept):
                return KeptOrFixed(condition, kept, fixed)
    return None


def _is_about(condition: Node, subject: Node) -> bool:
    return subject.text in condition.text and set(subject.names) <= set(condition.names)


def is_idle(statement: Node) -> bool:
    """Whether it changes no result, as `pass` and logging do not."""
    inner = statement.children
    return statement.has(Role.IDLE) or (
        len(inner) == 1 and inner[0].text == statement.text and is_idle(inner[0])
    )


def skips(branch: Node) -> bool:
    """Whether it only goes on to the next turn of a loop."""
    then = branch.part("then")
    work = [each.text for each in then.statements if not is_idle(each)] if then else []
    return work == ["continue"]


def operands(node: Node, operators: tuple[str, ...]) -> list[Node]:
    """The terms of `a and b and c`, say."""
    node = node.ungrouped
    if node.operator not in operators:
        return [node]
    return [term for child in node.children for term in operands(child, operators)]


def words_of(name: str) -> str:
    """`loadSampleData` and `LOAD_SAMPLE_DATA` are both "load sample data"."""
    return " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)).lower()
