"""Edits that leave members out, or mend the commas between them."""

import re
from collections.abc import Iterator, Mapping
from itertools import pairwise

from mendloop_worker.kinds.templates.engine.syntax.outline import JsonNode, Outline
from mendloop_worker.kinds.templates.engine.syntax.tags import Edit

_END_IF = "{% endif %}"
_UNLESS_LAST = f"{{% if not loop.last %}},{_END_IF}"
_OPENS_LOOP = re.compile(r"\[\s*\{%[-+]?\s*for\b(?:(?!%\}).)*%\}\s*", re.S)
_GAP = r"\s*(?:\{#(?:(?!#\}).)*#\}\s*)*"
"""Spaces and comments."""
_CLOSES = re.compile(rf"{_GAP}[}}\]]", re.S)
_ENDS_LOOP = re.compile(rf"{_GAP}\{{%[-+]?\s*endfor\s*[-+]?%\}}{_GAP}[}}\]]", re.S)
_LAST_IS_CONDITIONAL = re.compile(
    r"""
    \s*(\{%[-+]?\s*if\b(?:(?!%\}).)*%\})    # An `if` tag
    (?:(?!\{%).)*[^,\s]\s*                  # A member with no statement in it and no comma after it
    \{%[-+]?\s*endif\s*[-+]?%\}             # Its `endif`
    \s*[}\]]                                # The end of the object or list
    """,
    re.S | re.X,
)


def without_trailing_commas(outline: Outline) -> Iterator[Edit]:
    for comma in outline.commas:
        if _CLOSES.match(outline.source, comma + 1):
            yield comma, comma + 1, ""
        elif _ENDS_LOOP.match(outline.source, comma + 1):
            yield comma, comma + 1, _UNLESS_LAST
        elif last := _LAST_IS_CONDITIONAL.match(outline.source, comma + 1):
            yield comma, comma + 1, ""
            yield last.end(1), last.end(1), ","


def with_commas_in_loops(outline: Outline) -> Iterator[Edit]:
    """Separate the items of a list that is one loop, and prints no comma."""
    source = outline.source
    for node in outline.nodes:
        if node.shape == "[" and len(node.children) == 1 and not node.in_expression:
            start, end = node.children[0].member_start, node.children[0].member_end
            if _OPENS_LOOP.fullmatch(source, node.start, start) and _ENDS_LOOP.match(source, end):
                yield end, end, _UNLESS_LAST


def leaving_out(outline: Outline, conditions: Mapping[JsonNode, str]) -> Iterator[Edit]:
    """Print each of these members only if its condition holds, and with it one comma."""
    # Inner members first, so that their tags close before those around them.
    for parent in sorted({n.parent for n in conditions if n.parent}, key=lambda n: -n.start):
        runs: list[list[JsonNode]] = []
        for before, member in pairwise([None, *parent.children]):
            assert member
            if member in conditions:
                joined = before in conditions and before and _are_adjacent(outline, before, member)
                if not joined:
                    runs.append([])
                runs[-1].append(member)
        spans = [span for run in runs for span in _with_their_commas(outline, run)]
        if len(spans) < sum(map(len, runs)):
            yield from _with_a_joiner(outline, parent, conditions)
            continue
        for node, start, end in spans:
            space = " " if outline.source[start - 1] == "{" else ""  # `{{%` opens an expression.
            yield start, start, f"{space}{{% if {conditions[node]} %}}"
            yield end, end, _END_IF


def _with_their_commas(outline: Outline, run: list[JsonNode]) -> list[tuple[JsonNode, int, int]]:
    """Give each of these adjacent optional members a span that includes one comma, if possible."""
    if _comma_after(outline, run[-1]):
        return [(node, node.member_start, _comma_after(outline, node)) for node in run]
    if _comma_before(outline, run[0]):
        return [(node, _comma_before(outline, node), node.member_end) for node in run]
    is_alone = run[0].parent and len(run[0].parent.children) == 1
    return [(node, node.member_start, node.member_end) for node in run if is_alone]


def _with_a_joiner(
    outline: Outline, parent: JsonNode, conditions: Mapping[JsonNode, str]
) -> Iterator[Edit]:
    """Replace the commas with Jinja's `joiner`, for when any member may be first or last."""

    def is_between_members(place: int) -> bool:
        within = any(child.member_start <= place < child.member_end for child in parent.children)
        return parent.start < place < parent.end and not within

    starts = {child.member_start for child in parent.children}
    prints = any(tag.prints and is_between_members(tag.start) for tag in outline.tags)
    is_one_text = all(parent.start < start < parent.end for start in starts)
    if prints or not is_one_text or len(starts) < len(parent.children):
        return
    name = f"comma{len(parent.path) or ''}"
    yield parent.start + 1, parent.start + 1, f' {{% set {name} = joiner(",") %}}'
    for child in parent.children:
        opening = f"{{% if {conditions[child]} %}}" if child in conditions else ""
        yield child.member_start, child.member_start, f"{opening}{{{{ {name}() }}}}"
        yield child.member_end, child.member_end, _END_IF if opening else ""
    yield from ((comma, comma + 1, "") for comma in outline.commas if is_between_members(comma))


def _are_adjacent(outline: Outline, first: JsonNode, second: JsonNode) -> bool:
    return outline.source[first.member_end : second.member_start].strip() == ","


def _comma_after(outline: Outline, node: JsonNode) -> int:
    """The offset just past the comma that follows a node, or 0 if none does."""
    found = re.compile(r"\s*,").match(outline.source, node.member_end)
    return found.end() if found else 0


def _comma_before(outline: Outline, node: JsonNode) -> int:
    text = outline.source[: node.member_start].rstrip()
    return len(text) - 1 if text.endswith(",") else 0
