"""Commit; if hooks fixed files, stage their fixes and commit once more. There is no third try."""

from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from pathlib import Path
from typing import NamedTuple, Protocol

from mendloop_core.process import Sink
from mendloop_worker.kinds.commit.request import Checkout, Request, Status

MARKER = b"- files were modified by this hook"

Say = Callable[[str], object]


class Execute(Protocol):
    def __call__(
        self, command: Sequence[str], *, cwd: Path, env: Mapping[str, str], sink: Sink, stdin: bytes
    ) -> int | None: ...


class End(Enum):
    FIRST_TRY = "Committed on the first try."
    SECOND_TRY = "Committed, with the hooks' fixes."
    UNFIXABLE = "The commit failed, and no hook offered a fix."
    FAILED_AGAIN = "The commit failed again after the hooks' fixes, which are kept."
    EMPTIED = "The hooks' fixes undo all that was staged, so there is nothing to commit."
    OVERTAKEN = "Another commit was made while the hooks ran, so this one was not tried again."

    @property
    def committed(self) -> bool:
        return self in (End.FIRST_TRY, End.SECOND_TRY)


class Outcome(NamedTuple):
    end: End
    created: list[str]
    """Files that a hook made, which are not committed."""


def commit(checkout: Checkout, request: Request, execute: Execute, say: Say) -> End:
    """Take exactly what was asked for: in place if nothing else is there to be taken."""
    status = checkout.status()
    apart = request.paths is not None or (status.unstaged and not request.takes_all)
    # Git refuses unmerged files before it runs a hook.
    if apart and not status.unmerged:
        from mendloop_worker.kinds.commit.apart import commit_apart

        return commit_apart(checkout, request, execute, say)
    return follow_rule(checkout, request, status, execute, say).end


def follow_rule(
    checkout: Checkout, request: Request, before: Status, execute: Execute, say: Say
) -> Outcome:
    def try_to_commit() -> tuple[bool, bool]:
        command, found = ["git", "commit", *request.options], _Finder()
        code = execute(
            command, cwd=checkout.root, env=checkout.env, sink=found, stdin=request.stdin
        )
        return code == 0, found.marker

    head = checkout.head()
    committed, fixed = try_to_commit()
    after = checkout.status()
    end = End.FIRST_TRY if committed else End.UNFIXABLE
    if fixed and not committed and checkout.head() != head:
        end = End.OVERTAKEN
    elif fixed and not committed:
        say("A hook fixed some files. Staging its fixes, and committing once more.")
        for name in after.unstaged:
            say(f"staged again: {name}")
        checkout.git("add", "--update")
        if request.may_be_empty or checkout.is_merging or checkout.git("diff", "--cached", "--raw"):
            end = End.SECOND_TRY if try_to_commit()[0] else End.FAILED_AGAIN
            after = checkout.status()
        else:
            end = End.EMPTIED
    created = sorted(after.untracked - before.untracked)
    for name in created:
        say(f"A hook created {name}, which is not committed.")
    return Outcome(end, created)


class _Finder:
    """A sink that looks for the marker, also where two reads split it."""

    def __init__(self) -> None:
        self.marker, self._last = False, b""

    def __call__(self, data: bytes) -> None:
        self._last = self._last[-len(MARKER) :] + data
        self.marker = self.marker or MARKER in self._last
