"""A build as it was submitted: whether it really fails, since when, and what changed round it."""

import json
import time
from pathlib import Path

from mendloop_core.git import GitFailed
from mendloop_core.kinds.build import BuildInputs
from mendloop_core.records import Reason
from mendloop_core.state import Check, Stop
from mendloop_core.text import clip
from mendloop_core.values import Notice, digest_of
from mendloop_worker.kinds.builds.checker import CheckRun
from mendloop_worker.kinds.builds.culprit import Bisection, Inconclusive
from mendloop_worker.kinds.builds.dependencies.installer import SetupFailed
from mendloop_worker.kinds.builds.dependencies.versions import changes_between, installed_versions
from mendloop_worker.kinds.builds.flakiness import Confirmed
from mendloop_worker.kinds.builds.narrowing import failing
from mendloop_worker.kinds.builds.prover import Prover
from mendloop_worker.kinds.builds.results.check_facts import PROCESS, CheckFacts, facts_of
from mendloop_worker.kinds.builds.results.inventory import evasion
from mendloop_worker.kinds.builds.results.logs import Fault, signature
from mendloop_worker.kinds.builds.workspace import gaps
from mendloop_worker.protocols import Step

_CULPRIT_BYTES = 20_000


class FirstCheck:
    def __init__(self, step: Step, inputs: BuildInputs, prover: Prover) -> None:
        self._step, self._inputs, self._prover = step, inputs, prover

    def run(self) -> Check:
        prover = self._prover
        try:
            run = prover.checker.run_first()
        except SetupFailed as failure:
            return prover.failed_setup(failure).replace(stop=failure.stop)
        versions = installed_versions(prover.workspace, run.libraries)
        if run.code == 0:
            self._remember_the_pass(versions)
            return prover.result(run, "", run.inventory)
        found = prover.reruns.confirm(run)
        if found is None:
            return self.run()
        again = found.again
        if again.code == 0 and not evasion(run.inventory, again.inventory, passed=True):
            prover.warn_if_ignored_files_changed()
            failed = prover.result(run, "", run.inventory)
            passed = prover.result(again, "", run.inventory, run.code, flaky=found.flaky)
            return failed.replace(
                flaky=True,
                flaky_tests=passed.flaky_tests,
                evidence=passed.evidence,
                warnings=passed.warnings,
            )
        return self._explained(found, self._changes_in(versions))

    def _explained(self, found: Confirmed, changed_versions: str | None) -> Check:
        prover, run = self._prover, found.run
        failed = prover.result(run, "", run.inventory, flaky=found.flaky)
        facts = facts_of(failed).replace(
            calls=found.again.calls,
            alone=found.alone,
            unsteady=sorted(found.unsteady),
            passed_alone=sorted(found.passed_alone),
            libraries=self._outside(run),
            ignored_fingerprint=prover.workspace.ignored_fingerprint,
            failed_at=time.time(),
            seen_by=PROCESS,
            second_signature=_second_signature(found),
            changed_versions=changed_versions,
        )
        if cause := gaps.excuse(prover.workspace, run.log.excerpt) or run.log.environment:
            failed = failed.replace(stop=Stop(reason=Reason.ENVIRONMENT, cause=str(cause)))
        if not failed.stop:
            facts = self._with_culprit(facts, found)
        notes = facts.model_dump(mode="json")
        return failed.replace(notes=notes, has_last_resort=bool(facts.unproved_revert))

    def _outside(self, run: CheckRun) -> list[Path]:
        root = self._prover.workspace.root
        return [folder for folder in run.libraries if not folder.is_relative_to(root)]

    def _key(self, what: str) -> str:
        return digest_of(what, self._step.state.submission.subject, *self._inputs.command)

    def _remember_the_pass(self, versions: dict[str, str]) -> None:
        repository = self._prover.repository
        if not repository.origin.uncommitted:
            self._step.remember(self._key("last good"), repository.head)
        if versions:
            self._step.remember(self._key("versions"), json.dumps([repository.head, versions]))

    def _changes_in(self, versions: dict[str, str]) -> str | None:
        """Also for a fresh job: that is how one asks for a new install."""
        stored = self._step.recall(self._key("versions"), even_if_fresh=True)
        commit, old = json.loads(stored) if stored and versions else ("", versions)
        if not (changes := changes_between(old, versions)):
            return None
        where = "this commit" if commit == self._prover.repository.head else commit[:12]
        said = f"Installed versions have changed since the check passed on {where}: {changes}."
        self._step.warn(Notice(code="versions_changed", message=self._prover.secrets.mask(said)))
        return self._prover.secrets.mask(said)

    def _with_culprit(self, facts: CheckFacts, failure: Confirmed) -> CheckFacts:
        step, prover, secrets = self._step, self._prover, self._prover.secrets
        good = self._inputs.good or step.recall(self._key("last good"))
        if not good or self._inputs.given_patch or step.state.approved:
            return facts
        search = Bisection(step, prover.repository, prover.checker, failure)
        try:
            found = search.culprit_since(good)
        except (Inconclusive, GitFailed) as why:
            return facts.replace(no_culprit=secrets.mask(str(why)))
        shown = secrets.mask_code(f"{found.commit} {found.subject}\n{found.diff}")
        others = set(failing(failure.run.inventory)) - {*found.tests, *failure.flaky}
        revert = None if others else found.revert
        return facts.replace(
            culprit=found.commit,
            culprit_subject=secrets.mask(found.subject),
            culprit_diff=clip(shown, _CULPRIT_BYTES),
            culprit_tests=found.tests,
            passed_alone=sorted({*facts.passed_alone, *search.passed_alone}),
            unproved_revert=step.blobs.put(revert.encode()) if revert else None,
        )


def _second_signature(found: Confirmed) -> str | None:
    """Not where tests failed, since the second run may have had only those."""
    first, second = found.run.log.faults, found.again.log.faults
    if second == first or any(fault.is_test for fault in first):
        return None
    headlines = {signature(map(Fault.without_detail, each)) for each in (first, second)}
    return signature(second) if len(headlines) == 1 else None
