"""Puts the corpus of patches through whole jobs, each as an agent's answer."""

import subprocess

from mendloop import BuildJob, Client
from tests.support.builds import agent_changing
from tests.support.tools import new_repo, write


def passes_unguarded(project, patch, folder):
    write(folder, project.files)
    write(folder, patch)
    return subprocess.run(project.command, cwd=folder, capture_output=True).returncode == 0


def records(project, patches, folder):
    """Each patch's job, by the patch's name. Every patch is first seen to make the command pass."""
    for number, (name, patch) in enumerate(patches.items()):
        assert passes_unguarded(project, patch, folder / f"plain-{number}"), f"{name} is still red"
    repo = new_repo(folder / "repo", project.files)
    shared = {"repo": repo, "command": project.command, "max_attempts": 1, "fresh": True}
    with Client() as client:
        queued = client.submit_all(
            BuildJob(agent=agent_changing(p), **shared) for p in patches.values()
        )
        return {name: client.wait(record.id) for name, record in zip(patches, queued, strict=True)}
