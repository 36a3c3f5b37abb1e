"""Finds the `if` and `for` statements around a place in a template."""

from bisect import bisect_right
from functools import lru_cache
from typing import NamedTuple

from mendloop_worker.kinds.templates.engine.syntax.outline import Outline
from mendloop_worker.kinds.templates.engine.syntax.tags import Tag

Branch = tuple[Tag, ...]
"""The tag that opens a statement, and each `elif` or `else` of it up to the place."""


class Span(NamedTuple):
    start: int
    end: int


def branches_around(outline: Outline, offset: int) -> list[Branch]:
    """The outermost first."""
    ends, open_after = _open_after_each_tag(outline)
    return list(open_after[bisect_right(ends, offset)])


@lru_cache(maxsize=4)
def _open_after_each_tag(outline: Outline) -> tuple[list[int], list[tuple[Branch, ...]]]:
    """Where each tag ends, and what is open before the first and after each."""
    around: tuple[Branch, ...] = ()
    found = [around]
    for tag in outline.tags:
        if tag.keyword in ("if", "for"):
            around += ((tag,),)
        elif tag.keyword in ("elif", "else") and around:
            around = (*around[:-1], (*around[-1], tag))
        elif tag.keyword in ("endif", "endfor"):
            around = around[:-1]
        found.append(around)
    return [tag.end for tag in outline.tags], found


def condition_of(branches: list[Branch]) -> str | None:
    """The Jinja that says whether all of these are taken. None if one is a loop."""
    if any(branch[0].keyword == "for" for branch in branches):
        return None
    tests = []
    for *before, taken in branches:
        tests += [f"not ({_test(tag)})" for tag in before]
        tests += [_test(taken)] if taken.keyword != "else" else []
    return " and ".join(f"({test})" if len(tests) > 1 else test for test in tests)


def whole_statements(outline: Outline, span: Span) -> Span:
    """Widen a span until it closes each statement that it opens."""
    depth = len(branches_around(outline, span.start))
    ends = (span.end, *(tag.end for tag in outline.tags if tag.start >= span.end))
    closed = (end for end in ends if len(branches_around(outline, end)) <= depth)
    return Span(span.start, next(closed, span.end))


def _test(tag: Tag) -> str:
    return tag.body.removeprefix(tag.keyword).strip()
