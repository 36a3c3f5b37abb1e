"""A build's candidates as the guards read them: whole, or in parts by who made them."""

from dataclasses import replace
from itertools import pairwise

from mendloop_core.kinds.build import BuildInputs
from mendloop_core.records import FixerName
from mendloop_core.state import Proposal
from mendloop_worker.kinds.builds.guards import ParsedPatch
from mendloop_worker.kinds.builds.reading import rules_for
from mendloop_worker.kinds.builds.workspace.repository import Repository
from mendloop_worker.protocols import Step


class Patches:
    """Each is parsed once in a step. A candidate that does not apply raises `Unusable`."""

    def __init__(self, step: Step, inputs: BuildInputs, repository: Repository) -> None:
        self._step, self._inputs, self._repository = step, inputs, repository
        self._parsed: dict[tuple[str, str, bool], ParsedPatch] = {}

    def whole(self, candidate: str) -> ParsedPatch:
        return self._between("", candidate, by_user=False)

    def parts_of(self, proposal: Proposal) -> list[ParsedPatch]:
        """What the user's own commands changed is judged apart from what any fixer did."""
        by_user = proposal.candidate if proposal.fixer is FixerName.COMMAND else self._users_own()
        resumed = (self._inputs.kept_patch or "") if self._step.state.resumed_at and by_user else ""
        steps = pairwise(("", resumed, by_user, proposal.candidate))
        return [
            self._between(old, new, by_user=is_users)
            for (old, new), is_users in zip(steps, (False, True, False), strict=True)
            if old != new
        ]

    def _users_own(self) -> str:
        """The patch that the user's own commands made, which counts against no limit."""
        state = self._step.state
        for attempt, blob in zip(state.record.attempts, state.proposed, strict=True):
            if attempt.fixer is FixerName.COMMAND and attempt.kept:
                return self._step.blobs.get(blob).decode()
        return ""

    def _between(self, old: str, new: str, *, by_user: bool) -> ParsedPatch:
        if (old, new, by_user) not in self._parsed:
            repository = self._repository
            rules = rules_for(self._inputs, repository, self._step.state.first)
            changes = repository.changes(repository.tree_of(old), repository.tree_of(new))
            rules = replace(rules, by_user=by_user)
            patch = ParsedPatch(changes, rules, repository, self._step.watch)
            self._parsed[old, new, by_user] = patch
        return self._parsed[old, new, by_user]
