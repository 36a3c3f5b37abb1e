"""The worker's side of commit jobs.

The first check does all the work, under the repository's lock: it commits, and commits once more if
hooks fixed files. If that took a second try, the one attempt only records it.
"""

import fcntl
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from mendloop_core.caching import cached_property
from mendloop_core.concerns import Concern
from mendloop_core.errors import MendloopError, ProcessKilled, StoreUnavailable
from mendloop_core.git import GitFailed, detached_environment
from mendloop_core.ignored import ignored_entries
from mendloop_core.kinds.commit import CommitEvidence, CommitInputs
from mendloop_core.ledger import position_of
from mendloop_core.process import Sink, Tail
from mendloop_core.records import Failure, Finding, FixerName, Option, Reason, RetryContext
from mendloop_core.secret_files import settings_files, with_secrets_of
from mendloop_core.secrets import Secrets
from mendloop_core.state import Check, Proposal, Stop
from mendloop_core.text import clip, one_line
from mendloop_core.values import Notice, digest_of
from mendloop_worker.kinds.commits.checkout import Checkout, checkout_at
from mendloop_worker.kinds.commits.finish import finish_interrupted, finish_without_journal
from mendloop_worker.kinds.commits.isolated_commit import commit_isolated
from mendloop_worker.kinds.commits.receipts import find_in_reflog, find_receipt, receipts_file
from mendloop_worker.kinds.commits.request import Request
from mendloop_worker.kinds.commits.rule import End
from mendloop_worker.protocols import Diagnosis, Draft, GiveUp, OwnFixer, Step

_HOOK = re.compile(r"(?m)^- hook id: (\S+)\n((?:(?!.*\.{3}.*(?:Passed|Failed|Skipped)$).*\n?)*)")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_AFTER_A_FIX = (End.SECOND_TRY, End.FAILED_AGAIN, End.EMPTIED)


class CommitKind:
    command = "git commit"
    original = ""
    allows_external_fixers = False

    def __init__(self, step: Step) -> None:
        self._step = step
        self._inputs = CommitInputs.model_validate(step.state.submission.inputs)
        self._outputs: list[Tail] = []
        self._warnings: list[str] = []

    def first_check(self) -> Check:
        start = time.monotonic()
        with self._repository_lock():
            try:
                end, after = self._commit()
            except MendloopError as error:
                self._tell_of_its_commit(error)
                raise
        warnings = tuple(
            Notice(code="hook", message=one_line(self._secrets.mask(said), 400))
            for said in self._warnings
        )
        if end.committed:
            evidence = CommitEvidence(seconds=round(time.monotonic() - start, 3), commit=after)
            last = Check(evidence=evidence, warnings=warnings)
        else:
            reason = Reason.ATTEMPTS_EXHAUSTED if end in _AFTER_A_FIX else Reason.NO_FIXER
            stop = Stop(reason=reason, cause=end.value)
            last = Check(failure=self._failure(-1, end), stop=stop, warnings=warnings)
        if end not in _AFTER_A_FIX:
            return last
        fixes = self._checkout.git("diff-tree", "-p", self._inputs.tree, after).decode(
            errors="replace"
        )
        notes = {
            "second_try": last.model_dump(mode="json"),
            "fixes": clip(self._secrets.mask_code(fixes), 20_000),
        }
        return Check.model_validate({"failure": self._failure(0, end), "notes": notes})

    def fixers(self) -> Sequence[OwnFixer]:
        return [self._hooks]

    def draft(self) -> Draft:
        raise GiveUp(Reason.NO_FIXER, "Only its hooks may change a commit.")

    def guard(self, proposal: Proposal) -> Sequence[Concern]:
        return ()

    def check(self, proposal: Proposal) -> Check:
        return self.verify(proposal.candidate)

    def verify(self, candidate: str) -> Check:
        assert self._step.state.first
        return Check.model_validate(self._step.state.first.notes["second_try"])

    def diff(self, before: str, after: str) -> str:
        return after

    def fix(self, candidate: str) -> None:
        """Return no patch: the commit is already made, so there is nothing to apply."""

    def diagnose(self, stop: Stop) -> Diagnosis:
        latest = self._step.state.latest
        findings = latest.failure.findings[:5] if latest and latest.failure else ()
        lines = [f"{finding.id}: {finding.message}" for finding in findings]
        lines.append("`retry` commits what is staged by then.")
        return Diagnosis("\n".join(lines), (Option.RETRY, Option.ABORT))

    @cached_property
    def _checkout(self) -> Checkout:
        if not self._inputs.root.is_dir():
            said = f"{self._inputs.root} is not on this worker. Use the --queue of one that has it."
            raise GiveUp(Reason.ENVIRONMENT, said)
        blobs = self._step.settings.blob_credentials
        own = ("ANTHROPIC_", "AWS_BEARER_TOKEN_BEDROCK", "MENDLOOP_", *blobs)
        env = {k: v for k, v in detached_environment().items() if not k.startswith(own)}
        return checkout_at(self._inputs.root, env)

    @property
    def _receipt_name(self) -> str:
        """Not the job's ID alone, which a `--key` gives to a new job after a prune."""
        return position_of(self._step.state.record)

    @cached_property
    def _secrets(self) -> Secrets:
        """The known secrets, plus those in the checkout's ignored files, which a hook may print."""
        root = self._checkout.root
        files = settings_files(root, list(ignored_entries(root)))
        return with_secrets_of(files, self._step.secrets, self._checkout.git)

    @contextmanager
    def _repository_lock(self) -> Iterator[None]:
        """Hold the lock that lets one job at a time commit in this repository."""
        with receipts_file(self._checkout).open("a") as lock:
            while True:
                with suppress(BlockingIOError):
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                self._step.watch()
                time.sleep(0.05)
            yield

    def _commit(self) -> tuple[End, str]:
        """Commit once per job. Return how it ended, and the commit or else the staged tree."""
        checkout, inputs, say = self._checkout, self._inputs, self._warnings.append
        job, job_id = self._receipt_name, self._step.state.record.id
        # Read first, since finishing an interrupted commit is no change of the user's.
        now = None
        with suppress(GitFailed):  # Files are unmerged.
            now = (*checkout.position(), checkout.staged_tree())
        finish_interrupted(checkout, say)
        made = find_receipt(checkout, job)
        if not made and (made := find_in_reflog(checkout, job_id, inputs.head)):
            finish_without_journal(checkout, inputs.tree, made.commit, say)
        if not made:
            if now != (inputs.head, inputs.branch, inputs.tree):
                said = "What is staged, or the branch under it, has changed since submission."
                raise GiveUp(Reason.ENVIRONMENT, " ".join([said, *self._warnings]))
            request = Request(["--file=-"], stdin=inputs.message.encode(), job=job)
            end = commit_isolated(checkout, request, self._execute, say)
            if not (made := find_receipt(checkout, job)):
                return End.OVERTAKEN if end.committed else end, checkout.staged_tree()
        return End.FIRST_TRY if made.tries == 1 else End.SECOND_TRY, made.commit

    def _tell_of_its_commit(self, error: MendloopError) -> None:
        is_final = not isinstance(error, ProcessKilled | StoreUnavailable)
        if is_final and (made := find_receipt(self._checkout, self._receipt_name)):
            said = (
                f"The commit {made.commit[:12]} is made, but the checkout is not updated: {error}"
            )
            remedy = "Then `retry` updates it. A plain `git commit` would undo the hooks' fixes."
            raise GiveUp(Reason.ENVIRONMENT, f"{said} {remedy}") from None

    def _execute(
        self, command: Sequence[str], *, cwd: Path, env: Mapping[str, str], sink: Sink, stdin: bytes
    ) -> int | None:
        self._outputs.append(output := Tail(20_000))
        code = self._step.run(
            command,
            cwd=cwd,
            env=env,
            timeout=self._step.state.options.check_timeout,
            sink=lambda data: [each(data) for each in (sink, output)],
            stdin=stdin,
        )
        if code is None:
            output(b"\nThe hooks ran past --check-timeout, and were killed.\n")
        return code

    def _failure(self, which: int, end: End) -> Failure:
        output = self._outputs[which].text if self._outputs else "A hook fixed files."
        text = self._secrets.mask(_COLOUR.sub("", output))
        hooks = _HOOK.findall(text) or [("git commit", text[-400:])]
        findings = tuple(Finding(id=hook, message=one_line(said, 400)) for hook, said in hooks)
        marks = [re.sub(r"\d+", "", f"{finding.id} {finding.message}") for finding in findings]
        return Failure(signature=f"v1:{digest_of(end.name, *marks)[:16]}", findings=findings)

    def _hooks(self, _: RetryContext) -> Proposal:
        assert self._step.state.first
        fixes = str(self._step.state.first.notes["fixes"]) or "(no tracked file changed)"
        return Proposal(fixer=FixerName.COMMAND, candidate=fixes, summary="Staged the hooks' fixes")
