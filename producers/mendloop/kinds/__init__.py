"""The producer's side of each kind of job: all that reads or writes the user's files."""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol, cast

from mendloop_core.records import Option
from mendloop_core.state import JobState, Submission
from mendloop_core.values import Blobs


class ProducerSide(Protocol):
    """The functions of a kind's module here. Each raises `BadInput` for a user's mistake."""

    def capture(self, job: Any, blobs: Blobs, *, portable: bool) -> Submission:
        """Read and store all that the job needs: if `portable`, on a host that lacks its paths."""

    def answer(
        self, parent: JobState, option: Option, file: Path | None, blobs: Blobs
    ) -> Submission:
        """Make the job that resolves `parent`, whose blobs it shares. Never asked to abort."""

    def diff(self, state: JobState) -> str:
        """The job's fix, as a unified diff to read."""

    def apply(self, state: JobState, blobs: Blobs, *, branch: bool) -> str:
        """Write the job's fix into the user's files, and say in a line what was done."""

    def write_output(self, state: JobState, blobs: Blobs, out: Path) -> Mapping[Path, int]:
        """Write what a successful job yields. Returns each file with its count of rows."""


def producer_side(kind: str) -> ProducerSide:
    return cast(ProducerSide, import_module(f"{__name__}.{kind}s"))
