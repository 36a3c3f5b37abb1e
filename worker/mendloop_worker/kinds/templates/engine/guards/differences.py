"""Tells a change of meaning in a made-up row from what a repair may do to any row."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from mendloop_worker.kinds.templates.engine.check.nesting import texts_in
from mendloop_worker.kinds.templates.engine.check.render import NoPayload
from mendloop_worker.kinds.templates.engine.guards.changed_rows import ChangedRow, changed_rows
from mendloop_worker.kinds.templates.engine.guards.changes import FieldJudge
from mendloop_worker.kinds.templates.engine.guards.comparison import TemplateComparison
from mendloop_worker.kinds.templates.engine.guards.judgement import STANDARD_CODE, VALID_REFORMATTED
from mendloop_worker.kinds.templates.engine.guards.likeness import (
    are_alike,
    boolean_in,
    plain_number_in,
)
from mendloop_worker.kinds.templates.engine.guards.lost_fields import is_forbidden
from mendloop_worker.kinds.templates.engine.guards.made_up_rows import is_nonsense
from mendloop_worker.kinds.templates.engine.limits import Runaway
from mendloop_worker.kinds.templates.engine.values import (
    Cells,
    FieldPath,
    any_index,
    enclosing_list,
    is_blank,
    is_number,
    text_of,
)


class Differences:
    """The `real` rows show what the repair means to change."""

    def __init__(
        self, both: TemplateComparison, real: Iterable[Cells], settled: Collection[FieldPath]
    ) -> None:
        self._both, self._judge = both, FieldJudge(both)
        self.settled = {*settled, *both.misspelt_fields}
        """The fields whose change is judged already. Nothing in them is compared."""
        self._repaired: set[FieldPath] = set()
        self._conversions: dict[FieldPath, dict[str, Any]] = defaultdict(dict)
        for row in (row for cells in real for row in compared(both, cells) or ()):
            for path, old, new in _changed_values(row):
                self._repaired.add(at := any_index(path))
                if not are_alike(old, new):
                    self._conversions[at][repr(old)] = new
                    is_replaced = row.was_valid(path) and not self._is_respelt(row, path)
                    if is_replaced or is_blank(old) or path not in row.after:
                        self.settled.add(at)

    def in_row(self, row: ChangedRow) -> Iterator[FieldPath]:
        for path, old, new in _changed_values(row):
            at = any_index(path)
            is_settled = any(at[: n + 1] in self.settled for n in range(len(at)))
            if is_settled or not self._matters(row, path, old, new):
                continue
            is_given = not is_blank(new) and self._both.is_given(at, new)
            if not (is_given or is_forbidden(self._both, at) or _is_around_a_blank(row, path)):
                yield path

    def _matters(self, row: ChangedRow, path: FieldPath, old: Any, new: Any) -> bool:
        at = any_index(path)
        if path in row.still_broken or at in row.still_broken:
            return False  # Such a row would fail the check.
        if "null" in row.broken.get(path, set()) | row.broken.get(at, set()):
            return False
        if row.was_valid(path) and at not in row.broken:
            return not self._is_kept(row, path, old, new)
        if _has_another_form(row, old, new) or is_nonsense(old):
            return False
        read = boolean_in if isinstance(new, bool) else plain_number_in
        if read(old) is None:
            if new in (0, True):
                return False  # Jinja's own `int` and comparisons make this of any text.
        elif isinstance(old, str) and is_number(new) and old not in texts_in(row.cells):
            return True  # The template's own number follows no column's marks.
        return self._is_unexplained(row, path, old, new)

    def _is_kept(self, row: ChangedRow, path: FieldPath, old: Any, new: Any) -> bool:
        """Whether a value that was valid is still the same. A repair may respell a cell."""
        if text_of(old).split() == text_of(new).split():
            return True
        if any_index(path) not in self._repaired:
            return type(old) is not type(new) and are_alike(old, new)
        may_differ = type(old) is not type(new) or is_nonsense(old) or old in texts_in(row.cells)
        return (may_differ and _has_another_form(row, old, new)) or self._is_respelt(row, path)

    def _is_respelt(self, row: ChangedRow, path: FieldPath) -> bool:
        return self._judge.judge(row, path) in (STANDARD_CODE, VALID_REFORMATTED)

    def _is_unexplained(self, row: ChangedRow, path: FieldPath, old: Any, new: Any) -> bool:
        """Whether a value that broke the schema has become one that is no repair of it."""
        judgement = self._judge.judge(row, path)
        if judgement.is_of_marks:
            return False  # Only real cells show what their marks mean.
        if judgement.code != "lookup":
            return (judgement.is_refusal or judgement.is_held) and "cut" not in judgement.code
        known = self._conversions.get(any_index(path))
        return not known or known.get(repr(old), new) != new


def compared(both: TemplateComparison, cells: Cells) -> list[ChangedRow] | None:
    """Empty if nothing has changed, and None if either template gives no payload."""
    try:
        checked = both.proposal.row(cells)
        rows = list(changed_rows(both, 1, [cells], [checked]))
    except (Runaway, MemoryError, SystemExit):  # A sound template need not bear a made-up cell.
        return None
    return None if checked[0] is NoPayload or any(not row.before for row in rows) else rows


def _changed_values(row: ChangedRow) -> Iterator[tuple[FieldPath, Any, Any]]:
    for path in row.before | row.after:
        old, new = row.before.get(path), row.after.get(path)
        if old != new or type(old) is not type(new):
            yield path, old, new


def _has_another_form(row: ChangedRow, old: Any, new: Any) -> bool:
    """A cell may also get back its leading zeros, as a ZIP does."""
    return are_alike(old, new) or (old in texts_in(row.cells) and old == text_of(new).lstrip("0"))


def _is_around_a_blank(row: ChangedRow, path: FieldPath) -> bool:
    """Whether an object or an item may have been left out, for the blank that broke it."""
    if len(path) < 2 or row.before.keys() == row.after.keys():
        return False
    near = (at for at in row.broken if at[:1] == path[:1])
    return any(is_blank(row.before.get(enclosing_list(at))) for at in near)
