"""The base of a plugin's kind of job."""

from abc import abstractmethod
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar

from mendloop.kinds import JobKind
from mendloop_core.concerns import Concern
from mendloop_core.errors import BadInput, MendloopError
from mendloop_core.files import decode, read_bytes
from mendloop_core.kinds.text import MAX_TEXT_BYTES, TextInputs
from mendloop_core.parsing import keys_of
from mendloop_core.records import Finding, Option
from mendloop_core.state import JobState, Submission
from mendloop_core.text import unified_diff
from mendloop_core.values import Blobs, Job, JobOptions, digest_of

if TYPE_CHECKING:
    from mendloop_worker.protocols import Kind, Step

OwnJob = TypeVar("OwnJob", bound=Job)


class TextKind(JobKind, Generic[OwnJob]):
    """A kind of job that mends one text. mendloop supplies the attempts, fixers and review.

    `read` and `write` run where the job is submitted. `check` and `guard` run on a worker, which
    may not have the user's files.
    """

    job: type[OwnJob]
    """Give its field `kind` the name of the entry point as a default."""
    instructions: str = ""
    """What the agent or the model should know of this kind of text."""

    @abstractmethod
    def read(self, job: OwnJob) -> str:
        """The text as it is now."""

    @abstractmethod
    def write(self, job: OwnJob, text: str) -> None:
        """Put a proved fix in its place. It is called by `apply`, if the text has not changed."""

    @abstractmethod
    def check(self, job: OwnJob, text: str) -> Iterable[Finding]:
        """What is wrong with a text. With no finding, it passes."""

    def guard(self, job: OwnJob, before: str, after: str) -> Iterable[Concern]:
        """Judge a proposal, so that it cannot pass by removing or inventing something."""
        return ()

    # What follows connects those to mendloop, and is no part of the public API.

    def open(self, step: "Step") -> "Kind":
        from mendloop_worker.kinds.text import TextJob

        job = self._job_of(step.state)
        return TextJob(step, partial(self.check, job), partial(self.guard, job), self.instructions)

    def capture(self, job: OwnJob, blobs: Blobs, *, portable: bool) -> Submission:
        name = next((v.name for k, v in job if isinstance(v, Path) and k != "artifacts"), job.kind)
        own = job.model_dump(mode="json", by_alias=True, exclude=set(JobOptions.model_fields))
        inputs = TextInputs(job=own, name=name, text=self._read(job))
        fingerprint = digest_of(inputs.model_dump_json())
        return Submission(
            title=job.kind if name == job.kind else f"{job.kind} {name}",
            inputs=inputs.model_dump(mode="json"),
            fingerprint=fingerprint,
            subject=fingerprint,  # A fix is a whole text, so it fits no other.
        )

    def answer(
        self, parent: JobState, option: Option, file: Path | None, blobs: Blobs
    ) -> Submission:
        if option not in (Option.APPROVE, Option.RETRY, Option.MANUAL_FIX):
            raise BadInput(f"{option} is no option for a {parent.record.kind} job")
        given = decode(read_bytes(file, MAX_TEXT_BYTES), file)[0] if file else None
        inputs = _inputs(parent).replace(manual_fix=given)
        return parent.submission.replace(
            inputs=inputs.model_dump(mode="json"), fingerprint=digest_of(inputs.model_dump_json())
        )

    def diff(self, state: JobState) -> str:
        inputs = _inputs(state)
        return unified_diff(inputs.text, state.candidate or "", inputs.name)

    def apply(self, state: JobState, blobs: Blobs, *, branch: bool) -> str:
        if branch:
            raise BadInput(f"--branch is for builds, and this is a {state.record.kind} job")
        job, inputs, fixed = self._job_of(state), _inputs(state), state.candidate or ""
        now = self._read(job)
        if now == fixed:
            return f"{inputs.name} already holds the fix."
        if now != inputs.text:
            raise BadInput(f"{inputs.name} has changed since it was submitted, so it was left.")
        try:
            self.write(job, fixed)
        except Exception as error:
            failed = f'the kind "{job.kind}" cannot write {inputs.name}'
            raise MendloopError(f"{failed}: {error}") from error
        return f"Wrote the fix to {inputs.name}"

    def _job_of(self, state: JobState) -> OwnJob:
        """A later release of the plugin may have dropped a field."""
        stored, known = _inputs(state).job, keys_of(self.job)
        return self.job.model_validate({key: stored[key] for key in known if key in stored})

    def _read(self, job: OwnJob) -> str:
        try:
            text = self.read(job)
            size = len(text.encode())
        except Exception as error:
            raise BadInput(f"cannot read the text of this {job.kind} job: {error}") from None
        if size > MAX_TEXT_BYTES:
            raise BadInput(f"the text of this {job.kind} job is over {MAX_TEXT_BYTES >> 20} MiB")
        return text


def _inputs(state: JobState) -> TextInputs:
    return TextInputs.model_validate(state.submission.inputs)
