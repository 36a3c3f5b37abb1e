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
_LOOKING_SECONDS = 0.5
"""At a time, so that a long backlog does not keep a worker from sweeping."""


class Sweeper:
    def __init__(self, ledger: Ledger, settings: Settings, broker: Broker) -> None:
        self._ledger, self._settings, self._broker = ledger, settings, broker
        self._heard = time.monotonic()
        self._lenient_until = 0.0
        self._clock_offset, self._look_at = -inf, inf
        self._far_off: list[str] = []
        self.doubt_the_clock()  # It may have been set back while no worker ran.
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

    def doubt_the_clock(self) -> None:
        """Look for due times of a later clock, as soon as live workers have renewed their own."""
        settings = self._settings
        # Redis may have been down, and then they need a while to find it again.
        pause = settings.lease_seconds if settings.redis_url else settings.renewal_seconds + 2
        self._look_at = min(self._look_at, time.monotonic() + pause)

    def follow_the_clock(self, queues: Collection[str]) -> None:
        """Bring in the due times that were written while the store's clock was ahead."""
        store, lease = self._ledger.store, self._settings.lease_seconds
        before, now, after = time.monotonic(), store.now(), time.monotonic()
        if now - before < self._clock_offset - lease:
            self._look_at = after + lease
        self._clock_offset = now - after
        if after >= self._look_at:
            soon = set(store.due(queues, _ALL, ahead=2 * lease))
            self._far_off = [job for job in store.due(queues, _ALL, ahead=_ALL) if job not in soon]
            self._look_at = inf
        while self._far_off and time.monotonic() < after + _LOOKING_SECONDS:
            with suppress(UnreadableData):
                self._ledger.change(self._far_off[-1], _brought_in)
            self._far_off.pop()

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


def _brought_in(state: JobState, now: float) -> JobState | None:
    if not state.was_due_by_a_later_clock(now):
        return None
    return state.replace(due=now, not_before=0, postponed_since=None, waiting_since=None)
