"""Says when to look at each schedule. One poll of the store's clock serves them all."""

import logging
import threading
import time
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
_HEAD_START_SECONDS = 600
"""For a frequent schedule, which would lose due times in a line where others are only late."""


class Timekeeper:
    def __init__(
        self,
        store: Store,
        schedules: Mapping[str, Schedule],
        tick: Callable[[str, float], None],
        hung_seconds: float,
    ) -> None:
        self._store, self._schedules, self._tick = store, schedules, tick
        self._hung_seconds = hung_seconds
        """No thread can be ended, so after this long a schedule's next look begins beside it."""
        self._faults = ThrottledLog(log)
        self._looks: dict[str, tuple[threading.Thread, float]] = {}
        """The latest of each schedule, and when it began."""
        self._turns: deque[threading.Thread] = deque()
        self._rests: dict[str, tuple[float, float]] = {}
        """From and until when each needs no look. A clock that is set back ends a rest, too."""

    def run(self, stopped: threading.Event) -> None:
        while not stopped.is_set():
            try:
                if self._start_a_look():
                    continue
            except Exception as error:  # The next poll tries again.
                self._faults.report(f"cannot fire schedules: {error}")
            stopped.wait(_POLL_SECONDS)

    def _start_a_look(self) -> bool:
        """Start the most urgent one, if any is needed, and wait for the next turn."""
        now = self._store.now()
        if not (waiting := [name for name in self._schedules if self._needs_a_look(name, now)]):
            return False
        name = min(waiting, key=self._place_in_line)
        look = threading.Thread(target=self._look, args=(name, now), daemon=True)
        look.start()
        self._looks[name] = look, time.monotonic()
        self._turns.append(look)
        if len(self._turns) == _AT_ONCE:
            self._turns.popleft().join(_TURN_SECONDS)
        return True

    def _needs_a_look(self, name: str, now: float) -> bool:
        look, began = self._looks.get(name, (None, 0))
        if look and look.is_alive() and time.monotonic() - began < self._hung_seconds:
            return False
        start, end = self._rests.setdefault(name, (now, now))
        return not start <= now < end

    def _place_in_line(self, name: str) -> float:
        _, waiting_since = self._rests[name]
        return waiting_since - (_HEAD_START_SECONDS if self._schedules[name].is_frequent else 0)

    def _look(self, name: str, now: float) -> None:
        began = time.monotonic()
        try:
            self._tick(name, now)
            end = self._schedules[name].next_due(now, _LONGEST_REST_SECONDS)
        except Exception as error:  # The next look tries again.
            self._faults.report(f"schedule {name}: {error}")
            is_costly = isinstance(error, StoreFull | BlobsUnavailable)  # A try reads all inputs.
            pause = _FULL_STORE_SECONDS if is_costly else _POLL_SECONDS
            end = now + time.monotonic() - began + pause
        self._rests[name] = now, end
