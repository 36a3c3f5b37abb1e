"""Brings the hooks' fixes from the copy to the user's index and files."""

import os
import shutil
import tempfile
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from mendloop_core.files import write_whole
from mendloop_worker.kinds.commits.checkout import Checkout
from mendloop_worker.kinds.commits.copy import Copy
from mendloop_worker.kinds.commits.file_merge import (
    ABSENT,
    LINK,
    SUBMODULE,
    TreeEntry,
    is_below_a_file,
    is_cut_by_its_filter,
    link_target,
    merge_file,
    write_staged_file,
)
from mendloop_worker.kinds.commits.journal import Journal
from mendloop_worker.kinds.commits.private_git_dir import private_files
from mendloop_worker.kinds.commits.rule import Say
from mendloop_worker.kinds.commits.untracked import fingerprint, is_our_link, stands_in, walk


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
    """Update the index entries that hooks changed or a pathspec `named`.

    An entry that the user has staged again meanwhile is left alone.
    """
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
        entries = {path: new for path, new in due.items() if path not in meanwhile}
        with tempfile.TemporaryDirectory(dir=journal.folder) as folder:
            draft = f"{folder}/index"
            with suppress(FileNotFoundError):
                shutil.copy2(checkout.index_file, draft)
            _set_entries(checkout, draft, entries)
            shutil.move(draft, checkout.index_file.resolve())


def sync_files(
    checkout: Checkout,
    before: str,
    after: str,
    untracked: Mapping[str, str],
    say: Say,
    skip: Collection[str] = (),
) -> None:
    """Merge the changes between two trees into the user's files, writing each atomically."""
    for name, (old, new) in _differences(checkout, "diff-tree", "-r", before, after).items():
        if name in skip or SUBMODULE in (old.mode, new.mode):
            continue
        is_new = old.mode == ABSENT
        is_as_copied = name in untracked and fingerprint(checkout.root / name) == untracked[name]
        if is_new and is_as_copied and not is_cut_by_its_filter(checkout, name):
            write_staged_file(checkout, name, new)
        elif not merge_file(checkout, name, old, new):
            say(_not_replaced_message(name) if is_new else _conflict_message(name))


def sync_untracked(
    checkout: Checkout, copy: Copy, created: list[str], say: Say, *, may_delete: bool
) -> None:
    """Repeat what hooks did to files that they did not stage, unless the user's have changed."""
    root = copy.checkout.root
    staged = set(copy.checkout.text("ls-files", "-z").split("\0"))
    for name, old in copy.untracked.items():
        new = fingerprint(root / name)
        if name in staged or new == old or stands_in(checkout, root, name):
            continue
        mine = fingerprint(checkout.root / name)
        if new is None:
            if may_delete and mine == old and name in copy.disposable:
                _delete(checkout, root, name)
        elif _holds_path_of_copy(root / name, root):
            say(f"A hook wrote the path of its private copy into {name}, so yours is as it was.")
        elif mine == old:
            _bring_back(root / name, checkout.root / name)
        elif mine != new:
            say(_not_replaced_message(name))
    how = ("-z", "--others", "--ignored", "--exclude-standard", "--directory")
    entries = copy.checkout.text("ls-files", *how).split("\0")[:-1]
    ignored = [name for entry in entries for name in walk(root, entry)]
    for name in (*created, *ignored):
        source, target = root / name, checkout.root / name
        if name in copy.untracked or os.path.lexists(target) or stands_in(checkout, root, name):
            continue
        if source.is_file() and (name in created or not _holds_path_of_copy(source, root)):
            _bring_back(source, target)


def staged_links(checkout: Checkout, before: str, after: str) -> list[str]:
    """List the paths where `after` adds one of the copy's links to the user's files."""
    return [
        name
        for name, (_, new) in _differences(checkout, "diff-tree", "-r", before, after).items()
        if new.mode == LINK and is_our_link(checkout, name, Path(link_target(checkout, new)))
    ]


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


def staged_reverts(checkout: Checkout, before: str, after: str) -> list[str]:
    """List the files that changed between two commits, and that the index has as they were."""
    ahead = _differences(checkout, "diff-index", "--cached", before)
    return sorted(changed_paths(checkout, before, after) - ahead.keys())


def changed_paths(checkout: Checkout, before: str, after: str) -> set[str]:
    return set(_differences(checkout, "diff-tree", "-r", before, after))


def _set_entries(checkout: Checkout, index: str, entries: Mapping[str, TreeEntry]) -> None:
    """Each keeps the flags that hide its file's edits, which a next commit would take otherwise."""

    def update(*options: str, lines: Collection[str]) -> None:
        if text := os.fsencode("".join(f"{line}\0" for line in lines)):
            checkout.git("update-index", "-z", *options, stdin=text, GIT_INDEX_FILE=index)

    listed = checkout.text("ls-files", "-z", "-v", GIT_INDEX_FILE=index).split("\0")[:-1]
    kept = {path for path, new in entries.items() if new.mode != ABSENT}
    tags = {line[2:]: line[0] for line in listed if line[2:] in kept}
    update(
        "--index-info", lines=[f"{new.mode} {new.blob}\t{path}" for path, new in entries.items()]
    )
    # Before the flags, since it passes over an entry that has one.
    checkout.git("update-index", "-q", "--unmerged", "--refresh", GIT_INDEX_FILE=index)
    for flag, its_tags in ("--skip-worktree", "Ss"), ("--assume-unchanged", "hs"):
        update(flag, "--stdin", lines=[path for path, tag in tags.items() if tag in its_tags])


def _conflict_message(name: str) -> str:
    return f"The fix to {name} conflicts with your unstaged edits, so that file is as it was."


def _not_replaced_message(name: str) -> str:
    return f"A hook wrote {name}, but yours may have changed meanwhile, so it is as it was."


def _holds_path_of_copy(file: Path, root: Path) -> bool:
    """Return whether a file holds the copy's path, as CMakeCache.txt does.

    Such a file would break the user's build once the copy is gone.
    """
    held = os.fsencode(file.readlink()) if file.is_symlink() else file.read_bytes()
    return os.fsencode(root) in held


def _bring_back(source: Path, target: Path) -> None:
    if is_below_a_file(target):
        return
    if source.is_symlink() or target.is_symlink():
        target.unlink(missing_ok=True)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, target, follow_symlinks=False)
    else:
        write_whole(target, [source.read_bytes()])
        shutil.copymode(source, target)


def _delete(checkout: Checkout, root: Path, name: str) -> None:
    """Delete the user's file, and its empty folders that are gone from the copy at `root`."""
    (checkout.root / name).unlink()
    with suppress(OSError):
        for folder in Path(name).parents:
            if not (root / folder).is_dir():
                (checkout.root / folder).rmdir()


def _differences(checkout: Checkout, *command: str) -> dict[str, tuple[TreeEntry, TreeEntry]]:
    fields = checkout.text(
        command[0], "-z", "--no-renames", "--ignore-submodules=none", *command[1:]
    ).split("\0")
    found = {}
    for entry, path in zip(fields[:-1:2], fields[1::2], strict=True):
        old_mode, new_mode, old, new, _ = entry[1:].split()
        found[path] = (TreeEntry(old_mode, old), TreeEntry(new_mode, new))
    return found
