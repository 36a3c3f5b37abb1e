"""Rewrites one value of a template as a chain of filters that ends in `tojson`."""

import json
import re
from dataclasses import dataclass

from mendloop_worker.kinds.templates.engine.check.checker import RowChecker
from mendloop_worker.kinds.templates.engine.conventions import number_filter
from mendloop_worker.kinds.templates.engine.registry import text_filter_names
from mendloop_worker.kinds.templates.engine.syntax.outline import JsonNode
from mendloop_worker.kinds.templates.engine.syntax.tags import Edit, Tag, chain_of, with_names
from mendloop_worker.kinds.templates.engine.values import FieldPath

_GIVES_TEXT = re.compile(r"(upper|lower|title|trim|string|replace|join|truncate|format)\b(?!_)")
_LEAVE_NULLS_ALONE = re.compile(
    r"""
    \bdefault | \bis\b | \bif\b | \bor\b    # The author has thought of blanks
    | [\w\]]\.(?!get\()\w+\(                # A method call, before which no filter can stand
    | (?<!row)\[                            # Likewise an index, or a list
    """,
    re.X,
)


@dataclass(frozen=True)
class FilterChain:
    """A slot's value: its subject, and then its filters."""

    slot: JsonNode
    links: tuple[str, ...]

    @property
    def expression(self) -> str:
        return " | ".join(self.links)

    def then(self, link: str) -> "FilterChain":
        return FilterChain(self.slot, (*self.links, link))

    def written(self) -> Edit:
        """The edit that puts this chain, and `tojson`, in its slot."""
        body = f"{self.expression} | tojson"
        if hole := self.slot.hole:
            return hole.replacing_body(body)
        return self.slot.start, self.slot.end, f"{{{{ {body} }}}}"


def chain_for(checker: RowChecker, slot: JsonNode) -> FilterChain | None:
    """Express a slot's value as a chain. Returns None if it is too complex for rules."""
    if hole := slot.hole:
        *links, last = chain_of(hole.body)
        return (
            FilterChain(slot, tuple(links)) if last == "tojson" else _of_bare(checker, slot, hole)
        )
    if not slot.tags:
        text = checker.render.outline.source[slot.start : slot.end]
        return (
            FilterChain(slot, (text,))
            if re.fullmatch(r'"[^\\]*"|-?[\d.]+|true|false', text)
            else None
        )
    if not slot.shape or any(not tag.prints or "\\\\" in tag.body for tag in slot.tags):
        return None
    if len(slot.parts) == 1:
        body = slot.tags[0].body
        if "null" in checker.schema.types_at(slot.path) and is_reference(body):
            return FilterChain(slot, (body,) if _is_text(checker, body) else (body, "to_text"))
        return FilterChain(slot, _as_text(checker, slot.tags[0]))
    try:
        pieces = [_piece(checker, part) for part in slot.parts]
    except ValueError:
        return None
    return FilterChain(slot, (f"({' ~ '.join(pieces)})",))


def chains_at(checker: RowChecker, path: FieldPath) -> list[FilterChain]:
    """The chains of a field's slots. It has several if the template branches."""
    slots = (slot for slot in checker.render.outline.slots if slot.path == path)
    return [chain for slot in slots if (chain := chain_for(checker, slot))]


def null_safe(checker: RowChecker, expression: str) -> str:
    """Add `default_value` to each name in the expression whose column holds nulls."""

    def safe(name: str, text: str) -> str:
        column = checker.render.names.columns.get(name)
        nullable = column and type(None) in checker.table.types[column] and "(" not in text
        return f"{text} | default_value" if nullable else text

    if _LEAVE_NULLS_ALONE.search(expression):
        return expression
    return with_names(expression, safe)


def is_reference(expression: str) -> bool:
    """Whether the expression only reads a name, an attribute or an item."""
    return bool(re.fullmatch(r"""[^\W\d]\w*(\.\w+|\[["'][^"']*["']\])*""", expression))


def is_filled(checker: RowChecker, chain: FilterChain) -> str:
    """Write a Jinja condition that is true when the chain's subject is not blank."""
    subject = chain.links[0]
    if _is_text(checker, subject):
        return f"{subject} | trim"
    filled = f'{subject} | default_value != ""'
    return (
        f"{subject} is none or {filled}"
        if "null" in checker.schema.types_at(chain.slot.path)
        else filled
    )


def _of_bare(checker: RowChecker, slot: JsonNode, hole: Tag) -> FilterChain | None:
    types, links = checker.schema.types_at(slot.path), chain_of(hole.body)
    if not checker.render.names.columns_in(hole.body) and "." not in hole.body:
        return None
    if types & {"number", "integer"}:
        columns = tuple(checker.render.names.columns_in(hole.body))
        return FilterChain(slot, (*links, number_filter(checker.table, columns) or "to_number"))
    if "boolean" in types:
        return FilterChain(slot, (*links, "to_boolean"))
    if "string" in types:
        return FilterChain(slot, _as_text(checker, hole))
    return None if _is_text(checker, links[0]) else FilterChain(slot, links)


def _as_text(checker: RowChecker, tag: Tag) -> tuple[str, ...]:
    links = chain_of(null_safe(checker, tag.body))
    if links[-1] == "tojson":  # Its author put quotes around it as well.
        links = links[:-1]
    is_text = _is_text(checker, links[0])
    for link in links[1:]:
        keeps_text = link.partition("(")[0].strip() in text_filter_names()
        is_text = bool(_GIVES_TEXT.match(link)) or (is_text and keeps_text)
    if is_text:
        return links
    return (*links, "string") if "default_value" in links else (*links, "default_value", "string")


def _piece(checker: RowChecker, part: str | Tag) -> str:
    if isinstance(part, str):
        return json.dumps(json.loads(f'"{part}"'), ensure_ascii=False)
    return " | ".join(chain_of(null_safe(checker, part.body)))


def _is_text(checker: RowChecker, subject: str) -> bool:
    columns = checker.render.names.columns_in(subject)
    plain = re.fullmatch(r"""\w+|row\.\w+|row\[["'][^"']*["']\]|\(.* ~ .*\)""", subject)
    return bool(plain and columns) and all(checker.table.types[c] == {str} for c in columns)
