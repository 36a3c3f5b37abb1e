"""The user's own fixer: a shell command, whose changes to a private copy are its proposal."""

from mendloop_core.git import detached_environment
from mendloop_core.process import Tail
from mendloop_core.records import FixerName, Reason, RetryContext
from mendloop_core.state import Proposal
from mendloop_core.text import one_line
from mendloop_worker.fixers.base import ExternalFixer
from mendloop_worker.fixers.presets import command_for, why_missing
from mendloop_worker.protocols import Declined, Draft, GiveUp, Kind, Step, Unusable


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
    before, output, limit = draft.candidate(), Tail(), step.state.options.fixer_timeout
    code = step.run(
        ["/bin/sh", "-c", command_for(agent, draft.path)],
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
    if code:
        raise GiveUp(Reason.ENVIRONMENT, f"The agent changed nothing and exited {code}. {said}")
    raise Declined(said or "(it changed nothing, and said nothing)")
