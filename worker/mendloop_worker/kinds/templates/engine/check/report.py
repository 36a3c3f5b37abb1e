"""Turns the result of a check into the problems and warnings that the worker is sent."""

from collections.abc import Iterator

from mendloop_worker.kinds.templates.engine.check.blame import blame_for, failing_values
from mendloop_worker.kinds.templates.engine.check.checker import FaultGroup, RowChecker
from mendloop_worker.kinds.templates.engine.check.misspellings import unknown_keys
from mendloop_worker.kinds.templates.engine.check.slips import slips
from mendloop_worker.kinds.templates.engine.check.tracing import Sources, sources_of, varied_rows
from mendloop_worker.kinds.templates.engine.registry import built_in_domains
from mendloop_worker.kinds.templates.engine.values import (
    enclosing_list,
    field_name,
    is_blank,
    shown,
)
from mendloop_worker.kinds.templates.messages import CodedWarning, ProblemMessage


def problems_in(
    checker: RowChecker, groups: list[FaultGroup], sources: Sources, rows: int
) -> Iterator[ProblemMessage]:
    """Describe each group, with the cells behind it and whose fault it is."""
    for group in groups:
        blame, cause = blame_for(checker, group, sources, rows)
        columns = sources.get(enclosing_list(group.path), [])
        examples = list(group.examples.values())
        cells = checker.table.cells_for(examples[0].cells, examples[0].path)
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
            "blame": blame,
            "cause": cause,
        }


def casts_doubt(checker: RowChecker, groups: list[FaultGroup]) -> bool:
    """Whether the way in which some rows fail suggests that those which pass are wrong."""
    sources = sources_of(checker.render, varied_rows(checker.table.head))
    tests = [test for domain in built_in_domains() for test in domain.doubts]
    cases = (case for group in groups for case in failing_values(checker, group, sources))
    return any(test(case) for case in cases for test in tests)


def warnings_about(checker: RowChecker) -> Iterator[CodedWarning]:
    """Warn of what may be wrong with a template even if every row passes."""
    if aliases := checker.render.names.aliases:
        pairs = ", ".join(f'{name} is "{column}"' for name, column in aliases.items())
        yield "column_alias", f"Names match columns in another case or spacing: {pairs}."
    for name in (*checker.render.names.unknown, *unknown_keys(checker.render)):
        yield "unknown_column", f'The template reads "{name}", which no row has.'
    yield from slips(checker)
    for domain in built_in_domains():
        for find in domain.template_warnings:
            yield from find(checker)
