"""The command that shows what a job's check printed."""

import sys
import time
from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

from mendloop.cli.options import JobId
from mendloop_core.errors import StoreUnavailable
from mendloop_core.text import one_line, printable

if TYPE_CHECKING:
    from mendloop_core.job_log import LogCursor
    from mendloop_core.ledger import Ledger
    from mendloop_core.state import JobState

app = Typer()

_POLL_SECONDS = 0.25
_UNSERVED_SECONDS = 3


@app.command()
def logs(
    job_id: JobId,
    follow: Annotated[bool, Option("--follow", "-f", help="Go on until the job ends.")] = False,
) -> None:
    """Show what a job's check printed, also while it runs."""
    from mendloop.client import Client, dispatch_of
    from mendloop_core.job_log import LogCursor

    dispatch = dispatch_of(Client())
    state = dispatch.ledger.find(job_id).state
    cursor = LogCursor(dispatch.ledger.store, state.record.id)
    _show_news(cursor)
    if follow and not state.record.finished:
        state = _follow(dispatch.ledger, state, cursor, embedded=not dispatch.settings.redis_url)
    if not cursor.has_read:
        _show_what_the_record_has(state)


def _show_news(cursor: "LogCursor") -> None:
    for text in cursor.read():
        print(text, end="", flush=True)


def _follow(
    ledger: "Ledger", state: "JobState", cursor: "LogCursor", *, embedded: bool
) -> "JobState":
    """The job is read before its log, so that nothing is missed at its end."""
    from mendloop.lookout import Lookout

    lookout = Lookout(ledger, embedded=embedded)
    job_id, last_served, has_warned = state.record.id, time.time(), False
    while True:
        time.sleep(_POLL_SECONDS)
        for state in lookout.read([job_id]):  # It finds nothing while Redis is down.
            try:
                _show_news(cursor)
            except StoreUnavailable:
                if embedded:
                    raise
                continue
            if state.record.finished:
                return state
            if (state.due or 0) > time.time() if state.lease else state.not_before > time.time():
                last_served = time.time()
            elif embedded and not has_warned and time.time() - last_served > _UNSERVED_SECONDS:
                _note(f"Nothing is running job {job_id} now. `mendloop wait {job_id}` does.")
                has_warned = True


def _show_what_the_record_has(state: "JobState") -> None:
    record, check = state.record, state.latest or state.first
    findings = record.failure.findings if record.failure else ()
    found = "\n".join(one_line(f"{each.id}: {each.message}", 1_000) for each in findings)
    said = f"Job {record.id} is {record.status}, and has no stored output"
    if check and check.logs:
        _note(f"{said}. This is what its record has of the latest check:")
        print(printable(check.logs).rstrip("\n"))
    elif found:
        _note(f"{said}. These are its findings:")
        print(found)
    else:
        _note(f"{said}." if record.finished else f"{said} yet.")


def _note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
