"""Runs every guard on a proposal, and collects what they warn of or hold."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from mendloop_core.text import counted
from mendloop_worker.kinds.templates.engine.check.checker import (
    ROWS_AT_ONCE,
    CheckedRow,
    RowChecker,
)
from mendloop_worker.kinds.templates.engine.check.examples import UserExample, disagreements
from mendloop_worker.kinds.templates.engine.check.output import json_line, output_files
from mendloop_worker.kinds.templates.engine.check.slips import mixed_units
from mendloop_worker.kinds.templates.engine.check.tracing import fields_of
from mendloop_worker.kinds.templates.engine.field_types import field_type_at
from mendloop_worker.kinds.templates.engine.guards.abandoned import abandoned_names
from mendloop_worker.kinds.templates.engine.guards.blocks import changed_blocks
from mendloop_worker.kinds.templates.engine.guards.changed_rows import ChangedRow, changed_rows
from mendloop_worker.kinds.templates.engine.guards.changes import UNPROVEN, FieldJudge
from mendloop_worker.kinds.templates.engine.guards.columns import (
    borrowed_columns,
    guessed_names,
    require_corrected_names,
    require_same_columns,
)
from mendloop_worker.kinds.templates.engine.guards.comparison import TemplateComparison
from mendloop_worker.kinds.templates.engine.guards.judgement import (
    MEANING_CHANGED,
    NULL_BLANKED,
    OK,
    OTHER_OF_TWO,
    VALID_REFORMATTED,
    Judgement,
    Refused,
    held,
)
from mendloop_worker.kinds.templates.engine.guards.lost_fields import (
    forbidden_constants,
    lost_fields,
)
from mendloop_worker.kinds.templates.engine.guards.omissions import Omissions
from mendloop_worker.kinds.templates.engine.guards.other_rows import differences_on_other_rows
from mendloop_worker.kinds.templates.engine.guards.probes import RepairedField, probe
from mendloop_worker.kinds.templates.engine.guards.removed_filters import removed_filters
from mendloop_worker.kinds.templates.engine.guards.rewording import Rewording
from mendloop_worker.kinds.templates.engine.guards.scaling import Scales
from mendloop_worker.kinds.templates.engine.hooks import traits_of
from mendloop_worker.kinds.templates.engine.limits import worked_ahead
from mendloop_worker.kinds.templates.engine.parallel import in_order
from mendloop_worker.kinds.templates.engine.syntax.outline import Outline
from mendloop_worker.kinds.templates.engine.values import (
    FieldPath,
    any_index,
    dotted,
    enclosing_list,
    field_name,
    is_blank,
    shown,
)
from mendloop_worker.kinds.templates.messages import CodedWarning, Hold

_PLUGIN_EXAMPLES = 10
_HELD_EXAMPLES = 3
_UNLIKE_THE_EXAMPLES = held("not scaled as the examples are")._replace(about="no example")


@dataclass
class _Occurrences:
    """How often one field got one warning, and some values before and after."""

    rows: int = 0
    examples: dict[str, None] = field(default_factory=dict)

    def add_held(self, value: object, row: ChangedRow) -> None:
        self.rows += 1
        if len(self.examples) < _HELD_EXAMPLES:
            self.examples[f"{shown(value)} in row {row.number:,}"] = None


@dataclass
class _Tally:
    """What the guards accepted in some rows."""

    warned: dict[tuple[Judgement, FieldPath], _Occurrences] = field(
        default_factory=lambda: defaultdict(_Occurrences)
    )
    repaired: dict[FieldPath, RepairedField] = field(default_factory=dict)
    tried_for_default: set[tuple[FieldPath, str]] = field(default_factory=set)
    changed: set[FieldPath] = field(default_factory=set)
    rows: int = 0
    all_pass: bool = True
    has_unread_rows: bool = False

    def extend(self, later: "_Tally") -> None:
        self.rows += later.rows
        self.all_pass &= later.all_pass
        self.has_unread_rows |= later.has_unread_rows
        self.tried_for_default |= later.tried_for_default
        self.changed |= later.changed
        for path, each in later.repaired.items():
            self.repaired.setdefault(path, each).rules |= each.rules
        for (judgement, path), more in later.warned.items():
            seen = self.warned[judgement, path]
            seen.rows += more.rows
            for example in more.examples:
                if _wants_example(judgement, seen):
                    seen.examples[example] = None


def _wants_example(judgement: Judgement, seen: _Occurrences) -> bool:
    most = _PLUGIN_EXAMPLES if judgement.code == "plugin_filter" else 1
    most = _HELD_EXAMPLES if judgement.is_held else most
    return judgement.code == "lookup" or len(seen.examples) < most


@dataclass(frozen=True)
class Findings:
    """What the guards say of a proposal that they do not refuse."""

    warnings: list[CodedWarning]
    holds: list[Hold]
    reformatted: set[FieldPath]
    """The fields in which a valid value is spelt another way."""
    rows: int
    all_pass: bool
    """Whether every row passes the check, so that the files of payloads are whole."""
    is_by_text: bool
    """Whether the author gave no payload for some row, so that only the text was compared."""


def review(
    author: RowChecker | None,
    proposal: RowChecker,
    original: str,
    hint: str,
    examples: list[UserExample],
    folder: Path,
) -> Findings:
    """Compare a proposal with the author's template over all rows. Raises `Refused`.

    The proposal's payloads are written to `folder`.
    """
    both = TemplateComparison(author, proposal, original, hint)
    require_corrected_names(both)
    agreed = _agreed_fields(both, examples)
    values = _ValueReview(both)
    for example in examples:
        for row in changed_rows(both, 1, [example.cells], [proposal.row(example.cells)]):
            values.confirm(row, [path for path in example.fields if any_index(path) in agreed])
    tally = values.judge_all_rows(folder)
    require_same_columns(both, values.dropped_fields)
    warnings = [*values.warnings(), *_new_fields(both), *_probe_all(both, tally.repaired)]
    holds = list(values.holds())
    if is_by_text := tally.has_unread_rows or not both.author_renders:
        blocks = changed_blocks(both.old_fields, both.new_fields)
        found = [*Rewording(both).changes(), *blocks, *lost_fields(both)]
        holds += [_hold(both, MEANING_CHANGED, said, at) for said, at in found if at not in agreed]
        lost = forbidden_constants(both)
        warnings += [("field_dropped", f"{field_name(at)} is left out.") for at in lost]
    else:
        holds += _abandoned_names(both, tally.changed, drops_fields=bool(values.dropped_fields))
    holds += _mixed_units(both, tally.repaired, agreed)
    for at, column in borrowed_columns(both):
        if at not in agreed:
            said = f"gives {field_name(at)} the column {column}, which another field already has"
            holds.append(_hold(both, MEANING_CHANGED, said, at))
    holds += _guessed_names(both, examples, agreed)
    for name, path in removed_filters(both):
        said = f"removes the filter {name}" + (f" from {field_name(path)}" if path else "")
        if path in agreed:
            warnings.append(("value_changed", f"The template {said}, as the examples show."))
        else:
            holds.append(_hold(both, "filter_removed", said, path))
    holds += _other_rows(both, examples, tally, holds)
    return Findings(warnings, holds, values.reformatted, tally.rows, tally.all_pass, is_by_text)


def _mixed_units(
    both: TemplateComparison, repaired: Collection[FieldPath], agreed: Collection[FieldPath]
) -> Iterator[Hold]:
    for path, column in mixed_units(both.proposal):
        is_new = path in repaired or column not in both.old_sources.get(path, ())
        if is_new and path not in agreed:
            said = f"gives {field_name(path)} the amounts of {column}, which names another unit"
            yield _hold(both, MEANING_CHANGED, said, path)


def _abandoned_names(
    both: TemplateComparison, changed: Collection[FieldPath], *, drops_fields: bool
) -> Iterator[Hold]:
    by_field = defaultdict(list)
    for name, path in abandoned_names(both, changed, drops_fields=drops_fields):
        by_field[path].append(shown(name))
    for path, names in by_field.items():
        said = f"no longer reads {', '.join(names)}, which other rows may need"
        yield _hold(both, MEANING_CHANGED, said, path)


def _other_rows(
    both: TemplateComparison, examples: list[UserExample], tally: _Tally, holds: list[Hold]
) -> list[Hold]:
    """A field that is held for its meaning, or was so until an example settled it, is left out."""
    if not both.author:
        return []
    real = [*(each.cells for each in tally.repaired.values()), *both.proposal.table.head]
    real += [example.cells for example in examples]
    named = {hold.field for hold in holds if hold.code == MEANING_CHANGED}
    settled = {at for at in both.old_fields.slots if dotted(enclosing_list(at)) in named}
    settled |= {at for judgement, at in tally.warned if judgement.code == MEANING_CHANGED}
    found = differences_on_other_rows(both, both.author, real, settled)
    return [_hold(both, MEANING_CHANGED, said, path) for said, path in found]


def _guessed_names(
    both: TemplateComparison, examples: list[UserExample], agreed: set[FieldPath]
) -> Iterator[Hold]:
    """A blank in an example shows nothing, since the default gives that too."""
    filled = {any_index(at) for e in examples for at, v in e.fields.items() if not is_blank(v)}
    for name, path in guessed_names(both):
        if path not in agreed & filled:
            said = f'takes "{name}" for a misspelling, though the template allows for its absence'
            yield _hold(both, MEANING_CHANGED, said, path)


def _agreed_fields(both: TemplateComparison, examples: list[UserExample]) -> set[FieldPath]:
    """The fields on which all examples agree. Refuses a new value that one contradicts."""
    agreed = {any_index(path) for example in examples for path in example.fields}
    for each in disagreements(both.proposal.render, examples):
        agreed.discard(any_index(each.path))
        before = fields_of(both.author.render, each.example.cells) if both.author else None
        if (before or {}).get(each.path) != each.actual:  # Else the check reports it.
            why = f"{each.describe()} ({field_name(each.path)})"
            raise Refused("example_disagrees", why, each.path)
    return agreed


def _hold(both: TemplateComparison, code: str, message: str, path: FieldPath | None) -> Hold:
    def expression(outline: Outline) -> str | None:
        nodes = (node for node in outline.nodes if node.path == path)
        return next((outline.source[node.start : node.end] for node in nodes), None)

    before, after = expression(both.old_outline), expression(both.proposal.render.outline)
    return Hold(code, message, dotted(path or ()) or None, before, after)


class _ValueReview:
    """Judges changed rows one by one, and sums up what it accepted."""

    def __init__(self, both: TemplateComparison) -> None:
        self._both, self._judge = both, FieldJudge(both)
        self._omissions, self._scales = Omissions(both), Scales()
        self._confirmed: set[tuple[str, str, FieldPath]] = set()
        self._tally = _Tally(tried_for_default=self._judge.tried_for_default)
        self._warned = self._tally.warned

    @property
    def dropped_fields(self) -> set[FieldPath]:
        """Those that need not follow their columns any more."""
        return {at for j, at in self._warned if j.code == "field_dropped" or j == OTHER_OF_TWO}

    @property
    def reformatted(self) -> set[FieldPath]:
        return {path for judgement, path in self._warned if judgement == VALID_REFORMATTED}

    def confirm(self, row: ChangedRow, paths: list[FieldPath]) -> None:
        """Note the changes that an example shows. One that a change leaves alone proves nothing."""
        for guess, fault in row.guessed:
            at = enclosing_list(fault.path)
            if at and any(any_index(path)[: len(at)] == at for path in paths):
                self._confirmed.add((guess.code, guess.about, at))
        for path in paths:
            if len(self._both.new_sources.get(any_index(path), ())) == 1:
                source = self._judge.source_of(row, path)
                self._scales.show(any_index(path), source, row.after.get(path))
            if repr(row.before.get(path)) != repr(row.after.get(path)):
                judgement = self._judge.judge(row, path)
                if judgement.is_held and judgement != UNPROVEN:
                    self._confirmed.add((judgement.code, judgement.about, any_index(path)))

    def judge_all_rows(self, folder: Path) -> _Tally:
        checkers = filter(None, (self._both.author, self._both.proposal))
        may_fork = not any(checker.render.may_keep_state for checker in checkers)
        # The calls to a team's or a plugin's filters are known only for the latest row.
        work = partial(self._judge_chunk, ROWS_AT_ONCE if may_fork else 1, folder)
        for tally in in_order(work, self._both.proposal.table.chunk_count, may_fork=may_fork):
            self._tally.extend(tally)
        return self._tally

    def _judge_chunk(self, at_once: int, folder: Path, chunk: int) -> _Tally:
        tally = _Tally(tried_for_default=self._judge.tried_for_default)
        proposal = self._both.proposal

        def noted(checked: CheckedRow) -> CheckedRow:
            payload, faults = checked
            tally.rows += 1
            tally.all_pass &= not faults
            if tally.all_pass:
                payloads.write(json_line(payload))
            return checked

        with output_files(folder, chunk) as (payloads, _):
            for first, rows in proposal.table.batches(chunk, at_once):
                checked = worked_ahead(map(noted, proposal.rows(rows)))
                for row in worked_ahead(changed_rows(self._both, first, rows, checked)):
                    self._add(row, tally)
        return tally

    def _add(self, row: ChangedRow, tally: _Tally) -> None:
        old, new, broken = row.before, row.after, row.broken
        tally.has_unread_rows |= row.is_unread
        for path in old | new:
            before, after = old.get(path), new.get(path)
            if path in broken and path not in row.still_broken and not is_blank(after):
                if (at := any_index(path)) not in tally.repaired:
                    tally.repaired[at] = RepairedField(row.cells, path)
                tally.repaired[at].rules |= broken[path]
            if before == after and type(before) is type(after):
                was_mended_to_blank = after == "" and path in broken
                if not was_mended_to_blank and (path in old) == (path in new):
                    continue
            tally.changed.add(path)
            if row.is_unread and any_index(path) in self._both.untouched:
                continue
            judgement = self._judge.judge(row, path)
            if judgement is OK:
                continue
            if judgement.is_refusal:
                why = f"{judgement.why} ({field_name(path)}, row {row.number:,})"
                raise Refused(judgement.code, why, path)
            if self._is_confirmed(judgement, any_index(path)):
                source = self._judge.source_of(row, path)
                is_alike = self._scales.allow(any_index(path), source, after)
                judgement = judgement if is_alike else _UNLIKE_THE_EXAMPLES
            self._count(judgement, row, path, tally)
        self._add_losses(row, tally)

    def _add_losses(self, row: ChangedRow, tally: _Tally) -> None:
        """Those that no pair of values shows."""
        if row.nulls:
            for path in row.blanked_in_loops():
                seen = tally.warned[NULL_BLANKED, path]
                seen.rows += 1
                seen.examples['null → ""'] = None
            for path in row.blanked_in_texts():
                self._count(NULL_BLANKED, row, path, tally)
        for guess, fault in row.guessed:
            tally.warned[guess, enclosing_list(fault.path)].add_held(fault.data, row)
        for path, cells in self._omissions.in_row(row).items():
            tally.warned[held("left out, though its cell is filled"), path].add_held(cells, row)

    def warnings(self) -> Iterator[CodedWarning]:
        for (judgement, path), seen in self._warned.items():
            name, pairs = field_name(path), ", ".join(seen.examples)
            code, why, rows = judgement.code, judgement.why or "cut", counted(seen.rows, "row")
            if code == "lookup":
                yield code, f"{name} is looked up, and no schema proves these pairs: {pairs}"
            elif not judgement.is_held:
                yield code, f"{name} is {why} in {rows}, such as {pairs}"
            elif self._is_confirmed(judgement, path):
                code = "value_changed" if code == MEANING_CHANGED else code
                yield code, f"{name} is {why} in {rows}, as the examples show, such as {pairs}"

    def holds(self) -> Iterator[Hold]:
        for (judgement, path), seen in self._warned.items():
            if judgement.is_held and not self._is_confirmed(judgement, path):
                name, rows = field_name(path), counted(seen.rows, "row")
                what = f"changes what {name} means ({judgement.why})"
                what = what if judgement.code == MEANING_CHANGED else f"cuts {name}"
                said = f"{what} in {rows}, such as {', '.join(seen.examples)}"
                yield _hold(self._both, judgement.code, said, path)

    def _is_confirmed(self, judgement: Judgement, path: FieldPath) -> bool:
        return (judgement.code, judgement.about, path) in self._confirmed

    def _count(self, judgement: Judgement, row: ChangedRow, path: FieldPath, tally: _Tally) -> None:
        seen = tally.warned[judgement, any_index(path)]
        seen.rows += 1
        if _wants_example(judgement, seen):
            width = 90 if judgement.is_held else 200
            source, value = self._judge.source_of(row, path), row.after.get(path)
            source = None if source == value == "" else source
            seen.examples[f"{shown(source, width)} → {shown(value, width)}"] = None


def _new_fields(both: TemplateComparison) -> Iterator[CodedWarning]:
    """Warn of each field that follows a column for the first time, wrapped lines aside."""
    for path, columns in both.new_sources.items():
        is_new = both.old_sources and path not in both.old_sources
        is_new = is_new and (both.author_renders or not _is_in_the_original(both, path))
        if is_new and not traits_of(field_type_at(both.schema, path)).wrap:
            yield "field_mapped", f"{field_name(path)} now comes from {', '.join(columns)}."


def _is_in_the_original(both: TemplateComparison, path: FieldPath) -> bool:
    """By its key alone, since a missing bracket moves it."""
    return any(path[-1:] == old[-1:] for old in both.old_fields.slots)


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
