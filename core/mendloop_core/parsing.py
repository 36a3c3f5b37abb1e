"""Turns what users typed into models, or into one line that says what is wrong."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from enum import StrEnum
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from mendloop_core.errors import BadInput

Model = TypeVar("Model", bound=BaseModel)
Choice = TypeVar("Choice", bound=StrEnum)


def keys_of(model: type[BaseModel]) -> list[str]:
    return [field.alias or name for name, field in model.model_fields.items()]


def suggestion(word: str, known: list[str]) -> str:
    folded = {each.lower().replace("-", "_"): each for each in known}
    close = get_close_matches(word.lower().replace("-", "_"), folded, n=1)
    return f' Did you mean "{folded[close[0]]}"?' if close else ""


def member_of(choices: type[Choice], word: str, what: str) -> Choice:
    try:
        return choices(word)
    except ValueError:
        hint = suggestion(word, list(choices)) or f" It is one of {', '.join(choices)}."
        raise BadInput(f'unknown {what} "{word}".{hint}') from None


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A hook for `json`, which would keep only the last value of a key."""
    members = dict(pairs)
    if len(members) < len(pairs):
        keys = [key for key, _ in pairs]
        raise RepeatedKey(next(key for key in keys if keys.count(key) > 1))
    return members


class RepeatedKey(ValueError):
    def __str__(self) -> str:
        return f'the key "{self.args[0]}" stands twice'


def parse(
    model: type[Model], values: Mapping[str, object], place: str | None, also: Sequence[str] = ()
) -> Model:
    """Validate `values`, from a `place` such as "jobs.jsonl, line 3", or else from options.

    `also` holds the keys that the caller has read itself, to be suggested for a mistyped one.
    """
    known = keys_of(model)
    for key in values:
        if key not in known:
            raise BadInput(f'{place}: unknown key "{key}".{suggestion(key, [*known, *also])}')
    try:
        return model.model_validate(values)
    except ValidationError as error:
        key, problem = first_problem(error)
        name = f'{place}: "{key}"' if place else f"--{key.replace('_', '-')}"
        name = name if key else f"{place or 'options'}: the job"
        raise BadInput(f"{name} {problem}") from None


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
