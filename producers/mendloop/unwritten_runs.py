"""Escalates for a scheduled run whose files are not written: nobody reads a success's record."""

from mendloop.delivery import owes_a_fix
from mendloop.describe import is_undelivered
from mendloop.dispatch import Dispatch
from mendloop.intake import job_id_for, only_escalating
from mendloop_core.ledger import position_of
from mendloop_core.state import JobState


def is_left_to_another_host(state: JobState) -> bool:
    record = state.record
    is_superseded = record.delivery and record.delivery.superseded_by
    is_wanted = (is_undelivered(record) and not is_superseded) or owes_a_fix(state)
    return is_wanted and not state.is_local


def tell_of_a_failed_write(dispatch: Dispatch, state: JobState, error: Exception) -> None:
    remedy = f"Once that is mended, on {state.host}: mendloop wait {state.record.id}"
    _escalate(dispatch, state, _key("unwritten", state), f"a write failed: {error}\n{remedy}")


def tell_of_an_absent_host(dispatch: Dispatch, state: JobState) -> None:
    """Unless that host has told of a failed write. It still will, if it comes back to one."""
    if dispatch.ledger.store.read(job_id_for(_key("unwritten", state))):
        return
    record = state.record
    command = f"show {record.id} --out FILE" if record.unwritten else f"show {record.id}"
    problem = (
        f"{state.host}, which started it, has not written its files.\n"
        f"A worker there will. If that host is gone: mendloop {command}"
    )
    _escalate(dispatch, state, _key("absent", state), problem)


def _key(what: str, state: JobState) -> str:
    return f"{what}:{position_of(state.record)}"


def _escalate(dispatch: Dispatch, state: JobState, key: str, problem: str) -> None:
    record, options = state.record, state.options.replace(key=key)
    cause = f"The scheduled job {record.id} is {record.status}, but {problem}"
    title = f"the files of {record.title}"
    dispatch.enqueue(only_escalating(record.kind, options, title, cause), detach=True)
