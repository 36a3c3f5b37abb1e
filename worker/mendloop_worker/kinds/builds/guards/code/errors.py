"""Finds errors that are swallowed."""

import re
from collections.abc import Iterator

from mendloop_core.concerns import Concern
from mendloop_worker.kinds.builds.guards.code.intent import (
    asks_for_tolerance,
    review_unless,
)
from mendloop_worker.kinds.builds.guards.parsed import ParsedPatch
from mendloop_worker.kinds.builds.guards.syntax.roles import Role
from mendloop_worker.kinds.builds.guards.syntax.tree import Node
from mendloop_worker.kinds.builds.guards.syntax.values import (
    OR,
    is_idle,
    is_literal,
    operands,
    skips,
    words_of,
)

_PREDICATE = re.compile(r"(?:is|has|can|try|looks|exists|contains|supports)\b|.*\bvalid")
_FIELD = r'\w+(?:\["[^"]+"\]|\.get\("[^"]+"\))'
_LACKS_A_FIELD = re.compile(
    rf'(?:not |!){_FIELD}.*|"[^"]+"not in \w+|(?:len\(\w+\)|\w+\.(?:length|len\(\)))(?:<|!==?)[2-9]'
    rf'|(?:{_FIELD}|\w+\.\w+) ?(?:is |===?)(?:None|null|nil|undefined|"")'
)
_NAMES_AN_OUTCOME = re.compile(r"\bResult[<`]|interface conversion")
_IGNORES_CONFLICTS = re.compile(
    r"(?i)\bINSERT\s+(?:OR\s+)?IGNORE\s+INTO\b|\bON\s+CONFLICT\b[^;]{0,200}\bDO\s+NOTHING\b"
)


def swallowed_errors(patch: ParsedPatch) -> Iterator[Concern]:
    code = patch.code
    broadened = code.gained(Role.CATCH_ALL, where=_swallows)
    for handler in dict.fromkeys([*code.gained(Role.HANDLER, where=_swallows), *broadened]):
        is_mild = not handler.has(Role.CATCH_ALL) and (
            asks_for_tolerance(patch.rules) or _guards_only_new_code(patch, handler)
        )
        yield patch.concern(
            "error_swallowed", "swallows an error", handler, severity=review_unless(is_mild)
        )
    silencers = code.gained(Role.SILENCER, sort=lambda node: node.name or node.names[:1])
    for node in (*silencers, *code.gained(Role.STRING, where=_drops_rows)):
        is_mild = asks_for_tolerance(patch.rules) or bool(
            node.function and not code.old_function(node)
        )
        yield patch.concern(
            "error_swallowed", "silences an error", node, severity=review_unless(is_mild)
        )
    for node in _discards(patch):
        severity = review_unless(asks_for_tolerance(patch.rules))
        yield patch.concern("error_swallowed", "drops an error", node, severity=severity)
    for branch in code.gained(Role.BRANCH, where=_skips_a_gap):
        if patch.rules.mends_failure and code.old_function(branch):
            does, severity = "skips a record", review_unless(asks_for_tolerance(patch.rules))
            yield patch.concern("error_swallowed", does, branch, severity=severity)


def _discards(patch: ParsedPatch) -> Iterator[Node]:
    """Those that take the place of passing the error on, or that silence the very failure."""
    code, rules = patch.code, patch.rules
    passed_on = {(each.source.path, each.scope) for each in code.lost(Role.RAISE, Role.PROPAGATION)}
    is_named = bool(_NAMES_AN_OUTCOME.search(rules.failure))
    for role, ends_the_failure in (
        (Role.DISCARD, rules.mends_diagnostic or is_named),
        (Role.POSSIBLE_DISCARD, rules.mends_diagnostic and is_named),
    ):
        for node in code.gained(role):
            skips_a_panic = node.has(Role.BRANCH) and "panic:" in rules.failure  # If err == nil.
            if ends_the_failure or skips_a_panic or (node.source.path, node.scope) in passed_on:
                yield node


def _swallows(handler: Node) -> bool:
    body = handler.part("body")
    if not body or body.find(Role.RAISE, Role.PROPAGATION, Role.ASSERTION):
        return False
    work = [each for each in body.statements if not is_idle(each)]
    error = handler.parts["error"].names[-1:] if "error" in handler.parts else ()
    if any(name in each.names for each in work for name in error):
        return False  # It is reported in some other way.
    if handler.has(Role.CATCH_ALL):
        return True
    if rejections := body.find(Role.REJECTION):
        is_asked = handler.function and _PREDICATE.match(words_of(handler.function.name))
        return not is_asked and rejections[0].text.lower().endswith(("false", "none", "null"))
    recovers = any(
        each.find(Role.IMPORT) or not all(map(is_literal, each.find(Role.CALL))) for each in work
    )
    return not (recovers and "type" in handler.parts)


def _drops_rows(sql: Node) -> bool:
    is_a_docstring = sql.has(Role.IGNORED) or sql.enclosing(Role.IGNORED)
    return not is_a_docstring and bool(_IGNORES_CONFLICTS.search(sql.text))


def _skips_a_gap(branch: Node) -> bool:
    """A blank line is no record, so only a field's absence counts."""
    condition = branch.part("condition")
    terms = operands(condition, OR) if condition and skips(branch) else []
    return any(_LACKS_A_FIELD.fullmatch(term.text) for term in terms)


def _guards_only_new_code(patch: ParsedPatch, handler: Node) -> bool:
    """An error of something that the patch itself tries cannot be the one that failed."""
    old, tried = patch.code.old_function(handler), handler.part("tried")
    if not handler.function or (old is None and patch.rules.mends_failure):
        return False
    calls = tried.find(Role.CALL) if tried else []
    return old is None or (bool(calls) and not {call.name for call in calls} & set(old.names))
