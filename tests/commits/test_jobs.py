"""Commits on the queue."""

import pytest

from mendloop import Client, CommitJob
from tests.support.commits import FIXED, hooked_repo, sh, stage
from tests.support.tools import git, mendloop, record_of, until, write


@pytest.fixture
def repo(tmp_path):
    return hooked_repo(tmp_path / "repo")


@pytest.mark.parametrize(("text", "status", "attempts"), [(FIXED, "passed", 0), (None, "fixed", 1)])
def test_a_commit_has_a_record_and_evidence(run, repo, model, text, status, attempts):
    stage(repo, text=text)
    write(repo, {"other.txt": "mine\n"})
    record = run(CommitJob(repo=repo, message="- Work"))
    assert (record.status, len(record.attempts), model.requests) == (status, attempts, [])
    assert record.evidence.commit == git(repo, "rev-parse", "HEAD")
    assert git(repo, "status", "--short") == " M other.txt"
    assert mendloop("wait", record.id).returncode == 0


def test_a_second_failure_escalates_once(run, tmp_path, receiver):
    repo = hooked_repo(tmp_path / "repo", lint="echo bad name; exit 1")
    stage(repo)
    record = run(CommitJob(repo=repo, message="Work"))
    assert (record.escalation.reason, len(record.attempts)) == ("attempts_exhausted", 1)
    assert "lint: - exit code: 1 bad name" in record.escalation.root_cause
    assert len(receiver.received) == 1


def test_it_escalates_if_what_is_staged_has_changed_and_a_retry_takes_that(repo):
    stage(repo)
    with Client() as client:
        queued = client.submit(CommitJob(repo=repo, message="Work"), detach=True)
        stage(repo, "b.txt")
        assert "changed since submission" in client.wait(queued.id).escalation.root_cause
        assert client.wait(client.resolve(queued.id, "retry").id).status == "fixed"


def test_two_jobs_for_one_repository_make_one_commit(repo):
    stage(repo)
    with Client() as client:
        queued = client.submit_all([CommitJob(repo=repo, message=name) for name in "AB"])
        assert sorted(client.wait(record.id).status for record in queued) == ["escalated", "fixed"]
    assert git(repo, "rev-list", "--count", "HEAD") == "2"


@pytest.fixture
def killed_after_its_commit(repo, spawn, tmp_path, monkeypatch):
    monkeypatch.setenv("MENDLOOP_LEASE_SECONDS", "2")
    write(repo, {".git/hooks/post-commit": f"#!/bin/sh\ntouch {tmp_path}/made; sleep 30"})
    stage(repo)
    queued = Client().submit(CommitJob(repo=repo, message="Work"), detach=True)
    first = spawn("wait", queued.id)
    until((tmp_path / "made").exists)
    first.kill()
    return queued.id


def test_a_step_that_runs_twice_finds_its_commit(repo, killed_after_its_commit):
    assert record_of(mendloop("wait", killed_after_its_commit, "--json"))["status"] == "fixed"
    assert (git(repo, "rev-list", "--count", "HEAD"), git(repo, "status", "--short")) == ("2", "")


def test_it_tells_of_a_commit_that_was_amended_meanwhile(repo, killed_after_its_commit):
    made = git(repo, "rev-parse", "HEAD")
    git(repo, "-c", "core.hooksPath=/dev/null", "commit", "--amend", "--only", "-m", "Better")
    escalation = record_of(mendloop("wait", killed_after_its_commit, "--json"))["escalation"]
    assert f"{made[:12]} is on no branch" in escalation["root_cause"]
    assert "may lack the hooks' fixes to a.txt" in escalation["root_cause"]


@pytest.mark.parametrize("is_in_the_reflog", [False, True])
def test_a_key_that_comes_again_after_a_prune_makes_its_own_commit(repo, is_in_the_reflog):
    with Client() as client:
        stage(repo, text=FIXED)
        first = client.wait(client.submit(CommitJob(repo=repo, message="Monday", key="k")).id)
        if is_in_the_reflog:  # As version 0.1 wrote it.
            sh(repo, f"GIT_REFLOG_ACTION='mendloop {first.id} try 1' git commit -q --amend -m Old")
        assert client.prune(0) == 1
        stage(repo, "b.txt", FIXED)
        second = client.wait(client.submit(CommitJob(repo=repo, message="Tuesday", key="k")).id)
    assert (second.id, second.evidence.commit) == (first.id, git(repo, "rev-parse", "HEAD"))
    assert (git(repo, "log", "-1", "--format=%s"), git(repo, "status", "--short")) == (
        "Tuesday",
        "",
    )


def test_an_escalation_names_the_commit_that_its_job_made(run, repo):
    write(repo, {".git/hooks/post-commit": f"#!/bin/sh\ntouch {repo}/.git/index.lock"})
    stage(repo)
    cause = run(CommitJob(repo=repo, message="Work")).escalation.root_cause
    assert f"The commit {git(repo, 'rev-parse', 'HEAD')[:12]} is made" in cause
    assert "index.lock exists" in cause


def test_what_a_hook_prints_of_an_ignored_env_file_is_masked(run, tmp_path):
    repo = hooked_repo(tmp_path / "repo", {".gitignore": ".env\n"}, lint="cat .env; exit 1")
    write(repo, {".env": "STRIPE=Zq7unnamed\n"})
    stage(repo, text=FIXED)
    assert "STRIPE=***" in run(CommitJob(repo=repo, message="Work")).escalation.root_cause


def test_a_file_that_a_hook_created_is_a_warning_and_its_fixes_are_not(run, tmp_path):
    repo = hooked_repo(tmp_path / "repo", lint="touch made.txt")
    stage(repo)
    record = run(CommitJob(repo=repo, message="Work"))
    assert record.status == "fixed"
    assert [each.message for each in record.warnings] == [
        "A hook created made.txt, which is not committed."
    ]


def test_a_cancelled_job_says_whether_it_may_have_committed(tmp_path):
    started = tmp_path / "started"
    repo = hooked_repo(tmp_path / "repo", slow=f"touch {started}; sleep 60")
    stage(repo)
    with Client() as client:
        queued = client.submit(CommitJob(repo=repo, message="Later"), detach=True)
        assert client.cancel(queued.id).warnings == ()
        begun = client.submit(CommitJob(repo=repo, message="Work"))
        until(started.exists)
        assert "may_have_committed" in mendloop("cancel", begun.id).stdout
