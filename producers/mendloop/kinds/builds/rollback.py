"""Puts a checkout's files back when a change to them fails half way.

`git apply` removes every file that it changes before it writes any. On a full disk, that would
lose the uncommitted work in them.
"""

import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from secrets import token_hex

from mendloop_core.errors import MendloopError

_Stamp = tuple[int, int, int]


@contextmanager
def all_or_nothing(root: Path, names: Collection[Path]) -> Iterator[None]:
    """If the block raises, these files are as they were before it."""
    # On the checkout's own disk, so that a file is put back by a rename, which takes no room.
    copies = root / f".mendloop-{token_hex(6)}"
    before = {name: _stamp(root / name) for name in names}
    new_folders = {root / up for name in names for up in name.parents if not _is_folder(root / up)}
    try:
        for name in filter(before.get, names):
            (copies / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(root / name, copies / name, follow_symlinks=False)
    except BaseException:
        shutil.rmtree(copies, ignore_errors=True)
        raise
    try:
        yield
    except BaseException:
        _put_back(root, copies, before, new_folders)
        shutil.rmtree(copies, ignore_errors=True)
        raise
    shutil.rmtree(copies, ignore_errors=True)


def _put_back(
    root: Path, copies: Path, before: dict[Path, _Stamp | None], new_folders: set[Path]
) -> None:
    try:
        changed = [name for name, stamp in before.items() if _stamp(root / name) != stamp]
        for name in changed:
            if _stamp(root / name):
                (root / name).unlink()
        for folder in sorted(new_folders, reverse=True):
            if _is_folder(folder):
                with suppress(OSError):  # Someone else has put a file there.
                    folder.rmdir()
        for name in filter(before.get, changed):
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(copies / name, root / name)
    except OSError as error:
        raise MendloopError(
            f"{root} was patched in part, and could not be put back: {error.strerror}. "
            f"The files that are not back yet are in {copies}."
        ) from error


def _stamp(path: Path) -> _Stamp | None:
    """None unless the checkout itself holds a file or a link there."""
    if not _is_folder(path.parent) or _is_folder(path) or not os.path.lexists(path):
        return None
    found = path.lstat()
    return found.st_ino, found.st_size, found.st_ctime_ns


def _is_folder(path: Path) -> bool:
    """And one that no link leads to."""
    return path.is_dir() and path.resolve() == path
