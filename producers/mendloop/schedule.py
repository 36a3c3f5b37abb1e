"""Fires the config file's schedules. Every worker does so, and a due time's key makes one job."""

import logging
import threading
import time
from collections.abc import Mapping

from mendloop import intake
from mendloop.client import Client, dispatch_of
from mendloop.config import NamedJob, Schedule, doubts_about
from mendloop.named_runs import Runs
from mendloop.timekeeper import Timekeeper
from mendloop_core.errors import BadInput, StoreFull, StoreUnavailable
from mendloop_core.ledger import position_of
from mendloop_core.presence import served_queues
from mendloop_core.records import JobRecord
from mendloop_core.state import JobState
from mendloop_core.values import Job

log = logging.getLogger("mendloop")

_KEY_START = "schedule:"
_FIRED = "schedules"
_REWOUND = "schedules:rewound"
"""For each schedule, the due time from which the clock was last corrected backwards."""
_HUNG_SECONDS = 600
_SMALL_STEP_SECONDS = 300
"""A step back of up to this is waited out. Another worker's later reading looks like one, too."""
_CORRECTION_SECONDS = 3 * 3_600
"""After a longer step back, as in cron, what fired under the wrong time does not count."""


class Scheduler:
    def __init__(self, client: Client, jobs: Mapping[str, NamedJob]) -> None:
        self._client, self._jobs = client, jobs
        self._dispatch = dispatch_of(client)
        self._store = self._dispatch.ledger.store
        self._hung_seconds = max(_HUNG_SECONDS, self._dispatch.settings.blob_patience_seconds)
        self._stopped = threading.Event()
        self._last_seen: dict[tuple[str, str], str] = {}
        """By name and timing. A worker with another timing for that name writes over the note."""
        self._failing_since: dict[str, float] = {}
        self._reading: dict[str, Job] = {}
        """The run of each schedule whose inputs are being read."""
        self._skipped_for: dict[str, JobRecord] = {}
        self._runs: dict[str, Runs] = {}

    def start(self) -> None:
        schedules = {name: named.schedule for name, named in self._jobs.items() if named.schedule}

        def tick(name: str, now: float) -> None:
            self.tick(name, self._jobs[name].job, schedules[name], now)

        for doubt in doubts_about(self._jobs):
            log.warning("%s", doubt)
        if schedules:
            run = Timekeeper(self._store, schedules, tick, self._hung_seconds).run
            threading.Thread(target=run, args=[self._stopped], daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def tick(self, name: str, job: Job, schedule: Schedule, now: float) -> None:
        began = time.monotonic()
        try:
            self._runs_of(name).follow(now)
        finally:  # After a write that took long, `now` would seem to be a clock that was set back.
            self._fire_if_due(name, job, schedule, now + time.monotonic() - began)
            self._failing_since.pop(name, None)
            self._tell_of_a_stranded_run(name, job)

    def _runs_of(self, name: str) -> Runs:
        return self._runs.setdefault(name, Runs(self._dispatch, name))

    def _fire_if_due(self, name: str, job: Job, schedule: Schedule, now: float) -> None:
        """However many due times have passed, only the latest fires."""
        timing, due = f"{schedule.cron} {schedule.zone.key}", schedule.last_due(now)
        noted = self._store.note(_FIRED, name)
        known, _, fired = (noted or "").rpartition(" @")
        if known != timing:
            fired = self._last_seen.get((name, timing), "")
        if fired:  # A new or a changed schedule has missed nothing.
            self._last_seen[name, timing] = fired
            step_back = float(fired) - now
            if due <= float(fired) and step_back <= _SMALL_STEP_SECONDS:
                return
            if step_back > _CORRECTION_SECONDS:
                log.warning("schedule %s: the clock has gone back by %.0f s", name, step_back)
                self._store.set_note(_REWOUND, name, fired)
            elif due > float(fired):
                if known and known != timing:
                    log.warning('schedule %s: another worker has had it as "%s"', name, known)
                self._fire_unless_running(name, job.replace(key=self._key(name, due)))
        self._store.swap_note(_FIRED, name, noted, f"{timing} @{due}")
        self._last_seen[name, timing] = str(due)

    def _key(self, name: str, due: float) -> str:
        rewound = float(self._store.note(_REWOUND, name) or 0)
        key = f"{_KEY_START}{name}:{due:.0f}"
        return f"{key}:after:{rewound:.0f}" if due <= rewound else key

    def _fire_unless_running(self, name: str, job: Job) -> None:
        if not (live := self._runs_of(name).live()):
            self._fire_after_any_hung(name, job)
        elif not self._store.read(intake.job_id_for(job.key)):  # Else another has fired it.
            said = "schedule %s is skipped, since its last run is still %s, in the queue %s"
            log.warning(said, name, live.status, live.queue, extra={"job": live.id})
            self._skipped_for[name] = live

    def _tell_of_a_stranded_run(self, name: str, job: Job) -> None:
        """A run that no worker takes stops its schedule for good. Each such run tells once."""
        live = self._skipped_for.get(name)
        if not live or live.id not in self._runs_of(name).stranded:
            return
        if served := served_queues(self._store):
            cause = (
                f"Its schedule is skipped, since job {live.id} waits in the queue {live.queue}, "
                f"which no worker serves.\nStart a worker for it, or: mendloop cancel {live.id}"
            )
            queue = job.queue if job.queue in served else min(served)
            self._tell(name, job.replace(key=f"stranded:{position_of(live)}", queue=queue), cause)
            del self._skipped_for[name]

    def _fire_after_any_hung(self, name: str, job: Job) -> None:
        """A read that hangs, as on a dead mount, loses its key, so it cannot start a stale run."""
        if hung := self._reading.pop(name, None):
            why = (
                f"reading its inputs did not end in {self._hung_seconds:.0f} s. If they are only "
                "slow, set MENDLOOP_BLOB_PATIENCE_SECONDS higher."
            )
            self._give_up(name, hung, why)
        self._reading[name] = job
        try:
            self._fire(name, job)
        finally:
            if self._reading.get(name) is job:
                del self._reading[name]

    def _fire(self, name: str, job: Job) -> None:
        job_id, runs = intake.job_id_for(job.key), self._runs_of(name)
        runs.note(job_id, "scheduled")
        try:
            self._client.submit(job, detach=True)
        except StoreFull as error:
            if not self._store.read(job_id):
                runs.forget(job_id)
                if self._has_failed_for_long(name):
                    self._tell_of_no_room(name, job, error)
            raise
        except StoreUnavailable:
            raise
        except Exception as error:
            if not (isinstance(error, BadInput) or self._has_failed_for_long(name)):
                raise
            self._give_up(name, job, str(error))
        runs.note(job_id, "scheduled")
        log.info("schedule %s fired", name, extra={"job": job_id})

    def _tell_of_no_room(self, name: str, job: Job, error: StoreFull) -> None:
        """A store keeps some room for records. This job's key leaves the run's own one free."""
        cause = f"Its scheduled run is late, and will start once there is room: {error}"
        self._tell(name, job.replace(key=f"{job.key}:no-room"), cause)
        del self._failing_since[name]

    def _give_up(self, name: str, job: Job, why: str) -> None:
        """The escalation takes the run's own key."""
        self._tell(name, job, f"The job cannot start: {why}")

    def _tell(self, name: str, job: Job, cause: str) -> None:
        state = intake.only_escalating(job.kind, intake.options_of(job), f"the job {name}", cause)
        self._dispatch.enqueue(state, detach=True)

    def _has_failed_for_long(self, name: str) -> bool:
        since = self._failing_since.setdefault(name, time.monotonic())
        return time.monotonic() - since >= self._dispatch.settings.blob_patience_seconds


def is_scheduled(state: JobState) -> bool:
    return (state.options.key or "").startswith(_KEY_START)


def note_run(client: Client, name: str, job_id: str) -> None:
    """Keep a schedule from firing on top of a run that was started by hand."""
    Runs(dispatch_of(client), name).note(job_id, "by hand")
