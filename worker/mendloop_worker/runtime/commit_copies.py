"""The temporary folder in which commits are made on copies, and clearing what they left in it."""

import fcntl
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from mendloop_core.errors import MendloopError
from mendloop_worker.runtime.folders import lock_folder, remove_tree

_KEPT_FOR = "kept-for"


@contextmanager
def copies_folder() -> Iterator[Path]:
    """Hold the folder, as whoever makes or removes a copy must. It is removed when it is empty."""
    base = _place()
    while (lock := _lock(base)) is None:
        pass
    try:
        yield base
    finally:
        with suppress(OSError):
            base.rmdir()
        os.close(lock)


def keep(copy: Path, *, as_long_as: Path | None) -> None:
    """Let a copy outlive its commit while another path exists, or with None, no longer."""
    (copy / _KEPT_FOR).unlink(missing_ok=True)
    if as_long_as:
        (copy / _KEPT_FOR).symlink_to(as_long_as)


def remove_unless_kept(copy: Path) -> None:
    if not (copy / _KEPT_FOR).exists():
        remove_tree(copy)


def clear_commit_copies() -> None:
    """Remove those whose process was killed, or whose checkout is gone. They may hold secrets."""
    with suppress(MendloopError, OSError):
        if not os.path.lexists(_place()):
            return
        with copies_folder() as base:
            for copy in base.iterdir():
                with suppress(OSError), lock_folder(copy, fcntl.LOCK_EX | fcntl.LOCK_NB):
                    remove_unless_kept(copy)


def _place() -> Path:
    return Path(tempfile.gettempdir()).resolve() / f"mendloop-commit-{os.getuid()}"


def _lock(base: Path) -> int | None:
    """None if its last holder removed it meanwhile."""
    with suppress(FileExistsError):
        base.mkdir(mode=0o700)
    with suppress(FileNotFoundError), ExitStack() as unless_held:
        if base.lstat().st_uid != os.getuid() or base.lstat().st_mode & 0o077:
            raise MendloopError(f"{base} is not private. Remove it, or set TMPDIR.")
        unless_held.callback(os.close, lock := os.open(base, os.O_RDONLY))
        fcntl.flock(lock, fcntl.LOCK_EX)
        if os.path.samestat(os.fstat(lock), base.lstat()):
            unless_held.pop_all()
            return lock
    return None
