"""Finds the tags that write a list's items: loops, and joins that put quotes between them."""

import re
from collections.abc import Iterator

from mendloop_worker.kinds.templates.engine.syntax.outline import JsonNode, Outline
from mendloop_worker.kinds.templates.engine.syntax.tags import Tag, chain_of

_QUOTES = r"""(?:'"\s*,\s*"'|"\\"\s*,\s*\\"")"""
_JOIN_FILTER = re.compile(rf"join\(\s*{_QUOTES}\s*\)")
_JOIN_METHOD = re.compile(rf"{_QUOTES}\.join(?=\()")


def item_loops(outline: Outline) -> Iterator[tuple[Tag, JsonNode]]:
    """Each `for` that writes a list's items, with that list."""
    loops = [tag for tag in outline.tags if tag.keyword == "for"]
    for node in outline.nodes if loops else ():
        for loop in loops if node.shape == "[" and node.children else ():
            is_in_an_item = any(item.start < loop.start < item.end for item in node.children)
            if node.start < loop.start < node.end and not is_in_an_item:
                yield loop, node


def joined_in(slot: JsonNode) -> str | None:
    """The list that is joined, if the slot is an item such as `"{{ tags | join('", "') }}"`."""
    tag = slot.only_tag
    if not (tag and slot.shape == '"' and slot.path[-1:] == ("*",)):
        return None
    if method := _JOIN_METHOD.match(tag.body):
        joined, rest = tag.bracketed(method.end())
        return None if rest else " | ".join(chain_of(joined.body))
    *links, last = chain_of(tag.body)
    return " | ".join(links) if _JOIN_FILTER.fullmatch(last) else None
