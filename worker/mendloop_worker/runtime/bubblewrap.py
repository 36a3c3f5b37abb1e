"""Starts bubblewrap, if it works here. On macOS it is missing, and most containers forbid it."""

from collections.abc import Callable, Sequence
from functools import cache

from mendloop_core.process import Sink, capture

BASE = (
    *("bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
    # With processes of its own, a command cannot read the worker's environment.
    *("--unshare-pid", "--unshare-ipc", "--die-with-parent", "--cap-drop", "ALL"),
)
_STARTS = 5
_ITS_OWN = b"bwrap: "


def succeeds(command: Sequence[str]) -> bool:
    try:
        return capture(command, timeout=20).code == 0
    except OSError:
        return False


@cache
def why_unusable(*options: str) -> str | None:
    try:
        done = capture([*BASE, *options, "true"], timeout=20)
    except OSError:
        return "bwrap is not installed"
    return done.stderr.decode(errors="replace").strip() or "bwrap failed" if done.code else None


def run_past_false_starts(run: Callable[[Sink], int | None], sink: Sink) -> int | None:
    """Start again if bubblewrap fails before the command runs.

    It does when a path goes just as it is mounted, as the entries of a busy /tmp do.
    """
    for _ in range(_STARTS):
        output = _Output(sink)
        code = run(output)
        if not (code == 1 and output.held.startswith(_ITS_OWN)):
            break
    output.release()
    return code


class _Output:
    """Holds output back for as long as it may be one line of bubblewrap's own."""

    def __init__(self, sink: Sink) -> None:
        self._sink, self._is_holding, self.held = sink, True, b""

    def __call__(self, data: bytes) -> None:
        self.held += data
        may_be_its_own = _ITS_OWN.startswith(self.held[: len(_ITS_OWN)])
        if not (self._is_holding and may_be_its_own and b"\n" not in self.held[:-1]):
            self.release()

    def release(self) -> None:
        data, self.held, self._is_holding = self.held, b"", False
        if data:
            self._sink(data)
