"""The producer's side of commit jobs."""

import shutil
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from mendloop_core.errors import BadInput
from mendloop_core.git import GitFailed, detached_environment, git_text, repository_at
from mendloop_core.kinds.commit import CommitInputs, CommitJob
from mendloop_core.records import Option
from mendloop_core.snapshot import commit_named
from mendloop_core.state import JobState, Submission
from mendloop_core.values import Blobs, digest_of


def capture(job: CommitJob, blobs: Blobs, *, portable: bool) -> Submission:
    root, _ = repository_at(job.repo)
    with tempfile.TemporaryDirectory(prefix="mendloop-") as scratch:
        # By a copy, since writing a tree locks the index.
        index = git_text("rev-parse", "--git-path", "index", cwd=root)
        with suppress(FileNotFoundError):
            shutil.copy2(root / index, f"{scratch}/index")
        env = {**detached_environment(), "GIT_INDEX_FILE": f"{scratch}/index"}
        try:
            tree = git_text("write-tree", cwd=root, env=env)
        except GitFailed:
            raise BadInput(f"{root} has unmerged files, so nothing can be committed") from None
    inputs = CommitInputs(
        root=root,
        message=job.message,
        tree=tree,
        head=commit_named("HEAD", root),
        branch=git_text("branch", "--show-current", cwd=root),
    )
    return Submission(
        title=f'commit "{job.message.strip().partition(chr(10))[0]}" in {root.name}',
        inputs=inputs.model_dump(mode="json"),
        fingerprint=digest_of(inputs.model_dump_json()),
        subject=digest_of("commit", str(root)),
    )


def answer(parent: JobState, option: Option, file: Path | None, blobs: Blobs) -> Submission:
    if option is not Option.RETRY:
        raise BadInput("a commit job takes retry, for what is staged now, or abort")
    inputs = CommitInputs.model_validate(parent.submission.inputs)
    return capture(CommitJob(repo=inputs.root, message=inputs.message), blobs, portable=False)


def diff(state: JobState) -> str:
    return state.candidate or ""


def apply(state: JobState, blobs: Blobs, *, branch: bool) -> str:
    raise BadInput("a commit job leaves nothing to apply")


def write_output(state: JobState, blobs: Blobs, out: Path) -> Mapping[Path, int]:
    raise BadInput("--out is for templates, and this is a commit job")
