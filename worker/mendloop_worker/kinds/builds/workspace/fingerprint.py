"""Sums up ignored files in a number that differs once one of them has changed, come or gone."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path, PurePath

from mendloop_core.ignored import is_among_packages

_FILES_BEHIND_LINKS = 10_000
"""A link may lead to a whole disk."""
_UNWATCHED = (".log", "/nohup.out", "/log", "/logs", ".pyc", "/__pycache__")
"""The job's own output may be going to a log."""


class Fingerprint:
    """Of one ignored entry, and of what its links lead to outside the checkout."""

    def __init__(self, entry: Path, checkout: Path, home: Path) -> None:
        """`checkout` and `home` are real paths, with no link in them."""
        self.value, self._room = 0, _FILES_BEHIND_LINKS
        self._checkout, self._home, self._prefix = checkout, home, len(str(entry.parent))

    def add(self, path: str, status: os.stat_result) -> None:
        if not _is_watched(name := path[self._prefix :]):
            return
        self.value += _mark(status)
        if stat.S_ISLNK(status.st_mode):
            target = os.path.realpath(path)
            if not any(map(Path(target).is_relative_to, (self._checkout, self._home))):
                self._add_outside(name, target)

    def _add_outside(self, link: str, target: str) -> None:
        for path, status in islice(statuses(target, but=str(self._home)), max(self._room, 1)):
            self._room -= 1
            self.value += _mark(status) if _is_watched(link + path[len(target) :]) else 0


def statuses(entry: str, *, but: str = "") -> Iterator[tuple[str, os.stat_result]]:
    """Of an entry and all that is in it. No link is followed."""
    with suppress(OSError):
        yield entry, (status := os.lstat(entry))
        folders = [entry] if stat.S_ISDIR(status.st_mode) else []
        while folders:
            with suppress(OSError), os.scandir(folders.pop()) as children:
                for child in (each for each in children if each.path != but):
                    yield child.path, child.stat(follow_symlinks=False)
                    if child.is_dir(follow_symlinks=False):
                        folders.append(child.path)


def _is_watched(name: str) -> bool:
    is_in_logs = "/log/" in name or "/logs/" in name
    is_a_log = is_in_logs and not is_among_packages(PurePath(name))
    return not (is_a_log or name.endswith(_UNWATCHED))


def _mark(status: os.stat_result) -> int:
    """uv and pnpm link files from their caches, and each new link changes a file's ctime."""
    is_shared = status.st_nlink > 1 and stat.S_ISREG(status.st_mode)
    return (status.st_mtime_ns if is_shared else status.st_ctime_ns) + status.st_size
