"""Says when to look at each schedule. One poll of the store's clock serves them all."""

import logging
import threading
from collections import deque
from collections.abc import Callable, Mapping

from mendloop.config import Schedule
from mendloop_core.errors import BlobsUnavailable, StoreFull
from mendloop_core.store import Store
from mendloop_core.throttled_log import ThrottledLog

log = logging.getLogger("mendloop")

_POLL_SECONDS = 0.5
_LONGEST_REST_SECONDS = 60
"""Between due times, a look only follows what other workers did, and forgets ended runs."""
_FULL_STORE_SECONDS = 10
_AT_ONCE = 4
"""Hundreds of captures at once would use up the open files that the worker's jobs need."""
_TURN_SECONDS = 2
"""A look that is waited for this long goes on beside the next, so one that hangs stops no other."""


class Timekeeper:
    def __init__(
        self, store: Store, schedules: Mapping[str, Schedule], tick: Callable[[str, float], None]
    ) -> None:
        self._store, self._schedules, self._tick = store, schedules, tick
        self._faults = ThrottledLog(log)
        self._looks: dict[str, threading.Thread] = {}
        self._turns: deque[threading.Thread] = deque()
        self._rests: dict[str, tuple[float, float]] = {}
        """From and until when each needs no look. A clock that is set back ends a rest, too."""

    def run(self, stopped: threading.Event) -> None:
        while not stopped.is_set():
            try:
                self._take_turns(stopped)
            except Exception as error:  # The next poll tries again.
                self._faults.report(f"cannot fire schedules: {error}")
            stopped.wait(_POLL_SECONDS)

    def _take_turns(self, stopped: threading.Event) -> None:
        now = self._store.now()
        for name in self._schedules:
            if not self._needs_a_look(name, now):
                continue
            if len(self._turns) == _AT_ONCE:
                self._turns.popleft().join(_TURN_SECONDS)
            if stopped.is_set():
                return
            now = self._store.now()
            look = threading.Thread(target=self._look, args=(name, now), daemon=True)
            look.start()
            self._looks[name] = look
            self._turns.append(look)

    def _needs_a_look(self, name: str, now: float) -> bool:
        if (look := self._looks.get(name)) and look.is_alive():
            return False
        start, end = self._rests.get(name, (now, now))
        return not start <= now < end

    def _look(self, name: str, now: float) -> None:
        self._rests.pop(name, None)
        try:
            self._tick(name, now)
            self._rests[name] = now, self._schedules[name].next_due(now, _LONGEST_REST_SECONDS)
        except Exception as error:  # The next look tries again.
            self._faults.report(f"schedule {name}: {error}")
            if isinstance(error, StoreFull | BlobsUnavailable):  # Each try reads all inputs.
                self._rests[name] = now, now + _FULL_STORE_SECONDS
