"""Keeps what matters of output of any size, in bounded memory."""

from collections import Counter, deque

_HEAD_BYTES = 2 << 20
_MIDDLE_BYTES = 2 << 20
_TAIL_BYTES = 2 << 20
_AROUND_BYTES = (500, 6_000)
_ALARMS = (b"error", b"fail", b"panic", b"traceback", b"exception", b"not ok", b"fatal")
_RESERVE_BYTES = 512 << 10
_AROUND_RESERVED_BYTES = (200, 1_000)
_RESERVED_FOR = (
    *(b": error", b": fatal error", b"error[E", b"error TS", b".java:[", b"undefined reference"),
    *(b" failed, ", b"...Failed", b": *** [", b"BUILD FAIL"),
)
"""Compilers' errors, closing counts and failed steps, which a flood of failures must not drown."""
_GAP = b"\n[...]\n"


class Spool:
    """The start and the end whole, and between them the neighbourhood of each alarming word."""

    def __init__(self) -> None:
        self._kept = bytearray()
        self._tail: deque[bytes] = deque()
        self._tail_size = 0
        self._owed = 0
        self._reserved: Counter[bytes] = Counter()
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
            self._reserve(block)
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

    def _reserve(self, block: bytes) -> None:
        """Each word has its own share of the reserve."""
        taken = 0
        for at, word in sorted((block.find(word), word) for word in _RESERVED_FOR):
            if at >= taken and self._reserved[word] < _RESERVE_BYTES // len(_RESERVED_FOR):
                start, end = max(0, at - _AROUND_RESERVED_BYTES[0]), at + _AROUND_RESERVED_BYTES[1]
                start = max(taken, block.rfind(b"\n", max(0, start - 2_000), start + 1) + 1)
                taken = max(block.rfind(b"\n", at, end), at + len(word))
                self._kept += _GAP + block[start:taken]
                self._reserved[word] += taken - start
