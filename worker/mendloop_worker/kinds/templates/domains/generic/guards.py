"""The changes of spelling that the guards accept in any kind of data."""

import re
from collections.abc import Iterator
from typing import Any

from mendloop_worker.kinds.templates.domain import FieldType
from mendloop_worker.kinds.templates.domains.field_types import CODE, EMAIL, ID, TEXT
from mendloop_worker.kinds.templates.domains.generic.filters import (
    match_choice,
    to_boolean,
    to_number,
)
from mendloop_worker.kinds.templates.domains.generic.punctuation import judge_marks
from mendloop_worker.kinds.templates.engine.guards.judgement import (
    Judgement,
    Surroundings,
    ValueChange,
    held,
    refused,
)
from mendloop_worker.kinds.templates.engine.hooks import traits_of
from mendloop_worker.kinds.templates.engine.values import (
    alphanumerics,
    has_digit,
    shown,
    text_of,
    words,
)

_LONGEST_CODE = 5
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})


def normal_forms(source: Any, field_type: FieldType, around: Surroundings) -> Iterator[Any]:
    """The value trimmed, as text, as a plain number or a boolean, or as a code in any case."""
    text, traits = text_of(source), traits_of(field_type)
    yield from (text, text.strip())
    if "," not in text:
        yield to_number(source)
    if isinstance(truth := to_boolean(source), bool):
        yield truth
    if traits.is_identifier:
        return
    choices = around.schema.rules_at(around.path).get("enum") or around.schema.only_values(
        around.path
    )
    yield match_choice(source, choices)
    if not traits.is_prose and text.strip().isalpha() and len(text.strip()) <= _LONGEST_CODE:
        yield from (text.strip().upper(), text.strip().lower())


def judge_punctuation(change: ValueChange) -> Judgement | None:
    """Judge a value that has the same letters and digits as its source."""
    text, kept = text_of(change.source), alphanumerics(change.value)
    spellings = (text, text.casefold().translate(_UMLAUTS))
    if not kept or kept not in map(alphanumerics, spellings):
        return None
    if change.field_type is EMAIL:
        return refused("email_rewritten", f"rewrites the e-mail address {shown(text)}")
    items = change.value if isinstance(change.value, list) else ()
    if len(items) > len(words(text)) and all(len(text_of(item)) == 1 for item in items):
        return held("its letters, one by one")
    old, new = (re.sub(r"[\W_]", "", each) for each in (text, text_of(change.value)))
    is_id = change.field_type is ID or (change.field_type is CODE and has_digit(text))
    if is_id and old != new:
        return held("an id in another case")
    if text.count('"') > text_of(change.value).count('"'):  # Inches would become feet.
        return held("without a quote that its cell has")
    if text.count("\\") > text_of(change.value).count("\\"):  # A path or a login is another one.
        return held("without a backslash that its cell has")
    if judgement := judge_marks(change):
        return judgement
    if change.field_type is TEXT and len(text_of(change.value)) < len(text.strip()):
        return Judgement("text_cut")
    return Judgement("value_changed", "reformatted")
