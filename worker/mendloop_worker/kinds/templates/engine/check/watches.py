"""Watches what each `{{ }}` prints, and records where that would corrupt the JSON.

Such a value is recorded as a fault, and then printed as its author meant. So one pass finds every
fault of a row, and a row with none has the payload that plain Jinja gives.
"""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from json.encoder import encode_basestring
from typing import Any

import orjson
from jinja2 import StrictUndefined, Undefined, UndefinedError
from jinja2 import pass_context as runs_per_row  # Jinja would run it once on a constant.
from jinja2.runtime import Context
from jinja2.utils import htmlsafe_json_dumps

from mendloop_worker.kinds.templates.engine.check import objects
from mendloop_worker.kinds.templates.engine.check.environment import Setup
from mendloop_worker.kinds.templates.engine.check.escaping import Escaping
from mendloop_worker.kinds.templates.engine.check.letters import AS_ITEMS, LOOP_HOLE, MAY_BE_SPELT
from mendloop_worker.kinds.templates.engine.syntax.lists import item_loops, joined_in
from mendloop_worker.kinds.templates.engine.syntax.outline import JsonNode, Outline, Printed
from mendloop_worker.kinds.templates.engine.syntax.tags import Edit, Tag, chain_of
from mendloop_worker.kinds.templates.engine.values import FieldPath, scalar_as_json, text_of

NEEDS_ESCAPING = re.compile(r'["\\\x00-\x1f]')
_GROUPED = re.compile(r"\s*-?[1-9][0-9]{0,2}\.[0-9]{3}\s*")
_HAS_A_COMMA = re.compile(r"\s*-?[0-9][0-9.]*,[0-9][0-9.]*\s*")
_NOT_ONE_VALUE = "is not written as one JSON value"
WATCHES = ("_text", "_bare", "_json")


@dataclass(slots=True)
class RowFault:
    """One thing that is wrong with one row's payload."""

    path: FieldPath
    rule: str
    message: str
    actual: Any = None
    expected: str | None = None
    data: Any = None
    """What the payload does not show: an object's data, a text that is no list, a key's values."""


class Watches:
    """`edits` send each printed value through `_text`, `_bare` or `_json`, with a hole's number.

    A hole in a macro or in an included file serves one field for each route that leads to it. So
    each such call reports when it starts and ends. On an unknown route, no hole is watched.
    """

    def __init__(
        self,
        outline: Outline,
        setup: Setup,
        escaping: Escaping,
        marks_of: Callable[[Tag], Collection[str]],
        reads_codes: Callable[[Tag], bool],
    ) -> None:
        self._marks_of = marks_of
        """The decimal marks by which all of a tag's cells are amounts."""
        self._reads_codes = cache(reads_codes)
        """Whether all of a tag's cells may be spelt out."""
        self.spelt: dict[FieldPath, str] = {}
        """The fields that have spelt out a code so far, each with one."""
        self._tags: list[dict[tuple[int, ...], Tag]] = []
        self._separators: dict[int, re.Pattern[str]] = {}
        """For a hole that writes several strings, what its author puts between them."""
        self._bare_holes: set[int] = set()
        self._joins = {slot.tags[0] for slot in outline.slots if joined_in(slot)}
        self.faults: list[RowFault] = []
        self.edits: list[Edit] = []
        self._route: tuple[int, ...] = ()
        self._paths: list[dict[tuple[int, ...], FieldPath]] = []
        calls = set() if setup.alters_output else set(outline.flow.followed)
        uses: dict[Tag, list[Printed]] = defaultdict(list)
        for each in () if setup.alters_output else outline.printed:
            if each.tag not in calls and not (each.in_string and escaping.is_done_by(each.tag)):
                uses[each.tag].append(each)
        for tag, its_uses in uses.items():
            self._watch(tag, its_uses, setup, escaping)
        self._watch_loops(() if setup.alters_output else item_loops(outline))
        self.edits += map(_reporting, calls)
        self.see_all = (
            not self._bare_holes
            and not self._separators
            and all(tag in uses or tag in calls for tag in outline.tags if tag.prints)
            and outline.flow.is_whole
        )
        """Whether every cell that is printed is sure to be escaped, or to be reported."""

    @property
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {
            **{name: getattr(self, name) for name in (*WATCHES, "_enter", "_leave")},
            objects.AS_TEXT: self._as_text,
            objects.ITEMS_AS_TEXT: self._items_as_text,
            objects.AS_OUTPUT: self._as_output,
            objects.AS_DATA: self._as_data,
            objects.AS_NUMBER: self._as_number,
            AS_ITEMS: self._as_items,
        }

    def start_row(self) -> list[RowFault]:
        self.faults, self._route = [], ()
        return self.faults

    def _watch(self, tag: Tag, uses: list[Printed], setup: Setup, escaping: Escaping) -> None:
        *chain, last = chain_of(tag.body)
        in_string = uses[0].in_string
        if not in_string and last == "tojson" and setup.has_plain_tojson:
            subject, watch = " | ".join(chain), "_json"
        else:
            subject, watch = f"({tag.body})", "_text" if in_string else "_bare"
        if in_string and (separators := escaping.separators.of(uses[0].tag)):
            either = "|".join(map(re.escape, separators))
            self._separators[len(self._paths)] = re.compile(f"({either})")
        if watch == "_bare":
            self._bare_holes.add(len(self._paths))
        self._tags.append({u.tag.scope.route: u.tag for u in uses})
        self.edits.append(tag.replacing_body(f"{subject} | {watch}({len(self._paths)})"))
        self._paths.append({u.tag.scope.route: u.path for u in uses if u.in_string == in_string})

    def _watch_loops(self, loops: Iterable[tuple[Tag, JsonNode]]) -> None:
        lists: dict[Tag, list[JsonNode]] = defaultdict(list)
        for loop, node in loops:
            lists[loop].append(node)
        for loop, uses in lists.items():
            watched = f"set {LOOP_HOLE} = {len(self._paths)} %}}{{% {loop.body}"
            self.edits.append(loop.replacing_body(watched))
            self._tags.append({u.scope.route: replace(loop, scope=u.scope) for u in uses})
            self._paths.append({u.scope.route: u.path for u in uses})

    def _tag(self, hole: int | None) -> Tag | None:
        return None if hole is None else self._tags[hole].get(self._route)

    def _path(self, hole: int | None) -> FieldPath:
        return () if hole is None else self._paths[hole].get(self._route, ())

    @runs_per_row
    def _enter(self, _: Context, call: int) -> str:
        self._route += (call,)
        return ""

    @runs_per_row
    def _leave(self, _: Context, call: int) -> str:
        self._route = self._route[:-1]
        return ""

    def _marks(self, hole: int | None) -> Collection[str]:
        return self._marks_of(tag) if (tag := self._tag(hole)) else ()

    def _groups_thousands(self, value: Any, hole: int | None) -> bool:
        """Whether it is the 1.500 of a column with decimal commas."""
        is_grouped = type(value) is str and _GROUPED.fullmatch(value)
        return bool(is_grouped) and list(self._marks(hole)) == [","]

    def _printed(self, value: Any, path: FieldPath) -> str:
        if value is None:
            self.faults.append(RowFault(path, "null", 'shows a null as "None"', "None"))
            return ""
        try:
            return str(value)
        except UndefinedError as error:
            self.faults.append(RowFault(path, "undefined", f"has no value: {error}"))
            return ""

    def _unless_object(
        self, value: Any, path: FieldPath, write: Callable[[Any], Any] = text_of
    ) -> Any:
        """The value, or for an object a fault and its data, which a repair has to keep."""
        if not objects.is_object(value):
            return value
        data = objects.data_in(value)
        self.faults.append(object_fault(path, value, data))
        return write(data)

    @runs_per_row
    def _as_text(self, _: Context, value: Any, hole: int | None) -> Any:
        if type(value) is str:
            return value
        # This JSON has no apostrophe for the author's `replace` to spoil.
        write = htmlsafe_json_dumps if hole in self._bare_holes else text_of
        return self._unless_object(value, self._path(hole), lambda data: str(write(data)))

    @runs_per_row
    def _items_as_text(self, _: Context, value: Any, hole: int | None, in_pairs: bool) -> Any:
        if isinstance(value, Iterator):
            value = list(value)
        if isinstance(value, str) or not isinstance(value, Iterable):
            return self._unless_object(value, self._path(hole))
        for item in objects.printed_items(value) if in_pairs else value:
            if type(item) is not str and objects.is_object(item):
                data = objects.data_in(value)
                self.faults.append(object_fault(self._path(hole), item, data))
                return text_of(data) if in_pairs else list(map(text_of, data))
        return value

    @runs_per_row
    def _as_output(self, _: Context, value: Any, hole: int | None) -> Any:
        # A list of numbers reads the same in JSON.
        if type(value) is str or (isinstance(value, list | dict) and is_json(str(value))):
            return value
        return self._unless_object(value, self._path(hole))

    @runs_per_row
    def _as_data(self, _: Context, value: Any, hole: int | None) -> Any:
        return self._unless_object(value, self._path(hole)) if callable(value) else value

    @runs_per_row
    def _as_number(self, context: Context, value: Any, hole: int | None) -> Any:
        if objects.reads_as_zero(value) or self._groups_thousands(value, hole):
            self.faults.append(RowFault(self._path(hole), "zero", objects.MISREAD, value))
        return self._as_data(context, value, hole)

    @runs_per_row
    def _as_items(self, _: Context, value: Any, hole: int | None, is_printed: bool) -> Any:
        is_empty = is_printed and isinstance(value, str | list | dict) and not value
        if is_empty and self._tag(hole) in self._joins:
            self.faults.append(RowFault(self._path(hole), "empty", "is made of no item", ""))
        if is_printed and hole in self._bare_holes and isinstance(value, list):
            return [self._unless_split(item, self._path(hole)) for item in value]
        if not isinstance(value, str) or len(value) < 2:
            return value
        tag = self._tag(hole)
        if MAY_BE_SPELT.fullmatch(value) and (not tag or self._reads_codes(tag)):
            self.spelt.setdefault(self._path(hole), value)
            return value
        said = "takes a text for a list, and so goes through it letter by letter"
        self.faults.append(RowFault(self._path(hole), "letters", said, value, data=value))
        return [value]

    def _unless_split(self, item: Any, path: FieldPath) -> Any:
        if not (isinstance(item, str) and _HAS_A_COMMA.fullmatch(item)):
            return item
        self.faults.append(RowFault(path, "json", _NOT_ONE_VALUE, item))
        return json.dumps(item)

    @runs_per_row
    def _text(self, context: Context, value: Any, hole: int) -> Any:
        if type(value) is str and not NEEDS_ESCAPING.search(value):
            return value
        if (path := self._paths[hole].get(self._route)) is None:
            return self._as_output(context, value, None)
        text = self._printed(self._unless_object(value, path), path)
        pieces = self._separators[hole].split(text) if hole in self._separators else [text]
        pieces[::2] = [self._escaped(piece, path) for piece in pieces[::2]]
        return "".join(pieces)

    def _escaped(self, text: str, path: FieldPath) -> str:
        if not NEEDS_ESCAPING.search(text):
            return text
        self.faults.append(RowFault(path, "quoting", "is written unescaped", text))
        return encode_basestring(text)[1:-1]

    @runs_per_row
    def _bare(self, context: Context, value: Any, hole: int) -> Any:
        if (path := self._paths[hole].get(self._route)) is None:
            return self._as_output(context, value, None)
        if type(value) is not str and _has_no_json(value):
            return self._unless_object(value, path, json.dumps)
        text = self._printed(value, path)
        # In a list, a hole may stand for several items or for none, but 52,52 is one amount.
        may_be_several = path[-1:] == ("*",) and not ("," in text and self._marks(hole))
        is_whole = is_json(text) or (may_be_several and is_json(f"[{text}]"))
        is_a_comma = path[-1:] == ("*",) and text.strip() == ","  # From a variable of the author's.
        if is_a_comma or (is_whole and not self._groups_thousands(value, hole)):
            return text
        if value is not None and not isinstance(value, Undefined):
            self.faults.append(RowFault(path, "json", _NOT_ONE_VALUE, text))
        return json.dumps(value if isinstance(value, bool | list | dict) else text, default=str)

    @runs_per_row
    def _json(self, _: Context, value: Any, hole: int) -> str:
        if self._route not in self._paths[hole]:
            return htmlsafe_json_dumps(value, sort_keys=True)
        if type(value) is str:
            return encode_basestring(value)
        if type(value) in (int, float, bool):
            return scalar_as_json(value)
        if type(value) is list and set(map(type, value)) == {str}:
            return f"[{','.join(map(encode_basestring, value))}]"
        try:
            return htmlsafe_json_dumps(value, sort_keys=True)
        except TypeError:
            return htmlsafe_json_dumps(self._as_json(value, self._path(hole)), sort_keys=True)

    def _as_json(self, value: Any, path: FieldPath) -> Any:
        """Report each part that JSON cannot hold, and put some text in its place."""
        if isinstance(value, StrictUndefined):
            return self._printed(value, path)
        if isinstance(value, dict):
            return {key: self._as_json(item, (*path, key)) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._as_json(item, (*path, "*")) for item in value]
        return self._unless_object(value, path, lambda data: data)


def _reporting(call: Tag) -> Edit:
    """The edit that puts reports around a call. They are tags of its kind, to keep its spacing."""
    enter, leave = (f"{call.start} | {report}" for report in ("_enter", "_leave"))
    if call.prints:
        return call.replacing_body(f"{enter} }}}}{{{{ {call.body} }}}}{{{{ {leave}")
    return call.replacing_body(f"set _call = {enter} %}}{{% {call.body} %}}{{% set _call = {leave}")


def _has_no_json(value: Any) -> bool:
    return objects.is_object(value) and not isinstance(value, list | dict | tuple)


def object_fault(path: FieldPath, value: Any, data: Any = None) -> RowFault:
    what = f"a Python {objects.describe_object(value)}"
    expected = "a value, not a Python object"
    return RowFault(path, "render", f"shows {what} as text", what, expected, data)


def is_json(text: str) -> bool:
    try:
        orjson.loads(text)
    except orjson.JSONDecodeError:
        return False
    return True
