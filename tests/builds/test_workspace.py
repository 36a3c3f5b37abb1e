"""Each trap of running a check beside the user's checkout."""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import psutil
import pytest

from mendloop import BuildJob, Client
from tests.support.builds import (
    BROKEN,
    FIXING,
    MENDED,
    RATES,
    agent_changing,
    contents,
    pytest_job,
    shell,
)
from tests.support.harness import cost_of
from tests.support.tools import MENDLOOP, commit_all, git, new_repo, write

UNITTEST = """import unittest
from rates import price
class T(unittest.TestCase):
    def test_price(self):
        self.assertEqual(price(5), 15)
"""


def test_nothing_reaches_the_users_repository(run, repo, sandbox, monkeypatch):
    write(repo, {".gitignore": "cache/\n", "cache/kept": "mine", "new.txt": "uncommitted"})
    before = contents(repo)
    vandal = "git tag t; git config a.b c; git stash -uq; git stash pop -q; echo x > cache/kept"
    monkeypatch.setenv("GIT_DIR", str(repo / ".git"))
    agent = f'{vandal}; test -z "$(git remote)" && {FIXING} && git commit -qam Fix'
    record = run(shell(repo, f"{vandal}; pytest -q", agent=agent, sandbox=sandbox))
    assert record.status == "fixed"
    assert contents(repo) == before


def test_uncommitted_work_is_taken_as_it_was_at_submission(repo):
    write(repo, {"staged": "1", "untracked": "2", "test_rates.py": None})
    git(repo, "add", "staged")
    with Client() as client:
        queued = client.submit(shell(repo, "cat staged untracked && ! ls test_*"), detach=True)
        write(repo, {"untracked": None})
        assert client.wait(queued.id).status == "passed"


def test_a_subfolder_with_its_submodule_ignored_files_and_history(run, repo, tmp_path, sandbox):
    git(repo, "submodule", "add", "-q", new_repo(tmp_path / "lib", {"lib.txt": "old"}), "lib")
    commit_all(
        repo, {f"app/{name}": text for name, text in RATES.items()} | {".gitignore": "_v.py"}
    )
    git(repo, "tag", "v1.0")
    write(repo, {"app/_v.py": "", "lib/lib.txt": "edited"})
    line = "grep edited ../lib/lib.txt && ls _v.py && git describe --tags && git log && pytest"
    record = run(shell(repo / "app", line, agent=FIXING, sandbox=sandbox))
    assert record.fix.patch.startswith("diff --git a/app/rates.py")


@pytest.mark.parametrize("inside", [True, False], ids=["its own venv", "a venv elsewhere"])
def test_an_editable_install_imports_the_copy(run, tmp_path, sandbox, inside):
    files = {"src/rates.py": BROKEN, "test_rates.py": UNITTEST, ".gitignore": ".venv\n"}
    repo = new_repo(tmp_path / "repo", files)
    environment = (repo if inside else tmp_path) / ".venv"
    venv.create(environment, symlinks=True)
    [packages] = environment.glob("lib/*/site-packages")
    write(packages, {"rates.pth": f"{repo}/src\n"})
    command = [str(environment / "bin/python"), "-m", "unittest"]
    agent = agent_changing({"src/rates.py": MENDED})
    assert run(BuildJob(repo=repo, command=command, agent=agent, sandbox=sandbox)).status == "fixed"


def test_with_no_sandbox_a_check_that_imports_the_original_proves_nothing(run, repo):
    commit_all(
        repo, {"test_rates.py": f"import sys\nsys.path.insert(0, {str(repo)!r})\n{UNITTEST}"}
    )
    escalation = run(pytest_job(repo, agent=FIXING, sandbox="off")).escalation
    assert (escalation.reason, "from your checkout" in escalation.root_cause) == (
        "environment",
        True,
    )


def test_stale_bytecode_and_old_times_hide_no_edit(run, repo, sandbox):
    commit_all(repo, {".gitignore": "out\n__pycache__", "Makefile": "out: rates.py\n\tcp $< $@\n"})
    subprocess.run("make; pytest", shell=True, cwd=repo, capture_output=True)
    agent = f"pytest -q; {FIXING}; touch -t 200001010000 rates.py"
    record = run(shell(repo, "make && grep -q 3 out && pytest -q", agent=agent, sandbox=sandbox))
    assert record.status == "fixed"


def test_the_check_runs_on_the_patch_and_nothing_else(run, repo):
    commit_all(repo, {".gitignore": "helper.py\n"})
    agent = agent_changing({"helper.py": MENDED, "rates.py": "from helper import price\n"})
    assert run(pytest_job(repo, agent=agent, max_attempts=1)).status == "escalated"


@pytest.mark.parametrize("protocol", ["0", "2"])
@pytest.mark.parametrize("move", ["pushed", "amended", "amended and collected"])
def test_a_urls_job_stays_on_its_commit_when_the_ref_moves(repo, protocol, move):
    git(repo, "config", "--global", "protocol.version", protocol)
    main, red = git(repo, "rev-parse", "HEAD").strip(), commit_all(repo, {"new.txt": "x"})
    git(repo, "update-ref", "refs/pull/1/head", red)
    with Client() as client:
        job = client.submit(shell(repo.as_uri(), "test -e ok", ref="pull/1/head"), detach=True)
        if move != "pushed":
            git(repo, "reset", "--hard", main)
        git(repo, "update-ref", "refs/pull/1/head", commit_all(repo, {"ok": ""}))
        git(repo, "reset", "--hard", main)
        if "collected" in move:
            git(repo, "reflog", "expire", "--expire=now", "--all")
            git(repo, "gc", "--prune=now")
        escalation = client.wait(job.id).escalation
    is_had = move == "pushed" or (move, protocol) == ("amended", "2")
    assert escalation.reason == ("no_fixer" if is_had else "environment")
    assert red[:12] in escalation.root_cause


def test_a_urls_other_branches_are_as_at_submission(repo):
    git(repo, "switch", "--create", "topic")
    commit_all(repo, {"notes.txt": "a space too many \n"})
    git(repo, "switch", "main")
    job = shell(repo.as_uri(), "git diff --check origin/main...HEAD", ref="topic")
    with Client() as client:
        queued = client.submit(job, detach=True)
        git(repo, "merge", "topic")
        assert client.wait(queued.id).status == "escalated"
        assert client.wait(client.resolve(queued.id, "retry").id).status == "escalated"


@pytest.mark.parametrize("moved_to", ["HEAD~", "HEAD"])
def test_a_urls_tags_describe_it_as_at_submission(repo, moved_to):
    git(repo, "tag", "--message", "First", "v1")
    commit_all(repo, {"new.txt": "x"})
    with Client() as client:
        job = client.submit(shell(repo.as_uri(), "git describe | grep ^v1-1-"), detach=True)
        git(repo, "tag", "--force", "--message", "Again", "v1", moved_to)
        git(repo, "tag", "--message", "Second", "v2")
        assert client.wait(job.id).status == "passed"


def test_lost_branches_that_a_job_does_not_name_stop_nothing_and_hide_nothing(repo):
    script = "for f in $(git diff --name-only origin/develop...); do exit 1; done"
    commit_all(repo, {"lint.sh": script})
    for branch in ("sh", "fix", "develop", "fix-again"):
        git(repo, "switch", "--create", branch, "main")
        commit_all(repo, {branch: ""})
    with Client() as client:
        job = client.submit(shell(repo.as_uri(), "sh lint.sh", ref="fix-again"), detach=True)
        git(repo, "branch", "--delete", "--force", "sh", "fix")
        git(repo, "branch", "--force", "develop", "main")
        git(repo, "reflog", "expire", "--expire=now", "--all")
        git(repo, "gc", "--prune=now")
        escalation = client.wait(job.id).escalation
    assert (escalation.reason, "exits 1" in escalation.root_cause) == ("no_fixer", True)


def test_jobs_of_a_url_that_did_not_answer_repeat_only_on_one_commit(repo, tmp_path):
    served = tmp_path / "served"

    def night():
        with Client() as client:
            job = client.submit(shell(served.as_uri(), "false", agent="true"), detach=True)
            served.symlink_to(repo)
            record = client.wait(job.id)
        served.unlink()
        return record

    first, repeat = night(), night()
    commit_all(repo, {"new.txt": "x"})
    assert (repeat.duplicate_of, night().duplicate_of) == (first.id, None)


def test_a_fix_goes_to_the_moved_checkout_and_not_to_an_empty_folder(run, repo, monkeypatch):
    record = run(pytest_job(repo, agent=FIXING))
    monkeypatch.chdir(moved := repo.rename(repo.with_name("moved")))
    repo.mkdir()
    Client().apply(record.id)
    assert (moved / "rates.py").read_text() == MENDED


def test_a_workspace_goes_however_deep_its_folders_are(repo):
    with Client() as client:
        job = client.submit(shell(repo, f"mkdir -p {'d/' * 1_100}"))
        assert client.wait(job.id).status == "passed"
    assert Client().prune(0) == 1
    assert list(Path(os.environ["MENDLOOP_HOME"], "workspaces").iterdir()) == []


def test_a_url_and_a_ref(run, repo, tmp_path):
    git(repo, "submodule", "add", "-q", new_repo(tmp_path / "lib", {"lib.txt": "x"}), "lib")
    red = commit_all(repo, {})
    git(repo, "branch", "nightly")
    commit_all(repo, {"rates.py": MENDED})
    record = run(shell(f"file://{repo}", "cat lib/lib.txt && pytest", ref="nightly", agent=FIXING))
    assert (record.status, record.evidence.base_commit) == ("fixed", red)
    assert run(pytest_job(f"file://{repo}-gone")).escalation.reason == "environment"


def test_a_worker_on_redis_needs_no_disk_of_the_producers(repo, redis_server, start_worker):
    good = commit_all(repo, {"rates.py": MENDED})
    culprit = commit_all(repo, {"rates.py": BROKEN})
    write(repo, {"uncommitted": "x"})
    with Client() as client:
        queued = client.submit(shell(repo, "git log && pytest", good=good, agent="true"))
        shutil.rmtree(repo)
        start_worker()
        assert client.wait(queued.id, timeout=90).escalation.culprit == culprit


def test_the_sandbox_reads_the_host_and_writes_only_its_own(run, repo, tmp_path, bubblewrap):
    write(tmp_path, {"outside": "readable"})
    line = f"cat '{tmp_path}/outside' && ! touch '{tmp_path}/new' && mktemp && touch $PRE_COMMIT_HOME/x"
    assert run(shell(repo, line)).status == "passed"


def test_a_busy_tmp_still_takes_new_files(run, repo, bubblewrap, monkeypatch):
    listed, busy = Path.iterdir, [Path(f"/tmp/no-such-entry-{n}") for n in range(400)]
    monkeypatch.setattr(
        Path, "iterdir", lambda at: iter([*listed(at), *(busy if at == Path("/tmp") else ())])
    )
    assert run(shell(repo, "mktemp /tmp/new.XXXXXX")).status == "passed"


@pytest.mark.parametrize(("false_starts", "status"), [(2, "passed"), (1000, "escalated")])
def test_a_sandbox_that_does_not_start_is_started_again(
    run, repo, tmp_path, bubblewrap, monkeypatch, false_starts, status
):
    """An entry of /tmp that goes while it is mounted fails as one that is missing does."""
    starts = tmp_path / "starts"
    script = f"""#!/bin/sh
case "$*" in *--chdir*)
    echo >> {starts}
    [ $(wc -l < {starts}) -gt {false_starts} ] || set -- --ro-bind {tmp_path}/gone /tmp "$@";;
esac
exec {shutil.which("bwrap")} "$@"
"""
    write(tmp_path / "bin", {"bwrap": script})
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    record = run(BuildJob(repo=repo, command=["true"], agent="echo junk > junk"))
    assert (record.status, record.warnings) == (status, ())
    if record.escalation:
        assert (record.escalation.reason, record.attempts) == ("environment", ())
        assert "The sandbox does not start. bwrap: " in record.escalation.root_cause


def test_a_check_that_speaks_as_the_sandbox_does_is_not_started_again(run, repo, bubblewrap):
    line = "[ -d built ] && exit 0; mkdir built; echo 'bwrap: its own'; exit 1"
    assert run(BuildJob(repo=repo, command=["sh", "-c", line])).status == "escalated"


def test_only_strict_cuts_the_network(run, repo, receiver, bubblewrap):
    port = receiver.url.rpartition(":")[2]
    command = [
        sys.executable,
        "-c",
        f"import socket; socket.create_connection(('127.0.0.1', {port}))",
    ]
    ends = [run(BuildJob(repo=repo, command=command, sandbox=mode)) for mode in ("auto", "strict")]
    assert [record.status for record in ends] == ["passed", "escalated"]


def test_without_bubblewrap_auto_falls_back_and_strict_refuses(repo, tmp_path):
    write(tmp_path, {"bin/bwrap": "#!/bin/sh\necho no namespaces >&2; exit 1"})
    env = os.environ | {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
    for mode, said in (("auto", "ran with no sandbox"), ("strict", "strict needs bubblewrap")):
        command = [*MENDLOOP, "build", "--sandbox", mode, "--", "true"]
        assert (
            said
            in subprocess.run(command, cwd=repo, env=env, capture_output=True, text=True).stdout
        )


def test_no_secret_is_stored_or_shown_and_ours_never_reach_the_check(
    run, repo, sandbox, tmp_path, monkeypatch
):
    monkeypatch.setenv("DEPLOY_TOKEN", "hunter2-hunter2")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "loopback-test-key")
    line = 'echo "error: $DEPLOY_TOKEN ${ANTHROPIC_API_KEY:-unset}"; exit 1'
    record = run(shell(repo, line, agent=f"cat > '{tmp_path}/prompt'", sandbox=sandbox))
    assert record.failure.findings[0].message == "error: *** unset"
    stored = contents(Path(os.environ["MENDLOOP_HOME"])).values()
    assert not any(b"hunter2" in data for data in [*stored, (tmp_path / "prompt").read_bytes()])


def test_a_hang_is_a_failure_that_names_its_place_and_leaves_no_process(
    run, repo, tmp_path, sandbox
):
    mark = f"600.{os.getpid()}"
    daemon = f"__import__('subprocess').Popen(['sleep', '{mark}'], start_new_session=True)"
    hang = "while True: __import__('time').sleep(0.01)"
    commit_all(repo, {"rates.py": f"def price(weight):\n    {daemon}\n    {hang}\n"})
    agent = f"cat > '{tmp_path}/prompt'; {FIXING}"
    record = run(pytest_job(repo, agent=agent, check_timeout=6, sandbox=sandbox))
    assert (record.status, record.failure.findings[0].id) == ("fixed", "test_rates.py::test_price")
    assert "in price" in (tmp_path / "prompt").read_text()
    assert not [p for p in psutil.Process().children(recursive=True) if p.name() == "sleep"]


def test_more_output_than_its_memory_does_not_raise_memory(repo):
    noise = "yes 'nothing to see here, just a long line of output' | head -c 150000000"
    line = f"{noise}; echo; echo 'a.c:1:1: error: the needle'; {noise}; exit 1"
    cost = cost_of(
        [*MENDLOOP, "build", "--artifacts", "kept", "--repo", repo, "--", "sh", "-c", line],
        expect=1,
    )
    assert cost.megabytes < 200
    assert "a.c: the needle" in next(Path("kept/escalations").iterdir()).read_text()


def test_a_secret_in_a_tests_name_is_masked_and_strict_warnings_pass(run, repo, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "hunter2-hunter2")
    marked = (
        "import os, pytest, unittest\n@pytest.mark.parametrize('t', [os.environ['DEPLOY_TOKEN']])\n"
    )
    commit_all(repo, {"test_rates.py": f"{marked}def test_it(t):\n    assert 0\n"})
    record = run(pytest_job(repo, command=["pytest", "-W", "error", "--tb=no"]))
    assert record.failure.findings[0].id == "test_rates.py::test_it[***]"
    assert "hunter2" not in record.model_dump_json()


def test_what_an_agent_adds_to_an_ignored_folder_is_gone_for_the_check(run, repo):
    commit_all(repo, {".gitignore": "env\n", "env/site-packages/p/a.py": ""})
    agent = f"{FIXING}; touch env/site-packages/p/b.py"
    record = run(shell(repo, "ls env/site-packages/p/b.py", agent=agent, max_attempts=1))
    assert record.status == "escalated"
