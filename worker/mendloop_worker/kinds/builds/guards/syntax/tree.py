"""A source file as nodes with roles, in which layout, quoting and comments do not show."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

import tree_sitter

from mendloop_core.caching import cached_property
from mendloop_worker.kinds.builds.guards.syntax.languages import Condition, Language
from mendloop_worker.kinds.builds.guards.syntax.literals import Value, number_in, string_in
from mendloop_worker.kinds.builds.guards.syntax.roles import Role

_NO_VARIABLES = ("type_identifier", "field_identifier", "property_identifier", "primitive_type")
_CLOSERS = (")", "]", "}", ">")
_TEXT_MATCHED = 400
"""A role's pattern sees this much of a node, so that a whole suite of tests costs no more."""
_WATCH_NODES, _WATCH_BYTES = 1 << 12, 1 << 16
"""So much is read between two looks at whether the job has ended."""


class Comment(NamedTuple):
    line: int
    text: str


class Source:
    def __init__(self, path: str, text: str, language: Language, watch: Callable[[], None]) -> None:
        self.path, self.data, self._watch = path, text.encode(), watch
        parser = tree_sitter.Parser(language.grammar)
        self.comments, self._code = _without_comments(self.data, parser, language, watch)
        self._tree = parser.parse(self._code)
        self._nodes: dict[int, Node] = {}
        self._candidates: defaultdict[str, list[Node]] = defaultdict(list)
        self._outermost: dict[Role, list[Node]] = {}
        cursor = tree_sitter.QueryCursor(language.roles)
        for index, captures in cursor.matches(self._tree.root_node):
            self._take(captures, language.conditions[index])
        for nodes in self._candidates.values():
            nodes.sort(key=lambda node: (node.start, -node.end))

    @property
    def root(self) -> "Node":
        return self.node(self._tree.root_node)

    def node(self, raw: tree_sitter.Node) -> "Node":
        if raw.id not in self._nodes:
            if len(self._nodes) % _WATCH_NODES == 0:
                self._watch()
            self._nodes[raw.id] = Node(self, raw)
        return self._nodes[raw.id]

    def is_deeper_than(self, limit: int) -> bool:
        level = [self._tree.root_node]
        for room in range(limit, 0, -1):
            level = [
                child for raw in level if raw.descendant_count > room for child in raw.children
            ]
        return bool(level)

    def candidates(self, role: Role) -> list["Node"]:
        """In order, the nodes that have a role or may have it. Telling which takes their text."""
        return self._candidates.get(role, [])

    def outermost(self, role: Role) -> list["Node"]:
        if role not in self._outermost:
            self._outermost[role] = outermost(self.root.find(role))
        return self._outermost[role]

    def code(self, start: int, end: int) -> str:
        return self._code[start:end].decode(errors="replace")

    @cached_property
    def words(self) -> frozenset[str]:
        """Those of its names, numbers and strings."""
        code = bytearray(self._code)
        for node in self.candidates(Role.IGNORED):
            code[node.start : node.end] = b" " * (node.end - node.start)
        return frozenset(re.findall(r"\w+", code.decode(errors="replace")))

    @cached_property
    def definitions(self) -> dict[str, list["Node"]]:
        """By the name that each defines."""
        found = defaultdict(list)
        for node in self.candidates(Role.DEFINITION):
            if (name := node.part("name")) and len(name.names) == 1:
                found[name.names[0]].append(node)
        return found

    def _take(
        self, captures: dict[str, list[tree_sitter.Node]], conditions: list[Condition]
    ) -> None:
        for name, raws in captures.items():
            role, _, part = name.partition(".")
            for node in map(self.node, raws):
                if part:
                    self.node(captures[role][0]).parts.setdefault(part, node)
                    continue
                for each, pattern in (*conditions, (role, None)):
                    if each not in node.patterns:
                        self._candidates[each].append(node)
                    node.patterns.setdefault(each, []).append(pattern)


def _without_comments(
    data: bytes, parser: tree_sitter.Parser, language: Language, watch: Callable[[], None]
) -> tuple[list[Comment], bytes]:
    """Blank the comments, so that no query can stumble on one. Every offset stays."""
    cursor, code = tree_sitter.QueryCursor(language.comments), bytearray(data)
    comments = []
    for raw in cursor.captures(_parse(data, parser, watch).root_node).get("comment", []):
        text = data[raw.start_byte : raw.end_byte]
        comments.append(Comment(raw.start_point.row + 1, text.decode(errors="replace")))
        code[raw.start_byte : raw.end_byte] = re.sub(rb"[^\n]", b" ", text)
    return sorted(comments), bytes(code)


def _parse(data: bytes, parser: tree_sitter.Parser, watch: Callable[[], None]) -> tree_sitter.Tree:
    """Python's grammar reads a run of comments again for each of them, which can take minutes.

    Given all bytes at once, the parser would hold up every thread, and so let the leases lapse.
    """
    ends: list[BaseException] = []

    def read(start: int, _: object) -> bytes:
        try:
            watch()
        except BaseException as end:  # The parser would call again, with the exception still set.
            ends.append(end)
        return b"" if ends else data[start : start + _WATCH_BYTES]

    tree = parser.parse(read)
    if ends:
        raise ends[0]
    return tree


class Node:
    def __init__(self, source: Source, raw: tree_sitter.Node) -> None:
        self.source, self._raw = source, raw
        self.start, self.end = raw.start_byte, raw.end_byte
        self.parts: dict[str, Node] = {}
        self.patterns: dict[str, list[re.Pattern[str] | None]] = {}
        """For each role that it may have, what its text must match. None is no condition."""

    def has(self, *roles: Role) -> bool:
        return any(
            pattern is None or pattern.search(self._start_of_text)
            for role in roles
            for pattern in self.patterns.get(role, ())
        )

    def find(self, *roles: Role) -> list["Node"]:
        """This node and those within it that have any of the roles."""
        found: dict[Node, None] = {}
        for role in roles:
            nodes = self.source.candidates(role)
            start, end = (bisect_left(nodes, at, key=_start) for at in (self.start, self.end))
            found |= {node: None for node in nodes[start:end] if node in self and node.has(role)}
        return list(found)

    def __contains__(self, other: "Node") -> bool:
        return self.start <= other.start and other.end <= self.end

    def ancestors(self) -> Iterator["Node"]:
        node = self
        while node.parent:
            yield (node := node.parent)

    def enclosing(self, *roles: Role) -> "Node | None":
        return next((node for node in self.ancestors() if node.has(*roles)), None)

    def part(self, name: str) -> "Node | None":
        return self.parts[name].ungrouped if name in self.parts else None

    def text_of(self, part: str) -> str:
        return self.parts[part].text if part in self.parts else ""

    @cached_property
    def parent(self) -> "Node | None":
        raw = self._raw.parent
        return self.source.node(raw) if raw else None

    @cached_property
    def children(self) -> list["Node"]:
        """Without keywords and punctuation."""
        nodes = map(self.source.node, self._raw.named_children)
        return [node.ungrouped for node in nodes if not node.has(Role.IGNORED)]

    @property
    def ungrouped(self) -> "Node":
        return self.children[0] if self.has(Role.GROUP) and len(self.children) == 1 else self

    @property
    def statements(self) -> list["Node"]:
        """What a body holds, with or without braces."""
        if not self.has(Role.BLOCK):
            return [self]
        return [each for child in self.children for each in child.statements]

    @property
    def decorators(self) -> list["Node"]:
        found, raw = [], self._raw.prev_named_sibling
        while raw and self.source.node(raw).has(Role.DECORATOR):
            found.append(self.source.node(raw))
            raw = raw.prev_named_sibling
        return found[::-1]

    @cached_property
    def start_with_decorators(self) -> int:
        return [*self.decorators, self][0].start

    @property
    def decorated(self) -> "Node":
        """What a decorator belongs to. Any other node is its own."""
        raw = self._raw.next_named_sibling if self.has(Role.DECORATOR) else None
        return self.source.node(raw).decorated if raw else self

    @property
    def operator(self) -> str:
        if not self.has(Role.OPERATION):
            return ""
        return " ".join(raw.type for raw in self._raw.children if not raw.is_named)

    @property
    def line(self) -> int:
        return self._raw.start_point.row + 1

    @property
    def last_line(self) -> int:
        return self._raw.end_point.row + 1

    @property
    def is_broken(self) -> bool:
        """Whether the grammar could not read all of it."""
        return self._raw.has_error

    @property
    def is_name(self) -> bool:
        return self._raw.type.endswith("identifier") and not self._raw.child_count

    @property
    def is_type_or_field(self) -> bool:
        return self._raw.type in _NO_VARIABLES

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Every identifier within it, in order."""
        if self.is_name:
            return (self.text,)
        return tuple(name for child in self.children for name in child.names)

    @property
    def name(self) -> str:
        """Of a function, a test or a call: for `a.b.c()` it is "c"."""
        part = self.part("name")
        if part and isinstance(part.literal, str):
            return part.literal
        return part.names[-1] if part and part.names else self.text_of("name")

    @property
    def title(self) -> str:
        """Its name, but for `it("adds", ...)` it is "adds"."""
        part = self.part("title")
        return str(part.literal or part.text) if part else self.name

    @cached_property
    def function(self) -> "Node | None":
        """The nearest function around it that has a name."""
        return next((n for n in self.ancestors() if n.has(Role.FUNCTION) and n.name), None)

    @cached_property
    def scope(self) -> tuple[str, ...]:
        """The names of the classes, functions and tests that it lies in, and its own."""
        outer = self.parent.scope if self.parent else ()
        is_named = self.has(Role.CLASS, Role.FUNCTION, Role.TEST) and self.title
        return (*outer, self.title) if is_named else outer

    @cached_property
    def literal(self) -> Value | None:
        """The value of a number, or of a string with nothing put into it."""
        if self.has(Role.STRING) and not self.find(Role.INTERPOLATION):
            return string_in(self._as_written)
        return number_in(self._as_written) if self.has(Role.NUMBER) else None

    @cached_property
    def text(self) -> str:
        """Plain text: equal for two nodes that differ only in layout, quoting or comments."""
        return self._plain(attrgetter("text"), limit=None)

    @property
    def quoted(self) -> str:
        """As it stands in the file, to show to a person."""
        return self.source.data[self.start : self.end].decode(errors="replace").strip()

    @property
    def _as_written(self) -> str:
        return self.source.code(self.start, self.end).strip()

    @cached_property
    def _start_of_text(self) -> str:
        if self.end - self.start <= _TEXT_MATCHED:
            return self.text[:_TEXT_MATCHED]
        return self._plain(attrgetter("_start_of_text"), _TEXT_MATCHED)[:_TEXT_MATCHED]

    def _plain(self, text_of: Callable[["Node"], str], limit: int | None) -> str:
        # These roles have no conditions, and asking `has` would need the text.
        roles = self.patterns
        if (Role.STRING in roles or Role.NUMBER in roles) and self.literal is not None:
            return f'"{self.literal}"' if isinstance(self.literal, str) else str(self.literal)
        if Role.GROUP in roles and len(self.children) == 1:
            return text_of(self.children[0])
        if Role.BLOCK in roles:
            texts = _up_to(limit, map(text_of, self.children))
            return texts[0] if len(self.children) == 1 else "{" + ";".join(texts) + "}"
        if not self._raw.child_count:
            return " ".join(self._as_written.replace("\\\n", " ").split())

        def token(child: Node) -> str:
            is_nested = Role.OPERATION in roles and Role.OPERATION in child.ungrouped.patterns
            return f"({text_of(child)})" if is_nested else text_of(child)

        children = map(self.source.node, self._raw.children)
        return _joined(
            _up_to(limit, (token(c) for c in children if Role.IGNORED not in c.patterns))
        )


def outermost(nodes: Sequence[Node]) -> list[Node]:
    """Of nodes in the order of their file, those that lie within no other."""
    kept: list[Node] = []
    for node in nodes:
        if not (kept and node in kept[-1]):
            kept.append(node)
    return kept


def _up_to(limit: int | None, texts: Iterable[str]) -> list[str]:
    """As many as it takes to pass the limit."""
    taken, length = [], 0
    for text in texts:
        taken.append(text)
        if limit and (length := length + len(text.strip(";,"))) > limit:
            break
    return taken


def _start(node: Node) -> int:
    return node.start


def _joined(tokens: list[str]) -> str:
    """With a space only between words, and no semicolon or trailing comma."""
    kept = [token for token in tokens if token not in ("", ";")]
    pieces = []
    for token, following in zip(kept, [*kept[1:], ")"], strict=False):
        if token != "," or following not in _CLOSERS:
            needs_space = _is_wordy(token[-1]) and _is_wordy(following[0])
            pieces.append(f"{token} " if needs_space else token)
    return "".join(pieces)


def _is_wordy(character: str) -> bool:
    return character.isalnum() or character == "_"
