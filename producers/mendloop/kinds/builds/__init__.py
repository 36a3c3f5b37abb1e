"""The producer's side of build jobs."""

import shlex
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from mendloop.editable_files import EditableFiles
from mendloop.kinds import Display, JobKind
from mendloop.kinds.builds.applying import make_branch, patch_working_tree
from mendloop.kinds.builds.given_patches import read_patch
from mendloop.kinds.builds.origin import origin_of
from mendloop_core.errors import BadInput
from mendloop_core.git import git, repository_at
from mendloop_core.kinds.build import BuildInputs, BuildJob, Origin, is_url
from mendloop_core.records import Option
from mendloop_core.secret_files import is_dotenv, settings_files, with_secrets_of
from mendloop_core.secrets import Secrets, secrets_in_command
from mendloop_core.state import JobState, Submission
from mendloop_core.values import Blobs, Notice, digest_of

if TYPE_CHECKING:
    from mendloop_worker.protocols import Kind, Step

# A branch that has moved does not make the same failure worth a second notification.
_INCIDENTAL = {"view", "refs", "packs", "boundary", "history_cut", "tags"}
_UNCOMMITTED = Notice(
    code="uncommitted_work",
    message="The base is its commit plus the work that was uncommitted at submission.",
)


class Builds(JobKind):
    job = BuildJob
    display = Display(fix_name="patch")

    def open(self, step: "Step") -> "Kind":
        from mendloop_worker.kinds.builds.kind import BuildKind

        return BuildKind(step)

    def capture(self, job: BuildJob, blobs: Blobs, *, portable: bool) -> Submission:
        job = job.replace(command=as_words(job.command, job.repo))
        origin, good = origin_of(job, job.command, job.good, blobs, portable=portable)
        own = {name: getattr(job, name) for name in BuildInputs.model_fields if hasattr(job, name)}
        inputs = BuildInputs.model_validate(own | {"origin": origin, "good": good})
        name = Path(origin.location, origin.folder).name.removesuffix(".git")
        lines = [*job.fix_with, job.judge or "", job.setup or ""]
        return Submission(
            title=f"{shlex.join(job.command)} in {name}",
            inputs=inputs.model_dump(mode="json"),
            fingerprint=digest_of(inputs.model_dump_json(exclude={"origin": _INCIDENTAL})),
            subject=digest_of("build", origin.location, origin.folder),
            warnings=(_UNCOMMITTED,) if origin.uncommitted else (),
            secrets=tuple(secrets_of(origin, job.command, lines)),
        )

    def answer(
        self, parent: JobState, option: Option, file: Path | None, blobs: Blobs
    ) -> Submission:
        notes = parent.first.notes if parent.first else {}
        inputs = _inputs(parent).replace(kept_patch=None, given_patch=None, is_revert=False)
        inputs = inputs.replace(
            origin=inputs.origin.replace(head=notes.get("head", inputs.origin.head))
        )
        if option is Option.RETRY:
            inputs = inputs.replace(kept_patch=parent.candidate)
        elif option is Option.MANUAL_FIX and file:
            inputs = inputs.replace(given_patch=blobs.put(read_patch(file)))
        elif option is Option.REVERT:
            if not (revert := notes.get("revert") or notes.get("unproved_revert")):
                raise BadInput(
                    f"job {parent.record.id} found no commit whose revert passes the check"
                )
            inputs = inputs.replace(given_patch=revert, is_revert=True)
        elif option is not Option.APPROVE:
            raise BadInput(f"{option} is an option for templates, and this is a build job")
        dumped = inputs.model_dump(mode="json")
        return parent.submission.replace(
            inputs=dumped, fingerprint=digest_of(inputs.model_dump_json())
        )

    def diff(self, state: JobState) -> str:
        readable = state.latest.output.get("readable") if state.latest else None
        return str(readable or state.candidate)

    def apply(self, state: JobState, blobs: Blobs, *, branch: bool) -> str:
        assert state.first and state.candidate
        origin, patch = _inputs(state).origin, state.candidate.encode()
        here = not is_url(origin.location) and Path(origin.location, ".git").exists()
        root, _ = repository_at(Path(origin.location) if here else Path.cwd())
        origin = origin.replace(head=state.first.notes["head"])
        pack = map(blobs.get, origin.packs)
        if branch:
            return make_branch(root, origin, patch, pack, state.record)
        return patch_working_tree(root, origin, patch, pack, is_its_own=here)

    def write_output(
        self, state: JobState, blobs: Blobs, out: Path, editable: EditableFiles
    ) -> Mapping[Path, int]:
        raise BadInput("--out is for templates. A build's patch is among its --artifacts.")


def as_words(command: list[str], repo: str | Path) -> list[str]:
    """One quoted string, such as "make && make test", is for the shell."""
    is_a_line = (
        len(command) == 1 and " " in command[0] and not Path(repo, command[0][:200]).exists()
    )
    return ["sh", "-c", command[0]] if is_a_line else command


def secrets_of(origin: Origin, command: list[str], lines: list[str]) -> frozenset[str]:
    """Only those that stand in the job itself are stored with it."""
    known = Secrets().adding(secrets_in_command(command) | secrets_in_command(lines))
    if is_url(origin.location):
        return known.values
    root = Path(origin.location)
    near = (file for folder in {root, root / origin.folder} for file in folder.glob("*env*"))
    files = [str(file.relative_to(root)) for file in near if is_dotenv(file)]
    found = with_secrets_of(settings_files(root, files), known, partial(git, cwd=root))
    harmless = {value for value in found.suspected if not found.is_certain(value)}
    return found.values - found.public - harmless


def _inputs(state: JobState) -> BuildInputs:
    return BuildInputs.model_validate(state.submission.inputs)
