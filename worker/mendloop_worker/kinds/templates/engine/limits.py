"""Bounds the process in which templates are rendered."""

import resource
import signal
import time
from contextlib import suppress
from dataclasses import dataclass

MAX_MEMORY_BYTES = 1 << 30
MAX_ROW_SECONDS = 5
MAX_PAYLOAD_CHARACTERS = 4_000_000


class Runaway(BaseException):
    """The template passed a limit. The message completes "the template ..."."""


@dataclass
class RenderCounter:
    beat: int = 0
    """Goes up with each rendering."""


RENDERINGS = RenderCounter()


def impose_limits() -> None:
    """Time is the processor's, so that a busy host fails no template."""
    _limit(resource.RLIMIT_AS, MAX_MEMORY_BYTES)
    _limit(resource.RLIMIT_CORE, 0)
    beat, since = RENDERINGS.beat, time.process_time()

    def look(*_: object) -> None:
        nonlocal beat, since
        now = time.process_time()
        # A loop in C never lets this handler run, and the kernel then ends the process.
        _limit(resource.RLIMIT_CPU, int(now) + 2 * MAX_ROW_SECONDS)
        if beat != RENDERINGS.beat:
            beat, since = RENDERINGS.beat, now
        elif now - since > MAX_ROW_SECONDS:
            raise Runaway(f"takes more than {MAX_ROW_SECONDS} s for one row")

    look()
    signal.signal(signal.SIGVTALRM, look)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.5, 0.5)


def _limit(kind: int, value: int) -> None:
    with suppress(ValueError, OSError):  # The host's own limit is lower, or macOS refuses.
        resource.setrlimit(kind, (value, resource.getrlimit(kind)[1]))
