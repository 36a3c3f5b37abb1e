"""Finds out what a set-up command depends on, by watching what it reads.

`pip install .` copies the code, and a check of that copy would prove nothing of a later tree. So
whatever the command reads counts as a manifest.
"""

import os
import re
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path, PurePath

from mendloop_core.ignored import is_among_packages, is_environment
from mendloop_core.secret_files import is_dotenv
from mendloop_core.values import digest_of
from mendloop_worker.kinds.builds.guards.paths import is_manifest
from mendloop_worker.kinds.builds.workspace.git_folder import configure
from mendloop_worker.kinds.builds.workspace.installation import files_in

_LONG_AGO = 10**18
"""Nanoseconds. A zip file cannot hold a time before 1980."""


def with_folders(blobs: Mapping[str, str]) -> dict[str, str]:
    """The files' blobs, and for each folder, with a slash at its end, a hash of its names."""
    names = defaultdict(set)
    for path in blobs:
        parts = path.split("/")
        for depth, name in enumerate(parts):
            names["/".join(parts[:depth]) or "."].add(name)
    return {**blobs, **{f"{folder}/": digest_of(*sorted(each)) for folder, each in names.items()}}


def manifests_in(paths: Iterable[str], source: str) -> list[str]:
    """With what the command's `source` names, since it may only ask if that exists, or list it."""
    words = set(re.findall(r"[\w.+-]+", source)) - {"."}
    endings = tuple(set(re.findall(r"\*(\.[\w.]+)", source)))
    return [
        path
        for path in paths
        if path.rstrip("/").rpartition("/")[2] in words
        or (not path.endswith("/") and (is_manifest(path) or path.endswith(endings)))
    ]


def start_watching(root: Path, paths: Iterable[str], ignored: Iterable[str]) -> int:
    """Clear the access times of these files and folders, and return the file system's time."""
    # Or `make` would find the checkout's own output up to date, and read no source.
    for file in files_in(root, (name for name in ignored if _may_be_output(root, name))):
        with suppress(OSError):
            os.utime(file, ns=(_LONG_AGO, _LONG_AGO), follow_symlinks=False)
    for file in (root / path for path in paths):
        with suppress(OSError):
            os.utime(file, ns=(0, file.lstat().st_mtime_ns), follow_symlinks=False)
    # Or `git describe --dirty`, which many builds ask for a version, would read every file.
    configure(root / ".git", [("core.trustctime", "false")])
    os.utime(index := root / ".git/index", (time.time() + 2,) * 2)
    return index.stat().st_ctime_ns


def read_among(root: Path, paths: Iterable[str], scripts: Collection[str]) -> list[str]:
    """Many tools list folders in passing. That counts only for one that also reads the code."""
    read = [path for path in paths if _was_read(root / path)]
    files = [path for path in read if not path.endswith("/")]
    reads_code = any(not is_manifest(path) and path not in scripts for path in files)
    return read if reads_code else files


def _may_be_output(root: Path, name: str) -> bool:
    path = PurePath(name)
    return not (is_environment(root / name) or is_among_packages(path) or is_dotenv(path))


def _was_read(file: Path) -> bool:
    with suppress(OSError):
        return file.lstat().st_atime_ns != 0
    return False
