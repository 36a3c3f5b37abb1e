"""Runs `--setup` for a tree, unless an earlier run of it still holds for that tree."""

import re
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from secrets import token_hex

from mendloop_core.caching import cached_property
from mendloop_core.ignored import is_environment
from mendloop_core.ledger import id_at, position_of
from mendloop_core.records import Reason
from mendloop_core.secret_files import settings_files, with_secrets_of
from mendloop_core.values import digest_of
from mendloop_worker.kinds.builds.dependencies.cache import Cache, Entry, Receipt, write_entry
from mendloop_worker.kinds.builds.dependencies.inputs import (
    manifests_in,
    read_among,
    start_watching,
    with_folders,
)
from mendloop_worker.kinds.builds.guards.check.executed import Executed
from mendloop_worker.kinds.builds.guards.patch import FileChange
from mendloop_worker.kinds.builds.guards.paths import is_lock_file, is_manifest
from mendloop_worker.kinds.builds.results.live_log import live_log
from mendloop_worker.kinds.builds.results.logs import Fault, Log, LogReader
from mendloop_worker.kinds.builds.workspace import gaps
from mendloop_worker.kinds.builds.workspace.installation import (
    Installation,
    files_in,
    holding_the_path,
)
from mendloop_worker.kinds.builds.workspace.sandbox import launch
from mendloop_worker.kinds.builds.workspace.workspace import Workspace
from mendloop_worker.protocols import GiveUp, Step
from mendloop_worker.runtime.folders import SETUPS, remove_path, remove_tree

_UNLOCKED_SECONDS = 12 * 3600
"""With no lock file a new release may come at any time, and the next nightly should meet it."""
_TOOLCHAINS = ("python", "python3", "node", "go", "cargo", "java", "ruby", "cc")
_FRAME = re.compile(r"\s*at ")
_LITTER = re.compile(r"build|dist|logs?|tmp|.*\.egg-info")
_ASKS_GIT = re.compile(r"\bgit +(describe|rev-parse|rev-list|log|show|tag|ls-files)\b")
_MAKES_AN_ENVIRONMENT = re.compile(r"-m +venv\b|\buv +venv\b|\bvirtualenv +\S")
_FILE_MODE = 0o100644


class SetupFailed(GiveUp):
    def __init__(self, code: int | None, log: Log) -> None:
        how = "ran out of time (--check-timeout)" if code is None else f"exits {code}"
        said = [str(log.environment)] if log.environment else _telling_lines(log)
        head = f"The set-up command (--setup) {how}, so the check did not run."
        super().__init__(Reason.ENVIRONMENT, "\n".join([head, *said]))
        faults = [Fault("set-up", fault.message, fault.detail) for fault in log.faults]
        self.code, self.log = code, replace(log, faults=faults)


def _telling_lines(log: Log) -> list[str]:
    """An installer that crashes ends in a stack, whose frames say nothing."""
    said = [fault.message for fault in log.faults if not _FRAME.match(fault.message)]
    lines = [line for line in log.excerpt.splitlines() if line.strip() and not _FRAME.match(line)]
    return said[:3] or lines[-3:]


class Installer:
    def __init__(self, step: Step, command: str, workspace: Workspace, mode: str) -> None:
        self._step, self._command, self._workspace = step, command, workspace
        self._repository = workspace.repository
        self._mode = "auto" if mode == "strict" else mode  # An installer needs the network.

    @contextmanager
    def installed_for(self, tree: str) -> Iterator[Installation]:
        """Its files stay in place while this is held. Raises `SetupFailed`."""
        with self._entry_for(tree) as entry:
            made, step, repository = entry.installation, self._step, self._repository
            files = settings_files(made.folder, made.names)  # Such as a `.env` from a vault.
            step.secrets = with_secrets_of(
                files, step.secrets, repository.git, repository.as_project
            )
            yield made

    def with_lock_files(self, tree: str) -> str:
        """The tree, with the lock files that the set-up rewrites for its changed manifests."""
        if not any(map(is_manifest, self._repository.changed_paths(tree))):
            return tree
        with self._entry_for(tree) as entry:
            changes = [
                FileChange(path, b"", entry.lock_file(path), _FILE_MODE, _FILE_MODE)
                for path in entry.receipt.regenerated
            ]
        return self._repository.tree_with(tree, changes) if changes else tree

    def has_the_base_of(self, moment: float) -> bool:
        """Whether the latest result for the base is from before then, and has no later release."""
        with self._shared.reading():
            base = next(self._fitting(self._entries(), self._base_blobs, 0), None)
        return bool(base and base.receipt.time <= moment)

    @contextmanager
    def _entry_for(self, tree: str) -> Iterator[Entry]:
        blobs = with_folders(self._repository.blobs_at(tree))
        with self._shared.reading():
            # Or a commit would be blamed for a release that came out between two installs.
            base = None if tree == self._repository.base else self._find(self._base_blobs, 0)
            if found := self._find(blobs, base.receipt.time if base else 0):
                yield found
                return
        step, shared = self._step, self._shared
        # The base's own is spared, or a patch could get the credit for a release that came out.
        share = shared.give_way(step.scratch / token_hex(4), base)
        made = self._install(tree, blobs)
        yield made
        limit = min(step.settings.setup_cache_gb * 1e9, share)
        if made.receipt.size + (base.receipt.size if base else 0) < limit:
            shared.add(made)
            shared.trim(limit, step.scratch / token_hex(4), base)
        else:
            self._own.add(made)

    def _find(self, blobs: Mapping[str, str], since: float) -> Entry | None:
        entries = self._entries()
        newest = max((each.receipt.time for each in entries), default=0)
        for entry in self._fitting(entries, blobs, since):
            # What is installed outside the repository has been replaced by any later run.
            if _is_self_contained(entry) or entry.receipt.time == newest:
                entry.mark_used()
                return entry
        return None

    def _entries(self) -> list[Entry]:
        return [*self._own.entries(), *self._shared.entries()]

    def _fitting(
        self, entries: list[Entry], blobs: Mapping[str, str], since: float
    ) -> Iterator[Entry]:
        """With no lock file, an entry has to be from `since` or later."""
        manifests = manifests_in(blobs, self._source)
        return (
            entry
            for entry in entries
            if self._is_current(entry.receipt, since)
            and _holds_for(entry.receipt, blobs, manifests)
            and entry.receipt.ignored == self._ignored_for(entry.receipt.names)
        )

    def _ignored_for(self, made: list[str]) -> dict[str, int]:
        """A folder that the command wrote in is kept whole, with the user's own files in it."""
        return self._workspace.ignored_among(made, self._source)

    def _is_current(self, receipt: Receipt, since: float) -> bool:
        state = self._step.state
        # Not by its ID alone, which a `--key` gives to a new job after a prune.
        is_own = receipt.job == position_of(state.record)
        if state.options.fresh:
            return is_own or id_at(receipt.job) == state.record.parent
        oldest = max(since, state.record.created_at.timestamp() - _UNLOCKED_SECONDS)
        return receipt.is_locked or receipt.time >= oldest or is_own

    @cached_property
    def _base_blobs(self) -> dict[str, str]:
        return with_folders(self._repository.blobs_at(self._repository.base))

    def _install(self, tree: str, blobs: Mapping[str, str]) -> Entry:
        workspace, root = self._workspace, self._workspace.root
        self._step.report("running the set-up command")
        workspace.reset(tree, relocated=self._mode == "off")
        if _MAKES_AN_ENVIRONMENT.search(self._source):
            # In the checkout's own, a package that a patch drops would still be installed.
            for folder in filter(is_environment, (root / name for name in workspace.installed)):
                remove_path(folder)
        start = start_watching(root, blobs, workspace.installed)
        made_at = self._run()
        read = read_among(root, blobs, self._scripts)
        read += (path for path in blobs if path.endswith("/") and self._asks_git)
        files = (path for path in blobs if not path.endswith("/") and _is_plain(root / path))
        written = [path for path in files if _has_changed(root, path, start)]
        hashes = dict(zip(written, self._repository.blobs_of(root, written), strict=True))
        rewritten = [path for path in written if hashes[path] != blobs[path]]
        names = [name for name in workspace.untracked() if _has_changed(root, name, start)]
        receipt = Receipt(
            job=position_of(self._step.state.record),
            time=time.time(),
            inputs={
                path: blobs[path] for path in (*manifests_in(blobs, self._source), *read, *written)
            },
            ignored=self._ignored_for(names),
            regenerated={path: hashes[path] for path in filter(is_lock_file, rewritten)},
            rewritten=rewritten,
            is_locked=any(map(is_lock_file, read)),
            names=names,
            made_at=str(made_at),
            holding=list(holding_the_path(root, names, made_at)),
            size=sum(file.lstat().st_size for file in files_in(root, names)),
        )
        return write_entry(self._step.scratch / token_hex(4), root, receipt, self._step.watch)

    def _run(self) -> Path:
        """Returns the path at which the command saw the repository."""
        step, workspace = self._step, self._workspace
        (folder := step.scratch / token_hex(2)).mkdir()
        command = ["/bin/sh", "-c", self._command]
        started = launch(workspace, command, folder, self._mode, probed=False)
        reader = LogReader(started.roots, step.secrets, temporary=str(folder / "tmp"))
        with live_log(step, step.secrets, "the set-up", reader) as sink:
            code = started.run(step, sink, step.state.options.check_timeout)
        remove_tree(folder)
        gaps.raise_if_unfaithful(workspace)
        if code != 0:
            raise SetupFailed(code, reader.finish(code))
        return Path(started.roots[-1])

    @cached_property
    def _key(self) -> str:
        """An environment does not outlive the interpreter that it was made with."""
        programs = [Path(found).resolve() for found in filter(None, map(shutil.which, _TOOLCHAINS))]
        host = (f"{program} {program.stat().st_mtime_ns}" for program in programs)
        origin = self._repository.origin
        commit = self._what_git_says() if self._asks_git else ""
        return digest_of(origin.location, origin.folder, self._command, self._mode, commit, *host)

    def _what_git_says(self) -> str:
        """A release's tag changes the version of a commit that was built before."""
        view = self._repository.view
        tags = sorted(each for each in view.refs.items() if each[0].startswith("refs/tags/"))
        return ascii([self._repository.head, view.branch, tags])

    @cached_property
    def _scripts(self) -> set[str]:
        command, repository = ["sh", "-c", self._command], self._repository
        return Executed(command, repository.origin.folder, repository).files

    @cached_property
    def _source(self) -> str:
        """The command, and the scripts that it runs."""
        repository = self._repository
        paths = sorted(self._scripts & set(repository.paths()))
        texts = (
            text.decode(errors="replace") for text in repository.read_all(repository.base, paths)
        )
        return "\n".join([self._command, *texts])

    @property
    def _asks_git(self) -> bool:
        """Then it may depend on the commit, or on the names of files that it does not read."""
        return bool(_ASKS_GIT.search(self._source))

    @cached_property
    def _shared(self) -> Cache:
        return Cache(self._step.settings.folder(SETUPS), self._key)

    @cached_property
    def _own(self) -> Cache:
        """For a result that does not fit the cache beside the base's. It goes with the job."""
        (folder := self._step.kept / "setups").mkdir(exist_ok=True)
        return Cache(folder, self._key)


def _holds_for(receipt: Receipt, blobs: Mapping[str, str], manifests: list[str]) -> bool:
    now = {path: blobs.get(path) for path in (*manifests, *receipt.inputs)}
    is_tracked = any(name in blobs or f"{name}/" in blobs for name in receipt.names)
    return now in (receipt.inputs, receipt.inputs | receipt.regenerated) and not is_tracked


def _is_self_contained(entry: Entry) -> bool:
    """A command that leaves only files, or pip's litter, has installed somewhere else."""
    made = (entry.installation.folder / name for name in entry.receipt.names)
    return any(each.is_dir() and not _LITTER.fullmatch(each.name) for each in made)


def _has_changed(root: Path, name: str, since: int) -> bool:
    return any(file.lstat().st_ctime_ns > since for file in files_in(root, [name]))


def _is_plain(file: Path) -> bool:
    return file.is_file() and not file.is_symlink()
