"""Repositories with real pre-commit hooks."""

import json
import os
import subprocess

from mendloop import Client, CommitJob
from tests.support.tools import MENDLOOP, git, needs, new_repo, write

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


def sh(folder, script):
    done = subprocess.run(["sh", "-ec", script], cwd=folder, capture_output=True, text=True)
    assert not done.returncode, done.stdout + done.stderr
    return done.stdout


def set_hooks(repo, **scripts):
    """Plain shell hooks, such as `post_commit="..."`."""
    folder = repo / git(repo, "rev-parse", "--git-path", "hooks")
    write(folder, {k.replace("_", "-"): f"#!/bin/sh\n{text}\n" for k, text in scripts.items()})


def commit_by(way, repo, *args):
    """Commit with plain git, the wrapper or a queued job, and say whether that succeeded."""
    args = args or ("-m", "feat: work")
    if way == "job":
        with Client() as client:
            record = client.wait(client.submit(CommitJob(repo=repo, message=args[1])).id)
        return record.status in ("passed", "fixed")
    command = ["git"] if way == "git" else MENDLOOP
    how = {"cwd": repo, "env": os.environ, "capture_output": True, "text": True}
    done = subprocess.run([*command, "commit", *args], **how)
    print(done.stdout, done.stderr)
    assert "Traceback" not in done.stderr
    return done.returncode == 0


def sign_with_ssh(folder):
    """Make a key, and return the config that signs with it."""
    needs("ssh-keygen")
    sh(folder, "[ -e key ] || ssh-keygen -q -t ed25519 -N '' -f key")
    return f"[gpg]\nformat = ssh\n[user]\nsigningkey = {folder}/key\n[commit]\ngpgsign = true\n"
