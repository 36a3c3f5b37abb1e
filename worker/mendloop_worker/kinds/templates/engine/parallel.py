"""Spreads the chunks of a table over the cores, and gives their results in order.

The forks stay in this process's group, so whatever kills the group leaves none behind.
"""

import os
import pickle
import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from typing import Generic, NoReturn, TypeVar

from mendloop_core.process import was_killed
from mendloop_worker.kinds.templates.engine.limits import RENDERINGS, Runaway, impose_limits

_Result = TypeVar("_Result")

_MOST_FORKS = 8
"""Each may take as much memory as the limit allows."""


def in_order(work: Callable[[int], _Result], count: int, *, may_fork: bool) -> Iterator[_Result]:
    """Yield `work(0)` up to `work(count - 1)`. Close the iterator to end the forks early.

    Work that fails in a fork is done again here, after all that precedes it has been yielded. So
    the error that is raised is the one that a plain loop meets first.
    """
    yield work(0)  # The first chunk is small, and builds the tables that the forks then share.
    width = min(_cores(), _MOST_FORKS, count - 1) if may_fork else 1
    with ExitStack() as stack:
        forks: list[_Fork[_Result]] = []
        with suppress(OSError):  # The host allows no more processes.
            for start in range(1, width + 1) if width > 1 else ():
                forks.append(_Fork(work, range(start, count, width), forks))
                stack.callback(forks[-1].end)
        for number in range(1, count):
            turn = (number - 1) % width
            result = forks[turn].next_result() if turn < len(forks) else None
            RENDERINGS.count += 1  # Merging many chunks is no slow row.
            yield work(number) if result is None else result


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Fork(Generic[_Result]):
    def __init__(
        self, work: Callable[[int], _Result], numbers: range, others: "list[_Fork[_Result]]"
    ) -> None:
        reading, writing = os.pipe()
        self._results = os.fdopen(reading, "rb")
        try:
            self._pid = os.fork()
            if self._pid == 0:
                # With no other reader, the next write ends a fork whose parent has died.
                for each in (self, *others):
                    each._results.close()
                _serve(work, numbers, writing)
        finally:
            os.close(writing)

    def next_result(self) -> _Result | None:
        """None once the fork has given up, or was killed."""
        try:
            result: _Result | Runaway = pickle.load(self._results)
        except (EOFError, pickle.UnpicklingError):
            if self._pid and (code := self._reap()) < 0 and not was_killed(code):
                raise Runaway("ran out of time or memory") from None
            return None
        if isinstance(result, Runaway):
            raise result
        return result

    def end(self) -> None:
        self._results.close()
        if self._pid:
            os.kill(self._pid, signal.SIGKILL)
            self._reap()

    def _reap(self) -> int:
        pid, self._pid = self._pid, 0
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def _serve(work: Callable[[int], object], numbers: range, pipe: int) -> NoReturn:
    try:
        impose_limits()  # A fork inherits no timer.
        results = os.fdopen(pipe, "wb")
        try:
            for number in numbers:
                results.write(pickle.dumps(work(number)))
                results.flush()
        except Runaway as why:  # Meeting it again would take as long again.
            results.write(pickle.dumps(why))
            results.flush()
    finally:
        os._exit(0)
