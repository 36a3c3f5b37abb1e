"""A check that the system killed is no fault of the code."""

import subprocess

import pytest

from mendloop import BuildJob
from mendloop_core.secrets import Secrets
from mendloop_worker.kinds.builds.results.logs import LogReader
from tests.support.tools import needs, new_repo, write

DIES = "#!/bin/sh\nkill -9 $$\n"
FILES = {
    "die": DIES,
    "cc/cc1": DIES,
    "a.c": "int a;\n",
    "Makefile": "a:\n\t./die\nb:\n\t./die; exit $$?\n",
}


def cause(output, code=1):
    reader = LogReader([], Secrets())
    reader(output.encode())
    return reader.finish(code).environment


@pytest.mark.parametrize(
    "command",
    [
        "sh -c './die && echo done'",
        "sh -c './die || exit 1'",
        "bash -c './die || exit 1'",
        "make a",
        "make b",
        "gcc -B cc -c a.c",
        "python -c 'import subprocess; subprocess.run(\"./die\", check=True)'",
    ],
)
def test_real_programs_whose_child_is_killed(command, tmp_path):
    needs(command.split()[0])
    write(tmp_path, FILES)
    done = subprocess.run(f"{command} 2>&1", shell=True, capture_output=True, text=True)
    found = cause(done.stdout, done.returncode)
    assert "killed" in found.what
    assert found.may_be_a_patchs_fault


JEST = (
    "FAIL ./a.test.js\n  ● Test suite failed to run\n\n    A jest worker process (pid=18605) was "
    "terminated by another process: signal=SIGKILL, exitCode=null.\n\n"
)
XDIST = (
    "[gw0] node down: Not properly terminated\n____ test_a.py ____\n[gw0] linux -- Python 3.11.7\n"
    "worker 'gw0' crashed while running 'test_a.py::test_a'\n=== short test summary info ===\n"
    "FAILED test_a.py::test_a - worker 'gw0' crashed while running 'test_a.py::tes...\n"
)
KILLED = {
    "go": "=== RUN   TestA\nsignal: killed\nFAIL\tm\t0.003s\nok  \tn\t0.1s\nFAIL\n",
    "cargo": "error: test failed, to rerun pass `--lib`\n\nCaused by:\n"
    "  process didn't exit successfully: `target/debug/deps/rs` (signal: 9, SIGKILL: kill)\n",
    "jest": JEST,
    "xdist": XDIST,
    "xdist, with no room for the message": XDIST.partition(" - worker")[0],
    "node": "not ok 1 - n.js\n  ---\n  exitCode: ~\n  signal: 'SIGKILL'\n  ...\n1..1\n",
    "ctest": "The following tests FAILED:\n\t  1 - a (Subprocess killed)\n",
    "behind pnpm": "a test$ make\na test: make: *** [Makefile:2: a] Killed\na test: Failed\n",
}
NOT_KILLED = {
    "a go test's message": "--- FAIL: TestA (0s)\n    a_test.go:3: signal: killed\nFAIL\n",
    "what a failing test printed": "____ test_a ____\nE   assert 1 == 2\n"
    "---- Captured stdout call ----\nmake: *** [Makefile:2: a] Error 137\nKilled\n",
    "a word in mid-output": "Killed\nFAIL: expected 3 mutants, found 2\n",
    "a test of make": "make: *** [Makefile:2: a] Error 137\nFAIL: expected a retry\n",
    "words in a sentence": "error: expected 'Killed' and Error 137, got signal: killed\n",
    "a passing test's name": "ok 1 - worker exited with code 137\nlint: a.js is too long\n",
    "another signal": JEST.replace("SIGKILL", "SIGSEGV"),
    "a crash": f"Fatal Python error: Segmentation fault\n{XDIST}",
    "a real failure beside it": f"{JEST}FAIL ./b.test.js\n  ● adds\n\n    Expected: 2\n",
}


@pytest.mark.parametrize("tool", KILLED)
def test_a_runner_whose_worker_is_killed(tool):
    assert cause(KILLED[tool]).may_be_a_patchs_fault


@pytest.mark.parametrize("what", NOT_KILLED)
def test_what_only_speaks_of_a_kill(what):
    assert cause(NOT_KILLED[what]) is None


def test_our_own_timeout_is_no_kill_by_the_system():
    assert cause("Killed\n", None) is None


def test_a_killed_check_escalates_with_no_attempt(tmp_path, run, sandbox):
    repo = new_repo(tmp_path / "repo", FILES)
    record = run(BuildJob(repo=repo, command=["./die"], agent="echo >> a.c", sandbox=sandbox))
    assert (record.escalation.reason, record.attempts) == ("environment", ())
    assert "SIGKILL" in record.escalation.root_cause


def test_a_kill_that_a_patch_brings_about_is_an_ordinary_failure(tmp_path, run):
    files = {"check": "#!/bin/sh\ngrep -q big a.txt && kill -9 $$\nexit 1\n", "a.txt": "small\n"}
    repo = new_repo(tmp_path / "repo", files)
    record = run(BuildJob(repo=repo, command=["./check"], agent="echo big > a.txt", max_attempts=1))
    assert record.escalation.reason == "attempts_exhausted"
