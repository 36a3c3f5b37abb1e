"""Lists what git ignores in a checkout, and recognises installed packages."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePath

from mendloop_core.git import GitFailed, git

_PACKAGE_FOLDERS = frozenset(
    {
        *("site-packages", "dist-packages", "__pypackages__", ".eggs"),
        *("node_modules", "bower_components", ".yarn"),
        *("vendor", "deps", "_deps", "Pods", "vcpkg_installed"),
    }
)

_CACHES = ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".git")


def ignored_entries(checkout: Path, submodules: Sequence[str] = ()) -> Iterator[str]:
    """Yield the ignored files and folders, without the folders' contents and without caches."""
    for folder in ("", *submodules):
        with suppress(GitFailed):
            found = git(
                "ls-files", "-z", "-oi", "--exclude-standard", "--directory", cwd=checkout / folder
            )
            names = [os.fsdecode(name) for name in found.split(b"\0") if name]
            for name, following in zip(names, [*names[1:], ""], strict=False):
                # Git also lists a folder that holds only ignored files, and then those files.
                is_parent = name.endswith("/") and following.startswith(name)
                if not is_parent and not _is_cache(checkout / folder / name):
                    yield Path(folder, name).as_posix()


def literal_pattern(name: str) -> str:
    """Return an ignore pattern that matches exactly this path."""
    # Not pathspec's `escape`, which leaves a trailing space for git to drop.
    return "/" + re.sub(r"[*?\[\\ ]", r"\\\g<0>", name)


def is_among_packages(path: PurePath) -> bool:
    """Return whether a path, relative to the checkout, is in a folder such as `node_modules`."""
    return not _PACKAGE_FOLDERS.isdisjoint(path.parts)


def is_environment(folder: Path) -> bool:
    """Return whether a folder is a virtual environment or a conda environment."""
    return os.path.lexists(folder / "pyvenv.cfg") or os.path.lexists(folder / "conda-meta")


def _is_cache(path: Path) -> bool:
    tagged = os.path.lexists(path / "CACHEDIR.TAG") and not is_environment(path)
    return tagged or path.suffix == ".pyc" or any(part in _CACHES for part in path.parts[-2:])
