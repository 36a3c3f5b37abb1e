"""Finds which columns each field follows, by varying the input."""

import string
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from mendloop_worker.kinds.templates.engine.check.render import NoPayload, Renderer
from mendloop_worker.kinds.templates.engine.values import (
    Cells,
    FieldPath,
    any_index,
    enclosing_list,
    is_blank,
    leaves,
)

Sources = dict[FieldPath, list[str]]
"""The columns that each field follows."""

_NEXT = str.maketrans(
    string.ascii_lowercase + string.ascii_uppercase + string.digits,
    "bcdefghijklmnopqrstuvwxyzaBCDEFGHIJKLMNOPQRSTUVWXYZA1234567891",
)


def sources_of(render: Renderer, rows: list[Cells]) -> Sources:
    """For each field, the columns that it changes with, in the table's order."""
    found: dict[FieldPath, dict[str, None]] = defaultdict(dict)
    for cells in rows:
        before = fields_of(render, cells)
        for column in _columns_read(render, cells) if before is not None else ():
            for other in _other_values(column, cells, rows):
                after = fields_of(render, {**cells, column: other})
                for path in _differing(before, after) if before and after else ():
                    found[any_index(path)][column] = None
    # A lookup that fails on every new value shows nothing above, but its hole names the column.
    for slot in render.outline.slots:
        if enclosing_list(slot.path) not in found:
            for tag in slot.tags:
                found[enclosing_list(slot.path)].update(
                    dict.fromkeys(_untraceable_columns(render, tag.body, rows))
                )
    return {path: list(columns) for path, columns in found.items() if columns}


def fields_of(render: Renderer, cells: Cells) -> dict[FieldPath, Any] | None:
    payload, _ = render(cells)
    return None if payload is NoPayload else dict(leaves(payload))


def altered(value: Any) -> Any:
    """Make a value of the same shape that is unlikely to be in any lookup table."""
    if isinstance(value, bool):
        return not value
    if isinstance(value, int | float):
        return value + 37
    if isinstance(value, list):
        return [altered(item) for item in value]
    if isinstance(value, dict):
        return {key: altered(item) for key, item in value.items()}
    if is_blank(value):
        return "Xq"
    return value.translate(_NEXT) if value.translate(_NEXT) != value else f"Xq{value}"


def varied_rows(rows: Iterable[Cells], most: int = 12) -> list[Cells]:
    """Pick a few rows that differ in which cells are blank, the fullest first."""
    shapes: dict[tuple[bool, ...], list[Cells]] = defaultdict(list)
    for cells in rows:
        shapes[tuple(map(is_blank, cells.values()))].append(cells)
    fullest = sorted(shapes.items(), key=lambda shape: sum(shape[0]))
    return [cells for _, alike in fullest for cells in alike[:3]][:most]


def _columns_read(render: Renderer, cells: Cells) -> Iterable[str]:
    return cells if "row" in render.outline.source else dict.fromkeys(render.names.columns.values())


def _other_values(column: str, cells: Cells, rows: list[Cells]) -> Iterator[Any]:
    yield altered(cells.get(column))
    others = (row[column] for row in rows if not is_blank(row.get(column)))
    if (other := next((value for value in others if value != cells.get(column)), None)) is not None:
        yield other


def _differing(before: dict[FieldPath, Any], after: dict[FieldPath, Any]) -> Iterator[FieldPath]:
    """The fields that both payloads have, with different values."""
    for path in before.keys() & after.keys():
        if before[path] != after[path]:
            yield path


def _untraceable_columns(render: Renderer, expression: str, rows: list[Cells]) -> Iterator[str]:
    """The expression's columns that are always blank, or that fail to render when altered."""
    for column in render.names.columns_in(expression):
        changed = [{**cells, column: altered(cells.get(column))} for cells in rows[:3]]
        always_blank = all(is_blank(cells.get(column)) for cells in rows)
        if always_blank or any(fields_of(render, cells) is None for cells in changed):
            yield column
