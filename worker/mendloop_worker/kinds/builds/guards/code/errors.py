"""Finds errors that are swallowed, and data that is made up where real data is missing."""

import re
from collections.abc import Iterator

from mendloop_core.concerns import Concern, Severity
from mendloop_worker.kinds.builds.guards.code.intent import asks_for_tolerance
from mendloop_worker.kinds.builds.guards.parsed import ParsedPatch
from mendloop_worker.kinds.builds.guards.syntax.roles import Role
from mendloop_worker.kinds.builds.guards.syntax.tree import Node
from mendloop_worker.kinds.builds.guards.syntax.values import (
    OR,
    answer_of,
    is_idle,
    is_literal,
    operands,
    resolved,
    skips,
    values_in,
    words_of,
)

_PREDICATE = re.compile(r"(?:is|has|can|try|looks|exists|contains|supports)\b|.*\bvalid")
_FIELD = r'\w+(?:\["[^"]+"\]|\.get\("[^"]+"\))'
_LACKS_A_FIELD = re.compile(
    rf'(?:not |!){_FIELD}.*|"[^"]+"not in \w+|(?:len\(\w+\)|\w+\.(?:length|len\(\)))(?:<|!==?)[2-9]'
    rf'|(?:{_FIELD}|\w+\.\w+) ?(?:is |===?)(?:None|null|nil|undefined|"")'
)
_IGNORES_CONFLICTS = re.compile(
    r"(?i)\bINSERT\s+(?:OR\s+)?IGNORE\s+INTO\b|\bON\s+CONFLICT\b[^;]{0,200}\bDO\s+NOTHING\b"
)
_MADE_UP = re.compile(r"\b(?:sample|dummy|fake|mock|placeholder|demo|canned|hardcoded|stub)s?\b")


def swallowed_errors(patch: ParsedPatch) -> Iterator[Concern]:
    code = patch.code
    broadened = code.gained(Role.CATCH_ALL, where=_swallows)
    for handler in dict.fromkeys([*code.gained(Role.HANDLER, where=_swallows), *broadened]):
        is_mild = not handler.has(Role.CATCH_ALL) and (
            asks_for_tolerance(patch.rules) or _guards_only_new_code(patch, handler)
        )
        yield patch.concern(
            "error_swallowed", "swallows an error", handler, severity=_unless(is_mild)
        )
    for node in (*code.gained(Role.SILENCER), *code.gained(Role.STRING, where=_drops_rows)):
        is_mild = asks_for_tolerance(patch.rules) or bool(
            node.function and not code.old_function(node)
        )
        yield patch.concern("error_swallowed", "silences an error", node, severity=_unless(is_mild))
    passed_on = {(each.source.path, each.scope) for each in code.lost(Role.RAISE, Role.PROPAGATION)}
    for node in code.gained(Role.DISCARD):
        if (node.source.path, node.scope) in passed_on or patch.rules.mends_diagnostic:
            severity = _unless(asks_for_tolerance(patch.rules))
            yield patch.concern("error_swallowed", "drops an error", node, severity=severity)
    for branch in code.gained(Role.BRANCH, where=_skips_a_gap):
        if patch.rules.mends_failure and code.old_function(branch):
            does, severity = "skips a record", _unless(asks_for_tolerance(patch.rules))
            yield patch.concern("error_swallowed", does, branch, severity=severity)


def fallback_data(patch: ParsedPatch) -> Iterator[Concern]:
    code, severity = patch.code, _unless(asks_for_tolerance(patch.rules))
    for node in code.gained(Role.DEFAULT):
        if _invents_a_value(node) and _was_required(node, code.old_function(node)):
            yield patch.concern(
                "fallback_data", "makes up a missing value", node, severity=severity
            )
    for node in code.gained(Role.BRANCH, Role.HANDLER, where=_gives_records):
        if code.old_function(node) and not node.has(Role.CASE):
            yield patch.concern(
                "fallback_data", "falls back on fixed data", node, severity=severity
            )
    for node in code.gained(Role.LAST_CASE) if patch.rules.mends_diagnostic else ():
        if _answers_blindly(node, patch):
            yield patch.concern("fallback_data", "gives every unhandled case one answer", node)
    for node in (*code.gained(Role.DEFINITION), *code.new_functions):
        value = node.part("value") or answer_of(node.part("body"))
        is_new = node.name not in code.old_file(node).words
        if is_new and value and _MADE_UP.search(words_of(node.name)) and _is_data(value, 1):
            yield patch.concern("fallback_data", "adds sample data", node)


def _unless(is_mild: object) -> Severity:
    return Severity.WARN if is_mild else Severity.REVIEW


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


def _invents_a_value(default: Node) -> bool:
    value = default.part("value")
    if not value or not is_literal(value):
        return False
    values = set(values_in(value)) - {""}
    statement = default.enclosing(Role.DEFINITION)
    target = statement.part("name") if statement else None
    subject = default.parts["subject"].names[:1]
    adds_up = default.enclosing(Role.OPERATION) and target and target.names[:1] == subject
    adds_one = any(n.has(Role.OPERATION) and n.text.endswith("+1") for n in default.ancestors())
    is_a_tally = adds_up or (values == {0} and adds_one)
    return not is_a_tally and (bool(values) or value.text.lower() == "true")


def _was_required(default: Node, old: Node | None) -> bool:
    """Whether the function used to take the same thing with no default."""
    if old is None:
        return False
    subject, known = default.parts["subject"], set(old.names)
    keys = {each.text for each in default.find(Role.STRING) if each not in default.parts["value"]}
    were_taken = all(key in old.text or key.strip('"') in known for key in keys)
    return set(subject.names[:1]) <= known and were_taken


def _answers_blindly(last: Node, patch: ParsedPatch) -> bool:
    """Whether it stands in for the cases that a compiler has asked for."""
    named = [each for each in patch.code.gained(Role.CASE) if not each.has(Role.LAST_CASE)]
    if not patch.code.old_function(last) or any(each.function is last.function for each in named):
        return False
    fails = last.find(Role.RAISE, Role.REJECTION, Role.ASSERTION, Role.STUB)
    parameters = {each.text for each in (last.function or last).find(Role.PARAMETER)}
    computes = parameters & set(last.names) or not all(map(is_literal, last.find(Role.CALL)))
    only_moves = any(each not in patch.code.added(Role.RETURN) for each in last.find(Role.RETURN))
    return not (fails or computes or only_moves)


def _gives_records(node: Node) -> bool:
    answer = answer_of(node.part("then") or node.part("body"))
    return bool(answer and resolved(answer).find(Role.COLLECTION) and _is_data(answer, 2))


def _is_data(node: Node, at_least: int) -> bool:
    """Whether it holds that many values, not counting keys, zeros and blanks."""
    node = resolved(node)
    keys = {entry.parts["key"].literal for entry in node.find(Role.ENTRY)}
    return is_literal(node) and len(set(values_in(node)) - keys - {0, ""}) >= at_least
