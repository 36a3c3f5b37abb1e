"""The job's own git objects, from which every workspace is made.

It shares no config, refs or hooks with the user's repository, and only ever reads its objects.
"""

import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from secrets import token_hex

from mendloop_core.git import GitFailed, detached_environment, git, git_text
from mendloop_core.kinds.build import Origin, is_url
from mendloop_core.process import Tail
from mendloop_core.records import Reason
from mendloop_core.snapshot import Snapshot, commit_named, tags_of
from mendloop_worker.folders import remove_tree
from mendloop_worker.kinds.build.guards import Change
from mendloop_worker.protocols import GiveUp, Step, Unusable

_SETTINGS = "[core]\nrepositoryformatversion = {}\nquotePath = false\n[gc]\nauto = 0\n{}"
_DIFF = ("diff-tree", "-r", "-p", "--no-renames", "--no-ext-diff")


def plain_environment() -> dict[str, str]:
    """For git: none of the user's settings, whose filters and hooks would change the files."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    return {**kept, "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


def lay_out(folder: Path, head: str, alternates: Collection[Path], shallow: bytes) -> None:
    """What `git init` makes, without its templates or its process."""
    for name in ("objects/info", "objects/pack", "refs/heads", "info"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    wide = (1, "[extensions]\nobjectFormat = sha256\n") if len(head) == 64 else (0, "")
    (folder / "config").write_text(_SETTINGS.format(*wide))
    (folder / "HEAD").write_text(f"{head}\n")
    lines = b"".join(os.fsencode(path) + b"\n" for path in alternates)
    (folder / "objects/info/alternates").write_bytes(lines)
    if shallow:
        (folder / "shallow").write_bytes(shallow)


class Repository:
    def __init__(self, step: Step, origin: Origin) -> None:
        self._step, self.folder = step, step.kept / "git"
        pinned = step.kept / "origin.json"
        if not pinned.exists():
            for half_made in step.kept.iterdir():
                remove_tree(half_made)
            made = self._clone(origin) if is_url(origin.location) else self._unpack(origin)
            pinned.write_text(made.model_dump_json(), encoding="utf-8")
        self.origin = Origin.model_validate_json(pinned.read_bytes())
        self.head, self.base = str(self.origin.head), str(self.origin.base)
        self._trees = {"": self.base}

    @property
    def borrowed(self) -> list[Path]:
        """The object folders of others that this one reads."""
        listed = (self.folder / "objects/info/alternates").read_bytes().splitlines()
        return [self.folder / "objects" / os.fsdecode(line) for line in listed]

    @property
    def checkout(self) -> Path | None:
        """The user's own checkout, if it is on this host."""
        return (
            Path(self.origin.location)
            if self.borrowed and not is_url(self.origin.location)
            else None
        )

    def git(self, *args: str, cwd: Path | None = None, stdin: bytes = b"", **env: str) -> bytes:
        environment = {**plain_environment(), "GIT_DIR": str(self.folder), **env}
        return git(*args, cwd=cwd or self.folder, env=environment, stdin=stdin)

    def tree_of(self, patch: str | bytes) -> str:
        """The base with a patch on it."""
        key = os.fsdecode(patch)
        if key not in self._trees:
            index = self._index(self.base)
            data = patch.encode() if isinstance(patch, str) else patch
            try:
                self.git(
                    "apply", "--cached", "--whitespace=nowarn", stdin=data, GIT_INDEX_FILE=index
                )
            except GitFailed as error:
                raise Unusable(f"does not apply to the base: {error}") from None
            self._trees[key] = self.git("write-tree", GIT_INDEX_FILE=index).decode().strip()
        return self._trees[key]

    def tree_at(self, commit: str) -> str:
        """An older commit, with the base's submodules."""
        if not self.origin.submodules:
            return commit
        index = self._index(commit)
        for path in self.origin.submodules:
            with suppress(GitFailed):  # It lies within one that is already there.
                self.git(
                    "read-tree", f"--prefix={path}/", f"{self.base}:{path}", GIT_INDEX_FILE=index
                )
        return self.git("write-tree", GIT_INDEX_FILE=index).decode().strip()

    def reverted(self, commit: str, parent: str) -> str:
        """The base with one commit undone. Raises `GitFailed` if later work conflicts."""
        index, undo = self._index(self.base), self.git(*_DIFF, "--binary", commit, parent)
        self.git("apply", "--cached", "--3way", stdin=undo, GIT_INDEX_FILE=index)
        return self.git("write-tree", GIT_INDEX_FILE=index).decode().strip()

    def commit_named(self, ref: str) -> str:
        """For a URL, the name may be one of its branches or tags."""
        clone = self._step.kept / "clone"
        known = clone.exists() and (
            commit_named(ref, clone) or commit_named(f"origin/{ref}", clone)
        )
        wanted = f"{known or ref}^{{commit}}"
        return self.git("rev-parse", "--verify", "--end-of-options", wanted).decode().strip()

    def patch_to(self, tree: str) -> str:
        """From the base. A record is JSON, so a file that is not UTF-8 goes as a binary patch."""
        data = self.git(*_DIFF, "--binary", self.base, tree)
        try:
            patch = data.decode()
        except UnicodeDecodeError:
            attributes = self.folder / "info/attributes"
            attributes.write_text("* -diff\n")
            try:
                patch = self.git(
                    "-c", "core.quotePath", *_DIFF, "--binary", self.base, tree
                ).decode()
            finally:
                attributes.unlink()
        self._trees[patch] = tree
        return patch

    def readable_diff(self, before: str, after: str) -> str:
        return self.git(*_DIFF, before, after).decode(errors="replace")

    def changes(self, before: str, after: str) -> list[Change]:
        fields = self.git("diff-tree", "-r", "-z", "--no-renames", before, after).split(b"\0")
        entries = [entry[1:].decode().split() for entry in fields[:-1:2]]
        contents = self._read([name for entry in entries for name in entry[2:4]])
        return [
            Change(os.fsdecode(path), next(contents), next(contents), int(old, 8), int(new, 8))
            for (old, new, *_), path in zip(entries, fields[1::2], strict=True)
        ]

    def paths(self) -> Collection[str]:
        return self._paths

    def read(self, path: str) -> bytes:
        return next(self._read([f"{self.base}:{path}"])) or b""

    @cached_property
    def _paths(self) -> frozenset[str]:
        listed = self.git("ls-tree", "-r", "-z", "--name-only", self.base).split(b"\0")
        return frozenset(map(os.fsdecode, listed[:-1]))

    def _read(self, names: list[str]) -> Iterator[bytes | None]:
        data = self.git("cat-file", "--batch", stdin=os.fsencode("".join(f"{n}\n" for n in names)))
        position = 0
        for _ in names:
            end = data.index(b"\n", position)
            size = data[position:end].rpartition(b" ")[2]
            position = end + 1 + (int(size) + 1 if size.isdigit() else 0)
            yield data[end + 1 : position - 1] if size.isdigit() else None

    def _index(self, tree: str) -> str:
        index = str(self._step.scratch / f"index-{token_hex(4)}")
        self.git("read-tree", tree, GIT_INDEX_FILE=index)
        return index

    def _unpack(self, origin: Origin) -> Origin:
        root, head = Path(origin.location), str(origin.head)
        borrowed, shallow = [], "".join(f"{commit}\n" for commit in origin.boundary).encode()
        with suppress(GitFailed):
            where = ("--path-format=absolute", "--git-common-dir", f"{head}^{{commit}}")
            common = Path(git_text("rev-parse", *where, cwd=root).split("\n")[0])
            borrowed = [common / "objects"]
            shallow = (common / "shallow").read_bytes() if (common / "shallow").exists() else b""
        lay_out(self.folder, head, borrowed, shallow)
        if origin.packs:
            pack = self.folder / "objects/pack/pack-sent.pack"
            with pack.open("wb") as stream:
                stream.writelines(map(self._step.blobs.get, origin.packs))
            self.git("index-pack", str(pack))
        if not borrowed and next(self._read([head])) is None:
            raise GiveUp(Reason.ENVIRONMENT, f"{root} is gone, or no longer has the commit {head}.")
        return origin if borrowed else origin.but(tags={})

    def _clone(self, origin: Origin) -> Origin:
        clone = self._step.kept / "clone"
        self._fetch("clone", "--no-checkout", "--", origin.location, str(clone))
        ref = origin.head or origin.ref or "HEAD"
        head = commit_named(ref, clone) or commit_named(f"origin/{ref}", clone)
        if not head:  # Such as a pull request's, which no branch holds.
            self._fetch("-C", str(clone), "fetch", "--", "origin", origin.ref or ref)
            head = str(commit_named("FETCH_HEAD", clone))
        if git("ls-tree", head, ".gitmodules", cwd=clone):
            git("checkout", "--quiet", "--detach", head, cwd=clone)
            self._fetch("-C", str(clone), "submodule", "update", "--init", "--recursive")
        lay_out(self.folder, head, [], b"")
        snapshot = Snapshot(clone, self.folder)
        base = snapshot.commit(head, with_work=False)
        # Relative, since the kept folder moves from step to step.
        borrowed = [os.path.relpath(path, self.folder / "objects") for path in self.borrowed]
        (self.folder / "objects/info/alternates").write_text("\n".join(borrowed) + "\n")
        found = {"head": head, "base": base, "tags": tags_of(clone)}
        return origin.but(**found, submodules=tuple(snapshot.submodules))

    def _fetch(self, *args: str) -> None:
        output = Tail(600)
        code = self._step.run(
            ["git", *args],
            cwd=self._step.scratch,
            env={**detached_environment(), "GIT_TERMINAL_PROMPT": "0"},
            timeout=max(self._step.state.options.check_timeout, 600),
            sink=output,
        )
        if code != 0:
            said = " ".join(output.text.split()) or "it timed out"
            raise GiveUp(Reason.ENVIRONMENT, f"The repository could not be fetched: {said}")
