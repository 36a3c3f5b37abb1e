"""Recognises the path of the user's checkout in text, and puts the workspace's in its place."""

import json
import mmap
import os
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from urllib.parse import quote

_SPELLINGS: tuple[Callable[[str], str], ...] = (
    lambda path: path.replace(" ", r"\ "),  # make, and the shell
    lambda path: path.replace(" ", "$ "),  # ninja
    lambda path: quote(os.fsencode(path)),  # a URL
    lambda path: json.dumps(path)[1:-1],
    lambda path: json.dumps(path)[1:-1].replace("/", r"\/"),
    str,  # Last, so that it wins where the old path has only one spelling.
)
# Not within a longer path, but after an option such as `-I`, or in a URL.
_STARTS = rb"(?:(?<![\w./])|(?<=-[A-Za-z])|(?<=-isystem)|(?<=file://))"
_ENDS = rb"(?![\w.-])"
_ABSOLUTE_PATH = re.compile(r"(?<![\w./])(?:/[\w@+-][\w.@+-]*)+")


class CheckoutPaths:
    """Finds the checkout's path and its aliases, in each of the ways that tools escape a path."""

    def __init__(self, checkout: Path, aliases: Iterable[Path], workspace: Path) -> None:
        self._checkout, self._workspace = checkout, workspace
        self._new = {
            os.fsencode(spell(str(name))): os.fsencode(spell(str(workspace)))
            for name in (checkout, *aliases)
            for spell in _SPELLINGS
        }
        path = b"(%s)" % _either(self._new)
        self.is_ambiguous = len(checkout.parts) == 2
        """True for a path like /app, which is also a route and ends `@/app` or `$(CURDIR)/app`."""
        if self.is_ambiguous:
            entries = _either(os.fsencode(entry.name) for entry in checkout.iterdir())
            follows = rb"(?=/(?:%s)%s|/?(?![\w./-]))" % (entries, _ENDS)
            self._in_text = self._in_binary = re.compile(rb"(?<![@~)}])" + _STARTS + path + follows)
        else:
            self._in_text = re.compile(_STARTS + path + _ENDS)
            self._in_binary = re.compile(path + _ENDS)

    def may_be_in(self, data: mmap.mmap) -> bool:
        """Test cheaply whether `data` may hold the path. Every ignored file is tested."""
        return any(data.find(old) >= 0 for old in self._new)

    def in_binary(self, data: bytes | mmap.mmap) -> list[bytes]:
        """Return each string that starts with the checkout's path, up to its NUL."""
        starts = (found.start() for found in self._in_binary.finditer(data))
        return [data[start : start + 4096].partition(b"\0")[0] for start in starts]

    def moved(self, data: bytes) -> bytes:
        """Replace the checkout's path with the workspace's."""
        return self._in_text.sub(lambda found: self._new[found[1]], data)

    def moved_back(self, data: bytes) -> bytes:
        """Replace the workspace's path with the checkout's."""
        return data.replace(os.fsencode(self._workspace), os.fsencode(self._checkout))


def aliases_of(checkout: Path, ignored: Sequence[str], texts: Iterable[str]) -> list[Path]:
    """Find the paths in `texts` and in ignored files that reach the checkout by a symlink."""
    files = [file for name in ignored[:200] for file in _top_level_files(checkout / name)]
    texts = [*texts, *map(_start_of, files)]
    paths = dict.fromkeys(path for text in texts for path in _ABSOLUTE_PATH.findall(text))
    folders = {up for path in islice(paths, 20_000) for up in (Path(path), *Path(path).parents)}
    return sorted(folder for folder in folders if _is_alias(folder, checkout))


def _is_alias(folder: Path, checkout: Path) -> bool:
    if folder.is_relative_to(checkout) or folder.is_relative_to("/proc"):
        return False
    with suppress(OSError):
        return folder.samefile(checkout)
    return False


def _top_level_files(entry: Path) -> list[Path]:
    """List the files where tools record their folder, such as `CMakeCache.txt`, `bin/activate`."""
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


def _either(words: Iterable[bytes]) -> bytes:
    return b"|".join(map(re.escape, sorted(words, key=len, reverse=True)))
