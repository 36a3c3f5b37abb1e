"""The commit that `apply --branch` makes is signed as the user's own are."""

import pytest

from mendloop import BuildJob
from tests.support.commits import sh, sign_with_ssh
from tests.support.tools import git, mendloop, needs, new_repo


@pytest.fixture
def repo(tmp_path):
    return new_repo(tmp_path / "repo", {"a.txt": "wrong\n"})


@pytest.fixture
def job(run, repo):
    command = ["grep", "-q", "right", "a.txt"]
    return run(BuildJob(repo=repo, command=command, agent="echo right > a.txt")).id


def test_it_signs_with_ssh_only_if_told_to(repo, job, tmp_path):
    with (repo / ".git/config").open("a") as config:
        config.write(sign_with_ssh(tmp_path))
    for setting, is_signed in (("yes", True), ("off", False)):
        git(repo, "config", "commit.gpgsign", setting)
        assert mendloop("apply", job, "--branch").returncode == 0
        assert ("SSH SIGNATURE" in git(repo, "cat-file", "commit", f"mendloop/{job}")) == is_signed
        git(repo, "branch", "-D", f"mendloop/{job}")


def test_it_signs_with_gpg(repo, job, tmp_path_factory, monkeypatch, request):
    needs("gpg", "gpg-agent")
    monkeypatch.setenv("GNUPGHOME", str(tmp_path_factory.mktemp("gpg")))
    request.addfinalizer(lambda: sh(repo, "gpgconf --kill gpg-agent"))
    sh(repo, "gpg --batch --passphrase '' --quick-gen-key 'Test <test@example.com>' ed25519")
    git(repo, "config", "commit.gpgsign", "true")
    assert mendloop("apply", job, "--branch").returncode == 0
    assert git(repo, "log", "-1", "--format=%G?", f"mendloop/{job}") == "G"


def test_no_branch_is_made_if_signing_fails(repo, job, tmp_path):
    with (repo / ".git/config").open("a") as config:
        config.write(sign_with_ssh(tmp_path))
    (tmp_path / "key").unlink()
    done = mendloop("apply", job, "--branch")
    assert (done.returncode, "signing failed, so no branch" in done.stderr) == (2, True)
    assert git(repo, "branch", "--list", "mendloop/*") == ""
