"""The copy's `.git`, which lets git find the repository with no variable in the environment.

Objects, refs and most other entries are links into the user's git directory, as contrib's
git-new-workdir makes them, so a commit in the copy moves the real branch. The index, the config,
HEAD, the hooks and the state of a merge or a cherry-pick are the copy's own.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from mendloop_worker.kinds.commits.checkout import Checkout
from mendloop_worker.runtime.folders import remove_tree

# Git deletes the sequencer's folder, and hooks find the root from their own path.
_COPIED_FOLDERS = ("hooks", "info", "sequencer")
_NEITHER_LINKED_NOR_COPIED = (
    *("index", "config", "config.worktree", "commondir", "gitdir", "logs"),
    # Git would point a submodule or a worktree that it found here at the copy.
    *("modules", "worktrees"),
    # Git would apply this stash to the copy's files, and then forget it.
    "MERGE_AUTOSTASH",
)


def make_git_dir(checkout: Checkout, copy: Checkout, head_log: Path) -> None:
    """Create the copy's `.git`, except its config and index. HEAD's reflog links to `head_log`."""
    for real, private in git_dirs(checkout, copy):
        _clear(private)
        for entry in real.iterdir():
            if _is_mirrored(entry.name):
                with suppress(FileNotFoundError):  # Some other git command has just removed it.
                    _mirror(entry, private / entry.name)
        (private / "logs").mkdir()
    # These are linked even before they exist: refs that were packed into the copy would be lost.
    for name in ("packed-refs", "shallow"):
        with suppress(FileExistsError):
            (copy.common_dir / name).symlink_to(checkout.common_dir / name)
    if not checkout.uses_reftable:
        (checkout.common_dir / "logs/refs").mkdir(parents=True, exist_ok=True)
        (copy.common_dir / "logs/refs").symlink_to(checkout.common_dir / "logs/refs")
        (copy.git_dir / "logs/HEAD").symlink_to(head_log)
    if copy.common_dir != copy.git_dir:
        (copy.git_dir / "commondir").write_bytes(os.fsencode(copy.common_dir) + b"\n")


def git_dirs(checkout: Checkout, copy: Checkout) -> list[tuple[Path, Path]]:
    """Pair each of the user's git directories with the copy's. A linked worktree has two."""
    return list({checkout.git_dir: copy.git_dir, checkout.common_dir: copy.common_dir}.items())


def private_files(checkout: Checkout, copy: Checkout) -> dict[Path, Path]:
    """Map the user's git files to the copy's own versions, which git or a hook may change."""
    return {
        real / file.relative_to(private): file
        for real, private in git_dirs(checkout, copy)
        for entry in private.iterdir()
        if _is_mirrored(entry.name) and entry.name != "HEAD"
        for file in _regular_files(entry)
    }


def _is_mirrored(name: str) -> bool:
    is_temporary = name.startswith(("mendloop-", "sharedindex.")) or name.endswith(".lock")
    return not is_temporary and name not in _NEITHER_LINKED_NOR_COPIED


def _mirror(source: Path, target: Path) -> None:
    if source.name.isupper() and source.is_file():  # HEAD, MERGE_MSG, ORIG_HEAD and the like.
        shutil.copy2(source, target)
    elif source.name in _COPIED_FOLDERS and source.is_dir() and not _is_linked_hooks(source):
        target.mkdir()
        for entry in source.iterdir():
            if entry.is_file() and not entry.is_symlink():
                shutil.copy2(entry, target / entry.name)
            else:
                (target / entry.name).symlink_to(entry)
    else:
        target.symlink_to(source)


def _is_linked_hooks(entry: Path) -> bool:
    """Whether `hooks` leads out of the git directory, so that a copy would change their path."""
    return entry.name == "hooks" and not entry.resolve().is_relative_to(entry.parent.resolve())


def relink_hooks(checkout: Checkout, copy: Checkout) -> None:
    """Point hooks that are links into the checkout at the same files in the copy.

    Such a hook often finds the root by following the link, and would work on the user's files. The
    whole folder of hooks may be such a link.
    """
    folder = copy.common_dir / "hooks"
    # What a linked folder holds is the user's, and stays as it is.
    for hook in [folder] if folder.is_symlink() else folder.glob("*"):
        script = hook.resolve()
        if hook.is_symlink() and script.is_relative_to(checkout.root):
            in_copy = copy.root / script.relative_to(checkout.root)
            if os.access(in_copy, os.X_OK) and in_copy != hook:
                hook.unlink()
                hook.symlink_to(in_copy)


def _clear(private: Path) -> None:
    """Remove all that an earlier commit left but the index, which makes a kept copy fast."""
    private.mkdir(parents=True, exist_ok=True)
    for entry in private.iterdir():
        if entry.is_dir() and not entry.is_symlink():
            remove_tree(entry)
        elif entry.name != "index":
            entry.unlink()


def _regular_files(path: Path) -> Iterator[Path]:
    if path.is_symlink():
        return
    if path.is_file():
        yield path
    elif path.is_dir():
        for entry in path.iterdir():
            yield from _regular_files(entry)
