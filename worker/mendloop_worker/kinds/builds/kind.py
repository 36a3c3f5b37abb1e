"""Build jobs, as the loop sees them."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from mendloop_core.concerns import Concern, Severity, refusal
from mendloop_core.git import GitFailed
from mendloop_core.kinds.build import BuildInputs
from mendloop_core.process import Tail
from mendloop_core.records import Fix, FixerName, Option, Reason, RetryContext
from mendloop_core.state import Check, Proposal, Stop
from mendloop_core.text import clip, one_line
from mendloop_core.values import Notice, digest_of
from mendloop_worker.kinds.builds.culprit import Inconclusive, find_culprit
from mendloop_worker.kinds.builds.fixing.draft import BuildDraft
from mendloop_worker.kinds.builds.guards import Need, ParsedPatch
from mendloop_worker.kinds.builds.guards.check.protected import PROTECTED_FILE
from mendloop_worker.kinds.builds.judge import Case, ask_judge, choose_judge
from mendloop_worker.kinds.builds.prover import HalfRuns, Prover
from mendloop_worker.kinds.builds.reading import read_edits, read_patch, rules_for
from mendloop_worker.kinds.builds.results.check_facts import CheckFacts, facts_of
from mendloop_worker.kinds.builds.results.inventory import breakage, evasion
from mendloop_worker.kinds.builds.workspace import gaps
from mendloop_worker.protocols import Diagnosis, Draft, OwnFixer, Step, Unusable
from mendloop_worker.review import as_warnings


class BuildKind:
    original = ""

    def __init__(self, step: Step) -> None:
        self._step = step
        self._inputs = BuildInputs.model_validate(step.state.submission.inputs)
        self._prover = Prover(step, self._inputs)
        self._patches: dict[tuple[str, str, bool], ParsedPatch] = {}

    @property
    def command(self) -> str:
        return self._prover.secrets.mask(shlex.join(self._inputs.command))

    @property
    def allows_external_fixers(self) -> bool:
        return self._inputs.given_patch is None

    def first_check(self) -> Check:
        repository, checker = self._prover.repository, self._prover.checker
        run = checker.run_first()
        if run.code == 0:
            if not repository.origin.uncommitted:
                self._step.remember(self._last_good, repository.head)
            return self._prover.result(run, "", run.inventory)
        failed = self._prover.result(run, "", run.inventory)
        again = checker.run_again(run)
        if again is None:
            return self.first_check()
        if again.code == 0 and not evasion(run.inventory, again.inventory, passed=True):
            said = "The check failed, and then passed with nothing changed."
            passed = self._prover.result(again, "", run.inventory, facts_of(failed).code)
            warnings = (Notice(code="flaky", message=said), *passed.warnings)
            return failed.replace(flaky=True, evidence=passed.evidence, warnings=warnings)
        if cause := gaps.excuse(self._prover.workspace, run.log.excerpt) or run.log.environment:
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
        return BuildDraft(
            self._step, self._inputs, self._prover.workspace, self._prover.secrets, self._current
        )

    def guard(self, proposal: Proposal) -> Sequence[Concern]:
        try:
            parts = self._parts_of(proposal)
        except Unusable as why:
            return [refusal("unusable", str(why))]
        secrets = self._prover.secrets
        concerns = [each for patch in parts for each in read_patch(patch, secrets)]
        return concerns if self.allows_external_fixers else as_warnings(concerns)

    def check(self, proposal: Proposal) -> Check:
        result, halves = self._prove(proposal.candidate)
        if not result.evidence or result.rejected or self._step.state.approved:
            return result
        secrets = self._prover.secrets
        concerns = [c for p in self._parts_of(proposal) for c in read_edits(p, halves, secrets)]
        if not self.allows_external_fixers:
            return result.replace(concerns=tuple(as_warnings(concerns)))
        judge = choose_judge(self._inputs.judge, is_the_models=self._is_the_models(proposal))
        if judge:
            diff = self.diff(self.original, proposal.candidate)
            case = Case(self._whole(proposal.candidate), self._step.state.first, diff)
            verdict, doubts = ask_judge(self._step, judge, case)
            result = result.replace(evidence=result.evidence.replace(judge=verdict))
            concerns += doubts
        return result.replace(concerns=tuple(concerns))

    def verify(self, candidate: str) -> Check:
        return self._prove(candidate)[0]

    def diff(self, before: str, after: str) -> str:
        trees = map(self._prover.repository.tree_of, (before, after))
        return self._prover.secrets.mask_code(self._prover.repository.readable_diff(*trees))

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

    def _prove(self, candidate: str) -> tuple[Check, HalfRuns]:
        state, prover = self._step.state, self._prover
        repository = prover.repository
        tree = repository.tree_of(candidate)
        run, halves = prover.run(tree), HalfRuns()
        first, latest = prover.inventory(state.first), prover.inventory(state.latest)
        result, passed = (
            prover.result(run, candidate, first, facts_of(state.first).code),
            run.code == 0,
        )
        if result.evidence:
            patch = self._whole(candidate)
            halves = prover.run_halves(patch, repository.base, first, run)
            facts = {"not_read": patch.unread or None, **halves.as_evidence()}
            result = result.replace(evidence=result.evidence.replace(**facts))
        evaded = evasion(first, run.inventory, passed=passed) or evasion(
            latest, run.inventory, passed=passed
        )
        if halves.need is Need.UNNEEDED:  # The original tests have all been seen to pass.
            evaded = None
        if evaded and self._inputs.is_revert:  # The commit may have brought the test that fails.
            notice = Notice(code="tests_changed", message=f"The revert {evaded}.")
            result, evaded = result.replace(warnings=(*result.warnings, notice)), None
        if passed and "GIT binary patch" in candidate:
            readable = repository.readable_diff(repository.base, tree)
            result = result.replace(output={"readable": readable})
        if not passed and (cause := run.log.environment) and not cause.may_be_a_patchs_fault:
            return result.replace(stop=Stop(reason=Reason.ENVIRONMENT, cause=str(cause))), halves
        broke = None if passed else breakage(latest, run.inventory)
        return result.replace(rejected=evaded, broke=broke), halves

    def _is_the_models(self, proposal: Proposal) -> bool:
        kept = [each.fixer for each in self._step.state.record.attempts if each.kept]
        return FixerName.MODEL in (proposal.fixer, *kept)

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
            tree = self._prover.repository.tree_of(
                self._step.blobs.get(str(self._inputs.given_patch))
            )
        except Unusable as why:
            raise Unusable(str(why), FixerName.COMMAND) from None
        summary = "The revert" if self._inputs.is_revert else "The patch that a person gave"
        return Proposal(
            fixer=FixerName.COMMAND,
            candidate=self._prover.repository.patch_to(tree),
            summary=summary,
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
        self._prover.checker.reset(self._prover.repository.tree_of(self._current))
        for command in commands:
            output, limit = Tail(), state.options.fixer_timeout
            # Other codes say little: many fixers exit 1 when they have changed something.
            if self._prover.checker.execute(["/bin/sh", "-c", command], output, limit) in (
                126,
                127,
                None,
            ):
                said = one_line(
                    self._prover.secrets.mask(f"`{command}` did not run to its end. {output.text}")
                )
                self._step.warn(Notice(code="fix_with_failed", message=said))
        patch = self._prover.repository.patch_to(self._prover.workspace.tree())
        return Proposal(fixer=FixerName.COMMAND, candidate=patch, summary="; ".join(commands))

    def _parts_of(self, proposal: Proposal) -> list[ParsedPatch]:
        """What the user's own commands changed is judged apart from what any fixer did."""
        state = self._step.state
        by_user = proposal.candidate if proposal.fixer is FixerName.COMMAND else self._users_own
        resumed = (self._inputs.kept_patch or "") if state.resumed_at and by_user else ""
        steps = pairwise(("", resumed, by_user, proposal.candidate))
        return [
            self._between(old, new, by_user=is_users)
            for (old, new), is_users in zip(steps, (False, True, False), strict=True)
            if old != new
        ]

    def _whole(self, candidate: str) -> ParsedPatch:
        return self._between(self.original, candidate, by_user=False)

    def _between(self, old: str, new: str, *, by_user: bool) -> ParsedPatch:
        if (old, new, by_user) not in self._patches:
            repository = self._prover.repository
            rules = rules_for(self._inputs, repository, self._step.state.first)
            changes = repository.changes(repository.tree_of(old), repository.tree_of(new))
            patch = ParsedPatch(changes, replace(rules, by_user=by_user), repository)
            self._patches[old, new, by_user] = patch
        return self._patches[old, new, by_user]

    def _with_culprit(self, notes: CheckFacts) -> CheckFacts:
        good = self._inputs.good or self._step.recall(self._last_good)
        if not good or not self.allows_external_fixers or self._step.state.approved:
            return notes
        try:
            found = find_culprit(self._step, self._prover.repository, self._prover.checker, good)
        except (Inconclusive, GitFailed) as why:
            return notes.replace(no_culprit=self._prover.secrets.mask(str(why)))
        return notes.replace(
            culprit=found.commit,
            culprit_subject=self._prover.secrets.mask(found.subject),
            culprit_diff=clip(
                self._prover.secrets.mask_code(f"{found.commit} {found.subject}\n{found.diff}"),
                20_000,
            ),
            revert=self._step.blobs.put(found.revert.encode()) if found.revert else None,
        )
