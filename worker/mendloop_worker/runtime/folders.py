"""Creates the folders that steps work in, and removes those whose worker died."""

import fcntl
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from secrets import token_hex

_IDLE = ".idle"


class Folders:
    """One step's folders, made on first use.

    Holds an flock while in use; the kernel releases it if the worker dies.
    """

    def __init__(self, root: Callable[[], Path], job_id: str) -> None:
        self._root, self._job_id = root, job_id
        self._held = ExitStack()

    @cached_property
    def _own(self) -> Path:
        own = self._root() / f"{self._job_id}.{token_hex(4)}"
        with lock_folder(own.parent, fcntl.LOCK_SH):
            own.mkdir(mode=0o700)
            self._held.enter_context(lock_folder(own, fcntl.LOCK_EX))
        self._held.callback(remove_tree, own)
        return own

    @cached_property
    def scratch(self) -> Path:
        """A folder that is removed when the step ends."""
        (self._own / "scratch").mkdir()
        return self._own / "scratch"

    @cached_property
    def kept(self) -> Path:
        """A folder with what the job's previous step on this host handed on, if anything."""
        kept = self._own / "kept"
        try:
            self._idle.rename(kept)
        except OSError:
            kept.mkdir()
        return kept

    @property
    def _idle(self) -> Path:
        return self._root() / f"{self._job_id}{_IDLE}"

    def hand_on(self) -> None:
        """Leave the kept folder for the job's next step."""
        if "kept" in vars(self):
            with suppress(OSError):
                self.kept.rename(self._idle)

    def close(self) -> None:
        self._held.close()


def clear_abandoned(root: Path, is_live: Callable[[str], bool]) -> None:
    """Remove the folders of steps whose worker died, and of jobs that have ended."""
    with ExitStack() as held:
        abandoned = []
        with lock_folder(root, fcntl.LOCK_EX):
            for folder in root.iterdir():
                if folder.suffix == _IDLE and is_live(folder.stem):
                    continue
                with suppress(OSError):
                    held.enter_context(lock_folder(folder, fcntl.LOCK_EX | fcntl.LOCK_NB))
                    abandoned.append(folder)
        for folder in abandoned:
            remove_tree(folder)


def remove_path(path: Path) -> None:
    """Remove a folder, a file or a link, if it exists."""
    if path.is_dir() and not path.is_symlink():
        remove_tree(path)
    else:
        path.unlink(missing_ok=True)


def remove_tree(folder: Path) -> None:
    """Remove a folder, even if a build made parts of it read-only, as Go does its module cache."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        for parent, names, _ in os.walk(folder):
            for child in (Path(parent, name) for name in names):
                if not child.is_symlink():
                    with suppress(OSError):
                        child.chmod(0o700)
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def lock_folder(folder: Path, how: int) -> Iterator[None]:
    """Hold an flock on the folder, which the kernel releases if this process dies."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, how)
        yield
    finally:
        os.close(descriptor)
