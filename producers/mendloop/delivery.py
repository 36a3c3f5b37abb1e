"""Writes the user's files from a record. Only producers do this, never workers."""

import logging
import socket
from datetime import UTC, datetime
from pathlib import Path

from mendloop.kinds import kind_named
from mendloop_core.artifacts import write_artifacts
from mendloop_core.errors import BadInput
from mendloop_core.ledger import Ledger
from mendloop_core.records import JobRecord, RetryOutcome
from mendloop_core.settings import Settings
from mendloop_core.state import JobState
from mendloop_core.text import counted, some

log = logging.getLogger("mendloop")


def deliver(ledger: Ledger, settings: Settings, state: JobState) -> JobState:
    """Write what the submission asked for: once, and only on the host where it was made."""
    wished, record = state.submission, state.record
    try:
        if _is_local(state) and not state.delivered and record.outcome is RetryOutcome.SUCCESS:
            if wished.out:
                write_output(ledger, state, wished.out)
            if wished.auto_apply and record.fix and not record.applied_at:
                said, state = apply(ledger, state, branch=False)
                log.info("%s", said)
            if wished.out or wished.auto_apply:
                ledger.change(record.id, lambda stored, _: stored.replace(delivered=True))
    finally:
        write_artifacts(state.record, artifacts_folder(settings, state))
    return state


def artifacts_folder(settings: Settings, state: JobState) -> Path:
    return (_is_local(state) and state.options.artifacts) or settings.folder("artifacts")


def write_output(ledger: Ledger, state: JobState, out: Path) -> None:
    record = state.record
    written = kind_named(record.kind).write_output(state, ledger.blobs(record.id), out)
    for path, rows in written.items():
        log.info("Wrote %s to %s", counted(rows, "row"), path)


def apply(
    ledger: Ledger, state: JobState, *, branch: bool, partial: bool = False
) -> tuple[str, JobState]:
    """Returns what was done, in a line, and the job as it now stands."""
    record = state.record
    require_fix(record, partial=partial)
    chosen = state.replace(candidate=record.partial.patch) if record.partial else state
    said = kind_named(record.kind).apply(chosen, ledger.blobs(record.id), branch=branch)
    if record.partial:
        said = f"{said.rstrip('.')}. Still failing: {some(record.partial.still_failing, 3)}"
    if branch:  # The working tree is as red as before.
        return said, state
    now = datetime.now(UTC)
    applied = ledger.change(record.id, lambda stored, _: stored.with_record(applied_at=now))
    return said, applied.state if applied else state


def require_fix(record: JobRecord, *, partial: bool = False) -> None:
    if record.fix or (partial and record.partial):
        return
    advice = ""
    if record.resolved_by:
        advice = f", and was answered by job {record.resolved_by}"
    elif record.held:
        advice = f". To accept the proposal that it holds: mendloop approve {record.id}"
    elif record.partial:
        advice = f". To take the part that it proved: mendloop apply {record.id} --partial"
    what = "fix, whole or partial" if partial else "fix"
    raise BadInput(f"job {record.id} has no {what}: it is {record.status}{advice}")


def _is_local(state: JobState) -> bool:
    return state.host == socket.gethostname()
