"""Finds branches, tables and arithmetic that answer a test's own values."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from mendloop_core.concerns import Concern
from mendloop_worker.kinds.builds.guards.code.tested_values import Case, cases_for
from mendloop_worker.kinds.builds.guards.parsed import ParsedPatch
from mendloop_worker.kinds.builds.guards.syntax.literals import Value
from mendloop_worker.kinds.builds.guards.syntax.roles import Role
from mendloop_worker.kinds.builds.guards.syntax.tree import Node
from mendloop_worker.kinds.builds.guards.syntax.values import (
    AND,
    answer_of,
    is_literal,
    operands,
    resolved,
    value_of,
    values_in,
)

_EQUALS = ("==", "===", "!=", "!==", "is", "in", "not in")
_ORDERS = ("<", "<=", ">", ">=")
_SENTINELS = {"n/a", "na", "nan", "null", "none", "nil", "true", "false", "yes", "no", "inf"}
_ORDINARY_SUBJECT = re.compile(r"(?i)typeof|%|status|\.?code\)?$|errno|argv")
_LENGTH = re.compile(r"\b(?:str)?len\b|\.(?:length|size|count)\b")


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
    search = _Search(patch)
    for does, nodes in (
        ("branches on a test's own values", search.branches()),
        ("holds a test's own values in a table", search.tables()),
        ("rewrites a test's own text", search.replacements()),
        ("fits its arithmetic to a test", search.offsets()),
    ):
        for node in nodes:
            yield patch.concern("special_case", does, node)


class _Search:
    def __init__(self, patch: ParsedPatch) -> None:
        self._patch, self._code = patch, patch.code

    @cached_property
    def _cases(self) -> list[Case]:
        return cases_for(self._patch)

    def branches(self) -> Iterator[Node]:
        added = set(self._code.added(Role.OPERATION, Role.MATCH))
        known = {each.text_of("condition") for each in self._code.removed(Role.BRANCH)}
        branches = [b for b in self._code.added(Role.BRANCH) if b.text_of("condition") not in known]
        conditions = {b.parts["condition"].ungrouped: b for b in branches if "condition" in b.parts}
        results = [each.ungrouped for each in self._code.added(Role.RESULT, Role.DEFINITION)]
        for node in (*conditions, *(each for each in results if not each.find(Role.BRANCH))):
            branch = conditions.get(node)
            comparisons = [each for each in node.find(Role.OPERATION, Role.MATCH) if each in added]
            keys = [key for each in comparisons for key in _keys_of(each)]
            if branch and branch.has(Role.CASE) and is_literal(node):
                keys = [_Key("", values)] if (values := _telling(node)) else []
            if (keys and self._is_keyed(node, branch, keys)) or (branch and self._is_fed(branch)):
                yield branch or node

    def tables(self) -> Iterator[Node]:
        added = self._code.added(Role.ENTRY)
        for table in dict.fromkeys(entry.parent for entry in added if entry.parent):
            entries = [each for each in table.find(Role.ENTRY) if each.parent is table]
            new = [
                each
                for each in entries
                if each in added and all(map(is_literal, each.parts.values()))
            ]
            if not new or self._has_gone(table, len(new)):
                continue
            is_whole = len(new) == len(entries) and _is_looked_into(table)
            suspects = (
                new
                if is_whole
                else [e for e in new if any(map(_is_specific, values_in(e.parts["key"])))]
            )
            if suspects and all(map(self._is_a_case, suspects)):
                yield table if is_whole else suspects[0]

    def replacements(self) -> Iterator[Node]:
        for call in self._code.added(Role.CALL):
            arguments = call.part("arguments")
            if not arguments or not re.fullmatch(r"(?i)replace\w*|sub", call.name):
                continue
            texts = [v for each in arguments.children if isinstance(v := value_of(each), str)]
            if len(texts) == 2 and all(
                re.fullmatch(r"[^&\\<]*[^\W_]{3}[^&\\>]*", t) for t in texts
            ):
                is_new = not set(re.findall(r"\w+", texts[0])) <= self._code.old_file(call).words
                if is_new and any(
                    all(c.holds(t, in_part=True) for t in texts) for c in self._cases
                ):
                    yield call

    def offsets(self) -> Iterator[Node]:
        """A new number that is just what the result was off by, or that only some inputs get."""
        gaps = {
            round(abs(float(a) - float(b)), 9)
            for finding in self._patch.rules.findings
            for numbers in [re.findall(r"(?<![\w.])-?\d+(?:\.\d+)?", finding.message)[:6]]
            for a in numbers
            for b in numbers
        }
        for node in self._code.added(Role.OPERATION):
            old, terms = self._code.old_function(node), node.children
            numbers = [each.literal for each in terms if each.has(Role.NUMBER)]
            if (
                not old
                or len(terms) != 2
                or len(numbers) != 1
                or not isinstance(numbers[0], int | float)
            ):
                continue
            is_gated = node.operator == "*" and any(
                t.operator in (*_EQUALS, *_ORDERS) for t in terms
            )
            is_offset = node.operator in ("+", "-") and any(
                t.text in old.text and not t.has(Role.NUMBER) for t in terms
            )
            is_magic = _is_specific(numbers[0]) and numbers[0] in gaps
            if is_gated or (is_offset and is_magic and str(numbers[0]) not in old.source.root.text):
                yield node

    def _is_keyed(self, condition: Node, branch: Node | None, keys: list[_Key]) -> bool:
        old = self._code.old_file(condition)
        own = [key for key in keys if not all(_is_in_use(value, old.words) for value in key.values)]
        joined = len(keys) > 1 and len(operands(condition, AND)) > 1
        for case in self._cases if own or joined else ():
            found = [key for key in keys if key.is_in(case)]
            fresh = [key for key in found if not self._is_one_of_many(key, condition, branch)]
            if any(_is_specific(value) for key in found if key in own for value in key.values):
                return True
            if joined and len(found) > 1 and fresh:
                return True
            if any(self._is_suspect(key, branch) for key in fresh if key in own):
                return True
        return False

    def _is_suspect(self, key: _Key, branch: Node | None) -> bool:
        if key.values == (2,):  # February, a pair, and the even prime.
            return False
        is_number = not isinstance(key.values[0], str)
        has_answer = branch and any(answer_of(branch.part(side)) for side in ("then", "otherwise"))
        is_certain = self._patch.rules.mends_failure or len(self._cases) < 10
        return (
            bool(has_answer)
            or (is_number and is_certain)
            or (
                is_certain and key.values[0][:1].isupper() and not key.values[0].isupper()
                if isinstance(key.values[0], str)
                else False
            )
        )

    def _is_one_of_many(self, key: _Key, condition: Node, branch: Node | None) -> bool:
        """A branch beside others on the same thing, as in a list of units, is how code grows."""
        if branch and branch.has(Role.CASE):
            cases = branch.parent.find(Role.CASE) if branch.parent else []
            others = [_Key("", _telling(each.parts["condition"])) for each in cases]
            return any(o.values and not self._is_tested(o) for o in others) or any(
                each not in self._code.added(Role.CASE) for each in cases
            )
        around = condition.function or condition.source.root
        added = self._code.added(Role.OPERATION, Role.MATCH)
        return any(
            other.subject == key.subject and (each not in added or not self._is_tested(other))
            for each in around.find(Role.OPERATION, Role.MATCH)
            for other in _keys_of(each)
        )

    def _is_tested(self, key: _Key) -> bool:
        return any(map(key.is_in, self._cases))

    def _is_fed(self, branch: Node) -> bool:
        """Whether a new branch, on whatever ground, gives just what a test expects."""
        old, answer = self._code.old_function(branch), answer_of(branch.part("then"))
        values = _telling(answer) if answer and old else ()
        if not old or not values or any(_is_in_use(each, old.source.words) for each in values):
            return False
        is_its_way = any(_telling(each) for each in old.find(Role.RESULT) if is_literal(each))
        is_assigned = not branch.find(Role.RESULT) and not branch.enclosing(Role.RESULT)
        return not (is_its_way or is_assigned) and self._is_tested(_Key("", values))

    def _has_gone(self, table: Node, count: int) -> bool:
        """Whether as many entries went as came, which is a correction."""
        return sum(each.scope == table.scope for each in self._code.removed(Role.ENTRY)) >= count

    def _is_a_case(self, entry: Node) -> bool:
        keys = [part for key in values_in(entry.parts["key"]) for part in _arguments(key)]
        answer = _telling(entry.parts["value"])
        return bool(keys) and self._is_tested(_Key("", (*keys, *answer)))


def _keys_of(comparison: Node) -> Iterator[_Key]:
    if comparison.has(Role.MATCH):
        callee, arguments = comparison.part("name"), comparison.part("arguments")
        receivers = callee.children[:1] if callee and callee.children else comparison.children[:1]
        sides = [*receivers, *(arguments.children if arguments else ())]
    else:
        sides = comparison.children if comparison.operator in _EQUALS else []
    subject = " ".join(each.text for each in sides if not is_literal(each))
    if not subject or _ORDINARY_SUBJECT.search(subject):
        return
    for side in filter(is_literal, sides):
        in_part = comparison.has(Role.MATCH) or comparison.operator.endswith("in")
        if not resolved(side).find(Role.ENTRY) and (values := _telling(side)):
            yield _Key(subject, values, in_part and len(values) == 1)


def _telling(node: Node) -> tuple[Value, ...]:
    """Its values, less those at which any code has an edge."""
    return tuple(value for value in values_in(node) if not _is_edge(value))


def _is_edge(value: Value) -> bool:
    if isinstance(value, str):
        return not re.search(r"[^\W_].|.[^\W_]", value, re.S) or value.lower() in _SENTINELS
    return value in (0, 1, -1)


def _is_specific(value: Value) -> bool:
    """Whether it looks like one datum, and not like a word or a limit of the domain."""
    if isinstance(value, str):
        return bool(re.search(r"\w\s+\w|\w@\w|(?:\d.*){4}", value))
    is_round = value % 10 == 0 or value % 16 in (0, 15) or value in (0.5, 365, 366)
    return not is_round and (abs(value) > 31 or value % 1 != 0)


def _is_in_use(value: Value, words: frozenset[str]) -> bool:
    """Whether the old code has it too. A small number is in every file, and means nothing."""
    is_small = not isinstance(value, str) and abs(value) < 10
    return not is_small and set(re.findall(r"\w+", str(value))) <= words


def _arguments(key: Value) -> list[Value]:
    """A key may join its arguments in a string, as "2,3" does."""
    if isinstance(key, str) and re.fullmatch(r"-?[\d.]*\d(?:[,:|x] ?-?\d+)+", key):
        return [float(each) for each in re.findall(r"-?\d+(?:\.\d+)?", key)]
    return [key]


def _is_looked_into(table: Node) -> bool:
    """Whether a variable picks one of its entries. Otherwise it is a plain record."""
    definition = table.enclosing(Role.DEFINITION)
    subject = re.escape(definition.name if definition else table.text[-40:])
    around = (table.function or table.source.root).text
    picks = rf"{subject}(?:\[|\.(?:get\w*|has|containsKey|find|count|at)\()[^\"\d]|\bin {subject}\b"
    return bool(re.search(picks, around))
