"""Limits the time and memory of the rendering process."""

import resource
import signal
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import TypeVar

MAX_MEMORY_BYTES = 1 << 30
MAX_ROW_SECONDS = 5
MAX_PAYLOAD_CHARACTERS = 4_000_000
_LONG_CHARACTERS = 50_000

T = TypeVar("T")


class Runaway(BaseException):
    """The template passed a limit. The message completes "the template ..."."""


@dataclass
class RenderCounter:
    """Counts renderings, so that the timer can tell a slow row from many rows."""

    count: int = 0
    longest: int = 0
    """In characters."""


RENDERINGS = RenderCounter()


def worked_ahead(rows: Iterator[T]) -> Iterator[T]:
    """Work these rows out now. From the first long rendering on, that would take much memory."""
    done = []
    while RENDERINGS.longest <= _LONG_CHARACTERS and (row := next(rows, None)) is not None:
        done.append(row)
    return chain(done, rows)


def impose_limits() -> None:
    """Set the limits. They count CPU time, so that a busy host fails no template."""
    _limit(resource.RLIMIT_AS, MAX_MEMORY_BYTES)
    _limit(resource.RLIMIT_CORE, 0)
    seen, since = RENDERINGS.count, time.process_time()

    def check_progress(*_: object) -> None:
        nonlocal seen, since
        now = time.process_time()
        # A loop in C never lets this handler run, and the kernel then ends the process.
        _limit(resource.RLIMIT_CPU, int(now) + 2 * MAX_ROW_SECONDS)
        if seen != RENDERINGS.count:
            seen, since = RENDERINGS.count, now
        elif now - since > MAX_ROW_SECONDS:
            raise Runaway(f"takes more than {MAX_ROW_SECONDS} s for one row")

    check_progress()
    signal.signal(signal.SIGVTALRM, check_progress)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())  # A launcher may have blocked signals.
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.5, 0.5)


def _limit(kind: int, value: int) -> None:
    with suppress(ValueError, OSError):  # The host's own limit is lower, or macOS refuses.
        resource.setrlimit(kind, (value, resource.getrlimit(kind)[1]))
