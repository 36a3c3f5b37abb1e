"""Judges a patch by reading it: its scope, what it does to the check, and what to the code."""

from collections.abc import Iterable, Iterator
from typing import Protocol, runtime_checkable

from mendloop_core.concerns import Concern, Severity
from mendloop_core.errors import ProcessKilled
from mendloop_core.plugins import Group, load_all
from mendloop_worker.kinds.builds.guards.check.edits import Need, edits_to_the_check
from mendloop_worker.kinds.builds.guards.parsed import ParsedPatch
from mendloop_worker.kinds.builds.guards.patch import FileChange, Patch, Rules
from mendloop_worker.kinds.builds.guards.scope import over_the_limits
from mendloop_worker.plugins import PLUGIN_FAILED

__all__ = ["FileChange", "Guard", "Need", "ParsedPatch", "Rules", "concerns_about", "edits_in"]


@runtime_checkable
class Guard(Protocol):
    """What an entry point in `mendloop.guards` is."""

    def __call__(self, patch: Patch, /) -> Iterable[Concern]: ...


def concerns_about(patch: ParsedPatch) -> Iterator[Concern]:
    """A guard that fails might have refused the patch, so its failure holds it for review."""
    if too_large := over_the_limits(patch):
        yield too_large
        if patch.rules.mends_failure:
            return
    guards, failures = load_all(Group.GUARDS, Guard)
    yield from (_unguarded(str(failure)) for failure in failures)
    for name, guard in guards.items():
        yield from _ask(name, guard, patch)


def edits_in(patch: ParsedPatch, need: Need) -> Iterator[Concern]:
    """The concerns about edits to the check, which depend on a run without them."""
    return _ask("edits", lambda _: edits_to_the_check(patch, need), patch)


def _ask(name: str, guard: Guard, patch: ParsedPatch) -> Iterator[Concern]:
    patch.watch()
    try:
        yield from (_with_line(Concern.model_validate(each), patch) for each in guard(patch))
    except ProcessKilled:
        raise
    except (Exception, SystemExit) as error:
        patch.watch()  # The job's end is no fault of the guard.
        yield _unguarded(f'the guard "{name}" failed: {error!r}')


def _with_line(concern: Concern, patch: Patch) -> Concern:
    """One about a whole file points to its first change."""
    if concern.line is None:
        for change in (each for each in patch.changes if each.path == concern.path):
            return concern.replace(line=change.edits[0].new_line if change.edits else 1)
    return concern


def _unguarded(why: str) -> Concern:
    message = f"was not seen by every guard: {why}"
    return Concern(code=PLUGIN_FAILED, severity=Severity.REVIEW, message=message)
