"""Writes the user's files from a record. Only producers do this, never workers."""

import logging
import socket
from datetime import UTC, datetime
from pathlib import Path

from mendloop.kinds import kind_named
from mendloop_core.artifacts import write_artifacts
from mendloop_core.errors import BadInput
from mendloop_core.ledger import Ledger
from mendloop_core.records import RetryOutcome
from mendloop_core.settings import Settings
from mendloop_core.state import JobState
from mendloop_core.text import counted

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


def apply(ledger: Ledger, state: JobState, *, branch: bool) -> tuple[str, JobState]:
    """Returns what was done, in a line, and the job as it now stands."""
    record = state.record
    require_fix(state)
    said = kind_named(record.kind).apply(state, ledger.blobs(record.id), branch=branch)
    if branch:  # The working tree is as red as before.
        return said, state
    now = datetime.now(UTC)
    applied = ledger.change(record.id, lambda stored, _: stored.with_record(applied_at=now))
    return said, applied.state if applied else state


def require_fix(state: JobState) -> None:
    record = state.record
    if record.fix:
        return
    advice = ""
    if record.resolved_by:
        advice = f", and was answered by job {record.resolved_by}"
    elif record.held:
        advice = f". To accept the proposal that it holds: mendloop approve {record.id}"
    raise BadInput(f"job {record.id} has no fix: it is {record.status}{advice}")


def _is_local(state: JobState) -> bool:
    return state.host == socket.gethostname()
