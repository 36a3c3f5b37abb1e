"""The model's tool that runs the check on its edits. What it shows proves nothing."""

import time
from collections.abc import Callable, Sequence

from mendloop_core.concerns import Concern, Severity
from mendloop_core.records import FixerName
from mendloop_core.state import Proposal
from mendloop_core.text import clip, one_line, some
from mendloop_worker.kinds.builds.checker import CheckRun
from mendloop_worker.kinds.builds.dependencies.installer import SetupFailed
from mendloop_worker.kinds.builds.narrowing import failing
from mendloop_worker.kinds.builds.prover import Prover
from mendloop_worker.kinds.builds.results.inventory import Inventory
from mendloop_worker.kinds.builds.results.selection import Selection
from mendloop_worker.protocols import Step, Tool, ToolError, Unusable

Guard = Callable[[Proposal], Sequence[Concern]]

_OUTPUT_BYTES = 12_000
_FINDINGS = 15
_LEAST_SECONDS = 1


class Trial:
    def __init__(self, step: Step, prover: Prover, guard: Guard) -> None:
        self._step, self._prover, self._guard = step, prover, guard
        self._deadline = time.monotonic() + step.state.options.fixer_timeout
        self._known = prover.inventory(step.state.latest)

    @property
    def tool(self) -> Tool:
        tests = {"type": "array", "items": {"type": "string", "minLength": 1}}
        return Tool(
            "run_check",
            "Run the command on your edits. `tests` runs only those, as the findings name them, "
            "which is quicker.",
            {"type": "object", "properties": {"tests": tests}, "required": []},
            self.run_check,
        )

    def run_check(self, tests: Sequence[str] = ()) -> str:
        only, tree = self._selection(tests), self._guarded_tree()
        if (left := self._deadline - time.monotonic()) < _LEAST_SECONDS:
            raise ToolError("There is no time left to run anything. End now.")
        checker, limit = self._prover.checker, min(left, self._step.state.options.check_timeout)
        try:
            run = checker.run(tree, only=only, timeout=limit, title="the model's own run")
        except SetupFailed as failure:
            self._prover.workspace.reset(tree, relocated=True)
            return f"{failure}\n\n{clip(failure.log.excerpt, _OUTPUT_BYTES)}"
        checker.reset(tree, for_fixer=True)  # What the run wrote is no part of the proposal.
        if not only and (found := run.inventory).tests:  # The model may have added some.
            self._known = found.replace(tests=found.tests | self._known.tests)
        return self._told(run, is_whole=not only)

    def _guarded_tree(self) -> str:
        try:
            tree = self._prover.workspace.tree()
        except Unusable as why:
            raise ToolError(f"Nothing was run: your change {why}") from None
        patch = self._prover.repository.patch_to(tree)
        concerns = self._guard(Proposal(fixer=FixerName.MODEL, candidate=patch, summary=""))
        for concern in (each for each in concerns if each.severity is Severity.REFUSE):
            raise ToolError(
                f"Nothing was run. Your change would be refused: it {concern.describe()}"
            )
        return tree

    def _selection(self, names: Sequence[str]) -> Selection | None:
        """None runs the whole command, as it must for a runner that cannot choose."""
        found = {name: _tests_named(name, self._known) for name in names}
        unknown = [name for name, tests in found.items() if not tests]
        if unknown and (failed := failing(self._known)):
            raise ToolError(
                f"No test is known as {some(unknown)}. These failed: {some(failed, _FINDINGS)}. "
                "Leave `tests` out to run all, new ones too."
            )
        return Selection.of([test for tests in found.values() for test in tests], self._known)

    def _told(self, run: CheckRun, *, is_whole: bool) -> str:
        what = "The whole command" if is_whole else "With those tests alone, the command"
        lines = [f"{what} {'ran out of time' if run.code is None else f'exits {run.code}'}."]
        if tally := run.inventory.tally:
            lines.append(f"Tests: {tally.describe()}")
        if flaky := [t for t in failing(run.inventory) if t in self._step.state.record.flaky_tests]:
            lines.append(f"Flaky, and not yours to mend: {some(flaky, _FINDINGS)}")
        lines += (f"- {one_line(f'{f.id}: {f.message}')}" for f in run.log.faults[:_FINDINGS])
        return "\n".join([*lines, "", clip(run.log.excerpt, _OUTPUT_BYTES)]).rstrip()


def _tests_named(name: str, known: Inventory) -> list[str]:
    """By its ID, or else by a part of that, such as a file or a bare name."""
    everything = [*known.tests, *known.groups]
    return [name] if name in everything else [test for test in everything if name in test]
