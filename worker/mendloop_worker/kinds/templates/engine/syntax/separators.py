"""Finds the tags that write the quotes between strings, as in `["{{ x | join('", "') }}"]`."""

import re
from collections.abc import Iterator

from mendloop_worker.kinds.templates.engine.syntax.outline import Outline
from mendloop_worker.kinds.templates.engine.syntax.tags import Tag, references_in
from mendloop_worker.kinds.templates.engine.syntax.terms import strings_in

_DEFINITION = re.compile(r"(?:macro|set)\s+([\w.\s,]+)(=)?")


class Separators:
    def __init__(self, outline: Outline, quote: str = '"') -> None:
        # The first quote must end a string, as that of `Reply "yes", "no"` does not.
        self._between = re.compile(rf"[^{quote}\\]*{quote}[\s\]}}]*[,:][\s\[{{]*{quote}")
        self.all = [each for tag in outline.tags for each in self._written_in(tag)]
        """The template's constants that end one string and start the next."""
        imports = (tag.body for tag in outline.tags if tag.keyword == "import")
        self._modules = {name for body in imports for name in re.findall(r"\bas\s+(\w+)", body)}
        self._carriers: set[str] = set()
        while self.all and (more := self._defined_with_one(outline) - self._carriers):
            self._carriers |= more

    def of(self, tag: Tag) -> list[str]:
        """Those that a tag may print: its own, or any if it uses a macro or variable with one."""
        if not self.all or not self._carriers.isdisjoint(self._read_by(tag)):
            return self.all
        return self._written_in(tag)

    def _read_by(self, tag: Tag) -> Iterator[str]:
        for steps, _, _ in references_in(tag.body):
            yield from (steps[0], ".".join(steps[:2]))
            yield from re.findall(r"\.(\w+)", tag.body) if steps[0] in self._modules else ()

    def _written_in(self, tag: Tag) -> list[str]:
        return list(filter(self._between.match, strings_in(tag)))

    def _defined_with_one(self, outline: Outline) -> set[str]:
        found: set[str] = set()
        around: list[list[str]] = []
        for tag in outline.tags:
            if defined := _DEFINITION.match(tag.body) if tag.keyword else None:
                around.append(defined[1].replace(",", " ").split())
            renamed = re.findall(r"(\w+)\s+as\s+(\w+)", tag.body) if tag.keyword == "from" else ()
            found.update(alias for name, alias in renamed if name in self._carriers)
            found.update(*(around if self.of(tag) else ()))
            if (defined and defined[2]) or tag.keyword in ("endmacro", "endset"):
                del around[-1:]
        return found
