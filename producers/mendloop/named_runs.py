"""Follows the runs of one named job, from their start until their files are written."""

import logging
from collections.abc import Iterator
from typing import Literal

from mendloop.delivery import deliver
from mendloop.dispatch import Dispatch
from mendloop.unwritten_runs import is_left_to_another_host, tell_of_an_absent_host
from mendloop_core.errors import BlobsUnavailable, DamagedJob
from mendloop_core.records import JobRecord
from mendloop_core.state import JobState

_AWAY_SECONDS = 600
"""The time in which the host that started a run should write its files, even with a restart."""


class Runs:
    def __init__(self, dispatch: Dispatch, name: str) -> None:
        self._dispatch, self._store, self._topic = dispatch, dispatch.ledger.store, f"runs:{name}"
        self._left_since: dict[str, float] = {}
        """When each run was first seen to wait for another host. That host's clock may be wrong."""

    def note(self, job_id: str, how: Literal["scheduled", "by hand"]) -> None:
        self._store.set_note(self._topic, job_id, how)

    def forget(self, job_id: str) -> None:
        self._store.set_note(self._topic, job_id, None)

    def live(self) -> JobRecord | None:
        records = (state.record for _, _, state in self._noted() if state)
        return next((record for record in records if not record.finished), None)

    def see_to_the_ended(self, now: float) -> None:
        """Forget them, and write the files of the scheduled ones."""
        noted = list(self._noted())
        left = self._left_since = {
            job_id: min(now, self._left_since.get(job_id, now))
            for job_id, how, state in noted
            if state and how == "scheduled" and is_left_to_another_host(state)
        }
        for job_id, how, state in noted:
            if state and not state.record.finished:
                continue
            if state and job_id in left:
                if now - left[job_id] < _AWAY_SECONDS:
                    continue
                tell_of_an_absent_host(self._dispatch, state)
            self.forget(job_id)
            if state and how == "scheduled":
                try:
                    deliver(self._dispatch.ledger, self._dispatch.settings, state)
                except BlobsUnavailable:  # Its output is written when the blob store is back.
                    self.note(job_id, "scheduled")
                    raise

    def _noted(self) -> Iterator[tuple[str, str, JobState | None]]:
        """Each run's ID, how it was started, and the job unless that is gone."""
        for job_id, how in self._store.notes(self._topic).items():
            try:
                found = self._dispatch.ledger.read(job_id)
            except DamagedJob as error:  # It will never end, and must not stop the schedule.
                logging.getLogger("mendloop").warning("%s", error)
                found = None
            yield job_id, how, found.state if found else None
