"""A job's log: what its commands printed, in pieces, of which the first and the last are kept."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from secrets import token_hex

from mendloop_core.store import LogLimits, Store
from mendloop_core.text import counted, printable

LIMITS = LogLimits(head=256 << 10, tail=768 << 10)


@dataclass(frozen=True)
class Addition:
    """Masked text for the end of a log."""

    text: str
    skipped: int = 0
    """How many bytes of output were dropped just before it."""
    token: str = field(default_factory=lambda: token_hex(8))

    def store_in(self, store: Store, job_id: str) -> None:
        """It may be called again after a failure, and the text is still added once."""
        store.append_log(job_id, self.token, self.skipped, self.text.encode(), LIMITS)


class LogCursor:
    """Reads a job's log, each time from where it left off."""

    def __init__(self, store: Store, job_id: str) -> None:
        self._store, self._job_id = store, job_id
        self._number, self._end, self._is_in_a_line = 0, 0, False

    @property
    def has_read(self) -> bool:
        return self._number > 0

    def read(self) -> Iterator[str]:
        for piece in self._store.read_log(self._job_id, self._number):
            text = printable(piece.data.decode(errors="replace"))
            if left_out := piece.start - self._end:
                note = f"[mendloop: about {counted(left_out, 'byte')} are left out here]\n"
                text = f"\n{note}{text}" if self._is_in_a_line else note + text
            yield text if self.has_read else text.lstrip("\n")
            self._number, self._end = piece.number, piece.start + len(piece.data)
            self._is_in_a_line = not text.endswith("\n")
