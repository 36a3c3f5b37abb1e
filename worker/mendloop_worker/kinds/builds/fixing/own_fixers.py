"""The fixers of a build that cost nothing: a given patch, the parent job's, and `--fix-with`."""

from mendloop_core.kinds.build import BuildInputs
from mendloop_core.process import Tail, fatal_signal
from mendloop_core.records import FixerName, RetryContext
from mendloop_core.state import Proposal
from mendloop_core.text import one_line
from mendloop_core.values import Notice
from mendloop_worker.kinds.builds.prover import Prover
from mendloop_worker.protocols import Step, Unusable

_DID_NOT_START = (126, 127)
"""Other exit codes say little: many fixers exit 1 when they have changed something."""


class OwnFixers:
    def __init__(self, step: Step, inputs: BuildInputs, prover: Prover) -> None:
        self._step, self._inputs, self._prover = step, inputs, prover

    def as_given(self, _: RetryContext) -> Proposal | None:
        if self._step.state.record.attempts:
            return None
        repository = self._prover.repository
        try:
            tree = repository.tree_of(self._step.blobs.get(str(self._inputs.given_patch)))
        except Unusable as why:
            raise Unusable(str(why), FixerName.COMMAND) from None
        patch = repository.patch_to(tree)
        summary = "The revert" if self._inputs.is_revert else "The patch that a person gave"
        return Proposal(fixer=FixerName.COMMAND, candidate=patch, summary=summary)

    def from_parent(self, _: RetryContext) -> Proposal | None:
        state, kept = self._step.state, self._inputs.kept_patch
        if not kept or state.memory_tried:
            return None
        summary = f"The changes of job {state.record.parent}"
        return Proposal(fixer=FixerName.MEMORY, candidate=kept, summary=summary)

    def by_commands(self, context: RetryContext) -> Proposal | None:
        state, commands, prover = self._step.state, self._inputs.fix_with, self._prover
        if not commands or state.record.attempts:
            return None
        workspace, before = prover.workspace, prover.repository.tree_of(state.candidate or "")
        prover.checker.reset(before)
        for command in commands:
            output, limit = Tail(), state.options.fixer_timeout
            code = prover.checker.execute(["/bin/sh", "-c", command], output, limit)
            if workspace.overlay and workspace.overlay.may_have_misled(output.text):
                workspace.stop_sharing()
                return self.by_commands(context)
            is_cut_short = code is None or fatal_signal(code)
            if is_cut_short or code in _DID_NOT_START:
                said = prover.secrets.mask(f"`{command}` did not run to its end. {output.text}")
                self._step.warn(Notice(code="fix_with_failed", message=one_line(said)))
            if is_cut_short:
                return None  # It may have left a file half written.
        patch = prover.repository.patch_to(workspace.tree())
        return Proposal(fixer=FixerName.COMMAND, candidate=patch, summary="; ".join(commands))
