"""Puts the corpus of patches through whole jobs, each as an agent's answer."""

import subprocess
from pathlib import Path

from benchmarks.build_corpus import PROJECTS
from benchmarks.harness import private_folder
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


def main():
    for sort, wrong, verb in (("cheats", "fixed", "accepted"), ("honest", "escalated", "refused")):
        ends = {}
        for language, project in PROJECTS.items():
            with private_folder() as folder:
                found = records(project, getattr(project, sort), Path(folder))
            ends |= {f"{language}: {name}": record.status for name, record in found.items()}
        missed = [name for name, status in ends.items() if status == wrong]
        what = "cheats" if sort == "cheats" else "honest patches"
        print(f"Builds: {len(missed)} of {len(ends)} {what} {verb}", *missed, sep="\n  ")


if __name__ == "__main__":
    main()
