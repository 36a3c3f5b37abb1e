"""A repository in the hands of the agent or the model."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from mendloop_core.kinds.build import BuildInputs
from mendloop_core.records import FixerName, RetryContext
from mendloop_core.secrets import Secrets
from mendloop_core.text import clip, one_line
from mendloop_worker.kinds.builds.fixing.context import code_around
from mendloop_worker.kinds.builds.fixing.tools import WorkspaceTools
from mendloop_worker.kinds.builds.guards.scope import BYTES_A_LINE
from mendloop_worker.kinds.builds.results.check_facts import facts_of
from mendloop_worker.kinds.builds.workspace.sandbox import probe_variables, redirections
from mendloop_worker.kinds.builds.workspace.workspace import Workspace
from mendloop_worker.prompts import prompt, shared_sections
from mendloop_worker.protocols import Declined, Step, Tool

_PROMPT_BYTES = 34_000
"""With the tools' descriptions, a first request stays under 40 kB."""
_FINDINGS = 15
_CULPRIT_BYTES = 5_000


class BuildDraft:
    def __init__(
        self, step: Step, inputs: BuildInputs, workspace: Workspace, secrets: Secrets, patch: str
    ) -> None:
        self._step, self._inputs, self._workspace, self._patch = step, inputs, workspace, patch
        self._secrets = secrets
        workspace.reset(workspace.repository.tree_of(patch), relocated=True)
        self.directory = workspace.directory
        self._touched = False

    @property
    def path(self) -> Path:
        self._touched = True
        return self.directory

    @property
    def environment(self) -> Mapping[str, str]:
        return redirections(self._workspace) | probe_variables(self._workspace, relocated=True)

    @property
    def tools(self) -> Sequence[Tool]:
        return WorkspaceTools(self._workspace, self._secrets).all()

    def prompt(self, context: RetryContext, fixer: FixerName) -> str:
        self._touched = True
        state, inputs = self._step.state, self._inputs
        assert state.latest and state.latest.failure
        first, latest = facts_of(state.first), facts_of(state.latest)
        findings = state.latest.failure.findings[:_FINDINGS]
        culprit = first.culprit_diff
        parts = {
            "command": clip(context.command, 1_000),
            "folder": inputs.origin.folder or ".",
            "findings": "\n".join(f"- {one_line(f'{f.id}: {f.message}', 200)}" for f in findings),
            "logs": context.logs,
            "culprit": prompt("build-culprit", diff=clip(culprit, _CULPRIT_BYTES))
            if culprit
            else "",
            "history": shared_sections(context, self._step),
            "limits": f"{inputs.max_files} files, {inputs.max_lines} changed lines and "
            f"{(inputs.max_lines or 0) * BYTES_A_LINE:,} added bytes",
            "allowed": "".join(
                f"\nThe user {verb} edits to: {', '.join(globs)}."
                for verb, globs in (("allows", inputs.allow), ("forbids", inputs.protect))
                if globs
            ),
            "answer": prompt(f"build-answer-{fixer}"),
        }
        room = _PROMPT_BYTES - len(prompt("build", code="", **parts).encode())
        code = code_around(self._workspace, latest.locations, first.calls, max(room, 2_000))
        return self._secrets.mask_code(prompt("build", code=code, **parts))

    def take_reply(self, text: str) -> str:
        if self.candidate() == self._patch:
            raise Declined(text or "(it changed nothing, and said nothing)")
        return text or "The model's edits"

    def candidate(self) -> str:
        if not self._touched:
            return self._patch
        return self._workspace.repository.patch_to(self._workspace.tree())
