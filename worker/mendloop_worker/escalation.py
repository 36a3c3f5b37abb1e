"""Puts an escalation together. It needs no model."""

import logging

from mendloop_core.artifacts import ROOT_CAUSE_LINES
from mendloop_core.records import Escalation, NextOption, Option
from mendloop_core.text import one_line
from mendloop_worker.history import in_a_line
from mendloop_worker.kinds import open_kind
from mendloop_worker.protocols import Diagnosis, Step

log = logging.getLogger(__name__)


def escalation_for(step: Step) -> Escalation:
    stop, record = step.state.stop, step.state.record
    assert stop
    diagnosis = Diagnosis("", (Option.ABORT,))
    try:
        if step.state.submission.inputs:
            diagnosis = open_kind(step).diagnose(stop)
    except Exception:  # Whatever is wrong with the job, a person must still hear of it.
        log.exception("no diagnosis", extra={"job": record.id})
    lines = [*stop.cause.splitlines()[:4], *diagnosis.root_cause.splitlines()]
    lines = [one_line(line, 400) for line in lines if line.strip()]
    return Escalation(
        reason=diagnosis.reason or stop.reason,
        root_cause="\n".join(lines[:ROOT_CAUSE_LINES]),
        attempted_fixes=tuple(map(in_a_line, record.attempts)),
        next_options=tuple(_offer(option, record.id) for option in diagnosis.options),
        rows=diagnosis.rows,
        culprit=diagnosis.culprit,
    )


def readdressed(escalation: Escalation, job_id: str) -> Escalation:
    """The same escalation, with commands that answer another job."""
    options = tuple(_offer(each.option, job_id) for each in escalation.next_options)
    return escalation.replace(next_options=options)


def _offer(option: Option, job_id: str) -> NextOption:
    file = " FILE" if option.takes_file else ""
    return NextOption(option=option, command=f"mendloop resolve {job_id} {option}{file}")
