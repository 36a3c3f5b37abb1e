"""Rewrites one value of a template as a chain of filters that ends in `tojson`."""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

from mendloop_worker.kinds.templates.engine.check.checker import RowChecker
from mendloop_worker.kinds.templates.engine.conventions import (
    date_convention,
    number_convention,
    number_filter,
)
from mendloop_worker.kinds.templates.engine.field_types import field_type_at
from mendloop_worker.kinds.templates.engine.registry import text_filter_names
from mendloop_worker.kinds.templates.engine.syntax.outline import JsonNode
from mendloop_worker.kinds.templates.engine.syntax.tags import (
    Edit,
    Scope,
    Tag,
    chain_of,
    edited,
    is_reference,
    references_in,
    string_in,
)
from mendloop_worker.kinds.templates.engine.syntax.variables import expanded, is_written
from mendloop_worker.kinds.templates.engine.values import FieldPath

CONSTANT = re.compile(r""""(?:(?!\{[{%])[^\\"])*"|'[^\\']*'|-?[\d.]+|true|false""")
_ANNOTATIONS = {"title", "description", "example", "examples", "default", "xml"}
_JOINS_WITH_COMMAS = re.compile(r"""join\(\s*["']\s*,|,\s*["']\.join\(""")
_OPENS_JSON = re.compile(r'\s*(?:[{\[]\s*)+\\"')
_GIVES_TEXT = re.compile(r"(upper|lower|title|trim|string|replace|join|truncate|format)\b(?!_)")
_LEAVE_NULLS_ALONE = re.compile(
    r"""
    \bdefault | \bis\b | \bif\b | \bor\b    # The author has thought of blanks
    | [\w\]]\.(?!get\()\w+\(                # A method call, before which no filter can stand
    | (?<!row)\[                            # Likewise an index, or a list
    """,
    re.X,
)


class Place(NamedTuple):
    """The span that a chain replaces, and what is written around the chain."""

    start: int
    end: int
    scope: Scope
    before: str = ""
    after: str = ""

    def holding(self, expression: str) -> Edit:
        return self.start, self.end, self.before + expression + self.after


@dataclass(frozen=True)
class FilterChain:
    """A slot's value: its subject, and then its filters."""

    slot: JsonNode
    links: tuple[str, ...]
    place: Place

    @property
    def expression(self) -> str:
        return " | ".join(self.links)

    def then(self, link: str) -> "FilterChain":
        return replace(self, links=(*self.links, link))

    def written(self) -> Edit:
        return self.place.holding(self.expression)

    def subject_in(self, scope: Scope) -> str:
        """The subject as it must be written at another place, such as outside its macro."""
        return expanded(self.links[0], self.place.scope, scope)

    def columns(self, checker: RowChecker) -> list[str]:
        return checker.render.names.columns_in(self.links[0], self.place.scope)


def place_of(node: JsonNode) -> Place:
    """Where an expression takes the place of a whole value."""
    around = ("", "") if node.in_expression else ("{{ ", " | tojson }}")
    return Place(node.start, node.end, node.scope, *around)


def is_more_than_text(checker: RowChecker, slot: JsonNode) -> bool:
    """Whether a string is several that its tags part, or holds JSON of its own around them.

    One `tojson` would make one string of the first, and leave the second's inner JSON broken.
    """
    first = slot.parts[0] if slot.shape and slot.tags else None
    holds_json = isinstance(first, str) and _OPENS_JSON.match(first)
    separators = checker.render.escaping.separators
    return bool(holds_json or (first and any(map(separators.of, slot.tags))))


def chain_for(checker: RowChecker, slot: JsonNode) -> FilterChain | None:
    """Express a slot's value as a chain. Returns None if it is too complex for rules."""
    if is_more_than_text(checker, slot):
        return None
    if hole := slot.hole:
        if slot.in_expression or checker.render.escaping.is_done_by(hole):
            return _before_escaping(checker, slot, hole)
        links = _of_bare(checker, slot, hole)
        place = Place(*hole.replacing_body("")[:2], hole.scope, after=" | tojson")
    elif any(_escapes_in_a_string(checker, tag) for tag in slot.tags):
        return _before_escaping(checker, slot, slot.tags[0]) if len(slot.parts) == 1 else None
    else:
        links, place = _of_text(checker, slot), place_of(slot)
    return FilterChain(slot, links, place) if links else None


def chains_at(
    checker: RowChecker, path: FieldPath, barred: Collection[FieldPath] = ()
) -> list[FilterChain]:
    """The chains to which a field's filters may be added. It has several if the template branches.

    Where a macro also writes fields of another kind, or barred ones, it is the call's argument.
    """

    def are_alike(uses: list[JsonNode]) -> bool:
        others = {use.path for use in uses} - {path}
        if not all(
            at not in barred and _kind(checker, at) == _kind(checker, path) for at in others
        ):
            return False
        return not others or len({_conventions(checker, use) for use in uses}) == 1

    outline, chains = checker.render.outline, []
    for slot in (slot for slot in outline.slots if slot.path == path):
        chain, uses = chain_for(checker, slot), outline.uses_of(slot)
        tag = slot.only_tag
        while not (chain and are_alike(uses)) and tag and tag.scope.calls:
            call, tag = tag.scope.calls[-1], tag.scope.names.get(chain_of(tag.body)[0])
            chain = _before_escaping(checker, slot, tag) if tag and is_written(tag) else None
            if tag and call.start <= tag.start < call.end:
                uses = [use for use in uses if call in use.scope.calls]
        chains += [chain] if chain and are_alike(uses) else []
    return chains


def null_safe(checker: RowChecker, expression: str, scope: Scope) -> str:
    """Add `default_value` to each name in the expression whose column holds nulls."""
    if _LEAVE_NULLS_ALONE.search(expression):
        return expression
    edits = []
    for _, start, end in references_in(expression):
        text = expression[start:end]
        columns = checker.render.names.columns_in(text, scope)
        is_whole = is_reference(text) and not expression[end:].lstrip().startswith("(")
        if is_whole and any(type(None) in checker.table.types[column] for column in columns):
            edits.append((end, end, " | default_value"))
    return edited(expression, edits)


def is_filled(checker: RowChecker, chain: FilterChain, scope: Scope) -> str:
    """Write a Jinja condition, for a place of this scope, that the chain's subject is not blank."""
    subject = chain.subject_in(scope)
    if _is_text(checker, subject, scope):
        return f"{subject} | trim"
    filled = f'{subject} | default_value != ""'
    return (
        f"{subject} is none or {filled}"
        if "null" in checker.schema.types_at(chain.slot.path)
        else filled
    )


def _kind(checker: RowChecker, path: FieldPath) -> object:
    rules = checker.schema.rules_at(path).items()
    return field_type_at(checker.schema, path), {k: v for k, v in rules if k not in _ANNOTATIONS}


def _conventions(checker: RowChecker, slot: JsonNode) -> object:
    names, table = checker.render.names, checker.table
    columns = tuple(c for tag in slot.tags for c in names.columns_in(tag.body, tag.scope))
    return number_convention(table, columns).fitting, date_convention(table, columns).fitting


def _escapes_in_a_string(checker: RowChecker, tag: Tag) -> bool:
    """A last `tojson` between quotes is a mistake, and not the author's own way to escape."""
    *chain, last = chain_of(tag.body)
    body = " | ".join(chain) if last == "tojson" else tag.body
    return checker.render.escaping.is_done_by(replace(tag, body=body))


def _before_escaping(checker: RowChecker, slot: JsonNode, tag: Tag) -> FilterChain | None:
    """The tag's chain up to where it is made JSON, which stays as its author wrote it."""
    links = chain_of(tag.body)
    escaping = (replace(tag, body=f"| {link}" if n else link) for n, link in enumerate(links))
    first = (n for n, each in enumerate(escaping) if checker.render.escaping.is_done_by(each))
    cut = len(links) - 1 if links[-1] == "tojson" else next(first, len(links))
    cut = len(links) if slot.in_expression else cut
    after = "".join(f" | {link}" for link in links[cut:])
    place = Place(*tag.replacing_body("")[:2], tag.scope, after=after)
    return FilterChain(slot, links[:cut], place) if cut and tag.prints else None


def _of_bare(checker: RowChecker, slot: JsonNode, hole: Tag) -> tuple[str, ...] | None:
    types, links = checker.schema.types_at(slot.path), chain_of(hole.body)
    columns = tuple(checker.render.names.columns_in(hole.body, hole.scope))
    if not columns and "." not in hole.body:
        return None
    if slot.path[-1:] == ("*",) and _JOINS_WITH_COMMAS.search(hole.body):
        return None  # Its author means several items, which quoting would make one.
    are_truths = columns and all(checker.table.types[c] <= {bool, type(None)} for c in columns)
    is_lowered = is_reference(links[0]) and links[1:] in (("lower",), ("string", "lower"))
    if are_truths and is_lowered and ("boolean" in types or not checker.schema.rules_at(slot.path)):
        return links[:1]  # It was to write JSON's `true`, and writes a null as `none`.
    if types & {"number", "integer"}:
        return *links, number_filter(checker.table, columns) or "to_number"
    if "boolean" in types:
        return *links, "to_boolean"
    if "string" in types:
        return _as_text(checker, hole)
    return None if _is_text(checker, links[0], hole.scope) else links


def _of_text(checker: RowChecker, slot: JsonNode) -> tuple[str, ...] | None:
    if not slot.tags:
        text = checker.render.outline.source[slot.start : slot.end]
        return (text,) if re.fullmatch(r'"[^\\]*"|-?[\d.]+|true|false', text) else None
    if not slot.shape or any(not tag.prints for tag in slot.tags):
        return None
    if len(slot.parts) == 1:
        tag = slot.tags[0]
        if _may_be_null(checker, slot.path) and is_reference(tag.body):
            return (tag.body,) if _is_text(checker, tag.body, tag.scope) else (tag.body, "to_text")
        return _as_text(checker, tag)
    try:
        return (f"({' ~ '.join(_piece(checker, part) for part in slot.parts)})",)
    except ValueError:
        return None


def _may_be_null(checker: RowChecker, path: FieldPath) -> bool:
    """A key that is computed may be any of those that the schema declares."""
    keys = checker.schema.keys_at(path[:-1]) if path[-1:] == ("?",) else ()
    paths = [path, *((*path[:-1], key) for key in keys)]
    return any("null" in checker.schema.types_at(each) for each in paths)


def _as_text(checker: RowChecker, tag: Tag) -> tuple[str, ...]:
    links = chain_of(null_safe(checker, tag.body, tag.scope))
    if links[-1] == "tojson":  # Its author put quotes around it as well.
        links = links[:-1]
    if _gives_text(checker, links, tag.scope):
        return links
    return (*links, "string") if "default_value" in links else (*links, "default_value", "string")


def _piece(checker: RowChecker, part: str | Tag) -> str:
    if isinstance(part, str):
        return json.dumps(json.loads(f'"{part}"'), ensure_ascii=False)
    return " | ".join(chain_of(null_safe(checker, part.body, part.scope)))


def _gives_text(checker: RowChecker, links: tuple[str, ...], scope: Scope) -> bool:
    is_text = _is_text(checker, links[0], scope)
    for link in links[1:]:
        keeps_text = link.partition("(")[0].strip() in text_filter_names()
        is_text = bool(_GIVES_TEXT.match(link)) or (is_text and keeps_text)
    return is_text


def _is_text(checker: RowChecker, subject: str, scope: Scope) -> bool:
    if value := scope.names.get(subject):
        return _gives_text(checker, chain_of(value.body), value.scope)
    columns = checker.render.names.columns_in(subject, scope)
    is_plain = is_reference(expanded(subject, scope)) or re.fullmatch(r"\(.* ~ .*\)", subject)
    are_texts = columns and all(checker.table.types[column] == {str} for column in columns)
    return bool(is_plain and are_texts) or string_in(subject) is not None
