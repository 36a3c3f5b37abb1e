"""Compares two templates by their text, where the author's gives no payload to compare with.

A repair may add to an expression, and change its filters. What it loses of the columns, constants
and operators, or of their order, may be the author's meaning.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from jinja2 import Environment, TemplateSyntaxError, nodes

from mendloop_worker.kinds.templates.engine.guards.comparison import TemplateComparison
from mendloop_worker.kinds.templates.engine.syntax.outline import Outline
from mendloop_worker.kinds.templates.engine.syntax.tags import Tag, references_in, tags_of
from mendloop_worker.kinds.templates.engine.values import FieldPath, any_index

_KEY = re.compile(r"""([\w-]+)["']?\s*:|"([\w-]+)\"""")
"""Also one that has lost a quote or its colon."""
_STATEMENT = re.compile(r"(?:if|elif|set\s[\w\s,.]+=)(.*)", re.S)


class _Expression(NamedTuple):
    key: str | None
    """The last one before it. None for a condition or an assignment, which may serve any field."""
    text: str
    terms: list[str]


def lost_expressions(both: TemplateComparison) -> Iterator[tuple[str, FieldPath | None]]:
    """Each expression of the author's that the proposal does not keep, and its field if known."""
    table, outline = both.proposal.table, both.proposal.render.outline
    nested = (name for column in table.columns for name in table.columns_within(column))
    columns = {*table.columns, *map(table.key_of, nested)}
    new = list(_expressions_in(outline.source, columns))
    by_key: dict[str | None, list[str]] = defaultdict(list)
    for each in new:
        by_key[each.key] += each.terms
    left = {key: iter(terms) for key, terms in by_key.items() if key}
    for key, text, terms in _expressions_in(both.original, columns):
        places = [left[key]] if key in left else [iter(each.terms) for each in new]
        if terms and not any(all(term in place for term in terms) for place in places):
            paths = (any_index(each.path) for each in outline.printed if key in each.path[-2:])
            yield text, next(paths, None)


def has_the_same_logic(both: TemplateComparison) -> bool:
    """Whether an expression that the proposal leaves alone also reads the same variables."""

    def statements(tags: Sequence[Tag]) -> list[str]:
        return [tag.body for tag in tags if tag.keyword and not tag.keyword.startswith("end")]

    return statements(list(tags_of(both.original))) == statements(both.proposal.render.outline.tags)


def lost_constants(both: TemplateComparison) -> Iterator[FieldPath]:
    """The fields with a fixed value, of which the proposal has neither the key nor the value."""
    source = both.proposal.render.outline.source
    for slot in Outline(both.original).slots:
        value = both.original[slot.start : slot.end]
        if slot.path and not (slot.tags or value in source or f'"{slot.path[-1]}"' in source):
            yield slot.path


def _expressions_in(source: str, columns: Collection[str]) -> Iterator[_Expression]:
    key, position = None, 0
    for tag in tags_of(source):
        for found in _KEY.finditer(source, position, tag.start):
            key = found[1] or found[2]
        position = tag.end
        if tag.prints:
            yield _Expression(key, tag.body, _terms_of(tag.body, columns))
        elif tag.keyword and (statement := _STATEMENT.match(tag.body)):
            yield _Expression(None, tag.body, _terms_of(statement[1], columns))


def _terms_of(expression: str, columns: Collection[str]) -> list[str]:
    try:
        return list(_terms_in(Environment().parse(f"{{{{ {expression} }}}}"), columns))
    except TemplateSyntaxError:  # It may have swallowed the next field, so only its start counts.
        return [steps[0] for steps, _, _ in references_in(expression) if steps[0] in columns][:1]


def _terms_in(node: nodes.Node, columns: Collection[str]) -> Iterator[str]:
    match node:
        case nodes.Filter(node=subject) | nodes.Pair(value=subject):  # A key may be renamed.
            yield from _terms_in(subject, columns) if subject else ()
            return
        case nodes.Getitem(node=nodes.Name(name="row"), arg=nodes.Const(value=name)):
            yield from [name] if name in columns else []  # A misspelt one may be corrected.
            return
        case nodes.BinExpr(operator=term) | nodes.UnaryExpr(operator=term) | nodes.Operand(op=term):
            yield term
        case nodes.Const(value=value):
            yield str(value)
    for child in node.iter_child_nodes():
        yield from _terms_in(child, columns)
    match node:
        case nodes.Name(name=name) | nodes.Getattr(attr=name) if name in columns:
            yield name
