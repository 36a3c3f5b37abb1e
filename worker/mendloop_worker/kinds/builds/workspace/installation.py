"""The files that a set-up command made, and how they get into a workspace at another path."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from mendloop_worker.kinds.builds.workspace.checkout_paths import CheckoutPaths
from mendloop_worker.kinds.builds.workspace.ignored import mirror

_LARGEST_REWRITTEN = 8 << 20


@dataclass(frozen=True)
class Installation:
    folder: Path
    names: list[str]
    """Its files and folders, from the root of the repository and from `folder`."""
    rewritten: list[str]
    """The tracked files that it wrote, such as generated code."""
    made_at: Path
    """Where the command saw the repository."""
    holding: list[str]
    """The text files and links that hold that path, such as a virtual environment's scripts."""

    def copy_to(
        self, root: Path, seen_at: Path, watch: Callable[[], object], *, for_a_check: bool
    ) -> None:
        """A fixer gets the tracked files as the tree has them, or they would be in its patch."""
        for name in (*self.names, *self.rewritten) if for_a_check else self.names:
            mirror(self.folder / name, root / name, watch)
        if seen_at == self.made_at:
            return
        paths = CheckoutPaths(self.made_at, (), seen_at)
        for file in (root / name for name in self.holding):
            moved, status = paths.moved(_contents(file)), file.lstat()
            is_link = file.is_symlink()
            file.unlink()
            if is_link:
                file.symlink_to(os.fsdecode(moved))
            else:
                file.write_bytes(moved)
                file.chmod(status.st_mode)
                # Just later than its source, so that the next copy does not take it for that.
                os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns + 1_000))


def files_in(root: Path, names: Iterable[str]) -> Iterator[Path]:
    """These entries, and all that is in them. No link is followed."""
    for entry in (root / name for name in names):
        yield entry
        for parent, folders, files in () if entry.is_symlink() else os.walk(entry):
            yield from (Path(parent, name) for name in (*folders, *files))


def holding_the_path(root: Path, names: Iterable[str], made_at: Path) -> Iterator[str]:
    last_part = os.fsencode(made_at.name.split()[0]) if made_at.name.isascii() else b""
    paths = CheckoutPaths(made_at, (), made_at / "elsewhere")
    for file in files_in(root, names):
        with suppress(OSError):
            is_small = file.is_file() and file.stat().st_size <= _LARGEST_REWRITTEN
            data = _contents(file) if is_small or file.is_symlink() else b""
            if last_part in data and b"\0" not in data and paths.moved(data) != data:
                yield file.relative_to(root).as_posix()


def _contents(file: Path) -> bytes:
    return os.fsencode(file.readlink()) if file.is_symlink() else file.read_bytes()
