"""Reads what each expression and each value is made of, also in a broken template."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from jinja2 import Environment, TemplateSyntaxError, nodes
from jinja2.filters import FILTERS as JINJA_FILTERS

from mendloop_worker.kinds.templates.engine.syntax.outline import JsonNode, Outline
from mendloop_worker.kinds.templates.engine.syntax.tags import Tag, references_in
from mendloop_worker.kinds.templates.engine.syntax.variables import declared_by, expanded

_KEY = re.compile(r"""(?<![\w-])([\w-]+)["']?\s*:|"([\w-]+)\"""")
"""Also one that has lost a quote or its colon."""
_PLACES_COMMAS = re.compile(r"\W*if\s+(not\s+)?loop\.(first|last)(\s+else)?\W*")
_BEFORE_A_KEY = re.compile(r'[^{]*?(?="[^"]*"\s*:)')
_STRING_OR_NOT = re.compile(r""""([^"]*)"|'([^']*)'|([^"']+)""")
_STRAIGHT = str.maketrans("“”\u2018\u2019", "\"\"''")
_NUMBER_OR_WORD = re.compile(r"\d+\.\d+|[^\W_]+")
_ONLY_A_COMMA = re.compile(r"\s*,?\s*\{%")
_STATEMENT = re.compile(r"(?:if|elif|set\s[\w\s,.]+=|for\s[\w\s,()]+?\bin\b)(.*)", re.S)
_LOOKS_FOR = re.compile(r"""(\b(?:r?split|replace)\(\s*)(?:'[^'\\]*'|"(?:[^"\\]|\\.)*")""")
_OPERATOR = re.compile(r"[<>=!&|]+")
_MISSPELT = {"=": "==", "===": "==", "=>": ">=", "=<": "<=", "<>": "!=", "!==": "!="}
_MISSPELT |= {"&&": " and ", "||": " or ", "!": " not "}
_OF_FORM = {"tojson", "e", "escape", "forceescape", "safe", "string", "int", "float", "list"}
_OF_FORM |= {"trim", "strip", "truncate"}
"""Filters and methods that only make a value fit, which a repair may do in another way."""
_DEFAULTS = ("default", "d", "default_value")
_FILLS_BLANKS = "∅"
"""The term for a default that stands in for a blank, and not only for an undefined name."""
_ROW = nodes.Name("row", "load")
_BLANKS = (nodes.Const(None), nodes.Const(""))
_LAYOUT = re.compile(r"(?<!\s)\s*\n\s*|\\[^u]|['“”{}\0]")
_WORD_OR_SIGN = re.compile(r"\w+|.")


class Expression(NamedTuple):
    key: str | None
    """The last one before it. None for a statement, which may serve any field."""
    tag: Tag
    terms: list[str]
    """Its columns, variables, constants and operators, and Jinja's filters that rework a value."""


def expressions_in(outline: Outline, columns: Collection[str]) -> Iterator[Expression]:
    key, position = None, 0
    names = {*columns, *(name for tag in outline.tags for name in declared_by(tag))}
    for tag in outline.tags:
        for found in _KEY.finditer(outline.source, position, tag.start):
            key = (found[1] or found[2]).casefold()
        position = tag.end
        terms = [*declared_by(tag), *terms_of(tag, names)]
        loops_over_no_column = tag.keyword == "for" and names.isdisjoint(terms)
        if not (loops_over_no_column or places_commas(tag, outline)):
            yield Expression(key if tag.prints else None, tag, terms)


def places_commas(tag: Tag, outline: Outline) -> bool:
    holds_no_data = tag.prints or _ONLY_A_COMMA.match(outline.source, tag.end)
    return bool(holds_no_data and _PLACES_COMMAS.fullmatch(_respelt(tag.body)))


def meant_by(tag: Tag) -> str:
    """A statement, the same before and after its spelling or its layout is mended."""
    return " ".join(_respelt(tag.statement).split())


def _respelt(jinja: str) -> str:
    """With Jinja's spelling for the operators of other languages."""
    return _OPERATOR.sub(lambda found: _MISSPELT.get(found[0], found[0]), jinja)


def fixed_text_of(slot: JsonNode) -> list[str]:
    """The words and signs that stand beside a value's tags."""
    text = "".join(part if isinstance(part, str) else "\0" for part in slot.parts)
    if not slot.shape and text in ("None", "null"):
        return ["null"]
    # A string that lacks its closing quote has swallowed what ends the field.
    return words_and_signs(text.lstrip().rstrip(",;}] \t\r\n"))


def all_text_of(slot: JsonNode, columns: Collection[str]) -> Iterator[str]:
    """Its words and signs, also those that have moved into a tag."""
    for part in slot.parts:
        for text in [part] if isinstance(part, str) else terms_of(part, columns):
            yield from words_and_signs(text)


def words_and_signs(text: str) -> list[str]:
    return _WORD_OR_SIGN.findall(_LAYOUT.sub("\n", text).casefold())


def terms_of(tag: Tag, columns: Collection[str]) -> list[str]:
    expression = _expression_of(tag)
    with suppress(RecursionError):
        if tree := _parsed(expression):
            return list(_terms_in(tree, columns))
    # It may have swallowed the next field, so only its start counts.
    return [steps[0] for steps, _, _ in references_in(expression) if steps[0] in columns][:1]


def strings_in(tag: Tag) -> list[str]:
    """The strings that its expression may print, itself or through a variable."""
    expression = _LOOKS_FOR.sub(r"\1none", expanded(_expression_of(tag), tag.scope))
    tree = _parsed(expression) if "'" in expression or '"' in expression else None
    values = (constant.value for constant in tree.find_all(nodes.Const)) if tree else ()
    return [value for value in values if isinstance(value, str)]


def unparsed_part(tag: Tag) -> str:
    """Its expression if that does not parse, up to a next field that it has swallowed."""
    expression = _expression_of(tag)
    before_next = _BEFORE_A_KEY.match(expression)
    return "" if _parsed(expression) else before_next[0] if before_next else expression


def pieces_of(jinja: str) -> list[str]:
    """Its words and numbers, and those of its strings that have neither."""
    found: list[str] = []
    for double, single, bare in _STRING_OR_NOT.findall(jinja.translate(_STRAIGHT)):
        text = double + single + bare.casefold()
        found += _NUMBER_OR_WORD.findall(text) or filter(None, [double, single])
    return found


def _expression_of(tag: Tag) -> str:
    statement = _STATEMENT.match(tag.statement) if tag.keyword else None
    return statement[1] if statement else tag.body if tag.prints else ""


@lru_cache(maxsize=4096)
def _parsed(expression: str) -> nodes.Node | None:
    for text in (expression, _respelt(expression)):
        with suppress(TemplateSyntaxError, RecursionError):
            return Environment().parse(f"{{{{ {text} }}}}")
    return None


def _terms_in(node: nodes.Node, columns: Collection[str]) -> Iterator[str]:
    match node:
        case nodes.Pair(value=subject):  # A key may be renamed.
            yield from _terms_in(subject, columns)
        case nodes.Or(left=subject, right=other):
            yield from ["or", *_terms_in(subject, columns), *_terms_in(other, columns)]
            yield _FILLS_BLANKS
        case nodes.Not(node=nodes.Test(node=subject, name="none")):
            yield from [*_terms_in(subject, columns), "is not none"]
        case nodes.Filter(node=subject, name=name):
            yield from _terms_in(subject, columns) if subject else ()
            if name in JINJA_FILTERS or name in _DEFAULTS:
                yield from _terms_of_call(name, node, columns)
        case nodes.Call(node=nodes.Getattr(node=subject, attr=name)) if hasattr(str, name):
            yield from _terms_in(subject, columns)
            yield from _terms_of_call(name, node, columns)
        case nodes.Call(node=nodes.Getattr(node=subject, attr="get"), args=[key, *default]):
            yield from _terms_in(nodes.Getitem(subject, key, "load"), columns)
            if default and default[0] not in _BLANKS:
                yield from _terms_in(default[0], columns)
        case (
            nodes.Getattr(node=subject, attr=name)
            | nodes.Getitem(node=subject, arg=nodes.Const(value=name))
        ) if name in columns or subject == _ROW:
            if subject != _ROW:  # `line.site` is not the column `site`.
                yield from [*_terms_in(subject, columns), "."]
            yield from [name] if name in columns else []  # A misspelt one may be corrected.
        case _:
            yield from _own_terms(node, columns)
            for child in node.iter_child_nodes():
                yield from _terms_in(child, columns)


def _own_terms(node: nodes.Node, columns: Collection[str]) -> Iterator[str]:
    match node:
        case nodes.BinExpr(operator=term) | nodes.UnaryExpr(operator=term) | nodes.Operand(op=term):
            yield term
        case nodes.Concat(nodes=parts):  # It mends a `+` between a text and a number.
            yield from ["+"] * (len(parts) - 1)
        case nodes.Getattr(node=nodes.Name(name="loop"), attr=term):
            yield term
        case nodes.CondExpr(test=test):  # Else a `not` would pass for an addition.
            yield "if not" if _is_negated(test) else "if"
        case nodes.Test(name=name) if name != "defined":
            yield f"is {name}"
        case nodes.Name(name=name) if name in columns:
            yield name
        case nodes.Const(value=value):  # A cell that is "2" is not 2.
            yield f"'{value}" if isinstance(value, str) else str(value)


def _is_negated(test: nodes.Node) -> bool:
    return isinstance(test, nodes.Not) and getattr(test.node, "name", "") != "none"


def _terms_of_call(
    name: str, call: nodes.Filter | nodes.Call, columns: Collection[str]
) -> Iterator[str]:
    arguments = [*call.args, *(keyword.value for keyword in call.kwargs)]
    constants = [each.value for each in arguments if isinstance(each, nodes.Const)]
    escapes = name == "replace" and any(str(each).startswith("\\") for each in constants[1:])
    fills_blanks = False
    if name in _DEFAULTS:
        fills_blanks = name == "default_value" or nodes.Const(True) in arguments[1:]
        arguments = [each for each in arguments[:1] if each not in _BLANKS]
    elif name in ("strip", "trim") and arguments:  # It takes off more than spaces.
        yield "trim"
    elif name in _OF_FORM or escapes:
        return
    else:
        yield name
    for argument in arguments:
        yield from _terms_in(argument, columns)
    yield from [_FILLS_BLANKS] if fills_blanks and arguments else []
