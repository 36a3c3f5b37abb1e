"""What the guards judge, and what they conclude."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from mendloop_worker.kinds.templates.domain import FieldType
from mendloop_worker.kinds.templates.engine.check.environment import FilterCall
from mendloop_worker.kinds.templates.engine.check.schema import Schema
from mendloop_worker.kinds.templates.engine.check.table import Table
from mendloop_worker.kinds.templates.engine.values import (
    Cells,
    FieldPath,
    any_index,
    dotted,
    shown,
    text_of,
)
from mendloop_worker.kinds.templates.messages import Refusal

_Answer = TypeVar("_Answer")


class Judgement(NamedTuple):
    """`OK`, a warning, a reason to hold the proposal, or a refusal."""

    code: str
    why: str = ""
    is_refusal: bool = False
    is_held: bool = False
    about: str = ""
    """An example vouches only for the rows that have the same here, such as its unit."""
    is_of_marks: bool = False
    """It is held for its punctuation alone."""


OK = Judgement("ok")
MEANING_CHANGED = "meaning_changed"
VALID_REFORMATTED = Judgement("value_changed", "reformatted, though it was valid,")
"""A fixer may do this, and rules may not."""
STANDARD_CODE = Judgement("value_changed", "given its standard code")
NULL_BLANKED = Judgement("value_changed", "blank in place of null")


def held(why: str, code: str = MEANING_CHANGED) -> Judgement:
    """`why` completes "the field is ..."."""
    return Judgement(code, why, is_held=True)


ITEMS_MOVED = held("a list whose items change places")
OTHER_OF_TWO = held("the other value of a key that stood twice")


def refused(code: str, why: str) -> Judgement:
    return Judgement(code, why, is_refusal=True)


class Refused(Exception):
    """Ends a review at its first refusal. `message` completes "the proposal ..."."""

    def __init__(self, code: str, message: str, path: FieldPath) -> None:
        super().__init__(message)
        self.path = any_index(path)
        self.refusal = Refusal(code, message, dotted(self.path) or None)


Question = Callable[["Surroundings", dict[FieldPath, Any], Cells], _Answer]
"""Finds something in a row, given the proposal's payload and the cells."""


@dataclass(slots=True)
class Surroundings:
    """The rest of a field's row, for values whose meaning depends on another.

    The row is read only through `ask`, so a judgement holds for any row with the same answers.
    """

    schema: Schema
    table: Table
    path: FieldPath
    _fields: dict[FieldPath, Any]
    _cells: Cells
    old_columns: list[str]
    """The columns that the field follows in the author's template."""
    new_columns: list[str]
    """Those that it follows in the proposal."""
    answers: dict[Question[Any], Any] = field(default_factory=dict, init=False)

    def ask(self, question: Question[_Answer]) -> _Answer:
        if question not in self.answers:
            self.answers[question] = question(self, self._fields, self._cells)
        answer: _Answer = self.answers[question]
        return answer

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that the field's source comes from."""
        return tuple(self.old_columns or self.new_columns)

    @property
    def added_texts(self) -> list[str]:
        """The cells that the field follows only in the proposal."""
        return self.ask(_added_texts)


def _added_texts(around: Surroundings, _: object, cells: Cells) -> list[str]:
    return [text_of(cells.get(c)) for c in around.new_columns if c not in around.old_columns]


@dataclass(slots=True)
class ValueChange:
    """A value that a proposal gives to a field in place of another, or of none."""

    source: Any
    """What the author's template made of the row, or else the cells that the field follows."""
    value: Any
    field_type: FieldType
    surroundings: Surroundings
    is_given: Callable[[Any], bool]
    """Whether the schema, the hint or the author's template gives this text."""
    is_literal: bool
    """The value is written out in the proposal."""
    may_wrap: bool
    plugin_calls: Sequence[FilterCall]

    @property
    def as_conversion(self) -> str:
        return f"turns {shown(self.source)} into {shown(self.value)}"

    @property
    def as_cut(self) -> str:
        return f"cuts {shown(self.source)} to {shown(self.value)}"
