"""The job's own git objects, from which every workspace is made.

It shares no config, refs or hooks with the user's repository, and only ever reads its objects.
"""

import os
import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePath
from secrets import token_hex

from mendloop_core.caching import cached_property
from mendloop_core.git import BEFORE_A_FILE, GitFailed, git
from mendloop_core.git_view import GitView
from mendloop_core.kinds.build import Origin, is_url
from mendloop_core.patch_series import apply_options, patches_in
from mendloop_core.snapshot import FIXED_AUTHOR
from mendloop_worker.kinds.builds.guards.patch import GITLINK, FileChange
from mendloop_worker.kinds.builds.workspace import sources
from mendloop_worker.kinds.builds.workspace.git_folder import Setting, configure, make_sparse
from mendloop_worker.protocols import Step, Unusable
from mendloop_worker.runtime.folders import remove_path

_DIFF = ("diff-tree", "-r", "-p", "--no-renames", "--no-ext-diff")
_FOR_FETCHING = ("GIT_SSH", "GIT_SSL_", "GIT_ASKPASS", "GIT_PROXY_")
# What LFS cannot find stays a pointer. `GitFilters` has decided by then whether that will do.
_LFS = [
    ("filter.lfs.process", "git-lfs filter-process"),
    ("filter.lfs.required", "true"),
    ("lfs.skipDownloadErrors", "true"),
]


def plain_environment() -> dict[str, str]:
    """Return an environment for git without the user's config, whose filters would change files."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or name.startswith(_FOR_FETCHING)
    }
    off = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_TERMINAL_PROMPT": "0"}
    return kept | off


class Repository:
    def __init__(self, step: Step, origin: Origin) -> None:
        self._step, self.folder, self.clone = step, step.kept / "git", step.kept / "clone"
        pinned, view = step.kept / "origin.json", step.kept / "view.json"
        is_made = pinned.exists() and view.exists()
        if is_made:
            self.origin = Origin.model_validate_json(pinned.read_bytes())
            self.view = GitView.loads(view.read_bytes())
        else:
            for half_made in step.kept.iterdir():
                remove_path(half_made)
            self.origin, self.view = (
                sources.clone(step, origin, self.folder, self.clone)
                if is_url(origin.location)
                else sources.unpack(step, origin, self.folder)
            )
        self.head, self.base = str(self.origin.head), str(self.origin.base)
        self._trees = {"": self.base}
        if not is_made:
            configure(self.folder, [("core.quotePath", "false"), *self.shared_settings])
            make_sparse(self.folder, self.view.absent)
            if is_url(origin.location) and "lfs" in self.filters(self.base).values():
                sources.fetch_large_files(step, self.clone, self.head, self.folder)
            view.write_bytes(self.view.dumps())
            pinned.write_text(self.origin.model_dump_json(), encoding="utf-8")
        self.made_at = pinned.stat().st_mtime_ns

    @cached_property
    def shared_settings(self) -> list[Setting]:
        """The git settings that the workspace's own `.git` needs as well."""
        lfs = _LFS if shutil.which("git-lfs") else []
        return [*lfs, *sources.promisor_settings(self.view, self.checkout)]

    @property
    def withheld(self) -> tuple[str, ...]:
        """The variables that open the store which it came from."""
        return self._step.settings.blob_credentials

    @property
    def shallow(self) -> bytes:
        return (self.folder / "shallow").read_bytes() if (self.folder / "shallow").exists() else b""

    @property
    def borrowed(self) -> list[Path]:
        """The other repositories' object folders that this one reads as alternates."""
        listed = (self.folder / "objects/info/alternates").read_bytes().splitlines()
        return [self.folder / "objects" / os.fsdecode(line) for line in listed]

    @cached_property
    def mount_point(self) -> Path:
        """Where a sandbox mounts the checkout's objects, since the copy is mounted over them."""
        (folder := self._step.kept / "borrowed").mkdir(exist_ok=True)
        return folder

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
        """Return the tree of the base with `patch` applied. Raises `Unusable` if it fails."""
        key = os.fsdecode(patch)
        if key not in self._trees:
            data = patch.encode() if isinstance(patch, str) else patch
            try:
                self._trees[key] = self._applied(data, self.base)
            except GitFailed as error:
                raise Unusable(f"does not apply to the base: {error}") from None
        return self._trees[key]

    def tree_without(self, patch: bytes) -> str:
        """Return the tree of a base that already holds `patch`, as it was before."""
        before = self._applied(patch, self.base, reverse=True)
        if self.changed_paths(self._applied(patch, before)):  # Git undoes some renames wrongly.
            raise GitFailed("the patch cannot be taken back")
        return before

    def _applied(self, series: bytes, tree: str, *, reverse: bool = False) -> str:
        index, patches = self._index(tree), patches_in(series)
        how = ["--cached", *apply_options(series), *(["--reverse"] if reverse else [])]
        for patch in reversed(patches) if reverse else patches:
            self._step.watch()
            self.git("apply", *how, stdin=patch.text, GIT_INDEX_FILE=index)
        return self._write_tree(index)

    def tree_with(self, tree: str, changes: Sequence[FileChange]) -> str:
        """Return `tree` with these files written or removed."""
        index, files = self._index(tree), []
        for number, change in enumerate(changes):
            files.append(file := Path(f"{index}-{number}"))
            file.write_bytes(change.after or b"")
        listed = os.fsencode("".join(f"{file}\n" for file in files))
        names = self.git("hash-object", "-w", "--no-filters", "--stdin-paths", stdin=listed).split()
        entries = sorted(  # Removals first, since a folder may take a file's name.
            f"{0 if change.after is None else change.mode_after:o} {name.decode()}\t{change.path}\0"
            for change, name in zip(changes, names, strict=True)
        )
        update = ("update-index", "-z", "--index-info")
        self.git(*update, stdin=os.fsencode("".join(entries)), GIT_INDEX_FILE=index)
        return self._write_tree(index)

    def tree_at(self, commit: str) -> str:
        """Return the tree of an older commit, with the base's submodules added."""
        if not self.origin.submodules:
            return commit
        index = self._index(commit)
        for path in self.origin.submodules:
            with suppress(GitFailed):  # It lies within one that is already there.
                self.git(
                    "read-tree", f"--prefix={path}/", f"{self.base}:{path}", GIT_INDEX_FILE=index
                )
        return self._write_tree(index)

    def committed(self, tree: str) -> str | None:
        """Commit the change on top of the head. None if it is empty, or to a submodule."""
        submodules = tuple(f"{path}/" for path in self.origin.submodules)
        paths = self.changed_paths(tree)
        if not paths or any(f"{path}/".startswith(submodules) for path in paths):
            return None
        index, patch = self._index(self.head), self.patch_to(tree).encode()
        self.git("apply", "--cached", "--whitespace=nowarn", stdin=patch, GIT_INDEX_FILE=index)
        arguments = ("commit-tree", "-p", self.head, "-m", "Fix", self._write_tree(index))
        made = self.git(*arguments, cwd=None, stdin=b"", **FIXED_AUTHOR)
        return made.decode().strip()

    def base_with_change(self, before: str, after: str) -> str:
        """Return the base's tree with the change between two others. Raises `GitFailed`."""
        index, change = self._index(self.base), self.git(*_DIFF, "--binary", before, after)
        self.git("apply", "--cached", "--3way", stdin=change, GIT_INDEX_FILE=index)
        return self._write_tree(index)

    def commit_named(self, ref: str) -> str:
        """Resolve `ref` to a commit. For a URL, it may be one of the remote's branches or tags."""
        known = self.clone.exists() and sources.commit_in_clone(ref, self.clone)
        wanted = f"{known or ref}^{{commit}}"
        return self.git("rev-parse", "--verify", "--end-of-options", wanted).decode().strip()

    def patch_to(self, tree: str) -> str:
        """Return the patch from the base to `tree`.

        A record is JSON, so the change to a file that is not UTF-8 becomes a binary patch.
        """
        files = BEFORE_A_FILE.split(self.git(*_DIFF, "--binary", self.base, tree))
        if not all(map(_is_utf8, files)):
            attributes = self.folder / "info/attributes"
            attributes.write_text("* -diff\n")
            try:
                binary = self.git("-c", "core.quotePath", *_DIFF, "--binary", self.base, tree)
            finally:
                attributes.unlink()
            both = zip(files, BEFORE_A_FILE.split(binary), strict=True)
            files = [text if _is_utf8(text) else encoded for text, encoded in both]
        patch = b"".join(files).decode()
        self._trees[patch] = tree
        return patch

    def readable_diff(self, before: str, after: str) -> str:
        return self.git(*_DIFF, before, after).decode(errors="replace")

    def changes(self, before: str, after: str) -> list[FileChange]:
        entries = self._differences(before, after)
        contents = self.read_objects([name for entry in entries.values() for name in entry[2:4]])
        return [
            FileChange(path, next(contents), next(contents), int(old, 8), int(new, 8))
            for path, (old, new, *_) in entries.items()
        ]

    def moved_submodules(self, since: str) -> list[str]:
        """Those that the index, or else the head, has at another commit than `since` has."""
        entries = self._differences(since, self.origin.staged or self.head)
        return [path for path, entry in entries.items() if f"{GITLINK:o}" in entry[:2]]

    def changed_paths(self, tree: str) -> Collection[str]:
        return () if tree == self.base else self._differences(self.base, tree).keys()

    def unstaged_entries(self, tree: str, commit: str | None) -> bytes:
        """Return input for `update-index --index-info` that recreates the checkout's index."""
        entries = self._differences(tree, commit) if commit else self._unstaged
        # Removals first, since a submodule takes the place of its files.
        lines = sorted(
            f"{mode} {name}\t{path}\0" for path, (_, mode, _, name, _) in entries.items()
        )
        conflicts = [] if commit else [f"{entry}\0" for entry in self.view.unmerged]
        return os.fsencode("".join([*lines, *conflicts]))

    def untracked(self) -> list[str]:
        """The files of the base that git did not know at submission."""
        inner = tuple(f"{path}/" for path in self.origin.submodules)
        gone = (path for path, entry in self._unstaged.items() if entry[4] == "D")
        return [path for path in gone if not path.startswith(inner)]

    def paths(self) -> Collection[str]:
        """The files of the base, less those that a sparse checkout leaves out."""
        return self._modes.keys()

    def paths_at(self, tree: str) -> Collection[str]:
        return self._listed(tree).keys()

    def blobs_at(self, tree: str) -> dict[str, str]:
        """Map each file to the ID of its contents."""
        return {path: blob for path, _, blob in self._entries(tree)}

    def blobs_of(self, root: Path, paths: Sequence[str]) -> list[str]:
        """The IDs that these files of a workspace would have."""
        listed = os.fsencode("".join(f"{root / path}\n" for path in paths))
        return (
            self.git("hash-object", "--no-filters", "--stdin-paths", stdin=listed).decode().split()
        )

    def symlinks(self) -> list[str]:
        return [path for path, mode in self._modes.items() if mode == "120000"]

    def holds(self, pattern: str, *pathspec: str) -> bool:
        """Whether a file of the base matches an extended regular expression."""
        return self._grep("-qIE", "-e", pattern, *self.as_project, *pathspec) is not None

    def files_with(self, word: str) -> list[str]:
        """The text files of the base that hold a whole word."""
        self._step.watch()  # A guard may ask this for each of a thousand files.
        found = self._grep("-lIFwz", "-e", word, *self.as_project) or b""
        return [name.partition(":")[2] for name in os.fsdecode(found).split("\0")[:-1]]

    def _grep(self, *args: str) -> bytes | None:
        """None if nothing matches. A search that fails must not blind a guard."""
        try:
            return self.git("grep", *args)
        except GitFailed as error:
            if error.code == 1:
                return None
            raise

    @cached_property
    def as_project(self) -> list[str]:
        """Arguments for `git grep` that select the base, less what a partial clone would fetch."""
        if not self.view.absent:
            return [self.base, "--"]
        # As a tree, since the absent paths can be too many for a command line.
        index, nothing = self._index(self.base), "0" * len(self.base)
        absent = {path for path, _, _ in self._entries(self.base)} - self._modes.keys()
        removals = os.fsencode("".join(f"0 {nothing}\t{path}\0" for path in absent))
        self.git("update-index", "-z", "--index-info", stdin=removals, GIT_INDEX_FILE=index)
        return [self._write_tree(index), "--"]

    def filters(self, tree: str) -> dict[str, str]:
        """Map each file that has a `filter` attribute to the filter's name."""
        if not self._has_filters:
            return {}
        asked, index = os.fsencode("\0".join(self._listed(tree))), self._index(tree)
        how = ("--cached", "-z", "--stdin", "filter")
        found = os.fsdecode(self.git("check-attr", *how, stdin=asked, GIT_INDEX_FILE=index))
        fields = found.split("\0")[:-1]
        values = zip(fields[::3], fields[2::3], strict=True)
        return {path: name for path, name in values if name not in ("unspecified", "unset", "set")}

    def read(self, path: str) -> bytes:
        return self.read_all(self.base, [path])[0]

    def read_all(self, tree: str, paths: Sequence[str]) -> list[bytes]:
        """Return the contents of these files in `tree`. A missing file reads as empty."""
        return [data or b"" for data in self.read_objects([f"{tree}:{path}" for path in paths])]

    @cached_property
    def _modes(self) -> dict[str, str]:
        return self._listed(self.base)

    @cached_property
    def _unstaged(self) -> dict[str, list[str]]:
        staged = self.origin.staged or self.head
        return {} if staged == self.base else self._differences(self.base, staged)

    @cached_property
    def _has_filters(self) -> bool:
        files = [path for path in self.paths() if path.endswith(".gitattributes")]
        return any(b"filter=" in data for data in self.read_all(self.base, files))

    def _entries(self, tree: str) -> Iterator[tuple[str, str, str]]:
        """Yield each file's path, its mode and the ID of its contents."""
        for entry in os.fsdecode(self.git("ls-tree", "-r", "-z", tree)).split("\0")[:-1]:
            about, _, path = entry.partition("\t")
            mode, _, blob = about.split()
            yield path, mode, blob

    def _listed(self, tree: str) -> dict[str, str]:
        """Map each file that the checkout has to its mode."""
        modes = {path: mode for path, mode, _ in self._entries(tree)}
        if absent := set(map(PurePath, self.view.absent)):
            return {
                path: mode
                for path, mode in modes.items()
                if absent.isdisjoint((PurePath(path), *PurePath(path).parents))
            }
        return modes

    def _differences(self, before: str, after: str) -> dict[str, list[str]]:
        """Map each changed path to its two modes, its two objects and git's status letter."""
        listed = self.git("diff-tree", "-r", "-z", "--no-renames", before, after)
        fields = os.fsdecode(listed).split("\0")
        return {
            path: entry[1:].split() for entry, path in zip(fields[:-1:2], fields[1::2], strict=True)
        }

    def read_objects(self, names: list[str]) -> Iterator[bytes | None]:
        if not names:
            return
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

    def _write_tree(self, index: str) -> str:
        return self.git("write-tree", "--missing-ok", GIT_INDEX_FILE=index).decode().strip()


def _is_utf8(data: bytes) -> bool:
    return data.decode(errors="ignore").encode() == data
