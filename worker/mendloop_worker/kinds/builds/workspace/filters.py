"""Handles files that git stores through a filter: Git LFS, and others."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from mendloop_core.text import counted
from mendloop_core.values import Notice
from mendloop_worker.kinds.builds.workspace.repository import Repository
from mendloop_worker.kinds.builds.workspace.unfaithful import UnfaithfulCopy

_POINTER = re.compile(
    rb"version https://git-lfs[^\n]*\n(?:ext-.*\n)*oid sha256:(\w{64})\nsize (\d+)"
)


class _Pointer(NamedTuple):
    path: str
    digest: str
    size: int


class GitFilters:
    """Makes LFS objects available to git-lfs, and reports the files that stay unfiltered."""

    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._missing: list[str] = []
        self._others: dict[str, str] = {}

    def prepare(self, tree: str) -> None:
        """Gather a tree's LFS files, before it is checked out."""
        filters = self._repository.filters(tree)
        self._others = {name: path for path, name in filters.items() if name != "lfs"}
        paths = [path for path, name in filters.items() if name == "lfs"]
        pointers = [
            _Pointer(path, found[1].decode(), int(found[2]))
            for path, data in zip(paths, self._repository.read_all(tree, paths), strict=True)
            if (found := _POINTER.match(data))
        ]
        self._missing = [pointer.path for pointer in pointers if not self._gather(pointer)]
        # A checkout that has only pointers itself can be copied faithfully.
        if not all(map(self._is_pointer_in_checkout, self._missing)) and (cause := self.excuse()):
            raise UnfaithfulCopy(cause)

    def excuse(self) -> str | None:
        """Return a message if missing LFS files may explain a failed check, or else None."""
        if not self._missing or os.environ.get("GIT_LFS_SKIP_SMUDGE") in ("1", "true"):
            return None
        return (
            f"{self._lacking()} Install git-lfs and run `git lfs pull` in a checkout on this host, "
            "or give --repo a URL. If the check needs none of them, set GIT_LFS_SKIP_SMUDGE=1."
        )

    def notices(self) -> Iterator[Notice]:
        if self._missing:
            yield Notice(code="lfs_pointers", message=f"{self._lacking()} The check saw pointers.")
        for name, path in self._others.items():
            said = f'The check saw {path} as git stores it, without the filter "{name}".'
            yield Notice(code="filter_not_applied", message=said)

    def _lacking(self) -> str:
        count = counted(len(self._missing), "Git LFS file")
        return f"This host lacks {count}, such as {self._missing[0]}."

    def _gather(self, pointer: _Pointer) -> bool:
        """Return whether the object is available, copying it from the checkout if need be."""
        if not shutil.which("git-lfs"):
            return False
        repository, digest = self._repository, pointer.digest
        name = Path("lfs/objects", digest[:2], digest[2:4], digest)
        stores = [repository.folder]
        stores += [repository.borrowed[0].parent] if repository.checkout else []
        if any(_has_size(store / name, pointer.size) for store in stores):
            return True
        # The store may be pruned, shared or a submodule's, while the file itself is there.
        file = (repository.checkout or repository.clone) / pointer.path
        if not _has_size(file, pointer.size):
            return False
        with file.open("rb") as stream:
            if hashlib.file_digest(stream, "sha256").hexdigest() != digest:
                return False
        (repository.folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, repository.folder / name)
        return True

    def _is_pointer_in_checkout(self, path: str) -> bool:
        checkout = self._repository.checkout
        if not checkout or not (checkout / path).is_file():
            return False
        with (checkout / path).open("rb") as stream:
            return bool(_POINTER.match(stream.read(1024)))


def _has_size(file: Path, size: int) -> bool:
    return file.is_file() and file.stat().st_size == size
