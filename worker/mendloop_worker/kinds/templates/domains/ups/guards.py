"""What the guards know about UPS's formats."""

from collections.abc import Iterator
from typing import Any

from mendloop_worker.kinds.templates.domain import FieldType
from mendloop_worker.kinds.templates.domains.ups.filters import lookup_service_code
from mendloop_worker.kinds.templates.domains.ups.rules import is_service_code
from mendloop_worker.kinds.templates.engine.guards.judgement import Surroundings


def normal_forms(source: Any, _: FieldType, around: Surroundings) -> Iterator[Any]:
    """A service as UPS writes it."""
    if is_service_code(around.path, around.schema.rules_at(around.path)):
        yield lookup_service_code(source)
