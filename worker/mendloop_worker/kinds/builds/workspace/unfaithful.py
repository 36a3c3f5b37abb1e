"""For when the copy cannot give the verdict that the user's checkout would."""

import shlex
from pathlib import Path

from mendloop_core.records import Reason
from mendloop_worker.protocols import GiveUp

_TRIPWIRE = ".git/mendloop-tripwire"


class UnfaithfulCopy(GiveUp):
    def __init__(self, cause: str) -> None:
        super().__init__(Reason.ENVIRONMENT, cause)


def tripwire(root: Path, cause: str) -> str:
    """A shell line to put where the copy lacks something. A check may hide that it failed."""
    return f"printf %s {shlex.quote(cause)} > {shlex.quote(str(root / _TRIPWIRE))}; false"


def raise_if_tripped(root: Path) -> None:
    if (root / _TRIPWIRE).is_file():
        raise UnfaithfulCopy((root / _TRIPWIRE).read_text(errors="replace"))
