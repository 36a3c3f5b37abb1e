"""Finds cells that a proposal leaves out of a row for which the author's template gives nothing.

There is then no payload to compare with, so values are counted against their cells.
"""

import re
from collections import Counter

from mendloop_core.caching import cached_property
from mendloop_worker.kinds.templates.engine.guards.changed_rows import ChangedRow
from mendloop_worker.kinds.templates.engine.guards.comparison import TemplateComparison
from mendloop_worker.kinds.templates.engine.syntax.outline import Outline
from mendloop_worker.kinds.templates.engine.values import FieldPath, any_index, is_blank

_KEEPS_EVERY_VALUE = re.compile(
    r"""
    for\ \w+\ in\ [\w.]+
    | if\ (not\ loop\.(first|last) | [\w.]+ | .*(\|\ trim|is\ defined|!=\ ""))
    """,
    re.X,
)


class Omissions:
    def __init__(self, both: TemplateComparison) -> None:
        self._both, self._table = both, both.proposal.table

    @cached_property
    def _columns(self) -> dict[FieldPath, str]:
        both = self._both
        old, new = _conditions(both.old_outline), _conditions(both.proposal.render.outline)
        is_the_authors_choice = bool(old) and old == new
        sources = {} if is_the_authors_choice else both.new_sources
        # A condition that is only respelt is still the author's choice.
        own = both.untouched if old else set()
        return {at: c[0] for at, c in sources.items() if len(c) == 1 and at not in own}

    def in_row(self, row: ChangedRow) -> dict[FieldPath, list[object]]:
        """For each field that has fewer values than its column has filled cells, those cells."""
        if row.before:
            return {}
        counts = Counter(any_index(at) for at, value in row.after.items() if not is_blank(value))
        found = {}
        for path, column in self._columns.items():
            cells = [cell for cell in self._table.values(row.cells, column) if not is_blank(cell)]
            if counts[path] < (len(cells) if "*" in path else bool(cells)):
                found[path] = cells
        return found


def _conditions(outline: Outline) -> set[str]:
    """The loops and the tests of a template that may pass over a filled cell."""
    tags = (tag for tag in outline.tags if tag.keyword in ("for", "if", "elif"))
    bodies = (" ".join(tag.body.split()) for tag in tags)
    return {body for body in bodies if not _KEEPS_EVERY_VALUE.fullmatch(body)}
