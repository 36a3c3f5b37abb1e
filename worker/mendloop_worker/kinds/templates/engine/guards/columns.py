"""Guards on which columns a proposal reads."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator

from mendloop_worker.kinds.templates.engine.check.tracing import fields_of
from mendloop_worker.kinds.templates.engine.guards.comparison import TemplateComparison
from mendloop_worker.kinds.templates.engine.guards.judgement import Refused
from mendloop_worker.kinds.templates.engine.syntax.outline import Outline
from mendloop_worker.kinds.templates.engine.values import (
    FieldPath,
    any_index,
    enclosing_list,
    field_name,
    is_blank,
)

_NAME = re.compile(r"""(?<=\[["'])[^"']+|\w+""")
"""Also `First Name` in `row["First Name"]`."""


def require_same_columns(both: TemplateComparison, dropped: Collection[FieldPath]) -> None:
    """Refuse a field that stops following its column, unless it is one of those `dropped`."""
    table = both.proposal.table
    payloads = [fields_of(both.proposal.render, cells) for cells in both.sample]
    if all(fields is None for fields in payloads):
        return
    followed = {column for columns in both.new_sources.values() for column in columns}
    if not both.author_renders:
        named = set(re.findall(r"\w+", " ".join(re.findall(r"\{\{[^{}]*", both.original))))
        used = {c for c in table.columns if followed & {c, *table.columns_within(c)}}
        used |= set(map(table.key_of, followed))  # `line.qty` does not read the column `qty`.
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


def other_columns(both: TemplateComparison) -> Iterator[tuple[FieldPath, str, str]]:
    """Each field that reads another column than the author wrote, with the old and the new one.

    It goes by the text, for a template that gives no payload to compare with.
    """
    if both.author_renders:
        return
    table = both.proposal.table
    written = _names_by_field(both.proposal.render.outline)
    for path, names in _names_by_field(Outline(both.original)).items():
        old, new = names & set(table.columns), both.new_sources.get(path, [])
        read = written[path].union(*map(table.steps_to, new))
        if old and new and old.isdisjoint(read) and not any(map(both.hint_names, new)):
            yield path, min(old), new[0]


def _names_by_field(outline: Outline) -> defaultdict[FieldPath, set[str]]:
    found: defaultdict[FieldPath, set[str]] = defaultdict(set)
    for printed in outline.printed:
        found[any_index(printed.path)].update(_NAME.findall(printed.tag.body))
    return found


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
