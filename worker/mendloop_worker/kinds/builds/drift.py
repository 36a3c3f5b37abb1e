"""Keeps a change to the checkout's ignored files from being credited to a proposal, or blamed."""

from mendloop_core.state import Check
from mendloop_worker.kinds.builds.prover import Prover
from mendloop_worker.kinds.builds.results.check_facts import facts_of
from mendloop_worker.kinds.builds.workspace.unfaithful import UnfaithfulCopy
from mendloop_worker.protocols import Step


def require_same_failure(step: Step, prover: Prover, result: Check) -> None:
    """If `result` is new and those files have changed, the base has to fail as it did.

    For a result that passes, any failure of the base shows that the change is needed.
    """
    first = step.state.first
    assert first
    mark = facts_of(first).ignored_mark
    if mark is None or _signature(result) == _signature(first):
        return
    if mark == prover.workspace.list_ignored().mark:
        return
    run = prover.checker.run(prover.repository.base, title="the check without the change")
    flaky = {*step.state.record.flaky_tests, *result.flaky_tests}
    base = prover.result(run, "", run.inventory, flaky=flaky)
    if base.failure and (result.evidence or _signature(base) == _signature(first)):
        return
    raise UnfaithfulCopy(
        "Files that git ignores in the checkout changed while the job ran, and with no fix the "
        f"check now {'fails in another way' if base.failure else 'passes'}. Run the job again."
    )


def _signature(check: Check) -> str | None:
    return check.failure.signature if check.failure else None
