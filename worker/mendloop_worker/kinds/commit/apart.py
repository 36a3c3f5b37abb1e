"""Follows the rule on a copy, so that unstaged work is never staged, stashed or touched.

The user's index and files change only afterwards, and each file in one move: whenever this process
dies, their work is on disk and unstaged.
"""

import os
import shutil
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mendloop_core.git import GitFailed, git
from mendloop_worker.kinds.commit.carry import carry_files, carry_index
from mendloop_worker.kinds.commit.copy import copy_of, private_folder
from mendloop_worker.kinds.commit.request import Checkout, Request
from mendloop_worker.kinds.commit.rule import End, Execute, Say, follow_rule


def commit_apart(checkout: Checkout, request: Request, execute: Execute, say: Say) -> End:
    with private_folder(checkout) as folder:
        head, scratch = checkout.head(), folder / "wanted.index"
        staged = staged_tree(checkout, scratch)
        wanted = staged if request.paths is None else _with_paths(checkout, request, head, scratch)
        copy = copy_of(checkout, wanted, folder)
        if checkout.head() != head:
            return End.OVERTAKEN
        named = _named(checkout, request, head)

        def carry_back(*, committed: bool) -> None:
            with _uninterrupted():
                if committed or request.paths is None:
                    carry_index(checkout, staged, wanted, _tree_of(copy), named)
                copy.git("add", "--update")
                carry_files(checkout, wanted, _tree_of(copy), say)

        try:
            outcome = follow_rule(copy, request, copy.status(), execute, say)
        except BaseException:
            # Stopped in a post-commit hook, say. The commit stands, so the index has to follow.
            with suppress(GitFailed):
                made = checkout.git("rev-parse", "HEAD^{tree}").decode().strip()
                if checkout.head() != head and made == _tree_of(copy):
                    carry_back(committed=True)
            raise
        if outcome.end is not End.OVERTAKEN:
            carry_back(committed=outcome.end.committed)
        for name in outcome.created:
            if not os.path.lexists(checkout.root / name) and (copy.root / name).is_file():
                (checkout.root / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(copy.root / name, checkout.root / name, follow_symlinks=False)
        return outcome.end


def staged_tree(checkout: Checkout, scratch: Path) -> str:
    """By a copy of the index, since writing a tree locks it."""
    scratch.unlink(missing_ok=True)
    if checkout.index_file.exists():
        shutil.copy2(checkout.index_file, scratch)
    return checkout.git("write-tree", GIT_INDEX_FILE=str(scratch)).decode().strip()


def _tree_of(copy: Checkout) -> str:
    return copy.git("write-tree").decode().strip()


def _named(checkout: Checkout, request: Request, head: str | None) -> list[bytes]:
    """The files that the pathspec names, among those that git knows."""
    if not request.paths:
        return []
    how = ("-z", "--full-name", "--error-unmatch", *([f"--with-tree={head}"] if head else []))
    listed = git("ls-files", *how, "--", *request.paths, cwd=Path.cwd(), env=os.environ)
    return listed.split(b"\0")[:-1]


def _with_paths(checkout: Checkout, request: Request, head: str | None, scratch: Path) -> str:
    """What git commits for a pathspec: those files as they are on disk."""
    private = str(scratch)
    sparse = {e[2:] for e in checkout.git("ls-files", "-z", "-t").split(b"\0") if e[:1] == b"S"}
    if not request.with_staged:
        if checkout.is_merging or (checkout.git_dir / "CHERRY_PICK_HEAD").exists():
            raise GitFailed("cannot do a partial commit during a merge or a cherry-pick")
        checkout.git("read-tree", head or "--empty", GIT_INDEX_FILE=private)
    names = b"\0".join(name for name in _named(checkout, request, head) if name not in sparse)
    update = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
    checkout.git(*update, stdin=names, GIT_INDEX_FILE=private)
    return checkout.git("write-tree", GIT_INDEX_FILE=private).decode().strip()


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Signals wait until the index and the files agree with the commit."""
    held = {signal.SIGINT, signal.SIGTERM} if threading.active_count() == 1 else set()
    previous = signal.pthread_sigmask(signal.SIG_BLOCK, held)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous)
