"""Finds Jinja's tags and the parts of its expressions, with their places in the text.

Jinja's own lexer drops whitespace and gives no offsets, so an edit could not keep the layout.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from jinja2 import Environment, TemplateSyntaxError, nodes

_STRING = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_OPENING = re.compile(r"\{[{%#]")
_INSIDE = re.compile(rf"{_STRING}|%\}}|[{{}}]", re.S)
_END_OF_RAW = re.compile(r"\{%[-+]?\s*endraw\s*[-+]?%\}")
_PUNCTUATION = re.compile(rf"{_STRING}|[|()\[\]{{}}]", re.S)
_REFERENCE = re.compile(
    rf"""
    \brow\s*\[\s*(?P<item>{_STRING})\s*\]    # row["name"]
    | \brow\.get\(\s*(?P<got>{_STRING})      # row.get("name"
    | {_STRING}                              # Any other string, which is skipped
    | \brow\.(?P<attribute>\w+)\b(?!\()      # row.name
    | (?:[.|]|\bis\b)\s*\w+                  # An attribute, a filter or a test, which is skipped
    | (?P<name>[^\W\d]\w*)\b(?!\s*=[^=])     # A bare name, unless it is being assigned
    """,
    re.S | re.X,
)

Edit = tuple[int, int, str]
"""The start and end of a span of the template, and the text that replaces it."""


@dataclass(frozen=True)
class Tag:
    kind: str
    """The tag's second character: `{`, `%` or `#`."""
    start: int
    end: int
    body: str
    body_start: int

    @property
    def prints(self) -> bool:
        return self.kind == "{"

    @property
    def keyword(self) -> str:
        return re.split(r"\W", self.body, maxsplit=1)[0] if self.kind == "%" else ""

    def replacing_body(self, body: str) -> Edit:
        return self.body_start, self.body_start + len(self.body), body


def tags_of(source: str) -> Iterator[Tag]:
    position = 0
    while opening := _OPENING.search(source, position):
        kind, position = opening[0][1], _end_of(source, opening)
        inside = source[opening.end() : position - 2]
        padded = inside[1:] if inside[:1] in ("-", "+") else inside
        body = (padded[:-1] if padded[-1:] in ("-", "+") else padded).strip()
        tag = Tag(kind, opening.start(), position, body, opening.end() + inside.find(body))
        yield tag
        if tag.keyword == "raw" and (end := _END_OF_RAW.search(source, position)):
            position = end.start()


def _end_of(source: str, opening: re.Match[str]) -> int:
    if opening[0] == "{#":
        return (
            source.find("#}", opening.end()) + 2 if "#}" in source[opening.end() :] else len(source)
        )
    depth = 0
    for mark in _INSIDE.finditer(source, opening.end()):
        if depth == 0 and mark[0] in ("%}", "}"):
            return mark.start() + 2
        depth += {"{": 1, "}": -1}.get(mark[0], 0)
    return len(source)


def edited(source: str, edits: Iterable[Edit]) -> str:
    """Apply edits that do not overlap. Insertions at one place keep their order."""
    pieces, position = [], 0
    for start, end, text in sorted(edits, key=lambda edit: edit[:2]):
        pieces += [source[position:start], text]
        position = end
    return "".join([*pieces, source[position:]])


@lru_cache(maxsize=4096)
def chain_of(expression: str) -> tuple[str, ...]:
    """Split an expression into its subject and its filters, bracketed so that more can follow."""
    try:
        tree = Environment().parse(f"{{{{ {expression} }}}}").body[0]
    except TemplateSyntaxError:
        return (f"({expression})",)
    root = next(tree.iter_child_nodes())
    tight = (nodes.Name, nodes.Const, nodes.Getitem, nodes.Getattr, nodes.List, nodes.Dict)
    if isinstance(root, tight):
        return (expression,)
    if not isinstance(root, nodes.Filter):
        return (f"({expression})",)
    cuts, depth = [-1], 0
    for mark in _PUNCTUATION.finditer(expression):
        depth += (mark[0] in "([{") - (mark[0] in ")]}")
        if mark[0] == "|" and depth == 0:
            cuts.append(mark.start())
    ends = [*cuts[1:], len(expression)]
    return tuple(expression[cut + 1 : end].strip() for cut, end in zip(cuts, ends, strict=True))


def names_in(expression: str) -> list[str]:
    """The names that an expression reads, bare or from `row`, and Jinja's keywords among them."""
    return [name for found in _REFERENCE.finditer(expression) if (name := _name_of(found))]


def with_names(expression: str, rewrite: Callable[[str, str], str]) -> str:
    """Replace each reference by `rewrite(its name, its text)`."""

    def replace(found: re.Match[str]) -> str:
        name = _name_of(found)
        return rewrite(name, found[0]) if name else found[0]

    return _REFERENCE.sub(replace, expression)


def _name_of(found: re.Match[str]) -> str | None:
    quoted = found["item"] or found["got"]
    return quoted[1:-1] if quoted else found["attribute"] or found["name"]
