"""What the user does while hooks run on the copy, and what the run after a `kill -9` mends."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import pytest

from mendloop import BadInput, Client, CommitJob
from mendloop_worker.kinds.commits.checkout import checkout_at
from mendloop_worker.kinds.commits.copy import private_folder
from mendloop_worker.runtime.commit_copies import clear_commit_copies
from tests.support.commits import FIXED, LINES, commit_by, set_hooks, sh, stage
from tests.support.tools import MENDLOOP, git, mendloop, new_repo, write

FIX = "sed -i.b 's/ *$//' a.txt; rm a.txt.b; git add a.txt"
BOTH = pytest.mark.parametrize("way", ["wrapper", "job"])


@pytest.fixture
def repo(tmp_path, monkeypatch):
    """With a staged edit that its hook fixes, and an unstaged one in the same file."""
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    repo = new_repo(tmp_path / "repo", {"a.txt": LINES})
    set_hooks(repo, pre_commit=FIX)
    stage(repo)
    write(repo, {"a.txt": (repo / "a.txt").read_text() + "mine\n"})
    return repo


def meanwhile(repo, command):
    """Have the user run this in their checkout, while the hook is at work."""
    set_hooks(repo, pre_commit=f"{FIX}; cd {repo}; rm .git/hooks/pre-commit; {command}")


def killed_commit(repo, **env):
    command = [*MENDLOOP, "commit", "-m", "Killed"]
    how = {"env": os.environ | env, "start_new_session": True, "capture_output": True}
    return subprocess.run(command, cwd=repo, **how).returncode == -signal.SIGKILL


def kill_after_the_commit(repo):
    set_hooks(repo, post_commit="kill -9 0")
    assert killed_commit(repo)
    set_hooks(repo, post_commit="")


def subjects(repo, ref="HEAD"):
    return git(repo, "log", "--format=%s", ref).splitlines()


def assert_mended(repo):
    assert (repo / "a.txt").read_text() == FIXED + "mine\n"
    assert git(repo, "show", "HEAD:a.txt") + "\n" == FIXED
    assert git(repo, "status", "--short") == " M a.txt"
    assert not [*repo.glob(".git/mendloop-journal-*"), *repo.glob(".git/*.lock")]


@BOTH
def test_switching_branch_leaves_the_new_branch_and_its_files_alone(repo, way):
    before = (repo / "a.txt").read_text()
    meanwhile(repo, "git switch -qc other")
    assert commit_by(way, repo)
    assert (subjects(repo, "main"), subjects(repo)) == (["feat: work", "Start"], ["Start"])
    assert (git(repo, "status", "--short"), (repo / "a.txt").read_text()) == ("MM a.txt", before)
    assert "checkout: moving" in git(repo, "reflog", "-1")


@BOTH
@pytest.mark.parametrize(
    ("start", "command", "left"),
    [
        ("--detach", "git commit -qm Theirs", ["Theirs", "Start"]),
        ("--detach", "git switch -q main", ["Start"]),
        ("main", "git commit -qm Theirs", ["Theirs", "Start"]),
    ],
)
def test_a_head_that_moved_is_not_overwritten(repo, way, start, command, left):
    git(repo, "switch", "-q", start)
    meanwhile(repo, command)
    assert not commit_by(way, repo)
    assert subjects(repo) == left
    assert (repo / "a.txt").read_text().endswith("mine\n")


def test_pruning_in_the_copy_spares_what_only_the_users_index_holds(repo):
    stage(repo, "b.txt", "only in the index\n")
    write(repo, {"b.txt": None})
    set_hooks(repo, pre_commit="git gc -q --prune=now; git prune; git repack -qad; true")
    assert commit_by("wrapper", repo, "-m", "Work", "a.txt")
    assert git(repo, "show", ":b.txt") == "only in the index"


def test_a_hook_that_adds_everything_commits_no_link_to_a_large_file(repo):
    write(repo, {"large [1].dat": b"x" * 2_000_000})
    set_hooks(repo, pre_commit="test -s large*; git add --all")
    assert commit_by("wrapper", repo)
    assert git(repo, "ls-tree", "--name-only", "HEAD") == "a.txt"


def test_a_locked_index_is_refused_and_its_lock_kept(repo):
    write(repo, {".git/index.lock": ""})
    done = mendloop("commit", "-m", "Work", cwd=repo)
    assert (done.returncode, "index.lock exists" in done.stderr) == (1, True)
    assert (subjects(repo), (repo / ".git/index.lock").exists()) == (["Start"], True)


@BOTH
@pytest.mark.parametrize("start", ["main", "--detach"])
def test_the_next_run_mends_even_without_the_copy(repo, tmp_path, way, start):
    git(repo, "switch", "-q", start)
    kill_after_the_commit(repo)
    shutil.rmtree(next(tmp_path.glob("tmp/mendloop-commit-*")))
    set_hooks(repo, pre_commit="")
    stage(repo, "b.txt")
    assert commit_by(way, repo)
    assert subjects(repo) == ["feat: work", "Killed", "Start"]
    assert "commit: Killed" in git(repo, "reflog")
    assert_mended(repo)


@pytest.mark.parametrize("by", ["prune", "a commit elsewhere"])
def test_the_copy_of_a_killed_commit_is_removed(repo, tmp_path, by):
    kill_after_the_commit(repo)
    [copy] = tmp_path.glob("tmp/mendloop-commit-*/*")
    if by == "prune":
        mendloop("prune", "--older-than", "1")
    else:
        stage(other := new_repo(tmp_path / "other", {"a.txt": LINES}))
        assert mendloop("commit", "-m", "Work", "a.txt", cwd=other).returncode == 0
    assert not copy.exists()


def test_a_copy_that_is_in_use_is_not_removed(repo):
    set_hooks(repo, pre_commit=f"{shlex.join(MENDLOOP)} prune --older-than 1 || exit; {FIX}")
    assert commit_by("wrapper", repo)
    assert_mended(repo)


def test_commits_side_by_side_never_remove_each_others_copies(repo, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    checkout = checkout_at(repo, os.environ)

    def keeps_its_file(number):
        with private_folder(checkout) as folder:
            (folder / str(number)).touch()
            clear_commit_copies()
            return [file.name for file in folder.iterdir()] == [str(number)]

    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(keeps_its_file, range(1_000)))
    assert not [*(tmp_path / "tmp").iterdir()]


def test_with_reftable_a_copy_stays_until_its_commit_is_mended(repo, tmp_path):
    migrate = ["git", "refs", "migrate", "--ref-format=reftable"]
    if subprocess.run(migrate, cwd=repo, capture_output=True).returncode:
        pytest.skip("this git has no reftable")
    set_hooks(repo, post_commit=f"touch {repo}/.git/index.lock")
    assert not commit_by("wrapper", repo, "-m", "Locked")
    (repo / ".git/index.lock").unlink()
    set_hooks(repo, post_commit="")
    mendloop("prune", "--older-than", "0")
    assert "Finished the commit" in mendloop("commit", "-m", "Next", cwd=repo).stderr
    assert subjects(repo) == ["Locked", "Start"]
    assert_mended(repo)
    mendloop("prune", "--older-than", "0")
    assert not [*tmp_path.glob("tmp/mendloop-commit-*")]


def test_mending_replaces_an_untracked_file_that_a_hook_staged(repo):
    write(repo, {"made": "old\n"})
    set_hooks(repo, pre_commit=f"{FIX}; echo new > made; git add made")
    kill_after_the_commit(repo)
    assert not commit_by("wrapper", repo)
    assert_mended(repo)


def test_mending_undoes_a_commit_that_holds_a_link(repo):
    write(repo, {"large": b"x" * 2_000_000})
    set_hooks(repo, pre_commit="git add -f large")
    kill_after_the_commit(repo)
    set_hooks(repo, pre_commit="exit 1")
    assert not commit_by("wrapper", repo)
    assert subjects(repo) == ["Start"]


def test_mending_keeps_what_was_staged_and_edited_since(repo):
    kill_after_the_commit(repo)
    sh(repo, "git add a.txt; echo later >> a.txt")
    staged = git(repo, "show", ":a.txt")
    set_hooks(repo, pre_commit="exit 1")
    assert not commit_by("wrapper", repo)
    assert (repo / "a.txt").read_text() == FIXED + "mine\nlater\n"
    assert git(repo, "show", ":a.txt") == staged


def test_a_commit_that_was_undone_since_is_not_mended(repo):
    kill_after_the_commit(repo)
    git(repo, "reset", "-q", "--hard", "HEAD~")
    assert not commit_by("wrapper", repo)
    assert (subjects(repo), git(repo, "status", "--short")) == (["Start"], "")


def test_a_killed_merge_commit_is_not_made_twice(repo):
    side = git(repo, "commit-tree", "-p", "HEAD", "-m", "Side", "HEAD^{tree}")
    write(repo, {".git/MERGE_HEAD": f"{side}\n"})
    kill_after_the_commit(repo)
    assert not commit_by("wrapper", repo)
    assert (subjects(repo).count("Killed"), (repo / ".git/MERGE_HEAD").exists()) == (1, False)
    assert_mended(repo)


@pytest.mark.parametrize("command", ["diff-tree", "diff-index", "--refresh", "merge-file"])
def test_a_kill_in_the_midst_of_the_update(repo, tmp_path, command):
    real = shutil.which("git")
    killer = f'#!/bin/sh\ncase " $* " in *" {command} "*) kill -9 0;; esac\nexec {real} "$@"'
    write(tmp_path, {"bin/git": killer})
    assert killed_commit(repo, PATH=f"{tmp_path}/bin:{os.environ['PATH']}")
    assert (repo / "a.txt").read_text().endswith("mine\n")
    assert "Finished the commit" in mendloop("commit", "-m", "Next", cwd=repo).stderr
    assert_mended(repo)


def test_a_job_finds_the_commit_that_the_reflog_names_it_in(repo):
    with Client() as client:
        queued = client.submit(CommitJob(repo=repo, message="Work"), detach=True)
        sh(
            repo,
            f"""cp .git/index ../index; cp a.txt ../a.txt; git checkout -q a.txt
            GIT_REFLOG_ACTION='mendloop {queued.id} try 2' git commit -qm Work
            mv ../index .git/index; mv ../a.txt a.txt""",
        )
        assert client.wait(queued.id).evidence.commit == git(repo, "rev-parse", "HEAD")
    assert_mended(repo)


def test_a_job_refuses_a_checkout_whose_root_leads_to_another_repository(repo, tmp_path):
    new_repo(elsewhere := tmp_path / "elsewhere", {})
    git(elsewhere, "config", "core.worktree", repo)
    with Client() as client, pytest.raises(BadInput, match="git directory elsewhere"):
        client.submit(CommitJob(repo=elsewhere, message="Work"))


@pytest.mark.parametrize(
    ("way", "end"),
    [("job", "sleep 60"), *product(["job", "wrapper"], ["kill -9 $PPID", "kill -9 $$"])],
)
def test_what_a_hook_had_half_written_is_neither_committed_nor_brought_back(run, repo, way, end):
    write(repo, {"untracked.txt": "mine"})
    half = ": > a.txt; : > untracked.txt; echo '- files were modified by this hook'"
    set_hooks(repo, pre_commit=f"[ -s a.txt ] || exit 0; {half}; {end}")
    asked = ("rev-parse HEAD", "write-tree", "hash-object a.txt untracked.txt")
    before = [git(repo, *each.split()) for each in asked]
    if way == "job":
        said = run(CommitJob(repo=repo, message="Work", check_timeout=2)).escalation.root_cause
    else:
        said = mendloop("commit", "-m", "Work", cwd=repo).stderr
    assert "Git or a hook was killed" in said
    assert [git(repo, *each.split()) for each in asked] == before


@BOTH
@pytest.mark.parametrize(
    ("colour", "victim"), [("always", "$$"), ("never", "$$"), ("never", "$PPID")]
)
def test_a_formatter_that_is_killed_gets_no_second_try(tmp_path, monkeypatch, way, colour, victim):
    monkeypatch.setenv("PRE_COMMIT_COLOR", colour)
    scripts = {"fix": "grep -q mended a.txt || echo mended >> a.txt"}
    scripts["die"] = f"grep -q half a.txt && exit; echo half mended > a.txt; kill -9 {victim}"
    hooks = [
        {"id": name, "name": name, "language": "system", "entry": f"sh -c '{script}'"}
        for name, script in scripts.items()
    ]
    config = json.dumps({"repos": [{"repo": "local", "hooks": hooks}]})
    repo = new_repo(tmp_path / "repo", {"a.txt": LINES, ".pre-commit-config.yaml": config})
    sh(repo, "pre-commit install")
    stage(repo)
    staged = git(repo, "write-tree")
    assert (commit_by(way, repo), git(repo, "write-tree")) == (False, staged)


def test_a_hook_that_quotes_such_words_was_not_killed(repo):
    said = "echo '- files were modified by this hook'; echo '+x = - exit code: -1'"
    set_hooks(repo, pre_commit=f"grep -q mended a.txt && exit; echo mended > a.txt; {said}; exit 1")
    assert commit_by("job", repo)


def test_a_job_whose_post_commit_hook_hangs_has_its_commit(run, repo):
    set_hooks(repo, post_commit="sleep 60")
    record = run(CommitJob(repo=repo, message="Work", check_timeout=2))
    assert record.evidence.commit == git(repo, "rev-parse", "HEAD")
    assert_mended(repo)
