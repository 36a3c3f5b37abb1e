"""Rewrites as JSON a template whose text is in Python's or JavaScript's notation.

It then has payloads, so that rules can repair it and the guards can compare values, not text.
"""

import re
from collections.abc import Iterator

from mendloop_worker.kinds.templates.engine.check.checker import RowChecker
from mendloop_worker.kinds.templates.engine.check.render import Renderer
from mendloop_worker.kinds.templates.engine.check.tracing import fields_of, varied_rows
from mendloop_worker.kinds.templates.engine.syntax.separators import Separators
from mendloop_worker.kinds.templates.engine.syntax.tags import Edit, Tag, edited

_PRINTS, _OTHER_TAG = "\0", "\1"
"""What each character of a tag is replaced with, so that only the text between tags is read."""
_TOKEN = re.compile(
    r"""
    (?P<string> "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*' | [“”](?:\\.|[^"“”\\])*["“”] )
    | (?P<comment> (?://|\#(?=[ "\']))[^\r\n]* | /\*.*?\*/ )
    | (?P<key> [^\W\d]\w*(?=\s*:) )
    | \w+ | \\.
    """,
    re.S | re.X,
)
_CONSTANTS = {"True": "true", "False": "false", "None": "null"}
_IN_A_STRING = re.compile(r'\\.|\r\n?|["\n\t]', re.S)
_ESCAPED = {'"': '\\"', "\\'": "'", "\t": "\\t", "\n": "\\n", "\r\n": "\\n", "\r": "\\n"}
_MAY_BE_AN_ESCAPE = re.compile(r"\\(?:[bfnrtuav0-7]|N\{|x[\da-fA-F]{2}|U[\da-fA-F]{8}|[^\w\0]|_)")
_MAY_BE_LAYOUT = re.compile(r"""\{\{-|-\}\}|\n[ \t]|["'”],\s*\n""")
"""Its line breaks are stripped or indented, or a wrong quote has taken in the next field."""
_PATH_WITH_AN_ESCAPE = re.compile(r"\b[A-Za-z]:\\[bfnrt]")
_OPERAND = re.compile(r"//\s*(?:[\d\0(]|(?P<name>\w+))")
_ENDS_A_NUMBER = re.compile(r"[\d\0]")


def as_json(checker: RowChecker) -> RowChecker:
    """The same checker, unless its template gives no payload and the rewritten one does."""
    outline = checker.render.outline
    source = edited(outline.source, _edits(checker.render))
    if source == outline.source or _may_be_misread(checker.render) or _gives_a_payload(checker):
        return checker
    rewritten = checker.of(source)
    return rewritten if _gives_a_payload(rewritten) else checker


def _may_be_misread(render: Renderer) -> bool:
    outline = render.outline
    tags_mind_the_quotes = render.escapes_apostrophes() or Separators(outline, "'").all
    is_plain = all(map(_leaves_text_in_place, outline.tags))
    return bool(tags_mind_the_quotes or not is_plain or _PATH_WITH_AN_ESCAPE.search(outline.source))


def _leaves_text_in_place(tag: Tag) -> bool:
    """The text of a macro, a `set` block or an included file may be a value, and not JSON."""
    return tag.is_plain or bool(re.match(r"set\s[\w\s,.]+=", tag.body))


def _gives_a_payload(checker: RowChecker) -> bool:
    rows = varied_rows(checker.table.head)
    return any(fields_of(checker.render, cells) is not None for cells in rows)


def _edits(render: Renderer) -> Iterator[Edit]:
    outline = render.outline
    masks = (
        (tag.start, tag.end, (_PRINTS if tag.prints else _OTHER_TAG) * (tag.end - tag.start))
        for tag in outline.tags
    )
    tokens = list(_TOKEN.finditer(edited(outline.source, masks)))
    # Beside `D:\Exports`, nothing tells whether the `\n` of `D:\new` is a line break.
    has_lone_backslashes = not any(_MAY_BE_AN_ESCAPE.search(t["string"] or "") for t in tokens)
    for token in tokens:
        start, end = token.span()
        written = outline.source[start:end]
        if token["string"]:
            yield from _string_edits(
                token[0], start, written, has_lone_backslashes=has_lone_backslashes
            )
        elif token["comment"] and _is_only_a_comment(render, token, written):
            said = written[2:-2] if written.startswith("/*") else written.lstrip("/#")
            space = " " if outline.source.endswith("{", 0, start) else ""  # `{{#` opens a tag.
            yield start, end, f"{space}{{# {said.strip()} #}}"
        elif token["key"]:
            yield start, end, f'"{written}"'
        elif written in _CONSTANTS:
            yield start, end, _CONSTANTS[written]


def _is_only_a_comment(render: Renderer, token: re.Match[str], written: str) -> bool:
    """A statement in it still runs."""
    return not (_OTHER_TAG in token[0] or "#}" in written or _may_divide(render, token))


def _may_divide(render: Renderer, comment: re.Match[str]) -> bool:
    """As `{{ a }} // 2` may, or `{{ a }} // per_box` if that is a column or a variable."""
    if not (operand := _OPERAND.match(comment[0])):
        return False
    if not (name := operand["name"]):
        return True
    before = comment.string[: comment.start()].rstrip(" \t")
    is_known = name in {"row", *render.names.assigned} or render.table.column_for(name)
    return bool(is_known and _ENDS_A_NUMBER.match(before[-1:]))


def _string_edits(
    masked: str, start: int, written: str, *, has_lone_backslashes: bool
) -> Iterator[Edit]:
    end = start + len(masked)
    yield from [(start, start + 1, '"'), (end - 1, end, '"')]
    keeps_its_spaces = not (_OTHER_TAG in masked or _MAY_BE_LAYOUT.search(written))
    for found in _IN_A_STRING.finditer(masked, 1, len(masked) - 1):
        at, text = start + found.start(), found[0]
        if text in _ESCAPED and (keeps_its_spaces or not text.isspace()):
            yield at, at + len(text), _ESCAPED[text]
        elif text.startswith("\\") and has_lone_backslashes:
            yield at, at, "\\"
