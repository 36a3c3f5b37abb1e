"""Changes copies of a checkout's files, and then renames them into place.

`git apply` removes every file that it changes before it writes any. A full disk or a kill would
then lose the uncommitted work in them.
"""

import os
import shutil
import signal
import stat
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryDirectory

from mendloop_core.errors import BadInput, MendloopError

Stamp = tuple[int, int, int] | None


def stamps_of(root: Path, names: Collection[Path]) -> dict[Path, Stamp]:
    return {name: _stamp(root.resolve() / name) for name in names}


@contextmanager
def staged(root: Path, before: Mapping[Path, Stamp]) -> Iterator[Path]:
    """Yields a stand-in for the checkout. These files are taken over unless the block raises."""
    root, names = root.resolve(), before.keys()
    with TemporaryDirectory(prefix="mendloop-") as folder:
        _mirror(root, stage := Path(folder).resolve(), names)
        yield stage
        written = {name for name in names if _stamp(stage / name)}
        removed = {name for name in names if before[name]} - written
        if held := [name for name in removed if not os.access((root / name).parent, os.W_OK)]:
            raise MendloopError(f"cannot remove {root / held[0]}, so nothing changed")
        with _waiting_beside(root, stage, written) as waiting:
            for name, stamp in before.items():
                if _stamp(root / name) != stamp:
                    said = f"{root / name} was saved just now, so nothing changed. Try again."
                    raise BadInput(said)
            with _uninterrupted():
                _take_over(root, waiting, removed)


def _mirror(root: Path, stage: Path, names: Collection[Path]) -> None:
    """Copies the files. Links stand for their neighbours, which a filter of git's may need."""
    ways = {up for name in names for up in (name, *name.parents)}
    folders = sorted(up for up in ways if _is_folder(root / up))
    for folder in folders:
        (stage / folder).mkdir(exist_ok=True)
    for name in {*ways, *(folder / ".gitattributes" for folder in folders)}:
        if _stamp(root / name):
            shutil.copy(root / name, stage / name, follow_symlinks=False)
    for path in (each for folder in folders for each in (root / folder).iterdir()):
        with suppress(FileExistsError):
            (stage / path.relative_to(root)).symlink_to(path)


@contextmanager
def _waiting_beside(root: Path, stage: Path, names: set[Path]) -> Iterator[dict[Path, Path]]:
    """Yields each file or new folder with its copy, which is where a rename takes no room."""
    waiting: dict[Path, Path] = {}
    try:
        for name in sorted(names):
            top = next((up for up in reversed(name.parents) if not _is_folder(root / up)), name)
            copy = waiting.setdefault(top, (root / top).with_name(f".mendloop-{token_hex(6)}"))
            _copy(stage / name, copy / name.relative_to(top), root / name)
        yield waiting
    finally:
        for copy in filter(os.path.lexists, waiting.values()):
            if _is_folder(copy):
                shutil.rmtree(copy)
            else:
                copy.unlink()


def _copy(source: Path, target: Path, old: Path) -> None:
    """Who may read it is as for the old file. For a new one its folder and the umask decide."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_symlink():
        shutil.copyfile(source, target, follow_symlinks=False)
        return
    is_program = bool(source.stat().st_mode & stat.S_IXUSR)
    is_new = not _stamp(old) or old.is_symlink()
    target.touch((0o777 if is_program else 0o666) if is_new else 0o600, exist_ok=False)
    with source.open("rb") as data, target.open("wb") as stream:
        shutil.copyfileobj(data, stream)
        stream.flush()
        os.fsync(stream.fileno())
    if not is_new:
        _inherit(old, target, is_program=is_program)


def _inherit(old: Path, new: Path, *, is_program: bool) -> None:
    status = old.stat()
    for owner in ((-1, status.st_gid), (status.st_uid, -1)):
        with suppress(OSError):  # Only root may give a file away.
            os.chown(new, *owner)
    with suppress(PermissionError):  # Some disks have no modes.
        shutil.copystat(old, new)
        os.utime(new)
        if is_program != bool((mode := status.st_mode) & stat.S_IXUSR):
            new.chmod(mode | (mode & 0o444) >> 2 if is_program else mode & ~0o111)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    noted: list[int] = []
    with ExitStack() as afterwards:
        afterwards.callback(lambda: signal.raise_signal(noted[0]) if noted else None)
        with suppress(ValueError):  # This is not the main thread, which alone is interrupted.
            for end in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                handler = signal.signal(end, lambda number, _: noted.append(number))
                afterwards.callback(signal.signal, end, handler or signal.SIG_DFL)
        yield


def _take_over(root: Path, waiting: dict[Path, Path], removed: set[Path]) -> None:
    """Removals come last where they can, so that a renamed file is always somewhere."""
    in_the_way = {name for name in removed if not waiting.keys().isdisjoint((name, *name.parents))}
    inodes = {name: (root / name).lstat().st_ino for name in removed - in_the_way}
    try:
        for name in in_the_way:
            (root / name).unlink()
            _remove_empty_folders(root, name)
        for name, copy in waiting.items():
            if _is_folder(root / name):
                (root / name).rmdir()
            copy.replace(root / name)
        for name, inode in inodes.items():
            if (root / name).lstat().st_ino == inode:  # A disk may not tell `A` from a new `a`.
                (root / name).unlink()
                _remove_empty_folders(root, name)
    except OSError as error:
        said = f"cannot write {root / name}: {error.strerror}. {root} may hold a part of the fix."
        raise MendloopError(said) from error


def _remove_empty_folders(root: Path, name: Path) -> None:
    with suppress(OSError):
        for up in name.parents[:-1]:
            (root / up).rmdir()


def _stamp(path: Path) -> Stamp:
    """None unless a file or a link is there, and no link leads to it."""
    if not _is_folder(path.parent) or _is_folder(path) or not os.path.lexists(path):
        return None
    found = path.lstat()
    return found.st_ino, found.st_size, found.st_ctime_ns


def _is_folder(path: Path) -> bool:
    """And one that no link leads to."""
    return path.is_dir() and path.resolve() == path
