"""Reads the columns, constants and operators of each expression, also in a broken template."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from jinja2 import Environment, TemplateSyntaxError, nodes

from mendloop_worker.kinds.templates.engine.syntax.outline import Outline
from mendloop_worker.kinds.templates.engine.syntax.tags import references_in

_KEY = re.compile(r"""(?<![\w-])([\w-]+)["']?\s*:|"([\w-]+)\"""")
"""Also one that has lost a quote or its colon."""
_PLACES_COMMAS = re.compile(r"\bloop\.(first|last)\b")
_POSITIONS = ("index", "index0", "revindex", "revindex0")
_STATEMENT = re.compile(r"(?:if|elif|set\s[\w\s,.]+=)(.*)", re.S)


class Expression(NamedTuple):
    key: str | None
    """The last one before it. None for a condition or an assignment, which may serve any field."""
    text: str
    terms: list[str]


def expressions_in(outline: Outline, columns: Collection[str]) -> Iterator[Expression]:
    key, position = None, 0
    for tag in outline.tags:
        for found in _KEY.finditer(outline.source, position, tag.start):
            key = (found[1] or found[2]).casefold()
        position = tag.end
        if _PLACES_COMMAS.search(tag.body):
            continue
        if tag.prints:
            yield Expression(key, tag.body, _terms_of(tag.body, columns))
        elif tag.keyword and (statement := _STATEMENT.match(tag.body)):
            yield Expression(None, tag.body, _terms_of(statement[1], columns))


def _terms_of(expression: str, columns: Collection[str]) -> list[str]:
    try:
        return list(_terms_in(Environment().parse(f"{{{{ {expression} }}}}"), columns))
    except (TemplateSyntaxError, RecursionError):
        # It may have swallowed the next field, so only its start counts.
        return [steps[0] for steps, _, _ in references_in(expression) if steps[0] in columns][:1]


def _terms_in(node: nodes.Node, columns: Collection[str]) -> Iterator[str]:
    match node:
        case nodes.Filter(node=subject) | nodes.Pair(value=subject):  # A key may be renamed.
            yield from _terms_in(subject, columns) if subject else ()
            return
        case (
            nodes.Getitem(node=nodes.Name(name="row"), arg=nodes.Const(value=name))
            | nodes.Call(
                node=nodes.Getattr(node=nodes.Name(name="row"), attr="get"),
                args=[nodes.Const(value=name)],
            )
        ):
            yield from [name] if name in columns else []  # A misspelt one may be corrected.
            return
        case nodes.BinExpr(operator=term) | nodes.UnaryExpr(operator=term) | nodes.Operand(op=term):
            yield term
        case nodes.Concat(nodes=parts):  # It mends a `+` between a text and a number.
            yield from ["+"] * (len(parts) - 1)
        case nodes.Getattr(attr=term) if term in _POSITIONS:
            yield term
        case nodes.Const(value=value):
            yield str(value)
    for child in node.iter_child_nodes():
        yield from _terms_in(child, columns)
    match node:
        case nodes.Name(name=name) | nodes.Getattr(attr=name) if name in columns:
            yield name
