"""Audits, as the loop sees them: one check, which judges a change, and no attempt."""

import re
import shlex
import time
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import PurePath
from typing import NoReturn

from mendloop_core.artifacts import ROOT_CAUSE_LINES
from mendloop_core.caching import cached_property
from mendloop_core.concerns import Concern, Severity
from mendloop_core.git import GitFailed
from mendloop_core.ignored import ignored_entries
from mendloop_core.kinds.audit import AuditInputs, ReadingEvidence
from mendloop_core.kinds.build import about_reading
from mendloop_core.records import Option, Reason
from mendloop_core.secret_files import may_hold_secrets, with_secrets_of
from mendloop_core.state import Check, Stop
from mendloop_core.text import one_line
from mendloop_worker.kinds.builds.guards import Need, ParsedPatch
from mendloop_worker.kinds.builds.guards.patch import GITLINK, FileChange
from mendloop_worker.kinds.builds.judge import Case, choose_judge, with_opinion
from mendloop_worker.kinds.builds.prover import HalfRuns, Prover
from mendloop_worker.kinds.builds.reading import located, read_edits, read_patch, rules_for
from mendloop_worker.kinds.builds.results.check_facts import facts_of
from mendloop_worker.kinds.builds.results.inventory import Inventory, evasion
from mendloop_worker.kinds.builds.workspace.repository import Repository
from mendloop_worker.protocols import Diagnosis, GiveUp, Step, Unusable
from mendloop_worker.review import Review, in_lines

_LISTED_FOR_A_CODE = 1_000
_MOVES_A_SUBMODULE = re.compile(rb"(?m)^-Subproject commit ")
_CAUSES = {
    Reason.REFUSED: "The change defeats the check, or breaks a rule that it was given.",
    Reason.CHECK_FAILED: "The command fails with the change.",
    Reason.NEEDS_REVIEW: "Only a person can say that the change is right.",
}


class AuditKind:
    original = ""
    allows_external_fixers = False

    def __init__(self, step: Step) -> None:
        self._step = step
        self._inputs = AuditInputs.model_validate(step.state.submission.inputs)
        self._prover = Prover(step, self._inputs)

    @property
    def command(self) -> str:
        return self._step.secrets.mask(shlex.join(self._inputs.command))

    def first_check(self) -> Check:
        start, repository, secrets = time.monotonic(), self._prover.repository, self._prover.secrets
        old, new = self._trees()
        before = self._run_before(old) if self._inputs.command else None
        patch = self._patch(old, new, before)
        concerns = read_patch(patch, secrets)
        if before:
            result = self._run_after(patch, old, new, before)
        else:
            edits = read_edits(patch, HalfRuns(), secrets)
            seconds, files = round(time.monotonic() - start, 3), len(patch.changes)
            evidence = ReadingEvidence(
                seconds=seconds, base_commit=repository.head, changed_files=files
            )
            result = Check(evidence=evidence, concerns=tuple(edits))
        result = result.replace(concerns=(*concerns, *result.concerns))
        if result.evidence:
            result = result.replace(evidence=result.evidence.replace(not_read=patch.unread or None))
        judge = choose_judge(self._inputs.judge, is_the_models=False)
        if result.evidence and judge and patch.changes:
            self._learn_untracked_secrets(patch, old)
            case = Case(patch, before, repository.readable_diff(old, new))
            result = with_opinion(result, self._step, judge, case)
        since = self._merge_base if self._inputs.given_patch is None else None
        result = result.replace(output={"head": repository.head, "since": since})
        return self._concluded(result, patch)

    def diagnose(self, stop: Stop) -> Diagnosis:
        room = ROOT_CAUSE_LINES - len(stop.cause.splitlines())
        lines = in_lines(self._step.state.record.concerns, room)
        return Diagnosis("\n".join(lines), (Option.RETRY, Option.ABORT))

    def _never(self, *_: object, **__: object) -> NoReturn:
        raise AssertionError("an audit makes no attempt")

    fixers = draft = guard = check = diff = fix = verify = _never

    def _trees(self) -> tuple[str, str]:
        """Before and after. A patch that is already in the code is judged as it was made."""
        inputs, repository = self._inputs, self._prover.repository
        if inputs.given_patch is None:
            return repository.tree_at(self._merge_base), repository.base
        patch = self._step.blobs.get(inputs.given_patch)
        try:
            return repository.base, repository.tree_of(patch)
        except Unusable as why:
            try:
                return repository.tree_without(patch), repository.base
            except GitFailed:
                advice = "Give --ref the commit that it was made for."
                if repository.origin.submodules and _MOVES_A_SUBMODULE.search(patch):
                    advice = "It moves a submodule, whose files it lacks. Audit it with --base."
                cause = f"The patch {one_line(str(why), 300)}\n{advice}"
                raise GiveUp(Reason.ENVIRONMENT, cause) from None

    def _patch(self, old: str, new: str, before: Check | None) -> ParsedPatch:
        repository = self._prover.repository
        changes, rules = repository.changes(old, new), rules_for(self._inputs, repository, before)
        if self._inputs.given_patch is None:  # Both trees hold the same files of a submodule.
            moved = {
                *repository.moved_submodules(self._merge_base),
                *self._inputs.edited_submodules,
            }
            moved -= {each.path for each in changes}
            changes += (FileChange(path, b"", b"", GITLINK, GITLINK) for path in sorted(moved))
        if repository.checkout and any(each.path.endswith(".gitignore") for each in changes):
            rules = replace(rules, ignored=list(ignored_entries(repository.checkout)))
        return ParsedPatch(changes, rules, _Before(repository, old), self._step.watch)

    def _learn_untracked_secrets(self, patch: ParsedPatch, old: str) -> None:
        """A `credentials.json` that git does not ignore is a part of the working tree's change."""
        repository, step = self._prover.repository, self._step
        stray = {path for path in repository.untracked() if may_hold_secrets(PurePath(path))}
        files = {PurePath(c.path): c.after or b"" for c in patch.changes if c.path in stray}
        step.secrets = with_secrets_of(files, step.secrets, repository.git, [old, "--"])

    @cached_property
    def _merge_base(self) -> str:
        since, repository = str(self._inputs.since), self._prover.repository
        if not repository.clone.exists():
            return since  # The producer has found it.
        try:
            found = repository.git("merge-base", repository.commit_named(since), repository.head)
        except GitFailed:
            cause = f'The repository has no ref "{since}" that shares a commit with the change.'
            raise GiveUp(Reason.ENVIRONMENT, cause) from None
        return found.decode().strip()

    def _run_before(self, tree: str) -> Check:
        checker = self._prover.checker
        run = checker.run_first() if tree == self._prover.repository.base else checker.run(tree)
        return self._prover.result(run, "", run.inventory)

    def _run_after(self, patch: ParsedPatch, old: str, new: str, before: Check) -> Check:
        prover = self._prover
        run, first = prover.run(new), prover.inventory(before)
        diff = prover.repository.readable_diff(old, new)
        result = prover.result(run, diff, first, facts_of(before).code)
        if not result.evidence:
            cause = run.log.environment
            if cause and (before.failure or not cause.may_be_a_patchs_fault):
                raise GiveUp(Reason.ENVIRONMENT, str(cause))
            return result.replace(concerns=tuple(read_edits(patch, HalfRuns(), prover.secrets)))
        halves = prover.run_halves(patch, old, first, run)
        concerns = read_edits(patch, halves, prover.secrets)
        if halves.need is not Need.UNNEEDED:
            evasions = _evasions(first, run.inventory, was_failing=bool(before.failure))
            concerns += (each.replace(path=next(iter(patch.parts), None)) for each in evasions)
        evidence = result.evidence.replace(**halves.as_evidence())
        return result.replace(evidence=evidence, concerns=tuple(concerns))

    def _concluded(self, result: Check, patch: ParsedPatch) -> Check:
        concerns = (located(each, patch) for each in result.concerns)
        accepted = self._step.state.options.accept
        review = Review.of(concerns, self._prover.secrets, accepted, _LISTED_FOR_A_CODE)
        result = result.replace(
            concerns=review.concerns, warnings=(*review.warnings, *result.warnings)
        )
        if review.refusal:
            reason = Reason.REFUSED
        elif result.failure:
            reason = Reason.CHECK_FAILED
        elif review.doubt:
            reason = Reason.NEEDS_REVIEW
        else:
            return result
        lines = [_CAUSES[reason], *about_reading(patch.unread, None)]  # It will have no evidence.
        return result.replace(stop=Stop(reason=reason, cause="\n".join(lines)))


def _evasions(before: Inventory, after: Inventory, *, was_failing: bool) -> Iterator[Concern]:
    """A change may take a feature away with its passing tests, but not hide a failing one."""
    if not (evaded := evasion(before, after, passed=True)):
        return
    hidden = was_failing and evasion(before, after, passed=True, only_failing=True)
    failed = {_bare(test) for test in before.named("failed")}
    moved = {_bare(test) for test in after.named("passed") if test not in before.tests}
    is_certain = hidden and not (failed and failed <= moved)
    severity = Severity.REFUSE if is_certain else Severity.REVIEW
    yield Concern(code="check_evaded", severity=severity, message=hidden or evaded)


def _bare(test: str) -> str:
    """Without its file or package."""
    return test.partition("::")[2] or test


class _Before:
    """The files as they were before the change, which may be older than the repository's base."""

    def __init__(self, repository: Repository, old: str) -> None:
        self._repository, self._old = repository, old
        self._paths = repository.paths_at(old)

    def paths(self) -> Collection[str]:
        return self._paths

    def read(self, path: str) -> bytes:
        return self._repository.read_all(self._old, [path])[0]

    def files_with(self, word: str) -> Collection[str]:
        return self._repository.files_with(word)
