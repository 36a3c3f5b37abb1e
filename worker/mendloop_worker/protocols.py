"""What the loop asks of kinds and fixers, and what it offers them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol, TypeVar, runtime_checkable

from mendloop_core.concerns import Concern
from mendloop_core.job_log import Addition
from mendloop_core.process import Sink
from mendloop_core.records import Fix, FixerName, Option, Reason, RetryContext, Usage
from mendloop_core.secrets import Secrets
from mendloop_core.settings import Settings
from mendloop_core.state import Check, JobState, Proposal, Stop
from mendloop_core.values import Blobs, Notice

Result = TypeVar("Result")


class GiveUp(Exception):
    """Escalate now: no attempt can help."""

    def __init__(self, reason: Reason, cause: str) -> None:
        super().__init__(cause)
        self.stop = Stop(reason=reason, cause=cause)


class Postpone(Exception):
    """Take this step again later. It costs no attempt."""

    def __init__(
        self, cause: str, seconds: float | None = None, *, patience: float | None = None
    ) -> None:
        super().__init__(cause)
        self.seconds = seconds
        self.patience = patience
        """How long to go on trying, if less than the fixer's time."""


class Declined(Exception):
    """The fixer holds that no honest fix exists. The message is its own words."""


class Unusable(Exception):
    """The fixer's work cannot be made into a proposal. That counts as a refused attempt."""

    def __init__(self, why: str, fixer: FixerName | None = None) -> None:
        super().__init__(why)
        self.fixer = fixer
        """Named only by a kind's own fixers."""


class ToolError(Exception):
    """A tool call was wrong and changed nothing. The model is told, and goes on."""


class Step(Protocol):
    """One step of a job, on one worker. Only the store is sure to last to the next step."""

    settings: Settings
    secrets: Secrets
    """The worker's and the job's. A kind adds those that it finds in the user's files."""

    @property
    def state(self) -> JobState: ...

    @property
    def blobs(self) -> Blobs: ...

    @property
    def scratch(self) -> Path:
        """An empty folder, private to this step and removed after it."""

    @property
    def kept(self) -> Path:
        """A private folder, as the job's last step left it if that ended well on this host.

        Otherwise it is empty. Its path differs from step to step, and it goes when the job ends.
        """

    @property
    def home(self) -> Path:
        """This host's `MENDLOOP_HOME`."""

    def run(
        self,
        command: Sequence[str],
        *,
        cwd: Path,
        env: Mapping[str, str],
        timeout: float,
        sink: Sink,
        stdin: bytes = b"",
    ) -> int | None:
        """`process.supervise`, ended also by `watch`."""

    def blocking(self, call: Callable[[], Result], timeout: float) -> Result:
        """Wait for a call that cannot be interrupted, and leave it behind if the step ends.

        Raises `TimeoutError`.
        """

    def watch(self) -> None:
        """Raise if the job was cancelled, is out of time, or has passed to another worker."""

    def report(self, activity: str) -> None:
        """Tell whoever waits what is going on. This is a write to the store."""

    def log(self, addition: Addition) -> None:
        """Add to the job's log, unless the step has passed to another worker.

        Any thread may call it. It waits for the store, and may raise `StoreUnavailable`.
        """

    def warn(self, notice: Notice) -> None:
        """Add a warning that stays, whatever becomes of this step."""

    def sleep(self, seconds: float) -> None:
        """Wait, and `watch` meanwhile."""

    def spend(self, usage: Usage) -> None:
        """Count a model call at once, so that no crash forgets it."""

    def pay_once(self, key: str, ask: Callable[[], str]) -> str:
        """An answer that is stored before it is returned, and not asked for again by this job."""

    def recall(self, key: str, *, even_if_fresh: bool = False) -> str | None:
        """What an earlier job remembered. A fresh job gets None unless it insists."""

    def remember(self, key: str, value: str) -> None: ...


OwnFixer = Callable[[RetryContext], Proposal | None]
"""A fixer that belongs to one kind. It returns None when it has nothing to offer."""


@dataclass(frozen=True)
class Tool:
    """Something the model may call. `run` may raise `ToolError`."""

    name: str
    description: str
    parameters: Mapping[str, object]
    """A JSON Schema. Arguments are validated against it before `run`."""
    run: Callable[..., str]
    """Takes the arguments by keyword."""


class Draft(Protocol):
    """A private copy of the current candidate, for the agent or the model to change."""

    @property
    def directory(self) -> Path:
        """Where an agent runs."""

    @property
    def path(self) -> Path:
        """What a plugin's fixer edits: that folder, or the one file in it."""

    @property
    def environment(self) -> Mapping[str, str]:
        """Added to an agent's environment."""

    @property
    def tools(self) -> Sequence[Tool]:
        """With none, an attempt is one call. With any, the model also gets `decline`."""

    def prompt(self, context: RetryContext, fixer: FixerName) -> str:
        """The whole task, for the agent or for the model."""

    def take_reply(self, text: str) -> str:
        """Act on the model's last words and sum them up. May raise `Declined` or `Unusable`."""

    def candidate(self) -> str:
        """The copy as it now stands. May raise `Unusable`."""


@dataclass(frozen=True)
class Diagnosis:
    """A kind's part of the escalation packet."""

    root_cause: str
    """At most 8 short lines of fact. The loop adds why it stopped."""
    options: tuple[Option, ...]
    rows: tuple[int, ...] = ()
    culprit: str | None = None
    reason: Reason | None = None
    """Replaces the loop's, where the kind knows better."""
    warnings: tuple[Notice, ...] = ()


class Kind(Protocol):
    """One job, as its kind sees it during one step. Any method may raise `GiveUp`."""

    @property
    def command(self) -> str:
        """The check, as a person would type it."""

    @property
    def original(self) -> str:
        """The candidate that changes nothing."""

    @property
    def allows_external_fixers(self) -> bool:
        """Whether a remembered fix, plugins, the agent and the model may be asked too."""

    def first_check(self) -> Check:
        """Check the job as it was submitted."""

    def fixers(self) -> Sequence[OwnFixer]:
        """The kind's own fixers, which cost nothing, cheapest first."""

    def draft(self) -> Draft:
        """A copy of `state.candidate`, in the step's scratch folder."""

    def guard(self, proposal: Proposal) -> Iterable[Concern]:
        """Judge all changes since `original`. The loop decides what follows from each concern."""

    def check(self, proposal: Proposal) -> Check:
        """Check a proposal. `state.first` and `state.latest` are there to compare with."""

    def diff(self, before: str, after: str) -> str:
        """A unified diff between two candidates, for people and fixers to read."""

    def fix(self, candidate: str) -> Fix | None:
        """A proved candidate, as the record shows it."""

    def verify(self, candidate: str) -> Check:
        """Check a finished job's fix again."""

    def diagnose(self, stop: Stop) -> Diagnosis:
        """Explain without running anything. The state's `first` and `latest` may still be None."""


class Break(NamedTuple):
    """A part of a failure that other jobs may have too, such as a field and its rule."""

    place: str
    rule: str


class Loan(NamedTuple):
    """Another job's candidate, before and after fixers changed it."""

    lender: JobState
    before: str
    after: str


class Sharing(Protocol):
    """A job's latest failure, as far as the other jobs of its batch can help with it."""

    @property
    def subject(self) -> str:
        """Equal for jobs in which a place means the same."""

    @property
    def breaks(self) -> frozenset[Break]: ...

    @property
    def has_own_break(self) -> bool:
        """Whether it also fails in a way that no other job's fix can mend."""

    def borrow(self, candidate: str, loans: Sequence[Loan]) -> Proposal | None:
        """The candidate, with as much of those fixes as mends it."""


@runtime_checkable
class SharingKind(Protocol):
    """A `Kind` whose jobs share their fixes within a batch."""

    def sharing(self) -> Sharing: ...
