"""Searches history for the commit that broke the build."""

import time
from contextlib import suppress
from dataclasses import dataclass

from mendloop_core.git import GitFailed
from mendloop_worker.kinds.builds.checker import CheckRun, CheckRunner
from mendloop_worker.kinds.builds.dependencies.installer import SetupFailed
from mendloop_worker.kinds.builds.flakiness import Confirmed
from mendloop_worker.kinds.builds.guards.paths import is_test_file
from mendloop_worker.kinds.builds.narrowing import failing, has_passed
from mendloop_worker.kinds.builds.results.selection import Selection
from mendloop_worker.kinds.builds.workspace.repository import Repository
from mendloop_worker.kinds.builds.workspace.unfaithful import UnfaithfulCopy
from mendloop_worker.protocols import Step

BUDGET_SECONDS = 900


class Inconclusive(Exception):
    """The message says why no commit is named."""


class _NeedsTheWhole(Exception):
    """The failing tests alone do not tell the good commits from the bad."""


@dataclass(frozen=True)
class Culprit:
    commit: str
    subject: str
    diff: str
    tests: list[str]
    """Those of the failing tests that began to fail with it. Empty if the check names none."""
    revert: str | None
    """A patch against the base that undoes it, if git can make one. It is not yet checked."""


class Bisection:
    """Follows the tests that fail, so that another failure in an older commit misleads nothing."""

    def __init__(
        self, step: Step, repository: Repository, checker: CheckRunner, failure: Confirmed
    ) -> None:
        self._step, self._repository, self._checker = step, repository, checker
        self._known, self._are_alone = failure.run.inventory, bool(failure.alone)
        self._tests = [test for test in failing(self._known) if test not in failure.flaky]
        self.passed_alone: set[str] = set()
        """The failing tests that have passed with no neighbours, at some commit."""
        self._said = {fault.message for fault in failure.again.log.faults}
        self._without_the_tests: set[str] = set()
        self._deadline = time.monotonic() + min(BUDGET_SECONDS, step.state.options.job_timeout / 4)

    def culprit_since(self, good: str) -> Culprit:
        commits, tests = _since(self._repository, good), self._tests
        try:
            return self._culprit_among(commits)
        except _NeedsTheWhole:
            self._tests, self._are_alone = tests, False
            return self._culprit_among(commits)

    def _culprit_among(self, commits: list[str]) -> Culprit:
        repository = self._repository
        if len(commits) == 1 and not repository.origin.uncommitted:
            raise Inconclusive("no commit has been made since the check passed")
        self._keep_tests_that_pass_at(commits[0])
        if repository.origin.uncommitted and self._broken_at(repository.head) is None:
            raise Inconclusive("the last commit passes, so the fault is in the uncommitted work")
        low, high, tests = 0, len(commits) - 1, self._tests
        if not high:
            raise Inconclusive("no commit has been made since the check passed")
        while high - low > 1:
            self._step.report(f"bisecting {high - low} commits")
            middle = (low + high) // 2
            if (broken := self._broken_at(commits[middle])) is None:
                low = middle
            else:
                high, tests = middle, broken
        commit, parent, revert = commits[high], commits[low], None
        if parent in self._without_the_tests and self._removes_tests(parent, commit):
            raise _NeedsTheWhole  # It may only have given the failing tests their names.
        with suppress(GitFailed):
            revert = repository.patch_to(repository.base_with_change(commit, parent))
        subject = repository.git("log", "-1", "--format=%s", commit).decode(errors="replace")
        diff = repository.readable_diff(parent, commit)
        return Culprit(commit, subject.strip(), diff, tests, revert)

    def _keep_tests_that_pass_at(self, good: str) -> None:
        """One that fails there may have stopped the run before the others, so they run again."""
        while True:
            run = self._run_at(good)
            if self._broken_in(run) is None:
                return
            rest = [test for test in self._tests if test not in failing(run.inventory)]
            if not rest or rest == self._tests:
                if self._are_alone and any(f.message not in self._said for f in run.log.faults):
                    raise _NeedsTheWhole  # They may miss their neighbours.
                what = "the failing tests fail" if self._are_alone else "the check fails"
                raise Inconclusive(f"{what} at {good[:12]} too")
            self._tests = rest
            if self._broken_in(run) is None:
                return
            if not self._are_alone:
                raise Inconclusive(f"the check fails at {good[:12]} too")

    def _removes_tests(self, parent: str, commit: str) -> bool:
        """Rust keeps its tests beside its code."""
        changes = self._repository.changes(parent, commit)
        holding = (each for each in changes if is_test_file(each.path) or "#[test]" in each.old)
        return any(edit.removed for change in holding for edit in change.edits)

    def _broken_at(self, commit: str) -> list[str] | None:
        return self._broken_in(self._run_at(commit))

    def _broken_in(self, run: CheckRun) -> list[str] | None:
        """None if the commit is good. A test that it does not have yet is not broken."""
        if run.code == 0:
            return None
        if failed := [test for test in self._tests if test in failing(run.inventory)]:
            return failed
        groups = self._known.groups
        unseen = [t for t in self._tests if not has_passed(t, run, is_group=t in groups)]
        return unseen if unseen or not self._tests else None

    def _run_at(self, commit: str) -> CheckRun:
        limit, left = self._step.state.options.check_timeout, self._deadline - time.monotonic()
        if left <= 0:
            raise Inconclusive("its time ran out")
        try:
            run = self._checker.run(
                self._repository.tree_at(commit),
                timeout=min(limit, left),
                commit=commit,
                only=Selection.of(self._tests, self._known) if self._are_alone else None,
                title=f"the commit {commit[:12]}",
            )
        except UnfaithfulCopy as why:
            said = f"another commit cannot be checked here. {why}"
            raise Inconclusive(said.rstrip(".")) from None
        except SetupFailed:
            raise Inconclusive(f"the set-up fails at {commit[:12]}") from None
        if run.code is None and left < limit:
            raise Inconclusive("its time ran out")
        if self._are_alone:
            self.passed_alone.update(set(self._tests) & set(run.inventory.named("passed")))
            if run.code == 0 and run.inventory.tests.keys().isdisjoint(self._tests):
                self._without_the_tests.add(commit)
        return run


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
