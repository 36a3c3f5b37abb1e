"""Commit jobs, as the loop sees them.

The first check follows the whole rule, under the repository's lock. If that took a second try, the
one attempt only records it.
"""

import fcntl
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from mendloop_core.git import GitFailed, detached_environment
from mendloop_core.kinds.commit import CommitEvidence, CommitInputs
from mendloop_core.process import Sink, Tail
from mendloop_core.records import Failure, Finding, FixerName, Option, Reason, RetryContext
from mendloop_core.secrets import hide_secrets
from mendloop_core.state import Check, Proposal, Stop
from mendloop_core.text import clip, one_line
from mendloop_core.values import Notice, digest_of
from mendloop_worker.kinds.commit.apart import commit_apart, staged_tree
from mendloop_worker.kinds.commit.carry import carry_files, carry_index
from mendloop_worker.kinds.commit.request import Checkout, Request, checkout_at
from mendloop_worker.kinds.commit.rule import End
from mendloop_worker.protocols import Diagnosis, Draft, Fixer, GiveUp, Review, Step

_HOOK = re.compile(r"(?m)^- hook id: (\S+)\n((?:(?!.*\.{3}.*(?:Passed|Failed|Skipped)$).*\n?)*)")
_AFTER_A_FIX = (End.SECOND_TRY, End.FAILED_AGAIN, End.EMPTIED)


def open_kind(step: Step) -> "CommitKind":
    return CommitKind(step)


class CommitKind:
    command = "git commit"
    original = ""
    open_to_others = False

    def __init__(self, step: Step) -> None:
        self._step = step
        self._inputs = CommitInputs.model_validate(step.state.submission.inputs)
        self._outputs: list[Tail] = []
        self._said: list[str] = []

    def first_check(self) -> Check:
        start = time.monotonic()
        with self._alone():
            end = self._find_own_commit() or self._commit()
            made = self._own_commit()
            after = made[0] if made else staged_tree(self._checkout, self._step.scratch / "index")
        warnings = tuple(
            Notice(code="hook", message=one_line(said, 400))
            for said in self._said
            if not said.startswith(("A hook fixed", "staged again"))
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
            "fixes": clip(hide_secrets(fixes), 20_000),
        }
        return Check.model_validate({"failure": self._failure(0, end), "notes": notes})

    def fixers(self) -> Sequence[Fixer]:
        return [self._hooks]

    def draft(self) -> Draft:
        raise GiveUp(Reason.NO_FIXER, "Only its hooks may change a commit.")

    def guard(self, proposal: Proposal) -> Review:
        return Review()

    def check(self, proposal: Proposal) -> Check:
        return self.verify(proposal.candidate)

    def verify(self, candidate: str) -> Check:
        assert self._step.state.first
        return Check.model_validate(self._step.state.first.notes["second_try"])

    def diff(self, before: str, after: str) -> str:
        return after

    def fix(self, candidate: str) -> None:
        """The commit is made, so nothing waits to be applied."""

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
        own = ("ANTHROPIC_", "MENDLOOP_")
        env = {k: v for k, v in detached_environment().items() if not k.startswith(own)}
        return checkout_at(self._inputs.root, env)

    @contextmanager
    def _alone(self) -> Iterator[None]:
        common = self._checkout.git("rev-parse", "--path-format=absolute", "--git-common-dir")
        with Path(common.decode().removesuffix("\n"), "mendloop-commit").open("w") as lock:
            while True:
                with suppress(BlockingIOError):
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                self._step.watch()
                time.sleep(0.05)
            yield

    def _commit(self) -> End:
        checkout, inputs = self._checkout, self._inputs
        now = (
            checkout.head(),
            checkout.branch(),
            staged_tree(checkout, self._step.scratch / "index"),
        )
        if now != (inputs.head, inputs.branch, inputs.tree):
            said = "What is staged, or the branch under it, has changed since submission."
            raise GiveUp(Reason.ENVIRONMENT, said)
        request = Request(["--file=-"], stdin=inputs.message.encode())
        return commit_apart(checkout, request, self._execute, self._said.append)

    def _execute(
        self, command: Sequence[str], *, cwd: Path, env: Mapping[str, str], sink: Sink, stdin: bytes
    ) -> int | None:
        """The reflog names the job, so that a step which runs twice finds its commit."""
        self._outputs.append(output := Tail(20_000))
        mark = f"mendloop {self._step.state.record.id} try {len(self._outputs)}"
        code = self._step.run(
            [command[0], "-c", "core.logAllRefUpdates=true", *command[1:]],
            cwd=cwd,
            env={**env, "GIT_REFLOG_ACTION": mark, "PRE_COMMIT_COLOR": "never"},
            timeout=self._step.state.options.check_timeout,
            sink=lambda data: [each(data) for each in (sink, output)],
            stdin=stdin,
        )
        if code is None:
            output(b"\nThe hooks ran past --check-timeout, and were killed.\n")
        return 0 if code != 0 and self._own_commit() else code

    def _own_commit(self) -> tuple[str, str] | None:
        with suppress(GitFailed):
            log = self._checkout.git("reflog", "--format=%H %gs", "-n1000").decode(errors="replace")
            if found := re.search(rf"(\w+) mendloop {self._step.state.record.id} try (\d)", log):
                return found[1], found[2]
        return None

    def _find_own_commit(self) -> End | None:
        if not (made := self._own_commit()):
            return None
        checkout, tree = self._checkout, self._inputs.tree
        if checkout.head() == made[0]:
            carry_index(checkout, tree, tree, made[0])
            carry_files(checkout, tree, made[0], self._said.append)
        return End.FIRST_TRY if made[1] == "1" else End.SECOND_TRY

    def _failure(self, which: int, end: End) -> Failure:
        text = hide_secrets(self._outputs[which].text) if self._outputs else "A hook fixed files."
        hooks = _HOOK.findall(text) or [("git commit", text[-400:])]
        findings = tuple(Finding(id=hook, message=one_line(said, 400)) for hook, said in hooks)
        marks = [re.sub(r"\d+", "", f"{finding.id} {finding.message}") for finding in findings]
        return Failure(signature=f"v1:{digest_of(end.name, *marks)[:16]}", findings=findings)

    def _hooks(self, _: RetryContext) -> Proposal:
        assert self._step.state.first
        fixes = str(self._step.state.first.notes["fixes"]) or "(no tracked file changed)"
        return Proposal(fixer=FixerName.COMMAND, candidate=fixes, summary="Staged the hooks' fixes")
