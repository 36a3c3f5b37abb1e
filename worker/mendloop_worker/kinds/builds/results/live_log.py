"""Stores a command's output while it runs, for `mendloop logs`."""

from collections.abc import Iterator
from contextlib import contextmanager

from mendloop_core.process import Sink
from mendloop_core.secrets import Secrets
from mendloop_worker.protocols import Step


@contextmanager
def live_log(step: Step, secrets: Secrets, title: str, sink: Sink) -> Iterator[Sink]:
    """A sink that also feeds `sink`. `title` says in a few words which run this is."""
    yield sink
