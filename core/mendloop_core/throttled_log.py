"""Reports a lasting fault without flooding the log."""

import logging
import threading
import time

_QUIET_SECONDS = 60


class ThrottledLog:
    """Logs each cause at once, and then once a minute for as long as it comes back."""

    def __init__(self, log: logging.Logger, level: int = logging.ERROR) -> None:
        self._log, self._level = log, level
        self._logged: dict[str, float] = {}
        self._lock = threading.Lock()

    def report(self, cause: object, message: str = "%s", *, job: str | None = None) -> None:
        """`message` has one `%s`, for the cause."""
        now = time.monotonic()
        with self._lock:
            self._logged = {
                said: when for said, when in self._logged.items() if now - when < _QUIET_SECONDS
            }
            if str(cause) in self._logged:
                return
            self._logged[str(cause)] = now
        self._log.log(self._level, message, cause, extra={"job": job} if job else None)
