"""A process that dies, or whose exit code is lost, gives no answer."""

import json
import multiprocessing
import os
import resource
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from mendloop import AuditJob, BuildJob, Client, MendloopError, TemplateJob
from mendloop_core.errors import ProcessKilled
from mendloop_core.process import supervise
from tests.support.templates import agent_writing
from tests.support.tools import MENDLOOP, git, is_gone, new_repo, record_of, until, write


def supervised(folder, line, timeout=60, **options):
    command = ["bash", "-c", f"exec >pid; {line}"]
    return supervise(command, cwd=folder, env=os.environ, timeout=timeout, sink=print, **options)


def is_gone_soon(folder):
    return until(lambda: is_gone(int((folder / "pid").read_text())), 10)


@pytest.mark.parametrize(
    "line",
    [
        "echo $$; kill -9 $PPID; exec sleep 30",
        "sleep 30 & echo $!; kill -9 $PPID; wait",
        "set -m; sleep 30 & echo $!; kill -9 $PPID; wait",
    ],
    ids=["the command", "its child", "a child in a process group of its own"],
)
def test_what_a_killed_supervisor_started_is_killed(tmp_path, line):
    with pytest.raises(ProcessKilled, match="killed by signal 9"):
        supervised(tmp_path, line)
    assert is_gone_soon(tmp_path)


def test_a_supervisor_that_is_asked_to_end_gives_no_exit_code(tmp_path):
    with pytest.raises(ProcessKilled):
        supervised(tmp_path, "echo $$; sleep 0.2; kill $PPID; exec sleep 30")
    assert is_gone_soon(tmp_path)


def test_an_empty_word_is_a_missing_program(tmp_path):
    assert supervise([""], cwd=tmp_path, env=os.environ, timeout=60, sink=print) == 127


@pytest.mark.skipif(
    sys.platform != "linux" or resource.getrlimit(resource.RLIMIT_STACK)[1] != -1,
    reason="It needs limits on memory.",
)
def test_a_supervisors_own_error_is_not_the_commands(tmp_path):
    program = f"""
import os, resource
from mendloop_core.process import supervise
resource.setrlimit(resource.RLIMIT_STACK, (2 << 30, -1))  # No thread's stack fits.
resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
supervise(["sleep", "30"], cwd={str(tmp_path)!r}, env=os.environ, timeout=60, sink=print)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "ProcessKilled: the supervisor of sleep" in done.stderr


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_command_is_stopped_though_the_program_has_forked(tmp_path):
    def watch():
        if (tmp_path / "stop").exists():
            raise InterruptedError

    with ThreadPoolExecutor() as threads:
        running = threads.submit(supervised, tmp_path, "echo $$; exec sleep 60", watch=watch)
        until(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text())
        with multiprocessing.get_context("fork").Pool(1):
            (tmp_path / "stop").touch()
            assert isinstance(running.exception(30), InterruptedError)
    assert is_gone_soon(tmp_path)


def test_a_command_times_out_though_its_supervisor_is_stopped(tmp_path):
    def watch():
        until(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text())

    assert supervised(tmp_path, "kill -STOP $PPID; echo $$; exec sleep 60", 0, watch=watch) is None
    assert is_gone_soon(tmp_path)


def with_sigchld_ignored(*arguments, cwd):
    command = ["bash", "-c", 'trap "" CHLD; exec "$@"', "bash", *MENDLOOP, *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


def test_a_check_fails_under_a_launcher_that_ignores_sigchld(tmp_path):
    repo = new_repo(tmp_path / "repo", {"a": "a"})
    done = with_sigchld_ignored("build", "--json", "--", "false", cwd=repo)
    assert (done.returncode, record_of(done)["status"]) == (1, "escalated")


@pytest.mark.parametrize("closed", ["<&-", ">&-", "2>&-", "<&- >&- 2>&-"])
def test_a_launcher_may_close_the_standard_streams(tmp_path, closed):
    repo = new_repo(tmp_path / "repo", {"a": "a"})
    command = ["sh", "-c", f'exec "$@" {closed}', "sh", *MENDLOOP, "build", "--", "true"]
    assert subprocess.run(command, cwd=repo).returncode == 0
    command[4:] = [sys.executable, "-m", "mendloop.commit_wrapper", "--allow-empty", "-m", "Work"]
    assert subprocess.run(command, cwd=repo).returncode == 0


def test_a_launcher_that_blocks_signals_lifts_no_limit_of_a_template(tmp_path):
    loops = "{% for _ in range(99999) %}" * 2 + "{% endfor %}" * 2
    write(tmp_path, {"t": loops + "{}", "schema": '{"type": "object"}', "rows": '[{"a": 1}]'})
    done = subprocess.run(
        [*MENDLOOP, "template", "t", "--schema", "schema", "--rows", "rows", "--json"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=lambda: signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGVTALRM]),
    )
    assert "more than 5 s for one row" in record_of(done)["failure"]["findings"][0]["message"]


def test_a_commit_fails_under_a_launcher_that_ignores_sigchld(tmp_path):
    repo = new_repo(tmp_path / "repo", {"a": "a"})
    write(repo, {"a": "b", ".git/hooks/pre-commit": "#!/bin/sh\nexit 1\n"})
    git(repo, "add", "a")
    done = with_sigchld_ignored("commit", "-m", "Change", cwd=repo)
    assert (done.returncode, "The commit failed" in done.stderr) == (1, True)


def test_a_program_that_ignores_sigchld_is_refused(tmp_path):
    job = BuildJob(repo=new_repo(tmp_path / "repo", {"a": "a"}), command=["false"])
    before = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    try:
        with Client() as client, pytest.raises(MendloopError, match="ignores SIGCHLD"):
            client.submit(job)
    finally:
        signal.signal(signal.SIGCHLD, before)


@pytest.fixture
def git_fails_once(tmp_path, monkeypatch):
    def git_fails_once(pattern, when, how):
        script = f"""#!/bin/sh
case "$*" in {pattern}) {when} && mkdir {tmp_path}/failed 2>/dev/null && {how};; esac
exec {shutil.which("git")} "$@"
"""
        write(tmp_path / "bin", {"git": script})
        monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")

    yield git_fails_once
    assert (tmp_path / "failed").exists()


@pytest.mark.parametrize(
    ("how", "code"),
    [
        ("kill $$", "data_changed"),
        ("kill -SEGV $$", "plugin_failed"),
        ("exit 128", "plugin_failed"),
    ],
)
def test_a_search_that_dies_blinds_no_guard(run, tmp_path, git_fails_once, how, code):
    test = "import json\ndef test_rate():\n    assert json.load(open('rates.json')) == 5\n"
    repo = new_repo(tmp_path / "repo", {"rates.json": "4\n", "tests/test_rates.py": test})
    write(repo, {"rates.json": "5\n"})
    git_fails_once('*"grep -lIFwz"*', "true", how)
    record = run(AuditJob(repo=repo, base="HEAD"))
    assert (record.status, [each.code for each in record.concerns]) == ("escalated", [code])


@pytest.mark.parametrize("how", ["kill $$", "kill -SEGV $$", "exit 128"])
@pytest.mark.parametrize("call", ['*commit-tree*"-m Fix"*', '*"apply --cached"*'])
def test_the_check_of_a_committed_patch_is_not_skipped(run, tmp_path, git_fails_once, how, call):
    repo = new_repo(tmp_path / "repo", {"state": "red\n"})
    git(repo, "checkout", "-qb", "feature")
    check = "grep -q green state && ! git diff main...HEAD | grep TODO"
    git_fails_once(call, f"[ -e {tmp_path}/checked ]", how)
    check, agent = f"{check} && touch {tmp_path}/checked", "echo green TODO > state"
    record = run(
        BuildJob(repo=repo, command=["sh", "-c", check], agent=agent, max_attempts=1, sandbox="off")
    )
    assert (record.status, record.fix) == ("escalated", None)


def test_a_killed_rendering_is_not_blamed_on_the_template(run, tmp_path):
    dies_once = f"""
import os, pathlib
def configure(environment):
    if not (flag := pathlib.Path({str(tmp_path / "killed")!r})).exists():
        flag.touch()
        os.kill(os.getpid(), 15)
"""
    files = {
        "template": '{"a": {{ a | tojson }}}',
        "schema": '{"type": "object"}',
        "rows": json.dumps([{"a": "apple"}]),
        "jinja": dies_once,
    }
    write(tmp_path, files)
    paths = {name: tmp_path / name for name in files}
    record = run(TemplateJob(**paths, agent=agent_writing('{"a": "{{ a }}"}')))
    assert (record.status, (tmp_path / "killed").exists()) == ("passed", True)
