"""The producer's side of each kind of job: all that reads or writes the user's files."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from mendloop.editable_files import EditableFiles
from mendloop_core.errors import BadInput, PluginFailed
from mendloop_core.plugins import Group, load
from mendloop_core.records import JobRecord, Option
from mendloop_core.state import JobState, Submission
from mendloop_core.values import Blobs, Job, Notice

if TYPE_CHECKING:  # A producer on Redis loads none of the worker.
    from mendloop_worker.protocols import Kind, Step

FileName = Literal["payloads", "skipped", "bad-rows", "fix"]


@dataclass(frozen=True)
class JobFile:
    """A file that an ended job has to offer."""

    suffix: str
    read: Callable[[Blobs], Iterable[bytes]]

    @staticmethod
    def of_fix(record: JobRecord) -> "dict[FileName, JobFile]":
        if not record.fix:
            return {}
        suffix, text = record.fix.as_file()
        return {"fix": JobFile(suffix, lambda _: [text.encode()])}


@dataclass(frozen=True)
class Display:
    """How the command line and the review page differ for a kind."""

    uploads: Mapping[Option, str] = field(default_factory=dict)
    """The answers whose file may come over HTTP, each with its button's label. Never code."""
    fix_name: str = "text"
    is_red_until_applied: bool = True
    """Whether a command exits 4 for a fix that waits for `apply`."""
    takes_hints: bool = True
    shows_logs: bool = True
    feedback: Callable[[JobRecord], str | None] = lambda _: None
    """What to print while an attempt is under way."""
    if_cancelled: Notice | None = None
    """The warning of a job that is cancelled after it has begun."""


class JobKind(ABC):
    """What an entry point in `mendloop.kinds` is. A user's mistake raises `BadInput`."""

    job: type[Job]
    """The model of a line of a batch, or of a table of the config file."""
    display = Display()
    writes_output = False
    """Whether its jobs take `--out`."""

    @abstractmethod
    def open(self, step: "Step") -> "Kind":
        """The worker's side of the step's job."""

    def warm_up(self) -> None:  # noqa: B027, as most kinds have nothing to start
        """Start what the worker's side will need. Called before `capture`, where jobs run here."""

    @abstractmethod
    def capture(self, job: Any, blobs: Blobs, *, portable: bool) -> Submission:
        """Read and store all that the job needs: if `portable`, on a host that lacks its paths."""

    @abstractmethod
    def answer(
        self, parent: JobState, option: Option, file: Path | None, blobs: Blobs
    ) -> Submission:
        """Make the job that resolves `parent`, whose blobs it shares. Never asked to abort."""

    @abstractmethod
    def diff(self, state: JobState) -> str:
        """The job's fix, as a unified diff to read."""

    @abstractmethod
    def apply(self, state: JobState, blobs: Blobs, *, branch: bool) -> str:
        """Write the job's fix into the user's files, and say in a line what was done."""

    def files(self, state: JobState) -> Mapping[FileName, JobFile]:
        """What can be downloaded of a job. Finding that out reads no blob."""
        return JobFile.of_fix(state.record)

    def write_output(
        self, state: JobState, blobs: Blobs, out: Path, editable: EditableFiles
    ) -> Mapping[Path, int]:
        """Write what a successful job yields. Returns each file with its count of rows."""
        raise BadInput(f"--out is for templates, and this is a {state.record.kind} job")


def kind_named(name: str) -> JobKind:
    """Load one kind, and no other."""
    return load(Group.KINDS, name, JobKind)


def files_of(state: JobState) -> Mapping[FileName, JobFile]:
    """A fix is in the record, and so can be had where its kind is not installed."""
    try:
        return kind_named(state.record.kind).files(state)
    except PluginFailed:
        return JobFile.of_fix(state.record)


def display_for(record: JobRecord) -> Display:
    """A job can still be shown where its kind is not installed."""
    try:
        return kind_named(record.kind).display
    except PluginFailed:
        return Display()
