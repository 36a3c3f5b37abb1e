"""Rewrites the checkout's path in the workspace's files, for a command with no sandbox.

A copied `build/` or `.venv` would otherwise run the user's old code, and write into their files.
"""

import mmap
import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from secrets import token_hex

from mendloop_core.ignored import is_among_packages, is_environment
from mendloop_worker.kinds.builds.workspace.checkout_paths import CheckoutPaths
from mendloop_worker.kinds.builds.workspace.unfaithful import tripwire

_LARGEST_REWRITTEN = 64 << 20
_LAUNCHER = re.compile(r"(^|/)\.?bin/|\.(pth|egg-link)$|__editable__")
_LIBRARY = re.compile(r"\.(so(\.\d+)*|dylib|node)$")
_INTERMEDIATE = re.compile(r"\.(o|obj|a|lo|[gp]ch|gcno|gcda|rlib|ninja_deps)$")
_SOURCE_FILE = re.compile(rb"\.(c|cc|cpp|cxx|h|hh|hpp|rs|go|pyx|f90)\b")
_SHF_ALLOC = 2


class Relocation:
    """Rewrites or removes files that hold the checkout's path. The originals go to `backups`."""

    def __init__(self, paths: CheckoutPaths, root: Path, backups: Path) -> None:
        self._paths, self._root, self._backups = paths, root, backups
        self._replaced: dict[Path, tuple[Path, int | None]] = {}
        self._left_out: list[str] = []
        """Binaries that hold the path. It cannot be rewritten there, so the check must rebuild."""
        self._stubs: dict[str, Path] = {}
        """A hard link to each such binary's stub, whose access time shows whether it was read."""

    def move_files(self, names: Iterable[str], watch: Callable[[], object]) -> None:
        """Relocate these files and folders of the workspace."""
        for name in names:
            in_environment = is_environment(self._root / name)
            for path in _paths_in(self._root / name, watch):
                with suppress(FileNotFoundError, PermissionError):
                    self._move(path, in_environment)

    def restore(self, names: Iterable[str]) -> None:
        """Undo the rewriting of these files, so that a patch holds only a fixer's edits."""
        for file in self._replaced.keys() & {self._root / name for name in names}:
            original, written = self._replaced.pop(file)
            if _time_of(file) == written:
                original.replace(file)
            elif file.is_file() and not file.is_symlink():
                file.write_bytes(self._paths.moved_back(file.read_bytes()))

    def left_out(self) -> list[str]:
        """List the removed binaries that the check has not rebuilt."""
        return [name for name in self._left_out if _time_of(self._root / name) in (None, 0)]

    def missed(self) -> str | None:
        """Return a removed binary that the check tried to read, or None.

        The output cannot tell, since many programs silently carry on without it.
        """
        for name, link in self._stubs.items():
            status = link.stat()
            # Where reads leave no trace, a library is taken to have been loaded.
            is_suspect = (
                status.st_nlink > 1 and _LIBRARY.search(name) and not _records_access_times(link)
            )
            if not status.st_mtime_ns and (status.st_atime_ns or is_suspect):
                return name
        return None

    def _move(self, path: str, in_environment: bool) -> None:
        status = os.lstat(path)
        if stat.S_ISLNK(status.st_mode):
            self._move_link(Path(path))
        elif stat.S_ISREG(status.st_mode) and status.st_size and not path.endswith(".pyc"):
            with (
                open(path, "rb") as stream,
                mmap.mmap(stream.fileno(), 0, prot=mmap.PROT_READ) as data,
            ):
                if data.find(b"\0", 0, 8_000) < 0 and len(data) <= _LARGEST_REWRITTEN:
                    if self._paths.may_be_in(data):
                        self._move_text(Path(path), data[:], in_environment)
                elif not in_environment and self._paths.may_be_in(data):
                    self._leave_out(Path(path), data)

    def _move_link(self, link: Path) -> None:
        target = os.fsencode(link.readlink())
        if target.startswith(b"/") and (moved := self._paths.moved(target)) != target:
            original = self._put_aside(link)
            link.symlink_to(os.fsdecode(moved))
            self._replaced[link] = (original, _time_of(link))

    def _move_text(self, file: Path, text: bytes, in_environment: bool) -> None:
        name = file.relative_to(self._root)
        is_installed = in_environment or is_among_packages(name)
        if is_installed and self._paths.is_ambiguous and not _LAUNCHER.search(name.as_posix()):
            return
        if (moved := self._paths.moved(text)) != text:
            # Only just later than its source: `make` must not take it for new, nor we for that.
            self._replace(file, moved, file.stat().st_mtime_ns + 1_000)

    def _leave_out(self, file: Path, data: mmap.mmap) -> None:
        name = file.relative_to(self._root).as_posix()
        if is_among_packages(Path(name)):
            return
        named = [
            string for part in _loaded_sections(data) for string in self._paths.in_binary(part)
        ]
        is_library = _LIBRARY.search(name)
        # An `assert` leaves its file's name in a library, which only ever prints it.
        if not named or (is_library and all(map(_SOURCE_FILE.search, named))):
            return
        self._left_out.append(name)
        if _INTERMEDIATE.search(name):
            self._replaced[file] = (self._put_aside(file), None)
            return
        stub = f"#!/bin/sh\n{tripwire(self._root, needs_rebuilding(name))}\n"
        self._replace(file, os.fsencode(stub), 0)
        self._stubs[name] = self._backups / token_hex(8)
        self._stubs[name].hardlink_to(file)

    def _replace(self, file: Path, data: bytes, time: int) -> None:
        original = self._put_aside(file)
        file.write_bytes(data)
        file.chmod(original.stat().st_mode)
        os.utime(file, ns=(time, time))
        self._replaced[file] = (original, _time_of(file))

    def _put_aside(self, file: Path) -> Path:
        self._backups.mkdir(exist_ok=True)
        return file.rename(self._backups / token_hex(8))


def needs_rebuilding(name: str) -> str:
    return (
        f"The check uses {name}, which was built for your checkout's path and would lead back "
        "there. Have the command build it, or install bubblewrap and leave --sandbox on."
    )


def _paths_in(entry: Path, watch: Callable[[], object]) -> Iterator[str]:
    """Yield every path in `entry`, as text: `Path` would double the time for `node_modules`."""
    if entry.is_symlink() or not entry.is_dir():
        yield str(entry)
        return
    for parent, folders, files in os.walk(entry):
        watch()
        yield from (f"{parent}/{name}" for name in (*folders, *files))


def _loaded_sections(data: mmap.mmap) -> list[bytes | mmap.mmap]:
    """Return the parts of a binary that are loaded. A path in debugging data does no harm."""
    if data[:4] != b"\x7fELF":
        return [data]
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    with suppress(ELFError):
        return [
            data[section["sh_offset"] : section["sh_offset"] + section["sh_size"]]
            for section in ELFFile(BytesIO(data)).iter_sections()
            if section["sh_flags"] & _SHF_ALLOC and section["sh_type"] != "SHT_NOBITS"
        ] or [data]
    return [data]


def _records_access_times(stub: Path) -> bool:
    """Return whether reading updates the access time, which it does not under `noatime`."""
    stub.read_bytes()
    noted = stub.stat().st_atime_ns != 0
    os.utime(stub, ns=(0, 0))
    return noted


def _time_of(file: Path) -> int | None:
    return file.lstat().st_mtime_ns if os.path.lexists(file) else None
