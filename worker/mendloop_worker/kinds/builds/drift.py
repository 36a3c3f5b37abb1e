"""Keeps a change to the checkout's ignored files from passing for a proposal's work, or fault."""

from collections.abc import Callable

from mendloop_core.concerns import IGNORED_FILES_CHANGED
from mendloop_core.state import Check
from mendloop_core.values import Notice
from mendloop_worker.kinds.builds.checker import CheckRun
from mendloop_worker.kinds.builds.narrowing import failing
from mendloop_worker.kinds.builds.prover import Prover
from mendloop_worker.kinds.builds.results.check_facts import facts_of
from mendloop_worker.kinds.builds.results.inventory import Inventory, breakage
from mendloop_worker.kinds.builds.workspace.unfaithful import UnfaithfulCopy
from mendloop_worker.protocols import Step

_CHANGED = "Files that git ignores in the checkout changed while the job ran"
_WARNING = Notice(
    code=IGNORED_FILES_CHANGED, message=f"{_CHANGED}, which may be why a proposal failed."
)


def allow_for_drift(step: Step, prover: Prover, result: Check, again: Callable[[], Check]) -> None:
    """If those files have changed, a success must repeat after the base has failed once more."""
    then = facts_of(step.state.first).ignored_fingerprint
    if then is None or then == prover.workspace.list_ignored().fingerprint:
        return
    is_offered = result.evidence or result.still_failing
    if is_offered and _base_still_fails(step, prover, result) and _is_alike(result, again()):
        return
    step.warn(_WARNING)
    if is_offered:
        raise UnfaithfulCopy(f"{_CHANGED}, and that may be what mended it. Run the job again.")
    if result.broke and (broken := breakage(_first(step, prover), _run_base(prover).inventory)):
        raise UnfaithfulCopy(f"{_CHANGED}, and that broke {broken}.")


def _run_base(prover: Prover) -> CheckRun:
    return prover.checker.run(prover.repository.base, title="the check without the change")


def _first(step: Step, prover: Prover) -> Inventory:
    """The first check's tests, less the flaky ones."""
    return prover.inventory(step.state.first).excluding(step.state.record.flaky_tests)


def _base_still_fails(step: Step, prover: Prover, result: Check) -> bool:
    run = _run_base(prover)
    failed = set(failing(run.inventory))
    if not result.evidence:
        return failed >= set(result.mends)
    real = set(failing(_first(step, prover)))
    return run.code != 0 and (not real or bool(real & failed))


def _is_alike(one: Check, other: Check) -> bool:
    return bool(other.evidence) if one.evidence else set(other.mends) >= set(one.mends)
