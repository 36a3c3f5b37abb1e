"""Searches history for the commit that broke the build, and checks its revert."""

import time
from contextlib import suppress
from dataclasses import dataclass

from mendloop_core.git import GitFailed
from mendloop_worker.kinds.builds.checker import CheckRunner
from mendloop_worker.kinds.builds.workspace.repository import Repository
from mendloop_worker.kinds.builds.workspace.unfaithful import UnfaithfulCopy
from mendloop_worker.protocols import Step

BUDGET_SECONDS = 900


class Inconclusive(Exception):
    """The message says why no commit is named."""


@dataclass(frozen=True)
class Culprit:
    commit: str
    subject: str
    diff: str
    revert: str | None
    """A patch against the base that undoes it, if the check passes with that."""


def find_culprit(step: Step, repository: Repository, checker: CheckRunner, good: str) -> Culprit:
    options = step.state.options
    deadline = time.monotonic() + min(BUDGET_SECONDS, options.job_timeout / 4)

    def passes(tree: str, commit: str | None = None) -> bool:
        if (left := deadline - time.monotonic()) <= 0:
            raise Inconclusive("its time ran out")
        try:
            run = checker.run(tree, timeout=min(options.check_timeout, left), commit=commit)
        except UnfaithfulCopy as why:
            raise Inconclusive(
                f"another commit cannot be checked here. {why}".rstrip(".")
            ) from None
        if run.code is None and left < options.check_timeout:
            raise Inconclusive("its time ran out")
        return run.code == 0

    def passes_at(commit: str) -> bool:
        return passes(repository.tree_at(commit), commit)

    commits = _since(repository, good)
    if not passes_at(commits[0]):
        raise Inconclusive(f"the check fails at {commits[0][:12]} too")
    if repository.origin.uncommitted and passes_at(repository.head):
        raise Inconclusive("the last commit passes, so the fault is in the uncommitted work")
    low, high = 0, len(commits) - 1
    if not high:
        raise Inconclusive("no commit has been made since the check passed")
    while high - low > 1:
        step.report(f"bisecting {high - low} commits")
        middle = (low + high) // 2
        low, high = (middle, high) if passes_at(commits[middle]) else (low, middle)
    commit, parent, revert = commits[high], commits[low], None
    with suppress(GitFailed, Inconclusive):
        tree = repository.reverted(commit, parent)
        revert = repository.patch_to(tree) if passes(tree) else None
    subject = repository.git("log", "-1", "--format=%s", commit).decode(errors="replace").strip()
    return Culprit(commit, subject, repository.readable_diff(parent, commit), revert)


def _since(repository: Repository, good: str) -> list[str]:
    """The good commit, and then each one up to the head, by first parents."""
    try:
        start = repository.commit_named(good)
        repository.git("merge-base", "--is-ancestor", start, repository.head)
        later = repository.git(
            "rev-list", "--first-parent", "--reverse", f"{start}..{repository.head}"
        )
    except GitFailed:
        raise Inconclusive(f"{good} is not in the history that the worker has") from None
    return [start, *later.decode().split()]
