"""Follows a template's own variables back to what they stand for."""

import re
from dataclasses import replace

from mendloop_worker.kinds.templates.engine.syntax.tags import (
    OUTERMOST,
    Scope,
    Tag,
    chain_of,
    is_reference,
    string_in,
    with_names,
)

ANY_ITEM = '["*"]'
"""Follows a list, and stands for the item that a loop has reached. Jinja cannot run it."""

_ASSIGNMENT = re.compile(r"(\w+)\s*=(?!=)")
_LOOP = re.compile(r"for\s+(.+?)\s+in\s+(.+?)(\s+if\s.*|\s+recursive)?$", re.S)
_DECLARATION = re.compile(r"set\s([\w\s,]+)=|for\s([\w\s()]+,[\w\s,()]+?)\bin\b")
_SLICE = re.compile(r"\[[-\d\s]*:[-\d\s:]*\]$")
_KEEPS_ITEMS = re.compile(r"(sort|(select|reject)(attr)?|list|reverse|unique|default)\b")


def expanded(expression: str, scope: Scope, seen_from: Scope = OUTERMOST) -> str:
    """Write out each variable that does not mean the same in the scope `seen_from`."""

    def meaning(name: str, text: str) -> str:
        variable, rest = (name, "") if text == name else ("row", text.removeprefix("row"))
        value = scope.names.get(variable)
        if value is None or value is seen_from.names.get(variable):
            return text
        meant = expanded(value.body, value.scope, seen_from)
        is_tight = is_reference(meant) or string_in(meant) is not None
        return (meant if is_tight else f"({meant})") + rest

    return with_names(expression, meaning) if scope.names else expression


def defined(expression: Tag) -> Tag:
    """The argument or the value that a lone variable stands for, and else the expression."""
    value = expression.scope.names.get(expression.body)
    return defined(value) if value and is_written(value) else expression


def is_written(value: Tag) -> bool:
    """Whether a variable's value stands in the template, as that of a loop's does not."""
    return value.end > value.start


def assigned(assignments: Tag) -> dict[str, Tag]:
    """The variables of `a = 1, b = 2`."""
    named = ((_ASSIGNMENT.match(each.body), each) for each in assignments.split(","))
    return {name[1]: each.part(name.end()) for name, each in named if name}


def passed(parameters: Tag, arguments: Tag) -> dict[str, Tag]:
    """The variables that a call gives to a macro."""
    names = [each.body.partition("=")[0].strip() for each in parameters.split(",")]
    positional = [each for each in arguments.split(",") if not _ASSIGNMENT.match(each.body)]
    given = dict(zip(names, positional, strict=False)) | assigned(arguments)
    defaults = {name: value.body for name, value in assigned(parameters).items()}
    return {name: given.get(name) or unwritten(defaults.get(name, "none")) for name in names}


def looped(tag: Tag) -> dict[str, Tag]:
    """The variables of a `for`."""
    if not (loop := _LOOP.match(tag.body)):
        return {}
    names, (subject, *filters) = re.findall(r"\w+", loop[1]), chain_of(loop[2])
    is_plain = len(names) == 1 and all(map(_KEEPS_ITEMS.match, filters))
    item = (_SLICE.sub("", subject) if is_plain else f"({loop[2]})") + ANY_ITEM
    return dict.fromkeys(names, replace(unwritten(item), scope=tag.scope))


def declared_by(tag: Tag) -> list[str]:
    """The variables that can be mixed up: of a macro, a `set`, or a loop that has several."""
    if tag.keyword == "macro" and "(" in tag.body:
        parameters, _ = tag.bracketed(tag.body.index("("))
        return [each.body.partition("=")[0].strip() for each in parameters.split(",")]
    found = _DECLARATION.match(tag.body) if tag.keyword else None
    return re.findall(r"\w+", found[1] or found[2]) if found else []


def unwritten(expression: str) -> Tag:
    return Tag("{", 0, 0, expression, 0)
