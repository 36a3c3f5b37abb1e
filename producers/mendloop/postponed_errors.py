"""Keeps one job's error from ending a wait for many, whose files may still have to be written."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from mendloop_core.errors import MendloopError, Superseded

log = logging.getLogger("mendloop")


@contextmanager
def postponed_errors() -> Iterator[list[MendloopError]]:
    """Raises one of the list at the end, and logs the rest. If the block raises, it logs all."""
    errors: list[MendloopError] = []
    try:
        yield errors
        errors.sort(key=lambda error: isinstance(error, Superseded))  # A caller may allow that one.
        if errors:
            raise errors.pop(0)
    finally:
        for error in errors:
            log.error("%s", error)
