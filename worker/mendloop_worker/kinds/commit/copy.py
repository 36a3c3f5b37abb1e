"""A private checkout of one tree, in which hooks find what they find in the user's."""

import fcntl
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from itertools import count
from pathlib import Path
from typing import NamedTuple

from mendloop_core.errors import MendloopError
from mendloop_core.git import GitFailed
from mendloop_worker.folders import remove_tree
from mendloop_worker.kinds.commit.checkout import Checkout, checkout_at
from mendloop_worker.kinds.commit.private_config import Config, write_config
from mendloop_worker.kinds.commit.private_git_dir import make_git_dir, private_files, relink_hooks

_WORTH_KEEPING = 200_000
"""The size of an index of some 2,000 files, from which on a copy is slow to make anew."""
_LARGEST_COPIED = 1 << 20
_NEVER_LINKED = ("__pycache__", ".git", ".mypy_cache", ".ruff_cache", ".pytest_cache")
_LOCATING = ("GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


class Copy(NamedTuple):
    """The private checkout, and what its git directory held before any hook ran."""

    checkout: Checkout
    config: Config
    git_files: dict[Path, bytes]


@contextmanager
def private_folder(checkout: Checkout) -> Iterator[Path]:
    """A locked folder for the copy. A large one is kept, so the next commit only updates it."""
    base = Path(tempfile.gettempdir()).resolve() / f"mendloop-commit-{os.getuid()}"
    base.mkdir(mode=0o700, exist_ok=True)
    if base.lstat().st_uid != os.getuid() or base.lstat().st_mode & 0o077:
        raise MendloopError(f"{base} is not private. Remove it, or set TMPDIR.")
    name = sha256(os.fsencode(checkout.git_dir)).hexdigest()[:12]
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
    is_reusable = False
    try:
        yield folder
        indexes = [*folder.glob("copy/*/.git/index"), *checkout.git_dir.glob("modules/**/index")]
        is_reusable = not number and sum(file.stat().st_size for file in indexes) > _WORTH_KEEPING
    finally:
        if not is_reusable:
            remove_tree(folder)
            with suppress(OSError):
                base.rmdir()
        os.close(lock)


def locate_copy(checkout: Checkout, folder: Path) -> Checkout:
    """Where the copy is in `folder`, and the user's environment less what points away from it."""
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
    ignored = _add_the_rest(checkout, copy)
    relink_hooks(checkout, copy)
    if _shares_a_uv_environment(checkout, ignored):
        copy = copy._replace(env={**copy.env, "UV_NO_SYNC": "1"})
    files = {real: file.read_bytes() for real, file in private_files(checkout, copy).items()}
    return Copy(copy, config, files)


def _check_out(copy: Checkout, tree: str) -> None:
    # What follows overwrites and deletes files, so git must not take the copy for another folder.
    found = checkout_at(copy.root, copy.env)
    if (found.root, found.index_file) != (copy.root, copy.index_file):
        raise MendloopError(
            f"git takes the copy in {copy.root} for {found.root}. Use `git commit`."
        )
    copy.git("clean", "-ffdxq")
    copy.git("-c", "checkout.workers=0", "read-tree", "--reset", "-u", tree)


def _add_the_rest(checkout: Checkout, copy: Checkout) -> list[str]:
    """Add what the copy's index lacks: untracked files, submodules, and what is ignored.

    Returns the ignored paths.
    """

    def listed(*options: str) -> list[str]:
        found = checkout.text("ls-files", "-z", *options, GIT_INDEX_FILE=str(copy.index_file))
        return found.split("\0")[:-1]

    _add_untracked(checkout, copy, listed("--others", "--exclude-standard"))
    ignored = listed("--others", "--ignored", "--exclude-standard", "--directory")
    for name in ignored:
        _link(checkout.root / name, copy.root / name, depth=1)
    for entry in listed("--stage") if (checkout.root / ".gitmodules").exists() else ():
        about, _, name = entry.partition("\t")
        mode, commit, _ = about.split()
        if mode == "160000" and (checkout.root / name / ".git").exists():
            _add_submodule(checkout.root / name, copy, name, commit)
    return ignored


def _add_untracked(checkout: Checkout, copy: Checkout, names: list[str]) -> None:
    patterns = []
    for name in names:
        source, target = checkout.root / name, copy.root / name
        with suppress(OSError):
            target.parent.mkdir(parents=True, exist_ok=True)
            if os.path.lexists(target):
                continue
            if source.is_file() and source.stat().st_size <= _LARGEST_COPIED:
                shutil.copy2(source, target, follow_symlinks=False)
            else:
                target.symlink_to(source)
                patterns.append("/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", name.rstrip("/")))
    if patterns:  # A hook's `git add --all` would commit the link in place of the file.
        file = copy.common_dir / "info/exclude"
        excluded = file.read_bytes() if file.exists() else b""
        file.parent.mkdir(exist_ok=True)
        file.unlink(missing_ok=True)  # It may be a link to the user's.
        file.write_bytes(b"\n".join([excluded, *map(os.fsencode, patterns), b""]))


def _add_submodule(source: Path, copy: Checkout, name: str, commit: str) -> None:
    """Clone it at the staged commit, so that nothing a hook does there reaches the user's."""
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
        _link(source, root, depth=1)
    else:
        _add_the_rest(checkout_at(source, copy.env), clone)


def _link(source: Path, target: Path, depth: int) -> None:
    """Make a folder a real one that holds links, as a pattern such as `build/` matches no link."""
    if source.name in _NEVER_LINKED:
        return
    with suppress(OSError):
        target.parent.mkdir(parents=True, exist_ok=True)
        if depth and source.is_dir() and not source.is_symlink():
            target.mkdir(exist_ok=True)
            for entry in source.iterdir():
                _link(entry, target / entry.name, depth - 1)
        elif source.name == ".gitignore" and not target.exists():  # Git follows no link to one.
            shutil.copy(source, target)
        else:
            target.symlink_to(source)


def _shares_a_uv_environment(checkout: Checkout, ignored: list[str]) -> bool:
    """Whether `uv run` in a hook would install the copy's project into the user's environment."""
    if "UV_PROJECT_ENVIRONMENT" in checkout.env:
        return True
    folders = (checkout.root / name for name in ignored)
    return any(
        (folder / "pyvenv.cfg").exists() and (folder.parent / "pyproject.toml").exists()
        for folder in folders
    )
