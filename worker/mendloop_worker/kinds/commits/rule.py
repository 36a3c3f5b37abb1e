"""Commit; if hooks fixed files, stage their fixes and commit once more. There is no third try."""

import re
from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from pathlib import Path
from typing import NamedTuple, Protocol

from mendloop_core.process import Sink, fatal_signal
from mendloop_worker.kinds.commits.checkout import Checkout, WorktreeStatus
from mendloop_worker.kinds.commits.request import Request

MARKER = b"- files were modified by this hook"
_HOOK_KILLED = re.compile(rb"(?m) died of signal \d+$|^(\x1b\[\d+m)?- exit code: (-\d|137\b)")
"""In git's words, which may start in mid-line, and in pre-commit's, which may be coloured."""

Say = Callable[[str], object]
"""Takes a warning for the user."""
OnRestage = Callable[[Sequence[str]], object]
"""Takes the files that hooks fixed, just before they are staged for the second try."""


class Execute(Protocol):
    """Runs `git commit` and returns its exit code, or None if time ran out."""

    def __call__(
        self, command: Sequence[str], *, cwd: Path, env: Mapping[str, str], sink: Sink, stdin: bytes
    ) -> int | None: ...


class End(Enum):
    """How a commit ended. The value is the message for the user."""

    FIRST_TRY = "Committed on the first try."
    SECOND_TRY = "Committed, with the hooks' fixes."
    UNFIXABLE = "The commit failed, and no hook offered a fix."
    FAILED_AGAIN = "The commit failed again after the hooks' fixes, which are kept."
    CUT_SHORT = "Git or a hook was killed, or ran out of time."
    EMPTIED = "The hooks' fixes undo all that was staged, so there is nothing to commit."
    OVERTAKEN = "Another commit or a checkout moved HEAD meanwhile, so nothing is committed."
    STAGED_A_LINK = "A hook staged files that the private copy only links to. Use `git commit`."

    @property
    def committed(self) -> bool:
        return self in (End.FIRST_TRY, End.SECOND_TRY)


class Outcome(NamedTuple):
    end: End
    created: list[str]
    """Files that a hook made, which are not committed."""


def follow_rule(
    checkout: Checkout,
    request: Request,
    before: WorktreeStatus,
    execute: Execute,
    say: Say,
    *,
    has_moved: Callable[[], bool],
    on_restage: OnRestage,
) -> Outcome:
    """Commit in `checkout`, and once more if hooks fixed files.

    There is no second try if `has_moved` says that the user's HEAD has moved meanwhile.
    """

    def try_to_commit(passed: End, failed: End) -> tuple[End, bool]:
        command, found = ["git", "commit", *request.options], _HookWatch()
        folder = checkout.root / request.folder
        cwd = folder if folder.is_dir() else checkout.root
        code = execute(command, cwd=cwd, env=checkout.env, sink=found, stdin=request.stdin)
        if code is None or code < 0 or fatal_signal(code) or (code and found.killed_hook):
            return End.CUT_SHORT, False  # A hook may have left a file half written.
        return (failed, found.marker) if code else (passed, False)

    end, fixed = try_to_commit(End.FIRST_TRY, End.UNFIXABLE)
    after = checkout.status()
    if fixed and has_moved():
        end = End.OVERTAKEN
    elif fixed:
        on_restage(after.unstaged)
        checkout.git("add", "--update")
        if request.may_be_empty or checkout.is_merging or checkout.git("diff", "--cached", "--raw"):
            end, _ = try_to_commit(End.SECOND_TRY, End.FAILED_AGAIN)
            after = checkout.status()
        else:
            end = End.EMPTIED
    created = [] if end is End.CUT_SHORT else sorted(after.untracked - before.untracked)
    for name in created:
        say(f"A hook created {name}, which is not committed.")
    return Outcome(end, created)


class _HookWatch:
    """A sink that looks for what hooks did in the output, even if it is split between two reads."""

    def __init__(self) -> None:
        self.marker, self.killed_hook, self._last = False, False, b""

    def __call__(self, data: bytes) -> None:
        self._last = self._last[-1_000:] + data
        self.marker = self.marker or MARKER in self._last
        self.killed_hook = self.killed_hook or bool(_HOOK_KILLED.search(self._last))
