"""The temporary folder in which commits are made on copies, and clearing what they left in it."""

import fcntl
import os
import tempfile
from contextlib import suppress
from pathlib import Path

from mendloop_core.errors import MendloopError
from mendloop_worker.runtime.folders import lock_folder, remove_tree

KEPT_FOR = "kept-for"
"""A link, in a copy that is to outlive its commit, to the git directory that it serves."""


def copies_folder() -> Path:
    base = Path(tempfile.gettempdir()).resolve() / f"mendloop-commit-{os.getuid()}"
    with suppress(FileNotFoundError):
        if base.lstat().st_uid != os.getuid() or base.lstat().st_mode & 0o077:
            raise MendloopError(f"{base} is not private. Remove it, or set TMPDIR.")
    return base


def clear_commit_copies() -> None:
    """Remove those whose process was killed, or whose checkout is gone. They may hold secrets."""
    with suppress(MendloopError, OSError), lock_folder(base := copies_folder(), fcntl.LOCK_EX):
        for folder in base.iterdir():
            with suppress(OSError), lock_folder(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
                if not (folder / KEPT_FOR).exists():
                    remove_tree(folder)
