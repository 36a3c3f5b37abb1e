"""Rules for any kind of data. Each offers filters for a failing field."""

import json
from collections.abc import Iterator

from mendloop_worker.kinds.templates.domain import Offer
from mendloop_worker.kinds.templates.domains.field_types import (
    EMAIL,
)
from mendloop_worker.kinds.templates.engine.field_types import may_be_cut
from mendloop_worker.kinds.templates.engine.hooks import LocatedField, traits_of


def convert_type(field: LocatedField) -> Iterator[Offer]:
    if "type" not in field.broken:
        return
    if field.json_types & {"number", "integer"}:
        yield Offer("to_number", "numbers as numbers")
    if "boolean" in field.json_types:
        yield Offer("to_boolean", "booleans as booleans")
    if "string" in field.json_types and field.values:
        yield Offer("default_value | string", "text as text")


def trim_spaces(field: LocatedField) -> Iterator[Offer]:
    if any(isinstance(value, str) and value != value.strip() for value in field.values):
        yield Offer("trim", "spaces trimmed")


def match_case(field: LocatedField) -> Iterator[Offer]:
    choices = field.schema.get("enum", [field.schema["const"]] if "const" in field.schema else [])
    texts = [choice for choice in choices if isinstance(choice, str)]
    traits = traits_of(field.type)
    if texts and len(texts) <= 50:
        yield Offer(f"match_choice({json.dumps(texts, ensure_ascii=False)})", "the enum's case")
    elif not (traits.is_prose or traits.is_identifier or field.type is EMAIL):
        yield from (Offer(case, "the schema's case") for case in ("upper", "lower"))


def cut_long_text(field: LocatedField) -> Iterator[Offer]:
    limit = field.schema.get("maxLength")
    if (
        "maxLength" in field.broken
        and limit
        and all(may_be_cut(field.type, v) for v in field.values)
    ):
        yield Offer(f"truncate_address({limit})", "over-long text cut at a word")


def blank_to_null(field: LocatedField) -> Iterator[Offer]:
    if field.required and "null" in field.json_types:
        yield Offer("default_value(none)", "blanks as null")
