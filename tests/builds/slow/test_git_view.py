"""Git commands in the copy see what they see in the checkout, on this host and on another."""

import os
import shutil
import subprocess
import sys

import pytest

from mendloop import AuditJob, Client
from mendloop.kinds.builds import packing
from mendloop_core.snapshot import Snapshot
from tests.support.builds import BROKEN, FIXING, MENDED, RATES, agent_changing, contents, shell
from tests.support.tools import commit_all, git, needs, new_repo, write

QUESTIONS = """
git branch --show-current; git rev-parse HEAD main @{upstream} origin/HEAD FETCH_HEAD
git rev-parse --abbrev-ref @{upstream}; git for-each-ref; git describe --dirty; git log --oneline --all
git diff origin/main...HEAD; git diff main; git diff; git diff --cached; git status --short; git ls-files
"""
NO_TODO_SINCE_MAIN = "! git diff --name-only main...HEAD 2>/dev/null | xargs -r grep TODO | grep ."


def same_as_in(checkout, questions):
    """A check that passes where git answers as it does in the checkout."""
    said = subprocess.run(["sh", "-ec", questions], cwd=checkout, capture_output=True, check=True)
    (expected := checkout.parent / "expected").write_bytes(said.stdout)
    return f"(set -e; {questions}\n) | diff '{expected}' -"


@pytest.fixture
def upstream(tmp_path):
    upstream = new_repo(tmp_path / "upstream", RATES | {"docs/guide.md": "first\n"})
    git(upstream, "tag", "-am", "One", "v1")
    git(upstream, "config", "uploadpack.allowFilter", "true")
    return upstream


def cloned(upstream, *options):
    git(upstream.parent, "clone", "-q", *options, f"file://{upstream}", "clone")
    return upstream.parent / "clone"


@pytest.fixture
def feature(upstream):
    """A branch off main, which has moved on, with work in every state."""
    clone = cloned(upstream)
    git(clone, "checkout", "-qb", "feature", "origin/main")
    commit_all(clone, {"feature.py": "# TODO\n", "both.py": "1\n"})
    commit_all(upstream, {"later.py": ""})
    git(clone, "fetch", "-q")
    write(clone, {"both.py": "2\n", "staged.py": "new\n", "intended.py": "soon\n"})
    git(clone, "add", "both.py", "staged.py")
    git(clone, "add", "-N", "intended.py")
    write(clone, {"both.py": "3\n", "untracked.py": "", "docs/guide.md": None})
    return clone


def test_refs_and_the_index_are_the_checkouts(run, feature, sandbox):
    record = run(shell(feature, same_as_in(feature, QUESTIONS), sandbox=sandbox))
    assert record.status == "passed", record.failure


def test_they_travel_through_redis(feature, elsewhere):
    same, red = elsewhere(
        shell(feature, same_as_in(feature, QUESTIONS)), shell(feature, NO_TODO_SINCE_MAIN)
    )
    assert same.status == "passed", same.failure
    assert red.status == "escalated"


def test_a_large_history_is_cut_and_a_check_that_needs_more_is_told(
    feature, elsewhere, monkeypatch
):
    monkeypatch.setattr(packing, "WHOLE_HISTORY_BYTES", 0)
    git(
        feature,
        "branch",
        "release",
        git(feature, "commit-tree", "-m", "Other", git(feature, "write-tree")),
    )
    write(feature, {"both.py": "4\n"})
    git(feature, "add", "both.py")
    for number in range(35):
        git(feature, "commit", "-q", "--allow-empty", "-m", str(number))
    write(feature, {"check.sh": "git diff release 2>/dev/null; true"})
    same, red, cut = elsewhere(
        shell(feature, same_as_in(feature, QUESTIONS)),
        shell(feature, NO_TODO_SINCE_MAIN),
        shell(feature, "sh check.sh"),
    )
    assert (same.status, red.escalation.reason) == ("passed", "no_fixer"), same.failure
    assert cut.escalation.reason == "environment"
    assert "too large to send" in cut.escalation.root_cause


def test_a_shallow_clone_travels(upstream, elsewhere):
    commit_all(upstream, {"a": ""})
    clone = cloned(upstream, "--depth=1")
    [record] = elsewhere(
        shell(clone, same_as_in(clone, "git log; git rev-parse --is-shallow-repository"))
    )
    assert record.status == "passed", record.failure


def test_a_url_is_as_a_clone_on_that_branch(run, upstream):
    git(upstream, "checkout", "-qb", "feature")
    commit_all(upstream, {"feature.py": "# TODO\n"})
    git(upstream, "checkout", "-q", "main")
    on_feature = 'test "$(git branch --show-current) $(git diff --name-only origin/main...)" = "feature feature.py"'
    url = f"file://{upstream}"
    assert run(shell(url, on_feature, ref="feature")).status == "passed"
    assert run(shell(url, NO_TODO_SINCE_MAIN, ref="feature")).status == "escalated"


def test_a_patch_hides_no_change_from_a_check_of_what_changed(run, repo):
    write(repo, {"rates.py": f"{BROKEN}# TODO\n"})
    line = "! git diff --name-only | xargs -r grep TODO | grep ."
    agent = agent_changing({"rates.py": f"{MENDED}# TODO\n"})
    assert run(shell(repo, line, agent=agent, max_attempts=1)).status == "escalated"
    assert run(shell(repo, line, agent=FIXING)).status == "fixed"


def test_a_check_that_generated_files_are_current_can_be_fixed(run, repo):
    commit_all(repo, {"copy.py": "stale"})
    generate = "cp rates.py copy.py"
    record = run(shell(repo, f"{generate} && git diff --exit-code", fix_with=[generate]))
    assert record.status == "fixed"


def test_each_commit_of_a_bisection_is_checked_out(run, repo):
    good = commit_all(repo, {"a": "1"})
    culprit = commit_all(repo, {"a": "2"}, "WIP")
    commit_all(repo, {"a": "3"})
    line = "git diff --quiet HEAD && ! git log --format=%s | grep WIP"
    assert run(shell(repo, line, good=good)).escalation.culprit == culprit


def test_a_submodule_is_one_in_the_copy(run, repo, tmp_path, sandbox):
    git(repo, "submodule", "add", "-q", new_repo(tmp_path / "lib", {"lib.txt": "x"}), "lib")
    commit_all(repo, {})
    questions = "git submodule -q update --init; git status --short; git diff HEAD~; git submodule foreach git rev-parse HEAD"
    record = run(shell(repo, same_as_in(repo, questions), sandbox=sandbox))
    assert record.status == "passed", record.failure
    git(repo / "lib", "tag", "v1")
    assert (
        "a submodule has none"
        in run(shell(repo, "git -C lib describe --tags")).escalation.root_cause
    )


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_an_edit_that_git_overlooks_is_checked(run, repo, flag):
    commit_all(repo, {"rates.py": MENDED})
    git(repo, "update-index", flag, "rates.py")
    write(repo, {"rates.py": BROKEN})
    assert run(shell(repo, "grep -q 3 rates.py")).status == "escalated"


def test_a_check_that_fetches_is_told_why_it_cannot(run, feature):
    escalation = run(shell(feature, "git fetch origin main", agent=FIXING)).escalation
    assert (escalation.reason, "no remote" in escalation.root_cause) == ("environment", True)
    assert "no_remote" in [each.code for each in run(shell(feature, "git remote")).warnings]


@pytest.mark.parametrize("kind", ["blob:none", "tree:0"])
def test_a_partial_sparse_clone_is_fixed_and_bisected(run, upstream, sandbox, kind):
    good = commit_all(upstream, {"rates.py": MENDED, "docs/test_outside.py": "assert 0"})
    culprit = commit_all(upstream, {"rates.py": BROKEN, "docs/guide.md": "second\n"})
    commit_all(upstream, {"a": ""})
    clone = cloned(upstream, f"--filter={kind}", "--sparse")
    write(clone, {"uncommitted": ""})
    before = contents(clone)
    line = "! ls docs && git show v1:docs/guide.md && pytest -q"
    assert run(shell(clone, line, good=good, sandbox=sandbox)).escalation.culprit == culprit
    record = run(shell(clone, line, agent=FIXING, sandbox=sandbox))
    assert record.fix.patch.count("diff --git") == 1
    assert contents(clone) == before
    Client().apply(record.id)
    assert (clone / "rates.py").read_text() == MENDED


def test_a_partial_clone_needs_its_remote_only_for_what_it_lacks(upstream, elsewhere):
    clone = cloned(upstream, "--filter=blob:none", "--sparse")
    shutil.rmtree(upstream)
    fixed, lacking = elsewhere(
        shell(clone, "pytest -q", agent=FIXING), shell(clone, "git show HEAD:docs/guide.md; true")
    )
    assert fixed.status == "fixed"
    assert "partial clone lacks" in lacking.escalation.root_cause


@pytest.fixture
def large(tmp_path):
    needs("git-lfs")
    git(tmp_path, "lfs", "install", "--skip-repo")
    attributes = "*.json filter=lfs diff=lfs merge=lfs -text\n"
    return new_repo(
        tmp_path / "large", RATES | {".gitattributes": attributes, "data.json": "real\n"}
    )


READS_LFS = "grep -qx real data.json && git diff --quiet HEAD data.json && git lfs fsck --pointers && pytest -q"


def test_lfs_files_are_real(run, large, sandbox):
    before = contents(large)
    for repo in (large, f"file://{large}"):
        record = run(shell(repo, READS_LFS, agent=FIXING, sandbox=sandbox))
        assert record.status == "fixed", record.escalation
        assert record.fix.patch.count("diff --git") == 1
    assert contents(large) == before


def test_an_lfs_file_is_taken_from_the_checkout_when_the_store_lacks_it(run, large):
    git(large, "status")
    shutil.rmtree(large / ".git/lfs/objects")
    assert run(shell(large, "grep -qx real data.json", ref="HEAD")).status == "passed"


def test_a_worker_without_the_lfs_files_says_so_even_where_the_check_would_pass(large, elsewhere):
    [record] = elsewhere(shell(large, "! grep real data.json", agent=FIXING))
    assert (record.escalation.reason, record.attempts) == ("environment", ())
    assert "1 Git LFS file, such as data.json" in record.escalation.root_cause


def test_a_checkout_of_pointers_passes_but_blames_no_code_unless_told_to(run, large, monkeypatch):
    skipping = os.environ | {"GIT_LFS_SKIP_SMUDGE": "1"}
    subprocess.run(["git", "clone", "-q", f"file://{large}", "clone"], env=skipping, check=True)
    passed = run(shell("clone", "grep oid data.json"))
    assert (passed.status, passed.warnings[-1].code) == ("passed", "lfs_pointers")
    assert "Git LFS" in run(shell("clone", READS_LFS, agent=FIXING)).escalation.root_cause
    monkeypatch.setenv("GIT_LFS_SKIP_SMUDGE", "1")
    assert run(shell("clone", "pytest -q", agent=FIXING)).status == "fixed"


def test_a_patch_may_not_change_an_lfs_file(run, large):
    job = shell(large, "grep new data.json", agent="echo new > data.json", max_attempts=1)
    assert run(job).attempts[0].rejected == "changes data.json, which Git LFS stores"


def test_another_filter_is_named(run, repo):
    commit_all(repo, {".gitattributes": "*.key filter=git-crypt\n", "a.key": "x"})
    assert '"git-crypt"' in run(shell(repo, "true")).warnings[-1].message


def test_a_check_between_commits_sees_the_patch_as_committed_too(run, repo):
    git(repo, "checkout", "-qb", "feature")
    commit_all(repo, {"a": "TODO"})
    sweeping = agent_changing({"a": "done", "b": "TODO"})
    assert (
        run(shell(repo, NO_TODO_SINCE_MAIN, agent=sweeping, max_attempts=1)).status == "escalated"
    )
    assert (
        run(shell(repo, NO_TODO_SINCE_MAIN, agent=agent_changing({"a": "done"}))).status == "fixed"
    )


def test_a_check_between_commits_takes_a_patch_to_a_submodule(run, repo, tmp_path):
    git(repo, "submodule", "add", "-q", new_repo(tmp_path / "lib", {"state": "red\n"}), "lib")
    commit_all(repo, {"a": "a"})
    write(tmp_path, {"patch": "--- a/lib/state\n+++ b/lib/state\n@@ -1 +1 @@\n-red\n+green\n"})
    command = ["sh", "-c", f"{NO_TODO_SINCE_MAIN} && grep green lib/state"]
    record = run(AuditJob(repo=repo, patch=tmp_path / "patch", command=command))
    assert (record.escalation.reason, record.concerns[0].code) == ("refused", "submodule")


def test_a_check_between_commits_takes_a_patch_of_tests_alone(run, tmp_path):
    repo = new_repo(tmp_path / "repo", {"tests/test_a.py": "def test_a():\n    assert 1\n"})
    patch = "--- /dev/null\n+++ b/tests/test_b.py\n@@ -0,0 +1,2 @@\n+def test_b():\n+    assert 2\n"
    write(tmp_path, {"patch": patch})
    command = ["sh", "-c", f"{NO_TODO_SINCE_MAIN} && pytest -q"]
    assert run(AuditJob(repo=repo, patch=tmp_path / "patch", command=command)).status == "passed"


@pytest.mark.skipif(sys.platform != "linux", reason="Its paths are too long for macOS.")
def test_more_absent_paths_than_a_command_line_takes(run, tmp_path):
    folder = "/".join(["f" * 200] * 14)
    files = {f"{folder}/{name}": "" for name in ("kept", *range(os.sysconf("SC_ARG_MAX") // 2_800))}
    test = "def test_rate():\n    assert open('rates.json').read() == '5'\n"
    repo = new_repo(tmp_path / "repo", files | {"rates.json": "4", "tests/test_rates.py": test})
    git(repo, "sparse-checkout", "set", "--no-cone", "kept", "rates.json", "tests")
    write(repo, {"rates.json": "5"})
    assert [each.code for each in run(AuditJob(repo=repo, base="HEAD")).concerns] == [
        "data_changed"
    ]


def test_a_submodules_index_is_not_written(tmp_path):
    inner = new_repo(tmp_path / "inner", {"a": "a"})
    root = new_repo(tmp_path / "repo", {"b": "b"})
    git(root, "submodule", "add", "-q", str(inner), "inner")
    os.utime(root / "inner/a", (1, 1))
    before = (index := root / ".git/modules/inner/index").read_bytes()
    Snapshot(root, tmp_path / "scratch").commit(git(root, "rev-parse", "HEAD"), with_work=True)
    assert index.read_bytes() == before
