"""Edits that leave members out, or mend the commas between them."""

import re
from collections.abc import Iterator, Mapping
from itertools import pairwise

from mendloop_worker.kinds.template.outline import Node, Outline
from mendloop_worker.kinds.template.tags import Edit

_END_IF = "{% endif %}"
_CLOSES = re.compile(r"\s*[}\]]")
_ENDS_LOOP = re.compile(r"\s*\{%[-+]?\s*endfor\s*[-+]?%\}\s*[}\]]")
_LAST_IS_CONDITIONAL = re.compile(
    r"\s*(\{%[-+]?\s*if\b(?:(?!%\}).)*%\})(?:(?!\{%).)*[^,\s]\s*\{%[-+]?\s*endif\s*[-+]?%\}\s*[}\]]",
    re.S,
)


def without_trailing_commas(outline: Outline) -> Iterator[Edit]:
    for comma in outline.commas:
        if _CLOSES.match(outline.source, comma + 1):
            yield comma, comma + 1, ""
        elif _ENDS_LOOP.match(outline.source, comma + 1):
            yield comma, comma + 1, f"{{% if not loop.last %}},{_END_IF}"
        elif last := _LAST_IS_CONDITIONAL.match(outline.source, comma + 1):
            yield comma, comma + 1, ""
            yield last.end(1), last.end(1), ","


def leaving_out(outline: Outline, conditions: Mapping[Node, str]) -> Iterator[Edit]:
    """Print each of these members only if its condition holds, and with it one comma."""
    # Inner members first, so that their tags close before those around them.
    for parent in sorted({n.parent for n in conditions if n.parent}, key=lambda n: -n.start):
        runs: list[list[Node]] = []
        for before, member in pairwise([None, *parent.children]):
            assert member
            if member in conditions:
                joined = before in conditions and before and _are_adjacent(outline, before, member)
                runs[-1].append(member) if joined else runs.append([member])
        for run in runs:
            yield from _run_left_out(outline, parent, run, conditions)


def _run_left_out(
    outline: Outline, parent: Node, run: list[Node], conditions: Mapping[Node, str]
) -> Iterator[Edit]:
    if _comma_after(outline, run[-1]):
        spans = [(node.member_start, _comma_after(outline, node)) for node in run]
    elif _comma_before(outline, run[0]):
        spans = [(_comma_before(outline, node), node.end) for node in run]
    elif run == parent.children:
        spans = [(node.member_start, node.end) for node in run]
        if len(run) > 1:  # Any of them may be the first, so a joiner prints the commas.
            name = f"comma{len(parent.path) or ''}"
            yield parent.start + 1, parent.start + 1, f' {{% set {name} = joiner(",") %}}'
            for node in run:
                yield node.member_start, node.member_start, f"{{% if {conditions[node]} %}}"
                yield node.member_start, node.member_start, f"{{{{ {name}() }}}}"
                yield node.end, _comma_after(outline, node) or node.end, _END_IF
            return
    else:
        return
    for node, (start, end) in zip(run, spans, strict=True):
        space = " " if outline.source[start - 1] == "{" else ""  # `{{%` would open an expression.
        yield start, start, f"{space}{{% if {conditions[node]} %}}"
        yield end, end, _END_IF


def _are_adjacent(outline: Outline, first: Node, second: Node) -> bool:
    return outline.source[first.end : second.member_start].strip() == ","


def _comma_after(outline: Outline, node: Node) -> int:
    """The place just past it, or 0."""
    found = re.compile(r"\s*,").match(outline.source, node.end)
    return found.end() if found else 0


def _comma_before(outline: Outline, node: Node) -> int:
    text = outline.source[: node.member_start].rstrip()
    return len(text) - 1 if text.endswith(",") else 0
