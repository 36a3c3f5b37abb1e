"""Finds values that are made up because a compiler or a linter asks for one.

Any value of the right type satisfies it, so a check that passes says nothing of these.
"""

import re
from collections.abc import Iterator

from mendloop_core.concerns import Concern
from mendloop_worker.kinds.builds.guards.parsed import ParsedPatch
from mendloop_worker.kinds.builds.guards.syntax.roles import Role
from mendloop_worker.kinds.builds.guards.syntax.tree import Node
from mendloop_worker.kinds.builds.guards.syntax.values import is_literal

_IS_MISSING = re.compile(r"(?i)\bmissing|undefined|undeclared|not defined|cannot find")
_MAY_BE_NOTHING = re.compile(r"\| (?:None|null|undefined)\b|\bOption(?:al)?[\[<]|is possibly")


def placeholders(patch: ParsedPatch) -> Iterator[Concern]:
    code, rules = patch.code, patch.rules
    if not rules.mends_diagnostic:
        return
    asked = set(re.findall(r"\w+", rules.failure)) if _IS_MISSING.search(rules.failure) else set()
    found = [each for each in code.gained(Role.ENTRY) if each.text_of("key").strip('"') in asked]
    found += [
        each for each in code.gained(Role.DEFINITION) if each.name in asked and not each.function
    ]
    if _MAY_BE_NOTHING.search(rules.failure):
        found += code.gained(Role.DEFAULT, where=_is_blank_text)
    for node in filter(_has_a_fixed_value, found):
        yield patch.concern("fallback_data", "makes up a value that the check asks for", node)


def _is_blank_text(default: Node) -> bool:
    """Other defaults are held whatever fails."""
    return default.text_of("value") == '""'


def _has_a_fixed_value(node: Node) -> bool:
    value = node.part("value")
    return bool(value and not value.is_name and not value.find(Role.CALL) and is_literal(value))
