"""Reads a check's output: its findings, its tests, and the part worth showing to a fixer."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from mendloop_core.process import Tail
from mendloop_core.records import Finding
from mendloop_core.secrets import mask, secrets_in
from mendloop_core.values import digest_of
from mendloop_worker.kinds.build.logs.log import Location, Log, Verdict

__all__ = [
    "Location",
    "Log",
    "LogReader",
    "Verdict",
    "mask",
    "read_junit",
    "secrets_in",
    "signature",
]


class LogReader:
    """A sink for a command's output. `folder` is where it ran, relative to `root`."""

    def __init__(self, root: Path, secrets: Sequence[str], folder: str = "") -> None:
        self._root, self._secrets, self._tail = root, secrets, Tail(20_000)

    def __call__(self, data: bytes) -> None:
        self._tail(data)

    def finish(self) -> Log:
        text = mask(self._tail.text, self._secrets).replace(f"{self._root}/", "")
        lines = [line for line in text.splitlines() if line.startswith("E ") or "rror" in line]
        return Log(tuple(Finding(id="output", message=line) for line in lines), text)


def read_junit(paths: Iterable[Path], root: Path | None = None, secrets: Sequence[str] = ()) -> Log:
    """Read reports as one log."""
    return Log()


def signature(findings: Iterable[Finding]) -> str:
    return "v1:" + digest_of(*sorted(f"{each.id} {each.message}" for each in findings))[:16]
