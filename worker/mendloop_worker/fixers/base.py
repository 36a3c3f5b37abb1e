"""What an entry point in `mendloop.fixers` is."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from pathlib import Path

from mendloop_core.records import FixerName, RetryContext
from mendloop_core.state import Proposal
from mendloop_worker.protocols import Kind, Unusable
from mendloop_worker.runtime.step import LeasedStep


class ExternalFixer(ABC):
    """A fixer that belongs to no kind."""

    @abstractmethod
    def propose(self, step: LeasedStep, kind: Kind, context: RetryContext) -> Proposal | None:
        """None leaves the attempt to the next fixer."""


class Fixer(ExternalFixer):
    """A plugin's fixer. It is asked after a kind's own, and before the agent or the model."""

    kinds: Collection[str] = ("build",)
    """The kinds of job that it is asked about."""

    @abstractmethod
    def fix(self, path: Path, context: RetryContext) -> str | None:
        """Edit a private copy, and say in a line what was done. None offers nothing.

        `path` is the folder in which a build's command runs, or the file of any other kind.
        """

    def propose(self, step: LeasedStep, kind: Kind, context: RetryContext) -> Proposal | None:
        if step.state.record.kind not in self.kinds:
            return None
        draft, limit = kind.draft(), step.state.options.fixer_timeout
        path = draft.path
        try:
            summary = step.blocking(lambda: self.fix(path, context), limit)
            candidate = draft.candidate() if summary else ""
        except TimeoutError:
            # It may still be writing to the copy, so no other fixer can have this attempt.
            why = f"was not finished within {limit:g} s (--fixer-timeout)"
            raise Unusable(why, FixerName.PLUGIN) from None
        except Unusable as why:
            raise Unusable(str(why), FixerName.PLUGIN) from None
        if not summary:
            return None
        return Proposal(fixer=FixerName.PLUGIN, candidate=candidate, summary=summary)
