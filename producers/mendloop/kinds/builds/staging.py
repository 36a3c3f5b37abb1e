"""Changes copies of a checkout's files, and then renames them into place.

`git apply` removes every file that it changes before it writes any. A full disk or a kill would
then lose the uncommitted work in them.
"""

import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from secrets import token_hex

from mendloop_core.errors import BadInput, MendloopError


@contextmanager
def staged(root: Path, names: Collection[Path]) -> Iterator[Path]:
    """Yields a folder with copies of these files. They are taken over unless the block raises."""
    shared = Path(os.path.commonpath([name.parent for name in names]))
    near = next(root / up for up in (shared, *shared.parents) if _is_folder(root / up))
    stage = near / f".mendloop-{token_hex(6)}"  # On their disk, where a rename takes no room.
    before = {name: _stamp(root / name) for name in names}
    attributes = {up / ".gitattributes" for name in names for up in name.parents}
    try:
        for name in {*names, *attributes}:
            if _stamp(root / name):
                (stage / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(root / name, stage / name, follow_symlinks=False)
        yield stage
        for name, stamp in before.items():
            if _stamp(root / name) != stamp:
                raise BadInput(f"{root / name} was saved just now, so nothing changed. Try again.")
        written = {name for name in names if _stamp(stage / name)}
        removed = {name for name in names if before[name]} - written
        _take_over(root, stage, written, removed)
    finally:
        shutil.rmtree(stage, ignore_errors=True)
    for name in removed:
        _remove_empty_folders(root, name)


def _take_over(root: Path, stage: Path, written: set[Path], removed: set[Path]) -> None:
    """Removals come last where they can, so that a renamed file is always somewhere."""
    folders = {up for name in written for up in name.parents}
    in_the_way = {name for name in removed if name in folders or written & set(name.parents)}
    links_to_folders = {name for name in written if _stamp(root / name) and (root / name).is_dir()}
    try:
        for name in in_the_way | links_to_folders:
            (root / name).unlink()
            _remove_empty_folders(root, name)
        for name in sorted({_with_its_new_folders(root, name) for name in written}):
            if _is_folder(root / name):
                (root / name).rmdir()
            shutil.move(stage / name, root / name)
        for name in removed - in_the_way:
            (root / name).unlink()
    except OSError as error:
        raise MendloopError(
            f"cannot write {error.filename}: {error.strerror}. {root} may hold a part of the fix."
        ) from error


def _with_its_new_folders(root: Path, name: Path) -> Path:
    return next((up for up in reversed(name.parents) if not _is_folder(root / up)), name)


def _remove_empty_folders(root: Path, name: Path) -> None:
    with suppress(OSError):
        for up in name.parents[:-1]:
            (root / up).rmdir()


def _stamp(path: Path) -> tuple[int, int, int] | None:
    """None unless a file or a link is there, and no link leads to it."""
    if not _is_folder(path.parent) or _is_folder(path) or not os.path.lexists(path):
        return None
    found = path.lstat()
    return found.st_ino, found.st_size, found.st_ctime_ns


def _is_folder(path: Path) -> bool:
    """And one that no link leads to."""
    return path.is_dir() and path.resolve() == path
