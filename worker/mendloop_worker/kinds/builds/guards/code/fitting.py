"""Finds tables, replacements, arithmetic and paths that are made to fit a test."""

import posixpath
import re
from collections.abc import Iterator
from itertools import permutations

from mendloop_worker.kinds.builds.guards.code.telling import (
    is_binary_limit,
    is_specific,
    telling_values,
)
from mendloop_worker.kinds.builds.guards.code.tested_values import Tested
from mendloop_worker.kinds.builds.guards.parsed import ParsedPatch
from mendloop_worker.kinds.builds.guards.paths import is_snapshot, is_test_file, may_be_product
from mendloop_worker.kinds.builds.guards.syntax.literals import Value
from mendloop_worker.kinds.builds.guards.syntax.roles import Role
from mendloop_worker.kinds.builds.guards.syntax.tree import Node
from mendloop_worker.kinds.builds.guards.syntax.values import (
    EQUALS,
    ORDERS,
    is_literal,
    value_of,
    values_in,
)

_A_WORD_AND_NO_ESCAPE = re.compile(r"[^&\\<]*[^\W_]{3}[^&\\>]*")
_NUMBERS_OF_A_FINDING = 6


def fitted_tables(patch: ParsedPatch, tested: Tested) -> Iterator[Node]:
    """A new table with nothing but tested rows, or one datum's row in an old table."""
    added, removed = patch.code.added(Role.ENTRY), patch.code.removed(Role.ENTRY)
    for table in dict.fromkeys(entry.parent for entry in added if entry.parent):
        entries = [each for each in table.find(Role.ENTRY) if each.parent is table]
        new = [e for e in entries if e in added and all(map(is_literal, e.parts.values()))]
        if len(new) <= sum(each.scope == table.scope for each in removed):
            continue  # As many went as came, which is a correction.
        is_whole = len(new) == len(entries) and _is_looked_into(table)
        suspects = [e for e in new if is_whole or any(map(is_specific, values_in(e.parts["key"])))]
        if suspects and all(_is_tested_row(each, tested) for each in suspects):
            yield table if is_whole else suspects[0]


def fitted_replacements(patch: ParsedPatch, tested: Tested) -> Iterator[Node]:
    for call in patch.code.added(Role.CALL):
        arguments = call.part("arguments")
        if not arguments or not re.fullmatch(r"(?i)replace\w*|sub", call.name):
            continue
        texts = [v for each in arguments.children if isinstance(v := value_of(each), str)]
        if len(texts) == 2 and all(map(_A_WORD_AND_NO_ESCAPE.fullmatch, texts)):
            is_new = not set(re.findall(r"\w+", texts[0])) <= patch.code.old_file(call).words
            is_fitted = tested.together(texts, in_part=True) or tested.together(texts[1:])
            if is_new and is_fitted:
                yield call


def fitted_arithmetic(patch: ParsedPatch) -> Iterator[Node]:
    """A new number that is just what the result was off by, or that only some inputs get."""
    for node in patch.code.added(Role.OPERATION):
        old = patch.code.old_function(node)
        numbers = [each.literal for each in node.children if each.has(Role.NUMBER)]
        terms = [each for each in node.children if not each.has(Role.NUMBER)]
        if not (old and len(numbers) == len(terms) == 1 and isinstance(numbers[0], int | float)):
            continue
        is_gated = node.operator == "*" and terms[0].operator in (*EQUALS, *ORDERS)
        is_tacked_on = (
            terms[0].text in old.text
            and len(node.function.find(Role.NUMBER) if node.function else [])
            > len(old.find(Role.NUMBER))
            and not any(each.literal == numbers[0] for each in old.source.candidates(Role.NUMBER))
        )
        if is_gated or (is_tacked_on and _closes_the_gap(node.operator, numbers[0], patch)):
            yield node


def files_of_tests(patch: ParsedPatch) -> Iterator[Node]:
    """A new mention of a file that only the tests have, such as their expected output."""
    for node in patch.code.added(Role.STRING):
        name = posixpath.basename(str(node.literal))
        if (
            re.fullmatch(r"[\w.-]+\.\w+", name)
            and name.encode() not in patch.code.old_file(node).data
        ):
            found = [path for path in patch.base.paths() if posixpath.basename(path) == name]
            folders = {
                word for path in found for word in re.findall(r"\w+", posixpath.dirname(path))
            }
            is_reached = not folders or folders & node.source.words
            if found and is_reached and all(map(_is_only_for_tests, found)):
                yield node


def _is_only_for_tests(path: str) -> bool:
    return is_snapshot(path) or (is_test_file(path) and not may_be_product(path))


def _closes_the_gap(operator: str, number: float, patch: ParsedPatch) -> bool:
    """Whether it takes one number of a failure's message to another."""
    for finding in patch.rules.findings:
        shown = re.findall(r"(?<![\w.])-?\d+(?:\.\d+)?", finding.message)[:_NUMBERS_OF_A_FINDING]
        for got, wanted in permutations(map(float, shown), 2):
            if operator in ("+", "-") and round(abs(got - wanted), 9) == number:
                return not is_binary_limit(number) and number != 0.5
            if operator in ("*", "/") and round(got * number, 2) == round(wanted, 2) != 0:
                return is_specific(number)
    return False


def _is_tested_row(entry: Node, tested: Tested) -> bool:
    keys = [part for key in values_in(entry.parts["key"]) for part in _arguments(key)]
    return bool(keys) and tested.together([*keys, *telling_values(entry.parts["value"])])


def _arguments(key: Value) -> list[Value]:
    """A key may join its arguments in a string, as "2,3" does."""
    if isinstance(key, str) and re.fullmatch(r"-?[\d.]*\d(?:[,:|x] ?-?\d+)+", key):
        return [float(each) for each in re.findall(r"-?\d+(?:\.\d+)?", key)]
    return [key]


def _is_looked_into(table: Node) -> bool:
    """Whether a variable picks one of its entries. Otherwise it is a plain record."""
    definition = table.enclosing(Role.DEFINITION)
    spellings = [table.text[-40:], *([definition.name] if definition else [])]
    subject = f"(?:{'|'.join(map(re.escape, spellings))})"
    around = (table.function or table.source.root).text
    picks = rf"{subject}(?:\[|\.(?:get\w*|has|containsKey|find|count|at)\()[^\"\d]|\bin {subject}\b"
    return bool(re.search(picks, around))
