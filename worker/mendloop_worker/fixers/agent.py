"""The user's own fixer: a shell command, whose changes to a private copy are its proposal."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from mendloop_core.git import detached_environment
from mendloop_core.process import Tail, fatal_signal
from mendloop_core.records import FixerName, Reason, RetryContext
from mendloop_core.state import Proposal
from mendloop_core.text import one_line
from mendloop_core.values import Notice
from mendloop_worker.fixers.base import ExternalFixer
from mendloop_worker.fixers.presets import command_for, why_missing
from mendloop_worker.protocols import Declined, Draft, GiveUp, Kind, Step, Unusable


@runtime_checkable
class CheckoutDraft(Protocol):
    """A `Draft` of a checkout. It may show some of its files by a mount, in place of a copy."""

    def wrapper_for(self, agent: str) -> list[str]:
        """What comes before the agent's command, so that it sees every file. It may be empty."""

    def needs_a_copy(self, code: int | None, output: str) -> bool:
        """Whether an agent that ended so under the wrapper must run again without it.

        It may also decide that later attempts get a copy.
        """

    def copy_everything(self) -> None:
        """Start again from the candidate, in a copy that needs no wrapper."""

    def warn_if_the_checkout_changed(self) -> None:
        """An agent that left its copy alone may have worked in the user's own files."""


class AgentFixer(ExternalFixer):
    def propose(self, step: Step, kind: Kind, context: RetryContext) -> Proposal | None:
        if not (agent := step.state.options.agent):
            return None
        if why := why_missing(agent):
            raise GiveUp(Reason.ENVIRONMENT, why)
        draft, limit = kind.draft(), step.state.options.fixer_timeout
        before = draft.candidate()
        code, output = _run_where_it_works(step, draft, context, agent)
        said = one_line(" ".join(step.secrets.mask(output).strip().splitlines()[-3:]), 400)
        if name := fatal_signal(code):
            cause = f"The agent died of {name}. Its edits may be half written, and are not used."
            raise GiveUp(Reason.ENVIRONMENT, f"{cause} {said}".strip())
        if (candidate := draft.candidate()) != before:
            summary = said or "The agent's change"
            if code is None:
                summary = f"The agent's edits after {limit:g} s (--fixer-timeout). {said}".strip()
            return Proposal(
                fixer=FixerName.AGENT,
                candidate=candidate,
                summary=summary,
                warnings=() if code == 0 else (_unfinished(code),),
            )
        if isinstance(draft, CheckoutDraft):
            draft.warn_if_the_checkout_changed()
        if code is None:
            raise Unusable(f"was not finished within {limit:g} s (--fixer-timeout)")
        if code:
            raise GiveUp(Reason.ENVIRONMENT, f"The agent changed nothing and exited {code}. {said}")
        raise Declined(said or "(it changed nothing, and said nothing)")


def _unfinished(code: int | None) -> Notice:
    end = "was stopped at --fixer-timeout" if code is None else f"exited {code}"
    message = f"The agent {end}, so its edits may be incomplete. See what the change removes."
    return Notice(code="agent_unfinished", message=message)


def _run_where_it_works(
    step: Step, draft: Draft, context: RetryContext, agent: str
) -> tuple[int | None, str]:
    """Return the exit code and the output's end: from under a mount, or else from a copy."""
    if isinstance(draft, CheckoutDraft) and (wrapper := draft.wrapper_for(agent)):
        code, output = _run(step, draft, context, command_for(agent, draft.directory), wrapper)
        if not draft.needs_a_copy(code, output):
            return code, output
        draft.copy_everything()
    return _run(step, draft, context, command_for(agent, draft.path))


def _run(
    step: Step, draft: Draft, context: RetryContext, command: str, wrapper: Sequence[str] = ()
) -> tuple[int | None, str]:
    context_file, output = step.scratch / "context.json", Tail()
    context_file.write_text(context.model_dump_json(indent=2), encoding="utf-8")
    code = step.run(
        [*wrapper, "/bin/sh", "-c", command],
        cwd=draft.directory,
        env={
            **detached_environment(),
            **draft.environment,
            "PWD": str(draft.directory),
            "MENDLOOP_CONTEXT": str(context_file),
        },
        timeout=step.state.options.fixer_timeout,
        sink=output,
        stdin=draft.prompt(context, FixerName.AGENT).encode(errors="replace"),
    )
    return code, output.text
