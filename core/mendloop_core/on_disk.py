"""Records what a commit does not hold of a checkout's files: line ends, modes and times."""

import os
import stat
import time
from bisect import bisect
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

from mendloop_core.git_view import GitView
from mendloop_core.snapshot import MAX_UNCOMMITTED_BYTES, Snapshot

_NO_FILTER = (b"unspecified", b"unset")
_ORDERED = 500
_LARGEST_ORDERED = 1 << 20


def with_disk_state(view: GitView, snapshot: Snapshot, base: str) -> GitView:
    """Add the files' state on disk to `view`. `base` is the snapshot's commit of them."""
    entries = os.fsdecode(snapshot.git("ls-tree", "-r", "-z", base)).split("\0")[:-1]
    stored = {e.partition("\t")[2]: e.partition("\t")[0].split() for e in entries}
    plain = (path for path, (mode, *_) in stored.items() if mode.startswith("100"))
    files = {path: status for path in plain if (status := _regular(f"{snapshot.root}/{path}"))}
    asked = "".join(f"{stored[path][2]}\n" for path in files).encode()
    sizes = snapshot.git("cat-file", "--batch-check=%(objectsize)", stdin=asked).splitlines()
    resized = {
        path: status.st_size
        for (path, status), size in zip(files.items(), sizes, strict=True)
        if size != b"%d" % status.st_size
    }
    modes = {path: _mode_of(status) for path, status in files.items()}
    times = _newest(files)
    untimed = (status.st_mtime_ns for path, status in files.items() if path not in times)
    return replace(
        view,
        verbatim=_stored_verbatim(snapshot, resized) if resized else {},
        modes={path: mode for path, mode in modes.items() if mode != stored[path][0]},
        times=times,
        timed_between=(max(untimed, default=0), time.time_ns()),
        empty_folders=_empty_folders(snapshot),
    )


def _regular(path: str) -> os.stat_result | None:
    try:
        status = os.lstat(path)
    except OSError:
        return None
    return status if stat.S_ISREG(status.st_mode) else None


def _mode_of(status: os.stat_result) -> str:
    return "100755" if status.st_mode & stat.S_IXUSR else "100644"


def _stored_verbatim(snapshot: Snapshot, sizes: dict[str, int]) -> dict[str, str]:
    """Store these files byte for byte, and return each one's blob.

    Files with a filter are skipped, since the filter is there to keep their contents out of git.
    """
    asked = os.fsencode("\0".join(sizes))
    filters = snapshot.git("check-attr", "-z", "--stdin", "filter", stdin=asked).split(b"\0")[2::3]
    unfiltered = (path for path, name in zip(sizes, filters, strict=True) if name in _NO_FILTER)
    # `hash-object` takes a path a line. Past the limit, scripts matter more than large data.
    paths = sorted(
        (path for path in unfiltered if {"\r", "\n"}.isdisjoint(path)), key=sizes.__getitem__
    )
    paths = paths[: bisect(list(accumulate(map(sizes.__getitem__, paths))), MAX_UNCOMMITTED_BYTES)]
    listed = os.fsencode("".join(f"./{path}\n" for path in paths))
    blobs = snapshot.git("hash-object", "-w", "--no-filters", "--stdin-paths", stdin=listed)
    return dict(zip(paths, blobs.decode().split(), strict=True))


def _newest(files: dict[str, os.stat_result]) -> dict[str, int]:
    times = {path: s.st_mtime_ns for path, s in files.items() if s.st_size <= _LARGEST_ORDERED}
    return {path: times[path] for path in sorted(times, key=times.__getitem__)[-_ORDERED:]}


def _empty_folders(snapshot: Snapshot) -> list[str]:
    listed = snapshot.git("ls-files", "-z", "--others", "--directory", "--exclude-standard")
    tops = [name for name in os.fsdecode(listed).split("\0") if name.endswith("/")]
    return [
        Path(folder).relative_to(snapshot.root).as_posix()
        for top in tops
        for folder, folders, files in os.walk(snapshot.root / top)
        if not folders and not files and "/.git/" not in f"{folder[len(str(snapshot.root)) :]}/"
    ]
