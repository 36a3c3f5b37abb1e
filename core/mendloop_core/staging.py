"""Reads what a user has staged, without locking or rewriting their index."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from mendloop_core.git import git_text

WITHOUT_HOOKS = ("-c", "core.hooksPath=/dev/null")
"""For our own git commands, which would otherwise run the user's post-index-change hook."""


@contextmanager
def copy_of_index(index: Path) -> Iterator[Path]:
    """A temporary copy, for GIT_INDEX_FILE. Like the index, it is absent if nothing was staged."""
    import tempfile  # Here, since a commit in place imports this module and should start fast.

    with tempfile.TemporaryDirectory(prefix="mendloop-") as folder:
        copy = Path(folder, "index")
        with suppress(FileNotFoundError):
            shutil.copy2(index, copy)
        yield copy


def staged_tree(root: Path, index: Path, env: Mapping[str, str]) -> str:
    """Write the tree that a commit would hold. Raises GitFailed if files are unmerged."""
    with copy_of_index(index) as copy:
        env = {**env, "GIT_INDEX_FILE": str(copy)}
        return git_text(*WITHOUT_HOOKS, "write-tree", cwd=root, env=env)
