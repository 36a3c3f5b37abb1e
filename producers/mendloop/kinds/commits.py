"""The producer's side of commit jobs."""

from pathlib import Path
from typing import TYPE_CHECKING

from mendloop.kinds import Display, JobKind
from mendloop_core.errors import BadInput
from mendloop_core.git import GitFailed, detached_environment, git_text, repository_at
from mendloop_core.kinds.commit import CommitInputs, CommitJob
from mendloop_core.records import Option
from mendloop_core.snapshot import commit_named
from mendloop_core.staging import staged_tree
from mendloop_core.state import JobState, Submission
from mendloop_core.values import Blobs, Notice, digest_of

if TYPE_CHECKING:
    from mendloop_worker.protocols import Kind, Step

_MAY_HAVE_COMMITTED = Notice(
    code="may_have_committed",
    message="It had begun, so git may have made the commit before it stopped. See `git log`.",
)


class Commits(JobKind):
    job = CommitJob
    display = Display(takes_hints=False, shows_logs=False, if_cancelled=_MAY_HAVE_COMMITTED)

    def open(self, step: "Step") -> "Kind":
        from mendloop_worker.kinds.commits.kind import CommitKind

        return CommitKind(step)

    def capture(self, job: CommitJob, blobs: Blobs, *, portable: bool) -> Submission:
        root, _ = repository_at(job.repo)
        index = _index_of(job.repo)
        # A job records only the root, from which core.worktree may lead to another repository.
        if not (root / ".git").exists() or _index_of(root) != index:
            raise BadInput(f"{root} has its git directory elsewhere. Use `mendloop commit` for it.")
        try:
            tree = staged_tree(root, index, detached_environment())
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

    def answer(
        self, parent: JobState, option: Option, file: Path | None, blobs: Blobs
    ) -> Submission:
        if option is not Option.RETRY:
            raise BadInput("a commit job takes retry, for what is staged now, or abort")
        inputs = CommitInputs.model_validate(parent.submission.inputs)
        return self.capture(
            CommitJob(repo=inputs.root, message=inputs.message), blobs, portable=False
        )

    def diff(self, state: JobState) -> str:
        return state.candidate or ""

    def apply(self, state: JobState, blobs: Blobs, *, branch: bool) -> str:
        raise BadInput("a commit job leaves nothing to apply")


def _index_of(folder: Path) -> Path:
    return Path(git_text("rev-parse", "--path-format=absolute", "--git-path", "index", cwd=folder))
