"""Makes up cells that may take a template where the real rows do not.

They are its own constants and their neighbours, blanks, and values for the keys that no row has.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import cycle, islice
from typing import Any, NamedTuple

from jinja2 import nodes

from mendloop_core.text import counted
from mendloop_worker.kinds.templates.engine.check.nesting import Steps, steps_in, values_at
from mendloop_worker.kinds.templates.engine.check.render import Renderer
from mendloop_worker.kinds.templates.engine.check.tracing import altered
from mendloop_worker.kinds.templates.engine.check.watches import NEEDS_ESCAPING
from mendloop_worker.kinds.templates.engine.values import (
    Cells,
    dotted,
    is_blank,
    is_number,
    shown,
    text_of,
    words,
)

_UNKNOWN = "Xq-7 zy"
"""A text that is in no table, and that a change of case, spacing or punctuation alters."""
_PLAIN_NUMBER = re.compile(r"-?\d{1,9}(\.\d+)?")
_MAY_BE_A_CODE = re.compile(r"\d{4,}")
_YEAR = re.compile(r"\b20\d\d\b")
_LONG = f"{_UNKNOWN} " * 40 + "end"
_FIRST_FILLER = 101
_LARGEST_NUMBER = 1e15
_KEPT_ITEMS = 10
_MOST_ITEMS = 50
_MOST_EACH = 200


class Missing:
    """Takes the place of a value, to leave its key out."""


class Cell(NamedTuple):
    """A value for one place of a row. Within a list, it is for the first item."""

    steps: Steps
    value: Any
    weight: int = 1
    """How often it is mixed with others. A constant that stands beside its key has the most."""

    def describe(self) -> str:
        if self.value is Missing or self.value == _LONG:
            value = "missing" if self.value is Missing else "a long text"
        elif isinstance(self.value, list) and any(isinstance(item, dict) for item in self.value):
            value = f"a list of {counted(len(self.value), 'item')}"
        else:
            value = shown(self.value)
        return f"{dotted(tuple(0 if step == '*' else step for step in self.steps))} is {value}"


class MadeUpRows:
    def __init__(
        self, renderers: Sequence[Renderer], rows: list[Cells], is_a_mistake: Callable[[str], bool]
    ) -> None:
        """A key that no row has is made up, unless it `is_a_mistake`."""
        self._rows, self._is_grid = rows, renderers[0].table.is_grid
        self._known = cache(self._values_at)
        read = [at for each in renderers for at in each.names.places_read()]
        columns = {at[0] for at in read}
        had = [at for cells in rows for at in steps_in(cells, ()) if at and at[0] in columns]
        keys = {key for at in had for key in at}
        read = [at for at in read if not any(map(is_a_mistake, set(at) - keys))]
        read = [at for at in read if not self._is_in_a_text(at)]
        self._read = list(dict.fromkeys(_ways_to(read)))
        places = dict.fromkeys([*self._read, *_ways_to(had)])
        self._places = {at: number for number, at in enumerate(places, _FIRST_FILLER)}
        self._within: dict[Steps, list[str]] = defaultdict(list)
        for at in self._places:
            self._within[at[:-1]].append(at[-1])
        trees = [tree for each in renderers for tree in each.trees]
        constants = [each.value for tree in trees for each in tree.find_all(nodes.Const)]
        self._texts = _with_words(filter(_may_be_a_cell(trees), constants))
        numbers = (c for c in constants if is_number(c) and abs(c) < _LARGEST_NUMBER)
        self._numbers = _with_words(numbers)
        tags = (tag for each in renderers for tag in each.outline.tags)
        self._lines = [set(words(line)) for tag in tags for line in tag.body.splitlines()]

    def cells(self) -> Iterator[Cell]:
        """Those that are likeliest to take another branch come first."""
        for at in self._read:
            likely = islice(self._constants(at, is_likely=True), _MOST_EACH)
            yield from (Cell(at, value, weight=4) for value in likely)
        for at in self._places:
            yield from (Cell(at, value) for value in self._edges(at, self._known(at)))
        for at in self._read:
            if any(isinstance(each, str) and not _is_figure(each) for each in self._known(at)):
                yield Cell(at, _LONG, weight=0)
        for at in self._read:
            yield from (Cell(at, v, weight=0) for v in self._constants(at, is_likely=False))

    def with_cells(self, row: Cells, cells: Sequence[Cell]) -> Cells:
        for cell in cells:
            row = self._put(row, cell, 0)
        return row

    def _put(self, holder: Any, cell: Cell, depth: int) -> Any:
        if depth == len(cell.steps):
            return cell.value
        step = cell.steps[depth]
        if not (holder and isinstance(holder, list if step == "*" else dict)):
            holder = self._filled(cell.steps[:depth])
        if isinstance(holder, list):
            return [self._put(holder[0], cell, depth + 1), *holder[1:]]
        members = holder | {step: self._put(holder.get(step), cell, depth + 1)}
        return {key: value for key, value in members.items() if value is not Missing}

    def _filled(self, at: Steps) -> Any:
        """With all that the templates read there. No two places get the same value."""
        if not (keys := self._within.get(at)):
            return str(self._places[at]) if self._is_grid else self._places[at]
        if "*" in keys:
            return [self._filled((*at, "*"))]
        return {key: self._filled((*at, key)) for key in keys}

    def _is_in_a_text(self, at: Steps) -> bool:
        """`"late" in subject` looks like the read of a key."""
        above = (value for n in range(1, len(at)) for value in self._known(at[:n]))
        return len(at) > 1 and (self._is_grid or any(isinstance(each, str) for each in above))

    def _values_at(self, at: Steps) -> list[Any]:
        return [v for cells in self._rows for v in values_at(cells, at) if not is_blank(v)]

    def _edges(self, at: Steps, known: list[Any]) -> Iterator[Any]:
        if at[-1] == "*":
            return
        yield from [""] if self._is_grid else [None, Missing]
        if not known:
            yield self._filled(at)
            if at not in self._within:
                yield from [_UNKNOWN] if self._is_grid else [_UNKNOWN, "", 0, True, False]
            return
        value = max(known, key=lambda each: len(text_of(each)))
        if isinstance(value, list):
            yield from [[], value, [*value, *reversed(value)], [*value, *altered(value)]]
        elif isinstance(value, bool):
            yield from [True, False]
        elif _is_figure(value):
            figures = [0, self._places[at], *([2.3456] if "." in str(value) else [])]
            figures += [] if isinstance(value, str) and _MAY_BE_A_CODE.fullmatch(value) else [-37]
            yield from map(str, figures) if isinstance(value, str) else figures
        elif isinstance(value, str):
            yield from ["", _UNKNOWN, _YEAR.sub(lambda found: str(int(found[0]) + 4), value)]
        if not isinstance(value, list):
            yield from {repr(each): each for each in known}.values()

    def _constants(self, at: Steps, *, is_likely: bool) -> Iterator[Any]:
        """Those that fit what the rows have there. A number brings its neighbours."""
        known, key = self._known(at), words(at[-1])
        beside = set().union(*(line for line in self._lines if not line.isdisjoint(key)))
        texts, numbers = (
            [constant for constant, its_words in each.items() if (its_words <= beside) == is_likely]
            for each in (self._texts, self._numbers)
        )
        if known and isinstance(items := known[0], list):
            sizes = (n + more for n in numbers if n in range(2, _MOST_ITEMS) for more in (0, 1))
            yield from (list(islice(cycle(items), int(size))) for size in sizes)
            yield from ([text, *items] for text in texts if isinstance(items[0], str))
        elif at not in self._within:
            is_text = self._is_grid or any(isinstance(each, str) for each in known)
            are_figures = all(map(_is_figure, known))
            if not known or (is_text and (is_likely or not are_figures)):
                yield from texts
            if is_text and is_likely and not (known and are_figures):
                yield from _near_texts(texts, beside)
            near = _near_numbers(numbers if are_figures else [], has_decimals="." in text_of(known))
            yield from map(str, near) if is_text else near


def shortened(value: Any) -> Any:
    """With only the first items of each list, since the row is rendered many times."""
    if isinstance(value, dict):
        return {key: shortened(item) for key, item in value.items()}
    return list(map(shortened, value[:_KEPT_ITEMS])) if isinstance(value, list) else value


def _with_words(constants: Iterable[Any]) -> dict[Any, set[str]]:
    return {constant: set(words(constant)) for constant in dict.fromkeys(constants)}


def _may_be_a_cell(trees: list[nodes.Template]) -> Callable[[Any], bool]:
    """Punctuation may only if it is compared with something. `null` would be printed as JSON's."""
    tests = (test for tree in trees for test in tree.find_all(nodes.Compare))
    compared = {str(each.value) for test in tests for each in test.find_all(nodes.Const)}

    def may_be(text: Any) -> bool:
        is_plain = isinstance(text, str) and text != "null" and not NEEDS_ESCAPING.search(text)
        return is_plain and not is_blank(text) and (bool(words(text)) or text in compared)

    return may_be


def _near_texts(texts: list[str], code: set[str]) -> Iterator[str]:
    """For the words of `code` that look at a part of a text, or that ignore its case."""
    for text in texts:
        if code & {"in", "startswith", "endswith"}:
            yield from [f"{text}x", f"x{text}"]
        if code & {"lower", "upper", "casefold"}:
            yield text.swapcase()


def _near_numbers(numbers: list[float], *, has_decimals: bool) -> Iterator[float]:
    for number in numbers:
        if has_decimals:
            yield from (round(number + step, 9) for step in (-1, 0, 0.5, 1))
        else:
            yield from (round(number) + step for step in (-1, 0, 1))


def _ways_to(places: list[Steps]) -> Iterator[Steps]:
    """These and all that hold them. A row is no list, so a column named `*` is left out."""
    return (at[: n + 1] for at in places if at[0] != "*" for n in range(len(at)))


def is_nonsense(value: Any) -> bool:
    """Whether it holds a text that was made up to mean nothing."""
    return _UNKNOWN.casefold() in text_of(value).casefold()


def _is_figure(value: Any) -> bool:
    return is_number(value) or (isinstance(value, str) and bool(_PLAIN_NUMBER.fullmatch(value)))
