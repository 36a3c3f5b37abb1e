"""Makes a private checkout of one tree, which looks to hooks like the user's checkout."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from itertools import count
from pathlib import Path
from typing import NamedTuple

from mendloop_core.errors import MendloopError
from mendloop_core.git import GitFailed, git_text
from mendloop_worker.kinds.commits.checkout import Checkout, checkout_at
from mendloop_worker.kinds.commits.private_config import Config, write_config
from mendloop_worker.kinds.commits.private_git_dir import make_git_dir, private_files, relink_hooks
from mendloop_worker.kinds.commits.untracked import (
    Fingerprints,
    add_ignored,
    add_untracked,
    hide_from_git,
    link,
    stands_in,
)
from mendloop_worker.runtime.commit_copies import (
    clear_commit_copies,
    copies_folder,
    keep,
    remove_unless_kept,
)
from mendloop_worker.runtime.folders import remove_tree

_WORTH_KEEPING = 200_000
"""A copy is kept if its index has more bytes than this (some 2,000 files): it is slow to make."""
_COMMIT_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit")
_LOCATING = ("GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


class Copy(NamedTuple):
    """The private checkout, and what it held before any hook ran."""

    checkout: Checkout
    config: Config
    git_files: dict[Path, bytes]
    untracked: Fingerprints
    disposable: frozenset[str]
    """The ignored files that were copied. Only these are deleted for the user if a hook does so."""


@contextmanager
def private_folder(checkout: Checkout) -> Iterator[Path]:
    """Yield a locked folder for the copy. A large one is kept for the next commit to update."""
    clear_commit_copies()
    name = sha256(os.fsencode(checkout.git_dir)).hexdigest()[:12]
    with copies_folder() as base:
        for number in count():
            folder = base / f"{name}-{number}"
            folder.mkdir(exist_ok=True)
            lock = os.open(folder, os.O_RDONLY)
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            os.close(lock)
    # A hook that outlives this process inherits the lock, so no later commit shares its folder.
    os.set_inheritable(lock, True)
    try:
        keep(folder, as_long_as=None)
        yield folder
        indexes = [*folder.glob("copy/*/.git/index"), *checkout.git_dir.glob("modules/**/index")]
        if not number and sum(file.stat().st_size for file in indexes) > _WORTH_KEEPING:
            with suppress(MendloopError, OSError):
                # Keep none of the user's secrets, such as an ignored `.env`.
                _clean(locate_copy(checkout, folder))
                keep(folder, as_long_as=checkout.git_dir)
    finally:
        with suppress(MendloopError, OSError), copies_folder():
            remove_unless_kept(folder)
        os.close(lock)


def locate_copy(checkout: Checkout, folder: Path) -> Checkout:
    """Return the copy's paths in `folder`, with no variable that points git at the user's."""
    root = folder / "copy" / checkout.root.name
    git_dir = root / ".git"
    common_dir = git_dir if checkout.common_dir == checkout.git_dir else folder / "common"
    env = {name: value for name, value in checkout.env.items() if name not in _LOCATING}
    if "PWD" in env:
        env["PWD"] = str(root)
    return Checkout(root, git_dir, common_dir, git_dir / "index", env)


def make_copy(checkout: Checkout, tree: str, folder: Path, head_log: Path) -> Copy:
    """Check out `tree` in `folder`, with the user's untracked and ignored files beside it."""
    copy = locate_copy(checkout, folder)
    make_git_dir(checkout, copy, head_log)
    config = write_config(checkout, copy)
    _check_out(copy, tree)
    others, ignored = _not_in_index(checkout, copy)
    untracked, products = (
        add_untracked(checkout, copy, others),
        add_ignored(checkout, copy, ignored),
    )
    disposable = frozenset(name for name in products if not stands_in(checkout, copy.root, name))
    hide_from_git(checkout, copy, others)
    _add_submodules(checkout, copy)
    relink_hooks(checkout, copy)
    _require_hooks(checkout, copy)
    if _shares_a_uv_environment(checkout, ignored):
        copy = copy._replace(env={**copy.env, "UV_NO_SYNC": "1"})
    files = {real: file.read_bytes() for real, file in private_files(checkout, copy).items()}
    return Copy(copy, config, files, untracked | products, disposable)


def _require_hooks(checkout: Checkout, copy: Checkout) -> None:
    """Raise if a hook is executable in the checkout but not in the copy.

    Git skips a hook that it cannot execute, so the commit would go unchecked.
    """
    theirs, ours = (
        each.root / git_text("rev-parse", "--git-path", "hooks", cwd=each.root, env=each.env)
        for each in (checkout, copy)
    )
    for name in _COMMIT_HOOKS:
        if os.access(theirs / name, os.X_OK) and not os.access(ours / name, os.X_OK):
            raise MendloopError(
                f"the hook {theirs / name} would not run as it is staged. Stage it with "
                "`git add --chmod=+x`, or use `git commit`."
            )


def _check_out(copy: Checkout, tree: str) -> None:
    _clean(copy)
    copy.git("-c", "checkout.workers=0", "read-tree", "--reset", "-u", tree)


def _clean(copy: Checkout) -> None:
    # This deletes files, so git must not take the copy for another folder.
    found = checkout_at(copy.root, copy.env)
    if (found.root, found.index_file) != (copy.root, copy.index_file):
        raise MendloopError(
            f"git takes the copy in {copy.root} for {found.root}. Use `git commit`."
        )
    copy.git("clean", "-ffdxq")


def _listed(checkout: Checkout, copy: Checkout, *options: str) -> list[str]:
    found = checkout.text("ls-files", "-z", *options, GIT_INDEX_FILE=str(copy.index_file))
    return found.split("\0")[:-1]


def _not_in_index(checkout: Checkout, copy: Checkout) -> tuple[list[str], list[str]]:
    """List the user's untracked files and ignored entries, judged by the copy's index."""
    others = ("--others", "--exclude-standard")
    return (
        _listed(checkout, copy, *others),
        _listed(checkout, copy, *others, "--ignored", "--directory"),
    )


def _add_submodules(checkout: Checkout, copy: Checkout) -> None:
    for entry in (
        _listed(checkout, copy, "--stage") if (checkout.root / ".gitmodules").exists() else ()
    ):
        about, _, name = entry.partition("\t")
        mode, commit, _ = about.split()
        if mode == "160000" and (checkout.root / name / ".git").exists():
            _add_submodule(checkout.root / name, copy, name, commit)


def _add_submodule(source: Path, copy: Checkout, name: str, commit: str) -> None:
    """Clone a submodule at its staged commit, so that a hook cannot change the user's."""
    root = copy.root / name
    clone = Checkout(root, root / ".git", root / ".git", root / ".git/index", copy.env)
    try:
        if not clone.git_dir.is_dir():
            remove_tree(root)
            copy.git("clone", "--quiet", "--shared", "--no-checkout", str(source), str(root))
        _check_out(clone, commit)
        clone.git("update-ref", "--no-deref", "HEAD", commit)
    except GitFailed:  # The staged commit, or a partial clone's files, have not been fetched.
        remove_tree(root)
        link(source, root)
    else:
        submodule = checkout_at(source, copy.env)
        others, ignored = _not_in_index(submodule, clone)
        add_untracked(submodule, clone, others)
        for entry in ignored:
            link(source / entry, root / entry)
        hide_from_git(submodule, clone, others)
        _add_submodules(submodule, clone)


def _shares_a_uv_environment(checkout: Checkout, ignored: list[str]) -> bool:
    """Whether `uv run` in a hook would install the copy's project into the user's environment."""
    if "UV_PROJECT_ENVIRONMENT" in checkout.env:
        return True
    folders = (checkout.root / name for name in ignored)
    return any(
        (folder / "pyvenv.cfg").exists() and (folder.parent / "pyproject.toml").exists()
        for folder in folders
    )
