"""The installed packages that the model may read: where they are, and a search of them."""

import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePath

from mendloop_core.ignored import is_among_packages
from mendloop_core.process import supervise
from mendloop_core.secret_files import is_dotenv
from mendloop_worker.kinds.builds.workspace.repository import plain_environment
from mendloop_worker.kinds.builds.workspace.workspace import Workspace

Match = tuple[str, str, str]
"""A path, a line's number, and its text."""

_SEARCH_SECONDS = 30
_LINE_BYTES = 8_000
_MATCH = re.compile(r"([^\0]*)\0(\d+)\0(.*)", re.S)


class InstalledPackages:
    """Every path that it takes is absolute, and has no symlink in it."""

    def __init__(self, workspace: Workspace, libraries: Sequence[Path]) -> None:
        self._workspace, self._root = workspace, workspace.root.resolve()
        self._libraries = list(dict.fromkeys(folder.resolve() for folder in libraries))

    def hold(self, path: Path) -> bool:
        """Whether a path is part of an installed package, and may be read."""
        if path.is_relative_to(self._root):
            name = path.relative_to(self._root)
            is_ignored = any(map(name.is_relative_to, self._workspace.installed))
            return is_ignored and ".git" not in name.parts and not self._workspace.is_private(name)
        checkout = self._workspace.repository.checkout
        if checkout and path.is_relative_to(checkout := checkout.resolve()):
            # An editable install makes a library of the checkout, with its ignored files.
            is_readable = is_among_packages(path.relative_to(checkout))
        else:
            is_readable = ".git" not in path.parts
        return (
            is_readable and not is_dotenv(path) and any(map(path.is_relative_to, self._libraries))
        )

    def under(self, path: Path) -> list[Path]:
        """The outermost packages' folders at or under a path. The root stands for everywhere."""
        if self.hold(path):
            return [path]
        outside = [each for each in self._libraries if not each.is_relative_to(self._root)]
        return [
            folder
            for folder in (*self._in_the_workspace(), *filter(self.hold, outside))
            if path == self._root or folder.is_relative_to(path)
            if self._workspace.source_of(folder).exists()
        ]

    def search(self, pattern: str, path: Path, most: int) -> tuple[list[Match], bool]:
        """The first matches under a path, and whether they are all that there are."""
        found: dict[Match, None] = {}
        deadline = time.monotonic() + _SEARCH_SECONDS

        def take(file: Path, number: str, text: str) -> None:
            if self.hold(file) and not file.match("*.dist-info/RECORD"):  # A list of hashes.
                name = file.relative_to(self._root) if file.is_relative_to(self._root) else file
                found[os.fsencode(name).decode(errors="replace"), number, text] = None
            if len(found) > most:
                raise _Enough

        with suppress(_Enough):
            places = ((each, self._workspace.source_of(each)) for each in self.under(path))
            if all(_grep(pattern, *place, take, deadline) for place in places):
                return list(found), True
        return list(found)[:most], False

    def _in_the_workspace(self) -> Iterator[Path]:
        # What a symlink leads to is found where it really is, as in pnpm's node_modules/.pnpm.
        for entry in (self._root / name for name in self._workspace.installed):
            if (source := self._workspace.source_of(entry)).is_symlink():
                continue
            if self.hold(entry):
                yield entry
                continue
            for parent, names, _ in os.walk(source):
                packages = sorted(name for name in names if is_among_packages(PurePath(name)))
                names[:] = sorted(set(names).difference(packages))
                folders = (Path(parent, name) for name in packages)
                yield from (entry / f.relative_to(source) for f in folders if not f.is_symlink())


class _Enough(Exception):
    pass


def _grep(
    pattern: str, place: Path, source: Path, take: Callable[[Path, str, str], None], deadline: float
) -> bool:
    """Pass on each match as it comes, since there may be millions. False if time ran out.

    `source` is where the files of `place` are read.
    """
    folder, name = (source, ".") if source.is_dir() else (source.parent, source.name)
    shown = place if source.is_dir() else place.parent
    unfinished = b""

    def sink(data: bytes) -> None:
        nonlocal unfinished
        # A minified file is one line.
        *lines, unfinished = (line[:_LINE_BYTES] for line in (unfinished + data).split(b"\n"))
        for line in lines:
            if found := _MATCH.fullmatch(os.fsdecode(line)):
                text = os.fsencode(found[3]).decode(errors="replace")
                take(shown / found[1], found[2], text)

    code = supervise(
        ["git", "--literal-pathspecs", "grep", "--no-index", "-IEnz", "-e", pattern, "--", name],
        cwd=folder,
        env=plain_environment()
        | {"GIT_DIR": os.devnull},  # So that no repository's config is read.
        timeout=deadline - time.monotonic(),
        sink=sink,
    )
    return code is not None
