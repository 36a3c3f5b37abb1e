"""Edits that write a whole list or object with `tojson`, where its author did that by hand."""

import re
from collections.abc import Iterator
from itertools import dropwhile

from mendloop_worker.kinds.templates.engine.check.checker import FaultGroup, RowChecker
from mendloop_worker.kinds.templates.engine.repair.filter_chains import place_of
from mendloop_worker.kinds.templates.engine.syntax.lists import joined_in
from mendloop_worker.kinds.templates.engine.syntax.outline import JsonNode
from mendloop_worker.kinds.templates.engine.syntax.tags import Edit, chain_of

_MAKES_JSON = re.compile(
    r"""
    safe | string | tojson
    | replace\(\s* "'" \s*,\s* (?:'"'|"\\"") \s*\)
    | replace\(\s* (["'])(?:True|False|None)\1 \s*,\s* (["'])(?:true|false|null)\2 \s*\)
    """,
    re.X,
)
_GIVES_A_GENERATOR = re.compile(r"(map|(select|reject)(attr)?|unique|reverse|items|batch|slice)\b")
_GIVES_A_VIEW = re.compile(r".*\.(keys|values)\(\)\)?$", re.S)


def written_whole(checker: RowChecker, group: FaultGroup) -> Iterator[Edit]:
    for slot in (slot for slot in checker.render.outline.slots if slot.path == group.path):
        if items := joined_in(slot):
            if slot.parent and _is_all_of(checker, slot, slot.parent):
                yield place_of(slot.parent).holding(f'{items} | map("string") | list')
        elif group.rule == "render" and (value := _collection_in(checker, slot)):
            yield place_of(slot).holding(value)


def _is_all_of(checker: RowChecker, item: JsonNode, holder: JsonNode) -> bool:
    source = checker.render.outline.source
    around = source[holder.start : item.start] + source[item.end : holder.end]
    return "".join(around.split()) == "[]"


def _collection_in(checker: RowChecker, slot: JsonNode) -> str | None:
    """The slot's expression, without the filters that were to make JSON of it."""
    is_one_tag = len(slot.parts) == len(slot.tags) == 1 and slot.tags[0].prints
    types = checker.schema.types_at(slot.path)
    # Between quotes, its author may have wanted text.
    may_be_text = slot.shape and (not types or "string" in types)
    if not is_one_tag or may_be_text or (types and types.isdisjoint({"array", "object"})):
        return None
    subject, *filters = chain_of(slot.tags[0].body)
    kept = [*dropwhile(_MAKES_JSON.fullmatch, reversed(filters))][::-1]
    is_lazy = _GIVES_A_GENERATOR.match(kept[-1]) if kept else _GIVES_A_VIEW.match(subject)
    return " | ".join([subject, *kept, *["list"] * bool(is_lazy)])
