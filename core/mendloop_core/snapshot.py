"""Makes one commit of a checkout as it stands, and writes nothing into the user's repository."""

import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from secrets import token_hex

from mendloop_core.errors import BadInput
from mendloop_core.git import GitFailed, detached_environment, git, git_text

MAX_UNCOMMITTED_BYTES = 200 << 20
LITTER = (
    *("__pycache__/", "*.pyc", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/", ".hypothesis/"),
    *(".coverage", ".DS_Store", ".aider*"),
)
"""What tools leave behind, which is no part of a change even if the project does not ignore it."""

# Fixed, so that the same work gives the same commit.
_AUTHOR = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "mendloop"), ("EMAIL", "mendloop@invalid"), ("DATE", "@0 +0000"))
}
_UNTOUCHED = ("core.splitIndex=false", "core.fsmonitor=false", "core.hooksPath=/dev/null")


@dataclass
class Snapshot:
    """New objects go to `folder`, which can also read those of the repository."""

    root: Path
    folder: Path
    submodules: list[str] = field(default_factory=list)
    uncommitted: bool = False

    def commit(self, head: str, *, with_work: bool) -> str:
        """`head` with its submodules as plain folders, and the uncommitted work if asked."""
        (self.folder / "objects/info").mkdir(parents=True, exist_ok=True)
        tree = self._tree(self.root, head, with_work)
        if not self.uncommitted and not self.submodules:
            return head
        made = self.git("commit-tree", "--no-gpg-sign", "-p", head, "-m", "Uncommitted work", tree)
        return made.decode().strip()

    def git(self, *args: str, cwd: Path | None = None, stdin: bytes = b"", **env: str) -> bytes:
        objects = {"GIT_OBJECT_DIRECTORY": str(self.folder / "objects")}
        options = [word for setting in _UNTOUCHED for word in ("-c", setting)]
        environment = {**detached_environment(), **_AUTHOR, **objects, **env}
        return git(*options, *args, cwd=cwd or self.root, env=environment, stdin=stdin)

    def _tree(self, repo: Path, commit: str, with_work: bool) -> str:
        where = ("--path-format=absolute", "--git-path", "objects", "--git-path", "index")
        *paths, tree = git_text("rev-parse", *where, f"{commit}^{{tree}}", cwd=repo).split("\n")
        with (self.folder / "objects/info/alternates").open("ab") as alternates:
            alternates.write(os.fsencode(paths[0]) + b"\n")
        index = self.folder / f"index-{token_hex(4)}"

        def run(*args: str, stdin: bytes = b"") -> bytes:
            return self.git(*args, cwd=repo, stdin=stdin, GIT_INDEX_FILE=str(index))

        if with_work and Path(paths[1]).exists():
            shutil.copy2(paths[1], index)  # With its time, which git compares with the files'.
        else:
            run("read-tree", commit)
        if with_work:
            excluded = [f"--exclude={pattern}" for pattern in LITTER]
            changed = run("ls-files", "-z", "-mo", "--exclude-standard", *excluded).split(b"\0")
            names = [name.rstrip(b"/") for name in dict.fromkeys(changed) if name]
            _refuse_if_vast(repo, names)
            if names:
                update = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
                run(*update, stdin=b"\0".join(names))
            before, tree = tree, run("write-tree").decode().strip()
            self.uncommitted |= tree != before
        links = [
            e for e in run("ls-files", "-z", "--stage").split(b"\0") if e.startswith(b"160000")
        ]
        for link in links:
            path = os.fsdecode(link.partition(b"\t")[2])
            if (repo / path / ".git").exists():
                inner = self._tree(repo / path, link.split()[1].decode(), with_work)
                run("update-index", "--force-remove", "--", path)
                run("read-tree", f"--prefix={path}/", inner)
                self.submodules.append((repo / path).relative_to(self.root).as_posix())
        return run("write-tree").decode().strip() if links else tree


def commit_named(ref: str, repo: Path) -> str | None:
    try:
        return git_text("rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}", cwd=repo)
    except GitFailed:
        return None


def tags_of(repo: Path) -> dict[str, str]:
    """The newest tags, for builds that take their version from `git describe`."""
    layout = "--format=%(refname) %(objectname)"
    listed = git_text(
        "for-each-ref", "--count=50", "--sort=-creatordate", layout, "refs/tags", cwd=repo
    )
    return dict(line.split(" ") for line in listed.splitlines())


def _refuse_if_vast(repo: Path, names: list[bytes]) -> None:
    files = [repo / os.fsdecode(name) for name in names]
    sizes = {file: file.lstat().st_size for file in files if file.is_file()}
    if sum(sizes.values()) > MAX_UNCOMMITTED_BYTES:
        raise BadInput(
            f"{repo}: the uncommitted work is over the limit of {MAX_UNCOMMITTED_BYTES >> 20} MiB. "
            f"Its largest file is {max(sizes, key=sizes.__getitem__)}: ignore it, or use --ref."
        )
