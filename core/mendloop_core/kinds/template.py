"""A Jinja2 template whose output, for every row, must satisfy a JSON Schema."""

from pathlib import Path
from typing import Final, Literal, Self

from pydantic import Field, JsonValue

from mendloop_core.kinds.template_files import MAIN
from mendloop_core.text import counted
from mendloop_core.values import Evidence, Frozen, Job, optional

BUILT_IN_SCHEMA: Final = "ups"
MAX_TEMPLATE_BYTES = 1 << 20
GROUP_ROWS: Final = "rows"
"""The name under which a template sees the rows of a group."""


class TemplateJob(Job):
    """Check a template file against a file of rows, and repair it."""

    kind: Literal["template"] = "template"
    template: Path
    schema_: str | Path = Field(alias="schema")
    """`FILE`, `FILE#POINTER` or `ups`."""
    rows: Path
    out: Path | None = None
    auto_confirm_fixes: bool = False
    delimiter: str | None = Field(default=None, min_length=1)
    header_row: int | None = Field(default=None, ge=1)
    encoding: str | None = Field(default=None, min_length=1)
    sheet: str | None = Field(default=None, min_length=1)
    examples: Path | None = None
    """JSON Lines of `{"row": {...}, "payload": {...}}`."""
    locale: str | None = Field(default=None, min_length=1)
    jinja: Path | None = None
    """A Python file whose `configure(environment)` adds the team's filters and globals."""
    search_path: tuple[Path, ...] = ()
    group_by: str | None = Field(default=None, min_length=1)
    previous_schema: str | Path | None = None
    """The schema that the template was written for, given as `schema` is."""

    def under(self, folder: Path) -> Self:
        previous = self.previous_schema
        return (
            super()
            .under(folder)
            .replace(
                schema_=_schema_under(folder, self.schema_),
                previous_schema=previous and _schema_under(folder, previous),
                search_path=tuple(folder / each for each in self.search_path),
            )
        )


def _schema_under(folder: Path, address: str | Path) -> str:
    if address == BUILT_IN_SCHEMA:
        return BUILT_IN_SCHEMA
    # Joined as text: a Path would rewrite the slashes of the pointer.
    file, mark, pointer = str(address).partition("#")
    return f"{folder / file}{mark}{pointer}"


class InlineTemplateJob(Job):
    """A template job that carries its data and names no file."""

    kind: Literal["template"] = "template"
    template: str
    schema_: dict[str, JsonValue] | Literal["ups"] = Field(alias="schema")
    rows: list[dict[str, JsonValue]]


class RowOptions(Frozen):
    """What the user has settled of how a file of rows is read."""

    delimiter: str | None = None
    header_row: int | None = None
    encoding: str | None = None
    sheet: str | None = None


class Groups(Frozen):
    """What else is known of a table whose rows are groups."""

    places: tuple[str, ...]
    """A blob for each chunk: a JSON array of each group's key and lines."""
    is_text: bool
    """Whether every row of the file has every column, as text."""


class Rows(Frozen):
    """A table in the store, in chunks so that no process holds all of it.

    A chunk is a JSON array of rows. A row is an array in the order of `columns`, or an object.
    """

    columns: tuple[str, ...]
    count: int
    chunks: tuple[str, ...]
    lines: str | None = optional()
    """A blob that says on which line of its file each row starts."""
    groups: Groups | None = optional()
    point_columns: dict[str, bool] | None = optional()
    """The columns in which a workbook has numbers with decimals, which are stored with a point.

    Each with whether it also has figures with a point or a comma that were typed as text.
    """
    earlier: tuple["Rows", ...] | None = optional()
    """This table before each correction that was merged into it, with every row in its place."""


class TemplateInputs(Frozen):
    """All that a worker needs, as it was at submission."""

    template: str
    """With the files that it includes, as `template_files` joins them. So is every repair."""
    schema_blob: str
    """One JSON Schema, in JSON, whose every `$ref` points inside it."""
    rows: Rows
    template_path: Path | None = None
    kept_repairs: str | None = None
    """The template as far as the parent job had repaired it."""
    manual_fix: str | None = None
    """A person's own repair, to be checked in place of any other."""
    reference: str | None = None
    """A person's repair in an earlier job, which the guards compare with instead of `template`."""
    earlier_hints: str = ""
    skip_problematic: bool = False
    row_options: RowOptions | None = optional()
    examples: str | None = optional()
    """A blob: a JSON array of `{"row": {...}, "payload": {...}}`."""
    locale: str | None = optional()
    jinja: str | None = optional()
    """A blob: the Python source that configures Jinja."""
    group_by: str | None = optional()
    """If set, each of `rows` is a group: its first row's cells, and all its rows as `rows`."""
    previous_schema_blob: str | None = optional()
    included_paths: dict[str, Path] | None = optional()
    search_path: tuple[Path, ...] | None = optional()
    other_paths: tuple[Path, ...] | None = optional()
    """The other files that were read, which no output may replace."""

    @property
    def paths(self) -> dict[str, Path]:
        """Where the template and its included files were read, by their names."""
        own = {MAIN: self.template_path} if self.template_path else {}
        return own | (self.included_paths or {})


class TemplateEvidence(Evidence):
    rows: int
    rows_failed_before: int
    rows_skipped: int
    template_sha256: str
    group_by: str | None = optional()
    """If set, the counts are of groups."""

    def describe(self, *, failed_before: bool) -> list[str]:
        valid = counted(self.rows - self.rows_skipped, "group" if self.group_by else "row")
        skipped = f", {self.rows_skipped:,} skipped" if self.rows_skipped else ""
        return [f"{valid} valid{skipped}; {self.rows_failed_before:,} failed before"]


class TemplateOutput(Frozen):
    """What a success leaves for the producer to write. Both hold digests of JSON Lines chunks."""

    payloads: tuple[str, ...]
    skipped: tuple[str, ...] = ()
    """A line is `{"row": NUMBER, "reason": TEXT, "cells": {COLUMN: VALUE}}`."""
