"""Pairs the author's payload for a row with the proposal's, and the faults of each."""

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from typing import Any

from mendloop_worker.kinds.templates.engine.check.checker import CheckedRow
from mendloop_worker.kinds.templates.engine.check.environment import FilterCall
from mendloop_worker.kinds.templates.engine.check.render import NoPayload
from mendloop_worker.kinds.templates.engine.check.watches import RowFault
from mendloop_worker.kinds.templates.engine.guards.comparison import TemplateComparison
from mendloop_worker.kinds.templates.engine.guards.guesses import guess_at
from mendloop_worker.kinds.templates.engine.guards.judgement import Judgement
from mendloop_worker.kinds.templates.engine.values import (
    Cells,
    FieldPath,
    any_index,
    enclosing_list,
    leaves,
)


@dataclass(slots=True)
class ChangedRow:
    number: int
    cells: Cells
    before: dict[FieldPath, Any]
    after: dict[FieldPath, Any]
    broken: dict[FieldPath, set[str]]
    """The rules that each field broke under the author's template."""
    still_broken: Container[FieldPath]
    plugin_calls: Sequence[FilterCall]
    is_unread: bool
    """The author's template gave it no payload, for broken JSON or a fault that all rows meet."""
    guessed: Sequence[tuple[Judgement, RowFault]]
    """The author's faults whose repair is a guess."""
    rivals: Sequence[tuple[str, Any]]
    """Each key that stood twice with values that differ, once with each."""

    @property
    def nulls(self) -> list[FieldPath]:
        """The fields in which the author's template showed a null as text."""
        return [path for path, rules in self.broken.items() if "null" in rules]

    def blanked_in_loops(self) -> Iterator[FieldPath]:
        """The fields that showed a null and are now "", where a fault names no index or key."""
        nulls = [path for path in self.nulls if {"*", "?"} & set(path)]
        after = self.after.items() if nulls else ()
        blanks = [(any_index(at), v) for at, v in after if v in ("", None) or isinstance(v, list)]
        for path in nulls:
            if path not in self.still_broken and (*path, "*") not in nulls:
                leaf = enclosing_list(path)
                found = (value for at, value in blanks if _is_one_of(leaf, at))
                values = [v for each in found for v in (each if isinstance(each, list) else [each])]
                if "" in values and None not in values:
                    yield path

    def blanked_in_texts(self) -> Iterator[FieldPath]:
        """The fields that showed a null among other text, and now have only that text."""
        for path in self.nulls:
            if path not in self.still_broken:
                value = self.after.get(path)
                if isinstance(value, str) and value and value == self.before.get(path):
                    yield path

    def takes_its_rival(self, path: FieldPath) -> bool:
        values = [repr(value) for key, value in self.rivals if path[-1:] == (key,)]
        return all(
            path in each and repr(each[path]) in values for each in (self.before, self.after)
        )

    def was_valid(self, path: FieldPath) -> bool:
        """Whether the field broke no rule, and no object around it failed all of its branches."""
        if path in self.broken:
            return False
        above = (rule for n in range(len(path)) for rule in self.broken.get(path[:n], ()))
        return not any(r.startswith(("oneOf", "anyOf")) for r in above)


def changed_rows(
    both: TemplateComparison, first: int, rows: list[Cells], checked: Iterable[CheckedRow]
) -> Iterator[ChangedRow]:
    """The rows whose payloads the proposal changes, or that failed under the author's template."""
    olds = both.author.rows(rows) if both.author else [(NoPayload, []) for _ in rows]
    for number, cells, (old, old_faults), (new, faults) in zip(count(first), rows, olds, checked):
        # The check reports a row that has no payload.
        if new is not NoPayload and (old_faults or old != new):
            before, after = {} if old is NoPayload else leaves(old), leaves(new)
            broken, still_broken = _by_field(old_faults), _by_field(faults)
            calls = tuple(both.proposal.render.plugin_calls)
            is_unread = old is NoPayload and (
                not both.author_renders or any(f.rule == "json" and not f.path for f in old_faults)
            )
            guessed, rivals = [], []
            for fault in old_faults:
                if fault.data is None:
                    continue
                if fault.path not in still_broken and (guess := guess_at(fault, new)):
                    guessed.append((guess, fault))
                if fault.rule == "duplicate":
                    rivals += fault.data
            yield ChangedRow(
                number,
                cells,
                before,
                after,
                broken,
                still_broken,
                calls,
                is_unread,
                guessed,
                rivals,
            )


def _is_one_of(pattern: FieldPath, path: FieldPath) -> bool:
    steps = zip(pattern, path, strict=False)
    return len(pattern) == len(path) and all(wanted in ("?", step) for wanted, step in steps)


def _by_field(faults: list[RowFault]) -> dict[FieldPath, set[str]]:
    found: dict[FieldPath, set[str]] = {}
    for fault in faults:
        for at in _blamed_fields(fault.path, fault.rule):
            if at in found:
                found[at].add(fault.rule)
            else:
                found[at] = {fault.rule}
    return found


@lru_cache(maxsize=4096)
def _blamed_fields(path: FieldPath, rule: str) -> set[FieldPath]:
    is_branching = rule.startswith(("oneOf", "anyOf"))
    return {path, enclosing_list(path)} - (set() if is_branching else {()})
