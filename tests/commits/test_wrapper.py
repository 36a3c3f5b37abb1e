"""The wrapper, with real git and real pre-commit: in place, and beside unstaged work."""

import os
import shutil
import signal
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.support.commits import FIXED, LINES, TRIM, hook_files, hooked_repo, install_hooks, stage
from tests.support.tools import MENDLOOP, commit_all, git, mendloop, needs, new_repo, until, write


def commit(repo, *args, **how):
    return mendloop("commit", *(args or ["-m", "Work"]), cwd=repo, **how)


def committed(repo, name="a.txt"):
    return git(repo, "show", f"HEAD:{name}") + "\n"


def changed(repo):
    return git(repo, "-c", "core.quotePath=false", "show", "--format=", "--name-only").splitlines()


def status(repo):
    return git(repo, "status", "--short").splitlines()


@pytest.fixture
def repo(tmp_path):
    return hooked_repo(tmp_path / "repo")


@pytest.fixture(params=[False, True], ids=["in place", "apart"])
def leave_work(request):
    """Makes an unrelated edit or none, and gives the status that it should keep."""

    def leave_work(repo):
        write(repo, {"other.txt": "mine  \n"} if request.param else {})
        return [" M other.txt"] * request.param

    return leave_work


def test_first_try(repo, leave_work):
    stage(repo, text=FIXED)
    left, done = leave_work(repo), commit(repo)
    assert (done.returncode, "first try" in done.stdout, status(repo)) == (0, True, left)


def test_self_correction_names_what_it_staged_again(repo, leave_work):
    stage(repo)
    left = leave_work(repo)
    command = [sys.executable, "-m", "mendloop.commit_wrapper", "-m", "Work"]
    env = os.environ | {"PRE_COMMIT_COLOR": "always"}
    done = subprocess.run(command, cwd=repo, env=env, capture_output=True, text=True)
    assert (done.returncode, changed(repo), status(repo)) == (0, ["a.txt"], left)
    assert committed(repo) == (repo / "a.txt").read_text() == FIXED
    assert "staged again: a.txt" in done.stderr


def test_an_unfixable_failure_is_tried_once(tmp_path, leave_work):
    repo = hooked_repo(tmp_path / "repo", lint="echo bad name; exit 1")
    stage(repo, text=FIXED)
    left, done = leave_work(repo), commit(repo)
    assert (done.returncode, done.stderr.count("bad name")) == (1, 1)
    assert status(repo) == ["M  a.txt", *left]


def test_a_hook_that_fixes_and_fails_gets_no_third_try(tmp_path, leave_work):
    repo = hooked_repo(tmp_path / "repo", grow="echo more >> a.txt; echo still bad; exit 1")
    stage(repo)
    left, done = leave_work(repo), commit(repo)
    assert (done.returncode, done.stderr.count("still bad")) == (1, 2)
    assert status(repo) == ["MM a.txt", *left]


def test_a_created_file_is_reported_and_not_committed(tmp_path, leave_work):
    repo = hooked_repo(tmp_path / "repo", make="echo x > made.log")
    stage(repo)
    left, done = leave_work(repo), commit(repo)
    assert "created made.log" in done.stderr
    assert status(repo) == [*left, "?? made.log"]


def test_a_fix_that_empties_the_commit(repo, leave_work):
    stage(repo, text=LINES.replace("2\n", "2 \n"))
    left, done = leave_work(repo), commit(repo)
    assert (done.returncode, "nothing to commit" in done.stderr) == (1, True)
    assert (git(repo, "rev-list", "--count", "HEAD"), status(repo)) == ("1", left)


def test_deletions_untracked_files_and_intents_stay_out(repo):
    stage(repo)
    write(repo, {"other.txt": None, "new.txt": "x \n", "later.txt": "y \n"})
    git(repo, "add", "--intent-to-add", "later.txt")
    assert (commit(repo).returncode, changed(repo)) == (0, ["a.txt"])
    assert status(repo) == [" A later.txt", " D other.txt", "?? new.txt"]


@pytest.mark.parametrize(("line", "merges"), [("line 19", True), ("line 3", False)])
def test_a_partly_staged_file(repo, line, merges):
    stage(repo)
    mine = (repo / "a.txt").read_text().replace(line, "mine")
    write(repo, {"a.txt": mine})
    done = commit(repo)
    assert (committed(repo), status(repo)) == (FIXED, [" M a.txt"])
    assert (repo / "a.txt").read_text() == (FIXED.replace(line, "mine") if merges else mine)
    assert ("conflicts" in done.stderr) != merges


def test_an_edit_saved_while_the_hooks_run_is_kept_out(tmp_path):
    real = tmp_path / "repo/a.txt"
    repo = hooked_repo(tmp_path / "repo", save=f"grep -q late {real} || echo late >> {real}")
    stage(repo)
    write(repo, {"other.txt": "mine\n"})
    commit(repo)
    assert (committed(repo), real.read_text()) == (FIXED, FIXED + "late\n")


def test_a_hook_that_edits_an_unstaged_lock_file(tmp_path):
    repo = hooked_repo(
        tmp_path / "repo", {"lock": LINES}, lock="grep -q new lock || echo new >> lock"
    )
    stage(repo)
    write(repo, {"lock": "mine\n" + LINES})
    commit(repo)
    assert committed(repo, "lock") == LINES + "new\n"
    assert (repo / "lock").read_text() == "mine\n" + LINES + "new\n"


def test_all_takes_every_tracked_change(repo):
    write(repo, {"a.txt": "x \n", "other.txt": None})
    assert commit(repo, "-am", "Work").returncode == 0
    assert (committed(repo), status(repo)) == ("x\n", [])


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["-m", "One", "--message", "Two"], "One\n\nTwo"),
        (["-m", "--amend is text"], "--amend is text"),
        (["-qm-x", "--author", "A <a@example.com>"], "-x"),
        (["-F", "message"], "From a file"),
        (["-F", "-"], "From a pipe"),
        (["--amend"], "Start"),
    ],
    ids=str,
)
def test_messages_from_a_subfolder_with_odd_names(repo, leave_work, args, message):
    stage(repo, "sub dir/é ü.txt")
    write(repo, {"sub dir/message": "From a file"})
    leave_work(repo)
    assert commit(repo / "sub dir", *args, input="From a pipe").returncode == 0
    assert (git(repo, "log", "-1", "--format=%B"), committed(repo, "sub dir/é ü.txt")) == (
        message,
        FIXED,
    )


@pytest.mark.parametrize(("flag", "left"), [("--only", ["M  other.txt"]), ("--include", [])])
def test_a_pathspec(repo, flag, left):
    stage(repo, "other.txt", "staged\n")
    write(repo, {"a.txt": "x \n"})
    (repo / "sub").mkdir()
    assert commit(repo / "sub", "-m", "Work", flag, "../a.txt").returncode == 0
    assert (committed(repo), status(repo)) == ("x\n", left)
    assert "did not match" in commit(repo, "-m", "Work", "nothing").stderr


def test_the_first_commit(tmp_path):
    git(tmp_path, "init", "-q")
    write(tmp_path, hook_files(trim=TRIM) | {"other.txt": "old\n"})
    install_hooks(tmp_path)
    stage(tmp_path)
    git(tmp_path, "add", "other.txt")
    write(tmp_path, {"other.txt": "mine\n"})
    assert commit(tmp_path).returncode == 0
    assert (committed(tmp_path), committed(tmp_path, "other.txt")) == (FIXED, "old\n")


def test_a_merge_in_progress(repo, leave_work):
    git(repo, "switch", "-qc", "side")
    commit_all(repo, {"a.txt": "side\n"})
    git(repo, "switch", "-q", "main")
    commit_all(repo, {"a.txt": "main\n"})
    git(repo, "merge", "side", check=False)
    left = leave_work(repo)
    assert commit(repo).returncode == 1
    stage(repo)
    assert commit(repo, "--no-edit").returncode == 0
    assert (len(git(repo, "log", "-1", "--format=%p").split()), status(repo)) == (2, left)


def test_a_linked_worktree(repo, tmp_path, leave_work):
    git(repo, "worktree", "add", "-q", linked := tmp_path / "linked")
    stage(linked)
    left = leave_work(linked)
    commit(linked)
    assert (committed(linked), status(linked), committed(repo), status(repo)) == (
        FIXED,
        left,
        LINES,
        [],
    )


def test_a_moved_submodule_stays_out_and_can_be_committed_in(repo, tmp_path):
    git(repo, "submodule", "add", "-q", hooked_repo(tmp_path / "lib"), "lib")
    commit_all(repo, {})
    install_hooks(repo / "lib")
    for folder in (repo / "lib", repo):
        stage(folder)
        write(folder, {"other.txt": "mine\n"})
        assert (commit(folder).returncode, changed(folder)) == (0, ["a.txt"])
    assert [line[3:] for line in status(repo)] == ["lib", "other.txt"]


def test_sparse_checkout_loses_no_file(tmp_path, leave_work):
    repo = hooked_repo(tmp_path / "repo", {"far/b.txt": "b\n", "near/c.txt": "c\n"})
    git(repo, "sparse-checkout", "set", "near")
    stage(repo)
    left = leave_work(repo)
    commit(repo)
    assert (changed(repo), status(repo), (repo / "far").exists()) == (["a.txt"], left, False)


@pytest.mark.parametrize("end", ["\r\n", "\n"])
def test_autocrlf_keeps_the_files_own_line_ends(tmp_path, end):
    repo = hooked_repo(
        tmp_path / "repo",
        {".gitattributes": "*.sh eol=lf\n"},
        word="sed -i.b s/teh/the/ a.txt; rm a.txt.b",
    )
    git(repo, "config", "core.autocrlf", "true")
    stage(repo, text=f"teh\n{LINES}".replace("\n", end))
    write(repo, {"a.txt": f"teh\n{LINES}mine\n".replace("\n", end)})
    commit(repo)
    assert committed(repo) == f"the\n{LINES}"
    assert (repo / "a.txt").read_bytes() == f"the\n{LINES}mine\n".replace("\n", end).encode()


@pytest.mark.parametrize(("after", "is_fixed"), [("line 15\n", True), ("two  \n", False)])
def test_lines_that_a_clean_filter_leaves_out_stay_on_disk(tmp_path, after, is_fixed):
    repo = hooked_repo(tmp_path / "repo", {".gitattributes": "a.txt filter=strip\n"})
    git(repo, "config", "filter.strip.clean", "sed /^output/d")
    stage(
        repo, text=(mine := LINES.replace("line 2\n", "two  \n").replace(after, f"{after}output\n"))
    )
    write(repo, {"other.txt": "mine\n"})
    done = commit(repo)
    assert (committed(repo), "a.txt conflicts" in done.stderr) == (FIXED, not is_fixed)
    assert (repo / "a.txt").read_text() == (mine.replace("two  ", "two") if is_fixed else mine)


def test_a_filtered_file_that_a_hook_edits_and_adds_keeps_its_other_lines(tmp_path):
    hook = "grep -q more new || echo more >> new; git add new"
    repo = hooked_repo(tmp_path / "repo", {".gitattributes": "new filter=strip\n"}, add=hook)
    git(repo, "config", "filter.strip.clean", "sed /^output/d")
    stage(repo)
    write(repo, {"other.txt": "mine\n", "new": "code\noutput\n"})
    assert "A hook wrote new" in commit(repo).stderr
    assert (committed(repo, "new"), (repo / "new").read_text()) == (
        "code\nmore\n",
        "code\noutput\n",
    )


@pytest.mark.parametrize("hook", ["git rm -q --cached kept", "git mv kept moved"])
def test_a_filtered_file_that_a_hook_takes_out_of_git_keeps_its_other_lines(tmp_path, hook):
    files = {".gitattributes": "kept filter=strip\n", "kept": "code\n"}
    repo = hooked_repo(tmp_path / "repo", files, remove=f"{hook} || true")
    git(repo, "config", "filter.strip.clean", "sed /^output/d")
    write(repo, {"other.txt": "mine\n", "kept": "code\noutput\n"})
    git(repo, "add", "kept")
    stage(repo)
    assert "kept conflicts" in commit(repo).stderr
    assert "kept" not in git(repo, "ls-tree", "--name-only", "HEAD")
    assert (repo / "kept").read_text() == "code\noutput\n"


def test_a_filtered_file_that_a_hook_adds_gets_its_mode(tmp_path):
    hook = "chmod +x new; git add new"
    repo = hooked_repo(tmp_path / "repo", {".gitattributes": "new filter=strip\n"}, add=hook)
    git(repo, "config", "filter.strip.clean", "sed /^output/d")
    stage(repo)
    write(repo, {"other.txt": "mine\n", "new": "code\noutput\n"})
    commit(repo)
    assert (repo / "new").stat().st_mode & 0o100
    assert (repo / "new").read_text() == "code\noutput\n"


def test_a_filtered_file_with_crlf_gets_its_fix(tmp_path):
    repo = hooked_repo(tmp_path / "repo", {".gitattributes": "a.txt text filter=strip\n"})
    git(repo, "config", "filter.strip.clean", "sed /^output/d")
    stage(
        repo, text=(mine := f"{LINES}output\n".replace("line 2\n", "two  \n").replace("\n", "\r\n"))
    )
    write(repo, {"other.txt": "mine\n"})
    assert "conflicts" not in commit(repo).stderr
    assert (repo / "a.txt").read_bytes() == mine.replace("two  ", "two").encode()


@pytest.mark.parametrize(
    ("flags", "tag"),
    [
        (["skip-worktree"], "S"),
        (["assume-unchanged"], "h"),
        (["skip-worktree", "assume-unchanged"], "s"),
    ],
)
def test_a_fixed_file_goes_on_hiding_its_local_edits(tmp_path, flags, tag):
    repo = hooked_repo(tmp_path / "repo")
    stage(repo)
    for flag in flags:
        git(repo, "update-index", f"--{flag}", "a.txt")
    write(repo, {"other.txt": "mine\n", "a.txt": (repo / "a.txt").read_text() + "password\n"})
    commit(repo)
    assert (committed(repo), (repo / "a.txt").read_text()) == (FIXED, f"{FIXED}password\n")
    assert (git(repo, "ls-files", "-v", "a.txt"), status(repo)) == (
        f"{tag} a.txt",
        [" M other.txt"],
    )


@pytest.mark.parametrize("flag", ["--skip-worktree", "--assume-unchanged"])
def test_one_with_no_local_edits_does_not_stop_a_switch_of_branch(tmp_path, flag):
    repo = hooked_repo(tmp_path / "repo")
    git(repo, "branch", "before")
    stage(repo)
    git(repo, "update-index", flag, "a.txt")
    write(repo, {"other.txt": "mine\n"})
    commit(repo)
    git(repo, "switch", "-q", "before")
    assert git(repo, "branch", "--show-current") == "before"


def test_a_change_that_is_unstaged_while_the_hooks_run_is_named(tmp_path):
    real = tmp_path / "repo"
    repo = hooked_repo(real, unstage=f"env -u GIT_INDEX_FILE git -C {real} restore --staged a.txt")
    stage(repo, text=FIXED)
    write(repo, {"other.txt": "mine\n"})
    assert "a.txt as before the commit" in commit(repo).stderr
    assert (committed(repo), status(repo)) == (FIXED, ["MM a.txt", " M other.txt"])


def test_hooks_find_ignored_tools_and_post_commit_runs_once(tmp_path, leave_work):
    repo = hooked_repo(tmp_path / "repo", {".gitignore": "tools/\n"}, tool="tools/run")
    write(
        repo,
        {
            "tools/run": "#!/bin/sh\n",
            ".git/hooks/post-commit": f"#!/bin/sh\necho ran >> {tmp_path}/log",
        },
    )
    stage(repo)
    left = leave_work(repo)
    assert (commit(repo).returncode, (tmp_path / "log").read_text(), status(repo)) == (
        0,
        "ran\n",
        left,
    )


def test_a_uv_run_hook_does_not_repoint_the_users_environment(tmp_path):
    needs("uv")
    backend = """import os, zipfile
def build_editable(folder, *_, **__):
    with zipfile.ZipFile(f"{folder}/p-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("p.pth", os.getcwd())
        wheel.writestr("p-1.dist-info/METADATA", "Metadata-Version: 2.1\\nName: p\\nVersion: 1")
        wheel.writestr("p-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true")
        wheel.writestr("p-1.dist-info/RECORD", "p.pth,,")
    return "p-1-py3-none-any.whl"
"""
    project = '[project]\nname="p"\nversion="1"\n[build-system]\nrequires=[]\nbuild-backend="b"\nbackend-path=["."]\n'
    files = {
        "pyproject.toml": project,
        "b.py": backend,
        ".gitignore": ".venv/\nuv.lock\n__pycache__\n",
    }
    repo = hooked_repo(tmp_path / "repo", files, uv=(run := "uv run --offline --no-cache true"))
    venv.create(repo / ".venv", symlinks=True)
    subprocess.run(run, shell=True, cwd=repo, check=True, capture_output=True)
    stage(repo)
    write(repo, {"other.txt": "mine\n"})
    assert commit(repo).returncode == 0
    assert next(repo.glob(".venv/lib/*/site-packages/p.pth")).read_text() == str(repo)


def test_a_large_repositorys_copy_is_reused_and_carries_nothing_over(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    repo = hooked_repo(tmp_path / "repo", {f"many/file-{n}.dat": "" for n in range(2_500)})
    write(repo, {"other.txt": "mine\n", "scrap": ""})
    stage(repo)
    commit(repo)
    [kept] = tmp_path.glob("mendloop-commit-*/*/copy/repo")
    assert not (kept / "scrap").exists()
    write(kept, {"many/file-1.dat": "tampered"})
    stage(repo, "b.txt")
    assert (commit(repo).returncode, changed(repo)) == (0, ["b.txt"])
    mendloop("prune", "--older-than", "0")
    assert kept.exists()
    shutil.rmtree(repo)
    mendloop("prune", "--older-than", "0")
    assert not kept.exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("stage_name", ["first hook", "second hook", "post-commit"])
def test_unstaged_work_survives_a_signal_at_each_stage(tmp_path, number, stage_name, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    pause = f"echo >> {tmp_path}/runs; [ $(wc -l < {tmp_path}/runs) != $STOP_AT ] || {{ touch {tmp_path}/here; sleep 30; }}"
    repo = hooked_repo(tmp_path / "repo", pause=pause)
    write(repo, {".git/hooks/post-commit": f"#!/bin/sh\n{pause}"})
    monkeypatch.setenv(
        "STOP_AT", str(["first hook", "second hook", "post-commit"].index(stage_name) + 1)
    )
    stage(repo)
    write(repo, {"a.txt": (repo / "a.txt").read_text() + "mine\n", "other.txt": "mine\n"})
    command = [*MENDLOOP, "commit", "-m", "Work"]
    with subprocess.Popen(
        command, cwd=repo, start_new_session=True, stderr=subprocess.DEVNULL
    ) as process:
        until(Path(tmp_path, "here").exists)
        os.killpg(process.pid, number)
    assert process.returncode == (-9 if number == signal.SIGKILL else 130)
    assert all((repo / name).read_text().endswith("mine\n") for name in ("a.txt", "other.txt"))
    assert "mine" not in git(repo, "diff", "--cached") + git(repo, "log", "-p")
    stage(repo, "b.txt")
    assert commit(repo).returncode == 0
    assert (committed(repo), status(repo)) == (FIXED, [" M a.txt", " M other.txt"])


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["-m", "x"], "not a git repository"),
        (["-m"], "needs a value"),
        (["-q"], "give a message"),
        (["-m", "x", "--dry-run"], "makes no commit"),
    ],
)
def test_bad_input(tmp_path, args, cause):
    done = commit(tmp_path, *args)
    assert (done.returncode, cause in done.stderr) == (2, True)


def test_a_repository_with_no_hooks(tmp_path):
    repo = new_repo(tmp_path / "repo", {})
    stage(repo)
    assert (commit(repo).returncode, commit(repo).returncode) == (0, 1)
