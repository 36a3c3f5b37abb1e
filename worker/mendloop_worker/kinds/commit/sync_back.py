"""Brings the hooks' fixes from the copy to the user's index and files."""

import os
import shutil
import tempfile
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from mendloop_core.files import write_whole
from mendloop_core.git import GitFailed
from mendloop_worker.kinds.commit.checkout import Checkout
from mendloop_worker.kinds.commit.copy import Copy
from mendloop_worker.kinds.commit.journal import Journal
from mendloop_worker.kinds.commit.private_git_dir import private_files
from mendloop_worker.kinds.commit.rule import Say

_ABSENT, _EXECUTABLE, _LINK, _SUBMODULE = "000000", "100755", "120000", "160000"
_REGULAR = ("100644", _EXECUTABLE)


class _Entry(NamedTuple):
    mode: str
    blob: str


class Trees(NamedTuple):
    staged: str
    """The user's index at the start."""
    wanted: str
    """The copy's index before the hooks."""
    made: str
    """The copy's index after them."""


def sync_index(
    checkout: Checkout,
    journal: Journal,
    trees: Trees,
    named: Collection[str] = (),
    skip: Collection[str] = (),
) -> None:
    """Update the entries that hooks changed or a pathspec `named`, unless the user has since."""
    fixed = _differences(checkout, "diff-tree", "-r", trees.wanted, trees.made)
    ahead = _differences(checkout, "diff-tree", "-r", trees.staged, trees.made)
    named = set(named)
    due = {
        path: new
        for path, (old, new) in ahead.items()
        if path not in skip and (path in named or fixed.get(path) == (old, new))
    }
    if not due:
        return
    # The lock spans the comparison too, so that nothing can be staged between it and the update.
    with journal.git_lock(checkout.index_file):
        how = ("--cached", "--ita-invisible-in-index")
        meanwhile = _differences(checkout, "diff-index", *how, trees.staged)
        lines = "".join(
            f"{new.mode} {new.blob}\t{path}\0" for path, new in due.items() if path not in meanwhile
        )
        with tempfile.TemporaryDirectory(dir=journal.folder) as folder:
            draft = f"{folder}/index"
            with suppress(FileNotFoundError):
                shutil.copy2(checkout.index_file, draft)
            update = ("update-index", "-z", "--index-info")
            checkout.git(*update, stdin=os.fsencode(lines), GIT_INDEX_FILE=draft)
            checkout.git("update-index", "-q", "--unmerged", "--refresh", GIT_INDEX_FILE=draft)
            shutil.move(draft, checkout.index_file.resolve())


def sync_files(
    checkout: Checkout, before: str, after: str, say: Say, skip: Collection[str] = ()
) -> None:
    """Merge the changes between two trees into the user's files, each in one move."""
    for name, (old, new) in _differences(checkout, "diff-tree", "-r", before, after).items():
        if name in skip or _SUBMODULE in (old.mode, new.mode):
            continue
        if not _merged(checkout, name, old, new):
            say(f"The fix to {name} conflicts with your unstaged edits, so that file is as it was.")


def sync_git_dir(checkout: Checkout, copy: Copy) -> None:
    """Repeat what git and hooks did to files such as COMMIT_EDITMSG, unless the user's changed."""
    now = private_files(checkout, copy.checkout)
    for real in copy.git_files | now:
        old, new = copy.git_files.get(real), now[real].read_bytes() if real in now else None
        if old == new or old != (real.read_bytes() if real.is_file() else None):
            continue
        if new is None:
            real.unlink()
        else:
            write_whole(real, [new])
            shutil.copymode(now[real], real)
    with suppress(OSError):  # Even an empty one says that a cherry-pick is under way.
        (checkout.git_dir / "sequencer").rmdir()


def changed_paths(checkout: Checkout, before: str, after: str) -> set[str]:
    return set(_differences(checkout, "diff-tree", "-r", before, after))


def _merged(checkout: Checkout, name: str, old: _Entry, new: _Entry) -> bool:
    file = checkout.root / name
    if not os.path.lexists(file):
        return _created(checkout, name, new) if old.mode == _ABSENT else new.mode == _ABSENT
    if file.is_symlink():
        target = os.fsencode(file.readlink())
        return new.mode == _LINK and checkout.git("cat-file", "blob", new.blob) == target
    if not file.is_file():
        return False
    raw = file.read_bytes()
    # As git would store it, so that line ends and filters cause no conflict.
    mine = checkout.text("hash-object", "-w", "--stdin", f"--path={name}", stdin=raw)
    if new.mode not in _REGULAR or old.mode not in _REGULAR:
        if mine == old.blob and new.mode == _ABSENT:
            file.unlink()
        return mine in (old.blob, new.blob)
    ours, base, theirs = (
        checkout.git("cat-file", "blob", blob) for blob in (mine, old.blob, new.blob)
    )
    result = theirs if ours in (base, theirs) else _three_way(checkout, ours, base, theirs)
    if result is None:
        return False
    if ours != raw:
        blob = checkout.text("hash-object", "-w", "--stdin", stdin=result)
        result = checkout.git("cat-file", "--filters", f"--path={name}", blob)
    if result != raw and not write_whole(file, [result], only_if=raw):
        return False
    if old.mode != new.mode:
        _set_mode(file, new)
    return True


def _created(checkout: Checkout, name: str, new: _Entry) -> bool:
    """Make a file that a hook made and staged."""
    file = checkout.root / name
    if any(os.path.lexists(folder) and not folder.is_dir() for folder in file.parents):
        return False
    if new.mode == _LINK:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.symlink_to(os.fsdecode(checkout.git("cat-file", "blob", new.blob)))
    else:
        write_whole(file, [checkout.git("cat-file", "--filters", f"--path={name}", new.blob)])
        _set_mode(file, new)
    return True


def _set_mode(file: Path, entry: _Entry) -> None:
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


def _differences(checkout: Checkout, *command: str) -> dict[str, tuple[_Entry, _Entry]]:
    fields = checkout.text(
        command[0], "-z", "--no-renames", "--ignore-submodules=none", *command[1:]
    ).split("\0")
    found = {}
    for entry, path in zip(fields[:-1:2], fields[1::2], strict=True):
        old_mode, new_mode, old, new, _ = entry[1:].split()
        found[path] = (_Entry(old_mode, old), _Entry(new_mode, new))
    return found
