"""The producer's side of audits."""

from pathlib import Path
from typing import TYPE_CHECKING

from mendloop.kinds import Display, JobKind
from mendloop.kinds.builds import as_words, secrets_of
from mendloop.kinds.builds.given_patches import read_patch, require_well_formed
from mendloop.kinds.builds.origin import commit_in, is_remote, origin_of
from mendloop_core.errors import BadInput
from mendloop_core.git import GitFailed, git_text, repository_at
from mendloop_core.kinds.audit import AuditInputs, AuditJob
from mendloop_core.kinds.build import Origin
from mendloop_core.records import Option
from mendloop_core.state import JobState, Submission
from mendloop_core.values import Blobs, digest_of

if TYPE_CHECKING:
    from mendloop_worker.protocols import Kind, Step


class Audits(JobKind):
    job = AuditJob
    display = Display(takes_hints=False)

    def open(self, step: "Step") -> "Kind":
        from mendloop_worker.kinds.builds.audit import AuditKind

        return AuditKind(step)

    def capture(self, job: AuditJob, blobs: Blobs, *, portable: bool) -> Submission:
        job = job.replace(command=as_words(job.command, job.repo))
        patch = _stored_patch(job.patch, blobs) if job.patch else None
        origin, since = origin_of(job, job.command, _merge_base(job), blobs, portable=portable)
        own = {name: getattr(job, name) for name in AuditInputs.model_fields if hasattr(job, name)}
        fixed = {"origin": origin, "given_patch": patch, "since": since}
        edited = _edited_submodules(origin) if job.base and not job.ref else []
        unused: dict[str, object] = {"good": None, "fix_with": []}
        inputs = AuditInputs.model_validate(own | fixed | unused | {"edited_submodules": edited})
        name = Path(origin.location, origin.folder).name.removesuffix(".git")
        change = job.patch.name if job.patch else f"{job.base}...{job.ref or ''}"
        return Submission(
            title=f"audit of {change} in {name}",
            inputs=inputs.model_dump(mode="json"),
            fingerprint=digest_of(inputs.model_dump_json()),
            subject=digest_of("audit", origin.location),
            only_reports=True,
            secrets=tuple(secrets_of(origin, job.command, [job.judge or "", job.setup or ""])),
        )

    def answer(
        self, parent: JobState, option: Option, file: Path | None, blobs: Blobs
    ) -> Submission:
        if option is not Option.RETRY:
            raise BadInput("an audit takes retry, perhaps with --accept CODE, or abort")
        if not (seen := parent.first and parent.first.output):
            return parent.submission
        # A URL's refs may have moved. What a person accepts is the change that they saw.
        inputs = AuditInputs.model_validate(parent.submission.inputs)
        origin = inputs.origin.replace(head=seen["head"])
        inputs = inputs.replace(origin=origin, since=seen["since"])
        return parent.submission.replace(inputs=inputs.model_dump(mode="json"))

    def diff(self, state: JobState) -> str:
        raise BadInput("an audit makes no fix")

    def apply(self, state: JobState, blobs: Blobs, *, branch: bool) -> str:
        raise BadInput("an audit makes no fix")


def _stored_patch(file: Path, blobs: Blobs) -> str:
    patch = read_patch(file)
    require_well_formed(patch, file)
    return blobs.put(patch)


def _edited_submodules(origin: Origin) -> list[str]:
    if not origin.submodules:
        return []
    how = ("--no-optional-locks", "--literal-pathspecs", "diff-files", "--ignore-submodules=none")
    root = Path(origin.location)
    return git_text(*how, "--name-only", "-z", "--", *origin.submodules, cwd=root).split("\0")[:-1]


def _merge_base(job: AuditJob) -> str | None:
    """For a URL, the worker finds it."""
    if not job.base or is_remote(str(job.repo)):
        return job.base
    root, _ = repository_at(Path(job.repo))
    commits = [commit_in(ref, root) for ref in (job.base, job.ref or "HEAD")]
    try:
        return git_text("merge-base", *commits, cwd=root)
    except GitFailed:
        advice = "In a shallow clone, fetch more history."
        raise BadInput(f"{job.base} and {job.ref or 'HEAD'} share no commit. {advice}") from None
