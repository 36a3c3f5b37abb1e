"""The client, over which the command line, the HTTP API and the MCP server are thin layers."""

import builtins
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, Self

from mendloop import delivery, intake
from mendloop.answers import Answer, start_answers
from mendloop.dispatch import Dispatch
from mendloop.kinds import display_for, kind_named
from mendloop.postponed_errors import postponed_errors
from mendloop.pruning import prune
from mendloop.waiting import Waiter
from mendloop_core.batches import Batch
from mendloop_core.errors import BadInput, MendloopError, UnknownJob
from mendloop_core.ledger import Ledger, position_of
from mendloop_core.parsing import member_of
from mendloop_core.records import JobRecord, Option, RetryOutcome, Status, Verification
from mendloop_core.settings import load_settings
from mendloop_core.state import JobState
from mendloop_core.store import open_store
from mendloop_core.values import Job

PathLike = str | os.PathLike[str]


class Client:
    """Submits jobs and reads their records. It is safe to share between threads.

    Keywords are settings, and outrank the environment and the config file. With no Redis, the jobs
    that it submits or waits for run in this process. An ID may be shortened to a unique prefix.
    """

    def __init__(self, **settings: Any) -> None:
        self._settings = load_settings(**settings)
        self._ledger = Ledger(open_store(self._settings), self._settings.blob_url)
        self._dispatch = Dispatch(self._ledger, self._settings)
        self._tried: set[str] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop what runs in this process. A later `wait` takes those jobs up again."""
        self._dispatch.close()

    def submit(self, job: Job, *, detach: bool = False) -> JobRecord:
        """Store a job and enqueue it. A detached job is not started in this process."""
        return self.submit_all([job], detach=detach)[0]

    def submit_all(
        self, jobs: Iterable[Job], *, detach: bool = False, digest: bool = False
    ) -> builtins.list[JobRecord]:
        """If the input of any job is bad, none is queued.

        With `digest`, their escalations share one notification, sent when the last job has ended.
        """
        if digest:
            jobs = (job.replace(digest=True) for job in jobs)
        settled = [intake.settled(job, self._settings) for job in jobs]
        if not detach:
            self._dispatch.warm_up({job.kind for job in settled})
        portable = bool(self._settings.redis_url)
        with intake.captured(self._ledger, settled, portable=portable) as states:
            return [state.record for state in self._dispatch.enqueue_all(states, detach=detach)]

    def get(self, job_id: str) -> JobRecord:
        return self._state(job_id).record

    def list(
        self,
        *,
        status: str | None = None,
        limit: int | None = 50,
        before: str | None = None,
        open: bool = False,
    ) -> builtins.list[JobRecord]:
        """Newest first. For the next page, give the last record's ID as `before`.

        `open` keeps only the escalations that have no answer.
        """
        wanted = member_of(Status, status, "status") if status else None
        below = position_of(self.get(before)) if before else None
        return list(islice(self._ledger.records(wanted, below, only_open=open), limit))

    def wait(self, job_id: str, timeout: float | None = None) -> JobRecord:
        """Wait for a job's end and write its files, also if that has failed before.

        It raises if they cannot be written, or if a newer job has written to its `out`.
        On `TimeoutError` the job goes on.
        """
        *_, last = self.watch([job_id], timeout)
        return last

    def watch(self, job_ids: Sequence[str], timeout: float | None = None) -> Iterator[JobRecord]:
        """As `wait`, for many jobs: yields each record as it changes, and once at its end."""
        states = [self._state(job_id) for job_id in job_ids]
        for state in states:
            self._dispatch.adopt(state)
        with postponed_errors() as errors:
            for state, done in self._waiter().changes(states, timeout, gone=errors.append):
                if done:
                    try:
                        state = delivery.deliver(self._ledger, self._settings, state)
                        delivery.require_own_file(self._ledger, state)
                    except MendloopError as error:
                        errors.append(error)
                        state = delivery.latest(self._ledger, state)
                if done or not state.record.finished:
                    yield state.record

    def save(
        self, job_id: str, *, out: PathLike | None = None, artifacts: PathLike | None = None
    ) -> None:
        """Write a job's payloads, if it succeeded, and its artifacts."""
        state = self._state(job_id)
        if out and state.record.outcome is RetryOutcome.SUCCESS:
            delivery.save_output(self._ledger, self._settings, state, Path(out).absolute())
        if artifacts:
            state = delivery.latest(self._ledger, state)
            delivery.save_artifacts(self._ledger, self._settings, state, Path(artifacts))

    def cancel(self, job_id: str) -> JobRecord:
        """Stop a job, and notify no one. A job that has ended stays as it is."""

        def cancelled(state: JobState, _: float) -> JobState | None:
            if (record := state.record).finished:
                return None
            if record.status is not Status.QUEUED and (notice := display_for(record).if_cancelled):
                state = state.with_record(warnings=(*record.warnings, notice))
            return state.ended(Status.CANCELLED, outcome=None)

        found = self.get(job_id)
        job_id = found.id
        ended = self._ledger.change(job_id, cancelled)
        if ended and ended.state.batch:
            Batch(self._ledger, ended.state).wake_sender()
            if self._settings.notify_url:  # If it was the last, there may be no worker to send.
                list(self._waiter().changes([ended.state], None))
        self._clear_workspaces()
        with suppress(UnknownJob):  # A prune may have removed it already.
            return self.get(job_id)
        return ended.state.record if ended else found

    def diff(self, job_id: str) -> str:
        """A job's fix, or the proposal that it holds for review, as a unified diff."""
        state = self._state(job_id)
        if state.held and state.record.escalation:
            return state.held.diff
        delivery.require_fix(state.record)
        return kind_named(state.record.kind).diff(state)

    def apply(self, job_id: str, *, branch: bool = False, partial: bool = False) -> str:
        """Write a proved fix into the user's files, and say what was done.

        With `partial`, an escalated job's partial fix will do.
        """
        state = self._state(job_id)
        return delivery.apply(self._ledger, self._settings, state, branch=branch, partial=partial)

    def verify(self, job_id: str) -> Verification:
        """Check a fix again from its record, in this process and with no model."""
        from mendloop_worker.runtime.verify import verify

        state = self._state(job_id)
        delivery.require_fix(state.record)
        check = verify(self._ledger, self._settings, state)
        passed = not (check.failure or check.rejected)
        return Verification(
            passed=passed,
            evidence=check.evidence if passed else None,
            failure=check.failure,
            rejected=check.rejected,
        )

    def resolve(
        self,
        job_id: str,
        option: str,
        file: PathLike | None = None,
        *,
        out: PathLike | None = None,
        detach: bool = False,
        **options: Any,
    ) -> JobRecord:
        """Answer an escalation with a linked job. `options`, such as `hint`, replace its own.

        The same answer again gives the same job while that is live, and an approval always does.
        """
        return resolve_all(self, [job_id], option, file, out=out, detach=detach, **options)[0]

    def approve(
        self, job_id: str, *, out: PathLike | None = None, detach: bool = False, **options: Any
    ) -> JobRecord:
        """Accept a held proposal: a linked job proves it again, and ends `fixed`."""
        return self.resolve(job_id, Option.APPROVE, out=out, detach=detach, **options)

    def prune(self, older_than_days: float) -> int:
        """Remove the jobs that ended that long ago, and count them."""
        if not 0 <= older_than_days < time.time():
            raise BadInput("the age in days should be a number, 0 or more, and below a billion")
        self._clear_workspaces()
        return prune(self._ledger, self._settings, older_than_days)

    def _clear_workspaces(self) -> None:
        """This host may have no worker left to do it."""
        from mendloop_worker.runtime.commit_copies import clear_commit_copies
        from mendloop_worker.runtime.folders import clear_workspaces

        if (self._settings.home / "workspaces").exists():
            clear_workspaces(self._ledger, self._settings)
        clear_commit_copies()

    def _state(self, job_id: str) -> JobState:
        return self._ledger.find(job_id).state

    def _waiter(self) -> Waiter:
        dispatch = self._dispatch
        return Waiter(
            self._ledger,
            dispatch.watcher,
            parting=dispatch.is_transient,
            adopt=dispatch.adopt,
            tried=self._tried if self._settings.notify_url else None,
        )


def resolve_all(
    client: Client,
    job_ids: Sequence[str],
    option: str,
    file: PathLike | None,
    /,
    *,
    out: PathLike | None,
    detach: bool,
    **options: Any,
) -> list[JobRecord]:
    """`Client.resolve` for several jobs, whose linked jobs can then share a digest."""
    answer = Answer(
        member_of(Option, option, "option"),
        Path(file).absolute() if file else None,
        Path(out).absolute() if out else None,
        options,
    )
    parents = [client._state(job_id) for job_id in job_ids]
    states = start_answers(client._dispatch, parents, answer, detach=detach)
    for state in states:
        if state.record.finished:  # An earlier approval, which did not know of this `out`.
            client.save(state.record.id, out=out)
    return [state.record for state in states]


def dispatch_of(client: Client) -> Dispatch:
    """What lies under a client, for mendloop's own services. It is no public API."""
    return client._dispatch
