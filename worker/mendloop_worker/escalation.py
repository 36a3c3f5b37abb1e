"""Puts an escalation together. It needs no model."""

import logging

from mendloop_core.artifacts import ROOT_CAUSE_LINES
from mendloop_core.errors import BlobsMisconfigured, BlobsUnavailable, PluginFailed, ProcessKilled
from mendloop_core.records import Escalation, NextOption, Option, Reason, RetryOutcome, Status
from mendloop_core.state import HeldProposal, JobState, Stop
from mendloop_core.text import one_line
from mendloop_worker.history import in_a_line
from mendloop_worker.plugins import open_kind
from mendloop_worker.policy import OUTSIDE_THE_JOB
from mendloop_worker.protocols import Diagnosis, GiveUp, Step
from mendloop_worker.review import in_lines

log = logging.getLogger(__name__)


def escalated(step: Step) -> JobState:
    """The job at its end, with the packet and any proposal that a person can approve."""
    state, stop = step.state, step.state.stop
    assert stop
    diagnosis = _diagnosis(step, stop)
    state = state.with_record(
        warnings=tuple(dict.fromkeys((*state.record.warnings, *diagnosis.warnings)))
    )
    reason, options = diagnosis.reason or stop.reason, diagnosis.options
    lines = [*stop.cause.splitlines()[:4], *diagnosis.root_cause.splitlines()]
    if state.held:
        reason, lines = Reason.NEEDS_REVIEW, _why_held(state.held, stop)
    elif state.approved and reason in OUTSIDE_THE_JOB:  # It can be approved once that is mended.
        state = state.replace(held=state.approved)
    if state.held:
        options = (Option.APPROVE, *options)
        state = state.with_record(held=state.held.fix, concerns=state.held.concerns)
    lines = [one_line(line, 400) for line in lines if line.strip()]
    escalation = Escalation(
        reason=reason,
        root_cause="\n".join(lines[:ROOT_CAUSE_LINES]),
        attempted_fixes=tuple(map(in_a_line, state.record.attempts)),
        next_options=tuple(_offer(option, state.record.id) for option in options),
        rows=diagnosis.rows,
        culprit=diagnosis.culprit,
    )
    return state.ended(Status.ESCALATED, outcome=RetryOutcome.ESCALATE, escalation=escalation)


def readdressed(escalation: Escalation, job_id: str) -> Escalation:
    """The same escalation, with commands that answer another job."""
    options = tuple(_offer(each.option, job_id) for each in escalation.next_options)
    return escalation.replace(next_options=options)


def _diagnosis(step: Step, stop: Stop) -> Diagnosis:
    try:
        if step.state.submission.inputs:
            return open_kind(step).diagnose(stop)
    except (PluginFailed, BlobsUnavailable, BlobsMisconfigured, GiveUp, ProcessKilled):
        # The cause names it, and another worker or a later hour may do better.
        return Diagnosis("", (Option.RETRY, Option.ABORT))
    except Exception:  # Whatever is wrong with the job, a person must still hear of it.
        log.exception("no diagnosis", extra={"job": step.state.record.id})
    return Diagnosis("", (Option.ABORT,))


def _why_held(held: HeldProposal, stop: Stop) -> list[str]:
    head = "A proposal passes the check, but only a person can say that it is right."
    ending = []
    if stop.cause and stop.reason is not Reason.NO_FIXER:
        ending = [f"The search for a clean fix ended: {stop.cause.splitlines()[0]}"]
    return [head, *in_lines(held.concerns, ROOT_CAUSE_LINES - 1 - len(ending)), *ending]


def _offer(option: Option, job_id: str) -> NextOption:
    if option is Option.APPROVE:
        return NextOption(option=option, command=f"mendloop approve {job_id}")
    file = " FILE" if option.takes_file else ""
    return NextOption(option=option, command=f"mendloop resolve {job_id} {option}{file}")
