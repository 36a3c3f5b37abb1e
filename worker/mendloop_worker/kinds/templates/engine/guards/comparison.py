"""What every guard knows about a proposal and the template that it replaces."""

import re
from collections.abc import Iterator, Set
from typing import Any

from jinja2 import nodes

from mendloop_core.caching import cached_property
from mendloop_worker.kinds.templates.engine.check.checker import RowChecker
from mendloop_worker.kinds.templates.engine.check.render import Renderer
from mendloop_worker.kinds.templates.engine.check.tracing import fields_of, sources_of, varied_rows
from mendloop_worker.kinds.templates.engine.guards.blocks import untouched_fields
from mendloop_worker.kinds.templates.engine.syntax.fields import Fields
from mendloop_worker.kinds.templates.engine.syntax.outline import Outline
from mendloop_worker.kinds.templates.engine.syntax.tags import references_in
from mendloop_worker.kinds.templates.engine.syntax.terms import fixed_text_of
from mendloop_worker.kinds.templates.engine.syntax.variables import expanded
from mendloop_worker.kinds.templates.engine.values import (
    FieldPath,
    alphanumerics,
    any_index,
    enclosing_list,
    has_word,
    text_of,
    words,
)


class TemplateComparison:
    """`author` checks the text `original`, and is None if that does not compile."""

    def __init__(
        self, author: RowChecker | None, proposal: RowChecker, original: str, hint: str
    ) -> None:
        self.author, self.proposal, self.original = author, proposal, original
        self.schema = proposal.schema
        self.sample = varied_rows(proposal.table.head)
        self.old_sources = sources_of(author.render, self.sample) if author else {}
        self.new_sources = sources_of(proposal.render, self.sample)
        self.author_renders = bool(author and fields_of(author.render, self.sample[0]) is not None)
        self.misspelt = author.misspelt if author else {}
        self.literals = _literals(proposal.render)
        self._hint = f" {' '.join(words(hint))} "

    @cached_property
    def old_outline(self) -> Outline:
        return Outline(self.original)

    @cached_property
    def old_fields(self) -> Fields:
        return Fields(self.old_outline)

    @cached_property
    def new_fields(self) -> Fields:
        return Fields(self.proposal.render.outline)

    @cached_property
    def untouched(self) -> set[FieldPath]:
        return untouched_fields(self.old_fields, self.new_fields)

    @cached_property
    def misspelt_fields(self) -> dict[FieldPath, str]:
        """Each field that reads a misspelt name, and so may have only its default."""
        return self.fields_reading(self.misspelt.keys())

    def is_reported_undefined(self, name: str) -> bool:
        """Whether the author's template fails for it, and so does not allow for its absence."""
        return repr(name) in self._undefined_errors  # As Jinja quotes it.

    @cached_property
    def _undefined_errors(self) -> str:
        rows = map(self.author.render, self.sample) if self.author else ()
        return " ".join(f.message for _, faults in rows for f in faults if f.rule == "undefined")

    def fields_reading(self, names: Set[str]) -> dict[FieldPath, str]:
        """Each of the author's fields that reads one of these names or keys, with that one."""
        return {
            enclosing_list(slot.path): name
            for slot in (self.old_outline.slots if names else ())
            for tag in slot.tags
            for steps, _, _ in references_in(expanded(tag.body, tag.scope))
            for name in names & {*steps}
        }

    @cached_property
    def swapped(self) -> set[FieldPath]:
        """The fields that have traded their columns among themselves."""
        old, new = self.old_sources, self.new_sources
        moved = [at for at in old if at in new and set(old[at]).isdisjoint(new[at])]
        taken, given_up = ({c for at in moved for c in each[at]} for each in (new, old))
        return {at for at in moved if {*old[at]} <= taken and {*new[at]} <= given_up}

    def is_given(self, path: FieldPath, value: Any) -> bool:
        """Whether the schema, the hint or the author's template supplies this value."""
        if value in self.schema.only_values(path) or self.in_hint(value):
            return True
        text = text_of(value).strip()
        prefix = re.match(r"\^([\w-]*)(?![?*{])", self.schema.rules_at(path).get("pattern", ""))
        if text and prefix and alphanumerics(text) == alphanumerics(prefix[1]) != "":
            return True
        if self.author_renders or not text:
            return False
        # With no payload to compare with, the author's constants are known only by their text.
        if isinstance(value, list) and all(self._has_item(path, item) for item in value):
            return True
        is_written = has_word(self.old_fields.apart_from_others(path), text)
        return is_written or text.casefold() in self._fixed_words(path)

    def _fixed_words(self, path: FieldPath) -> Iterator[str]:
        """What is known in any case: the text beside a field's tags, and Python's `True`."""
        for slot in self.old_fields.at(path):
            text = fixed_text_of(slot)
            if any(tag.prints for tag in slot.tags) or text in (["true"], ["false"]):
                yield from text

    def _has_item(self, path: FieldPath, item: Any) -> bool:
        """Whether the author wrote it in this very list."""
        at = (*any_index(path), "*")
        own = " ".join(self.old_fields.texts(at))
        return has_word(own.casefold(), text_of(item).casefold()) and self.is_given(at, item)

    def is_made_of_its_own(self, value: Any, cells: Any) -> bool:
        """Whether each word of a value is in these cells or in the author's text."""
        return set(words(value)) - self._written_words <= set(words(cells))

    @cached_property
    def _written_words(self) -> set[str]:
        return {*words(self.original), *words(re.sub(r"\\[nrt]", " ", self.original))}

    def hint_names(self, column: str) -> bool:
        return self.in_hint(self.proposal.table.key_of(column))

    def in_hint(self, value: Any) -> bool:
        return bool(words(value)) and f" {' '.join(words(value))} " in self._hint


def _literals(render: Renderer) -> set[str]:
    """Every value that is written out in a template."""
    texts: set[str] = set()
    for tree in render.trees:
        texts.update(text_of(constant.value) for constant in tree.find_all(nodes.Const))
        for data in tree.find_all(nodes.TemplateData):
            texts.update(piece.strip() for piece in re.split(r'["{}\[\],:\n]', data.data))
    return texts
