"""Gives the copy the files that git does not track: small ones as copies, the rest as links."""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from mendloop_core.ignored import is_among_packages, is_environment, literal_pattern
from mendloop_worker.kinds.commits.checkout import Checkout

Fingerprints = dict[str, str]
"""What the user's untracked and ignored files held when the copy was made, by name."""

_LARGE_FILE = 1 << 20
# What may be copied of one ignored file or folder, and of all of them.
_ENTRY_FILES, _ENTRY_BYTES = 1_000, 16 << 20
_TOTAL_FILES, _TOTAL_BYTES = 4_000, 64 << 20
_LEFT_OUT = ("__pycache__", ".git", ".mypy_cache", ".ruff_cache", ".pytest_cache")


def fingerprint(file: Path) -> str | None:
    """Return a value that changes when the file or link does, or None if there is neither."""
    with suppress(OSError):
        about = file.lstat()
        if stat.S_ISLNK(about.st_mode):
            return f"link {file.readlink()}"
        if stat.S_ISREG(about.st_mode):
            mode = about.st_mode & stat.S_IXUSR
            if about.st_size > _LARGE_FILE:
                return f"{mode} {about.st_size} {about.st_mtime_ns}"
            return f"{mode} {sha256(file.read_bytes()).hexdigest()}"
    return None


def is_our_link(checkout: Checkout, name: str, target: Path) -> bool:
    """Return whether a link in the copy is one that we made to a file of the user's.

    It is judged by its target, since a hook may have moved it.
    """
    own = checkout.root / name
    is_the_users = own.is_symlink() and own.readlink() == target
    return target.is_relative_to(checkout.root) and not is_the_users


def stands_in(checkout: Checkout, root: Path, name: str) -> bool:
    """Whether this file of the copy at `root` is one of our links."""
    return (root / name).is_symlink() and is_our_link(checkout, name, (root / name).readlink())


def add_untracked(checkout: Checkout, copy: Checkout, names: list[str]) -> Fingerprints:
    """Copy the small untracked files, and link the others."""
    found = {}
    for name in names:
        source, target = checkout.root / name, copy.root / name
        with suppress(OSError):
            target.parent.mkdir(parents=True, exist_ok=True)
            if os.path.lexists(target):
                continue
            if _can_be_copied(checkout, name) and source.lstat().st_size <= _LARGE_FILE:
                shutil.copy2(source, target, follow_symlinks=False)
                found[name] = fingerprint(target)
            else:
                target.symlink_to(source)
                found[name] = fingerprint(source)
    return {name: mark for name, mark in found.items() if mark}


def hide_from_git(checkout: Checkout, copy: Checkout, untracked: list[str]) -> None:
    """Exclude our links and the user's ignored files from a hook's `git add` and `git clean`.

    The copy has the staged `.gitignore`, which may lack a line that the user's has.
    """
    seen = copy.text("ls-files", "-z", "--others", "--exclude-standard").split("\0")[:-1]
    visible = {name for name in untracked if not stands_in(checkout, copy.root, name)}
    if hidden := [name for name in seen if name not in visible]:
        patterns = [literal_pattern(name) for name in hidden]
        file = copy.common_dir / "info/exclude"
        excluded = file.read_bytes() if file.exists() else b""
        file.parent.mkdir(exist_ok=True)
        file.unlink(missing_ok=True)  # It may be a link to the user's.
        file.write_bytes(b"\n".join([excluded, *map(os.fsencode, patterns), b""]))


def add_ignored(checkout: Checkout, copy: Checkout, entries: list[str]) -> Fingerprints:
    """Copy the small entries, which a hook may rebuild and stage, and link the others."""
    found: dict[str, str | None] = {}
    files_left, bytes_left = _TOTAL_FILES, _TOTAL_BYTES
    for entry in entries:
        limits = min(files_left, _ENTRY_FILES), min(bytes_left, _ENTRY_BYTES)
        sizes = _sizes_within(checkout.root, entry, *limits)
        if sizes is None:
            if not os.path.lexists(copy.root / entry):
                found[entry] = fingerprint(checkout.root / entry)
            link(checkout.root / entry, copy.root / entry)
            continue
        files_left, bytes_left = files_left - len(sizes), bytes_left - sum(sizes.values())
        for name in sizes:
            source, target = checkout.root / name, copy.root / name
            with suppress(OSError):
                if os.path.lexists(target):  # Git may list a folder, and then its files.
                    continue
                target.parent.mkdir(parents=True, exist_ok=True)
                if _can_be_copied(checkout, name):
                    shutil.copy2(source, target, follow_symlinks=False)
                    found[name] = fingerprint(target)
                elif _is_plain_folder(checkout.root, name):
                    target.mkdir()
                else:
                    link(source, target)
    return {name: mark for name, mark in found.items() if mark}


def link(source: Path, target: Path, depth: int = 1) -> None:
    """Link `target` to `source`. A folder becomes a real folder that holds links.

    An ignore pattern such as `build/` would not match a link.
    """
    if source.name in _LEFT_OUT:
        return
    with suppress(OSError):
        target.parent.mkdir(parents=True, exist_ok=True)
        if depth and source.is_dir() and not source.is_symlink():
            target.mkdir(exist_ok=True)
            for entry in source.iterdir():
                link(entry, target / entry.name, depth - 1)
        elif source.name == ".gitignore" and not target.exists():  # Git follows no link to one.
            shutil.copy(source, target)
        else:
            target.symlink_to(source)


def walk(root: Path, name: str) -> Iterator[str]:
    """Yield the entry and its paths, except caches and the insides of packages and repositories."""
    if Path(name).name not in _LEFT_OUT:
        yield name.rstrip("/")
        with suppress(OSError):
            if _is_plain_folder(root, name):
                for child in (root / name).iterdir():
                    yield from walk(root, str(Path(name, child.name)))


def _sizes_within(root: Path, entry: str, files: int, size: int) -> dict[str, int] | None:
    """Return the size of each path in the entry, or None if they exceed either limit."""
    sizes = {}
    for name in walk(root, entry):
        with suppress(OSError):
            sizes[name] = (root / name).lstat().st_size
            size -= sizes[name]
        if len(sizes) > files or size < 0:
            return None
    return sizes


def _is_plain_folder(root: Path, name: str) -> bool:
    folder = root / name
    if folder.is_symlink() or not folder.is_dir():
        return False
    is_installed = is_among_packages(Path(name)) or is_environment(folder)
    return not is_installed and not os.path.lexists(folder / ".git")


def _can_be_copied(checkout: Checkout, name: str) -> bool:
    source = checkout.root / name
    if not source.is_symlink():
        return source.is_file()
    # A relative link that leaves the checkout would lead nowhere from the copy.
    return os.path.normpath(Path(name).parent / source.readlink()).partition("/")[0] != ".."
