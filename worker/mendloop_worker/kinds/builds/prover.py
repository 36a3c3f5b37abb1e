"""Proves a change by running the check: with it, and with each of its halves."""

from collections.abc import Collection
from dataclasses import dataclass, field

from mendloop_core.caching import cached_property
from mendloop_core.concerns import IGNORED_FILES_CHANGED
from mendloop_core.kinds.build import BuildEvidence, BuildInputs, OutcomeWithoutFix
from mendloop_core.records import Failure, Reason
from mendloop_core.secrets import Secrets
from mendloop_core.state import Check, Stop
from mendloop_core.text import some
from mendloop_core.values import Notice, digest_of
from mendloop_worker.kinds.builds.checker import CheckRun, CheckRunner
from mendloop_worker.kinds.builds.dependencies.installer import SetupFailed
from mendloop_worker.kinds.builds.flakiness import FlakeHistory, Reruns, without_flakes
from mendloop_worker.kinds.builds.guards import Need, ParsedPatch
from mendloop_worker.kinds.builds.guards.check.edited_tests import EditedTests
from mendloop_worker.kinds.builds.guards.check.halves import check_half, code_half
from mendloop_worker.kinds.builds.narrowing import failing
from mendloop_worker.kinds.builds.results.check_facts import CheckFacts, facts_of
from mendloop_worker.kinds.builds.results.identity import function_of
from mendloop_worker.kinds.builds.results.inventory import Inventory, added_tests, evasion, without
from mendloop_worker.kinds.builds.results.logs import signature
from mendloop_worker.kinds.builds.results.logs.alarms import FAILED_STEP
from mendloop_worker.kinds.builds.results.marks import Marks
from mendloop_worker.kinds.builds.results.selection import Selection
from mendloop_worker.kinds.builds.workspace.repository import Repository
from mendloop_worker.kinds.builds.workspace.workspace import Workspace
from mendloop_worker.protocols import Step

IGNORED_CHANGED = Notice(
    code=IGNORED_FILES_CHANGED,
    message="Files that git ignores in the checkout changed while the job ran, which may be why "
    "a check failed.",
)
WITHOUT_THE_CHANGE = "the check without the change"

_FINDINGS = 100
_NEW_TESTS = 200
_NO_INVENTORY = Notice(
    code="no_inventory",
    message="The command gave no report of tests, so its exit code is all the evidence.",
)


@dataclass(frozen=True)
class HalfRuns:
    """What running the halves of a patch that passes has shown."""

    need: Need = Need.UNKNOWN
    dropped: str | None = None
    """How edits that the fix does not need take tests out of the run."""
    new_tests: dict[str, OutcomeWithoutFix] = field(default_factory=dict)

    def as_evidence(self) -> dict[str, object]:
        passes = None if self.need is Need.UNKNOWN else self.need is Need.UNNEEDED
        return {"original_tests_pass": passes, "new_tests_without_fix": self.new_tests or None}


class Prover:
    def __init__(self, step: Step, inputs: BuildInputs) -> None:
        self._step, self._inputs, self._knows_secrets = step, inputs, False

    @cached_property
    def repository(self) -> Repository:
        origin, first = self._inputs.origin, self._step.state.first
        return Repository(
            self._step, origin.replace(head=facts_of(first).head) if first else origin
        )

    @cached_property
    def workspace(self) -> Workspace:
        return Workspace(self._step, self.repository, self._inputs.command)

    @property
    def secrets(self) -> Secrets:
        self._learn_secrets()
        return self._step.secrets

    def _learn_secrets(self) -> None:
        """The step learns the checkout's too, for what the loop and the fixers mask."""
        if not self._knows_secrets:
            self._step.secrets = self.workspace.with_its_secrets(self._step.secrets)
            self._knows_secrets = True

    @cached_property
    def checker(self) -> CheckRunner:
        first = self._step.state.first
        probed = facts_of(first).probed if first else True
        self._learn_secrets()
        return CheckRunner(self._step, self._inputs, self.workspace, probed=probed)

    @cached_property
    def reruns(self) -> Reruns:
        history = FlakeHistory(self._step, self.warn_if_ignored_files_changed)
        return Reruns(self.checker, self.repository.base, history)

    @cached_property
    def first_tests(self) -> Inventory:
        """The first check's tests, less the flaky ones."""
        state = self._step.state
        return self.inventory(state.first).excluding(state.record.flaky_tests)

    def have_ignored_files_changed(self) -> bool:
        """Since the first check began."""
        first = self._step.state.first
        then = (facts_of(first) if first else self.workspace).ignored_fingerprint
        return then is not None and then != self.workspace.list_ignored().fingerprint

    def warn_if_ignored_files_changed(self) -> bool:
        if have_changed := self.have_ignored_files_changed():
            self._step.warn(IGNORED_CHANGED)
        return have_changed

    def run(self, tree: str, *, title: str = "the check") -> CheckRun:
        run = self.checker.run(tree, title=title)
        if run.code != 0 or tree == self.repository.base or not self.checker.compares_commits:
            return run
        commit = self.repository.committed(tree)
        return self.checker.run(tree, commit=commit, title=title) if commit else run

    def run_halves(
        self, patch: ParsedPatch, base: str, before: Inventory, whole: CheckRun
    ) -> HalfRuns:
        """Run the fix on the original tests, and the new tests on the original code."""
        code, check = code_half(patch), check_half(patch)
        if not check:
            return HalfRuns()
        if not code and patch.rules.mends_failure:
            return HalfRuns(Need.NEEDED)
        original = self.run(self.repository.tree_with(base, code))
        if original.code != 0 or evasion(before, original.inventory, passed=True):
            return HalfRuns(Need.NEEDED)
        edited = EditedTests(patch)
        renamed = [old.title for old in edited.renamed if _passing(whole) >= _passing(original)]
        dropped = evasion(without(original.inventory, renamed), whole.inventory, passed=True)
        names = added_tests(original.inventory, whole.inventory)
        unnamed = [] if whole.inventory.tests else [each.title for each in edited.new_tests]
        outcomes: dict[str, OutcomeWithoutFix] = {}
        if code and (names or unnamed):
            # A new case of an old function may have shifted the others, which then have to run.
            is_apart = set(map(function_of, names)).isdisjoint(map(function_of, before.tests))
            only = Selection.of(names, whole.inventory) if is_apart else None
            tree = self.repository.tree_with(base, check)
            alone = self.checker.run(tree, only=only, title="the new tests without the fix")
            outcomes = {
                name: _outcome(name, alone, before) for name in (names + unnamed)[:_NEW_TESTS]
            }
        return HalfRuns(Need.UNNEEDED, dropped, outcomes)

    def run_halves_of_a_part(
        self, patch: ParsedPatch, mended: Collection[str], whole: CheckRun
    ) -> HalfRuns:
        """Whether a patch that leaves the check red mends as much on the original tests."""
        code = code_half(patch)
        if not check_half(patch):
            return HalfRuns()
        if not code:
            return HalfRuns(Need.NEEDED)
        original = self.run(self.repository.tree_with(self.repository.base, code))
        is_as_good = set(failing(original.inventory)) <= set(failing(whole.inventory))
        is_mended = all(original.inventory.tests.get(test) == "passed" for test in mended)
        return HalfRuns(Need.UNNEEDED if is_as_good and is_mended else Need.NEEDED)

    def failed_setup(self, failure: SetupFailed) -> Check:
        run = CheckRun(failure.code, 0, failure.log, Inventory(), [], probe_is_optional=False)
        result = self.result(run, "", run.inventory)
        return result.replace(notes=result.notes | {"setup_failed": True})

    def inventory(self, check: Check | None) -> Inventory:
        return Inventory.model_validate_json(self._step.blobs.get(facts_of(check).inventory))

    def result(
        self,
        run: CheckRun,
        patch: str,
        before: Inventory,
        code_before: int | None = 0,
        *,
        flaky: Collection[str] = (),
    ) -> Check:
        real = without_flakes(run.log.faults, failing(run.inventory), flaky)
        faults = real or run.log.faults
        notes = CheckFacts(
            head=self.repository.head,
            code=run.code,
            inventory=self._step.blobs.put(run.inventory.model_dump_json().encode()),
            locations=run.log.locations,
            only_tests=all(fault.is_test for fault in faults),
            probed=self.checker.probed,
            other_faults=[fault.id for fault in faults[:_FINDINGS] if not fault.is_test],
            failed_steps=sum(map(bool, map(FAILED_STEP.match, run.log.excerpt.splitlines()))),
            marks=Marks.of(faults),
        )
        result = Check(notes=notes.model_dump(mode="json"), warnings=tuple(self.checker.notices()))
        result = result.replace(flaky_tests=tuple(sorted(flaky)))
        if run.code != 0 and not real:
            cause = (
                f"Only flaky tests fail, but in each of several runs: {some(result.flaky_tests)}."
            )
            result = result.replace(stop=Stop(reason=Reason.ENVIRONMENT, cause=cause))
        if run.code != 0:
            findings = tuple(fault.finding() for fault in faults[:_FINDINGS])
            more = len(faults[_FINDINGS:]) or None
            failure = Failure(signature=signature(faults), findings=findings, more_findings=more)
            return result.replace(failure=failure, logs=run.log.excerpt)
        evidence = BuildEvidence(
            seconds=round(run.seconds, 3),
            base_commit=self.repository.head,
            command=[self.secrets.mask(word) for word in self._inputs.command],
            patch_sha256=digest_of(patch) if patch else None,
            exit_code_before=code_before,
            exit_code_after=0,
            tests_before=before.tally,
            tests_after=run.inventory.tally,
        )
        doubts = [_NO_INVENTORY] if patch and run.inventory.tally is None else []
        if failed := run.inventory.named("failed"):
            said = f"The command exits 0 although {failed[0]} fails."
            doubts.append(Notice(code="failures_ignored", message=said))
        return result.replace(evidence=evidence, warnings=(*result.warnings, *doubts))


def _passing(run: CheckRun) -> int:
    return run.inventory.tally.passed if run.inventory.tally else 0


def _outcome(test: str, run: CheckRun, before: Inventory) -> OutcomeWithoutFix:
    """A test that does not even compile or load fails. One after the first failure may not run."""
    found = run.inventory
    shifted = (each for each, how in before.tests.items() if found.tests.get(each, how) != how)
    if function_of(test) in map(function_of, shifted):
        return "unknown"  # Its cases are numbered, and a new one has shifted the others.
    if how := found.tests.get(test):
        return "unknown" if how == "skipped" else how
    if run.code == 0:  # Where passing tests are named, this one did not run.
        return "unknown" if found.tests else "passed"
    if any(test in fault.id for fault in run.log.faults):
        return "failed"
    if unloaded := [group for group, how in found.groups.items() if how == "failed"]:
        return "failed" if any(group in test for group in unloaded) else "unknown"
    return "failed" if before.tests and not found.tests else "unknown"
