"""Build jobs, as the loop sees them."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

from mendloop_core.concerns import Concern, Severity, refusal
from mendloop_core.git import GitFailed
from mendloop_core.kinds.build import BuildEvidence, BuildInputs
from mendloop_core.process import Tail
from mendloop_core.records import Failure, Fix, FixerName, Option, Reason, RetryContext
from mendloop_core.secrets import Secrets
from mendloop_core.state import Check, Proposal, Stop
from mendloop_core.text import clip, one_line
from mendloop_core.values import Notice, digest_of
from mendloop_worker.kinds.builds import guards
from mendloop_worker.kinds.builds.checker import CheckRun, CheckRunner
from mendloop_worker.kinds.builds.culprit import Inconclusive, find_culprit
from mendloop_worker.kinds.builds.fixing.draft import BuildDraft
from mendloop_worker.kinds.builds.guards.protected import PROTECTED_FILE
from mendloop_worker.kinds.builds.results.check_facts import CheckFacts, facts_of
from mendloop_worker.kinds.builds.results.inventory import Inventory, breakage, evasion
from mendloop_worker.kinds.builds.results.logs import signature
from mendloop_worker.kinds.builds.workspace import gaps
from mendloop_worker.kinds.builds.workspace.repository import Repository
from mendloop_worker.kinds.builds.workspace.workspace import Workspace
from mendloop_worker.protocols import Diagnosis, Draft, OwnFixer, Step, Unusable
from mendloop_worker.review import as_warnings, masked

_FINDINGS = 100
_NO_INVENTORY = Notice(
    code="no_inventory",
    message="The command gave no report of tests, so its exit code is all the evidence.",
)


class BuildKind:
    original = ""

    def __init__(self, step: Step) -> None:
        self._step = step
        self._inputs = BuildInputs.model_validate(step.state.submission.inputs)

    @property
    def command(self) -> str:
        return self._secrets.mask(shlex.join(self._inputs.command))

    @property
    def allows_external_fixers(self) -> bool:
        return self._inputs.given_patch is None

    def first_check(self) -> Check:
        repository, checker = self._repository, self._checker
        run = checker.run_first()
        if run.code == 0:
            if not repository.origin.uncommitted:
                self._step.remember(self._last_good, repository.head)
            return self._result(run, "", run.inventory)
        failed = self._result(run, "", run.inventory)
        again = checker.run_again(run)
        if again is None:
            return self.first_check()
        if again.code == 0 and not evasion(run.inventory, again.inventory, passed=True):
            said = "The check failed, and then passed with nothing changed."
            passed = self._result(again, "", run.inventory, facts_of(failed).code)
            warnings = (Notice(code="flaky", message=said), *passed.warnings)
            return failed.replace(flaky=True, evidence=passed.evidence, warnings=warnings)
        if cause := gaps.excuse(self._workspace, run.log.excerpt) or run.log.environment:
            return failed.replace(stop=Stop(reason=Reason.ENVIRONMENT, cause=str(cause)))
        notes = self._with_culprit(facts_of(failed).replace(calls=again.calls))
        return failed.replace(notes=notes.model_dump(mode="json"))

    def fixers(self) -> Sequence[OwnFixer]:
        return (
            [self._from_parent, self._by_commands]
            if self.allows_external_fixers
            else [self._as_given]
        )

    def draft(self) -> Draft:
        return BuildDraft(self._step, self._inputs, self._workspace, self._secrets, self._current)

    def guard(self, proposal: Proposal) -> Sequence[Concern]:
        try:
            parts = self._parts_of(proposal)
        except Unusable as why:
            return [refusal("unusable", str(why))]
        concerns = [
            self._masked(concern, patch)
            for patch in parts
            for concern in (*self._leaks_in(patch), *guards.concerns_about(patch))
        ]
        return concerns if self.allows_external_fixers else as_warnings(concerns)

    def check(self, proposal: Proposal) -> Check:
        return self.verify(proposal.candidate)

    def verify(self, candidate: str) -> Check:
        state, repository = self._step.state, self._repository
        tree = repository.tree_of(candidate)
        run = self._checker.run(tree)
        if run.code == 0 and self._checker.compares_commits:
            with suppress(GitFailed):  # The patch is to a submodule, so no commit can hold it.
                run = self._checker.run(tree, commit=repository.committed(candidate))
        first, latest = self._inventory(state.first), self._inventory(state.latest)
        result, passed = (
            self._result(run, candidate, first, facts_of(state.first).code),
            run.code == 0,
        )
        evaded = evasion(first, run.inventory, passed=passed) or evasion(
            latest, run.inventory, passed=passed
        )
        if evaded and self._inputs.is_revert:  # The commit may have brought the test that fails.
            notice = Notice(code="tests_changed", message=f"The revert {evaded}.")
            result, evaded = result.replace(warnings=(*result.warnings, notice)), None
        if passed and "GIT binary patch" in candidate:
            result = result.replace(
                output={"readable": repository.readable_diff(repository.base, tree)}
            )
        if not passed and (cause := run.log.environment) and not cause.may_be_a_patchs_fault:
            return result.replace(stop=Stop(reason=Reason.ENVIRONMENT, cause=str(cause)))
        return result.replace(
            rejected=evaded, broke=None if passed else breakage(latest, run.inventory)
        )

    def diff(self, before: str, after: str) -> str:
        trees = map(self._repository.tree_of, (before, after))
        return self._secrets.mask_code(self._repository.readable_diff(*trees))

    def fix(self, candidate: str) -> Fix:
        return Fix(patch=candidate)

    def diagnose(self, stop: Stop) -> Diagnosis:
        state = self._step.state
        if not (state.first and state.latest and state.latest.failure):
            return Diagnosis("", (Option.RETRY, Option.ABORT))
        first, code = facts_of(state.first), facts_of(state.latest).code
        lines = [
            f"The command {'hangs' if code is None else f'exits {code}'} on {first.head[:12]}."
        ]
        lines += [f"{each.id}: {each.message}" for each in state.latest.failure.findings[:2]]
        if first.culprit:
            revert = " Reverting it passes the check." if first.revert else ""
            lines.append(
                f'The commit {first.culprit[:12]} ("{first.culprit_subject}") broke it.{revert}'
            )
        elif first.no_culprit:
            lines.append(f"The search of history named no commit: {first.no_culprit}.")
        concerns = (each for attempt in state.record.attempts for each in attempt.concerns)
        refusals = (each for each in concerns if each.severity is Severity.REFUSE)
        if files := dict.fromkeys(each.path for each in refusals if each.code == PROTECTED_FILE):
            wanted = " ".join(f"--allow {shlex.quote(str(path))}" for path in files)
            lines.append(f"If that file is what is wrong, build again with {wanted}")
        revert_option = [Option.REVERT] if first.revert else []
        options = (Option.RETRY, Option.MANUAL_FIX, *revert_option, Option.ABORT)
        return Diagnosis("\n".join(lines), options, culprit=first.culprit)

    @cached_property
    def _repository(self) -> Repository:
        origin, first = self._inputs.origin, self._step.state.first
        return Repository(
            self._step, origin.replace(head=facts_of(first).head) if first else origin
        )

    @cached_property
    def _workspace(self) -> Workspace:
        return Workspace(self._step, self._repository, self._inputs.command)

    @cached_property
    def _secrets(self) -> Secrets:
        """The step learns the checkout's too, for what the loop and the fixers mask."""
        self._step.secrets = self._workspace.with_its_secrets(self._step.secrets)
        return self._step.secrets

    @cached_property
    def _checker(self) -> CheckRunner:
        first = self._step.state.first
        probed = facts_of(first).probed if first else True
        return CheckRunner(self._step, self._inputs, self._workspace, self._secrets, probed=probed)

    @property
    def _current(self) -> str:
        return self._step.state.candidate or ""

    @property
    def _last_good(self) -> str:
        return digest_of("last good", self._step.state.submission.subject, *self._inputs.command)

    @property
    def _users_own(self) -> str:
        """The patch that the user's own commands made, which counts against no limit."""
        state = self._step.state
        for attempt, blob in zip(state.record.attempts, state.proposed, strict=True):
            if attempt.fixer is FixerName.COMMAND and attempt.kept:
                return self._step.blobs.get(blob).decode()
        return ""

    def _as_given(self, _: RetryContext) -> Proposal | None:
        if self._step.state.record.attempts:
            return None
        try:
            tree = self._repository.tree_of(self._step.blobs.get(str(self._inputs.given_patch)))
        except Unusable as why:
            raise Unusable(str(why), FixerName.COMMAND) from None
        summary = "The revert" if self._inputs.is_revert else "The patch that a person gave"
        return Proposal(
            fixer=FixerName.COMMAND, candidate=self._repository.patch_to(tree), summary=summary
        )

    def _from_parent(self, _: RetryContext) -> Proposal | None:
        state, kept = self._step.state, self._inputs.kept_patch
        if not kept or state.memory_tried:
            return None
        summary = f"The changes of job {state.record.parent}"
        return Proposal(fixer=FixerName.MEMORY, candidate=kept, summary=summary)

    def _by_commands(self, _: RetryContext) -> Proposal | None:
        state, commands = self._step.state, self._inputs.fix_with
        if not commands or state.record.attempts:
            return None
        self._checker.reset(self._repository.tree_of(self._current))
        for command in commands:
            output, limit = Tail(), state.options.fixer_timeout
            # Other codes say little: many fixers exit 1 when they have changed something.
            if self._checker.execute(["/bin/sh", "-c", command], output, limit) in (126, 127, None):
                said = one_line(
                    self._secrets.mask(f"`{command}` did not run to its end. {output.text}")
                )
                self._step.warn(Notice(code="fix_with_failed", message=said))
        patch = self._repository.patch_to(self._workspace.tree())
        return Proposal(fixer=FixerName.COMMAND, candidate=patch, summary="; ".join(commands))

    def _parts_of(self, proposal: Proposal) -> list[guards.Patch]:
        """What the user's own commands changed is judged apart from what any fixer did."""
        state, inputs, repository = self._step.state, self._inputs, self._repository
        assert state.first and state.first.failure
        rules = guards.Rules(
            command=inputs.command,
            folder=inputs.origin.folder,
            allow=inputs.allow,
            max_files=inputs.max_files,
            max_lines=inputs.max_lines,
            findings=state.first.failure.findings,
            only_tests=facts_of(state.first).only_tests,
            submodules=repository.origin.submodules,
        )
        by_user = proposal.candidate if proposal.fixer is FixerName.COMMAND else self._users_own
        resumed = (inputs.kept_patch or "") if state.resumed_at and by_user else ""
        trees = map(repository.tree_of, ("", resumed, by_user, proposal.candidate))
        return [
            guards.Patch(repository.changes(old, new), replace(rules, by_user=is_users), repository)
            for (old, new), is_users in zip(pairwise(trees), (False, True, False), strict=True)
            if old != new
        ]

    def _masked(self, concern: Concern, patch: guards.Patch) -> Concern:
        """One line of a private key does not look like one."""
        texts = (f"{each.old}\n{each.new}" for each in patch.changes if each.path == concern.path)
        return masked(concern, self._secrets.adding_from("".join(texts)))

    def _leaks_in(self, patch: guards.Patch) -> Iterator[Concern]:
        """A patch is recorded as it is, so masking cannot keep a secret out of it."""
        for change in patch.changes:
            added = self._secrets.found_in(change.new) - self._secrets.found_in(change.old)
            if any(map(self._secrets.is_certain, added)):
                yield refusal("secret_written", f"writes a secret into {change.path}", change.path)

    def _with_culprit(self, notes: CheckFacts) -> CheckFacts:
        good = self._inputs.good or self._step.recall(self._last_good)
        if not good or not self.allows_external_fixers or self._step.state.approved:
            return notes
        try:
            found = find_culprit(self._step, self._repository, self._checker, good)
        except (Inconclusive, GitFailed) as why:
            return notes.replace(no_culprit=self._secrets.mask(str(why)))
        return notes.replace(
            culprit=found.commit,
            culprit_subject=self._secrets.mask(found.subject),
            culprit_diff=clip(
                self._secrets.mask_code(f"{found.commit} {found.subject}\n{found.diff}"), 20_000
            ),
            revert=self._step.blobs.put(found.revert.encode()) if found.revert else None,
        )

    def _inventory(self, check: Check | None) -> Inventory:
        return Inventory.model_validate_json(self._step.blobs.get(facts_of(check).inventory))

    def _result(
        self, run: CheckRun, patch: str, before: Inventory, code_before: int | None = 0
    ) -> Check:
        faults = run.log.faults
        notes = CheckFacts(
            head=self._repository.head,
            code=run.code,
            inventory=self._step.blobs.put(run.inventory.model_dump_json().encode()),
            locations=run.log.locations,
            only_tests=all(fault.is_test for fault in faults),
            probed=self._checker.probed,
        )
        result = Check(notes=notes.model_dump(mode="json"), warnings=tuple(self._checker.notices()))
        if run.code != 0:
            findings = tuple(fault.finding() for fault in faults[:_FINDINGS])
            failure = Failure(signature=signature(faults), findings=findings)
            return result.replace(failure=failure, logs=run.log.excerpt)
        evidence = BuildEvidence(
            seconds=round(run.seconds, 3),
            base_commit=self._repository.head,
            command=[self._secrets.mask(word) for word in self._inputs.command],
            patch_sha256=digest_of(patch) if patch else None,
            exit_code_before=code_before,
            exit_code_after=0,
            tests_before=before.tally,
            tests_after=run.inventory.tally,
        )
        doubts = [_NO_INVENTORY] if patch and run.inventory.tally is None else []
        if failing := run.inventory.named("failed"):
            said = f"The command exits 0 although {failing[0]} fails."
            doubts.append(Notice(code="failures_ignored", message=said))
        return result.replace(evidence=evidence, warnings=(*result.warnings, *doubts))
