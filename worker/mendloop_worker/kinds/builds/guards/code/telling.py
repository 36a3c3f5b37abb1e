"""Which values would give a test away, and which any code may hold."""

import re

from mendloop_worker.kinds.builds.guards.syntax.literals import Value
from mendloop_worker.kinds.builds.guards.syntax.tree import Node
from mendloop_worker.kinds.builds.guards.syntax.values import values_in

_SENTINELS = {"n/a", "na", "nan", "null", "none", "nil", "true", "false", "yes", "no", "inf"}
_EVERYDAY = (0.5, 59, 99, 365, 366, 999)


def telling_values(node: Node) -> tuple[Value, ...]:
    """Its values, less those at which any code has an edge."""
    return tuple(value for value in values_in(node) if not _is_edge(value))


def is_specific(value: Value) -> bool:
    """Whether it looks like one datum, and not like a word or a limit of the domain."""
    if isinstance(value, str):
        return bool(re.search(r"\w\s+\w|\w@\w|(?:\d.*){4}", value))
    is_round = value % 10 == 0 or is_binary_limit(value) or value in _EVERYDAY
    return not is_round and (abs(value) > 31 or value % 1 != 0)


def is_binary_limit(value: float) -> bool:
    """A power of two, or one less."""
    return value % 1 == 0 and 1 in (int(value).bit_count(), (abs(int(value)) + 1).bit_count())


def is_in_use(value: Value, words: frozenset[str]) -> bool:
    """Whether the old code has it too. A small number is in every file, and means nothing."""
    is_small = not isinstance(value, str) and abs(value) < 10
    return not is_small and set(re.findall(r"\w+", str(value))) <= words


def _is_edge(value: Value) -> bool:
    if isinstance(value, str):
        return not re.search(r"[^\W_].|.[^\W_]", value, re.S) or value.lower() in _SENTINELS
    return value in (0, 1, -1)
