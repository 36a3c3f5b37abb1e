"""Starts jobs for a command, follows them, and turns their ends into an exit code."""

import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from mendloop.answers import require_answerable
from mendloop.cli.display import Progress, show_record, show_table
from mendloop.cli.options import Starting
from mendloop.client import Client, resolve_all
from mendloop.jobs import parse_changes, parse_job
from mendloop.kinds import display_for
from mendloop.schedule import note_run
from mendloop_core.errors import BadInput, Superseded, UnknownJob
from mendloop_core.parsing import member_of, parse
from mendloop_core.records import JobRecord, Option, Status
from mendloop_core.values import Job, JobOptions

Save = Callable[[JobRecord], bool]
"""Writes what the command itself asks of an ended job, and says if that includes its payloads."""


def from_options(**values: Any) -> Job:
    return parse_job(values, Path.cwd(), place=None)


def run_jobs(jobs: Sequence[Job], starting: Starting, names: Sequence[str] = ()) -> int:
    changes = parse_changes(starting.for_job, place=None)
    jobs = [job.replace(**changes) for job in jobs]
    if starting.key and len(jobs) > 1:
        jobs = [job.replace(key=f"{starting.key}:{number}") for number, job in enumerate(jobs, 1)]
    outs = [out for job in jobs if (out := getattr(job, "out", None))]
    if len(set(outs)) < len(outs):
        raise BadInput(f"two jobs would write {max(outs, key=outs.count)}")
    with Client() as client:
        records = client.submit_all(jobs, detach=starting.detach)
        for name, record in zip(names, records, strict=False):
            note_run(client, name, record.id)
        known = {r.id: job for r, job in zip(records, jobs, strict=True) if r.status != "queued"}

        def save(record: JobRecord) -> bool:
            """A key may name a job that another command submitted, with other files in mind."""
            if job := known.get(record.id):
                client.save(record.id, out=getattr(job, "out", None), artifacts=job.artifacts)
            return bool(getattr(job, "out", None))

        return report(client, records, starting, save)


def run_answers(
    job_ids: Sequence[str], option: str, file: Path | None, out: Path | None, starting: Starting
) -> int:
    """If one of the jobs cannot take the answer, none gets it."""
    parse(JobOptions, starting.for_job, place=None)
    with Client() as client:
        parents = {record.id: record for record in map(client.get, job_ids)}
        for parent in parents.values():
            require_answerable(parent, member_of(Option, option, "option"))
        records = resolve_all(
            client, list(parents), option, file, out=out, detach=starting.detach, **starting.for_job
        )
        # A live approval that another command started does not know of this one's file.
        known = {parent.resolved_by for parent in parents.values()}
        found = known & {record.id for record in records if not record.finished}
        saved = {record.id for record in records if record.finished}

        def save(record: JobRecord) -> bool:
            if record.id in found:
                client.save(record.id, out=out)
            return bool(out) and record.id in found | saved

        return report(client, records, starting, save)


def saving(client: Client, out: Path | None, artifacts: Path | None) -> Save:
    def save(record: JobRecord) -> bool:
        if out or artifacts:  # An old job may be pruned as soon as its own file is written.
            client.save(record.id, out=out, artifacts=artifacts)
        return bool(out)

    return save


def report(client: Client, records: Sequence[JobRecord], starting: Starting, save: Save) -> int:
    if not starting.detach:
        return follow(client, [record.id for record in records], starting, save)
    for record in records:
        line = f"{record.id} {record.status}. To see it end: mendloop wait {record.id}"
        print(record.model_dump_json() if starting.as_json else line)
    return 0


def follow(client: Client, job_ids: Sequence[str], starting: Starting, save: Save) -> int:
    ended: dict[str, JobRecord] = {}
    saved: set[str] = set()
    try:
        with Progress(len(set(job_ids))) as progress:
            for record in client.watch(job_ids):
                progress.update(record)
                if record.finished:
                    ended[record.id] = record
                    if save(record):
                        saved.add(record.id)
                        with suppress(UnknownJob):
                            ended[record.id] = client.get(record.id)
    except Superseded:
        if any(each.unwritten and each.id not in saved for each in ended.values()):
            raise
    except KeyboardInterrupt:
        left = " ".join(job_id for job_id in job_ids if job_id not in ended)
        print(f"Interrupted. To go on: mendloop wait {left}", file=sys.stderr)
        return 130
    finally:
        records = [ended[job_id] for job_id in job_ids if job_id in ended]
        if starting.as_json:
            print(*(record.model_dump_json() + "\n" for record in records), sep="", end="")
        elif len(job_ids) > 1:
            show_table(records, summary=True)
        elif records:
            show_record(client, records[0])
    codes = {exit_code(record) for record in records}
    return 1 if 1 in codes else 4 if 4 in codes and not starting.exit_zero else 0


def exit_code(record: JobRecord) -> int:
    if record.status in (Status.ESCALATED, Status.CANCELLED):
        return 1
    still_red = record.fix and not record.applied_at and display_for(record).is_red_until_applied
    return 4 if still_red or record.status is Status.FLAKY else 0
