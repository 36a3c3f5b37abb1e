"""Turns whatever names the user's checkout towards the workspace, for a command with no sandbox.

A copied `build/` or `.venv` would otherwise run the user's old code, and write into their files.
"""

import json
import mmap
import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from io import BytesIO
from itertools import islice
from pathlib import Path
from secrets import token_hex
from urllib.parse import quote

from mendloop_core.ignored import is_among_packages, is_environment
from mendloop_worker.kinds.build.unfaithful import tripwire

_LARGEST_REWRITTEN = 64 << 20
_SPELLINGS: tuple[Callable[[str], str], ...] = (
    lambda path: path.replace(" ", r"\ "),  # make, and the shell
    lambda path: path.replace(" ", "$ "),  # ninja
    lambda path: quote(os.fsencode(path)),  # a URL
    lambda path: json.dumps(path)[1:-1],
    lambda path: json.dumps(path)[1:-1].replace("/", r"\/"),
    str,  # Last, so that it wins where the old path has only one spelling.
)
_PATH_STARTS = rb"(?:(?<![\w./])|(?<=-[A-Za-z])|(?<=file://)|(?<=-isystem))"
_LAUNCHER = re.compile(r"(^|/)\.?bin/|\.(pth|egg-link)$|__editable__")
_ABSOLUTE_PATH = re.compile(r"(?<![\w./])(?:/[\w@+-][\w.@+-]*)+")
_SHF_ALLOC = 2


class Relocation:
    """`names` are the checkout's paths, and `attic` is a folder for the files that are replaced."""

    def __init__(self, names: Iterable[str], root: Path, attic: Path) -> None:
        self._root, self._attic = root, attic
        self._checkout, *aliases = names
        self._new = {
            os.fsencode(spell(name)): os.fsencode(spell(str(root)))
            for name in (self._checkout, *aliases)
            for spell in _SPELLINGS
        }
        either = b"|".join(map(re.escape, sorted(self._new, key=len, reverse=True)))
        self._in_text = re.compile(rb"%s(%s)(?![\w.-])" % (_PATH_STARTS, either))
        # A path such as /app is also an everyday string in libraries, and in binary data.
        self._is_ambiguous = self._checkout.count("/") == 1
        anywhere = re.compile(rb"(%s)(?![\w.-])" % either)
        self._in_binary = self._in_text if self._is_ambiguous else anywhere
        self._replaced: dict[Path, tuple[Path, int | None]] = {}
        self.left_out: list[str] = []
        """Binaries that hold the path. It cannot be rewritten there, so the check must rebuild."""

    def moved(self, text: str) -> str:
        return os.fsdecode(self._rewritten(os.fsencode(text)))

    def move_files(self, names: Iterable[str], watch: Callable[[], object]) -> None:
        """For files and folders of the workspace."""
        for name in names:
            is_installed = is_environment(self._root / name)
            for file in _files_in(self._root / name, watch):
                with suppress(FileNotFoundError, PermissionError):
                    self._move(file, is_installed)

    def restore(self, names: Iterable[str]) -> None:
        """Turn these files back, so that a patch holds a fixer's edits to them and none of ours."""
        for file in self._replaced.keys() & {self._root / name for name in names}:
            original, written = self._replaced.pop(file)
            if _time_of(file) == written:
                original.replace(file)
            elif file.is_file() and not file.is_symlink():
                ours, theirs = os.fsencode(self._root), os.fsencode(self._checkout)
                file.write_bytes(file.read_bytes().replace(ours, theirs))

    def still_left_out(self) -> list[str]:
        """Those of `left_out` that the check has not built again."""
        files = {name: self._root / name for name in self.left_out}
        return [name for name, file in files.items() if _time_of(file) in (None, 0)]

    def _move(self, path: str, in_environment: bool) -> None:
        status = os.lstat(path)
        if stat.S_ISLNK(status.st_mode):
            target = os.readlink(path)
            if target.startswith("/") and (moved := self.moved(target)) != target:
                self._put_aside(Path(path))
                os.symlink(moved, path)
                self._note_time(Path(path))
        elif stat.S_ISREG(status.st_mode) and status.st_size and not path.endswith(".pyc"):
            with (
                open(path, "rb") as stream,
                mmap.mmap(stream.fileno(), 0, prot=mmap.PROT_READ) as data,
            ):
                is_text = data.find(b"\0", 0, 8_000) < 0 and len(data) <= _LARGEST_REWRITTEN
                if not is_text and in_environment:
                    return
                if any(data.find(old) >= 0 for old in self._new):
                    self._move_file(Path(path), data, is_text, in_environment)

    def _move_file(self, file: Path, data: mmap.mmap, is_text: bool, in_environment: bool) -> None:
        name, status = file.relative_to(self._root), file.stat()
        is_installed = in_environment or is_among_packages(name)
        if is_text:
            is_library = is_installed and not _LAUNCHER.search(name.as_posix())
            if not (is_library and self._is_ambiguous) and self._in_text.search(data):
                # Only just later than its source: `make` must not take it for new, nor we for that.
                self._replace(file, self._rewritten(data[:]), status.st_mtime_ns + 1_000)
        elif not is_installed and any(map(self._in_binary.search, _as_loaded(data))):
            self.left_out.append(name.as_posix())
            if status.st_mode & stat.S_IXUSR:
                stub = f"#!/bin/sh\n{tripwire(self._root, needs_rebuilding(name.as_posix()))}\n"
                self._replace(file, os.fsencode(stub), 0)
            else:
                self._put_aside(file)

    def _rewritten(self, data: bytes) -> bytes:
        return self._in_text.sub(lambda found: self._new[found[1]], data)

    def _replace(self, file: Path, data: bytes, time: int) -> None:
        mode = file.stat().st_mode
        self._put_aside(file)
        file.write_bytes(data)
        file.chmod(mode)
        os.utime(file, ns=(time, time))
        self._note_time(file)

    def _put_aside(self, file: Path) -> None:
        self._attic.mkdir(exist_ok=True)
        self._replaced[file] = (file.rename(self._attic / token_hex(8)), None)

    def _note_time(self, file: Path) -> None:
        self._replaced[file] = (self._replaced[file][0], _time_of(file))


def needs_rebuilding(name: str) -> str:
    return (
        f"The check uses {name}, which was built for your checkout's path and would lead back "
        "there. Have the command build it, or install bubblewrap and leave --sandbox on."
    )


def names_of(checkout: Path, entries: Sequence[str], texts: Iterable[str]) -> list[str]:
    """Its real path, and those through a symlink that `texts` or its ignored files use."""
    files = [file for name in entries[:200] for file in _near_the_top(checkout / name)]
    paths = {
        path for text in (*texts, *map(_start_of, files)) for path in _ABSOLUTE_PATH.findall(text)
    }
    folders = {
        folder for path in islice(paths, 20_000) for folder in (Path(path), *Path(path).parents)
    }
    others = (
        f for f in folders if not f.is_relative_to(checkout) and not f.is_relative_to("/proc")
    )
    aliases = (f for f in others if os.path.isdir(f) and f.resolve() == checkout)
    return [str(checkout), *sorted(map(str, aliases))]


def _near_the_top(entry: Path) -> list[Path]:
    """Where tools write down the folder that they ran in: `CMakeCache.txt`, `bin/activate`."""
    with suppress(OSError):
        if entry.is_dir() and not entry.is_symlink():
            return [*islice(entry.iterdir(), 50), entry / "bin/activate"]
    return [entry]


def _start_of(file: Path) -> str:
    with suppress(OSError):
        if file.is_symlink():
            return str(file.readlink())
        if file.is_file():
            with file.open(errors="replace") as stream:
                return stream.read(1 << 16)
    return ""


def _files_in(entry: Path, watch: Callable[[], object]) -> Iterator[str]:
    """As text, since a `Path` for each file of a `node_modules` would double the time."""
    if entry.is_symlink() or not entry.is_dir():
        yield str(entry)
        return
    for parent, folders, files in os.walk(entry):
        watch()
        yield from (f"{parent}/{name}" for name in (*folders, *files))


def _as_loaded(data: mmap.mmap) -> list[bytes | mmap.mmap]:
    """What a program can act on. A path in its debugging information leads nothing astray."""
    if data[:4] != b"\x7fELF":
        return [data]
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    with suppress(ELFError):
        sections = [
            each for each in ELFFile(BytesIO(data)).iter_sections() if each["sh_flags"] & _SHF_ALLOC
        ]
        if sections:
            return [
                data[each["sh_offset"] : each["sh_offset"] + each["sh_size"]]
                for each in sections
                if each["sh_type"] != "SHT_NOBITS"
            ]
    return [data]


def _time_of(file: Path) -> int | None:
    return file.lstat().st_mtime_ns if os.path.lexists(file) else None
