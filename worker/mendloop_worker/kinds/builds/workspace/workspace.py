"""The private folder in which checks run and fixers work. Each use starts from exactly one tree."""

import json
import os
import re
import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path, PurePath

from mendloop_core.caching import cached_property
from mendloop_core.git import GitFailed
from mendloop_core.ignored import (
    ignored_entries,
    is_among_packages,
    is_environment,
    literal_pattern,
)
from mendloop_core.secret_files import is_dotenv, settings_files, with_secrets_of
from mendloop_core.secrets import Secrets
from mendloop_core.snapshot import LITTER
from mendloop_worker.kinds.builds.workspace import disk_state, ignored
from mendloop_worker.kinds.builds.workspace.checkout_paths import CheckoutPaths, aliases_of
from mendloop_worker.kinds.builds.workspace.filters import GitFilters
from mendloop_worker.kinds.builds.workspace.installation import Installation
from mendloop_worker.kinds.builds.workspace.overlay import Overlay
from mendloop_worker.kinds.builds.workspace.relocation import Relocation
from mendloop_worker.kinds.builds.workspace.repository import Repository
from mendloop_worker.kinds.builds.workspace.unfaithful import UnfaithfulCopy
from mendloop_worker.kinds.builds.workspace.workspace_git import WorkspaceGit
from mendloop_worker.protocols import Step, Unusable
from mendloop_worker.runtime.folders import remove_tree


class Sharing(Enum):
    """Which large ignored entries a command may see through an overlay, in place of a copy."""

    NOTHING = auto()
    PACKAGES = auto()
    """For a check that compares files' times, or whose reports lie among its outputs."""
    ALL = auto()


class Workspace:
    """A checkout of one tree, with the user's ignored files.

    Its `.git` is only for the commands that run in it. We read its files through the job's own
    repository.
    """

    def __init__(self, step: Step, repository: Repository, command: Sequence[str] = ()) -> None:
        self._step, self.repository, self._command = step, repository, command
        name = Path(repository.origin.location).name.removesuffix(".git") or "repository"
        self.root = step.kept / "work" / name
        self.directory = self.root / repository.origin.folder
        self._index = step.kept / "index"
        self._sharing_ended = step.kept / "sharing-ended"
        self._layers = step.kept / "overlay"
        self.filters = GitFilters(repository)
        self.relocation: Relocation | None = None
        self.overlay: Overlay | None = None
        """What shows a command the ignored entries that the last reset did not copy."""
        self._made: list[str] = []
        """What the set-up made, as of the last reset."""
        self.unlinked: list[str] = []
        """The checkout's neighbours that the workspace does not have."""

    def with_its_secrets(self, known: Secrets) -> Secrets:
        """Add the secrets in the checkout's ignored files, and in a `.env` that is not ignored."""
        repository = self.repository
        stray = [path for path in repository.paths() if "env" in path and is_dotenv(PurePath(path))]
        files = dict(
            zip(map(PurePath, stray), repository.read_all(repository.base, stray), strict=True)
        )
        if repository.checkout:
            # With no command nothing is copied, so the ignored files need not be measured.
            entries = self._copied if self._command else ignored_entries(repository.checkout)
            files |= settings_files(repository.checkout, list(entries))
        return with_secrets_of(files, known, repository.git, repository.as_project)

    def is_private(self, path: PurePath) -> bool:
        """Whether git ignores this path, unless it is a part of an installed package."""
        is_ignored = any(self._is_offered(part) for part in (path, *path.parents))
        return is_ignored and (is_dotenv(path) or not self._is_installed(path))

    def reset(
        self,
        tree: str,
        *,
        relocated: bool,
        verbatim: bool = False,
        commit: str | None = None,
        installation: Installation | None = None,
        sharing: Sharing = Sharing.NOTHING,
    ) -> None:
        """Make the workspace hold exactly `tree`, the ignored files, and what the set-up made.

        `relocated` is for commands that see the workspace at its real path. With `verbatim`, files
        have the checkout's line ends and modes, which no patch should hold. `commit` is checked out
        in place of the job's own, and has the files of `tree`. `sharing` is for commands that
        get the `overlay`.
        """
        repository, checkout, root = self.repository, self.repository.checkout, self.root
        self._made = installation.names if installation else []
        offered = [literal_pattern(name) for name in self.installed]
        self.filters.prepare(tree)
        patched = repository.changed_paths(tree)
        self.overlay = self._overlay_for(Sharing.NOTHING if installation else sharing, patched)
        if not self.overlay and self._layers.exists():  # Git leaves a former overlay's whiteouts.
            self._discard()
            remove_tree(self._layers)
        self._check_out(tree, offered)
        written = disk_state.write_verbatim(repository, root, patched) if verbatim else []
        for name in filter(self._is_inside, repository.view.empty_folders):
            with suppress(FileExistsError, NotADirectoryError):
                (root / name).mkdir(parents=True)
        self.directory.mkdir(parents=True, exist_ok=True)
        copied = self._copy_ignored()
        times = disk_state.times_of_ignored(repository, copied)
        if overlay := self.overlay:
            for name in (*overlay.names, *times):
                if not overlay.names.isdisjoint((name, name.rpartition("/")[0])):
                    whole = sharing is Sharing.PACKAGES
                    overlay.raise_to_the_top(name, self._step.watch, whole=whole)
        disk_state.order_times(repository, root, patched, times)
        self._git("update-index", "-q", "--refresh")  # Or git would take new times for changes.
        excluded = "\n".join([*LITTER, *offered])
        (repository.folder / "info/exclude").write_bytes(os.fsencode(excluded))
        seen_at = checkout if checkout and not relocated else root
        WorkspaceGit(repository, root, seen_at).renew(self._index, tree, commit, offered, written)
        self.relocation = None
        if checkout and relocated:
            self.unlinked = disk_state.link_neighbours(checkout, root)
            remove_tree(backups := self._step.scratch / "replaced")
            self.relocation = Relocation(self._checkout_paths, root, backups)
            own = [name for name in copied if not (overlay and name in overlay.names)]
            self.relocation.move_files([*own, *self._local_files], self._step.watch)
        if installation and all(map(self._is_inside, installation.names)):
            installation.copy_to(root, seen_at, self._step.watch, for_a_check=verbatim)

    @property
    def can_share(self) -> bool:
        """Whether some ignored entries are slow to copy, and have not been copied yet."""
        return bool(self._ignored.shareable) and not self._sharing_ended.exists()

    def stop_sharing(self) -> None:
        """From the next reset on, and for the rest of the job, copy every ignored entry."""
        self._sharing_ended.touch()

    def glob(self, folder: Path, pattern: str) -> Iterator[Path]:
        """What matches in a folder as the last check left it, also in the shared entries."""
        if self.overlay and folder.is_relative_to(self.root):
            return self.overlay.glob(folder, pattern)
        return folder.glob(pattern)

    def resolve(self, path: Path) -> Path:
        """As `Path.resolve`, also through the links in shared entries."""
        return self.overlay.resolve(path) if self.overlay else path.resolve()

    def source_of(self, path: Path) -> Path:
        """Where to read a resolved path. A shared one is the user's own: never write to it."""
        return self.overlay.source_of(path) if self.overlay else path

    def entries_of(self, folder: Path) -> set[Path]:
        """What a resolved folder holds, shared entries included."""
        shared = (self.root.resolve() / name for name in self.overlay.names) if self.overlay else ()
        own = {folder / entry.name for entry in self.source_of(folder).iterdir()}
        return own | {entry for entry in shared if entry.parent == folder}

    def moved(self, text: str) -> str:
        """Replace the checkout's path in `text` with the workspace's, if the last reset did so."""
        return (
            os.fsdecode(self._checkout_paths.moved(os.fsencode(text))) if self.relocation else text
        )

    def tree(self) -> str:
        """Write the workspace's files, except the ignored ones, as a tree and return its ID."""
        if self.relocation:
            self.relocation.restore(self._local_files)
        # With another index, so that the next reset writes the changed files with fresh times.
        index = Path(shutil.copy2(self._index, self._step.scratch / "proposal.index"))
        try:
            self._git("add", "--all", index=index)
            tree = self._git("write-tree", "--missing-ok", index=index).decode().strip()
        except GitFailed as error:
            raise Unusable(f"cannot be made into a patch: {error}") from None
        filters = self.repository.filters(tree)
        for path in self.repository.changed_paths(tree):
            if filters.get(path) == "lfs":  # The patch would hold a pointer to nothing.
                raise Unusable(f"changes {path}, which Git LFS stores")
            if self.is_private(PurePath(path)):
                raise Unusable(f"adds {path}, which git ignores in the checkout")
        return tree

    def untracked(self) -> list[str]:
        """The files and whole folders that the last reset's tree lacks, ignored or not."""
        litter = (f"--exclude={pattern}" for pattern in LITTER)
        listed = self._git("ls-files", "-z", "-o", "--directory", *litter)
        return [name.rstrip("/") for name in os.fsdecode(listed).split("\0")[:-1]]

    def search(self, *args: str) -> list[tuple[str, str, str]]:
        """Return the path, line number and text of each `git grep` match outside private files."""
        try:
            found = self._git("grep", "--untracked", "-I", "-n", "-z", *args).decode(
                errors="replace"
            )
        except GitFailed as error:
            if error.code == 1:  # Nothing matches.
                return []
            raise
        matches = re.findall(r"([^\0]*)\0(\d+)\0([^\n]*)\n", found)
        private = {
            path for path in {path for path, *_ in matches} if self.is_private(PurePath(path))
        }
        return [match for match in matches if match[0] not in private]

    @property
    def installed(self) -> list[str]:
        """The entries, from the root, that are in no tree: ignored ones, and the set-up's."""
        return list(dict.fromkeys([*self._copied, *self._made]))

    @property
    def too_large(self) -> list[str]:
        """The ignored entries that are not copied."""
        return self._ignored.too_large

    @property
    def ignored_fingerprint(self) -> int | None:
        """As it was before any command ran in this workspace."""
        return self._ignored.fingerprint

    def ignored_among(self, paths: Collection[str], text: str) -> dict[str, int]:
        """The fingerprints of the ignored entries that overlap a path, or that a text names."""
        return {
            entry: fingerprint
            for entry, fingerprint in self._ignored.fingerprints.items()
            if _is_named_in(text, entry) or any(_overlap(entry, path) for path in paths)
        }

    def list_ignored(self) -> ignored.Listing:
        """The checkout's ignored entries as they are now."""
        if not (checkout := self.repository.checkout):
            return ignored.Listing([], [], [], fingerprint=0)
        return ignored.ignored_in(checkout, self.repository.origin.submodules, self._step.home)

    @cached_property
    def _ignored(self) -> ignored.Listing:
        listing = self._step.kept / "ignored-entries.json"
        if not listing.exists():
            listing.write_text(json.dumps(self.list_ignored()))
        return ignored.Listing(*json.loads(listing.read_text()))

    @cached_property
    def _copied(self) -> list[str]:
        """The ignored entries to copy, less any that the job's commit tracks."""
        return [name for name in self._ignored.offered if name not in self.repository.paths()]

    @cached_property
    def _local_files(self) -> list[str]:
        """The base's untracked files and symlinks, which may hold the checkout's path by chance."""
        names = {*self.repository.untracked(), *self.repository.symlinks()}
        return [name for name in sorted(names) if self._is_inside(name)]

    @cached_property
    def _checkout_paths(self) -> CheckoutPaths:
        checkout, texts = self.repository.checkout, [*self._command, *os.environ.values()]
        assert checkout
        return CheckoutPaths(checkout, aliases_of(checkout, self._copied, texts), self.root)

    def _overlay_for(self, sharing: Sharing, patched: Collection[str]) -> Overlay | None:
        checkout, folder = self.repository.checkout, self._layers
        if not (checkout and self.can_share):
            return None
        record = folder / "names.json"
        if has_worked := record.exists():
            Overlay(checkout, self.root, folder, json.loads(record.read_text())).undo_writes()
        names = [
            name
            for name in self._ignored.shareable
            if name in self._copied and sharing is not Sharing.NOTHING
            if sharing is Sharing.ALL or _holds_packages(checkout, name)
        ]
        if names and not any(_overlap(name, path) for name in names for path in patched):
            self.root.mkdir(parents=True, exist_ok=True)
            overlay = Overlay(checkout, self.root, folder, names)
            with suppress(OSError):
                overlay.hide_the_rest()
                if has_worked or overlay.works():
                    record.write_text(json.dumps(names))
                    return overlay
        self.stop_sharing()  # To keep a copy up to date costs less than to remove it.
        return None

    def _check_out(self, tree: str, offered: list[str]) -> None:
        def write() -> None:
            # Changed files get a fresh time, and the rest of what a run left goes, bytecode too.
            self.root.mkdir(parents=True, exist_ok=True)
            self._git("read-tree", "--reset", "-u", tree)
            self._git("clean", "-ffdxq", *(f"--exclude={name}" for name in offered))

        try:
            write()
        except GitFailed:  # The last command may have left something that git cannot remove.
            self._discard()
            try:
                write()
            except GitFailed as error:
                is_partial = self.repository.view.promisor
                what = "The files that this partial clone lacks" if is_partial else "The files"
                raise UnfaithfulCopy(f"{what} could not be checked out: {error}") from None

    def _discard(self) -> None:
        remove_tree(self.root.parent)
        self._index.unlink(missing_ok=True)

    def _copy_ignored(self) -> list[str]:
        if not (checkout := self.repository.checkout):
            return []
        names = [
            name
            for name in filter(self._is_inside, self._copied)
            if not any(map(PurePath(name).is_relative_to, self._made))
        ]
        for name in names:
            if not (self.overlay and name in self.overlay.names):
                ignored.mirror(checkout / name, self.root / name, self._step.watch)
        return names

    def _is_installed(self, path: PurePath) -> bool:
        """A set-up may put packages in a folder of any name, as `pip install --target` does."""
        folders = (self.root / name for name in self._made if path.is_relative_to(name))
        return is_among_packages(path) or any(any(each.glob("*.dist-info")) for each in folders)

    def _is_offered(self, path: PurePath) -> bool:
        """Return whether `path` is a copied ignored entry, as the file system compares names.

        On some file systems `.ENV` is `.env`, and on others `BUILD` is not `build`.
        """
        alike = (name for name in self.installed if name.casefold() == path.as_posix().casefold())
        with suppress(OSError):
            return any(
                name == path.as_posix() or (self.root / name).samefile(self.root / path)
                for name in alike
            )
        return False

    def _is_inside(self, name: str) -> bool:
        return (self.root / name).parent.resolve().is_relative_to(self.root.resolve())

    def _git(self, *args: str, index: Path | None = None) -> bytes:
        where = {"GIT_WORK_TREE": str(self.root), "GIT_INDEX_FILE": str(index or self._index)}
        return self.repository.git(*args, cwd=self.root, stdin=b"", **where)


def _holds_packages(checkout: Path, name: str) -> bool:
    return is_among_packages(PurePath(name)) or is_environment(checkout / name)


def _is_named_in(text: str, entry: str) -> bool:
    name = PurePath(entry).name
    return name in text and bool(re.search(rf"(?<![\w.]){re.escape(name)}(?![\w.])", text))


def _overlap(first: str, second: str) -> bool:
    """Whether one of two paths is, or holds, the other."""
    return f"{first}/".startswith(f"{second}/") or second.startswith(f"{first}/")
