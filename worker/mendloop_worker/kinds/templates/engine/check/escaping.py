"""Tells which tags escape text for JSON themselves, so that nothing escapes it twice."""

import re
from collections.abc import Collection

from mendloop_worker.kinds.templates.engine.syntax.outline import Outline
from mendloop_worker.kinds.templates.engine.syntax.separators import Separators
from mendloop_worker.kinds.templates.engine.syntax.tags import Tag
from mendloop_worker.kinds.templates.engine.syntax.variables import expanded

_APPLIED = re.compile(r"\|\s*(\w+)|(\w+)\s*\(|\bfilter\s+(\w+)")


class Escaping:
    def __init__(self, outline: Outline, functions: Collection[str]) -> None:
        self.names = set(functions)
        """The filters, functions and macros that escape."""
        self.separators = Separators(outline)
        """What a tag may print between strings, which is JSON and so must not be escaped."""
        macros = {
            name: outline.source[start:end] for name, start, end in outline.flow.macro_spans()
        }
        while more := {n for n in macros.keys() - self.names if self.is_in(macros[n])}:
            self.names |= more

    def is_done_by(self, tag: Tag) -> bool:
        return self.is_in(expanded(tag.body, tag.scope))

    def is_in(self, jinja: str) -> bool:
        applied = (found[found.lastindex or 0] for found in _APPLIED.finditer(jinja))
        return "\\\\" in jinja or not self.names.isdisjoint(applied)
