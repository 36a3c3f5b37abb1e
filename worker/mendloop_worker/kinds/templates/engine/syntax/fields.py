"""A template's values, by the field that each is for."""

from mendloop_worker.kinds.templates.engine.syntax.outline import JsonNode, Outline
from mendloop_worker.kinds.templates.engine.syntax.tags import edited, references_in
from mendloop_worker.kinds.templates.engine.syntax.variables import declared_by
from mendloop_worker.kinds.templates.engine.values import FieldPath, any_index


class Fields:
    def __init__(self, outline: Outline) -> None:
        self.outline = outline
        self.slots: dict[FieldPath, list[JsonNode]] = {}
        self._apart: dict[FieldPath, str] = {}
        for slot in outline.slots:
            self.slots.setdefault(any_index(slot.path), []).append(slot)

    def at(self, path: FieldPath) -> list[JsonNode]:
        return self.slots.get(path, [])

    def texts(self, path: FieldPath) -> list[str]:
        return [self.outline.source[slot.start : slot.end] for slot in self.at(path)]

    def apart_from_others(self, path: FieldPath) -> str:
        """The template without the values of other fields, if this one has a value in it."""
        if path not in self._apart:
            own = {slot.start for slot in self.at(path)}
            sets = (tag for tag in self.outline.tags if tag.keyword == "set")
            if any(self.names(path).intersection(declared_by(tag)) for tag in sets):
                own = set()  # The variable may be set within another field's value.
            others = (s for s in self.outline.slots if own and s.start not in own)
            self._apart[path] = edited(self.outline.source, ((s.start, s.end, " ") for s in others))
        return self._apart[path]

    def names(self, path: FieldPath) -> set[str]:
        bodies = (tag.body for slot in self.at(path) for tag in slot.tags)
        return {steps[0] for body in bodies for steps, _, _ in references_in(body)}
