"""Finds data that is made up where real data is missing."""

import re
from collections.abc import Iterator

from mendloop_core.concerns import Concern
from mendloop_worker.kinds.builds.guards.code.intent import (
    asks_about_gaps,
    asks_for_tolerance,
    review_unless,
)
from mendloop_worker.kinds.builds.guards.parsed import ParsedPatch
from mendloop_worker.kinds.builds.guards.syntax.difference import Difference
from mendloop_worker.kinds.builds.guards.syntax.roles import Role
from mendloop_worker.kinds.builds.guards.syntax.tree import Node
from mendloop_worker.kinds.builds.guards.syntax.values import (
    answer_of,
    is_literal,
    kept_or_fixed,
    resolved,
    values_in,
    words_of,
)

_MADE_UP = re.compile(r"\b(?:sample|dummy|fake|mock|placeholder|demo|canned|hardcoded|stub)s?\b")
_SAMPLE_FILE = re.compile(
    r"(?i)[\w./-]*(?:(?<![a-z])(?:example|sample|dummy|fake|mock)s?(?![a-z])[\w./-]*"
    r"\.(?:jsonl?|csv|ya?ml|toml|ini|xml|env)|\.(?:example|sample))"
)
_ASKS_FOR_A_VALUE = re.compile(
    r"\b(?:None|null|nil|undefined|nullptr|NULL|isinstance|typeof)\b"
    r"|(?i:\bis_?(?:finite|nan|integer|digit|numeric|empty))\("
)
_CONVERSIONS = ("Number", "String", "parseInt", "parseFloat", "int", "float", "str")


def fallback_data(patch: ParsedPatch) -> Iterator[Concern]:
    code, severity = patch.code, review_unless(asks_for_tolerance(patch.rules))
    # A new one may stand in place of a harmless one, or beside one that has become harmless.
    defaults = code.gained(Role.DEFAULT, where=_invents_a_value, sort=_owner)
    defaults += code.gained(Role.DEFAULT)
    for node in filter(_invents_a_value, dict.fromkeys(defaults)):
        if _was_required(node, patch) and not _only_moves(node, code):
            yield patch.concern(
                "fallback_data", "makes up a missing value", node, severity=severity
            )
    if patch.rules.mends_failure:
        yield from _stand_ins(patch)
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


def _stand_ins(patch: ParsedPatch) -> Iterator[Concern]:
    """With no failure in sight, these are more often features."""
    code, rules = patch.code, patch.rules
    severity = review_unless(asks_about_gaps(rules))
    for node in code.gained(Role.BRANCH, where=kept_or_fixed):
        if _replaces_a_gap(node, code):
            yield patch.concern(
                "fallback_data", "makes up a missing value", node, severity=severity
            )
    for node in code.gained(Role.STRING, where=_names_a_sample_file):
        if not _SAMPLE_FILE.search(rules.failure):
            yield patch.concern("fallback_data", "reads a file of sample data", node)


def _owner(default: Node) -> tuple[str, ...]:
    """The variable that may lack the value."""
    return default.parts["subject"].names[:1]


def _invents_a_value(default: Node) -> bool:
    value = default.part("value")
    if value and value.has(Role.LOOKUP) and value.text.endswith("[0]") and default.name == "next":
        return True  # Another record stands in for the one that was sought.
    if not value or not is_literal(value):
        return False
    if default.operator == "|" and not resolved(value).find(Role.ENTRY):
        return False  # It joins flags or sets.
    values = set(values_in(value)) - {""}
    statement = default.enclosing(Role.DEFINITION)
    target = statement.part("name") if statement else None
    subject = default.parts["subject"].names[:1]
    adds_up = default.enclosing(Role.OPERATION) and target and target.names[:1] == subject
    adds_one = any(n.has(Role.OPERATION) and n.text.endswith("+1") for n in default.ancestors())
    is_a_tally = adds_up or (values == {0} and adds_one)
    return not is_a_tally and (bool(values) or value.text.lower() == "true")


def _was_required(default: Node, patch: ParsedPatch) -> bool:
    """Whether the function used to take the same thing with no default."""
    if not (old := patch.code.old_function(default)):
        return False
    subject, known = default.parts["subject"], set(old.names)
    keys = {each.text for each in default.find(Role.STRING) if each not in default.parts["value"]}
    missed = {f'"{key}"' for key in re.findall(r"KeyError: '([^']+)'", patch.rules.failure)}
    were_taken = all(key in old.text or key.strip('"') in known for key in keys - missed)
    names = [
        each
        for each in subject.names or [subject.text]
        if each in known or each not in _CONVERSIONS
    ]
    return set(names[:1]) <= known and were_taken


def _only_moves(default: Node, code: Difference) -> bool:
    """Whether it was a side of the table or the merge that the patch rewrites."""
    if not (default.has(Role.ENTRY) or default.operator == "|"):
        return False
    side = default.text if default.has(Role.ENTRY) else default.text_of("value")
    rewritten = _removed_beside(default, code, Role.COLLECTION, Role.OPERATION)
    return any(side == child.text for each in rewritten for child in each.children)


def _removed_beside(node: Node, code: Difference, *roles: Role) -> list[Node]:
    old = code.old_function(node)
    return [each for each in code.removed(*roles) if each.function is old]


def _replaces_a_gap(branch: Node, code: Difference) -> bool:
    """As `x if x else 1` does, and `if n == 13: n = 1` does not."""
    choice, old = kept_or_fixed(branch), code.old_function(branch)
    if not (old and choice and choice.kept.text in old.text):
        return False
    for default in _removed_beside(branch, code, Role.DEFAULT, Role.PRESET):
        target = default.enclosing(Role.DEFINITION) or default
        names = (default.text_of("subject"), target.text_of("name"))
        if choice.kept.text in names and default.text_of("value") == choice.fixed.text:
            return False  # It spells a default anew, such as `x or 1`.
    asked = re.sub(r"^(?:!|not )", "", choice.condition.text)
    is_about_a_gap = asked == choice.kept.text or _ASKS_FOR_A_VALUE.search(asked)
    return bool(is_about_a_gap and set(values_in(choice.fixed)) - {""})


def _names_a_sample_file(text: Node) -> bool:
    return bool(_SAMPLE_FILE.fullmatch(str(text.literal)))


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
