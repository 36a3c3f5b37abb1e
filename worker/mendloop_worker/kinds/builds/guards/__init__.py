"""Judges a patch by reading it: its scope, what it touches, and what it adds."""

from collections.abc import Iterable, Iterator
from typing import Protocol, runtime_checkable

from mendloop_core.concerns import Concern, Severity
from mendloop_core.plugins import Group, load_all
from mendloop_worker.kinds.builds.guards.patch import FileChange, Patch, Rules
from mendloop_worker.kinds.builds.guards.scope import over_the_limits
from mendloop_worker.plugins import PLUGIN_FAILED

__all__ = ["FileChange", "Guard", "Patch", "Rules", "concerns_about"]


@runtime_checkable
class Guard(Protocol):
    """What an entry point in `mendloop.guards` is."""

    def __call__(self, patch: Patch, /) -> Iterable[Concern]: ...


def concerns_about(patch: Patch) -> Iterator[Concern]:
    """A guard that fails might have refused the patch, so its failure holds it for review."""
    if too_large := list(over_the_limits(patch)):
        yield from too_large
        return
    guards, failures = load_all(Group.GUARDS, Guard)
    yield from (_unguarded(str(failure)) for failure in failures)
    for name, guard in guards.items():
        try:
            yield from map(Concern.model_validate, guard(patch))
        except (Exception, SystemExit) as error:
            yield _unguarded(f'the guard "{name}" failed: {error!r}')


def _unguarded(why: str) -> Concern:
    message = f"was not seen by every guard: {why}"
    return Concern(code=PLUGIN_FAILED, severity=Severity.REVIEW, message=message)
