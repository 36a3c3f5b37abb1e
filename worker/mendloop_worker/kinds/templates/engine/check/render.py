"""Renders a template for a row, and parses the JSON.

A row with no fault has the payload that plain Jinja gives, except that `row.items` reads a column
of that name where plain Jinja would print a method.
"""

import json
import re
from collections import Counter
from collections.abc import Callable
from json.encoder import encode_basestring
from typing import Any

import orjson
from jinja2 import Template, UndefinedError, nodes
from jinja2.exceptions import SecurityError
from jinja2.runtime import Context

from mendloop_core.kinds.template_files import MAIN
from mendloop_worker.kinds.templates.engine.check import objects
from mendloop_worker.kinds.templates.engine.check.digits import (
    LONG_INTEGER,
    LONG_NUMBER,
    rounded_numbers,
)
from mendloop_worker.kinds.templates.engine.check.environment import Configure, Setup
from mendloop_worker.kinds.templates.engine.check.escaping import Escaping
from mendloop_worker.kinds.templates.engine.check.letters import MAY_BE_SPELT, LetterTests
from mendloop_worker.kinds.templates.engine.check.names import TemplateNames
from mendloop_worker.kinds.templates.engine.check.nesting import texts_in
from mendloop_worker.kinds.templates.engine.check.other_formats import other_format
from mendloop_worker.kinds.templates.engine.check.table import Table
from mendloop_worker.kinds.templates.engine.check.watches import (
    NEEDS_ESCAPING,
    WATCHES,
    RowFault,
    Watches,
    is_json,
    object_fault,
)
from mendloop_worker.kinds.templates.engine.conventions import amount_marks
from mendloop_worker.kinds.templates.engine.limits import (
    MAX_PAYLOAD_CHARACTERS,
    RENDERINGS,
    Runaway,
)
from mendloop_worker.kinds.templates.engine.syntax.outline import Outline
from mendloop_worker.kinds.templates.engine.syntax.tags import Tag, chain_of, edited, is_reference
from mendloop_worker.kinds.templates.engine.values import Cells, any_index, leaves, text_of
from mendloop_worker.kinds.templates.installed import installed

_TRAILING_COMMA = re.compile(r'("(?:[^"\\]|\\.)*")|,(?=\s*[}\]])')
_KEEP_A_NUMBER = {"trim", "string", "float", "int", "round", "tojson"}


class NoPayload:
    """Takes the place of the payload when a row cannot be rendered or parsed."""


class Renderer:
    """Raises `TemplateSyntaxError` for a template that does not compile."""

    def __init__(self, source: str, table: Table, configure: Configure | None = None) -> None:
        RENDERINGS.count += 1
        self.table, self._configure = table, configure
        setup = Setup(configure)
        self.plugin_calls = setup.calls
        """The calls to the plugins' and the team's filters in the latest row, in order."""
        trees = setup.trees(source)
        self.trees = list(trees.values())
        self.names = TemplateNames(setup.trees(source), table)
        self.outline = Outline(source)
        self.escaping = Escaping(self.outline, setup.escapers)
        self._watches = Watches(
            self.outline, setup, self.escaping, self._marks_of, self._reads_codes
        )
        self.spelt = self._watches.spelt
        repeated = Counter(node.path for node in self.outline.nodes if node.path[-1:] != ("*",))
        self._opaque = not self._watches.see_all
        self._may_repeat_keys = any(count > 1 or "?" in str(at) for at, count in repeated.items())
        self._may_hold_numbers = self._opaque or any(
            not slot.shape and (not slot.hole or "_number" in slot.hole.body or slot.scope.names)
            for slot in self.outline.slots
        )
        self._typed = any(types != {str} for types in table.types.values())
        self._context = Context(setup.environment, {}, None, {})
        self._template = self._compiled(setup, edited(source, self._watches.edits))
        self._has_blocks = len(self.trees) > 1 or bool(self._template.blocks)
        self.may_keep_state = bool(
            configure
            or any(name in source for name in setup.added_filters)
            or any(_has_variables(tree) for name, tree in trees.items() if name != MAIN)
        )
        """Whether a row's payload may depend on the rows before it, as with a team's counter."""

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

    def of(self, source: str) -> "Renderer":
        """A renderer of another template, for the same rows and with the same filters."""
        return Renderer(source, self.table, self._configure)

    def escapes_apostrophes(self) -> bool:
        escapers = Setup(self._configure).escapers_of("'")
        return not escapers.isdisjoint(re.findall(r"\w+", self.outline.source))

    def _marks_of(self, tag: Tag) -> tuple[str, ...]:
        """For a tag that prints one cell, the decimal marks that fit its column of amounts."""
        columns = tuple(self.names.columns_in(tag.body, tag.scope))
        if len(columns) != 1 or self.table.types[columns[0]] & {list, dict}:
            return ()
        subject, *filters = chain_of(tag.body)
        is_cell = is_reference(subject) and _KEEP_A_NUMBER.issuperset(filters)
        return amount_marks(self.table, columns) if is_cell else ()

    def _reads_codes(self, tag: Tag) -> bool:
        table, columns = self.table, self.names.columns_in(tag.body, tag.scope)
        holds_lists = any(list in table.types[column] for column in columns)
        return not holds_lists and all(map(MAY_BE_SPELT.fullmatch, table.texts(tuple(columns))))

    def _compiled(self, setup: Setup, source: str) -> Template:
        setup.environment.filters.update(self._watches.filters)
        columns, filters = self.names.columns.items(), installed().filters
        tests = objects.ObjectTests(
            scalars={name for name, c in columns if not self.table.types[c] & {list, dict}},
            assigned=self.names.assigned,
            watches=WATCHES,
            domain_filters=filters,
            list_makers={*setup.added_filters, *(n for n in filters if _returns_list(filters[n]))},
        )
        letters = LetterTests(WATCHES, setup.added_filters)
        trees = {n: letters.added_to(tests.added_to(t)) for n, t in setup.trees(source).items()}
        return setup.compiled(trees)[MAIN]

    def _text_for(self, cells: Cells) -> tuple[str | None, list[RowFault]]:
        RENDERINGS.count += 1
        faults, names, context = self._watches.start_row(), self.names, self._context
        if names.aliases:
            cells = cells | {name: cells[c] for name, c in names.aliases.items() if c in cells}
        if names.uses_row or names.globals:
            cells = cells | names.globals | ({"row": dict(cells)} if names.uses_row else {})
        context.parent = cells  # A new context for each row costs a tenth of the rendering.
        context.vars.clear()
        if self._has_blocks:
            context.blocks = {name: [block] for name, block in self._template.blocks.items()}
        try:
            text = "".join(self._template.root_render_func(context))
        except UndefinedError as error:
            return None, [*faults, RowFault((), "undefined", f"cannot be rendered: {error}")]
        except objects.ObjectAsText as error:
            return None, [*faults, object_fault((), error.args[0])]
        except SecurityError as error:
            raise Runaway(f"reaches for Python's internals: {error}") from None
        except MemoryError:
            raise
        except Exception as error:  # An expression can raise whatever Python can.
            said = f"cannot be rendered: {type(error).__name__}: {error}"
            return None, [*faults, RowFault((), "render", said)]
        RENDERINGS.longest = max(RENDERINGS.longest, len(text))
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
                faults[:] = [RowFault((), "language", said, text.strip().partition("\n")[0][:60])]
                return NoPayload
            near = text[max(0, error.pos - 30) : error.pos + 30]
            mended = _TRAILING_COMMA.sub(lambda found: found[1] or "", text)
            why = "has a trailing comma" if mended != text else f"is not JSON: {error.msg}"
            faults.append(RowFault((), "json", why, " ".join(near.split())))
            return self._parse(mended, []) if mended != text else NoPayload
        if is_long := (self._typed or self._may_hold_numbers) and LONG_NUMBER.search(text):
            faults += rounded_numbers(text)
        # orjson keeps the last of two equal keys, and rounds an integer of over 64 bits.
        if self._opaque or self._may_repeat_keys or (is_long and LONG_INTEGER.search(text)):
            return json.loads(text, object_pairs_hook=lambda pairs: _members(pairs, faults))
        return payload

    def _unescaped(self, text: str, cells: Cells, known: list[RowFault]) -> list[RowFault]:
        """Find cells that were printed unescaped by tags that could not be watched."""
        names = self.names
        used = cells if names.uses_row else [cells.get(c) for c in names.columns.values()]
        return [
            RowFault((), "quoting", "holds a cell that is written unescaped", cell)
            for cell in (() if known else texts_in(used))
            if len(cell) > 1 and NEEDS_ESCAPING.search(cell)
            if _is_in_unescaped(cell, text) and encode_basestring(cell)[1:-1] not in text
            if cell not in self.outline.source and json.dumps(cell)[1:-1] not in text
        ]

    def _nulls_as_text(self, payload: Any, cells: Cells, known: list[RowFault]) -> list[RowFault]:
        """Find nulls that a filter or `~` made into "None", by rendering with blanks instead."""
        blanked = _without_nulls(cells)
        text, _ = self._text_for(blanked) if blanked != cells else (None, [])
        reported = {fault.path for fault in known if fault.rule == "null"}
        twin = leaves(self._parse(text, [])) if text else {}
        return [
            RowFault(path, "null", 'shows a null as "None"', value)
            for path, value in leaves(payload).items()
            if text and any_index(path) not in reported
            if _nones(value) > _nones(twin.get(path)) and not self._is_written_out(value)
        ]

    def _is_written_out(self, value: Any) -> bool:
        return json.dumps(value) in self.outline.source or repr(value) in self.outline.source


def _is_in_unescaped(cell: str, text: str) -> bool:
    """As it is, or with all but its backslashes escaped, as a `replace` by hand often leaves it."""
    if cell in text:
        return not is_json(cell)
    pieces = cell.split("\\")
    return len(pieces) > 1 and "\\".join(encode_basestring(p)[1:-1] for p in pieces) in text


def _has_variables(tree: nodes.Template) -> bool:
    """Jinja runs an imported file once, so what it sets outside its macros lasts."""
    outside = nodes.Template([node for node in tree.body if not isinstance(node, nodes.Macro)])
    return outside.find(nodes.Assign) is not None


def _returns_list(function: Callable[..., Any]) -> bool:
    """A built-in filter that is declared to give `object` gives a scalar for a scalar."""
    return getattr(function, "__annotations__", {}).get("return") not in (object, str)


def _members(pairs: list[tuple[str, Any]], faults: list[RowFault]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        unlike = {each for each, value in pairs if value != members[each]}
        rivals = [pair for pair in pairs if pair[0] in unlike]
        faults.append(RowFault((), "duplicate", "has a key twice", key, data=rivals))
    return members


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_nulls(item) for item in value]
    return "" if value is None else value


def _nones(value: Any) -> int:
    return text_of(value).lower().count("none")
