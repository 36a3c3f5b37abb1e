"""Records a commit on a copy in the user's git directory, so that a later run can finish it."""

import fcntl
import json
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from itertools import dropwhile
from pathlib import Path
from typing import NamedTuple

from mendloop_core.errors import MendloopError
from mendloop_core.files import write_whole
from mendloop_worker.kinds.commits.checkout import JOURNAL_PREFIX, Checkout, Position
from mendloop_worker.runtime.folders import lock_folder, remove_tree

_LOCK_SECONDS = 5


class Plan(NamedTuple):
    """The state that the commit started from. It is saved before each try."""

    head: str | None
    branch: str
    staged: str
    """The tree of the user's index."""
    wanted: str
    """The tree of the copy, which differs from `staged` by a pathspec's files."""
    named: list[str]
    """The files that the pathspec names."""
    merge_state: dict[str, str]
    """A digest of each file, such as MERGE_HEAD, that the commit removes."""
    folder: str
    job: str
    tries: int = 0
    untracked: Mapping[str, str] = {}
    """The fingerprint of each untracked or ignored file that a hook may replace."""

    @property
    def start(self) -> Position:
        return Position(self.head, self.branch)


class Journal:
    """A folder with the plan, and the reflog in which git itself records the copy's commit."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.head_log = folder / "reflog"

    def save(self, plan: Plan) -> None:
        write_whole(self.folder / "plan.json", [json.dumps(plan._asdict()).encode()])

    def load(self) -> Plan | None:
        """Return the saved plan, or None if no try has begun."""
        with suppress(FileNotFoundError):
            return Plan(**json.loads((self.folder / "plan.json").read_bytes()))
        return None

    def start_log(self, log: Path) -> None:
        """Start the copy's reflog of HEAD with the user's entries, since hooks may read them."""
        entries = log.read_bytes() if log.exists() else b""
        self.head_log.write_bytes(entries)
        (self.folder / "reflog.before").write_bytes(entries)

    def new_log_entries(self) -> list[bytes]:
        """Return the entries added since `start_log`.

        They are found by content, since a hook's `git gc` may have expired some of the old ones.
        """
        old = iter((self.folder / "reflog.before").read_bytes().splitlines(keepends=True))
        entries = self.head_log.read_bytes().splitlines(keepends=True)
        return list(dropwhile(lambda entry: entry in old, entries))

    def remove(self) -> None:
        (self.folder / "plan.json").unlink(missing_ok=True)
        remove_tree(self.folder)

    @contextmanager
    def git_lock(self, file: Path) -> Iterator[None]:
        """Hold git's lock on a file. The lock names this journal, so a later run can clear it."""
        lock, deadline = _lock_of(file), time.monotonic() + _LOCK_SECONDS
        while True:
            with suppress(FileExistsError), lock.open("x") as stream:
                stream.write(self.folder.name)
                break
            if time.monotonic() > deadline:
                raise MendloopError(f"{lock} exists. If no git command is running, remove it.")
            time.sleep(0.05)  # An editor's `git status` holds the lock for a moment.
        try:
            yield
        finally:
            lock.unlink(missing_ok=True)

    def clear_git_lock(self, file: Path) -> None:
        """Remove git's lock on a file, if this journal's process left it behind."""
        with suppress(FileNotFoundError):
            if _lock_of(file).read_bytes() == self.folder.name.encode():
                _lock_of(file).unlink()


@contextmanager
def new_journal(checkout: Checkout) -> Iterator[Journal]:
    """Create a journal and hold an flock on it, which the kernel releases if this process dies."""
    with ExitStack() as held:
        with lock_folder(checkout.git_dir, fcntl.LOCK_EX):
            folder = Path(tempfile.mkdtemp(prefix=JOURNAL_PREFIX, dir=checkout.git_dir))
            held.enter_context(lock_folder(folder, fcntl.LOCK_EX))
        yield Journal(folder)


@contextmanager
def abandoned_journals(checkout: Checkout) -> Iterator[list[Journal]]:
    """Yield the journals whose process has died. No other run can make or take one meanwhile."""
    with lock_folder(checkout.git_dir, fcntl.LOCK_EX):
        folders = checkout.journals()
        yield [Journal(folder) for folder in folders if not is_in_use(folder)]


def is_in_use(folder: Path) -> bool:
    """Return whether a live process holds the folder's flock."""
    try:
        with lock_folder(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
            return False
    except OSError as error:
        return not isinstance(error, FileNotFoundError)


def _lock_of(file: Path) -> Path:
    return file.with_name(f"{file.name}.lock")
