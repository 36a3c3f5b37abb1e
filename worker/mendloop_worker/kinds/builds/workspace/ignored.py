"""Copies a checkout's ignored files, such as `.venv` and `node_modules`, into a workspace.

Links would not do: through them, a check's writes would reach the user's own files.
"""

import os
import shutil
import stat
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from mendloop_core.ignored import ignored_entries
from mendloop_worker.kinds.builds.workspace.fingerprint import Fingerprint, statuses
from mendloop_worker.runtime.folders import remove_path

MAX_BYTES = 4 << 30
_SHARED_FROM_BYTES = 32 << 20
_FINGERPRINTS = 1 << 53
"""Any reader of JSON holds a number below this."""
_BYTES_A_FILE = 32 << 10
"""Making a file takes about as long as copying this much."""


class Listing(NamedTuple):
    """A checkout's ignored entries."""

    offered: list[str]
    too_large: list[str]
    """Those that do not fit in `MAX_BYTES`."""
    shareable: list[str]
    """Of those offered, the ones that are slow to copy, and that an overlay shows as a copy."""
    fingerprint: int | None = None
    """Of those offered."""
    fingerprints: Mapping[str, int] = {}
    """Of each."""


class _Size(NamedTuple):
    bytes: int
    files: int
    is_plain: bool
    fingerprint: int


def ignored_in(checkout: Path, submodules: tuple[str, ...], home: Path) -> Listing:
    found, room = Listing([], [], []), MAX_BYTES
    real_checkout, real_home = checkout.resolve(), home.resolve()
    sizes = {
        name: _size(checkout / name, real_checkout, real_home)
        for name in ignored_entries(checkout, submodules)
        if not home.is_relative_to(checkout / name)
        if not (checkout / name).is_relative_to(home)
    }
    for name, size in sorted(sizes.items(), key=lambda item: item[1].bytes):
        room -= size.bytes
        (found.offered if room >= 0 else found.too_large).append(name)
        is_slow = size.bytes + size.files * _BYTES_A_FILE >= _SHARED_FROM_BYTES
        if room >= 0 and is_slow and size.is_plain:
            found.shareable.append(name)
    each = {name: sizes[name].fingerprint % _FINGERPRINTS for name in found.offered}
    return found._replace(fingerprint=sum(each.values()) % _FINGERPRINTS, fingerprints=each)


def is_bytecode(path: Path) -> bool:
    """Bytecode of installed packages is slow to make again, and cannot go stale."""
    return "site-packages" in path.parts and "__pycache__" in path.parts


def mirror(source: Path, target: Path, watch: Callable[[], object]) -> None:
    """Make `target` a copy of `source`, writing only what differs in mode, size or time."""
    with suppress(FileNotFoundError, PermissionError):
        theirs, ours = source.lstat(), target.lstat() if os.path.lexists(target) else None
        target.parent.mkdir(parents=True, exist_ok=True)
        _mirror(str(source), theirs, str(target), ours, watch)


def _mirror(
    source: str,
    theirs: os.stat_result,
    target: str,
    ours: os.stat_result | None,
    watch: Callable[[], object],
) -> None:
    """Paths are text here: `Path` would double the time for `node_modules`."""
    if not stat.S_ISDIR(theirs.st_mode):
        if ours and _mark(ours) == _mark(theirs):
            return
        if ours:
            remove_path(Path(target))
        if stat.S_ISREG(theirs.st_mode) or stat.S_ISLNK(theirs.st_mode):
            shutil.copy2(source, target, follow_symlinks=False)
        return
    watch()
    if not (ours and stat.S_ISDIR(ours.st_mode)):
        remove_path(Path(target))
        Path(target).mkdir()
    elif ours.st_mode & stat.S_IRWXU != stat.S_IRWXU:  # The last check locked it.
        Path(target).chmod(stat.S_IMODE(ours.st_mode) | stat.S_IRWXU)
    wanted, present = _children(source), _children(target)
    for extra in (Path(target, name) for name in present.keys() - wanted.keys()):
        if not is_bytecode(extra):
            remove_path(extra)
    for name, child in wanted.items():
        with suppress(FileNotFoundError, PermissionError):
            old = present[name].stat(follow_symlinks=False) if name in present else None
            _mirror(child.path, child.stat(follow_symlinks=False), f"{target}/{name}", old, watch)


def _children(folder: str) -> dict[str, os.DirEntry[str]]:
    with os.scandir(folder) as children:
        return {child.name: child for child in children}


def _size(entry: Path, checkout: Path, home: Path) -> _Size:
    """An entry is plain if it is all ours to write, on one device, and has no socket or pipe."""
    total, files, is_plain, fingerprint = 0, 0, True, Fingerprint(entry, checkout, home)
    ours = (os.geteuid(), os.getegid(), checkout.stat().st_dev)
    for path, status in statuses(str(entry)):
        mode = status.st_mode
        if stat.S_ISDIR(mode):
            is_usable = mode & stat.S_IRWXU == stat.S_IRWXU
        else:
            is_usable = stat.S_ISREG(mode) or stat.S_ISLNK(mode)
            total += status.st_size
        is_plain = is_plain and is_usable and (status.st_uid, status.st_gid, status.st_dev) == ours
        files += 1
        fingerprint.add(path, status)
    return _Size(total, files, is_plain, fingerprint.value)


def _mark(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_mode, status.st_size, status.st_mtime_ns
