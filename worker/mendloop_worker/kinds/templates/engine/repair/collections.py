"""Edits that write a whole list or object with `tojson`, where its author did that by hand."""

import re
from collections.abc import Iterator
from itertools import dropwhile

from mendloop_worker.kinds.templates.engine.check.checker import FaultGroup, RowChecker
from mendloop_worker.kinds.templates.engine.repair.filter_chains import place_of
from mendloop_worker.kinds.templates.engine.syntax.lists import joined_in
from mendloop_worker.kinds.templates.engine.syntax.outline import JsonNode
from mendloop_worker.kinds.templates.engine.syntax.tags import Edit, Scope, chain_of, is_reference
from mendloop_worker.kinds.templates.engine.syntax.variables import ANY_ITEM, expanded

_MAKES_JSON = re.compile(
    r"""
    safe | string | tojson
    | replace\(\s* "'" \s*,\s* (?:'"'|"\\"") \s*\)
    | replace\(\s* ["'] (?: True["'\s,]+true | False["'\s,]+false | None["'\s,]+null ) ["'] \s*\)
    """,
    re.X,
)
_GIVES_A_GENERATOR = re.compile(r"(map|(select|reject)(attr)?|unique|reverse|items|batch|slice)\b")
_GIVES_A_VIEW = re.compile(r".*\.(keys|values)\(\)\)?$", re.S)
_SPLITS = re.compile(r".*\.split(lines)?\([^()]*\)\)?$", re.S)


def written_whole(checker: RowChecker, group: FaultGroup) -> Iterator[Edit]:
    for slot in (slot for slot in checker.render.outline.slots if slot.path == group.path):
        tag, holder = slot.only_tag, slot.parent
        if not (tag and tag.prints and holder):
            continue
        if items := joined_in(slot):
            is_alone = _is_all_of(checker, slot, holder)
            if is_alone and _starts_with_no_text(checker, items, tag.scope):
                yield place_of(holder).holding(f'{items} | map("string") | list')
        elif group.rule == "render" and _is_for_a_collection(checker, slot):
            value = _without_its_json(tag.body)
            if "tojson" not in value and _starts_with_no_text(checker, value, tag.scope):
                yield place_of(slot).holding(value)


def _is_all_of(checker: RowChecker, item: JsonNode, holder: JsonNode) -> bool:
    source = checker.render.outline.source
    around = source[holder.start : item.start] + source[item.end : holder.end]
    return "".join(around.split()) == "[]"


def _starts_with_no_text(checker: RowChecker, expression: str, scope: Scope) -> bool:
    """A list made of a text would hold its letters."""
    subject = chain_of(expression)[0]
    if _GIVES_A_VIEW.match(subject) or _SPLITS.match(subject):
        return True
    columns = checker.render.names.columns_in(subject, scope)
    is_column = is_reference(expanded(subject, scope).replace(ANY_ITEM, "")) and len(columns) == 1
    return is_column and checker.table.types[columns[0]] <= {list, dict, type(None)}


def _is_for_a_collection(checker: RowChecker, slot: JsonNode) -> bool:
    """Between quotes its author may have meant text, and between brackets several items."""
    types = checker.schema.types_at(slot.path)
    if slot.shape or slot.path[-1:] == ("*",):
        return bool(types) and types <= {"array", "object", "null"}
    return not (types and types.isdisjoint({"array", "object"}))


def _without_its_json(expression: str) -> str:
    """Without the filters that were to make JSON of it, and as a list if it is lazy."""
    subject, *filters = chain_of(expression)
    kept = [*dropwhile(_MAKES_JSON.fullmatch, reversed(filters))][::-1]
    is_lazy = _GIVES_A_GENERATOR.match(kept[-1]) if kept else _GIVES_A_VIEW.match(subject)
    return " | ".join([subject, *kept, *["list"] * bool(is_lazy)])
