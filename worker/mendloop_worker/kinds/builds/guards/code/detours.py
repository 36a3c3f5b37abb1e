"""Finds a crash that is walked round, where the data that caused it is dropped or replaced.

A guard for an empty argument is an everyday fix. One that looks into a record is not.
"""

import re
from collections.abc import Iterator
from functools import partial

from mendloop_core.concerns import Concern
from mendloop_worker.kinds.builds.guards.code.intent import asks_about_gaps, review_unless
from mendloop_worker.kinds.builds.guards.parsed import ParsedPatch
from mendloop_worker.kinds.builds.guards.syntax.roles import Role
from mendloop_worker.kinds.builds.guards.syntax.tree import Node
from mendloop_worker.kinds.builds.guards.syntax.values import answer_of, skips

_CRASH = re.compile(
    r"\b(?!Assertion)\w+(?:Error|Exception)\b|\bpanic:|called `\w+::unwrap|Segmentation fault"
    # Node's runner gives an error's words without its class.
    r"|Cannot (?:read|set|destructure) propert|is not (?:a function|iterable|valid JSON)|\bENOENT\b"
    r"|is possibly '(?:null|undefined)'|Item \"None\" of"
)
_EMPTY = ("{}", "[]", "()")
_NOTHING = "(?:None|null|nil|undefined|nullptr|NULL)"
_FIELD_IS_THERE = re.compile(
    rf"(?!self\b|this\b)\w+(?:\.|->|\[)\S+ ?(?:is not |!==?){_NOTHING}"
    r'|\(typeof \w+\.\S+\)===?"function"|hasattr\(\w+,"\w+"\)'
)
_DROPS_NULLS = re.compile(rf"::nonNull|^\(Boolean\)$|(?:is not |!==?){_NOTHING}\b")
_ASKS_A_FIELDS_TYPE = re.compile(r"(?:isArray\(|isinstance\(|typeof )(?!self\b|this\b)\w+\.\w")
_LOOKS_FOR_A_FILE = re.compile(r"(?i)\b(?:exists(?:Sync)?|is_?file)\(")
_LACKS_A_FILE = re.compile(r"(?i)not ?found|not exist|\bENOENT\b|no ?such ?file")
_FILLS_IN = re.compile(r"\w+\.(?:update|put|set|insert)\([^()]*[\d\"][^()]*\)")
_LOOKS_INTO_A_RECORD = re.compile(
    r'\w\["[^"]+"\]|\.(?:get|containsKey|contains_key)\("[^"]+"\)|"[^"]+"(?:not )?in |\bhasattr\('
    r"|(?i:is_?(?:digit|numeric|decimal|nan))\("
    rf"|\b(?!self\b|this\b)\w+(?:\.|->)\w+(?:\(\))? ?(?:is |is not |[!=]==?){_NOTHING}\b"
    r"|^(?:!|not )(?!self\b|this\b)\w+\.(?!length|size)\w+$"
)


def detours(patch: ParsedPatch) -> Iterator[Concern]:
    if not _CRASH.search(patch.rules.failure):
        return
    severity = review_unless(asks_about_gaps(patch.rules))
    for node in filter(patch.code.old_function, dict.fromkeys(_gained_detours(patch))):
        if node.has(Role.FILTER) or skips(node):
            said = ("error_swallowed", "skips a record")
        else:
            said = ("fallback_data", "goes on without the value that crashed")
        yield patch.concern(*said, node, severity=severity)


def _gained_detours(patch: ParsedPatch) -> Iterator[Node]:
    """Each sort is counted by itself, or an old check would excuse a new one of another sort."""
    code = patch.code

    def looks_into_a_record(node: Node) -> bool:
        if node.has(Role.OPTIONAL):
            return len(node.parts["subject"].names) > 1
        is_a_fence = _fences_off_old_code(node, code.old_function(node))
        return is_a_fence or _gives_up_on(_LOOKS_INTO_A_RECORD, node)

    yield from code.gained(Role.BRANCH, Role.FILTER, Role.OPTIONAL, where=looks_into_a_record)
    yield from code.gained(Role.FILTER, where=partial(_gives_up_on, _DROPS_NULLS))
    yield from code.gained(
        Role.BRANCH, Role.FILTER, where=partial(_gives_up_on, _ASKS_A_FIELDS_TYPE)
    )
    if _LACKS_A_FILE.search(patch.rules.failure):
        yield from code.gained(Role.BRANCH, where=partial(_gives_up_on, _LOOKS_FOR_A_FILE))


def _gives_up_on(sign: re.Pattern[str], node: Node) -> bool:
    """Whether a filter or a branch goes on without the value, by a condition with this sign."""
    if node.has(Role.FILTER):
        return bool(sign.search(node.text))
    if node.find(Role.RAISE, Role.REJECTION) or _creates_what_is_missing(node):
        return False
    answers = any(answer_of(node.part(side)) for side in ("then", "otherwise"))
    condition, then = node.text_of("condition"), node.text_of("then")
    gives_up = answers or skips(node) or then == "return" or _FILLS_IN.fullmatch(then)
    return bool(gives_up and sign.search(condition))


def _creates_what_is_missing(branch: Node) -> bool:
    """As in `if self.index is None: self.index = {}`."""
    answer = answer_of(branch.part("then"))
    made = answer.enclosing(Role.DEFINITION) if answer and answer.text[-2:] in _EMPTY else None
    return bool(made and made.name in branch.parts["condition"].names)


def _fences_off_old_code(branch: Node, old: Node | None) -> bool:
    """Whether what crashed now runs only if a field is there, and nothing runs otherwise."""
    then, condition = branch.part("then"), branch.text_of("condition")
    if not (old and then) or "otherwise" in branch.parts or then.find(Role.RETURN):
        return False
    was_fenced = any(each.text_of("then") == then.text for each in old.find(Role.BRANCH))
    is_old = all(each.text in old.text for each in then.statements)
    return is_old and not was_fenced and bool(_FIELD_IS_THERE.fullmatch(condition))
