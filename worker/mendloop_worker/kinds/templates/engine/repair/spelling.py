"""Edits that correct the name of a column, or of a key within one."""

import json
import re
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import chain
from keyword import iskeyword
from typing import NamedTuple

from mendloop_worker.kinds.templates.engine.check.misspellings import holders_lacking
from mendloop_worker.kinds.templates.engine.check.render import Renderer
from mendloop_worker.kinds.templates.engine.syntax.key_reads import ATTRIBUTE_COMES_FIRST
from mendloop_worker.kinds.templates.engine.syntax.outline import Outline
from mendloop_worker.kinds.templates.engine.syntax.tags import STRING, Edit, edited, with_names

_BEFORE_A_PATH = rf"\battribute\s*=\s*|\|\s*(?:{'|'.join(ATTRIBUTE_COMES_FIRST)})\(\s*"


def renaming(outline: Outline, wrong: str, column: str) -> list[Edit]:
    """Make every tag that reads the name `wrong` read `column` instead."""
    respell = partial(_respelt, wrong, column)
    tags = (tag for tag in outline.tags if tag.kind != "#")
    return [tag.replacing_body(with_names(tag.body, respell)) for tag in tags]


def rekeying(render: Renderer, wrong: str, key: str, *, only_if_sure: bool = False) -> list[Edit]:
    """Make the template read `key` where `wrong` is a misspelling of it.

    Unless `only_if_sure`, that is also where a dot, `[]` or `.get` reads it from anything unknown.
    """
    # Jinja's trees have no offsets, so each spot first gets a key of its own.
    spots = {f"mendloop_spot_{n}": each for n, each in enumerate(_spots(render.outline, wrong))}
    marked = edited(render.outline.source, (spot.reading(mark) for mark, spot in spots.items()))
    reads, lacking = render.of(marked).names.keys_read, holders_lacking(render, wrong, key)
    edits = []
    for mark, spot in spots.items():
        holders = {read.holders for read in reads if read.key == mark}
        is_plain = spot.found["dot"] or spot.found["opening"]
        is_sure = holders <= lacking.keys() and any(lacking[each] for each in holders)
        if is_sure or (is_plain and not (holders or only_if_sure)):
            edits.append(spot.reading(key))
    return edits


def respelt(render: Renderer, columns: Mapping[str, str], keys: Mapping[str, str]) -> str:
    """The template with these names corrected, and nothing else."""
    edits = (rekeying(render, wrong, key, only_if_sure=True) for wrong, key in keys.items())
    source = edited(render.outline.source, chain.from_iterable(edits))
    for wrong, column in columns.items():
        source = edited(source, renaming(Outline(source), wrong, column))
    return source


class _Spot(NamedTuple):
    """A piece of a tag that may read a key."""

    found: re.Match[str]
    offset: int

    def reading(self, key: str) -> Edit:
        found, quoted = self.found, json.dumps(key, ensure_ascii=False)
        if found["dot"]:
            text = f".{key}" if key.isidentifier() and not hasattr(dict, key) else f"[{quoted}]"
        elif found["path"]:
            text = found["path"] + quoted[1:-1].replace("'", r"\'") + found["rest"]
        else:
            text = (found["opening"] or "") + quoted
        return self.offset + found.start(), self.offset + found.end(), text


def _spots(outline: Outline, key: str) -> Iterator[_Spot]:
    name = re.escape(key)
    pattern = re.compile(
        rf"""
        (?P<dot>\.){name}\b(?!\()
        | (?P<opening>(?<=[\w)\]])\[|\.get\()\s*(?:"{name}"|'{name}')
        | (?:"{name}"|'{name}')(?=\s+(?:not\s+)?in\b)
        | (?P<path>(?:{_BEFORE_A_PATH})["'](?:[^"']*\.)?){name}(?P<rest>(?:\.[^"']*)?["'])
        | (?P<other>{STRING})
        """,
        re.X,
    )
    for tag in (tag for tag in outline.tags if tag.kind != "#"):
        found = pattern.finditer(tag.body)
        yield from (_Spot(each, tag.body_start) for each in found if not each["other"])


def reference_to(column: str, *, bare: bool = True) -> str:
    """Write the Jinja that reads a column: its bare name if possible, else `row["name"]`."""
    is_a_name = bare and column.isidentifier() and not iskeyword(column)
    return column if is_a_name else f"row[{json.dumps(column, ensure_ascii=False)}]"


def _respelt(wrong: str, column: str, name: str, text: str) -> str:
    if name != wrong:
        return text
    if text.startswith("row.get"):
        return f"row.get({json.dumps(column, ensure_ascii=False)}"
    return reference_to(column, bare=text == wrong)
