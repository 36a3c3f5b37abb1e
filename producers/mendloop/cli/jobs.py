"""The commands that act on jobs which exist."""

import sys
from typing import Annotated, Literal

from typer import Argument, Option, Typer

from mendloop.cli.options import Artifacts, AsJson, ExitZero, JobId, Out, Starting
from mendloop_core.errors import BadInput, MendloopError
from mendloop_core.text import counted, one_line

app = Typer()


@app.command("list")
def list_jobs(
    status: Annotated[str | None, Option(help="Only jobs with this status.")] = None,
    only_open: Annotated[bool, Option("--open", help="Only unanswered escalations.")] = False,
    limit: Annotated[int, Option(min=0, metavar="N", help="0 lists all.")] = 100,
    as_json: AsJson = False,
) -> None:
    """List jobs, newest first."""
    from mendloop.cli.display import show_table
    from mendloop.client import Client, dispatch_of
    from mendloop.describe import BULKY
    from mendloop.overlooked import reminders

    client = Client()
    records = client.list(status=status, limit=limit + 1 if limit else None, open=only_open)
    shown = records[: limit or None]
    if as_json:
        print(*(record.model_dump_json(exclude=BULKY) + "\n" for record in shown), sep="", end="")
    elif shown:
        show_table(shown)
    else:
        print("No escalation waits for an answer." if only_open else "No jobs.")
    if len(records) > len(shown):
        print(f"These are the newest {limit}. --limit 0 lists all.", file=sys.stderr)
    for line in reminders(dispatch_of(client).ledger) if only_open else ():
        print(line, file=sys.stderr)


@app.command()
def show(
    job_id: JobId,
    as_json: AsJson = False,
    out: Out = None,
    artifacts: Artifacts = None,
    form: Annotated[
        Literal["text", "markdown", "json"] | None,
        Option("--format", help="Default text. markdown is fit for a pull request."),
    ] = None,
) -> None:
    """Show a job: its fix and evidence, or its packet."""
    from mendloop.cli.display import show_record
    from mendloop.client import Client
    from mendloop.markdown import as_markdown

    if as_json and form not in (None, "json"):
        raise BadInput(f"show takes either --json or --format {form}")
    client = Client()
    record = client.get(job_id)
    client.save(record.id, out=out, artifacts=artifacts)
    if as_json or form == "json":
        print(record.model_dump_json())
    elif form == "markdown":
        diff = client.diff(record.id) if record.fix or record.held else ""
        print(as_markdown(record, diff), end="")
    else:
        show_record(client, record)
    if out and record.outcome != "success":
        print(f"{out} was not written: the job is {record.status}.", file=sys.stderr)


@app.command()
def wait(
    job_ids: Annotated[list[str], Argument(metavar="ID...")],
    as_json: AsJson = False,
    out: Out = None,
    artifacts: Artifacts = None,
    exit_zero: ExitZero = False,
) -> int:
    """Wait for jobs to end. With no Redis, this runs them."""
    from mendloop.cli.running import follow, saving
    from mendloop.client import Client

    if out and len(job_ids) > 1:
        raise BadInput("--out takes one job")
    with Client() as client:
        whole_ids = [client.get(job_id).id for job_id in job_ids]
        starting = Starting(as_json=as_json, exit_zero=exit_zero)
        return follow(client, whole_ids, starting, saving(client, out, artifacts))


@app.command()
def cancel(job_id: JobId, as_json: AsJson = False) -> None:
    """Stop a job. Nobody is notified."""
    from mendloop.cli.display import show_warnings
    from mendloop.client import Client

    record = Client().cancel(job_id)
    print(record.model_dump_json() if as_json else f"Job {record.id} is {record.status}.")
    if record.status == "cancelled" and not as_json:
        show_warnings(record)


@app.command()
def apply(
    job_ids: Annotated[list[str], Argument(metavar="ID...")],
    branch: Annotated[bool, Option("--branch", help="Make a branch, and touch no file.")] = False,
    partial: Annotated[bool, Option("--partial", help="Take a partial fix too.")] = False,
) -> None:
    """Accept proved fixes, in the order given."""
    from mendloop.cli.display import show_warnings
    from mendloop.client import Client
    from mendloop.delivery import require_fix

    client = Client()
    records = [client.get(job_id) for job_id in job_ids]
    for record in records:  # So that a wrong ID leaves every file as it is.
        require_fix(record, partial=partial)
    for number, record in enumerate(records):
        show_warnings(
            record.replace(warnings=record.partial.warnings) if record.partial else record
        )
        try:
            print(one_line(client.apply(record.id, branch=branch, partial=partial), 1_000))
        except MendloopError:
            if len(records) > 1:
                left = " ".join(each.id for each in records[number:])
                print(f"Stopped at {record.id}. Still to apply: {left}", file=sys.stderr)
            raise


@app.command()
def verify(job_id: JobId, as_json: AsJson = False) -> int:
    """Check a fix again from its record, with no model."""
    from mendloop.client import Client

    result = Client().verify(job_id)
    if as_json:
        print(result.model_dump_json())
    elif result.passed:
        print("The fix passes the check again.")
    else:
        print(one_line(f"The fix no longer passes. {result.rejected or ''}", 600))
        for finding in result.failure.findings[:10] if result.failure else ():
            print(f"  {one_line(f'{finding.id}: {finding.message}')}")
    return 0 if result.passed else 1


@app.command()
def prune(older_than: Annotated[float, Option(metavar="DAYS", min=0)]) -> None:
    """Remove jobs that ended long ago, with their data and artifacts."""
    from mendloop.client import Client

    print(f"Removed {counted(Client().prune(older_than), 'job')}.")
