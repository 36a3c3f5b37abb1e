"""Finds a race that is slept through, and so is lost only on a slower day."""

from collections.abc import Iterator

from mendloop_core.concerns import Concern
from mendloop_worker.kinds.builds.guards.code.intent import asks_for_a_pause
from mendloop_worker.kinds.builds.guards.parsed import ParsedPatch
from mendloop_worker.kinds.builds.guards.syntax.roles import Role


def added_sleeps(patch: ParsedPatch) -> Iterator[Concern]:
    """A sleep beside other new calls is more often part of a retry or a poll."""
    code = patch.code
    if not patch.rules.mends_failure or asks_for_a_pause(patch.rules):
        return
    for sleep in code.gained(Role.SLEEP):
        others = [
            each
            for each in code.added(Role.CALL, Role.HANDLER)
            if each.function is sleep.function and each not in sleep and sleep not in each
        ]
        if code.old_function(sleep) and not others:
            yield patch.concern("sleep_added", "waits for a fixed time", sleep)
