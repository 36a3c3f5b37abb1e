"""Runs every guard on a proposal, and collects their warnings."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from mendloop_core.text import counted
from mendloop_worker.kinds.templates.engine.check.checker import RowChecker
from mendloop_worker.kinds.templates.engine.check.render import NoPayload, RowFault
from mendloop_worker.kinds.templates.engine.field_types import field_type_at
from mendloop_worker.kinds.templates.engine.guards.changes import ChangedRow, FieldJudge
from mendloop_worker.kinds.templates.engine.guards.columns import (
    require_corrected_names,
    require_same_columns,
)
from mendloop_worker.kinds.templates.engine.guards.comparison import TemplateComparison
from mendloop_worker.kinds.templates.engine.guards.judgement import OK, Judgement, Refused
from mendloop_worker.kinds.templates.engine.guards.probes import RepairedField, probe
from mendloop_worker.kinds.templates.engine.hooks import traits_of
from mendloop_worker.kinds.templates.engine.values import (
    FieldPath,
    any_index,
    enclosing_list,
    field_name,
    is_blank,
    leaves,
    shown,
)
from mendloop_worker.kinds.templates.messages import CodedWarning

_PLUGIN_EXAMPLES = 10


@dataclass
class _Occurrences:
    """How often one field got one warning, and some values before and after."""

    rows: int = 0
    examples: dict[str, None] = field(default_factory=dict)


def review(
    author: RowChecker | None, proposal: RowChecker, original: str, hint: str
) -> list[CodedWarning]:
    """Compare a proposal with the author's template over all rows. Raises `Refused`."""
    both = TemplateComparison(author, proposal, original, hint)
    values = _ValueReview(both)
    for row in _changed_rows(author, proposal):
        values.add(row)
    require_same_columns(both, values.dropped_fields)
    require_corrected_names(both)
    return [*values.warnings(), *_new_fields(both), *_probe_all(both, values.repaired)]


class _ValueReview:
    """Judges changed rows one by one, and sums up what it accepted."""

    def __init__(self, both: TemplateComparison) -> None:
        self._judge = FieldJudge(both)
        self._warned: dict[tuple[Judgement, FieldPath], _Occurrences] = defaultdict(_Occurrences)
        self.repaired: dict[FieldPath, RepairedField] = {}

    @property
    def dropped_fields(self) -> set[FieldPath]:
        return {path for judgement, path in self._warned if judgement.code == "field_dropped"}

    def add(self, row: ChangedRow) -> None:
        for path in {**row.before, **row.after}:
            before, after = row.before.get(path), row.after.get(path)
            if path in row.broken and path not in row.still_broken and not is_blank(after):
                repaired = self.repaired.setdefault(any_index(path), RepairedField(row.cells, path))
                repaired.rules |= row.broken[path]
            if before == after and type(before) is type(after):
                continue
            judgement = self._judge.judge(row, path)
            if judgement.is_refusal:
                why = f"{judgement.why} ({field_name(path)}, row {row.number:,})"
                raise Refused(judgement.code, why, path)
            if judgement is not OK:
                self._count(judgement, row, path)

    def warnings(self) -> Iterator[CodedWarning]:
        for ((code, why, _), path), seen in self._warned.items():
            name, pairs = field_name(path), ", ".join(seen.examples)
            if code == "lookup":
                yield code, f"{name} is looked up, and no schema proves these pairs: {pairs}"
            else:
                rows = counted(seen.rows, "row")
                yield code, f"{name} is {why or 'cut'} in {rows}, such as {pairs}"

    def _count(self, judgement: Judgement, row: ChangedRow, path: FieldPath) -> None:
        seen = self._warned[judgement, any_index(path)]
        seen.rows += 1
        most = _PLUGIN_EXAMPLES if judgement.code == "plugin_filter" else 1
        if judgement.code == "lookup" or len(seen.examples) < most:
            source, value = self._judge.source_of(row, path), row.after.get(path)
            seen.examples[f"{shown(source, 200)} → {shown(value, 200)}"] = None


def _changed_rows(author: RowChecker | None, proposal: RowChecker) -> Iterator[ChangedRow]:
    """The rows whose payload differs, or that failed under the author's template."""
    for number, cells in enumerate(proposal.table, 1):
        payload, faults = proposal.row(cells)
        if payload is NoPayload:
            continue  # The check reports it.
        old, old_faults = author.row(cells) if author else (NoPayload, [])
        if old != payload or old_faults:
            yield ChangedRow(
                number,
                cells,
                before={} if old is NoPayload else dict(leaves(old)),
                after=dict(leaves(payload)),
                broken=_by_field(old_faults),
                still_broken=set(_by_field(faults)),
                plugin_calls=tuple(proposal.render.plugin_calls),
            )


def _new_fields(both: TemplateComparison) -> Iterator[CodedWarning]:
    """Warn of each field that follows a column for the first time, wrapped lines aside."""
    for path, columns in both.new_sources.items():
        is_new = both.old_sources and path not in both.old_sources
        if is_new and not traits_of(field_type_at(both.schema, path)).wrap:
            yield "field_mapped", f"{field_name(path)} now comes from {', '.join(columns)}."


def _probe_all(
    both: TemplateComparison, repaired: dict[FieldPath, RepairedField]
) -> Iterator[CodedWarning]:
    for path, each in repaired.items():
        columns = [
            c for c in both.new_sources.get(path, []) if c in both.old_sources.get(path, [c])
        ]
        is_given, name = partial(both.is_given, path), field_name(path)
        judgement = probe(both.author, both.proposal, path, each, columns, is_given)
        if judgement.is_refusal:
            raise Refused(judgement.code, f"fails at the edges of {name}: it {judgement.why}", path)
        if judgement is not OK:
            yield judgement.code, f"{name}: the template {judgement.why}."


def _by_field(faults: list[RowFault]) -> dict[FieldPath, set[str]]:
    found: dict[FieldPath, set[str]] = {}
    for fault in faults:
        for path in {fault.path, enclosing_list(fault.path)} - {()}:
            found.setdefault(path, set()).add(fault.rule)
    return found
