"""The user's own fixer: a shell command, whose changes to a private copy are its proposal."""

from typing import Protocol, runtime_checkable

from mendloop_core.git import detached_environment
from mendloop_core.process import Tail
from mendloop_core.records import FixerName, Reason, RetryContext
from mendloop_core.state import Proposal
from mendloop_core.text import one_line
from mendloop_worker.fixers.base import ExternalFixer
from mendloop_worker.fixers.presets import command_for, why_missing
from mendloop_worker.protocols import Declined, Draft, GiveUp, Kind, Step, Unusable


@runtime_checkable
class MountedDraft(Protocol):
    """A `Draft` that may show some of its files by a mount, in place of a copy."""

    def wrapper_for(self, agent: str) -> list[str]:
        """What comes before the agent's command, so that it sees every file. It may be empty."""

    def copy_everything(self) -> None:
        """Start again from the candidate, in a copy that needs no wrapper."""


class AgentFixer(ExternalFixer):
    def propose(self, step: Step, kind: Kind, context: RetryContext) -> Proposal | None:
        if not (agent := step.state.options.agent):
            return None
        if why := why_missing(agent):
            raise GiveUp(Reason.ENVIRONMENT, why)
        return _run(step, kind.draft(), context, agent)


def _run(step: Step, draft: Draft, context: RetryContext, agent: str) -> Proposal:
    context_file = step.scratch / "context.json"
    context_file.write_text(context.model_dump_json(indent=2), encoding="utf-8")
    wrapper = draft.wrapper_for(agent) if isinstance(draft, MountedDraft) else []
    before, output, limit = draft.candidate(), Tail(), step.state.options.fixer_timeout
    code = step.run(
        [*wrapper, "/bin/sh", "-c", command_for(agent, draft.directory if wrapper else draft.path)],
        cwd=draft.directory,
        env={
            **detached_environment(),
            **draft.environment,
            "PWD": str(draft.directory),
            "MENDLOOP_CONTEXT": str(context_file),
        },
        timeout=limit,
        sink=output,
        stdin=draft.prompt(context, FixerName.AGENT).encode(errors="replace"),
    )
    last_lines = step.secrets.mask(output.text).strip().splitlines()[-3:]
    said = one_line(" ".join(last_lines), 400)
    candidate = draft.candidate()
    if code is None and candidate == before:
        raise Unusable(f"was not finished within {limit:g} s (--fixer-timeout)")
    if candidate != before:
        summary = said or "The agent's change"
        if code is None:
            summary = f"The agent's edits after {limit:g} s (--fixer-timeout). {said}".strip()
        return Proposal(fixer=FixerName.AGENT, candidate=candidate, summary=summary)
    if code and wrapper and isinstance(draft, MountedDraft):
        draft.copy_everything()  # It may be unable to start under the wrapper, as a snap is.
        return _run(step, draft, context, agent)
    if code:
        raise GiveUp(Reason.ENVIRONMENT, f"The agent changed nothing and exited {code}. {said}")
    raise Declined(said or "(it changed nothing, and said nothing)")
