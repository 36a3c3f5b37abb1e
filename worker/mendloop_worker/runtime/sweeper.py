"""Finds steps that are overdue, because a worker or a message was lost, and enqueues them."""

import logging
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from math import inf

from mendloop_core.errors import StoreUnavailable, UnreadableData
from mendloop_core.ledger import Ledger
from mendloop_core.queue import Broker
from mendloop_core.settings import Settings
from mendloop_core.state import JobState
from mendloop_core.throttled_log import ThrottledLog

log = logging.getLogger(__name__)

_LONGEST_BACKOFF = 4  # Doublings of a lease.
_ALL = 1 << 30


class Sweeper:
    def __init__(self, ledger: Ledger, settings: Settings, broker: Broker) -> None:
        self._ledger, self._settings, self._broker = ledger, settings, broker
        self._heard = time.monotonic()
        self._lenient_until = 0.0
        self._clock_offset, self._correct_at = -inf, inf
        self._faults = ThrottledLog(log)
        self.unreadable: set[str] = set()

    def sweep(self, job_ids: Iterable[str]) -> None:
        for job_id in job_ids:
            if job_id in self.unreadable:
                continue
            try:
                self._enqueue(job_id)
            except UnreadableData as error:
                log.warning("%s", error, extra={"job": job_id})
                self.unreadable.add(job_id)
            except StoreUnavailable as error:
                self._faults.report(error, job=job_id)
                self._be_lenient()  # No worker could renew a lease either.
        self._note_silence()

    def follow_the_clock(self, queues: Collection[str]) -> None:
        """Bring in the due times that were written while the store's clock was ahead.

        That is done a lease after it went back, by when live workers have renewed their own.
        """
        store, lease = self._ledger.store, self._settings.lease_seconds
        before, now, after = time.monotonic(), store.now(), time.monotonic()
        if now - before < self._clock_offset - lease:
            self._correct_at = after + lease
        self._clock_offset = now - after
        if after >= self._correct_at:
            for job_id in store.due(queues, _ALL, ahead=_ALL):
                with suppress(UnreadableData):
                    self._ledger.change(job_id, self._brought_in)
            self._correct_at = inf

    def _brought_in(self, state: JobState, now: float) -> JobState | None:
        if (state.due or 0) <= now + 2 * self._settings.lease_seconds:
            return None
        return state.replace(due=now, not_before=0, postponed_since=None, waiting_since=None)

    def _enqueue(self, job_id: str) -> None:
        revived = self._ledger.change(job_id, self._revive)
        if revived and not revived.state.resends:  # So it was a lease that had run out.
            log.warning("a worker was lost", extra={"job": job_id, "stage": revived.state.stage})
        if revived and not self._broker.send(revived.state):
            # No backlog holds this message, so the next try should not back off.
            due = revived.now + self._settings.hold_seconds
            self._ledger.replace(revived, revived.state.replace(resends=0, due=due))

    def _note_silence(self) -> None:
        """After an outage of the store, live workers need a moment to renew their leases."""
        now = time.monotonic()
        if now - self._heard > self._settings.sweep_seconds + self._settings.lease_seconds / 3:
            self._be_lenient()
        self._heard = now

    def _be_lenient(self) -> None:
        self._lenient_until = time.monotonic() + self._settings.renewal_seconds + 0.5

    def _revive(self, state: JobState, now: float) -> JobState | None:
        self._note_silence()
        if state.due is None or state.due > now:
            return None
        hold = self._settings.hold_seconds
        if state.lease:
            if time.monotonic() < self._lenient_until:
                return None
            return state.replace(lease=None, deaths=state.deaths + 1, resends=0, due=now + hold)
        # The message may only be deep in a backlog, which should not be enqueued again and again.
        pause = hold * 2 ** min(state.resends, _LONGEST_BACKOFF)
        return state.replace(resends=state.resends + 1, due=now + pause)
