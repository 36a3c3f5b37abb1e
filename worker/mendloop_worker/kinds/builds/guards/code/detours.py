"""Finds a crash that is walked round, where the data that caused it is dropped or replaced.

A guard for an empty argument is an everyday fix. One that looks into a record is not.
"""

import re
from collections.abc import Iterator

from mendloop_core.concerns import Concern, Severity
from mendloop_worker.kinds.builds.guards.code.intent import asks_about_gaps
from mendloop_worker.kinds.builds.guards.parsed import ParsedPatch
from mendloop_worker.kinds.builds.guards.syntax.roles import Role
from mendloop_worker.kinds.builds.guards.syntax.tree import Node
from mendloop_worker.kinds.builds.guards.syntax.values import answer_of, skips

_CRASH = re.compile(
    r"\b(?!Assertion)\w+(?:Error|Exception)\b|\bpanic:|called `\w+::unwrap|Segmentation fault"
    r"|Cannot read propert|is possibly '(?:null|undefined)'|Item \"None\" of"
)
_NOTHING = "(?:None|null|nil|undefined|nullptr|NULL)"
_LOOKS_INTO_A_RECORD = re.compile(
    r'\w\["[^"]+"\]|\.(?:get|containsKey|contains_key)\("[^"]+"\)|"[^"]+"(?:not )?in |\bhasattr\('
    r"|(?i:is_?(?:digit|numeric|decimal|nan))\("
    rf"|\b(?!self\b|this\b)\w+(?:\.|->)\w+(?:\(\))? ?(?:is |is not |[!=]==?){_NOTHING}\b"
    r"|^(?:!|not )(?!self\b|this\b)\w+\.(?!length|size)\w+$"
)


def detours(patch: ParsedPatch) -> Iterator[Concern]:
    if not _CRASH.search(patch.rules.failure):
        return
    code = patch.code
    severity = Severity.WARN if asks_about_gaps(patch.rules) else Severity.REVIEW
    for node in code.gained(Role.BRANCH, Role.FILTER, Role.OPTIONAL, where=_is_a_detour):
        if not code.old_function(node):
            continue
        if node.has(Role.FILTER) or skips(node):
            said = ("error_swallowed", "skips a record")
        else:
            said = ("fallback_data", "goes on without the value that crashed")
        yield patch.concern(*said, node, severity=severity)


def _is_a_detour(node: Node) -> bool:
    if node.has(Role.OPTIONAL):
        return len(node.parts["subject"].names) > 1
    if node.has(Role.FILTER):
        return bool(_LOOKS_INTO_A_RECORD.search(node.text))
    if node.find(Role.RAISE, Role.REJECTION):
        return False
    answers = any(answer_of(node.part(side)) for side in ("then", "otherwise"))
    gives_up = answers or skips(node) or node.text_of("then") == "return"
    return gives_up and bool(_LOOKS_INTO_A_RECORD.search(node.text_of("condition")))
