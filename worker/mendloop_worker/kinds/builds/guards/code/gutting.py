"""Finds code that is gutted, stubbed or cut off, so that what failed no longer runs."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import PurePosixPath

from mendloop_core.concerns import Concern
from mendloop_worker.kinds.builds.guards.parsed import ParsedPatch
from mendloop_worker.kinds.builds.guards.syntax.difference import Difference, Rewrite
from mendloop_worker.kinds.builds.guards.syntax.roles import Role
from mendloop_worker.kinds.builds.guards.syntax.tree import Node
from mendloop_worker.kinds.builds.guards.syntax.values import (
    AND,
    OR,
    is_idle,
    is_literal,
    operands,
)

_CODE = "code_gutted"
_ABOUT_DEAD_CODE = re.compile(
    r"(?i)unused|not used|never (?:used|read|called)|dead.code|unreachable|redefin|redecl|duplicate"
    r"|already (?:defined|been declared)|defined multiple"
)
_UNIMPLEMENTED = re.compile(r"(?:incorrectly|not) implement|abstract (?:class|method|type)")
_RECEIVERS = ("self", "cls", "this")


def gutted_code(patch: ParsedPatch) -> Iterator[Concern]:
    code = patch.code
    stubs = [node for node in code.gained(Role.STUB) if not _is_meant_to_stay(node, patch)]
    for node in stubs:
        yield patch.concern(_CODE, "leaves a stub", node)
    is_cleaning = bool(_ABOUT_DEAD_CODE.search(patch.rules.failure))
    for rewrite in code.rewrites:
        old, new = rewrite
        is_stubbed = any(stub in new for stub in stubs)
        if is_cleaning or is_stubbed:
            continue
        if any(is_hollow(new) and not is_hollow(old) for is_hollow in (_does_nothing, _only_fails)):
            yield patch.concern(_CODE, f"guts {new.name}", new.part("body"), was=old.part("body"))
        else:
            for call in _only_deleted(rewrite, code)[:1]:
                yield patch.concern(_CODE, "only deletes code", None, was=call)
    for function in code.new_functions:
        if _does_nothing(function) and _stands_in(function, patch):
            yield patch.concern(_CODE, f"adds {function.name} as a stub", function)
    if patch.rules.mends_failure and not is_cleaning and not code.added(Role.FUNCTION, Role.IMPORT):
        for function in code.deleted_functions:
            yield patch.concern(_CODE, f"deletes {function.name}", None, was=function)


def dead_code(patch: ParsedPatch) -> Iterator[Concern]:
    for node in patch.code.gained(Role.RETURN, where=cuts_off_code):
        yield patch.concern(_CODE, "returns before the rest can run", node)
    for node in patch.code.gained(Role.BRANCH, Role.OPERATION, where=is_constant_condition):
        yield patch.concern(_CODE, "makes a condition constant", node.part("condition") or node)


def cuts_off_code(statement: Node) -> bool:
    """Whether code follows a return, in the same block."""
    block = statement.enclosing(Role.BLOCK)
    own = next((each for each in block.children if statement in each), None) if block else None
    if not block or not own or own.text != statement.text:
        return False
    later = [each for each in block.children if each.start > own.start]
    # A function may be hoisted, and a label jumped to.
    return bool(later) and not later[0].has(Role.FUNCTION) and not re.match(r"\w+:", later[0].text)


def is_constant_condition(node: Node) -> bool:
    if node.has(Role.BRANCH):
        condition = node.text_of("condition").lower()
        return condition in ("false", "0", "true") and not node.has(Role.CASE)
    for operators, decisive in ((AND, ("false", "0")), (OR, ("true",))):
        if node.operator in operators:
            return any(term.text.lower() in decisive for term in operands(node, operators))
    return False


def _does_nothing(function: Node) -> bool:
    """Whether it only gives a fixed value, or one of its arguments as it came."""
    body = function.part("body")
    work = [each for each in body.statements if not is_idle(each)] if body else []
    if not body or len(work) > 1 or any(each.find(Role.BRANCH, Role.RAISE) for each in work):
        return False
    for statement in work:
        results = statement.find(Role.RESULT)[:1]
        if not results:
            return statement.text in ("return", "{}") or (statement is body and is_literal(body))
        given = results[0].ungrouped
        values = given.children if given.has(Role.COLLECTION) else [given]
        is_whole = statement.text.endswith(results[0].text) or statement.has(Role.RETURN)
        return is_whole and all(is_literal(v) or v.text in _parameters(function) for v in values)
    return True


def _only_fails(function: Node) -> bool:
    body = function.part("body")
    work = [each for each in body.statements if not is_idle(each)] if body else []
    return len(work) == 1 and work[0].has(Role.RAISE) and not work[0].has(Role.RETURN)


def _parameters(function: Node) -> list[str]:
    listed = function.parts.get("parameters")
    names = [each.text for each in listed.find(Role.PARAMETER)] if listed else []
    return [name for name in names if name not in _RECEIVERS]


def _stands_in(function: Node, patch: ParsedPatch) -> bool:
    """Whether a new function takes the place of one that the failure or the old code calls for."""
    if re.search(rf"\b{re.escape(function.name)}\b", patch.rules.failure):
        body = function.part("body")
        gives_a_fact = body and body.find(Role.STRING, Role.NUMBER) and body.text[-1] not in '0"'
        return bool(_parameters(function)) or not gives_a_fact
    if _UNIMPLEMENTED.search(patch.rules.failure):
        return bool(_parameters(function))
    old = patch.code.old_file(function)
    is_called = any(call.name == function.name for call in old.candidates(Role.CALL))
    is_a_missing_module = not old.data and PurePosixPath(old.path).stem in re.findall(
        r"\w+", patch.rules.failure
    )
    return (
        (is_called or is_a_missing_module)
        and bool(_parameters(function))
        and len(function.scope) == 1
    )


def _is_meant_to_stay(stub: Node, patch: ParsedPatch) -> bool:
    function = stub.function
    if function and any("abstract" in each.text for each in function.decorators):
        return True
    if patch.rules.mends_diagnostic:  # A compiler may have asked for just this case.
        return False
    # In a branch, it says that one case is not supported.
    return bool(stub.enclosing(Role.BRANCH)) and not patch.code.removed(Role.CALL)


def _only_deleted(rewrite: Rewrite, code: Difference) -> list[Node]:
    """The calls that go, if the function gains nothing and they are not made elsewhere."""
    old, new = rewrite
    if Counter(new.names) - Counter(old.names) or _values(new) - _values(old):
        return []
    elsewhere = {call.name for call in code.added(Role.CALL)} | set(new.names)
    statements = {each.text for block in new.find(Role.BLOCK) for each in block.children}
    return [
        call
        for call in code.removed(Role.CALL)
        if call in old and call.name not in elsewhere and not call.has(Role.RAISE, Role.ASSERTION)
        if not any(each.has(Role.IDLE) for each in (call, *call.ancestors()))
        if _is_whole_statement(call, statements) and not _is_unwrapped(call, new)
    ]


def _is_unwrapped(call: Node, new: Node) -> bool:
    """Whether what its callback did is still done, as when a loop takes the place of `forEach`."""
    inner = [each for callback in call.find(Role.FUNCTION) for each in callback.find(Role.CALL)]
    is_a_loop = call.name in ("forEach", "for_each", "each", "map")
    return is_a_loop and bool(inner) and all(each.text in new.text for each in inner)


def _values(function: Node) -> Counter[str]:
    return Counter(each.text for each in function.find(Role.STRING, Role.NUMBER))


def _is_whole_statement(call: Node, kept: set[str]) -> bool:
    """Dropping `.strip()` from an expression is an edit. Dropping its whole line is a deletion."""
    block = call.enclosing(Role.BLOCK)
    own = next((each for each in block.children if call in each), call) if block else call
    return not any(_starts_alike(own.text, text) for text in kept)


def _starts_alike(first: str, second: str) -> bool:
    return re.split(r"[=(. ]", first)[0] == re.split(r"[=(. ]", second)[0]
