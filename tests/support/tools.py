"""Real programs: finding them, running them and waiting for them."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).parents[2]
ORDERS = ROOT / "examples" / "orders"
MENDLOOP = [sys.executable, "-m", "mendloop"]


def needs(*programs):
    """A missing program skips the test on a laptop, and fails it in CI."""
    for program in programs:
        if not shutil.which(program):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")


def shared_data(name):
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"the reference data {name} is not beside this checkout")
    return path


def isolated_environment(folder):
    """The process's environment, with a home of its own and no way to the hosted API."""
    prefixes = ("MENDLOOP_", "ANTHROPIC_", "GIT_", "PYTEST_", "PYTHONDONTWRITEBYTECODE")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(prefixes)}
    # No test's Node reaches a network, and reading certificates takes most of its start.
    kept.pop("NODE_EXTRA_CA_CERTS", None)
    config = folder / "gitconfig"
    config.write_text(
        "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n"
        '[protocol "file"]\nallow = always\n'
    )
    return kept | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "MENDLOOP_HOME": str(folder / "home"),
        "ANTHROPIC_CONFIG_DIR": str(folder / "no-profiles"),
        "ANTHROPIC_BASE_URL": "http://127.0.0.1:9",
        "GIT_CONFIG_GLOBAL": str(config),
        "GIT_CONFIG_NOSYSTEM": "1",
        "PRE_COMMIT_HOME": str(folder / "pre-commit"),
        "NO_PROXY": "127.0.0.1,localhost",
        "no_proxy": "127.0.0.1,localhost",
    }


def mendloop(*args, **how):
    """Run the real command to its end."""
    command = [*MENDLOOP, *map(str, args)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=170, **how)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def record_of(done):
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


def git(repo, *args, check=True):
    done = subprocess.run(["git", *args], cwd=repo, capture_output=True, text=True)
    assert not (check and done.returncode), done.stderr
    return done.stdout.rstrip("\n")


def write(folder, files):
    """None removes a file, and text that starts with `#!` is made executable."""
    for name, content in files.items():
        path = Path(folder, name)
        if content is None:
            path.unlink()
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        data = content if isinstance(content, bytes) else content.encode()
        path.write_bytes(data)
        if data.startswith(b"#!"):
            path.chmod(0o755)


def commit_all(repo, files, message="Change"):
    write(repo, files)
    git(repo, "add", "--all")
    git(repo, "commit", "--quiet", "--allow-empty", "--message", message)
    return git(repo, "rev-parse", "HEAD")


def new_repo(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init", "--quiet")
    commit_all(folder, files, "Start")
    return folder


def on_a_small_disk(folder, mebibytes):
    """The start of a command that finds an empty disk of this size at `folder`."""
    return ["bwrap", "--dev-bind", "/", "/", "--size", str(mebibytes << 20), "--tmpfs", folder]


def until(condition, seconds=60):
    """Poll until the condition gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"not true within {seconds} s"
        time.sleep(0.02)
    return result


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
