"""Finds Jinja's tags and the parts of its expressions, with their places in the text.

Jinja's own lexer drops whitespace and gives no offsets, so an edit could not keep the layout.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise

from jinja2 import Environment, TemplateSyntaxError, nodes

from mendloop_core.caching import cached_property
from mendloop_core.kinds.template_files import spans_in

STRING = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_OPENING = re.compile(r"\{[{%#]")
_CLOSING = re.compile(r"[}%#]?\}\Z")
_MISSPELT = re.compile(r"\A(?:(end)\s+|els(?:e\s*)?if\b)")
_INSIDE = re.compile(rf"{STRING}|%\}}|[{{}}]", re.S)
_END_OF_RAW = re.compile(r"\{%[-+]?\s*endraw\s*[-+]?%\}")
_PUNCTUATION = re.compile(rf"{STRING}|[|,:()\[\]{{}}]", re.S)
_REFERENCE = re.compile(
    rf"""
    \brow\s*\[\s*(?P<item>{STRING})\s*\]     # row["name"]
    | \brow\.get\(\s*(?P<got>{STRING})       # row.get("name"
    | {STRING}                               # Any other string, which is skipped
    | \brow\.(?P<attribute>\w+)\b(?!\()      # row.name
    | (?:[.|]|\bis\b)\s*\w+                  # An attribute, a filter or a test, which is skipped
    | (?P<name>[^\W\d]\w*)\b(?!\s*=[^=])     # A bare name, unless it is being assigned
    """,
    re.S | re.X,
)
_STEP = re.compile(
    rf"""
    \.(?P<attribute>\w+)\b(?!\()
    | \[\s*(?:(?P<item>{STRING})|-?\d+)\s*\]
    | \.get\(\s*(?P<got>{STRING})\s*(?:,[^()]*)?\)
    """,
    re.S | re.X,
)

Edit = tuple[int, int, str]
"""The start and end of a span of the template, and the text that replaces it."""


@dataclass(frozen=True, eq=False)
class Scope:
    """How rendering came to a place in the text. A macro's body has a scope for each call."""

    names: "Mapping[str, Tag]" = field(default_factory=dict)
    """What each variable stands for: an argument, the value of a `set`, or an item of a loop."""
    calls: "tuple[Tag, ...]" = ()
    """The includes and the calls of macros that led here, the outermost first."""

    @property
    def route(self) -> tuple[int, ...]:
        return tuple(call.start for call in self.calls)

    def binding(self, names: "Mapping[str, Tag]") -> "Scope":
        return Scope({**self.names, **names}, self.calls)


OUTERMOST = Scope()


@dataclass(frozen=True)
class Tag:
    """A tag, or one expression within a tag."""

    kind: str
    """The tag's second character: `{`, `%` or `#`."""
    start: int
    end: int
    body: str
    body_start: int
    scope: Scope = field(default=OUTERMOST, compare=False, repr=False)

    @property
    def prints(self) -> bool:
        return self.kind == "{"

    @cached_property
    def keyword(self) -> str:
        return re.split(r"\W", self.statement, maxsplit=1)[0] if self.kind == "%" else ""

    @property
    def statement(self) -> str:
        """The body, with Jinja's spelling for the `else if` or `end for` of a broken template."""
        return _MISSPELT.sub(lambda found: "end" if found[1] else "elif", self.body)

    @property
    def is_plain(self) -> bool:
        """Whether it is no statement, or one that only branches or loops."""
        return self.keyword in ("", "if", "elif", "else", "endif", "for", "endfor")

    def replacing_body(self, body: str) -> Edit:
        return self.body_start, self.body_start + len(self.body), body

    def part(self, start: int, end: int | None = None) -> "Tag":
        """The expression between two offsets of the body."""
        text = self.body[start:end]
        at, body = self.body_start + start + len(text) - len(text.lstrip()), text.strip()
        return Tag("{", at, at + len(body), body, at, self.scope)

    def split(self, mark: str) -> list["Tag"]:
        """The expressions between the marks that stand in no bracket and no string."""
        cuts = [-1, *_marks_in(self.body, mark), len(self.body)]
        parts = (self.part(before + 1, after) for before, after in pairwise(cuts))
        return [part for part in parts if part.body]

    def bracketed(self, opening: int) -> tuple["Tag", str]:
        """What stands within the bracket at this offset of the body, and the text after it."""
        closing = opening + next(_marks_in(self.body[opening:], ")]}"), len(self.body))
        return self.part(opening + 1, closing), self.body[closing + 1 :].strip()


def tags_of(source: str) -> Iterator[Tag]:
    """The tags of a template and of the files that follow it in `source`."""
    for start, end in spans_in(source).values():
        yield from _tags_from(source[:end], start)


def _tags_from(source: str, position: int) -> Iterator[Tag]:
    while opening := _OPENING.search(source, position):
        kind, position = opening[0][1], _end_of(source, opening)
        inside = _CLOSING.sub("", source[opening.end() : position])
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
            is_doubled = source.startswith("}}", mark.start())  # Else its author forgot one.
            return mark.end() + is_doubled
        depth += {"{": 1, "}": -1}.get(mark[0], 0)
    return len(source)


def edited(source: str, edits: Iterable[Edit]) -> str:
    """Apply edits. Insertions at one place keep their order.

    Two fields that one macro writes may each edit the same span. The longer text is then taken,
    as it is the one that allows for more.
    """
    pieces, position = [], 0
    for start, end, text in sorted(edits, key=lambda e: (*e[:2], -len(e[2]) * (e[0] < e[1]))):
        if start >= position:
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
    cuts = [-1, *_marks_in(expression, "|"), len(expression)]
    return tuple(expression[before + 1 : after].strip() for before, after in pairwise(cuts))


def _marks_in(expression: str, marks: str) -> Iterator[int]:
    """The offsets of these marks, where they leave no bracket open."""
    depth = 0
    for mark in _PUNCTUATION.finditer(expression):
        depth += (mark[0] in "([{") - (mark[0] in ")]}")
        if mark[0] in marks and depth == 0:
            yield mark.start()


def references_in(expression: str) -> Iterator[tuple[tuple[str, ...], int, int]]:
    """Each name that an expression reads, with the keys that follow it, and their span.

    `order.lines[0].sku` gives `order`, `lines`, `*` and `sku`. Jinja's keywords are among them.
    """
    for found in _REFERENCE.finditer(expression):
        if name := _name_of(found):
            steps, end = [name], found.end()
            while step := _STEP.match(expression, end):
                steps.append(_name_of(step) or "*")
                end = step.end()
            yield tuple(steps), found.start(), end


def is_reference(expression: str) -> bool:
    """Whether the expression only reads a name, an attribute or an item."""
    return bool(re.fullmatch(r"""[^\W\d]\w*(\.\w+|\[["'][^"']*["']\]|\[\d+\])*""", expression))


def string_in(expression: str) -> str | None:
    """The text of an expression that is one string, with no escape in it."""
    is_plain = re.fullmatch(STRING, expression, re.S) and "\\" not in expression
    return expression[1:-1] if is_plain else None


def with_names(expression: str, rewrite: Callable[[str, str], str]) -> str:
    """Replace each name that is read, bare or from `row`, by `rewrite(the name, its text)`."""

    def rewritten(found: re.Match[str]) -> str:
        name = _name_of(found)
        return rewrite(name, found[0]) if name else found[0]

    return _REFERENCE.sub(rewritten, expression)


def _name_of(found: re.Match[str]) -> str | None:
    quoted = found["item"] or found["got"]
    return quoted[1:-1] if quoted else found["attribute"] or found.groupdict().get("name")
