"""Gives freshly checked-out files what they have on the user's disk and not in git."""

import os
import time
from collections.abc import Collection
from contextlib import suppress
from itertools import islice
from pathlib import Path

from mendloop_worker.kinds.build.repository import Repository

_DAY = 86_400 * 10**9
_MOST_NEIGHBOURS = 1_000


def write_verbatim(repository: Repository, root: Path, patched: Collection[str]) -> list[str]:
    """Such as a script with CRLF that git stores with LF. Returns the files that it wrote."""
    files = {path: entry for path, entry in repository.view.verbatim.items() if path not in patched}
    contents = repository.read_objects([blob for _, blob in files.values()])
    for (path, (mode, _)), data in zip(files.items(), contents, strict=True):
        (root / path).write_bytes(data or b"")
        (root / path).chmod(int(mode, 8) & 0o777)
    return list(files)


def order_times(repository: Repository, root: Path, patched: Collection[str]) -> None:
    """Keep every time fresh, so that nothing built earlier passes for current, but in its order.

    `make` would otherwise take last night's `parser.c` to be as new as today's `parser.y`.
    """
    now = time.time_ns()
    times = dict.fromkeys(repository.untracked(), now - _DAY)
    for rank, group in enumerate([*repository.view.by_age, patched]):
        times |= dict.fromkeys(group, now + rank * 1_000)
    for path, moment in times.items():
        with suppress(FileNotFoundError, NotADirectoryError):
            os.utime(root / path, ns=(moment, moment), follow_symlinks=False)


def link_neighbours(checkout: Path, root: Path) -> None:
    """Let `../shared` lead where it does from the checkout, for a command with no sandbox."""
    with suppress(PermissionError):
        for entry in islice(checkout.parent.iterdir(), _MOST_NEIGHBOURS):
            is_alias = entry.is_symlink() and os.path.realpath(entry) == str(checkout)
            with suppress(FileExistsError):
                (root.parent / entry.name).symlink_to(root.name if is_alias else entry)
