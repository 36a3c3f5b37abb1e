"""Judges whether one changed value is still true to its source."""

from collections.abc import Callable
from typing import Any

from mendloop_worker.kinds.templates.domain import FieldType
from mendloop_worker.kinds.templates.engine.field_types import ID, TEXT, may_be_cut
from mendloop_worker.kinds.templates.engine.guards.judgement import (
    ITEMS_MOVED,
    OK,
    Judgement,
    Question,
    Surroundings,
    ValueChange,
    held,
    refused,
)
from mendloop_worker.kinds.templates.engine.party_names import is_party_name
from mendloop_worker.kinds.templates.engine.registry import built_in_domains
from mendloop_worker.kinds.templates.engine.values import (
    alphanumerics,
    has_digit,
    is_blank,
    is_shortening,
    shown,
    text_of,
    words,
)

_MOST_REMEMBERED = 10_000
_LONGEST_REMEMBERED = 200
_LEAST_OF_THE_ROOM = 1 / 3
"""Cut at a word, a name may keep only its initial or its title."""


def normalises(source: Any, value: Any, field_type: FieldType, surroundings: Surroundings) -> bool:
    """Whether a built-in domain knows `value` as another spelling of `source`."""
    if isinstance(source, list) or isinstance(value, list):
        return text_of(source).split() == text_of(value).split()
    # The fallback domain goes first here, since its forms need no tables.
    for domain in reversed(built_in_domains()):
        for forms_of in domain.normal_forms:
            if value in forms_of(source, field_type, surroundings):
                return True
    return False


def judge(change: ValueChange) -> Judgement:
    """Take the first judgement that explains the change. One that none explains is refused."""
    for explain in _JUDGES:
        if judgement := explain(change):
            return judgement
    return refused("value_made_up", f"makes up {shown(change.value)} from {shown(change.source)}")


class RememberingJudge:
    """`judge` for one review. A column of countries or states has few distinct changes."""

    def __init__(self) -> None:
        self._known: dict[object, tuple[Judgement, tuple[tuple[Question[Any], Any], ...]]] = {}

    def __call__(self, change: ValueChange) -> Judgement:
        source, value, around = change.source, change.value, change.surroundings
        is_text = type(source) is str and type(value) is str
        if not is_text or change.plugin_calls or len(source) + len(value) > _LONGEST_REMEMBERED:
            return judge(change)
        # The rest of a change follows from its path.
        key = (around.path, source, value, change.is_literal, change.may_wrap)
        if known := self._known.get(key):
            judgement, answers = known
            if not answers or all(around.ask(question) == answer for question, answer in answers):
                return judgement
        if len(self._known) >= _MOST_REMEMBERED:
            self._known.clear()
        judgement = judge(change)
        self._known[key] = judgement, tuple(around.answers.items())
        return judgement


def _from_blank(change: ValueChange) -> Judgement | None:
    if not is_blank(change.source):
        return None
    if change.is_given(change.value):
        return OK
    return refused("value_invented", f"invents {shown(change.value)}")


def _read_back(change: ValueChange) -> Judgement | None:
    judgements = (each(change) for domain in built_in_domains() for each in domain.first_judges)
    return next(filter(None, judgements), None)


def _normalised(change: ValueChange) -> Judgement | None:
    is_normal = normalises(change.source, change.value, change.field_type, change.surroundings)
    return OK if is_normal else None


def _known_to_a_domain(change: ValueChange) -> Judgement | None:
    judgements = (each(change) for domain in built_in_domains() for each in domain.judges)
    return next(filter(None, judgements), None)


def _reordered(change: ValueChange) -> Judgement | None:
    after = sorted(words(change.value))
    if not after or after != sorted(words(change.source)):
        return None
    around = change.surroundings
    is_joined = not around.old_columns and len(around.new_columns) > 1
    if is_joined and all(text.strip() in text_of(change.value) for text in around.added_texts):
        return OK
    if isinstance(change.source, list) and not around.old_columns:
        return ITEMS_MOVED
    is_words = not has_digit(text_of(change.value))
    return Judgement("value_changed", "reordered") if is_words else held("reordered")


def _looked_up(change: ValueChange) -> Judgement | None:
    return Judgement("lookup") if change.is_literal or isinstance(change.value, bool) else None


def _converted_by_plugin(change: ValueChange) -> Judgement | None:
    """Accept, with a warning, what plugins' filters were seen to make of the source in this row.

    Such a filter is trusted no more than a lookup table that is written out in the template.
    """
    filters_used: dict[str, tuple[str, ...]] = {_comparable(change.source): ()}
    for call in change.plugin_calls:
        if (earlier := filters_used.get(_comparable(call.value))) is not None:
            filters_used.setdefault(_comparable(call.result), (*earlier, call.name))
    names = filters_used.get(_comparable(change.value))
    return Judgement("plugin_filter", f"converted by {' and '.join(names)}") if names else None


def _comparable(value: Any) -> str:
    """A value as text, ignoring what `string`, `trim` or `upper` would change."""
    return str(value).strip().casefold()


def _cut(change: ValueChange) -> Judgement | None:
    kept = alphanumerics(change.value)
    if not is_shortening(kept, alphanumerics(change.source)):
        return None
    if not kept:
        return refused("value_cut", f"{change.as_cut}, which leaves nothing")
    around = change.surroundings
    if not around.old_columns and around.new_columns:
        return held("a part of its cell")
    judgements = (each(change) for domain in built_in_domains() for each in domain.cut_judges)
    if judgement := next(filter(None, judgements), None):
        return judgement
    if may_be_cut(change.field_type, change.source):
        is_name = is_party_name(around.schema, around.path, around.columns, change.source)
        limit = around.schema.rules_at(around.path).get("maxLength", len(change.source))
        is_needed = len(change.source) > limit and alphanumerics(change.source).startswith(kept)
        keeps_enough = len(text_of(change.value)) >= limit * _LEAST_OF_THE_ROOM
        is_plain = is_name and is_needed and keeps_enough
        return Judgement("text_cut") if is_plain else held("cut", "text_cut")
    if isinstance(change.source, list):
        return refused("value_cut", f"{change.as_cut}, which loses part of the list")
    what = ID if change.field_type is TEXT else change.field_type
    return refused("value_cut", f"{change.as_cut}, and {what.name} is never cut")


def _added_to(change: ValueChange) -> Judgement | None:
    """Accept, with a warning, the source joined with other cells or with given text."""
    if not (source := alphanumerics(change.source)):
        return None
    before, found, after = alphanumerics(change.value).partition(source)
    rest = f"{before} {after}"
    for cell in change.surroundings.added_texts:
        rest = rest.replace(alphanumerics(cell), "", 1)
    if found and all(map(change.is_given, rest.split())):
        return Judgement("value_changed", "added to")
    return None


_JUDGES: tuple[Callable[[ValueChange], Judgement | None], ...] = (
    _from_blank,
    _read_back,
    _normalised,
    _known_to_a_domain,
    _reordered,
    _looked_up,
    _converted_by_plugin,
    _cut,
    _added_to,
)
