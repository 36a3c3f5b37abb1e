"""Makes one commit of a checkout as it stands, and writes nothing into the user's repository."""

import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from secrets import token_hex

from mendloop_core.errors import BadInput
from mendloop_core.git import GitFailed, detached_environment, git, git_text
from mendloop_core.git_view import GitView, view_of

MAX_UNCOMMITTED_BYTES = 200 << 20
LITTER = (
    *("__pycache__/", "*.pyc", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/", ".hypothesis/"),
    *(".coverage", ".DS_Store", ".aider*"),
)
"""What tools leave behind, which is no part of a change even if the project does not ignore it."""

# Fixed, so that the same work gives the same commit.
FIXED_AUTHOR = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "mendloop"), ("EMAIL", "mendloop@invalid"), ("DATE", "@0 +0000"))
}
_UNTOUCHED = ("core.splitIndex=false", "core.fsmonitor=false", "core.hooksPath=/dev/null")

_RunGit = Callable[..., bytes]


@dataclass
class Snapshot:
    """A checkout's state as git objects. They go to `folder`, which borrows the repository's."""

    root: Path
    folder: Path
    submodules: dict[str, str] = field(default_factory=dict)
    """The commit that each submodule has checked out."""
    uncommitted: bool = False
    staged: str | None = None
    """The tree of the user's index, where that is not the commit's."""
    absent: set[str] = field(default_factory=set)
    intended: list[str] = field(default_factory=list)
    unmerged: list[str] = field(default_factory=list)

    def commit(self, head: str, *, with_work: bool) -> str:
        """Return a commit of `head` with submodules as folders, and uncommitted work if asked."""
        (self.folder / "objects/info").mkdir(parents=True, exist_ok=True)
        tree = self._tree(self.root, head, with_work)
        if not self.uncommitted and not self.submodules:
            return head
        made = self.git("commit-tree", "--no-gpg-sign", "-p", head, "-m", "Uncommitted work", tree)
        return made.decode().strip()

    def view(self, ref: str | None) -> GitView:
        """Return the checkout's refs and index state. Call `commit` first."""
        return replace(
            view_of(self.root, ref),
            absent=tuple(sorted(self.absent)),
            intended=tuple(self.intended),
            unmerged=self.unmerged,
            submodules=self.submodules,
        )

    def git(self, *args: str, cwd: Path | None = None, stdin: bytes = b"", **env: str) -> bytes:
        # With optional locks, git would refresh a submodule's own index.
        apart = {"GIT_OBJECT_DIRECTORY": str(self.folder / "objects"), "GIT_OPTIONAL_LOCKS": "0"}
        options = [word for setting in _UNTOUCHED for word in ("-c", setting)]
        environment = {**detached_environment(), **FIXED_AUTHOR, **apart, **env}
        return git(*options, *args, cwd=cwd or self.root, env=environment, stdin=stdin)

    def _tree(self, repo: Path, commit: str, with_work: bool) -> str:
        where = ("--path-format=absolute", "--git-path", "objects", "--git-path", "index")
        *paths, tree = git_text("rev-parse", *where, f"{commit}^{{tree}}", cwd=repo).split("\n")
        with (self.folder / "objects/info/alternates").open("ab") as alternates:
            alternates.write(os.fsencode(paths[0]) + b"\n")
        index = self.folder / f"index-{token_hex(4)}"

        def run(*args: str, stdin: bytes = b"") -> bytes:
            return self.git(*args, cwd=repo, stdin=stdin, GIT_INDEX_FILE=str(index))

        overlooked = []
        if Path(paths[1]).exists():
            shutil.copy2(paths[1], index)  # With its time, which git compares with the files'.
            overlooked = self._sort_overlooked(repo, run("ls-files", "-z", "-v"))
        if not (with_work and index.exists()):
            run("read-tree", commit)
        if with_work:
            if repo == self.root:
                self._note_staged(run, tree)
            before, tree = tree, self._with_work(repo, run, overlooked)
            self.uncommitted |= tree != before
        links = [
            e for e in run("ls-files", "-z", "--stage").split(b"\0") if e.startswith(b"160000")
        ]
        for link in links:
            path = os.fsdecode(link.partition(b"\t")[2])
            if (repo / path / ".git").exists():
                at = link.split()[1].decode()
                inner = self._tree(repo / path, at, with_work)
                run("update-index", "--force-remove", "--", path)
                run("read-tree", f"--prefix={path}/", inner)
                self.submodules[(repo / path).relative_to(self.root).as_posix()] = at
        return _write_tree(run) if links else tree

    def _sort_overlooked(self, repo: Path, listing: bytes) -> list[bytes]:
        """Return the skip-worktree and assume-unchanged files to read, and note the absent ones."""
        present = []
        for entry in listing.split(b"\0")[:-1]:
            if entry[:1] in b"Ssh":  # Marked skip-worktree, assume-unchanged or both.
                file = repo / os.fsdecode(entry[2:])
                if entry[:1] == b"h" or os.path.lexists(file):
                    present.append(entry[2:])
                    continue
                while not os.path.lexists(file.parent):
                    file = file.parent
                self.absent.add(file.relative_to(self.root).as_posix())
        return present

    def _note_staged(self, run: _RunGit, committed: str) -> None:
        try:
            tree = _write_tree(run)
        except GitFailed:  # Conflicts have no tree. Their files are taken as untracked ones.
            self.unmerged = os.fsdecode(run("ls-files", "-z", "--unmerged")).split("\0")[:-1]
            paths = os.fsencode("\0".join(entry.partition("\t")[2] for entry in self.unmerged))
            run("update-index", "--force-remove", "-z", "--stdin", stdin=paths)
            tree = _write_tree(run)
        self.staged = tree if tree != committed else None
        added = run("diff-files", "-z", "--name-only", "--diff-filter=A")
        self.intended = os.fsdecode(added).split("\0")[:-1]

    def _with_work(self, repo: Path, run: _RunGit, overlooked: list[bytes]) -> str:
        for flag in ("--no-assume-unchanged", "--no-skip-worktree") if overlooked else ():
            run("update-index", flag, "-z", "--stdin", stdin=b"\0".join(overlooked))
        excluded = [f"--exclude={pattern}" for pattern in LITTER]
        changed = run("ls-files", "-z", "-mo", "--exclude-standard", *excluded).split(b"\0")
        # Sorted, so that a file goes before the folder that has taken its name.
        names = sorted({name.rstrip(b"/") for name in changed if name})
        paths = (repo / os.fsdecode(name) for name in names)
        _refuse_if_too_large(repo, {path: path.lstat().st_size for path in paths if path.is_file()})
        if names:
            update = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
            run(*update, stdin=b"\0".join(names))
        return _write_tree(run)


def _write_tree(run: _RunGit) -> str:
    """Write the index as a tree, without making a partial clone fetch the blobs that it lacks."""
    return run("write-tree", "--missing-ok").decode().strip()


def commit_named(ref: str, repo: Path) -> str | None:
    """Resolve `ref` to a commit, or return None."""
    try:
        return git_text("rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}", cwd=repo)
    except GitFailed:
        return None


def _refuse_if_too_large(repo: Path, sizes: dict[Path, int]) -> None:
    if sum(sizes.values()) > MAX_UNCOMMITTED_BYTES:
        raise BadInput(
            f"{repo}: the uncommitted work is over the limit of {MAX_UNCOMMITTED_BYTES >> 20} MiB. "
            f"Its largest file is {max(sizes, key=sizes.__getitem__)}: ignore it, or use --ref."
        )
