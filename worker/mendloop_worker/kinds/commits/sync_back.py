"""Brings the hooks' fixes from the copy to the user's index and files."""

import os
import shutil
import tempfile
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from mendloop_core.files import write_whole
from mendloop_core.git import GitFailed, lacks_lines
from mendloop_worker.kinds.commits.checkout import Checkout
from mendloop_worker.kinds.commits.copy import Copy
from mendloop_worker.kinds.commits.journal import Journal
from mendloop_worker.kinds.commits.private_git_dir import private_files
from mendloop_worker.kinds.commits.rule import Say
from mendloop_worker.kinds.commits.untracked import fingerprint, is_our_link, stands_in, walk

_ABSENT, _EXECUTABLE, _LINK, _SUBMODULE = "000000", "100755", "120000", "160000"
_REGULAR = ("100644", _EXECUTABLE)


class _TreeEntry(NamedTuple):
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
            checkout.git("update-index", "-q", "--unmerged", "--refresh", GIT_INDEX_FILE=draft)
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
        if name in skip or _SUBMODULE in (old.mode, new.mode):
            continue
        is_new = old.mode == _ABSENT
        is_as_copied = name in untracked and fingerprint(checkout.root / name) == untracked[name]
        if is_new and is_as_copied and not _is_cut_by_its_filter(checkout, name):
            _write_staged_file(checkout, name, new)
        elif not _merge_file(checkout, name, old, new):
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
        if new.mode == _LINK and is_our_link(checkout, name, Path(_link_target(checkout, new)))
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


def _set_entries(checkout: Checkout, index: str, entries: Mapping[str, _TreeEntry]) -> None:
    """Each keeps the flags that hide its file's edits, which a next commit would take otherwise."""

    def update(*options: str, lines: Collection[str]) -> None:
        if text := os.fsencode("".join(f"{line}\0" for line in lines)):
            checkout.git("update-index", "-z", *options, stdin=text, GIT_INDEX_FILE=index)

    listed = checkout.text("ls-files", "-z", "-v", GIT_INDEX_FILE=index).split("\0")[:-1]
    kept = {path for path, new in entries.items() if new.mode != _ABSENT}
    tags = {line[2:]: line[0] for line in listed if line[2:] in kept}
    update(
        "--index-info", lines=[f"{new.mode} {new.blob}\t{path}" for path, new in entries.items()]
    )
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


def _link_target(checkout: Checkout, entry: _TreeEntry) -> str:
    return os.fsdecode(checkout.git("cat-file", "blob", entry.blob))


def _is_below_a_file(file: Path) -> bool:
    return any(os.path.lexists(folder) and not folder.is_dir() for folder in file.parents)


def _bring_back(source: Path, target: Path) -> None:
    if _is_below_a_file(target):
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


def _merge_file(checkout: Checkout, name: str, old: _TreeEntry, new: _TreeEntry) -> bool:
    """Merge one change into the user's file. Return False if it conflicts."""
    file = checkout.root / name
    if not os.path.lexists(file):
        return (
            _write_staged_file(checkout, name, new) if old.mode == _ABSENT else new.mode == _ABSENT
        )
    if file.is_symlink():
        target = os.fsencode(file.readlink())
        return new.mode == _LINK and checkout.git("cat-file", "blob", new.blob) == target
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
        if _is_cut_by_its_filter(checkout, name):
            result = _with_cut_lines(checkout, raw, _checked_out(checkout, name, mine), result)
    if result is None or (result != raw and not write_whole(file, [result], only_if=raw)):
        return False
    if old.mode != new.mode:
        _set_mode(file, new)
    return True


def _add_or_remove(
    checkout: Checkout, name: str, mine: str, old: _TreeEntry, new: _TreeEntry
) -> bool:
    """For a file of the user's whose blob is `mine`. Return False if the change conflicts."""
    file = checkout.root / name
    if mine == old.blob and new.mode == _ABSENT:
        if _is_cut_by_its_filter(checkout, name):
            return False
        file.unlink()
    elif mine == new.blob and new.mode == _EXECUTABLE:
        _set_mode(file, new)
    return mine in (old.blob, new.blob)


def _is_cut_by_its_filter(checkout: Checkout, name: str) -> bool:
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


def _write_staged_file(checkout: Checkout, name: str, new: _TreeEntry) -> bool:
    """Write a file that a hook staged, in place of any that is there."""
    file = checkout.root / name
    if _is_below_a_file(file):
        return False
    if file.is_file() and not file.is_symlink() and new.mode in _REGULAR:
        # Staged as it was, it keeps its own line ends.
        if checkout.text("hash-object", "--", name) == new.blob:
            _set_mode(file, new)
            return True
    else:
        file.unlink(missing_ok=True)
    if new.mode == _LINK:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.symlink_to(_link_target(checkout, new))
    else:
        write_whole(file, [_checked_out(checkout, name, new.blob)])
        _set_mode(file, new)
    return True


def _set_mode(file: Path, entry: _TreeEntry) -> None:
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


def _differences(checkout: Checkout, *command: str) -> dict[str, tuple[_TreeEntry, _TreeEntry]]:
    fields = checkout.text(
        command[0], "-z", "--no-renames", "--ignore-submodules=none", *command[1:]
    ).split("\0")
    found = {}
    for entry, path in zip(fields[:-1:2], fields[1::2], strict=True):
        old_mode, new_mode, old, new, _ = entry[1:].split()
        found[path] = (_TreeEntry(old_mode, old), _TreeEntry(new_mode, new))
    return found
