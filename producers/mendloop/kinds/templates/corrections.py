"""Finds the cells that a person changed in bad or skipped rows, and refuses what is unclear."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from mendloop.kinds.templates import resaved
from mendloop.kinds.templates.bad_rows import bad_rows, has_bad_rows, rows_of, secrets_of
from mendloop.kinds.templates.cell_types import ABSENT, ColumnTypes, spells, typed
from mendloop.kinds.templates.given_rows import OR_FOREIGN, WHOLE_TABLE, GivenRows, Place
from mendloop.kinds.templates.grids import Decimals
from mendloop.kinds.templates.json_rows import Typed
from mendloop.kinds.templates.resaved import Change, Form
from mendloop.kinds.templates.safe_csv import EXACTLY, escaped, text_of, unescaped
from mendloop.kinds.templates.stored_rows import Cells, file_rows, is_text
from mendloop_core.caching import cached_property
from mendloop_core.errors import BadInput
from mendloop_core.kinds.template import TemplateInputs
from mendloop_core.secrets import MASK
from mendloop_core.state import JobState
from mendloop_core.text import counted, shorten, some
from mendloop_core.values import Blobs, Notice

_DECIMAL_COMMA = re.compile(r"\d,(\d{1,2}|\d{4,})$")
_SAMPLE = 8
"""How many of a column's edits are looked for in other rows."""

_WARNINGS = {
    "cells_restored": "Kept as before, since a spreadsheet seems to have altered it",
    "types_kept": "Kept as before, since only the whole table can change a cell's type alone",
    "possible_respelling": "Taken as corrected, though a spreadsheet may have done it unasked",
    "other_cells_changed": "Changed, though nothing was found wrong with it",
}
_KEPT = ("cells_restored", "types_kept")
CODES = ("rows_merged", "columns_ignored", *_WARNINGS)

_REFUSALS = {
    "stale": (
        "This would undo an earlier correction",
        "If that is not meant, remove those lines, or correct this job's own file of bad rows.",
    ),
    "foreign": (
        "These may not be this job's rows, as cells that were not at fault differ",
        OR_FOREIGN,
    ),
    "unclear": (
        "It is not clear whether you or a spreadsheet changed this",
        "If it was a spreadsheet, correct the file anew with its columns opened as text.",
    ),
}

# What follows from a change: in a cell that was not at fault, and in one that was.
_OUTCOMES: dict[Change | None, tuple[str, str | None]] = {
    Change.GARBLED: ("cells_restored", "cells_restored"),
    Change.LOSS: ("cells_restored", "unclear"),
    Change.RESPELLING: ("cells_restored", "possible_respelling"),
    Change.TIDYING: ("unclear", None),
    Change.GUESS: ("unclear", "unclear"),
    None: ("other_cells_changed", None),
}


class _Cell(NamedTuple):
    """One that differs from the job's."""

    place: Place
    line: int
    column: str
    value: Any
    old: str
    new: str
    outcome: str | None = None
    """A key of `_WARNINGS` or `_REFUSALS`. None if it is simply taken."""
    is_insisted: bool = False


class Corrections:
    """`changes` holds the new cells of each row. Rows and columns that are left out stay as is."""

    def __init__(self, job: JobState, blobs: Blobs, given: GivenRows, form: Form) -> None:
        self._job, self._blobs, self._given, self._form = job, blobs, given, form
        self._rows, self._secrets = rows_of(job), secrets_of(job)
        self.point_columns = dict(self._rows.point_columns or {})
        self._cells = list(self._differing())
        taken = [cell for cell in self._cells if cell.outcome not in _KEPT]
        self._refuse_misencoded(taken)
        self._refuse_shuffled()
        for outcome, (said, way_out) in _REFUSALS.items():
            if cells := [cell for cell in taken if cell.outcome == outcome]:
                raise self._refusal(said, cells, way_out)
        self._refuse_swapped_dates()
        self._refuse_another_convention(taken)
        self.changes: dict[Place, Cells] = defaultdict(dict)
        for cell in taken:
            self.changes[cell.place][cell.column] = self._typed(cell)

    def notices(self) -> Iterator[Notice]:
        name = Path(self._given.name).name
        said = (
            f"{name} changed {counted(len(self.changes), 'row')} of job "
            f"{self._job.record.id}, and the others are as they were. "
            "The file that they came from is not corrected, and lines are still counted in it."
        )
        yield Notice(code="rows_merged", message=said)
        if ignored := list(map(self._quoted, self._given.ignored)):
            said = f"Not read, as the job's rows have no such column: {some(ignored, 3)}."
            yield Notice(code="columns_ignored", message=f"{said} {WHOLE_TABLE}")
        for code, said in _WARNINGS.items():
            if cells := [cell for cell in self._cells if cell.outcome == code]:
                insist = ' To insist on a value, write "exactly:" before it.'
                advice = insist if code == "cells_restored" else ""
                yield Notice(
                    code=code, message=f"{said}, in {name}: {self._listed(cells)}.{advice}"
                )

    def _differing(self) -> Iterator[_Cell]:
        blamed = {
            (row.number, row.member): (
                {str(blame.keys[0]) for blame in blames} if all(b.keys for b in blames) else None
            )
            for row, blames in bad_rows(self._job, self._blobs)
        }
        otherwise = set[str]() if has_bad_rows(self._job) else None
        tables = (self._rows, *self._given.sources)
        for row, *earlier in zip(*(file_rows(each, self._blobs) for each in tables), strict=True):
            if not (given := self._given.rows.get(place := (row.number, row.member))):
                continue
            bad, cells = blamed.get(place, otherwise), []
            for column, text in given.texts.items():
                value, old = row.cells.get(column, ABSENT), text_of(row.cells.get(column))
                cell = _Cell(place, given.line, column, value, old, text)
                if _is_unchanged(value, old, text):
                    if isinstance(text, Typed) and self._types and text.value != value:
                        cells.append(cell._replace(outcome="types_kept"))
                    continue
                before = {text_of(each.cells.get(column)) for each in earlier} - {old}
                if judged := self._judged(self._in_the_columns_terms(cell), bad, before):
                    cells.append(judged)
            # Where no cell is known to be at fault, any one of them may be.
            edits = sum(cell.outcome == "other_cells_changed" for cell in cells)
            is_foreign = not self._given.is_tagged and edits > (1 if bad is None else 0)
            for cell in cells:
                is_edit = cell.outcome == "other_cells_changed"
                yield cell._replace(outcome="foreign") if is_foreign and is_edit else cell

    def _in_the_columns_terms(self, cell: _Cell) -> _Cell:
        """In a table of text, a JSON number gets its column's decimal mark."""
        if not isinstance(cell.new, Typed) or self._types or not isinstance(cell.new.value, float):
            return cell
        return cell._replace(new=self._with_mark_of(cell.column, Decimals(cell.new)))

    def _with_mark_of(self, column: str, number: Decimals) -> str:
        """It stays `Decimals` only where it keeps its point."""
        has_commas = column not in self.point_columns and column in self._comma_columns
        return number.replace(".", ",") if has_commas else number

    def _judged(self, cell: _Cell, bad: set[str] | None, before: set[str]) -> _Cell | None:
        """None if it is unchanged. `bad` is None if it is not known which cells were at fault."""
        insisted = EXACTLY.match(cell.new)
        new = cell.new[insisted.end() :] if insisted else self._unescaped(cell, before)
        cell = cell._replace(new=new)
        if new == cell.old or (MASK in new and new == self._secrets.mask(cell.old)):
            return None
        if insisted:
            return cell._replace(is_insisted=True)
        change = resaved.change_of(cell.old, cell.new, self._form)
        if_good, if_bad = _OUTCOMES[change]
        if cell.new in before or (
            not change and any(self._is_resaved(b, cell.new) for b in before)
        ):
            return cell._replace(outcome="stale")
        if bad is None:
            return cell._replace(outcome=if_good if change in (None, Change.GARBLED) else "unclear")
        return cell._replace(outcome=if_bad if cell.column in bad else if_good)

    def _is_resaved(self, old: str, new: str) -> bool:
        usual = (Change.GARBLED, Change.LOSS, Change.RESPELLING)
        return old == new or resaved.change_of(old, new, self._form) in usual

    def _refuse_misencoded(self, taken: list[_Cell]) -> None:
        """The cells that nobody touched show in which code page the file was really saved."""
        if self._form is not Form.CODE_PAGE:
            return
        pages = {page for cell in self._cells for page in resaved.code_pages(cell.old, cell.new)}
        if spoilt := [
            cell
            for cell in taken
            if resaved.gains_marks(cell.old, cell.new)
            or any(resaved.misread(cell.new, page) != cell.new for page in pages)
        ]:
            raise BadInput(
                f"{self._given.name}: This may have lost letters when the file was saved: "
                f"{self._listed(spoilt)}. Check it, and save the file as CSV UTF-8 or xlsx."
            )

    def _refuse_shuffled(self) -> None:
        """Sorting only some columns moves their cells among the rows."""
        edits = defaultdict(list)
        for cell in self._cells:
            if cell.outcome == "other_cells_changed":
                edits[cell.column].append(cell)
        for cells in edits.values():
            olds, sample = {cell.old for cell in cells}, cells[:_SAMPLE]
            moved = [c for c in sample if any(self._is_resaved(old, c.new) for old in olds)]
            if len(moved) >= 2 and 2 * len(moved) > len(sample):
                said = "These cells hold the values of other rows"
                raise self._refusal(
                    said, moved, "If only some of the columns were sorted, undo that."
                )

    def _refuse_swapped_dates(self) -> None:
        """A spreadsheet writes a column's dates in one order, so one of these was typed."""
        first: dict[tuple[str, bool, bool], _Cell] = {}
        for cell in self._cells:
            if cell.outcome == "cells_restored" and (
                order := resaved.date_order(cell.old, cell.new)
            ):
                is_year_first, is_swapped = order
                first.setdefault((cell.column, is_year_first, is_swapped), cell)
                if other := first.get((cell.column, is_year_first, not is_swapped)):
                    said, way_out = _REFUSALS["unclear"]
                    raise self._refusal(said, [other, cell], way_out)

    def _refuse_another_convention(self, taken: list[_Cell]) -> None:
        """One `12,5` would turn the `1.500` of a row that nobody touched into 1500."""
        from mendloop_worker.kinds.templates.engine.conventions import overturned

        locale = TemplateInputs.model_validate(self._job.submission.inputs).locale
        for column in dict.fromkeys(cell.column for cell in taken):
            cells = [cell for cell in taken if cell.column == column]
            new = {cell.new: cell for cell in cells if not cell.is_insisted}
            others = partial(self._texts_of, column, {cell.place for cell in cells})
            if found := overturned(others, new, locale):
                cause, affected = map(self._quoted, found)
                raise self._error(
                    new[found[0]],
                    f"holds {cause}, by which {affected} in another row would be read as another "
                    'value. Write it as the other rows do, or write "exactly:" before it.',
                )

    def _texts_of(self, column: str, but: set[Place]) -> Iterator[str]:
        rows = file_rows(self._rows, self._blobs)
        cells = (row.cells.get(column) for row in rows if (row.number, row.member) not in but)
        return (cell for cell in cells if isinstance(cell, str))

    def _unescaped(self, cell: _Cell, before: set[str]) -> str:
        """Also without an apostrophe that was put before the old value, and outlasted an edit."""
        text, olds = cell.new, (cell.old, *before)
        if unescaped(text) != text or text[:1] != "'" or all(escaped(old) == old for old in olds):
            return unescaped(text)
        if text[1:2].isalpha():
            raise self._error(
                cell,
                "still starts with the apostrophe that kept it from being a formula. "
                'Remove that, or if it belongs to the value, write "exactly:" before it.',
            )
        return text[1:]

    def _typed(self, cell: _Cell) -> Any:
        column, text = cell.column, cell.new
        if MASK in text and MASK not in cell.old:
            raise self._error(cell, f"holds {MASK}, which hid a secret. Write the whole value.")
        if self._types:
            if isinstance(text, Typed):
                return text.value
            try:
                return typed(str(text), self._types.of(column, cell.value))
            except ValueError as error:
                raise self._error(cell, str(error)) from None
        if isinstance(text, Decimals) and column not in self.point_columns:
            text = self._with_mark_of(column, text)
            if isinstance(text, Decimals):
                self.point_columns[column] = True
        elif column in self.point_columns and re.search(r",\d", text):
            self.point_columns[column] = True
        return str(text)

    @cached_property
    def _types(self) -> ColumnTypes | None:
        if is_text(self._rows, self._blobs):
            return None
        return ColumnTypes(row.cells for row in file_rows(self._rows, self._blobs))

    @cached_property
    def _comma_columns(self) -> set[str]:
        cells = (cell for row in file_rows(self._rows, self._blobs) for cell in row.cells.items())
        return {column for column, text in cells if _DECIMAL_COMMA.search(text)}

    def _error(self, cell: _Cell, said: str) -> BadInput:
        return BadInput(f'{self._given.at(cell.line)}: "{cell.column}" {said}')

    def _refusal(self, said: str, cells: Sequence[_Cell], way_out: str) -> BadInput:
        old, new = (self._quoted(f"exactly:{text}") for text in (cells[0].old, cells[0].new))
        return BadInput(
            f"{self._given.name}: {said}: {self._listed(cells)}. {way_out} Otherwise write the "
            f'value that you mean after "exactly:" in each such cell, as in {old} or {new}.'
        )

    def _listed(self, cells: Sequence[_Cell]) -> str:
        first = []
        for cell in cells[:3]:
            texts = [self._secrets.mask(text) for text in (cell.old, cell.new)]
            same = sum(1 for _ in takewhile(bool, map(str.__eq__, *texts)))
            if same > 30:
                texts = [f"…{text[same - 10 :]}" for text in texts]
            change = " → ".join(
                map(self._quoted, texts[: 1 if cell.outcome == "types_kept" else 2])
            )
            first.append(f"{self._given.unit} {cell.line}, {cell.column}: {change}")
        return some(first + [""] * (len(cells) - len(first)), 3)

    def _quoted(self, text: str) -> str:
        """A line break or an odd space is spelt out, since it may be all that differs."""
        shown = shorten(self._secrets.mask(text), 40)
        return '"' + "".join(c if c.isprintable() else repr(c)[1:-1] for c in shown) + '"'


def _is_unchanged(value: Any, old: str, new: str) -> bool:
    if isinstance(new, Typed) and text_of(new.value) == old:
        return True
    return new == old or (isinstance(value, list | dict) and spells(new, value))
