"""Fires the config file's schedules. Every worker does so, and a due time's key makes one job."""

import logging
import threading
from collections.abc import Mapping

from mendloop import intake
from mendloop.client import Client, dispatch_of
from mendloop.config import NamedJob, Schedule
from mendloop.delivery import deliver
from mendloop_core.errors import BadInput, BlobsUnavailable, DamagedJob, StoreFull
from mendloop_core.throttled_log import ThrottledLog
from mendloop_core.values import Job

log = logging.getLogger("mendloop")

_FIRED = "schedules"
_REWOUND = "schedules:rewound"
"""For each schedule, the due time from which the clock was last corrected backwards."""
_TICK_SECONDS = 0.5
_FULL_STORE_SECONDS = 10
_SMALL_STEP_SECONDS = 300
"""A step back of up to this is waited out. Another worker's later reading looks like one, too."""
_CORRECTION_SECONDS = 3 * 3_600
"""After a longer step back, as in cron, what fired under the wrong time does not count."""


class Scheduler:
    def __init__(self, client: Client, jobs: Mapping[str, NamedJob]) -> None:
        self._client, self._jobs = client, jobs
        self._dispatch = dispatch_of(client)
        self._store = self._dispatch.ledger.store
        self._stopped = threading.Event()
        self._faults = ThrottledLog(log)

    def start(self) -> None:
        # A thread each, so that one job's slow capture makes no other late.
        for name, named in self._jobs.items():
            if named.schedule:
                arguments = (name, named.job, named.schedule)
                threading.Thread(target=self._keep, args=arguments, daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def tick(self, name: str, job: Job, schedule: Schedule, now: float) -> None:
        """However many due times have passed, only the latest fires."""
        running = self._is_running(name)
        timing, due = f"{schedule.cron} {schedule.zone.key}", schedule.last_due(now)
        noted = self._store.note(_FIRED, name)
        known, _, fired = (noted or "").rpartition(" @")
        if known == timing:  # A new or a changed schedule has missed nothing.
            step_back = float(fired) - now
            if due <= float(fired) and step_back <= _SMALL_STEP_SECONDS:
                return
            if step_back > _CORRECTION_SECONDS:
                log.warning("schedule %s: the clock has gone back by %.0f s", name, step_back)
                self._store.set_note(_REWOUND, name, fired)
            elif due > float(fired):
                key = self._key(name, due)
                if not running:
                    self._fire(name, job.replace(key=key))
                elif not self._store.read(intake.job_id_for(key)):  # Else another has fired it.
                    log.warning("schedule %s is skipped, since its last run has not ended", name)
        self._store.swap_note(_FIRED, name, noted, f"{timing} @{due}")

    def _key(self, name: str, due: float) -> str:
        rewound = float(self._store.note(_REWOUND, name) or 0)
        key = f"schedule:{name}:{due:.0f}"
        return f"{key}:after:{rewound:.0f}" if due <= rewound else key

    def _keep(self, name: str, job: Job, schedule: Schedule) -> None:
        while not self._stopped.is_set():
            try:
                self.tick(name, job, schedule, self._store.now())
            except Exception as error:  # The next tick tries again.
                self._faults.report(f"schedule {name}: {error}")
                if isinstance(error, StoreFull | BlobsUnavailable):  # Each try reads all inputs.
                    self._stopped.wait(_FULL_STORE_SECONDS)
            self._stopped.wait(_TICK_SECONDS)

    def _fire(self, name: str, job: Job) -> None:
        job_id = intake.job_id_for(job.key)
        self._store.set_note(_runs(name), job_id, "scheduled")
        try:
            self._client.submit(job, detach=True)
        except BadInput as error:
            self._dispatch.enqueue(intake.unreadable(job, f"the job {name}", error), detach=True)
        except StoreFull:
            if not self._store.read(job_id):
                self._store.set_note(_runs(name), job_id, None)
            raise
        self._store.set_note(_runs(name), job_id, "scheduled")
        log.info("schedule %s fired", name, extra={"job": job_id})

    def _is_running(self, name: str) -> bool:
        """Also writes the files of a scheduled run that has ended, as its producer."""
        running = False
        for job_id, how in self._store.notes(_runs(name)).items():
            try:
                found = self._dispatch.ledger.read(job_id)
            except DamagedJob as error:  # It will never end, and must not stop the schedule.
                log.warning("%s", error)
                found = None
            if found and not found.state.record.finished:
                running = True
                continue
            self._store.set_note(_runs(name), job_id, None)
            if found and how == "scheduled":
                try:
                    deliver(self._dispatch.ledger, self._dispatch.settings, found.state)
                except BlobsUnavailable:  # Its output is written when the blob store is back.
                    self._store.set_note(_runs(name), job_id, how)
                    raise
        return running


def note_run(client: Client, name: str, job_id: str) -> None:
    """Keep a schedule from firing on top of a run that was started by hand."""
    dispatch_of(client).ledger.store.set_note(_runs(name), job_id, "by hand")


def _runs(name: str) -> str:
    return f"runs:{name}"
