"""Follows the runs of one named job, from their start until their files are written."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from mendloop.delivery import deliver
from mendloop.dispatch import Dispatch
from mendloop.overlooked import unserved_queues
from mendloop.unwritten_runs import is_left_to_another_host, tell_of_an_absent_host
from mendloop_core.errors import BlobsUnavailable, DamagedJob
from mendloop_core.records import JobRecord
from mendloop_core.state import JobState

_Noted = tuple[str, str, JobState | None]
"""A run's ID, how it was started, and the job unless that is gone."""

_AWAY_SECONDS = 600
"""The time in which a host, or a queue's worker, should be back from a restart."""


class _Absences:
    """Times how long runs have been seen to wait. Their records' times are by other clocks."""

    def __init__(self) -> None:
        self._since: dict[str, float] = {}

    def too_long(self, job_ids: Iterable[str], now: float) -> set[str]:
        """Of all that wait now."""
        self._since = {each: min(now, self._since.get(each, now)) for each in job_ids}
        return {each for each, since in self._since.items() if now - since >= _AWAY_SECONDS}


class Runs:
    def __init__(self, dispatch: Dispatch, name: str) -> None:
        self._dispatch, self._store, self._topic = dispatch, dispatch.ledger.store, f"runs:{name}"
        self._hosts, self._workers = _Absences(), _Absences()
        self.stranded: set[str] = set()
        """The live runs whose queue has long had no worker, as of the last `follow`."""

    def note(self, job_id: str, how: Literal["scheduled", "by hand"]) -> None:
        self._store.set_note(self._topic, job_id, how)

    def forget(self, job_id: str) -> None:
        self._store.set_note(self._topic, job_id, None)

    def live(self) -> JobRecord | None:
        records = (state.record for _, _, state in self._noted() if state)
        return next((record for record in records if not record.finished), None)

    def follow(self, now: float) -> None:
        noted = list(self._noted())
        live = [state.record for _, _, state in noted if state and not state.record.finished]
        unserved = unserved_queues(self._dispatch.ledger) if live else set()
        waiting = (record.id for record in live if record.queue in unserved)
        self.stranded = self._workers.too_long(waiting, now)
        self._see_to_the_ended(noted, now)

    def _see_to_the_ended(self, noted: Sequence[_Noted], now: float) -> None:
        """Forget them, and write the files of the scheduled ones."""
        left = {
            job_id
            for job_id, how, state in noted
            if state and how == "scheduled" and is_left_to_another_host(state)
        }
        overdue = self._hosts.too_long(left, now)
        for job_id, how, state in noted:
            if state and not state.record.finished:
                continue
            if state and job_id in left:
                if job_id not in overdue:
                    continue
                tell_of_an_absent_host(self._dispatch, state)
            self.forget(job_id)
            if state and how == "scheduled":
                try:
                    deliver(self._dispatch.ledger, self._dispatch.settings, state)
                except BlobsUnavailable:  # Its output is written when the blob store is back.
                    self.note(job_id, "scheduled")
                    raise

    def _noted(self) -> Iterator[_Noted]:
        for job_id, how in self._store.notes(self._topic).items():
            try:
                found = self._dispatch.ledger.read(job_id)
            except DamagedJob as error:  # It will never end, and must not stop the schedule.
                logging.getLogger("mendloop").warning("%s", error)
                found = None
            yield job_id, how, found.state if found else None
