"""Repositories with real pre-commit hooks."""

import json
import subprocess

from tests.support.tools import git, new_repo

# It strips trailing spaces, and fails if it did, as such hooks do.
TRIM = """#!/bin/sh
status=0
for file in "$@"; do
    grep -q ' $' "$file" || continue
    sed 's/ *$//' "$file" > "$file.new" && cat "$file.new" > "$file" && rm "$file.new"
    status=1
done
exit $status
"""
LINES = "".join(f"line {number}\n" for number in range(1, 21))


def hook_files(**scripts):
    hooks = [
        {
            "id": name,
            "name": name,
            "entry": f"./{name}.sh",
            "language": "system",
            "files": r"\.txt$",
        }
        for name in scripts
    ]
    config = json.dumps({"repos": [{"repo": "local", "hooks": hooks}]})
    return {".pre-commit-config.yaml": config} | {
        f"{name}.sh": text for name, text in scripts.items()
    }


def install_hooks(repo):
    subprocess.run(["pre-commit", "install"], cwd=repo, check=True, capture_output=True)


def hooked_repo(folder, files=None, **more_hooks):
    scripts = {"trim": TRIM} | {name: f"#!/bin/sh\n{text}\n" for name, text in more_hooks.items()}
    repo = new_repo(
        folder, {"a.txt": LINES, "other.txt": "old\n"} | hook_files(**scripts) | (files or {})
    )
    install_hooks(repo)
    return repo


def stage(repo, name="a.txt", text=None):
    """Stage a change, by default one that the hook will fix."""
    (repo / name).parent.mkdir(exist_ok=True)
    (repo / name).write_bytes((text or LINES.replace("line 2\n", "two  \n")).encode())
    git(repo, "add", "--", name)


FIXED = LINES.replace("line 2\n", "two\n")
