"""What git ignores in a checkout, and which of that is installed packages."""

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
    """Ignored files and folders, without what lies within those folders, and without caches."""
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
    """For a path relative to the checkout."""
    return not _PACKAGE_FOLDERS.isdisjoint(path.parts)


def is_environment(folder: Path) -> bool:
    """A virtual environment, or one of conda's."""
    return os.path.lexists(folder / "pyvenv.cfg") or os.path.lexists(folder / "conda-meta")


def _is_cache(path: Path) -> bool:
    tagged = os.path.lexists(path / "CACHEDIR.TAG") and not is_environment(path)
    return tagged or path.suffix == ".pyc" or any(part in _CACHES for part in path.parts[-2:])
