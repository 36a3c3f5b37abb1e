"""The small values that jobs of every kind are described in."""

from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Any, Protocol, Self

from pydantic import BaseModel, ConfigDict, Field


class Frozen(BaseModel):
    """An immutable value that is stored as JSON.

    It keeps the fields that it does not know, so a later release may add one to a shared store.
    """

    model_config = ConfigDict(frozen=True, extra="allow", defer_build=True)

    def replace(self, **changes: object) -> Self:
        """A copy with some fields changed."""
        return self.model_copy(update=changes)

    but = replace  # The first release had this name on its public classes.


def optional() -> Any:
    """The default for a field that is left out of the JSON while it is None."""
    return Field(default=None, exclude_if=lambda value: value is None)


class Notice(Frozen):
    """A warning: something a person should know before trusting a result."""

    code: str
    message: str
    # Only where it stands for a guard's concern.
    severity: str | None = optional()
    path: str | None = optional()
    line: int | None = optional()


class Evidence(Frozen):
    """What proves a success. Each kind adds its own facts."""

    checked_at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    seconds: float

    def describe(self, *, failed_before: bool) -> list[str]:
        """The facts, in a few lines for a person."""
        return ["the check passes"]


Seconds = Annotated[float, Field(gt=0, le=30 * 86_400)]
Dollars = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Code = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]*$")]


class JobOptions(Frozen):
    """What every job takes, whatever its kind. Users write these, so an unknown key is refused."""

    model_config = ConfigDict(extra="forbid")

    agent: str | None = Field(default=None, min_length=1)
    """A shell command that takes the model's place, or `claude`, `codex` or `aider`."""
    hint: str | None = None
    """What a person knows that the fixer does not."""
    key: str | None = Field(default=None, min_length=1)
    """Submissions with the same key are one job."""
    # With the length in the pattern, compiling it would take 40 ms and 13 MB.
    queue: str = Field(default="default", pattern=r"^[A-Za-z0-9][\w.-]*$", max_length=100)
    fresh: bool = False
    """Ignore what is remembered of earlier jobs."""
    digest: bool = False
    """Share one notification with the jobs that are submitted with it, and ask for this too."""
    accept: list[Code] = []
    """The codes of concerns that are approved in advance, and so only warn."""
    artifacts: Path | None = None
    max_attempts: int = Field(default=3, ge=1, le=5)
    max_tokens: int = Field(default=1_000_000, ge=1)
    max_cost: Dollars | None = optional()
    """For the model's calls, at list prices. It does not bound an agent."""
    check_timeout: Seconds = 1_800
    fixer_timeout: Seconds = 900
    job_timeout: Seconds = 14_400

    def under(self, folder: Path) -> Self:
        """The same job, with its relative paths taken from `folder`."""
        return self.replace(
            **{name: folder / path for name, path in self if isinstance(path, Path)}
        )


class Job(JobOptions):
    """The base of every kind's job. `kind` is the name under which that kind is registered."""

    kind: str

    def __json__(self) -> dict[str, Any]:
        """As a line of a batch. Celery calls this to put a job into a task's arguments."""
        given = self.model_dump(mode="json", by_alias=True, exclude_unset=True)
        return {"kind": self.kind, **given}


class StoredOptions(JobOptions):
    model_config = ConfigDict(extra="allow")


class Blobs(Protocol):
    """Bulky data, stored by hash and kept for as long as the job is."""

    def put(self, data: bytes) -> str:
        """Store `data` and return its digest."""

    def get(self, digest: str) -> bytes: ...


def digest_of(*parts: str) -> str:
    """The SHA-256 of one text, or of several kept apart."""
    return sha256("\0".join(parts).encode(errors="surrogatepass")).hexdigest()
