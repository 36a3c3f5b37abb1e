"""Compares the statements of two templates, where the author's gives no payload."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from mendloop_worker.kinds.templates.engine.syntax.branching import branches_around
from mendloop_worker.kinds.templates.engine.syntax.fields import Fields
from mendloop_worker.kinds.templates.engine.syntax.outline import Outline
from mendloop_worker.kinds.templates.engine.syntax.terms import meant_by, places_commas
from mendloop_worker.kinds.templates.engine.values import FieldPath, field_name

_WORD = re.compile(r"[\w.+-]+")


def untouched_fields(old: Fields, new: Fields) -> set[FieldPath]:
    """The author's own, whatever they compute: their text is unchanged, and so is all logic."""
    # With a variable, a macro or an include, a field's value can change while its text stays.
    is_plain = all(tag.is_plain for tag in new.outline.tags)
    if not is_plain or _logic_of(old.outline) != _logic_of(new.outline):
        return set()
    left_open = _blocks_at(old.outline, len(old.outline.source))
    return {at for at in new.slots if _parts(new, at, left_open) == _parts(old, at, left_open)}


def changed_blocks(old: Fields, new: Fields) -> Iterator[tuple[str, FieldPath | None]]:
    left_open = {body for body, _ in _conditions_at(old.outline, len(old.outline.source))}
    yield from _guessed_ends(new.outline, left_open)
    yield from _moved_fields(old, new, left_open)


def _parts(fields: Fields, path: FieldPath, left_open: set[str]) -> list[object]:
    """A field's text, but for the brackets of its tags, and the closed blocks around it."""
    return [
        (
            slot.shape,
            [p if isinstance(p, str) else (p.kind, p.body) for p in slot.parts],
            _blocks_at(fields.outline, slot.start) - left_open,
        )
        for slot in fields.at(path)
    ]


def _blocks_at(outline: Outline, offset: int) -> set[str]:
    return {meant_by(branch[0]).replace(" ", "") for branch in branches_around(outline, offset)}


def _guessed_ends(new: Outline, left_open: set[str]) -> Iterator[tuple[str, None]]:
    """An `if` with no end surely holds its first field. Nothing proves that it holds a second."""
    inside = defaultdict(list)
    for node in (node for node in new.nodes if node.key):
        for branch in _conditions_at(new, node.member_start):
            inside[branch].append(node.path)
    for (body, _), (first, *rest) in inside.items():
        beside = [path for path in rest if path[: len(first)] != first]
        if body in left_open and beside:
            yield f"ends `{body}`, which had no end, only after {field_name(beside[-1])}", None


def _moved_fields(old: Fields, new: Fields, left_open: set[str]) -> Iterator[tuple[str, FieldPath]]:
    """Those that enter or leave an `if` whose end the author had marked."""

    def conditions(fields: Fields, path: FieldPath) -> set[tuple[str, bool]]:
        return {c for slot in fields.at(path) for c in _conditions_at(fields.outline, slot.start)}

    before, after = (
        Counter(meant_by(tag) for tag in each.outline.tags if tag.keyword == "if")
        for each in (old, new)
    )
    kept = {body for body in before if before[body] == after[body]} - left_open
    for path in old.slots if kept else ():
        differing = kept & {body for body, _ in conditions(old, path) ^ conditions(new, path)}
        if differing and len(old.at(path)) == len(new.at(path)):
            yield f"changes whether {field_name(path)} depends on `{min(differing)}`", path


def _conditions_at(outline: Outline, offset: int) -> set[tuple[str, bool]]:
    """Each `if` around a place, and whether that is in its `else`."""
    around = (branch for branch in branches_around(outline, offset) if branch[0].keyword == "if")
    return {(meant_by(branch[0]), branch[-1].keyword == "else") for branch in around}


def _logic_of(outline: Outline) -> list[str]:
    """Its statements and words, and where among them something is printed."""
    found, position = [], 0
    for tag in outline.tags:
        found += _WORD.findall(outline.source, position, tag.start)
        position = tag.end
        if not (tag.kind == "#" or tag.keyword.startswith("end") or places_commas(tag, outline)):
            found.append("{{ }}" if tag.prints else meant_by(tag).replace(" ", ""))
    return found + _WORD.findall(outline.source, position)
