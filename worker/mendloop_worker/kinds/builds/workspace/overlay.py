"""Shows a check or a fixer the checkout's large ignored entries without copying them.

The check sees an overlay of three layers. The workspace is on top, and takes every write. The
checkout is at the bottom. Between them, whiteouts hide all of it but the entries that are shared.
One mount of the whole root, unlike one for each entry, lets a check remove or replace an entry.
"""

import errno
import os
import re
import shutil
import stat
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path, PurePath

from mendloop_worker.kinds.builds.workspace.ignored import is_bytecode, mirror
from mendloop_worker.runtime.bubblewrap import BASE, succeeds
from mendloop_worker.runtime.folders import remove_path, remove_tree

# An overlay cannot rename a folder of a lower layer.
_REFUSED_RENAME = re.compile(r"(?i)\bEXDEV\b|cross-?device link|\bos error 18\b|Errno 18\b")
_SMALL_BYTES = 1 << 20
_MOST_LINKS = 40


class Overlay:
    """`names` are the shared entries, from the root. `folder` is for its own files."""

    def __init__(self, checkout: Path, root: Path, folder: Path, names: Collection[str]) -> None:
        self._checkout, self._root, self.names = checkout, root, frozenset(names)
        self._mask, self._work = folder / "mask", folder / "work"
        self._parents = sorted({parent for name in names for parent in PurePath(name).parents})
        self._hidden: set[PurePath] = set()
        self._times: dict[PurePath, int | None] = {}
        """When each parent's entries had last changed, as the whiteouts were laid."""

    def mounted_at(self, place: Path) -> list[str]:
        """Bubblewrap's options."""
        lower = ["--overlay-src", self._checkout, "--overlay-src", self._mask]
        return list(map(str, [*lower, "--overlay", self._root, self._work, place]))

    def works(self) -> bool:
        """It takes bubblewrap 0.11 and Linux 5.11, and not every file system can be a layer."""
        return succeeds([*BASE, *self.mounted_at(self._checkout), "true"])

    def shares(self, path: PurePath) -> bool:
        """Whether a path, from the root, is a shared entry or lies in one."""
        return any(each.as_posix() in self.names for each in (path, *path.parents))

    def hide_the_rest(self) -> None:
        """Lay a whiteout over each of the checkout's other entries, as they are now."""
        remove_tree(self._mask)
        self._work.mkdir(parents=True, exist_ok=True)
        for parent in self._parents:
            (self._mask / parent).mkdir()
        self._times = {parent: self._time_of(parent) for parent in self._parents}
        self._hidden = self._the_rest()
        for path in self._hidden:
            os.mknod(self._mask / path, stat.S_IFCHR)

    def undo_writes(self) -> None:
        """Take from the workspace what the last check wrote to the shared entries, or hid."""
        for parent in self._parents[1:]:
            if _hides(self._root / parent):
                remove_path(self._root / parent)
        for name in self.names:
            _clear(self._checkout / name, self._root / name)

    def raise_to_the_top(self, name: str, watch: Callable[[], object], *, whole: bool) -> None:
        """Put an entry in the workspace, so that it can be given a time. Of a folder, only itself.

        Unless `whole`, only small files are worth that.
        """
        source, target = self._checkout / name, self._root / name
        with suppress(FileNotFoundError, PermissionError):
            status = source.lstat()
            if not stat.S_ISDIR(status.st_mode):
                if whole or status.st_size <= _SMALL_BYTES:
                    mirror(source, target, watch)
            elif whole or name in self.names:
                target.mkdir(parents=True, exist_ok=True)
                shutil.copymode(source, target)

    def may_have_misled(self, output: str) -> bool:
        """Whether a command may have ended otherwise on a copy."""
        return tells_of_a_refused_rename(output) or self.may_have_shown_a_new_file()

    def may_have_shown_a_new_file(self) -> bool:
        """Whether the user may have made one since the whiteouts were laid, even briefly."""
        if any(self._time_of(parent) != time for parent, time in self._times.items()):
            return True
        try:
            return not self._the_rest() <= self._hidden  # The times can be coarse.
        except OSError:
            return True

    def glob(self, folder: Path, pattern: str) -> Iterator[Path]:
        """What matches in a folder of the workspace, each in the layer where the check saw it."""
        yield from (path for path in folder.glob(pattern) if not path.is_char_device())
        for found in (self._checkout / folder.relative_to(self._root)).glob(pattern):
            path = found.relative_to(self._checkout)
            is_covered = os.path.lexists(self._root / path) or any(
                _hides(self._root / parent) for parent in path.parents
            )
            if self.shares(path) and not is_covered:
                yield found

    def source_of(self, path: Path) -> Path:
        """Where a path of the workspace can be read from outside the mount, before any write."""
        is_inside = path.is_relative_to(root := self._root.resolve())
        if is_inside and self.shares(name := path.relative_to(root)):
            return self._checkout / name
        return path

    def resolve(self, path: Path) -> Path:
        """As `Path.resolve` would in the mount, where a link may lead into the checkout."""
        root = self._root.resolve()
        for _ in range(_MOST_LINKS):
            followed = self.source_of(path).resolve()
            if followed.is_relative_to(self._checkout) and not followed.is_relative_to(root):
                followed = root / followed.relative_to(self._checkout)
            if followed == path:
                return path
            path = followed
        raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))

    def _time_of(self, folder: PurePath) -> int | None:
        with suppress(OSError):
            return (self._checkout / folder).stat().st_ctime_ns
        return None

    def _the_rest(self) -> set[PurePath]:
        entries = {
            parent / entry.name
            for parent in self._parents
            for entry in (self._checkout / parent).iterdir()
        }
        return entries - {*self._parents, *map(PurePath, self.names)}


def tells_of_a_refused_rename(output: str) -> bool:
    return bool(_REFUSED_RENAME.search(output))


def _hides(path: Path) -> bool:
    """Whether this path of the top layer keeps a folder of the same name from showing through."""
    try:
        if not stat.S_ISDIR(path.lstat().st_mode):
            return True
        return "user.overlay.opaque" in os.listxattr(path)  # It was removed and made again.
    except (FileNotFoundError, NotADirectoryError):
        return False


def _clear(source: Path, target: Path) -> None:
    """Remove `target`, but for bytecode of installed packages, as `mirror` does."""
    if not os.path.lexists(target):
        return
    if _hides(target) or source.is_symlink() or not source.is_dir():
        remove_path(target)
        return
    target.chmod(stat.S_IMODE(source.stat().st_mode) | stat.S_IRWXU)
    for entry in target.iterdir():
        if not is_bytecode(entry) or _hides(entry):
            _clear(source / entry.name, entry)
    with suppress(OSError):
        target.rmdir()
