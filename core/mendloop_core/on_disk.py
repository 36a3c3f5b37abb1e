"""What a checkout's files are on disk, beyond what a commit says of them."""

import os
import stat
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from mendloop_core.git_view import GitView
from mendloop_core.snapshot import Snapshot, refuse_if_vast

_ORDERED = 500
_LARGEST_ORDERED = 1 << 20


def with_disk_state(view: GitView, snapshot: Snapshot, base: str) -> GitView:
    """`base` is the snapshot's commit of the working tree."""
    entries = os.fsdecode(snapshot.git("ls-tree", "-r", "-z", base)).split("\0")[:-1]
    stored = {e.partition("\t")[2]: e.partition("\t")[0].split() for e in entries}
    files = {path: status for path in stored if (status := _regular(f"{snapshot.root}/{path}"))}
    asked = "".join(f"{stored[path][2]}\n" for path in files).encode()
    sizes = snapshot.git("cat-file", "--batch-check=%(objectsize)", stdin=asked).splitlines()
    unlike = {
        path: status
        for (path, status), size in zip(files.items(), sizes, strict=True)
        if (size, stored[path][0]) != (b"%d" % status.st_size, _mode_of(status))
    }
    return replace(
        view,
        verbatim=_stored_verbatim(snapshot, unlike) if unlike else {},
        by_age=_newest(files),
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


def _stored_verbatim(snapshot: Snapshot, files: dict[str, os.stat_result]) -> dict[str, list[str]]:
    """Not those with a filter, which is there to keep a file's real contents out of git."""
    found = snapshot.git(
        "check-attr", "-z", "--stdin", "filter", stdin=os.fsencode("\0".join(files))
    )
    values = found.split(b"\0")[2::3]
    paths = [
        path
        for path, value in zip(files, values, strict=True)
        if value in (b"unspecified", b"unset") and "\n" not in path
    ]
    refuse_if_vast(snapshot.root, {snapshot.root / path: files[path].st_size for path in paths})
    listed = os.fsencode("".join(f"./{path}\n" for path in paths))
    blobs = snapshot.git("hash-object", "-w", "--no-filters", "--stdin-paths", stdin=listed).split()
    return {
        path: [_mode_of(files[path]), blob.decode()]
        for path, blob in zip(paths, blobs, strict=True)
    }


def _newest(files: dict[str, os.stat_result]) -> list[list[str]]:
    times = {path: s.st_mtime_ns for path, s in files.items() if s.st_size <= _LARGEST_ORDERED}
    newest = sorted(times, key=times.__getitem__)[-_ORDERED:]
    return [list(group) for _, group in groupby(newest, times.__getitem__)]


def _empty_folders(snapshot: Snapshot) -> list[str]:
    listed = snapshot.git("ls-files", "-z", "--others", "--directory", "--exclude-standard")
    tops = [name for name in os.fsdecode(listed).split("\0") if name.endswith("/")]
    return [
        Path(folder).relative_to(snapshot.root).as_posix()
        for top in tops
        for folder, folders, files in os.walk(snapshot.root / top)
        if not folders and not files and "/.git/" not in f"{folder[len(str(snapshot.root)) :]}/"
    ]
