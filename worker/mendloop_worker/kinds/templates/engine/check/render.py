"""Renders a template for a row, and records where the output corrupts a cell.

A `{{ }}` that would corrupt the JSON is recorded as a fault, and then printed as its author meant.
So one pass finds every fault of a row, and a row with none has the payload that plain Jinja gives,
except that `row.items` reads a column of that name where plain Jinja would print a method.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import wraps
from json.encoder import encode_basestring
from typing import Any, NamedTuple

import orjson
from jinja2 import StrictUndefined, Template, TemplateSyntaxError, Undefined, UndefinedError, nodes
from jinja2 import pass_context as runs_per_row  # Jinja would run it once on a constant.
from jinja2.exceptions import SecurityError
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedEnvironment
from jinja2.utils import htmlsafe_json_dumps

from mendloop_worker.kinds.templates.engine.check import objects
from mendloop_worker.kinds.templates.engine.check.names import TemplateNames
from mendloop_worker.kinds.templates.engine.check.other_formats import other_format
from mendloop_worker.kinds.templates.engine.check.table import Table
from mendloop_worker.kinds.templates.engine.limits import (
    MAX_PAYLOAD_CHARACTERS,
    RENDERINGS,
    Runaway,
)
from mendloop_worker.kinds.templates.engine.registry import FILTER_FAILURES, plugin_filters
from mendloop_worker.kinds.templates.engine.syntax.outline import Outline
from mendloop_worker.kinds.templates.engine.syntax.tags import Edit, chain_of, edited
from mendloop_worker.kinds.templates.engine.values import (
    Cells,
    FieldPath,
    any_index,
    leaves,
    text_of,
)
from mendloop_worker.kinds.templates.installed import installed

_SPECIAL = re.compile(r'["\\\x00-\x1f]')
_TRAILING_COMMA = re.compile(r'("(?:[^"\\]|\\.)*")|,(?=\s*[}\]])')
_LONG_NUMBER = re.compile(r"\d{17}")


class RowFault(NamedTuple):
    """One thing that is wrong with one row's payload."""

    path: FieldPath
    rule: str
    message: str
    actual: Any = None
    expected: str | None = None


class FilterCall(NamedTuple):
    name: str
    value: Any
    result: Any


class NoPayload:
    """Takes the place of the payload when a row cannot be rendered or parsed."""


class Renderer:
    """Raises `TemplateSyntaxError` for a template that does not compile."""

    def __init__(self, source: str, table: Table) -> None:
        RENDERINGS.count += 1
        environment = _environment()
        self.plugin_calls: list[FilterCall] = []
        """The calls to plugins' filters in the latest row, in order."""
        for name, function in plugin_filters().items():
            environment.filters[name] = self._recording(name, function)
        self.tree = environment.parse(source)
        for used in self.tree.find_all(nodes.Filter):
            if used.name not in environment.filters:
                raise TemplateSyntaxError(f"no filter is named {used.name!r}", used.lineno)
        self.outline = Outline(source)
        globals_, environment.globals = environment.globals, {}
        self.names = TemplateNames(source, table, environment, globals_)
        self._paths: list[FieldPath] = []
        self._faults: list[RowFault] = []
        watched, has_bare = self._watches()
        repeated = Counter(node.path for node in self.outline.nodes if node.path[-1:] != ("*",))
        printing = sum(tag.prints for tag in self.outline.tags)
        self._opaque = len(watched) < printing or has_bare
        self._may_repeat_keys = any(count > 1 or "?" in str(at) for at, count in repeated.items())
        self._may_hold_numbers = self._opaque or any(
            not slot.shape and (not slot.hole or "to_number" in slot.hole.body)
            for slot in self.outline.slots
        )
        self._typed = any(types != {str} for types in table.types.values())
        self._context = Context(environment, {}, None, {})
        self._render = self._compiled(environment, edited(source, watched), table).root_render_func

    def __call__(self, cells: Cells) -> tuple[Any, list[RowFault]]:
        """Render one row. Returns its payload, or `NoPayload`, and its faults."""
        self.plugin_calls.clear()
        text, faults = self._text_for(cells)
        if text is None:
            return NoPayload, faults
        payload = self._parse(text, faults)
        if self._opaque:
            faults += self._unescaped(text, cells, faults)
        if self._typed and payload is not NoPayload and "none" in text.lower():
            faults += self._nulls_as_text(payload, cells, faults)
        return payload, faults

    def _compiled(self, environment: SandboxedEnvironment, source: str, table: Table) -> Template:
        watches = {"_text": self._text, "_bare": self._bare, "_json": self._json}
        environment.filters.update(watches)
        environment.filters[objects.AS_TEXT] = self._as_text
        environment.filters[objects.ITEMS_AS_TEXT] = self._items_as_text
        environment.filters[objects.AS_OUTPUT] = self._as_output
        environment.filters[objects.AS_DATA] = self._as_data
        columns, filters = self.names.columns.items(), installed().filters
        tests = objects.ObjectTests(
            scalars={name for name, column in columns if not table.types[column] & {list, dict}},
            watches=watches,
            domain_filters=filters,
            list_makers={*plugin_filters(), *(n for n in filters if _returns_list(filters[n]))},
        )
        tree = tests.added_to(environment.parse(source))
        tree.set_environment(environment)
        return environment.from_string(tree)

    def _watches(self) -> tuple[list[Edit], bool]:
        """Make the edits that send each printed value through `_text`, `_bare` or `_json`.

        Also returns whether any value is printed unquoted and without `tojson`.
        """
        edits, has_bare = [], False
        holes = {slot.hole: slot.path for slot in self.outline.slots if slot.hole}
        for tag, path in (self.outline.in_strings | holes).items():
            *chain, last = chain_of(tag.body)
            if tag in holes and last == "tojson":
                body = f"{' | '.join(chain)} | _json"
            elif tag in holes:
                body, has_bare = f"({tag.body}) | _bare", True
            elif "tojson" in tag.body or "\\\\" in tag.body:
                continue  # It does its own escaping.
            else:
                body = f"({tag.body}) | _text"
            edits.append(tag.replacing_body(f"{body}({len(self._paths)})"))
            self._paths.append(path)
        return edits, has_bare

    def _recording(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        """Wrap a plugin's filter so that its calls are added to `plugin_calls`."""
        value_index = 1 if hasattr(function, "jinja_pass_arg") else 0

        @wraps(function)
        def record(*args: Any, **kwargs: Any) -> Any:
            try:
                result = function(*args, **kwargs)
            except Exception as error:
                FILTER_FAILURES.setdefault(name, f'the plugin\'s filter "{name}" failed: {error!r}')
                raise
            self.plugin_calls.append(FilterCall(name, args[value_index], result))
            return result

        return record

    def _text_for(self, cells: Cells) -> tuple[str | None, list[RowFault]]:
        RENDERINGS.count += 1
        faults = self._faults = []
        names = self.names
        if names.aliases:
            cells = cells | {name: cells[c] for name, c in names.aliases.items() if c in cells}
        if names.uses_row or names.globals:
            cells = cells | names.globals | ({"row": dict(cells)} if names.uses_row else {})
        self._context.parent = cells  # A new context for each row costs a tenth of the rendering.
        self._context.vars.clear()
        try:
            text = "".join(self._render(self._context))
        except UndefinedError as error:
            return None, [*faults, RowFault((), "undefined", f"cannot be rendered: {error}")]
        except objects.ObjectAsText as error:
            return None, [*faults, _object_fault((), error.args[0])]
        except SecurityError as error:
            raise Runaway(f"reaches for Python's internals: {error}") from None
        except MemoryError:
            raise
        except Exception as error:  # An expression can raise whatever Python can.
            said = f"cannot be rendered: {type(error).__name__}: {error}"
            return None, [*faults, RowFault((), "render", said)]
        if len(text) > MAX_PAYLOAD_CHARACTERS:
            raise Runaway(f"prints more than {MAX_PAYLOAD_CHARACTERS:,} characters for one row")
        return text, faults

    def _parse(self, text: str, faults: list[RowFault]) -> Any:
        try:
            payload = orjson.loads(text)
        except orjson.JSONDecodeError as error:
            if name := other_format(text):
                said = f"is {name}, and mendloop checks only templates that write JSON"
                # What else was found assumes JSON, and would mislead.
                faults[:] = [RowFault((), "json", said, text.strip().partition("\n")[0][:60])]
                return NoPayload
            near = text[max(0, error.pos - 30) : error.pos + 30]
            mended = _TRAILING_COMMA.sub(lambda found: found[1] or "", text)
            why = "has a trailing comma" if mended != text else f"is not JSON: {error.msg}"
            faults.append(RowFault((), "json", why, " ".join(near.split())))
            return self._parse(mended, []) if mended != text else NoPayload
        # orjson keeps the last of two equal keys, and rounds an integer of over 64 bits.
        numbers = self._typed or self._may_hold_numbers
        if self._opaque or self._may_repeat_keys or (numbers and _LONG_NUMBER.search(text)):
            return json.loads(text, object_pairs_hook=lambda pairs: _members(pairs, faults))
        return payload

    def _printed(self, value: Any, hole: int) -> str:
        if value is None:
            self._faults.append(
                RowFault(self._paths[hole], "null", 'shows a null as "None"', "None")
            )
            return ""
        try:
            return str(value)
        except UndefinedError as error:
            self._faults.append(RowFault(self._paths[hole], "undefined", f"has no value: {error}"))
            return ""

    def _unless_object(self, value: Any, hole: int | None) -> Any:
        """The value, or for an object a fault and some text to go on with."""
        if not objects.is_object(value):
            return value
        self._faults.append(_object_fault(() if hole is None else self._paths[hole], value))
        return "[...]" if isinstance(value, list | dict) else "..."

    @runs_per_row
    def _as_text(self, _: Context, value: Any, hole: int | None) -> Any:
        return value if type(value) is str else self._unless_object(value, hole)

    @runs_per_row
    def _items_as_text(self, _: Context, value: Any, hole: int | None, in_pairs: bool) -> Any:
        if isinstance(value, Iterator):
            value = list(value)
        if isinstance(value, str) or not isinstance(value, Iterable):
            return self._unless_object(value, hole)
        for item in objects.printed_items(value) if in_pairs else value:
            if type(item) is not str and objects.is_object(item):
                return self._unless_object(item, hole)
        return value

    @runs_per_row
    def _as_output(self, _: Context, value: Any, hole: int | None) -> Any:
        # A list of numbers reads the same in JSON.
        if type(value) is str or (isinstance(value, list | dict) and _is_json(str(value))):
            return value
        return self._unless_object(value, hole)

    @runs_per_row
    def _as_data(self, _: Context, value: Any, hole: int | None) -> Any:
        return self._unless_object(value, hole) if callable(value) else value

    @runs_per_row
    def _text(self, _: Context, value: Any, hole: int) -> str:
        text = (
            value if type(value) is str else self._printed(self._unless_object(value, hole), hole)
        )
        if not _SPECIAL.search(text):
            return text
        self._faults.append(RowFault(self._paths[hole], "quoting", "is written unescaped", text))
        return encode_basestring(text)[1:-1]

    @runs_per_row
    def _bare(self, _: Context, value: Any, hole: int) -> str:
        if type(value) is not str and _has_no_json(value):
            return json.dumps(self._unless_object(value, hole))
        text, path = self._printed(value, hole), self._paths[hole]
        # In a list, a hole may stand for several items, or for none.
        if _is_json(text) or (path[-1:] == ("*",) and _is_json(f"[{text}]")):
            return text
        if value is not None and not isinstance(value, Undefined):
            self._faults.append(RowFault(path, "json", "is not written as one JSON value", text))
        return json.dumps(value if isinstance(value, bool | list | dict) else text, default=str)

    @runs_per_row
    def _json(self, _: Context, value: Any, hole: int) -> str:
        if type(value) is str:
            return encode_basestring(value)
        if type(value) is list and set(map(type, value)) == {str}:
            return f"[{','.join(map(encode_basestring, value))}]"
        if isinstance(value, StrictUndefined):
            value = self._printed(value, hole)
        elif _has_no_json(value):
            value = self._unless_object(value, hole)
        return htmlsafe_json_dumps(value, sort_keys=True)

    def _unescaped(self, text: str, cells: Cells, known: list[RowFault]) -> list[RowFault]:
        """Find cells that were printed unescaped by tags that `_watches` could not wrap."""
        used = (cells.get(column) for column in self.names.columns.values())
        return [
            RowFault((), "quoting", "holds a cell that is written unescaped", cell)
            for cell in used
            if isinstance(cell, str) and len(cell) > 1 and not known and _SPECIAL.search(cell)
            if cell in text and encode_basestring(cell)[1:-1] not in text and not _is_json(cell)
            if cell not in self.outline.source and json.dumps(cell)[1:-1] not in text
        ]

    def _nulls_as_text(self, payload: Any, cells: Cells, known: list[RowFault]) -> list[RowFault]:
        """Find nulls that a filter or `~` made into "None", by rendering with blanks instead."""
        blanked = _without_nulls(cells)
        text, _ = self._text_for(blanked) if blanked != cells else (None, [])
        twin = dict(leaves(self._parse(text, []))) if text else {}
        return [
            RowFault(path, "null", 'shows a null as "None"', value)
            for path, value in leaves(payload)
            if text and not any(fault.path == any_index(path) for fault in known)
            if _nones(value) > _nones(twin.get(path)) and not self._is_written_out(value)
        ]

    def _is_written_out(self, value: Any) -> bool:
        return json.dumps(value) in self.outline.source or repr(value) in self.outline.source


def _environment() -> SandboxedEnvironment:
    environment = objects.ObjectRefusingEnvironment(undefined=StrictUndefined)
    environment.filters.update(installed().filters)
    # These two make data up.
    del environment.filters["random"], environment.globals["lipsum"]
    return environment


def _returns_list(function: Callable[..., Any]) -> bool:
    """A built-in filter that is declared to give `object` gives a scalar for a scalar."""
    return getattr(function, "__annotations__", {}).get("return") not in (object, str)


def _has_no_json(value: Any) -> bool:
    return objects.is_object(value) and not isinstance(value, list | dict | tuple)


def _object_fault(path: FieldPath, value: Any) -> RowFault:
    what = f"a Python {objects.describe_object(value)}"
    return RowFault(path, "render", f"shows {what} as text", what, "a value, not a Python object")


def _members(pairs: list[tuple[str, Any]], faults: list[RowFault]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        faults.append(RowFault((), "duplicate", "has a key twice", key))
    return members


def _is_json(text: str) -> bool:
    try:
        orjson.loads(text)
    except orjson.JSONDecodeError:
        return False
    return True


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_nulls(item) for item in value]
    return "" if value is None else value


def _nones(value: Any) -> int:
    return text_of(value).lower().count("none")
