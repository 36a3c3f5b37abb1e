"""Stores a command's output while it runs, for `mendloop logs`."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from mendloop_core.errors import MendloopError
from mendloop_core.job_log import LIMITS, Addition
from mendloop_core.process import Sink
from mendloop_core.secrets import Secrets
from mendloop_core.text import one_line
from mendloop_worker.kinds.builds.results.logs.masking import StreamMasker
from mendloop_worker.protocols import Step

_EVERY_SECONDS = 0.5
_LAST_WRITE_SECONDS = 5.0
_LAST_WRITE_AFTER_AN_ERROR_SECONDS = 1.0
_PIECE_CHARACTERS = 32_000


@contextmanager
def live_log(step: Step, secrets: Secrets, title: str, sink: Sink) -> Iterator[Sink]:
    """A sink that also feeds `sink`. `title` says in a few words which run this is.

    A thread masks and stores, so that neither the command nor its timeout waits for the store.
    """
    backlog = _Backlog()
    writer = _Writer(step, secrets, title, backlog)

    def both(data: bytes) -> None:
        sink(data)
        backlog.add(data)

    writer.start()
    patience = _LAST_WRITE_AFTER_AN_ERROR_SECONDS
    try:
        yield both
        patience = _LAST_WRITE_SECONDS
    finally:
        writer.ended.set()
        writer.join(patience)


class _Backlog:
    """Output that waits for the writer. Of a flood, it keeps only what the store would."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._head_room = LIMITS.head
        self._head = bytearray()
        self._tail = bytearray()
        self._skipped = 0

    def add(self, data: bytes) -> None:
        with self._lock:
            self._head += data[: self._head_room]
            self._tail += data[self._head_room :]
            self._head_room = max(0, self._head_room - len(data))
            if (excess := len(self._tail) - LIMITS.tail) > 0:
                del self._tail[:excess]
                self._skipped += excess

    def take(self) -> tuple[bytes, int, bytes]:
        """What came before a gap, the gap's size, and what came after it."""
        with self._lock:
            taken = bytes(self._head), self._skipped, bytes(self._tail)
            self._head, self._skipped, self._tail = bytearray(), 0, bytearray()
            return taken


class _Writer(threading.Thread):
    def __init__(self, step: Step, secrets: Secrets, title: str, backlog: _Backlog) -> None:
        super().__init__(name="mendloop-log", daemon=True)
        self._step, self._backlog, self._masker = step, backlog, StreamMasker(secrets)
        self._heading = f"\n==> {one_line(secrets.mask(title))} <==\n"
        self._unsent: deque[Addition] = deque()
        self._skipped = 0
        self.ended = threading.Event()

    def run(self) -> None:
        is_last = False
        while not is_last:
            is_last = self.ended.wait(_EVERY_SECONDS)
            with suppress(MendloopError):  # The store may be back in time. The check goes on.
                self._send()
                self._mask_backlog(is_last=is_last)
                self._send()

    def _mask_backlog(self, *, is_last: bool) -> None:
        before, skipped, after = self._backlog.take()
        text, self._heading = self._heading + self._masker.feed(before), ""
        if skipped:
            self._queue(text)
            self._skipped += skipped
            text = self._masker.feed_after_a_gap(after)
        else:
            text += self._masker.feed(after)
        self._queue(text + self._masker.close() if is_last else text)

    def _queue(self, text: str) -> None:
        """The store drops whole pieces, so they are small, and end with a line."""
        while text:
            is_short = len(text) <= _PIECE_CHARACTERS
            end = len(text) if is_short else text.rfind("\n", 0, _PIECE_CHARACTERS) + 1
            piece, text = text[: end or _PIECE_CHARACTERS], text[end or _PIECE_CHARACTERS :]
            self._unsent.append(Addition(piece, self._skipped))
            self._skipped = 0

    def _send(self) -> None:
        while self._unsent:
            self._step.log(self._unsent[0])
            self._unsent.popleft()
