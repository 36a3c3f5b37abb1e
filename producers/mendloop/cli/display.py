"""What a person sees. Users' text is never read as markup, and cannot redraw the terminal."""

import sys
from collections import Counter
from collections.abc import Sequence
from functools import reduce
from typing import TYPE_CHECKING, Self

from mendloop.client import Client, dispatch_of
from mendloop.delivery import artifacts_folder
from mendloop.describe import STATUS_COLOURS, attempt_line, evidence_lines, is_unapplied
from mendloop.kinds import display_for, files_of
from mendloop_core.artifacts import ROOT_CAUSE_LINES, bad_rows_path, packet
from mendloop_core.errors import UnknownJob
from mendloop_core.records import JobRecord, Option, Reason, Status, Usage
from mendloop_core.text import counted, one_line, printable

if TYPE_CHECKING:
    import rich.progress

_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}
_OF_CONCERNS = (Reason.NEEDS_REVIEW, Reason.REFUSED, Reason.CHECK_FAILED)
_FEW = ROOT_CAUSE_LINES - 2
"""A packet has room for this many concerns."""


class Progress:
    """On standard error: a live line or bar on a terminal, and otherwise plain lines."""

    def __init__(self, jobs: int) -> None:
        self._jobs, self._ended = jobs, 0
        self._told: set[str] = set()
        self._live: rich.progress.Progress | None = None

    def __enter__(self) -> Self:
        if sys.stderr.isatty():
            from rich import progress
            from rich.console import Console

            bar = [progress.BarColumn(), progress.MofNCompleteColumn()] if self._jobs > 1 else []
            self._live = progress.Progress(
                progress.SpinnerColumn(),
                *bar,
                progress.TimeElapsedColumn(),
                progress.TextColumn("{task.description}", markup=False),
                console=Console(stderr=True),
                transient=True,
                redirect_stdout=False,
            )
            self._task = self._live.add_task("queued", total=self._jobs)
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._live.stop()

    def update(self, record: JobRecord) -> None:
        self._ended += record.finished
        doing = one_line(f"{record.id} {record.activity or record.status}")
        if self._jobs == 1 and (block := display_for(record).feedback(record)):
            self._tell(block)
        if self._live:
            self._live.update(self._task, description=doing, completed=self._ended)
        elif self._jobs == 1 and not record.finished:
            self._tell(doing)
        elif self._jobs > 1 and record.finished:
            self._tell(f"[{self._ended}/{self._jobs}] {doing}: {record.title}")

    def _tell(self, text: str) -> None:
        if text not in self._told:
            self._told.add(text)
            print(printable(text), file=sys.stderr)


def show_record(client: Client, record: JobRecord) -> None:
    if record.escalation:
        _say(packet(record, record.escalation))
    else:
        _say(f"{record.status}: {record.title} (job {record.id})", STATUS_COLOURS[record.status])
        for line in [*map(attempt_line, record.attempts), *evidence_lines(record)]:
            _say(f"  {line}")
    if cost := record.usage.describe_cost():
        _say(f"The model cost {cost}." if record.escalation else f"  the model cost {cost}")
    if record.fix or record.held:
        _show_diff(client, record)
    is_in_the_packet = record.escalation and record.escalation.reason in _OF_CONCERNS
    graver = [each for each in record.concerns if record.held or each.severity != "warn"]
    for concern in () if is_in_the_packet and len(record.concerns) <= _FEW else graver:
        _say(f"{concern.severity} ({concern.code}): it {concern.describe()}", "yellow")
    show_warnings(record)
    if record.is_open:
        _show_bad_rows(client, record)
    _show_delivery(record)
    _show_related_jobs(record)
    if told := record.notification:
        _say(f"Notification: {told.status}{f' ({told.error})' if told.error else ''}")
    if record.fix and not record.applied_at:
        when = ", once the cause of `not_applied` is gone" if is_unapplied(record) else ""
        _say(f"To accept it{when}: mendloop apply {record.id}", "bold")


def _show_related_jobs(record: JobRecord) -> None:
    if record.resolved_by:
        _say(f"Answered by job {record.resolved_by}.")
    if record.duplicate_of:
        _say(f"This repeats job {record.duplicate_of}, so nothing was tried. --fresh tries again.")
    is_approval = record.answer and record.answer.option is Option.APPROVE
    if is_approval and record.status is Status.CANCELLED:
        _say("A proposal is approved only once. For a new one, submit the job again with --fresh.")


def _show_diff(client: Client, record: JobRecord) -> None:
    try:
        diff = client.diff(record.id)
    except UnknownJob:
        _say("The job has just been pruned, with its diff.", "yellow")
        return
    _say("The held proposal:" if record.held else "")
    for line in diff.removesuffix("\n").split("\n"):
        _say(line.removesuffix("\r"), _DIFF_COLOURS.get(line[:1]))
    _say("")


def _show_bad_rows(client: Client, record: JobRecord) -> None:
    dispatch = dispatch_of(client)
    found = dispatch.ledger.read(record.id)
    if not (found and "bad-rows" in files_of(found.state)):
        return
    path = bad_rows_path(record.id, artifacts_folder(dispatch.settings, found.state))
    where = path if path.exists() else f"mendloop show {record.id} --artifacts DIR"
    _say(f"All bad rows, as a FILE to correct for correct_source: {where}")


def _show_delivery(record: JobRecord) -> None:
    if not (delivery := record.unwritten):
        return
    why = delivery.error or "nobody has waited for the job on the host where it was submitted"
    _say(f"{delivery.path} is not written: {why}", "red")
    again = f"show {record.id} --out FILE" if delivery.superseded_by else f"wait {record.id}"
    _say(f"To write the payloads: mendloop {again}", "bold")


def show_warnings(record: JobRecord) -> None:
    for warning in record.warnings:
        _say(f"warning ({warning.code}): {warning.message}", "yellow")


def show_table(records: Sequence[JobRecord], *, summary: bool = False) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(
        "ID", "Status", "Job", "Attempts" if summary else "Created", box=None, pad_edge=False
    )
    for column in table.columns:
        column.no_wrap = column.header != "Job"
    for record in records:
        reason = f" ({record.escalation.reason})" if record.escalation else ""
        answered = ", answered" if record.resolved_by else ""
        status = Text(f"{record.status}{reason}{answered}", STATUS_COLOURS[record.status])
        if delivery := record.unwritten:
            status.append(f", delivery {delivery.status}", "red")
        if is_unapplied(record):
            status.append(", not applied", "red")
        if record.is_open and record.notification and record.notification.error:
            status.append(", not notified", "red")
        table.add_row(
            record.id,
            status,
            Text(one_line(record.title, 100)),
            str(len(record.attempts)) if summary else f"{record.created_at.astimezone():%F %H:%M}",
        )
    Console(width=None if sys.stdout.isatty() else 200).print(table)
    if summary:
        counts = Counter(record.status for record in records)
        parts = [f"{count} {status}" for status, count in counts.most_common()]
        warned = sum(bool(record.warnings) for record in records)
        note = f"; {warned} with warnings" if warned else ""
        _say(f"{counted(len(records), 'job')}: {', '.join(parts)}{note}.")
        if cost := reduce(Usage.plus, (each.usage for each in records), Usage()).describe_cost():
            _say(f"The model cost {cost}.")
        _say(
            "`mendloop show ID` has a job's diff or packet, and `mendloop apply ID` accepts a fix."
        )


def _say(text: str, style: str | None = None) -> None:
    text = printable(text)
    if style and sys.stdout.isatty():
        from rich.console import Console

        Console().out(text, style=style, highlight=False)
    else:
        print(text)
