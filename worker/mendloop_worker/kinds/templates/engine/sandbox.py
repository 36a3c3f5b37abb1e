"""What is done in the process in which templates are rendered.

It reads `request.json` and writes `answer.json`. A template that loops or eats memory costs this
process, and the worker lives.
"""

import gc
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jinja2 import TemplateSyntaxError

from mendloop_worker.kinds.templates.domains.postal.places import country_code
from mendloop_worker.kinds.templates.engine.check.blame import blame_for
from mendloop_worker.kinds.templates.engine.check.checker import FaultGroup, RowChecker, field_name
from mendloop_worker.kinds.templates.engine.check.render import Renderer
from mendloop_worker.kinds.templates.engine.check.schema import Schema
from mendloop_worker.kinds.templates.engine.check.table import Table
from mendloop_worker.kinds.templates.engine.check.tracing import sources_of, varied_rows
from mendloop_worker.kinds.templates.engine.check.violations import expectation
from mendloop_worker.kinds.templates.engine.field_types import Role, role_of
from mendloop_worker.kinds.templates.engine.guards.review import Guards, Refusal
from mendloop_worker.kinds.templates.engine.limits import MAX_MEMORY_BYTES, Runaway, impose_limits
from mendloop_worker.kinds.templates.engine.repair.repairer import Repairer
from mendloop_worker.kinds.templates.engine.values import (
    FieldPath,
    enclosing_list,
    is_blank,
    shown,
    text_of,
    value_at,
)

Answer = dict[str, Any]
MAX_REPAIR_PASSES = 5


class Sandbox:
    def __init__(self, folder: Path, request: dict[str, Any]) -> None:
        self._folder, self._request = folder, request
        self._schema = Schema(json.loads((folder / "schema.json").read_bytes()))
        chunks = (folder / f"rows-{number}" for number in range(request["chunks"]))
        self._table = Table(request["columns"], chunks)

    def check(self) -> Answer:
        checker, files, skipping = (
            self._checker(self._request["template"]),
            0,
            self._request["skip"],
        )
        failing = False

        def keep(good: list[bytes], bad: list[bytes]) -> None:
            nonlocal files, failing
            failing = failing or bool(bad)
            if skipping or not failing:
                (self._folder / f"payloads-{files}").write_bytes(b"".join(good))
                (self._folder / f"skipped-{files}").write_bytes(b"".join(bad))
                files += 1

        found = checker.all_rows(keep)
        (self._folder / "failed").write_bytes(found.failed)
        groups = list(_described(checker, found.groups)) if found.groups else []
        return {"groups": groups, "warnings": [*_about_names(checker), *_about_countries(checker)]}

    def guard(self) -> Answer:
        try:
            return {"warnings": self._review(self._request["template"])}
        except Refusal as refusal:
            return {"refusal": str(refusal)}

    def repair(self) -> Answer:
        """The rules meet the guards here first, so that one bad idea does not cost the rest."""
        barred: set[FieldPath] = set()
        for _ in range(MAX_REPAIR_PASSES):
            repair = Repairer(self._checker(self._request["template"]), barred)
            repair.run()
            if not repair.done:
                break
            try:
                self._review(repair.source)
            except Refusal as refusal:
                barred |= {refusal.path, (*refusal.path, "*")}
                continue
            parts = [
                f"{does} ({', '.join(at)})" if at else does for does, at in repair.done.items()
            ]
            return {"template": repair.source, "changes": parts, "warnings": repair.warnings}
        return {}

    def _checker(self, source: str) -> RowChecker:
        return RowChecker(Renderer(source, self._table), self._schema, self._table)

    def _review(self, source: str) -> list[tuple[str, str]]:
        original, author = self._request["reference"], None
        if self._request["reference_renders"]:
            author = self._checker(original)
        return Guards(author, self._checker(source), original, self._request["hint"]).review()


def _described(checker: RowChecker, groups: list[FaultGroup]) -> Iterator[Answer]:
    sources = sources_of(checker.render, varied_rows(checker.table.head))
    for group in groups:
        blame, cause = blame_for(checker, group, sources)
        columns = sources.get(enclosing_list(group.path), [])
        examples = list(group.examples.values())
        cells = examples[0].cells
        culprits = [c for c in columns if is_blank(cells.get(c)) == is_blank(examples[0].actual)]
        yield {
            "field": field_name(group.path),
            "rule": group.rule,
            "message": group.message,
            "expected": group.expected,
            "rows": group.rows,
            "first_rows": group.first_rows,
            "examples": [(example.row, shown(example.actual)) for example in examples[:40]],
            "cells": [(column, shown(cells.get(column))) for column in (culprits or columns)[:3]],
            "blame": blame.name.lower(),
            "cause": cause,
        }


def _about_names(checker: RowChecker) -> Iterator[tuple[str, str]]:
    if aliases := checker.render.aliases:
        pairs = ", ".join(f'{name} is "{column}"' for name, column in aliases.items())
        yield "column_alias", f"Names match columns in another case or spacing: {pairs}."
    for name in checker.render.unknown:
        yield "unknown_column", f'The template reads "{name}", which no row has.'


def _about_countries(checker: RowChecker) -> Iterator[tuple[str, str]]:
    """No schema sees that the author's own template makes Australia of Austria."""
    for slot in checker.render.outline.slots:
        if role_of(checker.schema, slot.path) is not Role.COUNTRY:
            continue
        bodies = [tag.body for tag in slot.tags if "to_country_code" not in tag.body]
        columns = [column for body in bodies for column in checker.render.columns_in(body)]
        for cells in checker.table.head if len(columns) == 1 else ():
            cell, value = (
                text_of(cells.get(columns[0])),
                value_at(checker.render(cells)[0], slot.path),
            )
            if len(text_of(value)) == 2 < len(cell) and country_code(cell) not in (None, value):
                said = f"{shown(cell)} into {shown(value)}, and its code is {country_code(cell)}"
                yield "wrong_country", f"{field_name(slot.path)} turns {said}."
                break


def answer(folder: Path) -> None:
    request = json.loads((folder / "request.json").read_bytes())
    sandbox = Sandbox(folder, request)
    gc.set_threshold(100_000)  # A chunk of rows is many objects, and no cycle.
    impose_limits()
    found: Answer
    try:
        found = getattr(sandbox, request["operation"])()
    except TemplateSyntaxError as error:
        found = _fatal("syntax", f"does not compile: line {error.lineno}: {error.message}")
    except Runaway as why:
        found = _fatal("limit", str(why))
    except MemoryError:
        found = _fatal("limit", f"needs more than {MAX_MEMORY_BYTES >> 20:,} MiB of memory")
    except (RecursionError, SyntaxError):
        found = _fatal("limit", "is nested too deeply")
    (folder / "answer.json").write_text(json.dumps(found))


def _fatal(rule: str, message: str) -> Answer:
    return {"fatal": {"rule": rule, "message": message, "expected": expectation(rule)}}
