"""Guards on which columns a proposal reads. Each `require_` raises `Refused`."""

import re
from collections.abc import Collection, Iterator

from mendloop_core.columns import fold_column_name
from mendloop_worker.kinds.templates.engine.check.misspellings import what_is_lacking
from mendloop_worker.kinds.templates.engine.check.tracing import fields_of
from mendloop_worker.kinds.templates.engine.guards.comparison import TemplateComparison
from mendloop_worker.kinds.templates.engine.guards.judgement import Refused
from mendloop_worker.kinds.templates.engine.values import (
    FieldPath,
    any_index,
    enclosing_list,
    field_name,
    is_blank,
)


def require_same_columns(both: TemplateComparison, dropped: Collection[FieldPath]) -> None:
    """Refuse a field that stops following its column, unless it is one of those `dropped`."""
    table = both.proposal.table
    payloads = [fields_of(both.proposal.render, cells) for cells in both.sample]
    if all(fields is None for fields in payloads):
        return
    followed = {column for columns in both.new_sources.values() for column in columns}
    if not both.author_renders:
        printed = re.findall(r"\{#.*?#\}|(\{\{[^{}]*)", both.original, re.S)
        named = set(re.findall(r"\w+", " ".join(printed)))
        used = {c for c in table.columns if followed & {c, *table.columns_within(c)}}
        used |= set(map(table.key_of, followed))  # `line.qty` does not read the column `qty`.
        used |= {word for c in followed if " " in c for word in c.split()}  # `{{ Work Email }}`
        if lost := named & set(table.columns) - used:
            why = f"no longer takes anything from the column {min(lost)}"
            raise Refused("column_dropped", why, ())
    kept = {any_index(path) for fields in payloads for path in fields or ()}
    for path, columns in both.old_sources.items():
        now = both.new_sources.get(path, []) if path in kept else followed
        if path in dropped or path in both.swapped:
            continue
        if any(both.hint_names(c) and c not in columns for c in now):
            continue
        if len(both.schema.only_values(path)) == 1:
            continue
        for column in (column for column in columns if column not in now):
            if any(not is_blank(table.values(cells, column)) for cells in table):
                why = f"no longer takes {field_name(path)} from the column {column}"
                raise Refused("column_dropped", why, path)


def require_corrected_names(both: TemplateComparison) -> None:
    """Refuse a proposal that drops or blanks a name that no row has, instead of correcting it."""
    author, proposal, cells = both.author, both.proposal, both.sample[0]
    if author is None:
        return
    if any(fault.rule == "undefined" for fault in proposal.row(cells)[1]):
        return  # The check reports it.
    hidden = set(author.render.names.unknown) & set(proposal.render.names.unknown)
    for fault in author.row(cells)[1]:
        is_corrected = enclosing_list(fault.path) in both.new_sources if fault.path else not hidden
        if fault.rule != "undefined" or is_corrected or both.in_hint(field_name(fault.path)):
            continue
        if all(fault in author.row(other)[1] for other in proposal.table):
            mistake = f"{field_name(fault.path)} {fault.message}"
            why = f"hides a mistake, and does not correct it: {mistake}"
            raise Refused("mistake_hidden", why, fault.path)
    for name, path in _dropped_misspellings(both):
        mistake = f'"{name}" is {what_is_lacking(author.render, name)}'
        why = f"hides a mistake, and does not correct it: {mistake}"
        raise Refused("mistake_hidden", why, path)


def borrowed_columns(both: TemplateComparison) -> Iterator[tuple[FieldPath, str]]:
    """Each field whose name was no column's, and that now only repeats another field's cell."""
    unknown = {*both.author.render.names.unknown} - both.misspelt.keys() if both.author else set()
    taken = {column for columns in both.old_sources.values() for column in columns}
    for path in both.fields_reading(unknown):
        gained = {*both.new_sources.get(path, ())} - {*both.old_sources.get(path, ())}
        if gained and gained <= taken and not any(map(both.hint_names, gained)):
            yield path, min(gained)


def guessed_names(both: TemplateComparison) -> Iterator[tuple[str, FieldPath]]:
    """Each corrected name that had a default. It may be meant, as `height` is beside `weight`."""
    if not both.author:
        return
    for name, near in both.misspelt.items():
        if name in both.proposal.misspelt or both.is_reported_undefined(name):
            continue
        is_column = name in both.author.render.names.unknown
        if any(_may_be_meant(name, each, is_column=is_column) for each in near):
            paths = [path for path, each in both.misspelt_fields.items() if each == name]
            yield from ((name, path) for path in paths or [()])


def _may_be_meant(name: str, near: str, *, is_column: bool) -> bool:
    """Objects often lack a key. Tables seldom lack a column, so only another word counts."""
    ours, theirs = fold_column_name(name), fold_column_name(near)
    if is_column:
        is_plural = ours == f"{theirs}s" or theirs == f"{ours}s"
        return is_plural or (len(ours) == len(theirs) and sorted(ours) != sorted(theirs))
    return ours != theirs


def _dropped_misspellings(both: TemplateComparison) -> Iterator[tuple[str, FieldPath]]:
    """A default hides such a name, so its field keeps its value if only the default is left."""
    table, followed = both.proposal.table, both.proposal.render.names.columns.values()
    before = {column for columns in both.old_sources.values() for column in columns}
    gained = {column for columns in both.new_sources.values() for column in columns} - before
    kept = {enclosing_list(slot.path) for slot in both.proposal.render.outline.slots}
    for name, near in both.misspelt.items():
        paths = [path for path, each in both.misspelt_fields.items() if each == name]
        if any(map(both.in_hint, [name, *map(field_name, paths)])):
            continue
        is_read = any(each in followed or each in map(table.key_of, gained) for each in near)
        if not (paths or is_read):
            yield name, ()
        for path in paths:
            now, old = ({*each.get(path, ())} for each in (both.new_sources, both.old_sources))
            has_moved = path not in kept and is_read
            if not (now - old or has_moved):
                yield name, path
