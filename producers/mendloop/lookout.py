"""Tells whoever follows jobs why nothing happens: Redis is down, or no worker serves the queue."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from mendloop_core.errors import StoreUnavailable
from mendloop_core.ledger import Ledger
from mendloop_core.presence import served_queues
from mendloop_core.records import JobRecord
from mendloop_core.state import JobState

log = logging.getLogger("mendloop")

_OUTAGE_SECONDS = 300
_UNSERVED_SECONDS = 2


class Lookout:
    def __init__(self, ledger: Ledger, *, embedded: bool) -> None:
        self._ledger, self._embedded = ledger, embedded
        self._unserved: set[str] = set()
        self._next_roll_call = time.monotonic() + _UNSERVED_SECONDS
        self._outage: float | None = None

    def read(self, job_ids: Sequence[str]) -> list[JobState]:
        """One look at the store, which finds nothing while Redis is down, and warns of that."""
        with self.through_outages():
            states = [self._ledger.state_of(job_id) for job_id in job_ids]
            self.roll_call(lambda: (state.record for state in states))
            return states
        return []

    @contextmanager
    def through_outages(self) -> Iterator[None]:
        """Turn an outage of Redis into one warning, unless it lasts."""
        try:
            yield
        except StoreUnavailable as error:
            if self._outage is None and not self._embedded:
                log.warning("%s Still waiting.", error)
            self._outage = self._outage or time.monotonic()
            if self._embedded or time.monotonic() - self._outage > _OUTAGE_SECONDS:
                raise
        else:
            self._outage = None

    def roll_call(self, records: Callable[[], Iterable[JobRecord]]) -> None:
        """Now and then, warn of the queues of these jobs that no worker serves."""
        if self._embedded or time.monotonic() < self._next_roll_call:
            return
        self._next_roll_call = time.monotonic() + _UNSERVED_SECONDS
        served = served_queues(self._ledger.store)
        unserved = {record.queue for record in records() if not record.finished} - served
        for queue in sorted(unserved - self._unserved):
            log.warning(
                'No worker serves the queue "%s". Start one: mendloop worker --queue %s',
                queue,
                queue,
            )
        self._unserved = unserved
