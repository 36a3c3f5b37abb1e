"""Brings the hooks' fixes from the copy to the user's index and files."""

import os
import tempfile
import time
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from mendloop_core.files import write_whole
from mendloop_core.git import GitFailed
from mendloop_worker.kinds.commit.request import Checkout
from mendloop_worker.kinds.commit.rule import Say

_LOCK_SECONDS = 5
_REGULAR = ("100644", "100755")


class _Entry(NamedTuple):
    mode: str
    blob: str


def carry_index(
    checkout: Checkout, staged: str, wanted: str, made: str, named: Collection[bytes] = ()
) -> None:
    """Update the entries that hooks or a pathspec changed, unless the user has since.

    The trees are the user's index at the start, and the copy's before and after the hooks.
    """
    fixed = _differences(checkout, "diff-tree", "-r", wanted, made)
    ahead = _differences(checkout, "diff-tree", "-r", staged, made)
    meanwhile = _differences(checkout, "diff-index", "--cached", "--ita-invisible-in-index", staged)
    lines = [
        f"{new.mode} {new.blob}\t".encode() + path + b"\0"
        for path, (old, new) in ahead.items()
        if path not in meanwhile and (path in named or fixed.get(path) == (old, new))
    ]
    deadline = time.monotonic() + _LOCK_SECONDS
    while lines:
        try:
            checkout.git("update-index", "-z", "--index-info", stdin=b"".join(lines))
            return
        except GitFailed as error:  # An editor's `git status` holds the lock for a moment.
            if "index.lock" not in str(error) or time.monotonic() > deadline:
                raise
            time.sleep(0.05)


def carry_files(checkout: Checkout, before: str, after: str, say: Say) -> None:
    for path, (old, new) in _differences(checkout, "diff-tree", "-r", before, after).items():
        name = os.fsdecode(path)
        if not _merged(checkout, name, old, new):
            say(f"The fix to {name} conflicts with your unstaged edits, so that file is as it was.")


def _merged(checkout: Checkout, name: str, old: _Entry, new: _Entry) -> bool:
    file = checkout.root / name
    if not os.path.lexists(file):
        if old.mode not in _REGULAR and new.mode in _REGULAR:
            write_whole(file, [checkout.git("cat-file", "--filters", f"--path={name}", new.blob)])
        return old.mode not in _REGULAR or new.mode not in _REGULAR
    if file.is_symlink() or not file.is_file():
        return False
    raw = file.read_bytes()
    # As git would store it, so that line ends and filters cause no conflict.
    mine = (
        checkout.git("hash-object", "-w", "--stdin", f"--path={name}", stdin=raw).decode().strip()
    )
    if new.mode not in _REGULAR or old.mode not in _REGULAR:
        if mine == old.blob and not int(new.mode):
            file.unlink()
        return mine in (old.blob, new.blob)
    ours, base, theirs = (
        checkout.git("cat-file", "blob", blob) for blob in (mine, old.blob, new.blob)
    )
    result = theirs if ours in (base, theirs) else _three_way(checkout, ours, base, theirs)
    if result is None:
        return False
    if ours != raw:
        blob = checkout.git("hash-object", "-w", "--stdin", stdin=result).decode().strip()
        result = checkout.git("cat-file", "--filters", f"--path={name}", blob)
    if result != raw and not write_whole(file, [result], only_if=raw):
        return False
    if old.mode != new.mode:
        mode = file.stat().st_mode
        file.chmod(mode | (mode & 0o444) >> 2 if new.mode == "100755" else mode & ~0o111)
    return True


def _three_way(checkout: Checkout, *versions: bytes) -> bytes | None:
    with tempfile.TemporaryDirectory(prefix="mendloop-") as folder:
        files = [Path(folder, name) for name in ("ours", "base", "theirs")]
        for file, data in zip(files, versions, strict=True):
            file.write_bytes(data)
        try:
            return checkout.git("merge-file", "--stdout", "--quiet", *map(str, files))
        except GitFailed:
            return None


def _differences(checkout: Checkout, *command: str) -> dict[bytes, tuple[_Entry, _Entry]]:
    fields = checkout.git(command[0], "-z", "--no-renames", *command[1:]).split(b"\0")
    found = {}
    for entry, path in zip(fields[:-1:2], fields[1::2], strict=True):
        old_mode, new_mode, old, new, _ = entry[1:].decode().split()
        found[path] = (_Entry(old_mode, old), _Entry(new_mode, new))
    return found
