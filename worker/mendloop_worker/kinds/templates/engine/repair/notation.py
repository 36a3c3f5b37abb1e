"""Rewrites as JSON a template whose text is in Python's or JavaScript's notation.

It then has payloads, so that rules can repair it and the guards can compare values, not text.
"""

import re
from collections.abc import Iterator

from mendloop_worker.kinds.templates.engine.check.checker import RowChecker
from mendloop_worker.kinds.templates.engine.check.tracing import fields_of, varied_rows
from mendloop_worker.kinds.templates.engine.syntax.outline import Outline
from mendloop_worker.kinds.templates.engine.syntax.tags import Edit, Tag, edited

_PRINTS, _OTHER_TAG = "\0", "\1"
"""What each character of a tag is replaced with, so that only the text between tags is read."""
_PLAIN = ("", "if", "elif", "else", "endif", "for", "endfor")
_TOKEN = re.compile(
    r"""
    (?P<string> "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*' | [“”](?:\\.|[^"“”\\])*["“”] )
    | (?P<comment> (?://|\#(?=[ "\']))[^\r\n]* | /\*.*?\*/ )
    | (?P<key> [^\W\d]\w*(?=\s*:) )
    | \w+
    """,
    re.S | re.X,
)
_CONSTANTS = {"True": "true", "False": "false", "None": "null"}
_IN_A_STRING = re.compile(r'\\[^\r\n\t]|\r\n?|["\n\t]')
_ESCAPED = {'"': '\\"', "\\'": "'", "\t": "\\t", "\n": "\\n", "\r\n": "\\n", "\r": "\\n"}
_MAY_BE_AN_ESCAPE = re.compile(r"\\(?:[bfnrtuav0]|x[\da-fA-F]{2}|U[\da-fA-F]{8}|[^\w\0]|_)")
_STRIPS_SPACE = re.compile(r"\{\{-|-\}\}")
_ONLY_A_NUMBER = re.compile(r"//\s*[\d\0][\s\d\0.,]*")


def as_json(checker: RowChecker) -> RowChecker:
    """The same checker, unless its template gives no payload and the rewritten one does."""
    outline = checker.render.outline
    if not all(map(_leaves_text_in_place, outline.tags)):
        return checker
    source = edited(outline.source, _edits(outline))
    if source == outline.source or _gives_a_payload(checker):
        return checker
    rewritten = checker.of(source)
    return rewritten if _gives_a_payload(rewritten) else checker


def _leaves_text_in_place(tag: Tag) -> bool:
    """The text of a macro, a `set` block or an included file may be a value, and not JSON."""
    return tag.keyword in _PLAIN or bool(re.match(r"set\s[\w\s,.]+=", tag.body))


def _gives_a_payload(checker: RowChecker) -> bool:
    rows = varied_rows(checker.table.head)
    return any(fields_of(checker.render, cells) is not None for cells in rows)


def _edits(outline: Outline) -> Iterator[Edit]:
    masks = (
        (tag.start, tag.end, (_PRINTS if tag.prints else _OTHER_TAG) * (tag.end - tag.start))
        for tag in outline.tags
    )
    for token in _TOKEN.finditer(edited(outline.source, masks)):
        start, end = token.span()
        written = outline.source[start:end]
        if token["string"]:
            yield from _string_edits(token[0], start, written)
        elif token["comment"] and _is_only_a_comment(token[0], written):
            said = written[2:-2] if written.startswith("/*") else written.lstrip("/#")
            space = " " if outline.source.endswith("{", 0, start) else ""  # `{{#` opens a tag.
            yield start, end, f"{space}{{# {said.strip()} #}}"
        elif token["key"]:
            yield start, end, f'"{written}"'
        elif written in _CONSTANTS:
            yield start, end, _CONSTANTS[written]


def _is_only_a_comment(masked: str, written: str) -> bool:
    """A statement in it still runs, and `{{ a }} // 2` may be meant as a division."""
    return not (_OTHER_TAG in masked or "#}" in written or _ONLY_A_NUMBER.fullmatch(masked))


def _string_edits(masked: str, start: int, written: str) -> Iterator[Edit]:
    end = start + len(masked)
    yield from [(start, start + 1, '"'), (end - 1, end, '"')]
    # In `D:\Exports\new`, nothing tells whether `\n` is a line break.
    has_lone_backslashes = not _MAY_BE_AN_ESCAPE.search(masked)
    keeps_its_spaces = not (_OTHER_TAG in masked or _STRIPS_SPACE.search(written))
    for found in _IN_A_STRING.finditer(masked, 1, len(masked) - 1):
        at, text = start + found.start(), found[0]
        if text in _ESCAPED and (keeps_its_spaces or not text.isspace()):
            yield at, at + len(text), _ESCAPED[text]
        elif text.startswith("\\") and has_lone_backslashes:
            yield at, at, "\\"
