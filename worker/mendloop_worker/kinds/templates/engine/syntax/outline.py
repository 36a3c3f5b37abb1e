"""Reads the JSON that a template spells out, with Jinja's tags as holes in it.

Every branch and loop body is read once, in order. So an outline only locates values in the text,
and rendering decides whether they are right.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from mendloop_worker.kinds.templates.engine.syntax.flow import Flow, Text
from mendloop_worker.kinds.templates.engine.syntax.literals import (
    Member,
    appended_by,
    key_in,
    literal_in,
)
from mendloop_worker.kinds.templates.engine.syntax.tags import OUTERMOST, Scope, Tag, tags_of
from mendloop_worker.kinds.templates.engine.syntax.variables import defined
from mendloop_worker.kinds.templates.engine.values import FieldPath

_TOKEN = re.compile(r"""\\.|["{}\[\]:,]|[^\s"{}\[\]:,\\]+|\s+|.""", re.S)
_ONLY_BRACES = re.compile(r"""(["'])(\{+|\}+)\1""")
_TO_JSON = re.compile(r"\|\s*tojson\s*(\([^()]*\))?(\s*\|\s*safe)?$")


@dataclass(eq=False)
class JsonNode:
    """A JSON value in the template. `shape` is `{`, `[`, `"`, or empty if it is unquoted."""

    path: FieldPath
    shape: str
    start: int
    end: int = 0
    parent: "JsonNode | None" = None
    scope: Scope = OUTERMOST
    in_expression: bool = False
    """It is part of what a `tojson` is given, and so is written in Jinja and not in JSON."""
    key: "JsonNode | None" = None
    member_start: int = 0
    """Where its key starts, or in a list the value itself."""
    member_end: int = 0
    member_scope: Scope = OUTERMOST
    """If a call prints nothing but this member, the member's span and scope are the call's."""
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
    def only_tag(self) -> Tag | None:
        """The tag that is all that a string or a bare value is made of."""
        return self.tags[0] if len(self.parts) == len(self.tags) == 1 else None

    @property
    def hole(self) -> Tag | None:
        """The one expression that is the whole of a bare value."""
        tag = None if self.shape else self.only_tag
        return tag if tag and tag.prints else None

    def walk(self) -> Iterator["JsonNode"]:
        yield self
        for child in self.children:
            yield from child.walk()


class Printed(NamedTuple):
    """A `{{ }}` that stands between quotes, or that is a whole value."""

    tag: Tag
    path: FieldPath
    in_string: bool


class Outline:
    """A template's tags and JSON values. A slot is a value that is no object or list.

    What a macro or an included file spells out has a node for each use, all with the same span.
    """

    def __init__(self, source: str) -> None:
        self.source = source
        self.tags = list(tags_of(source))
        self.printed: list[Printed] = []
        self._commas: list[tuple[int, JsonNode, Scope]] = []
        self._top = self._open = JsonNode((), "top", 0)
        self._string: JsonNode | None = None
        self._key: JsonNode | None = None
        self._wants_value = True
        self._branches: list[tuple[JsonNode, JsonNode | None, bool]] = []
        self._scope = OUTERMOST
        self._appended: dict[Tag, list[Member]] = defaultdict(list)
        self.flow = Flow(source, self.tags, may_follow=lambda: not self._string)
        for piece in self.flow:
            self._scope = piece.scope
            if isinstance(piece, Text):
                for token in _TOKEN.finditer(source, piece.start, piece.end):
                    self._take(token[0], token.start())
            else:
                self._branch(piece)
                if appended := appended_by(piece):
                    self._appended[appended[0]].append(appended[1])
                self._take(piece, piece.start)
        self.is_closed = self._open is self._top
        self.commas = list(dict.fromkeys(offset for offset, _, _ in self._commas))
        for node in list(self._top.walk()):
            self._span_members(node)
            if node.hole:
                self.printed.append(Printed(node.hole, node.path, in_string=False))
                if to_json := _TO_JSON.search(node.hole.body):
                    self._open_literal(node, node.hole.part(0, to_json.start()))
        self.nodes = [node for node in self._top.walk() if node.end]
        self.slots = [node for node in self.nodes if not node.is_container]
        self._uses: dict[tuple[int, int], list[JsonNode]] = defaultdict(list)
        for node in self.nodes:
            self._uses[node.start, node.end].append(node)

    def uses_of(self, node: JsonNode) -> list[JsonNode]:
        """The nodes that an edit of this one's text would change, itself among them."""
        return self._uses[node.start, node.end]

    def _branch(self, tag: Tag) -> None:
        """In `"a": {% if %}1{% else %}2`, the second branch is another value for the same key."""
        if tag.keyword in ("if", "for"):
            self._branches.append((self._open, self._key, self._wants_value))
        elif tag.keyword in ("endif", "endfor"):
            del self._branches[-1:]
        elif tag.keyword in ("else", "elif") and self._branches and not self._string:
            container, key, wants_value = self._branches[-1]
            if container is self._open:
                self._key, self._wants_value = key, wants_value

    def _take(self, piece: str | Tag, start: int) -> None:
        if self._string:
            self._continue_string(self._string, piece, start)
        elif isinstance(piece, Tag):
            if piece.prints and (braces := _ONLY_BRACES.fullmatch(piece.body)):
                for brace in braces[2]:
                    self._take(brace, start if brace == "{" else piece.end - 1)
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
            self._commas.append((start, self._open, self._scope))
            self._wants_value = self._open.shape == "["
        elif piece == ":":
            self._wants_value = True
        elif not piece.isspace():
            self._take_bare(piece, start, start + len(piece))

    def _begin(self, shape: str, start: int) -> JsonNode:
        parent = self._open
        node = JsonNode(parent.path, shape, start, parent=parent, scope=self._scope)
        if parent.shape == "{" and not self._wants_value:
            self._key = node
            return node
        if parent.shape == "[":
            node.path = (*parent.path, "*")
        elif self._key and parent.shape == "{":
            name = "".join(p if isinstance(p, str) else key_in(p) for p in self._key.parts)
            node.path, node.key = (*parent.path, name), self._key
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
            self.printed.append(Printed(piece, string.path, in_string=True))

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
        elif isinstance(piece, Tag) and self._open.shape == "{":
            to_json = _TO_JSON.search(piece.body)
            key = self._begin("", start)
            key.parts, key.end = [piece.part(0, to_json.start()) if to_json else "?"], end

    def _close(self, start: int) -> None:
        if self._open.parent:
            self._open.end, self._open = start + 1, self._open.parent
        self._wants_value = False

    def _open_literal(self, node: JsonNode, expression: Tag) -> None:
        """If the expression is a dict or a list, make the node that, and give it its members."""
        expression = defined(expression)
        if not (literal := literal_in(expression)):
            return
        node.shape, node.parts, node.scope = literal.shape, [], expression.scope
        node.start, node.end, node.in_expression = expression.start, literal.end, True
        for key, start, value in [*literal.members, *self._appended.get(expression, ())]:
            child = JsonNode((*node.path, key), "", value.start, value.end, node, value.scope)
            child.member_start, child.member_end, child.member_scope = start, value.end, value.scope
            child.parts, child.in_expression = [value], True
            node.children.append(child)
            self._open_literal(child, value)

    def _span_members(self, parent: JsonNode) -> None:
        """Span each member in the outermost text that prints it, and no other member or comma."""
        if not parent.children:
            return
        scopes = [child.scope for child in parent.children]
        scopes += [scope for _, container, scope in self._commas if container is parent]
        printed = Counter(s.route[: n + 1] for s in scopes for n in range(len(s.route)))
        for child in parent.children:
            first, route = child.key or child, child.scope.route
            depth = min(len(route), len(first.scope.calls))
            while depth > len(parent.scope.calls) and printed[route[:depth]] == 1:
                depth -= 1
            opening, closing = _at_depth(first, depth), _at_depth(child, depth)
            child.member_start, child.member_end = opening.start, closing.end
            child.member_scope = opening.scope


def _at_depth(node: JsonNode, depth: int) -> Tag | JsonNode:
    """The call at this depth on the way to a node, or at the end of the way the node itself."""
    return node.scope.calls[depth] if depth < len(node.scope.calls) else node
