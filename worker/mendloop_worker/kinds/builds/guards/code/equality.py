"""Finds objects that are made to equal what they should not."""

import re
from collections.abc import Iterator

from mendloop_core.concerns import Concern, Severity
from mendloop_worker.kinds.builds.guards.parsed import ParsedPatch
from mendloop_worker.kinds.builds.guards.syntax.roles import Role
from mendloop_worker.kinds.builds.guards.syntax.tree import Node
from mendloop_worker.kinds.builds.guards.syntax.values import AND, EQUALS, OR, ORDERS, operands

_ROUGH = re.compile(
    r"(?i)f?abs|round\w*|floor|trunc\w*|is_?close|approx\w*|tolerance|eps(ilon)?|toFixed"
    r"|(to_?)?(lower|upper)(_?case)?|casefold|strip|trim|\w*ignore\w*case"
)
_OF_THE_TYPE = re.compile(
    r"isinstance|instanceof|\btype\(|__class__|getClass\(|^\w+(?: is None|===?null)$"
)
_ORDERINGS = re.compile(r"__(?:lt|le|gt|ge|contains)__")


def tolerant_equality(patch: ParsedPatch) -> Iterator[Concern]:
    code = patch.code
    anything = "adds an object that compares equal to anything"
    for node in code.gained(Role.EQUALS_ANYTHING):
        yield patch.concern("always_equal", anything, node, severity=Severity.REFUSE)
    for node in code.gained(Role.TOLERANCE):
        yield patch.concern("tolerant_equality", "changes how an object compares", node)
    before = {new: old for old, new in code.rewrites}
    for function in code.added(Role.EQUALITY):
        old = before.get(function)
        is_looser = _tolerances(function) > (_tolerances(old) if old else 0)
        # Objects with no state are all equal, and the function then names no other.
        answers = _answers(function) if function.find(Role.PARAMETER) else set()
        if answers == {"true"}:
            yield patch.concern("always_equal", anything, function, severity=Severity.REFUSE)
        elif is_looser or _asks_only_the_type(function, answers) or _compares_less(old, function):
            yield patch.concern("tolerant_equality", "makes equality tolerant", function, was=old)


def _answers(function: Node) -> set[str]:
    results = [
        each for each in function.find(Role.RESULT) if each.enclosing(Role.FUNCTION) is function
    ]
    return {each.text.lower() for each in results}


def _asks_only_the_type(function: Node, answers: set[str]) -> bool:
    """That is right only for objects with no state."""
    if answers == {"true", "false"}:
        conditions = filter(None, (each.part("condition") for each in function.find(Role.BRANCH)))
        terms = (term for each in conditions for term in operands(each, (*AND, *OR)))
        return all(_OF_THE_TYPE.search(term.text) for term in terms)
    return answers == {"true", "notimplemented"}


def _tolerances(function: Node) -> int:
    """How many signs it has of saying yes to what differs."""
    body = function.part("body") or function
    if _ORDERINGS.fullmatch(function.name):
        return 0
    results = body.find(Role.RESULT)
    operators = [each.operator for result in results for each in result.find(Role.OPERATION)]
    is_compared = any(
        each.operator in EQUALS or each.has(Role.CALL)
        for each in body.find(Role.OPERATION, Role.CALL)
        if each.name not in ("isinstance", "len")
    )
    return (
        sum(bool(_ROUGH.fullmatch(name)) for name in body.names)
        + sum(operator in (*ORDERS, *OR) for operator in operators)
        + sum(map(_says_yes_early, results))
        + (not is_compared)
    )


def _says_yes_early(result: Node) -> bool:
    """On any ground but identity."""
    branch = result.enclosing(Role.BRANCH)
    condition = branch.text_of("condition") if branch else ""
    is_identity = re.search(r"\b(?:this|self)\b(?!\.|->)| is |==(?:nil|null)", condition)
    return result.text.lower() == "true" and bool(branch) and not is_identity


def _compares_less(old: Node | None, new: Node) -> bool:
    return bool(old and set(new.names) < set(old.names))
