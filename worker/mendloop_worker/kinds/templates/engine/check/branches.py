"""Chooses the branch of a failing `oneOf` or `anyOf` that a value was meant for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from mendloop_worker.kinds.templates.engine.values import FieldPath, alphanumerics, has_digit
from mendloop_worker.kinds.templates.schema_parts import SchemaParts, choices_in

_CHOICE_RULES = ("const", "enum")


@dataclass(slots=True)
class Breach:
    """A value that breaks a keyword of the schema. `limit` is that keyword's value."""

    path: FieldPath
    rule: str
    limit: Any
    actual: Any


@dataclass(frozen=True)
class Alternatives:
    """What tells the branches of one `oneOf` or `anyOf` apart."""

    keys: Sequence[set[str]]
    """The properties that each branch names."""
    tags: set[str]
    """The properties whose value says which branch is meant."""

    @classmethod
    def of(cls, holder: Any, keyword: str, parts: SchemaParts) -> "Alternatives":
        if not isinstance(holder, dict):
            return cls([], set())
        choices = [_choices_by_key(branch, parts) for branch in holder.get(keyword, ())]
        tags = {key for key in set().union(*choices) if _is_tag(key, choices)}
        if isinstance(discriminator := holder.get("discriminator"), dict):
            tags.add(discriminator.get("propertyName", ""))
        return cls([set(each) for each in choices], tags)

    def nearest(self, branches: list[list[Breach]], path: FieldPath, value: Any) -> list[Breach]:
        """The breaches of the branch that its tag names, or else that the value fits best."""

        def distance(index: int) -> tuple[int, ...]:
            branch = branches[index]
            members = [each for each in branch if len(each.path) == len(path) + 1]
            tags = [each for each in members if each.path[-1] in self.tags]
            known = self.keys[index] if index < len(self.keys) else set()
            return (
                max((_mismatch(each) for each in branch if each.path == path), default=0),
                len({each.path for each in tags if _names_another(each)}),
                -len(known.intersection(value)) if isinstance(value, dict) else 0,
                sum(each.rule in ("required", "additionalProperties") for each in members),
                len(branch),
            )

        nearest = branches[min(range(len(branches)), key=distance)]
        return [
            _with_every_choice(each, branches)
            if each.path == path or (each.path[:-1] == path and each.path[-1] in self.tags)
            else each
            for each in nearest
        ]


def distinct(values: Iterable[Any]) -> list[Any]:
    return list({repr(value): value for value in values}.values())


def _choices_by_key(branch: Any, parts: SchemaParts) -> dict[str, set[str]]:
    """Each property of a branch, with the values that it is limited to, if any."""
    found: dict[str, set[str]] = {}
    for part in parts.expand(branch):
        for key, child in part.get("properties", {}).items():
            values = (value for each in parts.expand(child) for value in choices_in(each))
            found.setdefault(key, set()).update(map(repr, values))
    return found


def _is_tag(key: str, choices: list[dict[str, set[str]]]) -> bool:
    limited = [each[key] for each in choices if each.get(key)]
    return any(limited[0].isdisjoint(other) for other in limited[1:])


def _allowed(breach: Breach) -> list[Any]:
    return [breach.limit] if breach.rule == "const" else list(breach.limit)


def _names_another(breach: Breach) -> bool:
    """Whether a value is none of a branch's choices, even in another case or spacing."""
    if breach.rule not in _CHOICE_RULES:
        return breach.rule == "not"
    return alphanumerics(breach.actual) not in map(alphanumerics, _allowed(breach))


def _mismatch(breach: Breach) -> int:
    """Rank how far a value as a whole is from a branch: 0 if only its form is wrong."""
    if breach.rule == "falseSchema":
        return 5
    if breach.rule != "type":
        return 2 if _names_another(breach) else 0
    if breach.limit == ["null"]:
        return 4
    is_figure = isinstance(breach.actual, str) and has_digit(breach.actual)
    return 1 if is_figure and {"number", "integer"} & set(breach.limit) else 3


def _with_every_choice(breach: Breach, branches: list[list[Breach]]) -> Breach:
    """A value that names no branch may be meant for any, so all of their choices are expected."""
    if breach.rule not in _CHOICE_RULES or not _names_another(breach):
        return breach
    alike = (b for each in branches for b in each if b.path == breach.path)
    choices = distinct(value for b in alike if b.rule in _CHOICE_RULES for value in _allowed(b))
    return replace(breach, rule="enum", limit=choices) if len(choices) > 1 else breach
