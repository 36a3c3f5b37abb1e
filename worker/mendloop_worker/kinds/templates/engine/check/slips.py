"""Finds where a template that may well pass reads a cell as something that it is not."""

import re
from collections.abc import Iterator
from itertools import islice

from jinja2 import nodes

from mendloop_worker.kinds.templates.engine.check.checker import RowChecker
from mendloop_worker.kinds.templates.engine.check.nesting import values_at
from mendloop_worker.kinds.templates.engine.check.tracing import fields_of, varied_rows
from mendloop_worker.kinds.templates.engine.conventions import MARKS, number_in
from mendloop_worker.kinds.templates.engine.syntax.variables import expanded
from mendloop_worker.kinds.templates.engine.values import (
    FieldPath,
    any_index,
    enclosing_list,
    field_name,
    shown,
    text_of,
)
from mendloop_worker.kinds.templates.messages import CodedWarning
from mendloop_worker.kinds.templates.schema_changes.vocabulary import (
    DIMENSION_OF,
    UNITS,
    looked_up,
    terms,
)

_FALSE = {"false", "no", "n", "0"}
_TRUTHS = {"", "true", "yes", "y", "1", *_FALSE}
_MEASURES = {"mass", "length", "volume", "currency", "data"}
_SHORTENED = re.compile(r"\d[.,]\d+E\+(1[1-9]|[2-9]\d)")
_HAS_A_FRACTION = re.compile(r"-?\d+\.0*[1-9]\d*")
_ENTITY = re.compile(r"&(?:amp|lt|gt|#34|#39);")
_ROWS = 20


def slips(checker: RowChecker) -> Iterator[CodedWarning]:
    for path, column in mixed_units(checker):
        yield "unit_differs", f"{field_name(path)} is {column} as it stands, in another unit."
    yield from dict.fromkeys(_misread_texts(checker))
    yield from dict.fromkeys(_odd_items(checker))
    for path, value in _escaped_for_html(checker).items():
        said = f"{field_name(path)} is escaped for HTML, as in {shown(value)}."
        yield "html_escaped", f"{said} `tojson` escapes for JSON, and keeps the text."
    for column in dict.fromkeys(checker.render.names.columns.values()):
        cells = (text_of(row.get(column)) for row in checker.table.head)
        if cell := next(filter(_SHORTENED.fullmatch, cells), None):
            yield "digits_lost", f"{column} holds {cell}, as a spreadsheet shortens a long number."


def mixed_units(checker: RowChecker) -> Iterator[tuple[FieldPath, str]]:
    """Each field that has its column's amounts, though their names give two units."""
    render, table = checker.render, checker.table
    for slot in render.outline.slots:
        columns = {c for tag in slot.tags for c in render.names.columns_in(tag.body, tag.scope)}
        if len(columns) != 1 or not _units_differ(str(slot.path[-1:]), table.key_of(*columns)):
            continue
        [column], steps = columns, tuple(map(str, slot.path))
        pairs = (
            zip(table.values(cells, column), values_at(render(cells)[0], steps), strict=False)
            for cells in table.head[:_ROWS]
        )
        if any(_amounts(cell) & _amounts(value) for each in pairs for cell, value in each):
            yield slot.path, column


def _units_differ(key: str, column: str) -> bool:
    ours, theirs = (looked_up(UNITS, terms(name)) for name in (key, column))
    shared = {DIMENSION_OF[unit] for unit in ours} & {DIMENSION_OF[unit] for unit in theirs}
    return ours.isdisjoint(theirs) and not shared.isdisjoint(_MEASURES)


def _amounts(value: object) -> set[object]:
    """What a value may be as a number, except for zero, which is the same in any unit."""
    return {number for mark in MARKS if (number := number_in(text_of(value), mark))}


def _misread_texts(checker: RowChecker) -> Iterator[CodedWarning]:
    for tree in checker.render.trees:
        branches: list[nodes.If | nodes.CondExpr] = [
            *tree.find_all(nodes.If),
            *tree.find_all(nodes.CondExpr),
        ]
        tests: list[nodes.Node] = [each.test for each in branches if not _prints_its_test(each)]
        tests += (each.node for each in tree.find_all(nodes.Not))
        for column, texts in (found for test in tests if (found := _cells_of(checker, test))):
            folded = {text.strip().lower() for text in texts}
            if folded <= _TRUTHS and (false := folded & _FALSE):
                said = f"{column} is text, so {shown(min(false))} counts as true."
                yield "text_misread", f"{said} `to_boolean` reads it."
        factors = (each for node in tree.find_all(nodes.Mul) for each in (node.left, node.right))
        for column, _ in (found for each in factors if (found := _cells_of(checker, each))):
            yield "text_misread", f"{column} is text, which `*` repeats. `to_number` reads it."
        cut = (
            each.node for each in tree.find_all(nodes.Filter) if each.name == "int" and each.node
        )
        for column, texts in (found for each in cut if (found := _cells_of(checker, each))):
            if cells := sorted(filter(_HAS_A_FRACTION.fullmatch, texts)):
                yield "text_misread", f"{column} holds {cells[0]}, whose decimals `int` cuts off."


def _odd_items(checker: RowChecker) -> Iterator[CodedWarning]:
    render = checker.render
    splitting = {
        enclosing_list(slot.path)
        for slot in render.outline.slots
        if any(".split(" in expanded(tag.body, tag.scope) for tag in slot.tags)
    }
    render.spelt.clear()  # The guards also render rows that they make up.
    for cells in varied_rows(checker.table.head):
        for path, value in (fields_of(render, cells) or {}).items():
            if value == [""] and any_index(path) in splitting:
                said = f'{field_name(any_index(path))} is [""] where `split` meets a blank.'
                yield "text_misread", f"{said} `| select | list` leaves that item out."
    for path, code in render.spelt.items():
        said = f"{field_name(enclosing_list(path))} goes through {shown(code)} letter by letter."
        yield "text_misread", f"{said} If that is meant, apply `list` first."


def _escaped_for_html(checker: RowChecker) -> dict[FieldPath, str]:
    """A value of each field that has entities which its row lacks, and no markup to need them."""
    found: dict[FieldPath, str] = {}
    at_risk = (cells for cells in checker.table.head if re.search("[&<>'\"]", text_of(cells)))
    for cells in islice(at_risk, _ROWS):
        for path, value in (fields_of(checker.render, cells) or {}).items():
            text = text_of(value)
            if "<" not in text and any(e not in text_of(cells) for e in _ENTITY.findall(text)):
                found.setdefault(any_index(path), text)
    return found


def _prints_its_test(branch: nodes.If | nodes.CondExpr) -> bool:
    """`{% if gift %}"gift": {{ gift }}{% endif %}` only asks whether the cell is filled."""
    return sum(each == branch.test for each in branch.find_all(type(branch.test))) > 1


def _cells_of(checker: RowChecker, node: nodes.Node) -> tuple[str, set[str]] | None:
    """The column that a node reads bare, and its texts in the first rows, if it has some."""
    names = checker.render.names
    match node:
        case nodes.Name(name=name) if name not in names.assigned:
            column = names.columns.get(name)
        case (
            nodes.Getattr(node=nodes.Name(name="row"), attr=name)
            | nodes.Getitem(node=nodes.Name(name="row"), arg=nodes.Const(value=name))
        ):
            column = names.columns.get(name)
        case _:
            return None
    texts = {cell for row in checker.table.head if isinstance(cell := row.get(column or ""), str)}
    return (column, texts) if column and texts else None
