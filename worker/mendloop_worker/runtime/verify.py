"""Checks a recorded fix again, here and now, with no fixer."""

from mendloop_core.errors import MendloopError
from mendloop_core.ledger import Ledger
from mendloop_core.settings import Settings
from mendloop_core.state import Check, JobState
from mendloop_worker.plugins import open_kind
from mendloop_worker.protocols import GiveUp
from mendloop_worker.runtime.step import LocalStep


def verify(ledger: Ledger, settings: Settings, state: JobState) -> Check:
    assert state.candidate is not None
    step = LocalStep(ledger, settings, state)
    try:
        return open_kind(step).verify(state.candidate)
    except GiveUp as why:
        said = step.secrets.mask(str(why))
        raise MendloopError(f"cannot check job {state.record.id} again: {said}") from None
    finally:
        step.folders.close()
