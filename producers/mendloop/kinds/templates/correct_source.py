"""The rows after `correct_source`: bad or skipped rows are merged in, and others replace all."""

import json
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from mendloop.kinds.templates import bad_rows, corrections, skipped
from mendloop.kinds.templates.capture import stored_rows
from mendloop.kinds.templates.cell_types import ABSENT
from mendloop.kinds.templates.corrections import Corrections
from mendloop.kinds.templates.given_rows import GivenRows, key_column
from mendloop.kinds.templates.groups import scratch_space
from mendloop.kinds.templates.resaved import Form
from mendloop.kinds.templates.rows import (
    own_file_options,
    plain_grid,
    readable,
    store_lines,
    store_rows,
)
from mendloop.kinds.templates.stored_rows import Cells, columns_of, count_of, file_rows, is_text
from mendloop_core.columns import fold_column_name
from mendloop_core.files import open_text
from mendloop_core.kinds.template import Rows, TemplateInputs
from mendloop_core.state import JobState
from mendloop_core.text import counted
from mendloop_core.values import Blobs, Notice

_ABOUT_THE_FILE = (
    *("encoding_assumed", "sheet_chosen", "header_chosen", "delimiter_chosen", "possible_escapes"),
    *("short_rows", "footer_skipped", "possible_footer", "possible_units", "group_differs"),
    *("only_skipped_rows", "number_rounded", *corrections.CODES),
)
"""Warnings that no longer hold once the rows come from another file."""


def with_corrected_rows(
    parent: JobState, inputs: TemplateInputs, file: Path, blobs: Blobs, notices: list[Notice]
) -> TemplateInputs:
    """`notices` holds the parent's warnings, and loses those that no longer hold."""
    name, columns, about_it = str(file), columns_of(inputs.rows), list[Notice]()
    names = (*bad_rows.OWN_COLUMNS, *skipped.OWN_COLUMNS, *columns)
    words = " ".join(f"{{{{ row[{json.dumps(each, ensure_ascii=False)}] }}}}" for each in names)
    with readable(file, is_correction=True) as path:
        # Our own files are not laid out as the job's was, so its options would misread them.
        options = own_file_options(inputs.row_options, path)
        with plain_grid(path, name, words, about_it, options) as grid:
            if grid and (key_at := key_column(grid, inputs.rows, name)) is not None:
                given = GivenRows(grid, key_at, name, inputs.rows, blobs)
                found = Corrections(parent, blobs, given, _form_of(path))
                notices[:] = [each for each in notices if each.code != "group_differs"]
                notices += [*about_it, *found.notices()]
                rows = _merged(inputs, found, name, blobs, notices)
            else:
                rows = _replaced(inputs, path, name, blobs, notices)
    return inputs.replace(rows=rows, other_paths=(*(inputs.other_paths or ()), file.absolute()))


def _form_of(path: Path) -> Form:
    if zipfile.is_zipfile(path):
        return Form.WORKBOOK
    with open_text(path) as text:
        return Form.UNICODE if text.encoding.startswith("utf") else Form.CODE_PAGE


def _replaced(
    inputs: TemplateInputs, path: Path, name: str, blobs: Blobs, notices: list[Notice]
) -> Rows:
    notices[:] = [each for each in notices if each.code not in _ABOUT_THE_FILE]
    store = partial(
        store_rows, path, notices=notices, options=inputs.row_options, name=name, is_correction=True
    )
    rows = stored_rows(store, name, inputs.template, inputs.group_by, blobs, notices)
    before, after = count_of(inputs.rows, blobs), count_of(rows, blobs)
    if after < before:
        said = (
            f"{Path(name).name} has {counted(after, 'row')}, and replaces {before:,}. "
            "The rows that it lacks get no payload."
        )
        notices.append(Notice(code="fewer_rows", message=said))
    elif after > before:
        notices[:] = [each for each in notices if each.code != "fewer_rows"]
    return rows


def _merged(
    inputs: TemplateInputs, found: Corrections, name: str, blobs: Blobs, notices: list[Notice]
) -> Rows:
    old = inputs.rows
    columns = columns_of(old) if is_text(old, blobs) else None

    def corrected() -> Iterator[tuple[int | None, Cells]]:
        for number, member, line, cells in file_rows(old, blobs):
            merged = cells | found.changes.get((number, member), {})
            yield line, {column: value for column, value in merged.items() if value is not ABSENT}

    def store(_: str, into: Blobs) -> Rows:
        with scratch_space() as scratch:
            # A correction may move a row to another group, so they are grouped anew.
            lines = scratch.by_line(corrected()) if old.groups else corrected()
            rows = store_lines(lines, columns, name, into)
        return rows.replace(point_columns=found.point_columns or None)

    rows = stored_rows(store, name, inputs.template, inputs.group_by, blobs, notices)
    changed = {fold_column_name(column) for cells in found.changes.values() for column in cells}
    if inputs.group_by and fold_column_name(inputs.group_by) in changed:
        return rows  # The places that earlier files name no longer hold.
    return rows.replace(earlier=(*(old.earlier or ()), old.replace(earlier=None)))
