"""Reads the JSON that a template spells out, with Jinja's tags as holes in it.

Every branch and loop body is read once, in order. So an outline only locates values in the text,
and rendering decides whether they are right.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from mendloop_worker.kinds.templates.engine.syntax.tags import Tag, tags_of
from mendloop_worker.kinds.templates.engine.values import FieldPath

_TOKEN = re.compile(r"""\\.|["{}\[\]:,]|[^\s"{}\[\]:,\\]+|\s+|.""", re.S)
_CAPTURING = ("macro", "call", "filter", "set")


@dataclass(eq=False)
class JsonNode:
    """A JSON value in the template. `shape` is `{`, `[`, `"`, or empty if it is unquoted."""

    path: FieldPath
    shape: str
    start: int
    end: int = 0
    parent: "JsonNode | None" = None
    member_start: int = 0
    """Where its key starts, or in a list the value itself."""
    children: list["JsonNode"] = field(default_factory=list)
    parts: list[str | Tag] = field(default_factory=list)
    """What a string or a bare value is made of."""

    @property
    def is_container(self) -> bool:
        return self.shape in ("{", "[")

    @property
    def tags(self) -> list[Tag]:
        return [part for part in self.parts if isinstance(part, Tag)]

    @property
    def hole(self) -> Tag | None:
        """The one `{{ }}` that is the whole of a bare value."""
        alone = not self.shape and len(self.parts) == 1
        return self.tags[0] if alone and self.tags and self.tags[0].prints else None

    def walk(self) -> Iterator["JsonNode"]:
        yield self
        for child in self.children:
            yield from child.walk()


class Outline:
    """A template's tags and JSON values. A slot is a value that is no object or list."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.tags = list(tags_of(source))
        self.in_strings: dict[Tag, FieldPath] = {}
        """Each `{{ }}` that stands between quotes."""
        self.commas: list[int] = []
        self._top = self._open = JsonNode((), "top", 0)
        self._string: JsonNode | None = None
        self._key: JsonNode | None = None
        self._wants_value = True
        for piece, start in self._pieces():
            self._take(piece, start)
        self.nodes = [node for node in self._top.walk() if node.end]
        self.slots = [node for node in self.nodes if not node.is_container]

    def _pieces(self) -> Iterator[tuple[str | Tag, int]]:
        """Yield tokens and tags with their offsets, skipping what macros and blocks capture."""
        position, depth = 0, 0
        for tag in [*self.tags, None]:
            if not depth:
                end = tag.start if tag else len(self.source)
                for token in _TOKEN.finditer(self.source, position, end):
                    yield token[0], token.start()
            if tag:
                opens = tag.keyword in _CAPTURING and not re.match(r"set[\w\s,.]+=", tag.body)
                if not depth:
                    yield tag, tag.start
                depth += opens - (tag.keyword[3:] in _CAPTURING and tag.keyword[:3] == "end")
                position = tag.end

    def _take(self, piece: str | Tag, start: int) -> None:
        if self._string:
            self._continue_string(self._string, piece, start)
        elif isinstance(piece, Tag):
            if piece.keyword in ("else", "elif"):
                self._wants_value = self._wants_value or self._value_began_in_branch(piece)
            elif piece.prints:
                self._take_bare(piece, start, piece.end)
        elif piece == '"':
            self._string = self._begin('"', start)
        elif piece in ("{", "["):
            self._open, self._key = self._begin(piece, start), None
            self._wants_value = piece == "["
        elif piece in ("}", "]"):
            self._close(start)
        elif piece == ",":
            self.commas.append(start)
            self._wants_value = self._open.shape == "["
        elif piece == ":":
            self._wants_value = True
        elif not piece.isspace():
            self._take_bare(piece, start, start + len(piece))

    def _value_began_in_branch(self, tag: Tag) -> bool:
        """In `"a": {% if %}1{% else %}2`, the second branch is another value for the same key."""
        last = self._open.children[-1] if self._open.children else None
        return bool(
            last
            and not self.source[last.end : tag.start].strip()
            and self.source[last.member_start : last.start].rstrip().endswith("%}")
        )

    def _begin(self, shape: str, start: int) -> JsonNode:
        parent = self._open
        if parent.shape == "{" and not self._wants_value:
            self._key = JsonNode(parent.path, shape, start, parent=parent)
            return self._key
        path, member_start = parent.path, start
        if parent.shape == "[":
            path = (*path, "*")
        elif self._key and parent.shape == "{":
            name = "".join(part if isinstance(part, str) else "?" for part in self._key.parts)
            path, member_start = (*path, name), self._key.start
        node = JsonNode(path, shape, start, parent=parent, member_start=member_start)
        parent.children.append(node)
        self._wants_value = False
        return node

    def _continue_string(self, string: JsonNode, piece: str | Tag, start: int) -> None:
        if piece == '"':
            string.end, self._string = start + 1, None
            return
        if isinstance(piece, str) and string.parts and isinstance(string.parts[-1], str):
            string.parts[-1] += piece
            return
        string.parts.append(piece)
        if isinstance(piece, Tag) and piece.prints:
            self.in_strings[piece] = string.path

    def _take_bare(self, piece: str | Tag, start: int, end: int) -> None:
        last = self._open.children[-1] if self._open.children else None
        if isinstance(piece, Tag) and re.match(r"""(["']),\s*\1|\w+\(\)$""", piece.body):
            self._wants_value = self._open.shape == "["  # It prints a comma, or a joiner does.
        elif last and not last.shape and last.end == start:
            last.parts.append(piece)
            last.end = end
        elif self._wants_value:
            node = self._begin("", start)
            node.parts, node.end = [piece], end

    def _close(self, start: int) -> None:
        if self._open.parent:
            self._open.end, self._open = start + 1, self._open.parent
        self._wants_value = False
