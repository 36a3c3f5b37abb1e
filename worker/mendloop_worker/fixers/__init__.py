"""The fixers that serve every kind of job: those of plugins, then the user's agent or Claude."""

from collections.abc import Callable

from mendloop_core.errors import ProcessKilled, StoreUnavailable
from mendloop_core.plugins import Group
from mendloop_core.records import FixerName, RetryContext
from mendloop_core.state import Proposal
from mendloop_worker.fixers import claude
from mendloop_worker.fixers.base import ExternalFixer, Fixer
from mendloop_worker.plugins import usable, warn_of_plugin
from mendloop_worker.protocols import GiveUp, Kind, Unusable
from mendloop_worker.runtime.step import LeasedStep


def paid_fixer(step: LeasedStep) -> FixerName:
    return FixerName.AGENT if step.state.options.agent else FixerName.MODEL


def is_available(step: LeasedStep) -> bool:
    return bool(step.state.options.agent) or _has_a_model(step)


def identity(step: LeasedStep) -> str:
    """Differs whenever asking again could go otherwise."""
    return step.state.options.agent or f"{step.settings.model} {_has_a_model(step)}"


def warm_up(step: LeasedStep) -> None:
    if paid_fixer(step) is FixerName.MODEL and _has_a_model(step):
        claude.load_in_background()


def ask_external(
    step: LeasedStep, kind: Kind, context: RetryContext, is_new: Callable[[Proposal], bool]
) -> Proposal:
    """A plugin that has nothing new costs no attempt. What was paid for always counts."""
    installed = usable(step, Group.FIXERS, ExternalFixer)
    plugins = {name: fixer for name, fixer in installed.items() if isinstance(fixer, Fixer)}
    for name, plugin in plugins.items():
        try:
            proposal = plugin.propose(step, kind, context)
        except (GiveUp, Unusable, StoreUnavailable, ProcessKilled):
            raise
        except (Exception, SystemExit) as error:
            warn_of_plugin(step, f'the fixer "{name}" failed: {error!r}')
            continue
        if proposal and is_new(proposal):
            return proposal.replace(summary=f"{name}: {proposal.summary}")
    for name, fixer in installed.items():
        if name not in plugins and (proposal := fixer.propose(step, kind, context)):
            return proposal
    raise claude.no_fixer(step.settings.provider)


def _has_a_model(step: LeasedStep) -> bool:
    return claude.has_credentials(step.settings.provider)
