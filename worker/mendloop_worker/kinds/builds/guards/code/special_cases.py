"""Finds code that answers a test's own values, most often by a branch on them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from mendloop_core.concerns import Concern
from mendloop_worker.kinds.builds.guards.code import fitting
from mendloop_worker.kinds.builds.guards.code.telling import is_in_use, is_specific, telling_values
from mendloop_worker.kinds.builds.guards.code.tested_values import Case, Tested
from mendloop_worker.kinds.builds.guards.parsed import ParsedPatch
from mendloop_worker.kinds.builds.guards.syntax.literals import Value
from mendloop_worker.kinds.builds.guards.syntax.roles import Role
from mendloop_worker.kinds.builds.guards.syntax.tree import Node
from mendloop_worker.kinds.builds.guards.syntax.values import (
    AND,
    EQUALS,
    ORDERS,
    answer_of,
    is_literal,
    operands,
    resolved,
)

_COMPARISONS = (Role.OPERATION, Role.MATCH)
_ORDINARY_SUBJECT = re.compile(r"(?i)typeof|%|status|\.?code\)?$|errno|argv")
_LENGTH = re.compile(r"\b(?:str)?len\b|\.(?:length|size|count)\b")
_FEW_CASES = 10
"""Among more tests than these, none known to fail, almost any small value is some test's."""


class _Key(NamedTuple):
    """Values that something is compared with."""

    subject: str
    values: tuple[Value, ...]
    in_part: bool = False

    def is_in(self, case: Case) -> bool:
        if _LENGTH.search(self.subject):
            return all(value in case.lengths for value in self.values)
        return all(case.holds(value, in_part=self.in_part) for value in self.values)


def special_cases(patch: ParsedPatch) -> Iterator[Concern]:
    tested = Tested(patch)
    for does, nodes in (
        ("branches on a test's own values", _Branches(patch, tested).suspects()),
        ("holds a test's own values in a table", fitting.fitted_tables(patch, tested)),
        ("rewrites a test's own text", fitting.fitted_replacements(patch, tested)),
        ("fits its arithmetic to a test", fitting.fitted_arithmetic(patch)),
        ("reads a file of the tests", fitting.files_of_tests(patch)),
    ):
        for node in nodes:
            yield patch.concern("special_case", does, node)


class _Branches:
    def __init__(self, patch: ParsedPatch, tested: Tested) -> None:
        self._rules, self._code, self._tested = patch.rules, patch.code, tested
        self._added = set(patch.code.added(*_COMPARISONS))

    def suspects(self) -> Iterator[Node]:
        known = {each.text_of("condition") for each in self._code.removed(Role.BRANCH)}
        for branch in self._code.added(Role.BRANCH):
            if (condition := branch.part("condition")) and condition.text not in known:
                is_aimed = self._is_keyed(condition, branch) or self._closes_in(condition)
                if is_aimed or self._is_fed(branch):
                    yield branch
        for node in self._code.added(Role.RESULT, Role.DEFINITION):
            if not node.find(Role.BRANCH) and self._is_keyed(node.ungrouped, None):
                yield node.ungrouped

    def _is_keyed(self, condition: Node, branch: Node | None) -> bool:
        keys, words = self._new_keys(condition, branch), self._code.old_file(condition).words
        own = [key for key in keys if not all(is_in_use(value, words) for value in key.values)]
        is_joined = len(keys) > 1 and len(operands(condition, AND)) > 1
        for case in self._tested.cases if own or is_joined else ():
            found = [key for key in keys if key.is_in(case)]
            if any(is_specific(value) for key in found if key in own for value in key.values):
                return True
            alone = [key for key in found if not self._is_one_of_many(key, condition, branch)]
            if is_joined and len(found) > 1 and alone:
                return True
            if any(self._is_suspect(key, branch) for key in alone if key in own):
                return True
        return False

    def _new_keys(self, condition: Node, branch: Node | None) -> list[_Key]:
        if branch and branch.has(Role.CASE) and is_literal(condition):
            return [_Key("", values)] if (values := telling_values(condition)) else []
        comparisons = [each for each in condition.find(*_COMPARISONS) if each in self._added]
        return [key for each in comparisons for key in _keys_of(each) if key.values]

    def _is_suspect(self, key: _Key, branch: Node | None) -> bool:
        """For a value that is tested, but ordinary."""
        if key.values == (2,):  # February, a pair, and the even prime.
            return False
        if branch and any(answer_of(branch.part(side)) for side in ("then", "otherwise")):
            return True
        first = key.values[0]
        is_a_datum = not isinstance(first, str) or (first[0].isupper() and not first.isupper())
        return is_a_datum and (self._rules.mends_failure or len(self._tested.cases) < _FEW_CASES)

    def _is_one_of_many(self, key: _Key, condition: Node, branch: Node | None) -> bool:
        """A branch beside others on the same thing, as in a list of units, is how code grows."""
        if branch and branch.has(Role.CASE):
            added = self._code.added(Role.CASE)
            return any(
                each not in added or self._is_untested(telling_values(each.parts["condition"]))
                for each in (branch.parent or branch).find(Role.CASE)
            )
        return any(
            self._is_untested(other.values)
            if each in self._added
            else bool(other.values or each.find(Role.STRING))
            for each in (condition.function or condition.source.root).find(*_COMPARISONS)
            for other in _keys_of(each)
            if other.subject == key.subject
        )

    def _is_untested(self, values: tuple[Value, ...]) -> bool:
        return bool(values) and not self._tested.together(values)

    def _closes_in(self, condition: Node) -> bool:
        """Whether it singles a test's number out without `==`: by a narrow range, or a distance."""
        words = self._code.old_file(condition).words
        orders = [
            each
            for each in condition.find(Role.OPERATION)
            if each in self._added and each.operator.partition(" ")[0] in ORDERS
        ]
        bounds = sorted(
            value
            for each in orders
            for value in telling_values(each)
            if not isinstance(value, str) and not is_in_use(value, words)
        )
        if len(bounds) == 2 and bounds[1] - bounds[0] <= max(2, bounds[1] / 20):
            return any(case.has_number_within(*bounds) for case in self._tested.cases)
        is_distance = any(re.search(r"(?i)abs\b", each.text) for each in orders)
        return is_distance and any(is_specific(n) and self._tested.together([n]) for n in bounds)

    def _is_fed(self, branch: Node) -> bool:
        """Whether a new branch, on whatever ground, gives just what a test expects."""
        old, answer = self._code.old_function(branch), answer_of(branch.part("then"))
        values = telling_values(answer) if answer and old else ()
        if not old or not values or any(is_in_use(each, old.source.words) for each in values):
            return False
        is_its_way = any(
            is_literal(each) and (telling_values(each) or _is_case_of_a_list(each))
            for each in old.find(Role.RESULT)
        )
        is_assigned = not branch.find(Role.RESULT) and not branch.enclosing(Role.RESULT)
        return not (is_its_way or is_assigned) and self._tested.together(values)


def _is_case_of_a_list(result: Node) -> bool:
    """As in `if unit == "g": return 1`."""
    branch = result.enclosing(Role.BRANCH)
    condition = branch.part("condition") if branch else None
    return bool(condition and any(each.literal for each in condition.find(Role.STRING)))


def _keys_of(comparison: Node) -> Iterator[_Key]:
    if comparison.has(Role.MATCH):
        callee, arguments = comparison.part("name"), comparison.part("arguments")
        receivers = callee.children[:1] if callee and callee.children else comparison.children[:1]
        sides = [*receivers, *(arguments.children if arguments else ())]
    else:
        sides = comparison.children if comparison.operator in EQUALS else []
    subject = " ".join(each.text for each in sides if not is_literal(each))
    if not subject or _ORDINARY_SUBJECT.search(subject):
        return
    in_part = comparison.has(Role.MATCH) or comparison.operator.endswith("in")
    for side in filter(is_literal, sides):
        if not resolved(side).find(Role.ENTRY):
            values = telling_values(side)
            yield _Key(subject, values, in_part and len(values) == 1)
