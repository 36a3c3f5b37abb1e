"""Edits that correct the name of a column."""

import json
import re
from collections.abc import Mapping
from functools import partial
from keyword import iskeyword

from mendloop_worker.kinds.templates.engine.syntax.outline import Outline
from mendloop_worker.kinds.templates.engine.syntax.tags import STRING, Edit, edited, with_names

_BEFORE_A_PATH = r"\battribute\s*=\s*|\|\s*(?:groupby|rejectattr|selectattr|sum)\(\s*"


def renaming(outline: Outline, wrong: str, column: str) -> list[Edit]:
    """Make every tag that reads the name `wrong` read `column` instead."""
    respell = partial(_respelt, wrong, column)
    tags = (tag for tag in outline.tags if tag.kind != "#")
    return [tag.replacing_body(with_names(tag.body, respell)) for tag in tags]


def rekeying(outline: Outline, wrong: str, key: str) -> list[Edit]:
    """Make every tag that reads the key `wrong` of an object read `key` instead."""
    quoted, name = json.dumps(key, ensure_ascii=False), re.escape(wrong)
    reads = re.compile(
        rf"""
        (?P<before>{_BEFORE_A_PATH})(?P<path>"[^"\\]*"|'[^'\\]*')
        | (?P<opening>\[|\.get\()\s*(?:"{name}"|'{name}')
        | (?:"{name}"|'{name}')(?=\s+(?:not\s+)?in\b)
        | (?P<other>{STRING})
        | (?P<dot>\.){name}\b(?!\()
        """,
        re.X,
    )

    def respelt(found: re.Match[str]) -> str:
        if found["path"] and wrong in (steps := found["path"][1:-1].split(".")):
            path = ".".join(key if step == wrong else step for step in steps)
            return found["before"] + json.dumps(path, ensure_ascii=False)
        if found["path"] or found["other"]:
            return found[0]
        if not found["dot"]:
            return (found["opening"] or "") + quoted
        return f".{key}" if key.isidentifier() and not hasattr(dict, key) else f"[{quoted}]"

    tags = (tag for tag in outline.tags if tag.kind != "#")
    return [tag.replacing_body(reads.sub(respelt, tag.body)) for tag in tags]


def with_keys(outline: Outline, keys: Mapping[str, str]) -> str:
    """The template after `rekeying` for each of these."""
    for wrong, key in keys.items():
        outline = Outline(edited(outline.source, rekeying(outline, wrong, key)))
    return outline.source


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
