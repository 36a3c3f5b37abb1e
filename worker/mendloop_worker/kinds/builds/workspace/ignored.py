"""Copies a checkout's ignored files, such as `.venv` and `node_modules`, into a workspace.

Links would not do: through them, a check's writes would reach the user's own files.
"""

import os
import shutil
import stat
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from mendloop_core.ignored import ignored_entries
from mendloop_worker.runtime.folders import remove_path

MAX_BYTES = 4 << 30


def ignored_in(
    checkout: Path, submodules: tuple[str, ...], home: Path
) -> tuple[list[str], list[str]]:
    """Return the ignored entries to copy, and those that do not fit in `MAX_BYTES`."""
    offered: list[str] = []
    too_large: list[str] = []
    room = MAX_BYTES
    sizes = {
        name: _size(checkout / name)
        for name in ignored_entries(checkout, submodules)
        if not home.is_relative_to(checkout / name)
        if not (checkout / name).is_relative_to(home)
    }
    for name in sorted(sizes, key=sizes.__getitem__):
        room -= sizes[name]
        (offered if room >= 0 else too_large).append(name)
    return offered, too_large


def mirror(source: Path, target: Path, watch: Callable[[], object]) -> None:
    """Make `target` a copy of `source`, writing only what differs in mode, size or time."""
    with suppress(FileNotFoundError, PermissionError):
        theirs, ours = source.lstat(), target.lstat() if os.path.lexists(target) else None
        if stat.S_ISDIR(theirs.st_mode):
            watch()
            if ours and not stat.S_ISDIR(ours.st_mode):
                target.unlink()
            target.mkdir(parents=True, exist_ok=True)
            names = {entry.name for entry in source.iterdir()}
            for extra in target.iterdir():
                # Bytecode of installed packages is slow to make again, and cannot go stale.
                is_bytecode = "site-packages" in extra.parts and "__pycache__" in extra.parts
                if extra.name not in names and not is_bytecode:
                    remove_path(extra)
            for name in names:
                mirror(source / name, target / name, watch)
        elif not ours or _mark(ours) != _mark(theirs):
            remove_path(target)
            target.parent.mkdir(parents=True, exist_ok=True)
            if stat.S_ISREG(theirs.st_mode) or stat.S_ISLNK(theirs.st_mode):
                shutil.copy2(source, target, follow_symlinks=False)


def _size(path: Path) -> int:
    total = 0
    with suppress(OSError):
        total = path.lstat().st_size
        for parent, _, files in () if path.is_symlink() else os.walk(path):
            total += sum(os.lstat(f"{parent}/{name}").st_size for name in files)
    return total


def _mark(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_mode, status.st_size, status.st_mtime_ns
