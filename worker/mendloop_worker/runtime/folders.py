"""Creates the folders that steps work in, and removes those whose worker died."""

import fcntl
import os
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from secrets import token_hex

from mendloop_core.caching import cached_property
from mendloop_core.errors import MendloopError, UnreadableData
from mendloop_core.ledger import Ledger
from mendloop_core.process import capture
from mendloop_core.settings import Settings

SETUPS = "setups"
"""The folder of the home that keeps what set-up commands made."""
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
                os.utime(self.kept)  # First, or another step could remove it as the oldest.
                self.kept.rename(self._idle)

    def take_back(self) -> None:
        """Take what an earlier step handed on, so that it goes when this one ends."""
        with suppress(MendloopError, OSError):
            if "kept" not in vars(self) and self._idle.exists():
                self._idle.rename(self._own / _IDLE)

    def close(self, *, most_idle: int | None = None) -> None:
        """Remove this step's folders, and of those that wait for a next step, the oldest."""
        if most_idle and "kept" in vars(self):
            with suppress(OSError):
                idle = sorted(self._root().glob(f"*{_IDLE}"), key=os.path.getmtime)
                for folder in idle[:-most_idle]:
                    folder.rename(self._own / folder.name)
        self._held.close()


class Tidying:
    """Lets a worker that stops wait for the folders that are being removed, however large."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._removals = 0

    @contextmanager
    def under_way(self) -> Iterator[None]:
        with self._changed:
            self._removals += 1
        try:
            yield
        finally:
            with self._changed:
                self._removals -= 1
                self._changed.notify_all()

    def wait(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._removals)


def clear_workspaces(ledger: Ledger, settings: Settings, tidying: Tidying | None = None) -> None:
    """Remove the folders of steps whose worker died, and of jobs that have ended."""

    def is_live(job_id: str) -> bool:
        try:
            found = ledger.read(job_id)
        except UnreadableData:  # A later release may be working on it.
            return True
        return bool(found and not found.state.record.finished)

    with suppress(MendloopError, OSError), ExitStack() as held:
        root, abandoned = settings.folder("workspaces"), []
        ended = {each for each in root.glob(f"*{_IDLE}") if not is_live(each.stem)}
        with lock_folder(root, fcntl.LOCK_EX):
            for folder in (f for f in root.iterdir() if f.suffix != _IDLE or f in ended):
                with suppress(OSError):
                    held.enter_context(lock_folder(folder, fcntl.LOCK_EX | fcntl.LOCK_NB))
                    abandoned.append(folder)
        with (tidying or Tidying()).under_way():
            for folder in abandoned:
                remove_tree(folder)


def drop_setups(settings: Settings) -> None:
    """For a full disk. They can be made again, and might else fail the same job every night."""
    with suppress(MendloopError, OSError):
        setups, trash = settings.home / SETUPS, settings.folder("workspaces")
        with lock_folder(setups, fcntl.LOCK_EX):  # Moved first, so that none is seen half removed.
            moved = [each.rename(trash / each.name) for each in list(setups.iterdir())]
        for folder in moved:
            remove_tree(folder)


def remove_path(path: Path) -> None:
    """Remove a folder, a file or a link, if it exists."""
    if path.is_dir() and not path.is_symlink():
        remove_tree(path)
    else:
        path.unlink(missing_ok=True)


def remove_tree(folder: Path) -> None:
    """Remove a folder, even if a build made parts of it read-only, as Go does its module cache."""
    with suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
        if folder.exists():
            _make_writable(folder)
            shutil.rmtree(folder, ignore_errors=True)
    if folder.is_dir() and not folder.is_symlink():  # Python stops at about 1,000 levels.
        with suppress(MendloopError, OSError):
            if capture(remove := ["rm", "-rf", "--", str(folder)]).code:
                capture(["chmod", "-R", "u+rwX", "--", str(folder)])
                capture(remove)


def _make_writable(folder: Path) -> None:
    for parent, names, _ in os.walk(folder):
        for child in (Path(parent, name) for name in names):
            if not child.is_symlink():
                with suppress(OSError):
                    child.chmod(0o700)


@contextmanager
def lock_folder(folder: Path, how: int) -> Iterator[None]:
    """Hold an flock on the folder, which the kernel releases if this process dies."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, how)
        yield
    finally:
        os.close(descriptor)
