"""Keeps what matters of output of any size, in bounded memory."""

from collections import deque

_HEAD_BYTES = 2 << 20
_MIDDLE_BYTES = 2 << 20
_TAIL_BYTES = 2 << 20
_AROUND_BYTES = (500, 6_000)
_ALARMS = (b"error", b"fail", b"panic", b"traceback", b"exception", b"not ok", b"fatal")
_GAP = b"\n[...]\n"


class Spool:
    """The start and the end whole, and between them the neighbourhood of each alarming word."""

    def __init__(self) -> None:
        self._kept = bytearray()
        self._tail: deque[bytes] = deque()
        self._tail_size = 0
        self._owed = 0
        self.has_gaps = False

    def __call__(self, data: bytes) -> None:
        if len(self._kept) < _HEAD_BYTES:
            self._kept += data
            return
        if self._tail and len(self._tail[-1]) < 1 << 15:
            self._tail[-1] += data
        else:
            self._tail.append(data)
        self._tail_size += len(data)
        while self._tail_size > _TAIL_BYTES:
            block = self._tail.popleft()
            self._tail_size -= len(block)
            self._sift(block)

    def text(self) -> str:
        gap = _GAP if self.has_gaps and not self._owed else b""
        return b"".join([self._kept, gap, *self._tail]).decode(errors="replace")

    def _sift(self, block: bytes) -> None:
        self.has_gaps = True
        if len(self._kept) >= _HEAD_BYTES + _MIDDLE_BYTES:
            self._owed = 0
            return
        lowered = block.lower()
        found = [(at, lowered.rfind(word)) for word in _ALARMS if (at := lowered.find(word)) >= 0]
        start, end = 0, self._owed
        if found:
            start = 0 if self._owed else max(0, min(found)[0] - _AROUND_BYTES[0])
            end = max(last for _, last in found) + _AROUND_BYTES[1]
        if end:
            self._kept += (b"" if self._owed else _GAP) + block[start:end]
        self._owed = max(0, end - len(block))
