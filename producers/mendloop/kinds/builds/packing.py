"""Chooses the git objects that travel with a build job, and stores them as one pack."""

import re
from contextlib import suppress
from pathlib import Path

from mendloop_core.errors import BadInput
from mendloop_core.git import GitFailed, git_text
from mendloop_core.git_view import GitView
from mendloop_core.snapshot import Snapshot
from mendloop_core.values import Blobs

MAX_PACK_BYTES = 500 << 20
WHOLE_HISTORY_BYTES = 20 << 20
"""A repository of at most this size travels whole."""

_PART_BYTES = 8 << 20
_COMMITS_LISTED = 20_000
_COMMITS_WITH_FILES = 200
_COMMITS_WITH_FILES_UNASKED = 30
_TRUNK = re.compile(r"refs/(heads|remotes/[^/]+)/(main|master|trunk|develop)|[A-Z]+_HEAD")


class Packer:
    """Collects the objects to send with a job.

    It starts with those that no repository has: the uncommitted work, and submodules as folders.
    """

    def __init__(self, snapshot: Snapshot, head: str, base: str, view: GitView) -> None:
        self._snapshot, self._head, self._view = snapshot, head, view
        self._objects: list[str] = []
        self.boundary: tuple[str, ...] = ()
        self.is_cut = False
        if base != head or snapshot.staged:
            self._add(base, snapshot.staged or base, f"^{head}")
        blobs = [
            *view.verbatim.values(),
            *(e.split()[1] for e in view.unmerged),
        ]
        self._add("--no-walk", *snapshot.submodules.values(), *blobs)

    def add_history(self, good: str | None, command: str) -> None:
        """Add what a worker on another host needs, for the check and the search for a culprit."""
        root, view = self._snapshot.root, self._view
        shallow = root / git_text("rev-parse", "--git-path", "shallow", cwd=root)
        self.boundary = tuple(shallow.read_text().split()) if shallow.exists() else ()
        tips = [self._head, *view.refs.values()]
        if _is_small(root):
            self._add(*tips)
            return
        # Commits are small, and answer `git log`, `describe` and `merge-base`. Files are not.
        self.is_cut = True
        self._add("--filter=tree:0", f"--max-count={_COMMITS_LISTED}", *tips)
        self._add("--filter=tree:0", "--no-walk", *tips)
        depth = _COMMITS_WITH_FILES if good else _COMMITS_WITH_FILES_UNASKED
        self._add("--first-parent", f"--max-count={depth}", self._head)
        for commit in _likely_compared(view, command) | ({good} if good else set()):
            self._add("--no-walk", commit, *self._merge_bases(commit))

    def store(self, blobs: Blobs) -> tuple[str, ...]:
        """Store the objects as one pack, in parts, and return the parts' digests."""
        if not self._objects:
            return ()
        folder, listed = self._snapshot.folder, "".join(self._objects).encode()
        name = self._snapshot.git("pack-objects", "-q", str(folder / "sent"), stdin=listed)
        pack = folder / f"sent-{name.decode().strip()}.pack"
        if pack.stat().st_size > MAX_PACK_BYTES:
            raise BadInput(
                f"{self._snapshot.root}: more than {MAX_PACK_BYTES >> 20} MiB would go through the "
                "store. Give --repo a URL that the workers can clone."
            )
        with pack.open("rb") as stream:
            return tuple(map(blobs.put, iter(lambda: stream.read(_PART_BYTES), b"")))

    def _add(self, *words: str) -> None:
        """Add the objects that `git rev-list` lists for `words`, without fetching missing ones."""
        options = [word for word in words if word.startswith("-")]
        if revisions := "".join(f"{word}\n" for word in words if word not in options):
            how = ("--objects", "--missing=allow-any", "--ignore-missing", *options, "--stdin")
            listed = self._snapshot.git("rev-list", *how, stdin=revisions.encode())
            self._objects.append(listed.decode(errors="replace"))

    def _merge_bases(self, commit: str) -> list[str]:
        with suppress(GitFailed):
            return self._snapshot.git("merge-base", "--all", self._head, commit).decode().split()
        return []


def _likely_compared(view: GitView, command: str) -> set[str]:
    """The commits of the main branches, of the upstream, and of each ref that the command names."""
    words = set(re.split(r"\.\.+|[^\w./-]+", command))
    named = {view.upstreams.get(view.branch or ""), *view.symbolic.values()}
    return {
        commit
        for name, commit in view.refs.items()
        if name in named or _TRUNK.fullmatch(name) or {name, name.split("/", 2)[-1]} & words
    }


def _is_small(root: Path) -> bool:
    counts = git_text("count-objects", "--verbose", cwd=root)
    kibibytes = sum(map(int, re.findall(r"(?m)^size(?:-pack)?: (\d+)$", counts)))
    return kibibytes << 10 <= WHOLE_HISTORY_BYTES and "alternate: " not in counts
