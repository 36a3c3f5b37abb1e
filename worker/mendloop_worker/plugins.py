"""What the worker takes from installed packages: kinds, and groups such as fixers and guards."""

from typing import Protocol, runtime_checkable

from mendloop_core.plugins import Group, Plugin, load, load_all
from mendloop_core.text import one_line
from mendloop_core.values import Notice
from mendloop_worker.protocols import Kind, Step

PLUGIN_FAILED = "plugin_failed"


@runtime_checkable
class WorkerSide(Protocol):
    """What a worker asks of an entry point in `mendloop.kinds`."""

    def open(self, step: Step) -> Kind:
        """The step's job, as the loop sees it."""


def open_kind(step: Step) -> Kind:
    """Load the job's kind, and only that one."""
    side = load(Group.KINDS, step.state.record.kind, WorkerSide)
    return side.open(step)


def usable(step: Step, group: Group, expected: type[Plugin]) -> dict[str, Plugin]:
    """The plugins of a group that load. The job is warned of the others."""
    loaded = load_all(group, expected)
    for failure in loaded.failures:
        warn_of_plugin(step, str(failure))
    return loaded.plugins


def warn_of_plugin(step: Step, what: str) -> None:
    step.warn(Notice(code=PLUGIN_FAILED, message=one_line(step.secrets.mask(what), 400)))
