"""Reads a corrected file of bad or of skipped rows: which row and column each cell stands for."""

from collections import Counter
from typing import NamedTuple

from mendloop.kinds.templates import bad_rows, skipped
from mendloop.kinds.templates.bad_rows import Tags, tags_in
from mendloop.kinds.templates.grids import Grid
from mendloop.kinds.templates.json_rows import LEFT_OUT, JsonGrid
from mendloop.kinds.templates.safe_csv import own_names, plain_name, unescaped
from mendloop.kinds.templates.stored_rows import by_payload, columns_of
from mendloop_core.columns import fold_column_name
from mendloop_core.errors import BadInput
from mendloop_core.kinds.template import Rows
from mendloop_core.text import counted, one_line
from mendloop_core.values import Blobs

WHOLE_TABLE = "To add rows or columns, give the whole table instead."
OR_FOREIGN = "If the file is another job's, give it to that job, or as --rows of a new one."

Place = tuple[int, int]
"""A row's number, and its place in its group."""


class GivenRow(NamedTuple):
    line: int
    texts: dict[str, str]


def key_column(grid: Grid | JsonGrid, rows: Rows, name: str) -> int | None:
    """Which column says what row a line corrects. None for a table of the user's own."""
    if (at := tags_in(grid)) is not None:
        return at
    headers = list(map(plain_name, grid.columns))
    for sort, names in (("bad", bad_rows.OWN_COLUMNS), ("skipped", skipped.OWN_COLUMNS)):
        key, *others = own_names(names, columns_of(rows))
        if sort == "skipped" and key in headers and grid.first_lines:
            return headers.index(key)
        if left := [each for each in others if each in headers]:
            if not grid.first_lines:
                raise BadInput(f"{name}: there are no rows, so nothing is corrected")
            raise BadInput(
                f"{name}: these look like a job's {sort} rows, but without their {key} it is not "
                f"known which rows they correct. Put that column back. If this is the whole "
                f"table, remove {' and '.join(left)}."
            )
    return None


class GivenRows:
    def __init__(
        self, grid: Grid | JsonGrid, key_at: int, name: str, table: Rows, blobs: Blobs
    ) -> None:
        self.name, self.unit, self._table = name, grid.unit, table
        self.is_tagged = tags_in(grid) is not None
        """If not, they are skipped rows, and only their cells show whose they are."""
        added = bad_rows.OWN_COLUMNS if self.is_tagged else skipped.OWN_COLUMNS
        self._own = own_names(added, columns_of(table))
        self.ignored: list[str] = []
        self.rows: dict[Place, GivenRow] = {}
        self.sources = [] if self.is_tagged else list(table.earlier or ())
        """The earlier tables from which the file may have been written."""
        columns = self._matched(grid, key_at)
        lines = [
            (cells[key_at].strip(), GivenRow(line, _texts(cells, columns)))
            for line, cells in grid.rows()
        ]
        if blank := [row.line for key, row in lines if not key]:
            raise BadInput(
                f"{self.at(blank[0])}: {self._own[0]} is blank, so it is not known "
                f"which row this corrects. {WHOLE_TABLE}"
            )
        if not self.is_tagged:
            self._require_every_cell([row for _, row in lines])
        places = self._by_tag(lines) if self.is_tagged else self._by_number(lines, blobs)
        for place, (_, row) in zip(places, lines, strict=True):
            if (first := self.rows.setdefault(place, row)).texts != row.texts:
                raise BadInput(
                    f"{name}: {self.unit}s {first.line} and {row.line} correct the same row in "
                    f"different ways. Remove one. {WHOLE_TABLE}"
                )

    def at(self, line: int) -> str:
        return f"{self.name}, {self.unit} {line}"

    def _matched(self, grid: Grid | JsonGrid, key_at: int) -> dict[int, str]:
        """The table's column for each of the file's that is one."""
        columns, matched = columns_of(self._table), dict[int, str]()
        for at, header in enumerate(grid.columns):
            name = unescaped(header)
            alike = [each for each in columns if fold_column_name(each) == fold_column_name(name)]
            column = name if name in columns else alike[0] if len(alike) == 1 else None
            if at == key_at or plain_name(header) in self._own:
                continue
            if column in matched.values():
                raise BadInput(f'{self.name}: two columns stand for "{column}". Remove one.')
            if column is None:
                self.ignored.append(name)
            else:
                matched[at] = column
        lacking = [column for column in columns if column not in matched.values()]
        if lacking and self.ignored and self.is_tagged:
            raise BadInput(
                f'{self.name}: "{one_line(self.ignored[0], 40)}" is none of the job\'s columns, '
                f'and "{lacking[0]}" is missing. Remove it, or give it its old name. {WHOLE_TABLE}'
            )
        return matched

    def _require_every_cell(self, rows: list[GivenRow]) -> None:
        for column in columns_of(self._table):
            if any(column not in row.texts for row in rows):
                raise BadInput(
                    f'{self.name}: "{column}" is missing, and skipped rows are known as this '
                    f"job's only by their cells. Put that column back. {OR_FOREIGN}"
                )

    def _by_tag(self, lines: list[tuple[str, GivenRow]]) -> list[Place]:
        tables = [(each, Tags(each)) for each in (self._table, *(self._table.earlier or ()))]
        places = []
        for tag, row in lines:
            for table, tags in tables:
                if place := tags.place_of(tag):
                    places.append(place)
                    if table is not self._table and table not in self.sources:
                        self.sources.append(table)
                    break
            else:
                regrouped = ", or its groups have changed since" if self._table.groups else ""
                raise BadInput(
                    f'{self.at(row.line)}: "{one_line(tag, 60)}" names no row of this '
                    f"job. The file holds another job's bad rows, or {self._own[0]} was "
                    f"edited{regrouped}. Correct this job's own file of bad rows."
                )
        return places

    def _by_number(self, lines: list[tuple[str, GivenRow]], blobs: Blobs) -> list[Place]:
        """The rows of a group share its number, and so are told apart by their order."""
        places, seen = [], Counter[int]()
        for key, row in lines:
            number = skipped.row_number(key)
            if not number or number > self._table.count:
                raise BadInput(
                    f'{self.at(row.line)}: {self._own[0]} is "{one_line(key, 20)}", '
                    f"which names no row of this job. {OR_FOREIGN}"
                )
            places.append((number, seen[number] if self._table.groups else 0))
            seen[number] += 1
        for members in by_payload(self._table, blobs) if self._table.groups else ():
            if (given := seen[members[0].number]) not in (0, len(members)):
                raise BadInput(
                    f"{self.name}: group {members[0].number} has {counted(given, 'row')} here, "
                    f"and {len(members):,} in the job. Give all the rows of a group, in their "
                    f"order. {OR_FOREIGN}"
                )
        return places


def _texts(cells: list[str], columns: dict[int, str]) -> dict[str, str]:
    return {column: cells[at] for at, column in columns.items() if cells[at] is not LEFT_OUT}
