"""A repository in the hands of the agent or the model."""

import time
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path, PurePosixPath

from mendloop_core.files import encoding_of
from mendloop_core.kinds.build import BuildInputs
from mendloop_core.records import FixerName, RetryContext
from mendloop_core.text import clip, one_line, printable, some
from mendloop_core.values import Notice
from mendloop_worker.kinds.builds.fixing.context import code_around
from mendloop_worker.kinds.builds.fixing.tools import WorkspaceTools
from mendloop_worker.kinds.builds.fixing.trial import Guard, Trial
from mendloop_worker.kinds.builds.guards.scope import BYTES_A_LINE
from mendloop_worker.kinds.builds.prover import Prover
from mendloop_worker.kinds.builds.results.check_facts import facts_of
from mendloop_worker.kinds.builds.results.logs.excerpt import shortened
from mendloop_worker.kinds.builds.workspace.agent_mounts import wrapper_for
from mendloop_worker.kinds.builds.workspace.overlay import tells_of_a_refused_rename
from mendloop_worker.kinds.builds.workspace.sandbox import probe_variables, redirections
from mendloop_worker.prompts import prompt, shared_sections
from mendloop_worker.protocols import Declined, Step, Tool

_PROMPT_BYTES = 34_000
"""With the tools' descriptions, a first request stays under 40 kB."""
_FINDINGS = 15
_CULPRIT_BYTES = 5_000
_GUIDANCE_BYTES = 6_000
_RESERVED_BYTES = 5_000
_FLEXIBLE = dict.fromkeys(("logs", "guidance", "culprit", "code"), "")
_GUIDANCE_FILES = ("AGENTS.md", "CLAUDE.md")
_INSTALLED = (
    "Dependencies are installed here. If you change a manifest they are installed again before the "
    "check, and a lock file that this regenerates joins your change."
)


class BuildDraft:
    def __init__(
        self, step: Step, inputs: BuildInputs, prover: Prover, patch: str, guard: Guard
    ) -> None:
        self._step, self._inputs, self._patch = step, inputs, patch
        self._checker, self._tree = prover.checker, prover.repository.tree_of(patch)
        self._checker.reset(self._tree, for_fixer=True)
        self._workspace, self._secrets = prover.workspace, prover.secrets
        self._trial = Trial(step, prover, guard)
        self.directory = self._workspace.directory
        self._touched, self._began = False, time.time()

    @property
    def path(self) -> Path:
        """A plugin reads it in this process, which has no overlay."""
        self._touched = True
        self.copy_everything()
        return self.directory

    def wrapper_for(self, agent: str) -> list[str]:
        if self._workspace.overlay:
            if wrapper := wrapper_for(agent, self._workspace, self._step.home):
                return wrapper
            self.copy_everything()
        return []

    def needs_a_copy(self, code: int | None, output: str) -> bool:
        workspace, tree = self._workspace, self._workspace.tree()
        if was_hindered := tells_of_a_refused_rename(output):
            workspace.stop_sharing()  # Its edits are paid for, so they are still checked.
        if workspace.repository.patch_to(tree) == self._patch:
            # It may be unable to start under the wrapper, as a snap is.
            return code is not None and (code != 0 or was_hindered)
        if not (workspace.overlay and workspace.overlay.may_have_shown_a_new_file()):
            return False
        # Any file that it added, wherever it put it, may be the user's.
        paths_at = workspace.repository.paths_at
        return not {*paths_at(tree)} <= {*paths_at(self._tree)}

    def copy_everything(self) -> None:
        if self._workspace.overlay:
            self._workspace.stop_sharing()
            self._checker.reset(self._tree, for_fixer=True)
            self._began = time.time()

    def warn_if_the_checkout_changed(self) -> None:
        repository = self._workspace.repository
        if self._workspace.overlay or not (checkout := repository.checkout):
            return
        files = repository.paths()
        # A file that was added, moved or removed shows only in its folder's time.
        folders = sorted({f"{each}/" for file in files for each in PurePosixPath(file).parents})
        recent = partial(_changed_since, self._began, checkout)
        listings = (f"the list of files in {each}" for each in filter(recent, folders))
        if changed := [*filter(recent, files)] or [*listings]:
            said = (
                f"The agent changed nothing in its copy, and meanwhile {some(changed, 5)} changed "
                "in your checkout. If that was the agent, have it work in the folder it starts in."
            )
            self._step.warn(Notice(code="checkout_changed", message=printable(said)))

    @property
    def environment(self) -> Mapping[str, str]:
        return redirections(self._workspace) | probe_variables(self._workspace, relocated=True)

    @property
    def tools(self) -> Sequence[Tool]:
        libraries = [each for each in facts_of(self._step.state.first).libraries if each.is_dir()]
        return [*WorkspaceTools(self._workspace, self._secrets, libraries).all(), self._trial.tool]

    def prompt(self, context: RetryContext, fixer: FixerName) -> str:
        self._touched = True
        state, inputs = self._step.state, self._inputs
        assert state.latest and state.latest.failure
        first, latest = facts_of(state.first), facts_of(state.latest)
        findings = state.latest.failure.findings[:_FINDINGS]
        notes = [first.changed_versions, _INSTALLED if inputs.setup else None]
        parts = {
            "command": clip(context.command, 1_000),
            "folder": inputs.origin.folder or ".",
            "findings": "\n".join(f"- {one_line(f'{f.id}: {f.message}', 200)}" for f in findings),
            "notes": "".join(f"\n{note}\n" for note in notes if note),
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

        def room() -> int:
            return _PROMPT_BYTES - len(prompt("build", **(_FLEXIBLE | parts)).encode())

        # The log says most, so it is served first, but not so that nothing is left for the rest.
        parts["logs"] = shortened(context.logs, max(room() - _RESERVED_BYTES, _RESERVED_BYTES))
        parts["guidance"] = self._guidance(min(_GUIDANCE_BYTES, room() // 4))
        if diff := clip(first.culprit_diff, max(500, min(_CULPRIT_BYTES, room() // 2))):
            parts["culprit"] = prompt("build-culprit", diff=diff)
        code = code_around(self._workspace, latest.locations, first.calls, max(room(), 2_000))
        return self._secrets.mask_code(prompt("build", **(_FLEXIBLE | parts | {"code": code})))

    def _guidance(self, room: int) -> str:
        """From the base, so that no attempt can write the next one's instructions."""
        repository = self._workspace.repository
        folder, files = PurePosixPath(self._inputs.origin.folder), repository.paths()
        found = []
        for place in reversed((folder, *folder.parents)):
            paths = (str(place / name) for name in _GUIDANCE_FILES)
            found += [p for p in paths if p in files and p not in repository.symlinks()][:1]
        texts = (self._secrets.mask_code(_decoded(repository.read(path))) for path in found)
        return "".join(
            prompt(
                "build-guidance", path=path, text=clip(text.strip(), max(200, room // len(found)))
            )
            for path, text in zip(found, texts, strict=True)
        )

    def take_reply(self, text: str) -> str:
        if self.candidate() == self._patch:
            raise Declined(text or "(it changed nothing, and said nothing)")
        return text or "The model's edits"

    def candidate(self) -> str:
        """Once a fixer has had the folder, this undoes its relocation: no command may follow."""
        if not self._touched:
            return self._patch
        return self._workspace.repository.patch_to(self._workspace.tree())


def _changed_since(moment: float, folder: Path, name: str) -> bool:
    try:
        return (folder / name).lstat().st_ctime > moment
    except OSError:
        return False


def _decoded(data: bytes) -> str:
    return data.decode(encoding_of(data), errors="replace")
