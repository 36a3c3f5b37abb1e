"""A template's values, by the field that each is for."""

from mendloop_worker.kinds.templates.engine.syntax.outline import JsonNode, Outline
from mendloop_worker.kinds.templates.engine.syntax.tags import references_in
from mendloop_worker.kinds.templates.engine.values import FieldPath, any_index


class Fields:
    def __init__(self, outline: Outline) -> None:
        self.outline = outline
        self.slots: dict[FieldPath, list[JsonNode]] = {}
        for slot in outline.slots:
            self.slots.setdefault(any_index(slot.path), []).append(slot)

    def at(self, path: FieldPath) -> list[JsonNode]:
        return self.slots.get(path, [])

    def texts(self, path: FieldPath) -> list[str]:
        return [self.outline.source[slot.start : slot.end] for slot in self.at(path)]

    def names(self, path: FieldPath) -> set[str]:
        bodies = (tag.body for slot in self.at(path) for tag in slot.tags)
        return {steps[0] for body in bodies for steps, _, _ in references_in(body)}
