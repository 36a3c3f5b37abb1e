"""The fixers that serve every kind of job: the user's agent, or else Claude."""

from mendloop_core.records import FixerName, Reason, RetryContext
from mendloop_core.state import Proposal
from mendloop_worker.fixers import agent, claude, model
from mendloop_worker.protocols import GiveUp, Kind
from mendloop_worker.turn import Turn


def outsider(turn: Turn) -> FixerName:
    return FixerName.AGENT if turn.state.options.agent else FixerName.MODEL


def identity(turn: Turn) -> str:
    """Differs whenever asking again could go otherwise."""
    return turn.state.options.agent or f"{turn.settings.model} {claude.has_credentials()}"


def warm_up(turn: Turn) -> None:
    if outsider(turn) is FixerName.MODEL and claude.has_credentials():
        claude.load_in_background()


def ask_outsider(turn: Turn, kind: Kind, context: RetryContext) -> Proposal:
    if command := turn.state.options.agent:
        return agent.propose(turn, kind.draft(), context, command)
    if not claude.has_credentials():
        raise GiveUp(Reason.NO_FIXER, claude.NO_CREDENTIALS)
    return model.propose(turn, kind.draft(), context)
