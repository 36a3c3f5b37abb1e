"""The kinds of job. Each is a folder whose `kind.py` has `open_kind(step) -> Kind`."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mendloop_worker.protocols import Kind, Step


def open_kind(step: "Step") -> "Kind":
    """Load the job's kind, and only that one."""
    kind: Kind = import_module(f"{__name__}.{step.state.record.kind}s.kind").open_kind(step)
    return kind
