"""The workspace's own `.git`, in which a check's git commands see what they see in the checkout."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from mendloop_core.git import GitFailed
from mendloop_worker.kinds.builds.workspace.git_folder import (
    Setting,
    configure,
    lay_out,
    make_sparse,
    write_refs,
)
from mendloop_worker.kinds.builds.workspace.repository import Repository
from mendloop_worker.kinds.builds.workspace.unfaithful import tripwire
from mendloop_worker.runtime.folders import remove_path

_SETTINGS = [
    ("user.name", "mendloop"),
    ("user.email", "mendloop@invalid"),
    ("submodule.active", "."),
]
_HISTORY_CUT = (
    "The check asks git for a part of the history that was too large to send to this worker. "
    "Name the branch in the command, give --repo a URL, or use a worker that has the checkout."
)
_NOT_FETCHED = (
    "The check asks git for files that this partial clone lacks, and its remote did not give them."
)


class WorkspaceGit:
    """Writes the `.git` of the workspace `root`, which commands see at the path `seen_at`."""

    def __init__(self, repository: Repository, root: Path, seen_at: Path) -> None:
        self._repository, self._root, self._seen_at = repository, root, seen_at

    def renew(
        self, index: Path, tree: str, commit: str | None, ignored: list[str], verbatim: list[str]
    ) -> None:
        """Recreate `.git` for files and an `index` that hold `tree`.

        If a `commit` of that tree is given, it is HEAD in place of the job's own.
        """
        repository, own = self._repository, self._root / ".git"
        view, head = repository.view, commit or repository.head
        self._lay_out(own, head, repository.shallow)
        write_refs(own, view, head)
        make_sparse(own, view.absent)
        configure(own, [*view.settings, *repository.shared_settings, *self._tripwire_remote()])
        (own / "info/exclude").write_bytes(os.fsencode("\n".join([view.excluded, *ignored])))
        shutil.copy2(index, own / "index")
        if verbatim:
            names = os.fsencode("\0".join(verbatim))
            self._git(self._root, "update-index", "-z", "--stdin", stdin=names)
        # What the user had not staged is not staged here. A patch to any other file is.
        if entries := repository.unstaged_entries(tree, commit):
            self._git(self._root, "update-index", "-z", "--index-info", stdin=entries)
        if view.intended and not commit:
            with suppress(GitFailed):  # The patch has removed one.
                self._git(self._root, "--literal-pathspecs", "add", "-N", "--", *view.intended)
        for path, at in view.submodules.items():
            if (folder := self._root / path).is_dir() and not folder.is_symlink():
                self._lay_out(folder / ".git", at, f"{at}\n".encode())
                self._git(folder, "read-tree", at)

    def _lay_out(self, folder: Path, head: str, shallow: bytes) -> None:
        remove_path(folder)
        # Each is named, since git-lfs does not follow one folder's alternates to the next.
        repository = self._repository
        borrowed = repository.borrowed if self._seen_at == self._root else []
        mounted = [repository.mount_point] if repository.checkout else []
        lay_out(folder, head, [repository.folder / "objects", *borrowed, *mounted], shallow)
        configure(folder, _SETTINGS)

    def _tripwire_remote(self) -> list[Setting]:
        """Return settings for a remote that trips the tripwire when git needs a missing object."""
        repository = self._repository
        is_cut = repository.origin.history_cut and not repository.checkout
        if not is_cut and not repository.view.promisor:
            return []
        alarm = tripwire(self._seen_at, _HISTORY_CUT if is_cut else _NOT_FETCHED)
        values = {"url": ".", "uploadpack": alarm, "promisor": "true", "skipFetchAll": "true"}
        return [(f"remote.mendloop-missing.{name}", value) for name, value in values.items()]

    def _git(self, folder: Path, *args: str, stdin: bytes = b"") -> None:
        self._repository.git(*args, cwd=folder, stdin=stdin, GIT_DIR=str(folder / ".git"))
