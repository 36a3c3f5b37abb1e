"""Merges one change that a hook made into the user's file."""

import os
import tempfile
from pathlib import Path
from typing import NamedTuple

from mendloop_core.files import write_whole
from mendloop_core.git import GitFailed, lacks_lines
from mendloop_worker.kinds.commits.checkout import Checkout

ABSENT, _EXECUTABLE, LINK, SUBMODULE = "000000", "100755", "120000", "160000"
_REGULAR = ("100644", _EXECUTABLE)


class TreeEntry(NamedTuple):
    mode: str
    blob: str


def merge_file(checkout: Checkout, name: str, old: TreeEntry, new: TreeEntry) -> bool:
    """Merge one change into the user's file. Return False if it conflicts."""
    file = checkout.root / name
    if not os.path.lexists(file):
        return write_staged_file(checkout, name, new) if old.mode == ABSENT else new.mode == ABSENT
    if file.is_symlink():
        target = os.fsencode(file.readlink())
        return new.mode == LINK and checkout.git("cat-file", "blob", new.blob) == target
    if not file.is_file():
        return False
    raw = file.read_bytes()
    # As git would store it, so that line ends and filters cause no conflict.
    mine = checkout.text("hash-object", "-w", "--stdin", f"--path={name}", stdin=raw)
    if new.mode not in _REGULAR or old.mode not in _REGULAR:
        return _add_or_remove(checkout, name, mine, old, new)
    ours, base, theirs = (
        checkout.git("cat-file", "blob", blob) for blob in (mine, old.blob, new.blob)
    )
    result = theirs if ours in (base, theirs) else _three_way(checkout, ours, base, theirs)
    if result is None:
        return False
    if ours != raw:
        blob = checkout.text("hash-object", "-w", "--stdin", stdin=result)
        result = _checked_out(checkout, name, blob)
        if is_cut_by_its_filter(checkout, name):
            result = _with_cut_lines(checkout, raw, _checked_out(checkout, name, mine), result)
    if result is None or (result != raw and not write_whole(file, [result], only_if=raw)):
        return False
    if old.mode != new.mode:
        _set_mode(file, new)
    return True


def _add_or_remove(
    checkout: Checkout, name: str, mine: str, old: TreeEntry, new: TreeEntry
) -> bool:
    """For a file of the user's whose blob is `mine`. Return False if the change conflicts."""
    file = checkout.root / name
    if mine == old.blob and new.mode == ABSENT:
        if is_cut_by_its_filter(checkout, name):
            return False
        file.unlink()
    elif mine == new.blob and new.mode == _EXECUTABLE:
        _set_mode(file, new)
    return mine in (old.blob, new.blob)


def is_cut_by_its_filter(checkout: Checkout, name: str) -> bool:
    """Whether the file has lines that git does not keep, such as a notebook's outputs."""
    file = checkout.root / name
    driver = checkout.text("check-attr", "-z", "filter", "--", name).split("\0")[2]
    if driver == "unspecified" or file.is_symlink() or not file.is_file():
        return False
    again = _checked_out(checkout, name, checkout.text("hash-object", "-w", "--", name))
    return lacks_lines(again, of=file.read_bytes())


def _with_cut_lines(checkout: Checkout, whole: bytes, cut: bytes, fixed: bytes) -> bytes | None:
    """Git may also have changed the line ends, which alone would make every line conflict."""
    if whole.count(b"\n") == whole.count(b"\r\n") and b"\r\n" not in cut + fixed:
        cut, fixed = (each.replace(b"\n", b"\r\n") for each in (cut, fixed))
    return _three_way(checkout, whole, cut, fixed)


def _checked_out(checkout: Checkout, name: str, blob: str) -> bytes:
    return checkout.git("cat-file", "--filters", f"--path={name}", blob)


def write_staged_file(checkout: Checkout, name: str, new: TreeEntry) -> bool:
    """Write a file that a hook staged, in place of any that is there."""
    file = checkout.root / name
    if is_below_a_file(file):
        return False
    if file.is_file() and not file.is_symlink() and new.mode in _REGULAR:
        # Staged as it was, it keeps its own line ends.
        if checkout.text("hash-object", "--", name) == new.blob:
            _set_mode(file, new)
            return True
    else:
        file.unlink(missing_ok=True)
    if new.mode == LINK:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.symlink_to(link_target(checkout, new))
    else:
        write_whole(file, [_checked_out(checkout, name, new.blob)])
        _set_mode(file, new)
    return True


def _set_mode(file: Path, entry: TreeEntry) -> None:
    mode = file.stat().st_mode
    file.chmod(mode | (mode & 0o444) >> 2 if entry.mode == _EXECUTABLE else mode & ~0o111)


def _three_way(checkout: Checkout, *versions: bytes) -> bytes | None:
    with tempfile.TemporaryDirectory(prefix="mendloop-") as folder:
        files = [Path(folder, name) for name in ("ours", "base", "theirs")]
        for file, data in zip(files, versions, strict=True):
            file.write_bytes(data)
        try:
            return checkout.git("merge-file", "--stdout", "--quiet", *map(str, files))
        except GitFailed:
            return None


def link_target(checkout: Checkout, entry: TreeEntry) -> str:
    return os.fsdecode(checkout.git("cat-file", "blob", entry.blob))


def is_below_a_file(file: Path) -> bool:
    return any(os.path.lexists(folder) and not folder.is_dir() for folder in file.parents)
