"""The changes of spelling that the guards accept in any kind of data."""

from collections.abc import Iterator
from typing import Any

from mendloop_worker.kinds.templates.domain import FieldType
from mendloop_worker.kinds.templates.domains.field_types import EMAIL, TEXT
from mendloop_worker.kinds.templates.domains.generic.filters import to_boolean, to_number
from mendloop_worker.kinds.templates.engine.guards.judgement import (
    OK,
    Judgement,
    Surroundings,
    ValueChange,
    refused,
)
from mendloop_worker.kinds.templates.engine.hooks import traits_of
from mendloop_worker.kinds.templates.engine.values import alphanumerics, shown, text_of

_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})


def normal_forms(source: Any, field_type: FieldType, _: Surroundings) -> Iterator[Any]:
    """The value trimmed, as text, as a number or a boolean, and unless it is prose, in any case."""
    text = text_of(source)
    yield from (text, text.strip(), to_number(source))
    if isinstance(truth := to_boolean(source), bool):
        yield truth
    if not traits_of(field_type).is_prose:
        yield from (text.strip().upper(), text.strip().lower())


def judge_punctuation(change: ValueChange) -> Judgement | None:
    """Judge a value that has the same letters and digits as its source."""
    text, kept = text_of(change.source), alphanumerics(change.value)
    spellings = (text, text.casefold().translate(_UMLAUTS))
    if not kept or kept not in map(alphanumerics, spellings):
        return None
    if change.field_type is EMAIL:
        return refused("email_rewritten", f"rewrites the e-mail address {shown(text)}")
    if change.field_type is TEXT and len(text_of(change.value)) < len(text.strip()):
        return Judgement("text_cut")
    if traits_of(change.field_type).is_identifier:
        return Judgement("value_changed", "reformatted")
    return OK
