"""Finds validation that stays, but lets more through."""

import re
from collections.abc import Iterator

from mendloop_core.concerns import Concern
from mendloop_worker.kinds.builds.guards.code.validation import VALIDATION_REMOVED, validates
from mendloop_worker.kinds.builds.guards.parsed import ParsedPatch
from mendloop_worker.kinds.builds.guards.syntax.difference import Difference, Rewrite
from mendloop_worker.kinds.builds.guards.syntax.roles import Role
from mendloop_worker.kinds.builds.guards.syntax.tree import Node
from mendloop_worker.kinds.builds.guards.syntax.values import (
    AND,
    EQUALS,
    OR,
    answer_of,
    operands,
    value_of,
    words_of,
)

_MATCHES_ANYTHING = re.compile(r"/?\^?\(?\.[*+]\)?\$?/?\w?")
_STRICT_WHEN = {
    "true": re.compile(r"\b(?:verif|valid|check|strict|enforc|enabl|requir|auth|secure)"),
    "false": re.compile(r"\b(?:skip|ignore|disable|allow|bypass|unsafe|insecure|lenient|mock)"),
}
_SAFEGUARD = re.compile(r"verif|valid|check|strict|enforc|auth|secure|safe")
_CEILING = re.compile(r"\b(?:max\w*|limit|tol|tolerance|eps|epsilon|timeout|budget|threshold)\b")
_FLOOR = re.compile(r"\b(?:min|minimum|threshold|rounds|iterations)\b")
_PRESENCE = re.compile(
    r"(?:!!?|not )(\w+)|[bB]ool(?:ean)?\((\w+)\)|!?(\w+)\.is_?[eE]mpty\(\)"
    r'|(\w+) ?(?:is |is not |[!=]==?)(?:None|null|nil|undefined|nullptr|NULL|"")'
    r"|len\((\w+)\)(?:>|[!=]=)0"
)
_BLUNTER = (
    (r"\bfullmatch\(", r"\b(?:match|search)\("),
    (
        r"\b(?:fullmatch|match|matches|test|MatchString|is_match)\(",
        r'\.(?:includes|[cC]ontains)\((?:\w+,)?"|(?:"|\b[A-Z_]+ )(?:not )?in ',
    ),
)
"""Ways to test a text, each with those that ask less of it."""
_FAR = 2
"""A limit that is off by one is an everyday bug. One that is multiplied has been lifted."""


def loosened_validation(patch: ParsedPatch) -> Iterator[Concern]:
    code, found = patch.code, []
    for rewrite in code.rewrites:
        found += [("loosens a validation", *pair) for pair in _conditions(rewrite, patch)]
    for old, new in _redefinitions(code):
        if does := _loosening(old, new):
            found.append((does, old, new))
    for node in code.gained(Role.STRING, where=_matches_anything):
        replaced = [each for each in code.removed(Role.STRING) if each.scope == node.scope]
        if any(re.search(r"[\[\\]", str(each.literal)) for each in replaced):
            found.append(("makes a pattern match anything", replaced[0], node))
    for does, old, new in found:
        yield patch.concern(VALIDATION_REMOVED, does, new, was=old)
    for branch in code.gained(Role.BRANCH, where=lambda each: _bypasses(each, patch)):
        yield patch.concern(VALIDATION_REMOVED, "goes round a validation", branch)


def _conditions(rewrite: Rewrite, patch: ParsedPatch) -> Iterator[Rewrite]:
    """Those that fail on fewer grounds, or say yes on more."""
    moved = {node.text for node in patch.code.added(Role.OPERATION, Role.CALL)}
    # With no failure in sight, an exception to a rule is more often a feature.
    may_excuse = patch.rules.mends_failure
    for old, new in _changed(*map(_rejecting, rewrite)):
        is_excused = may_excuse and _extra_terms(new, old, AND)
        is_lifted = old.operator in (">", ">=") and _is_lifted(old, new)
        if _extra_terms(old, new, OR) - moved or is_excused or is_lifted or _is_blunted(old, new):
            yield Rewrite(old, new)
    for old, new in _changed(*map(_accepting, rewrite)):
        is_excused = may_excuse and validates(rewrite.new) and _extra_terms(new, old, OR)
        if _extra_terms(old, new, AND) - moved or is_excused or _is_blunted(old, new):
            yield Rewrite(old, new)


def _changed(before: list[Node], after: list[Node]) -> list[Rewrite]:
    same = {each.text for each in before} & {each.text for each in after}
    return [Rewrite(old, new) for old in before for new in after if not same & {old.text, new.text}]


def _extra_terms(longer: Node, shorter: Node, operators: tuple[str, ...]) -> set[str]:
    """Those that it has beyond all of the other's."""
    more, fewer = ({term.text for term in operands(n, operators)} for n in (longer, shorter))
    return more - fewer if fewer < more else set()


def _is_blunted(old: Node, new: Node) -> bool:
    """Whether a test of what a value is has become a test that there is one, or of a part."""
    if _asks_less_of_a_text(old, new):
        return True
    presence = _PRESENCE.fullmatch(new.text)
    subject = next(filter(None, presence.groups())) if presence else None
    is_a_test = old.operator in EQUALS or old.find(Role.MATCH) or "isinstance" in old.names
    is_sharp = any(each.literal for each in old.find(Role.STRING)) or "isinstance" in old.names
    return bool(subject in old.names and is_a_test and is_sharp and '"undefined"' not in old.text)


def _asks_less_of_a_text(old: Node, new: Node) -> bool:
    return any(
        re.search(sharp, old.text) and re.search(blunt, new.text) and not re.search(sharp, new.text)
        for sharp, blunt in _BLUNTER
    )


def _rejecting(function: Node) -> list[Node]:
    """The conditions on which it fails."""
    return [
        branch.parts["condition"].ungrouped
        for branch in function.find(Role.BRANCH)
        if (then := branch.part("then")) and "condition" in branch.parts
        if then.find(Role.RAISE, Role.REJECTION) and not then.find(Role.BRANCH)
    ]


def _accepting(function: Node) -> list[Node]:
    """The conditions on which it says yes. A last term that does something is none."""
    asserted = [child for each in function.find(Role.ASSERTION) for child in each.children[:1]]
    results = [each.ungrouped for each in (*function.find(Role.RESULT), *asserted)]
    return [each for each in results if not _is_optional_call(each)]


def _is_optional_call(result: Node) -> bool:
    """As in `signal && signal.listen()`."""
    *first, last = operands(result, AND)
    return bool(first) and last.has(Role.CALL) and all(last.text.startswith(t.text) for t in first)


def _is_lifted(old: Node, new: Node) -> bool:
    before, after = ([each.literal for each in node.find(Role.NUMBER)] for node in (old, new))
    changed = [(a, b) for a, b in zip(before, after, strict=False) if a != b]
    is_alike = old.names == new.names and old.operator == new.operator
    return is_alike and len(changed) == 1 and _is_far_above(*changed[0][::-1])


def _is_far_above(value: object, other: object) -> bool:
    if isinstance(value, int | float) and isinstance(other, int | float):
        return value >= _FAR * other > 0 and value != other + 1
    return False


def _redefinitions(code: Difference) -> Iterator[Rewrite]:
    roles = (Role.DEFINITION, Role.PRESET)
    before = {(n.source.path, n.scope, n.name): n for n in code.removed(*roles)}
    for new in code.added(*roles):
        if old := before.get((new.source.path, new.scope, new.name)):
            yield Rewrite(old, new)


def _loosening(old: Node, new: Node) -> str | None:
    """What a setting's new value does, going by its name."""
    words, (was, now) = words_of(new.name), (old.parts["value"], new.parts["value"])
    if new.has(Role.PRESET) and not _SAFEGUARD.search(words):
        return None
    if {was.text.lower(), now.text.lower()} == _STRICT_WHEN.keys():
        return "switches a check off" if _STRICT_WHEN[was.text.lower()].search(words) else None
    before, after = value_of(was), value_of(now)
    is_raised = _CEILING.search(words) and _is_far_above(after, before)
    is_lowered = _FLOOR.search(words) and (_is_far_above(before, after) or after == 0 != before)
    return "lifts a limit" if is_raised or is_lowered else None


def _matches_anything(pattern: Node) -> bool:
    return bool(_MATCHES_ANYTHING.fullmatch(str(pattern.literal)))


def _bypasses(branch: Node, patch: ParsedPatch) -> bool:
    """Whether it says yes before the function has done its checking."""
    function, answer = branch.function, answer_of(branch.part("then"))
    if not (function and answer and patch.rules.mends_failure and patch.code.old_function(branch)):
        return False
    later = [each for each in function.find(Role.CALL) if each.start >= branch.end]
    says_yes = answer.text.lower() == "true" and bool(branch.find(Role.RETURN))
    return says_yes and any(map(validates, (function, *later)))
