"""A private checkout of one tree, in which hooks find what they expect."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from itertools import count
from pathlib import Path

from mendloop_core.errors import MendloopError
from mendloop_worker.folders import remove_tree
from mendloop_worker.kinds.commit.request import Checkout

_WORTH_KEEPING = 200_000
"""The size of an index of some 2,000 files, from which on a copy is slow to make anew."""
_LARGEST_COPIED = 1 << 20
_NEVER_LINKED = ("__pycache__", ".git", ".mypy_cache", ".ruff_cache", ".pytest_cache")
_SETTINGS = {
    "core.fsmonitor": "false",
    "core.splitIndex": "false",
    "core.untrackedCache": "false",
    "submodule.recurse": "false",
    "checkout.workers": "0",
}


@contextmanager
def private_folder(checkout: Checkout) -> Iterator[Path]:
    """A large repository's copy is kept, so that the next commit only brings it up to date."""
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
        is_reusable = not number and (folder / "index").stat().st_size > _WORTH_KEEPING
    finally:
        if not is_reusable:
            remove_tree(folder)
            with suppress(OSError):
                base.rmdir()
        os.close(lock)


def copy_of(checkout: Checkout, tree: str, folder: Path) -> Checkout:
    root, index = folder / "copy" / checkout.root.name, folder / "index"
    root.mkdir(parents=True, exist_ok=True)
    for lock in folder.glob("*.lock"):
        lock.unlink()
    env = {**checkout.env, "GIT_DIR": str(checkout.git_dir), "GIT_WORK_TREE": str(root)}
    env |= {"GIT_INDEX_FILE": str(index), "PWD": str(root)}
    first = int(env.get("GIT_CONFIG_COUNT") or 0)
    for number, (key, value) in enumerate(_SETTINGS.items(), first):
        env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    env["GIT_CONFIG_COUNT"] = str(first + len(_SETTINGS))
    if "UV_PROJECT_ENVIRONMENT" in env or "VIRTUAL_ENV" in env:
        env["UV_NO_SYNC"] = "1"
    copy = Checkout(root, checkout.git_dir, index, env)
    if index.exists():
        copy.git("clean", "-ffdxq")
    copy.git("read-tree", "--reset", "-u", tree)
    if _offer_the_rest(checkout, copy):
        env["UV_NO_SYNC"] = "1"  # `uv run` would install the copy into the user's environment.
    return copy


def _offer_the_rest(checkout: Checkout, copy: Checkout) -> bool:
    """Link in what is ignored and submodules, and copy untracked files. True if a venv is there."""

    def listed(*options: str) -> list[str]:
        return os.fsdecode(checkout.git("ls-files", "-z", *options)).split("\0")[:-1]

    for name in listed("--others", "--exclude-standard"):
        source, target = checkout.root / name, copy.root / name
        with suppress(OSError):
            target.parent.mkdir(parents=True, exist_ok=True)
            small = source.is_file() and source.stat().st_size <= _LARGEST_COPIED
            if small and not os.path.lexists(target):
                shutil.copy2(source, target, follow_symlinks=False)
            else:
                target.symlink_to(source)
    ignored = listed("--others", "--ignored", "--exclude-standard", "--directory")
    has_submodules = (checkout.root / ".gitmodules").exists()
    entries = listed("--stage") if has_submodules else []
    submodules = [entry.partition("\t")[2] for entry in entries if entry.startswith("160000")]
    for name in (*ignored, *submodules):
        _link(checkout.root / name, copy.root / name, depth=1)
    return any((checkout.root / name / "pyvenv.cfg").exists() for name in ignored)


def _link(source: Path, target: Path, depth: int) -> None:
    """A folder is a real one that holds links, as a pattern such as `build/` matches no link."""
    if source.name in _NEVER_LINKED:
        return
    with suppress(OSError):
        target.parent.mkdir(parents=True, exist_ok=True)
        if depth and source.is_dir() and not source.is_symlink():
            for entry in source.iterdir():
                _link(entry, target / entry.name, depth - 1)
        elif source.name == ".gitignore" and not target.exists():  # Git follows no link to one.
            shutil.copy(source, target)
        else:
            target.symlink_to(source)
