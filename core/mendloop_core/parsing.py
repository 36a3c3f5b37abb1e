"""Turns what users typed into models, or into one line that says what is wrong."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from mendloop_core.errors import BadInput

Model = TypeVar("Model", bound=BaseModel)


def keys_of(model: type[BaseModel]) -> list[str]:
    return [field.alias or name for name, field in model.model_fields.items()]


def suggestion(word: str, known: list[str]) -> str:
    close = get_close_matches(word.lower().replace("-", "_"), known, n=1)
    return f' Did you mean "{close[0]}"?' if close else ""


def parse(model: type[Model], values: Mapping[str, object], place: str) -> Model:
    """Validate `values`. `place` says where they came from, such as "jobs.jsonl, line 3"."""
    known = keys_of(model)
    for key in values:
        if key not in known:
            raise BadInput(f'{place}: unknown key "{key}".{suggestion(key, known)}')
    try:
        return model.model_validate(values)
    except ValidationError as error:
        key, problem = first_problem(error)
        raise BadInput(f'{place}: "{key}" {problem}') from None


def first_problem(error: ValidationError) -> tuple[str, str]:
    """The key at fault, and the rest of a sentence about it. The value may be a secret."""
    found = error.errors()[0]
    key = str(found["loc"][0]) if found["loc"] else ""
    if found["type"] == "missing":
        return key, "is missing"
    if found["type"] == "value_error":
        return key, found["msg"].removeprefix("Value error, ")
    _, should, rest = found["msg"].partition(" should ")
    return key, f"should {rest}" if should else f"is not valid: {found['msg']}"
