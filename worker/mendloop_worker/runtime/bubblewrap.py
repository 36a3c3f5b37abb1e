"""Whether bubblewrap works here. On macOS it is missing, and most containers forbid it."""

from collections.abc import Sequence
from functools import cache

from mendloop_core.process import capture

BASE = (
    *("bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
    # With processes of its own, a command cannot read the worker's environment.
    *("--unshare-pid", "--unshare-ipc", "--die-with-parent", "--cap-drop", "ALL"),
)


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
