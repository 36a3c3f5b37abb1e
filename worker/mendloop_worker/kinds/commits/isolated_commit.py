"""Commits on a private copy, so that unstaged work is never staged, stashed or touched.

The user's index and files change only afterwards, and each file atomically. Whenever this process
dies, their work is on disk and unstaged, and the journal lets the next run do the rest.
"""

import os
import signal
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from mendloop_core.errors import MendloopError
from mendloop_core.git import GitFailed, git_text
from mendloop_core.process import Sink
from mendloop_core.staging import copy_of_index
from mendloop_worker.kinds.commits.checkout import Checkout
from mendloop_worker.kinds.commits.copy import Copy, make_copy, private_folder
from mendloop_worker.kinds.commits.finish import commit_made, finish, merge_state
from mendloop_worker.kinds.commits.journal import Journal, Plan, new_journal
from mendloop_worker.kinds.commits.private_config import sync_config
from mendloop_worker.kinds.commits.request import Request
from mendloop_worker.kinds.commits.rule import End, Execute, OnRestage, Outcome, Say, follow_rule
from mendloop_worker.kinds.commits.sync_back import (
    Trees,
    staged_links,
    sync_files,
    sync_git_dir,
    sync_index,
    sync_untracked,
)
from mendloop_worker.runtime.commit_copies import keep

_GIT_EXIT_CODES = (0, 1, 128, 129)


def commit_isolated(
    checkout: Checkout,
    request: Request,
    execute: Execute,
    say: Say,
    *,
    on_restage: OnRestage = lambda files: None,
) -> End:
    """Run `follow_rule` on a copy of `checkout`, and bring the result back."""
    with private_folder(checkout) as folder, new_journal(checkout) as journal:
        try:
            if checkout.uses_reftable:  # Only the copy then tells which commit is to be finished.
                keep(folder, as_long_as=journal.folder)
            plan = _plan(checkout, request, journal, folder)
            copy = make_copy(checkout, plan.wanted, folder, journal.head_log)
            plan = plan._replace(untracked=copy.untracked)
            return _IsolatedCommit(checkout, copy, journal, plan, say).run(
                request, execute, on_restage
            )
        finally:
            if not journal.load():  # No try began, so the next run has nothing to finish.
                journal.remove()


class _IsolatedCommit:
    def __init__(
        self, checkout: Checkout, copy: Copy, journal: Journal, plan: Plan, say: Say
    ) -> None:
        self._checkout, self._copy, self._say = checkout, copy, say
        self._journal, self._plan = journal, plan

    def run(self, request: Request, execute: Execute, on_restage: OnRestage) -> End:
        def journaled(
            command: Sequence[str], *, cwd: Path, env: Mapping[str, str], sink: Sink, stdin: bytes
        ) -> int | None:
            self._plan = self._plan._replace(tries=self._plan.tries + 1)
            self._journal.save(self._plan)
            code = execute(command, cwd=cwd, env=env, sink=sink, stdin=stdin)
            # Git may have been killed, or run out of time, in a post-commit hook.
            return 0 if code not in _GIT_EXIT_CODES and self._made() else code

        copy = self._copy.checkout
        (copy.root / request.folder).mkdir(parents=True, exist_ok=True)
        status = copy.status()
        if self._has_moved() or copy.position() != self._plan.start:
            return End.OVERTAKEN
        try:
            outcome = follow_rule(
                copy,
                request,
                status,
                journaled,
                self._say,
                has_moved=self._has_moved,
                on_restage=on_restage,
            )
        except BaseException:
            # Stopped in a post-commit hook, say. If the commit stands, the index has to follow.
            with _uninterrupted():
                if made := self._made():
                    self._finish(made, self._plan)
                self._journal.remove()
            raise
        with _uninterrupted():
            end = self._sync_back(request, outcome)
            self._journal.remove()
        return end

    def _has_moved(self) -> bool:
        return self._checkout.position() != self._plan.start

    def _made(self) -> str | None:
        return commit_made(self._checkout, self._journal, self._plan)

    def _finish(self, made: str, plan: Plan) -> bool:
        stands = finish(self._checkout, self._journal, plan, made, self._say)
        if self._checkout.holds(made):
            sync_git_dir(self._checkout, self._copy)
        return stands

    def _sync_back(self, request: Request, outcome: Outcome) -> End:
        checkout, copy, plan, end = self._checkout, self._copy.checkout, self._plan, outcome.end
        if end is End.CUT_SHORT:
            self._say("What the hooks changed may be half written, and is not brought back.")
            return end
        sync_config(checkout, copy, self._copy.config)
        made = self._made()
        if end.committed and not made and (head := copy.resolve("HEAD")) != plan.head:
            made = head  # With reftable, after a post-commit hook has staged something.
        # If git failed, the commit is one that a hook made, and not the job's.
        if made and not self._finish(made, plan if end.committed else plan._replace(job="")):
            return End.STAGED_A_LINK if staged_links(checkout, plan.wanted, made) else End.OVERTAKEN
        if not checkout.position() == copy.position() == (made or plan.head, plan.branch):
            return end
        # What hooks changed and did not commit: all fixes if it failed, or a post-commit hook's.
        in_index = copy.text("write-tree")
        copy.git("add", "--update")
        base, on_disk = made or plan.wanted, copy.text("write-tree")
        links = {*staged_links(checkout, base, in_index), *staged_links(checkout, base, on_disk)}
        sync_files(checkout, base, on_disk, plan.untracked, self._say, skip=links)
        if made:
            sync_index(checkout, self._journal, Trees(made, made, in_index), skip=links)
        else:
            sync_git_dir(checkout, self._copy)
            if request.paths is None:
                trees = Trees(plan.staged, plan.wanted, in_index)
                sync_index(checkout, self._journal, trees, skip=links)
        # A hook that failed may have been stopped before it put back what it had set aside.
        sync_untracked(checkout, self._copy, outcome.created, self._say, may_delete=end.committed)
        return end


def _plan(checkout: Checkout, request: Request, journal: Journal, folder: Path) -> Plan:
    if checkout.uses_reftable and checkout.resolve("MERGE_AUTOSTASH"):
        raise MendloopError("a copy would swallow this merge's autostash. Use `git commit`.")
    with journal.git_lock(checkout.index_file):
        pass  # Like git, refuse to start while another command is changing the index.
    start, staged = checkout.position(), checkout.staged_tree()
    named = _matching_files(checkout, request, start.commit)
    wanted = (
        staged
        if request.paths is None
        else _tree_with_paths(checkout, request, start.commit, named)
    )
    journal.start_log(checkout.git_dir / "logs/HEAD")
    return Plan(
        head=start.commit,
        branch=start.branch,
        staged=staged,
        wanted=wanted,
        named=named,
        merge_state=merge_state(checkout),
        folder=str(folder),
        job=request.job,
    )


def _matching_files(checkout: Checkout, request: Request, head: str | None) -> list[str]:
    """List the files known to git that the pathspec matches."""
    if not request.paths:
        return []
    how = ("-z", "--full-name", "--error-unmatch", *([f"--with-tree={head}"] if head else []))
    folder = checkout.root / request.folder
    listed = git_text("ls-files", *how, "--", *request.paths, cwd=folder, env=checkout.env)
    return listed.split("\0")[:-1]


def _tree_with_paths(
    checkout: Checkout, request: Request, head: str | None, named: list[str]
) -> str:
    """Return the tree that git commits for a pathspec, with those files as they are on disk."""
    sparse = {e[2:] for e in checkout.text("ls-files", "-z", "-t").split("\0") if e[:1] == "S"}
    with copy_of_index(checkout.index_file) as copy:
        index = str(copy)
        if not request.with_staged:
            if checkout.is_merging or checkout.resolve("CHERRY_PICK_HEAD"):
                raise GitFailed("cannot do a partial commit during a merge or a cherry-pick")
            checkout.git("read-tree", head or "--empty", GIT_INDEX_FILE=index)
        names = os.fsencode("\0".join(name for name in named if name not in sparse))
        update = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
        checkout.git(*update, stdin=names, GIT_INDEX_FILE=index)
        return checkout.text("write-tree", GIT_INDEX_FILE=index)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Block SIGINT and SIGTERM until the index and the files agree with the commit."""
    held = {signal.SIGINT, signal.SIGTERM} if threading.active_count() == 1 else set()
    previous = signal.pthread_sigmask(signal.SIG_BLOCK, held)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous)
