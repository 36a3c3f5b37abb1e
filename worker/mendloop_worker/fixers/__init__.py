"""The fixers that serve every kind of job: the user's agent, or else Claude."""

from mendloop_core.records import FixerName, Reason, RetryContext
from mendloop_core.state import Proposal
from mendloop_worker.fixers import agent, claude, model
from mendloop_worker.protocols import GiveUp, Kind
from mendloop_worker.runtime.step import LeasedStep


def external_fixer(step: LeasedStep) -> FixerName:
    return FixerName.AGENT if step.state.options.agent else FixerName.MODEL


def identity(step: LeasedStep) -> str:
    """Differs whenever asking again could go otherwise."""
    return step.state.options.agent or f"{step.settings.model} {claude.has_credentials()}"


def warm_up(step: LeasedStep) -> None:
    if external_fixer(step) is FixerName.MODEL and claude.has_credentials():
        claude.load_in_background()


def ask_external(step: LeasedStep, kind: Kind, context: RetryContext) -> Proposal:
    if command := step.state.options.agent:
        return agent.propose(step, kind.draft(), context, command)
    if not claude.has_credentials():
        raise GiveUp(Reason.NO_FIXER, claude.NO_CREDENTIALS)
    return model.propose(step, kind.draft(), context)
