"""Ends a job whose private copy cannot give the result that the user's checkout would."""

import shlex
from pathlib import Path

from mendloop_core.records import Reason
from mendloop_worker.protocols import GiveUp

_TRIPWIRE = ".git/mendloop-tripwire"


class UnfaithfulCopy(GiveUp):
    def __init__(self, cause: str) -> None:
        super().__init__(Reason.ENVIRONMENT, cause)


def tripwire(root: Path, cause: str) -> str:
    """Return a shell line that records `cause` and fails, to stand in for something missing.

    It writes a file because a check may hide the failure. `raise_if_tripped` reads that file.
    """
    return f"printf %s {shlex.quote(cause)} > {shlex.quote(str(root / _TRIPWIRE))}; false"


def raise_if_tripped(root: Path) -> None:
    if (root / _TRIPWIRE).is_file():
        raise UnfaithfulCopy((root / _TRIPWIRE).read_text(errors="replace"))
