"""The agents that `--agent` knows by name, each as a command that edits files without asking."""

import os
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Preset:
    arguments: tuple[str, ...]
    install: str
    for_one_file: tuple[str, ...] = ()
    """What comes before the file's name, if the program cannot find a file outside git."""


PRESETS = {
    "claude": Preset(
        ("--print", "--permission-mode", "acceptEdits", "--no-session-persistence"),
        "npm install -g @anthropic-ai/claude-code",
    ),
    "codex": Preset(
        # A template's copy is in no repository.
        ("exec", "--sandbox", "workspace-write", "--skip-git-repo-check", "--ephemeral", "-"),
        "npm install -g @openai/codex",
    ),
    "aider": Preset(
        (
            *("--message-file", "/dev/stdin", "--yes-always", "--no-pretty", "--no-fancy-input"),
            *("--no-auto-commits", "--no-dirty-commits"),
            *("--chat-history-file", os.devnull, "--input-history-file", os.devnull),
            # Or that yes would edit .gitignore, fetch each URL in the log, upgrade aider,
            # opt in to analytics, and open a browser.
            *("--no-gitignore", "--no-detect-urls", "--no-check-update", "--no-analytics"),
            *("--no-show-release-notes", "--no-show-model-warnings"),
        ),
        "pipx install aider-chat",
        for_one_file=("--no-git", "--file"),
    ),
}


def command_for(agent: str, path: Path) -> str:
    """The shell command that `agent` stands for. `path` is the folder or the file to edit."""
    if not (preset := PRESETS.get(agent)):
        return agent
    file = (*preset.for_one_file, str(path)) if preset.for_one_file and path.is_file() else ()
    return shlex.join((agent, *preset.arguments, *file))


def why_missing(agent: str) -> str | None:
    """What to do if `agent` names a preset whose program this host lacks."""
    if agent not in PRESETS or shutil.which(agent):
        return None
    return f"The program {agent} (--agent) is not on the PATH. Install it: {PRESETS[agent].install}"
