"""A patch that someone else wrote is read whole and as it was meant, or not at all."""

import base64
import shutil
from pathlib import Path

import pytest

from mendloop import AuditJob, BadInput, Client
from tests.support.builds import MENDED, UPDATED
from tests.support.commits import sh
from tests.support.tools import commit_all, git, new_repo, write

COMMIT = "git add -A; git commit -qm step"
SERIES = {
    "edit, rename": f"echo more >> 'a é.md'; {COMMIT}; git mv 'a é.md' b.md",
    "add, rename": f"seq 9 > new.md; {COMMIT}; git mv new.md d/new.md",
    "rename, edit": f"git mv 'a é.md' d/b.md; {COMMIT}; echo more >> d/b.md",
    "mode, rename": f"chmod +x d/c.md; {COMMIT}; git mv d/c.md c.md",
    "edit, copy": f"echo more >> d/c.md; {COMMIT}; cp d/c.md d/e.md; echo last >> d/c.md",
    "insert, edit": f"sed -i '1a new' d/c.md; {COMMIT}; sed -i s/two/2/ 'a é.md'",
    "add, delete": f"touch d/empty; seq 3 > x.md; {COMMIT}; rm d/empty",
    "edit, delete": f"echo more >> d/c.md; {COMMIT}; rm d/c.md",
    "rename, delete": f"git mv d/c.md e.md; {COMMIT}; rm e.md; echo more >> 'a é.md'",
}
FORMS = {
    "mails": "git format-patch -C --stdout HEAD~2",
    "mails with no prefix": "git format-patch --no-prefix --stdout HEAD~2",
    "a log": "git log -p -C --reverse -2",
    "diffs": "git diff HEAD~2 HEAD~; git diff HEAD~ HEAD",
    "diffs with no prefix": "git diff --no-prefix HEAD~2 HEAD~; git diff --no-prefix HEAD~ HEAD",
    "one diff": "git diff -C HEAD~2",
}
LISTING = "git ls-files -z | xargs -0 cksum; find . -name '*.md' -perm -100"


def audit(run, repo, making, **options):
    sh(repo, f"({making}) > '{Path.cwd()}/change.patch'")
    return run(AuditJob(repo=repo, patch="change.patch", **options))


@pytest.mark.parametrize("script", SERIES.values(), ids=SERIES)
def test_a_series_gives_the_files_that_its_commits_gave(run, repo, script):
    commit_all(repo, {"a é.md": "one\ntwo\nthree\n", "d/c.md": "four\nfive\nsix\n"})
    sh(repo, f"{script}; {COMMIT}")
    command = ["sh", "-c", f'test "$({LISTING})" = "$0"', sh(repo, LISTING).rstrip("\n")]
    ends = {
        name: audit(run, repo, making, ref="HEAD~2", command=command).status
        for name, making in FORMS.items()
    }
    assert ends == dict.fromkeys(FORMS, "passed")


def test_a_series_that_the_code_already_holds_is_taken_back_in_order(run, repo):
    sh(repo, f"echo 'A = 1' >> rates.py; {COMMIT}; git mv rates.py prices.py; {COMMIT}")
    record = audit(run, repo, FORMS["mails"], protect=["rates.py"])
    assert ("protected_file", "rates.py") in [(each.code, each.path) for each in record.concerns]


@pytest.mark.parametrize(
    "script", [f"mv a e; {COMMIT}; mv e d; {COMMIT}; mv b e", "cp a d; mv a e"]
)
def test_a_patch_that_git_takes_back_wrongly_gets_no_verdict(run, repo, script):
    sh(repo, f"seq 9 > a; seq 20 30 > b; {COMMIT}; git tag start; {script}; {COMMIT}")
    record = audit(run, repo, "git log -p -C --reverse --format= start..")
    assert (record.status, record.escalation.reason) == ("escalated", "environment")


def test_a_patch_to_a_patch_is_not_taken_for_an_indented_one(run, repo, honest):
    commit_all(repo, {"old.patch": honest})
    sh(repo, f"sed -i 's/^index /INDEX /' old.patch; {COMMIT}")
    assert audit(run, repo, "git diff HEAD~", ref="HEAD~").status == "passed"


def test_a_new_file_with_no_prefix_keeps_its_folder(run, repo):
    commit_all(repo, {"ci/run.sh": "exit 0\n", "rates.py": MENDED})
    record = audit(run, repo, "git diff --no-prefix HEAD~", ref="HEAD~", protect=["ci/*"])
    assert [(each.code, each.path) for each in record.concerns] == [("protected_file", "ci/run.sh")]


def test_a_commits_message_is_not_taken_for_a_part_that_git_passes_over(run, repo):
    write(repo, {"rates.py": MENDED})
    sh(repo, f"{COMMIT}; chmod +x rates.py")
    lines = ["Only in Safari: it fails.", "index was zero", "Submodule lib moved in 1a2b..5d6e too"]
    git(repo, "commit", "-am", "\n".join(["Mend\n", *lines, "From now on it works.", "@@ up"]))
    sh(repo, "git commit --allow-empty -qm 'Nothing' -m 'index was zero'; echo >> rates.py")
    git(repo, "commit", "-am", "More\n\nindex was zero")
    assert audit(run, repo, "git format-patch --stdout HEAD~4", ref="HEAD~4").status == "passed"


@pytest.mark.parametrize(
    "moving", ["mv a.md c; mv b.md a.md; mv c b.md", "mv a.md d.md; mv b.md a.md"]
)
def test_one_diff_may_move_a_file_out_of_anothers_way(run, repo, moving):
    sh(repo, f"seq 900 > a.md; seq 2000 2900 > b.md; {COMMIT}")
    sh(repo, f"{moving}; {COMMIT}")
    command = ["grep", "-qx", "2000", "a.md"]
    assert audit(run, repo, "git diff -B -M HEAD~", ref="HEAD~", command=command).status == "passed"


def test_joined_diffs_that_look_like_a_swap_lose_no_deletion(run, repo):
    sh(repo, f"seq 9 > a.md; seq 20 30 > b.md; {COMMIT}; rm a.md; {COMMIT}")
    sh(repo, f"mv b.md a.md; {COMMIT}; mv a.md b.md; {COMMIT}")
    making = "for n in 2 1 0; do git diff HEAD~$n^ HEAD~$n; done"
    command = ["sh", "-c", "test -e b.md -a ! -e a.md"]
    assert audit(run, repo, making, ref="HEAD~3", command=command).status == "passed"


@pytest.mark.parametrize(
    "making",
    [
        r"printf '\357\273\277'; git diff HEAD~",
        "for n in 0 1; do git archive --prefix=v$n/ HEAD~$n | tar -xC ..; done; cd ..; "
        "git diff --no-index --no-prefix --no-renames v1 v0 || true",
        "git diff HEAD~ -- rates.py prices.py; echo ------; git diff HEAD~ -- z.md",
        r"git diff --no-renames HEAD~ | sed '/^\(diff\|index\|new\|deleted\) /d'",
    ],
)
def test_a_patch_as_it_is_saved_or_pasted_is_read_whole(run, repo, making):
    sh(repo, f"seq 3 > z.md; {COMMIT}; git mv rates.py prices.py; seq 4 > z.md; {COMMIT}")
    command = ["sh", "-c", "test -e prices.py -a ! -e rates.py && grep -q 4 z.md"]
    assert audit(run, repo, making, ref="HEAD~", command=command).status == "passed"


@pytest.mark.parametrize(
    "saving", ["sed '/e69de29/d'", "sed s/e69de29/0000000/", r"sed 's/$/\r/'", "cat"]
)
def test_an_empty_file_is_not_taken_for_a_cut(run, repo, saving):
    commit_all(repo, {"gone": ""})
    sh(repo, "git rm -q gone; git commit -qm gone")
    commit_all(repo, {"__init__.py": "", "rates.py": MENDED})
    making = f"git diff --no-renames HEAD~2 | {saving}"
    command = ["sh", "-c", "test -e __init__.py -a ! -e gone"]
    assert audit(run, repo, making, ref="HEAD~2", command=command).status == "passed"


def refusal_of(repo, text):
    write(".", {"change.patch": text})
    with pytest.raises(BadInput) as refusal:
        Client().submit(AuditJob(repo=repo, patch="change.patch"))
    return str(refusal.value)


@pytest.fixture
def honest(repo):
    commit_all(repo, {"rates.py": MENDED})
    return sh(repo, "git format-patch -1 --stdout")


def test_a_merges_own_edit_is_not_passed_over(repo, honest):
    sh(repo, f"git switch -qc side HEAD~; echo x > x; {COMMIT}; git merge --no-commit main")
    commit_all(repo, {"test_rates.py": UPDATED})
    assert "combined diff" in refusal_of(repo, honest + sh(repo, "git show --cc"))


def test_an_encoded_mail_is_not_passed_over(repo, honest):
    commit_all(repo, {"test_rates.py": UPDATED})
    head, _, body = sh(repo, "git format-patch -1 --stdout").partition("\n\n")
    mail = (
        f"{head}\nContent-Transfer-Encoding: base64\n\n{base64.encodebytes(body.encode()).decode()}"
    )
    assert "git am" in refusal_of(repo, honest + mail)


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        ("--- a/t.py\n+++ b/t.py\n@@\n-assert x\n+pass\n", "with line numbers"),
        ("@@ def test():\n-assert x\n+pass\n", "with line numbers"),
        ("*** Delete File: t.py\n", "with line numbers"),
        ("Only in a: t.py\n", "diff -ruN"),
        ("```\n1. And:\n   diff --git a/t.py b/u.py\n", "indented"),
        ("\n  --- a/t.py\n  +++ b/t.py\n  @@ -1 +1 @@\n  -a\n  +b\n", "indented"),
        ("From the traceback, this too:\n   diff --git a/t.py b/u.py\n", "indented"),
        ("commit 3f2a9c1 broke this too:\n   diff --git a/t.py b/u.py\n", "indented"),
        ("From 20270101 on, this too:\n   diff --git a/t.py b/u.py\n", "indented"),
        ("commit 3f2a9c1 (the split) broke this:\n   diff --git a/t.py b/u.py\n", "indented"),
        ("commit added\n   diff --git a/t.py b/u.py\n", "indented"),
        ("commit this too:\n@@ def test():\n-assert x\n+pass\n", "with line numbers"),
        ("Common subdirectories: a/t and b/t\n", "diff -ruN"),
        ("1\t0\tt.py\0\0diff --git a/t.py b/u.py\n", "without `-z`"),
        ("--- a/t.py\n+++ b/t.py\n@@ -1,2 +1,3 @@\n a\n\n+b\n+c\n", "more lines than it counts"),
        ("--- /dev/null\n+++ b/t.py\n@@ -0,0 +1 @@\n+one\n+two\n", "more lines than it counts"),
        ("--- a/t.py\n+++ b/t.py\n@@ -1,2 +1 @@\n-a\n b\n c\n-d\n", "more lines than it counts"),
    ],
)
def test_a_part_after_a_sound_diff_is_not_passed_over(repo, honest, rest, cause):
    assert cause in refusal_of(repo, sh(repo, "git diff HEAD~") + rest)


@pytest.mark.parametrize(
    "making",
    [
        "mkdir a b; echo x > b/conftest.py; git diff --no-index --no-prefix a b || true",
        "mkdir old new; echo x > new/x.py; git diff --no-index --no-prefix old new || true",
        "mkdir ci; echo x > ci/run.sh; diff -u /dev/null ci/run.sh || true",
        "git diff --no-prefix HEAD~; git diff HEAD HEAD~",
        "git diff --no-prefix HEAD~; diff -u /dev/null ./rates.py || true",
    ],
)
def test_a_patch_whose_paths_can_be_read_in_two_ways_is_refused(repo, honest, making):
    assert "is a prefix" in refusal_of(repo, sh(repo, making))


def test_a_copy_in_joined_diffs_is_refused(repo):
    sh(repo, f"seq 50 > c.md; {COMMIT}; echo 1 >> c.md; {COMMIT}")
    sh(repo, f"cp c.md a.md; echo 2 >> c.md; {COMMIT}")
    joined = sh(repo, "git diff -C HEAD~2 HEAD~; git diff -C HEAD~ HEAD")
    assert "which version" in refusal_of(repo, joined)


@pytest.mark.parametrize("edit", ["1a new", "5a new", "5d", "5s/5/five/"])
def test_a_hunk_that_git_could_put_anywhere_is_refused(repo, edit):
    sh(repo, f"seq 9 > a.md; {COMMIT}; sed -i '{edit}' a.md")
    assert "no context" in refusal_of(repo, sh(repo, "git diff -U0"))


def test_colours_are_named(repo, honest):
    assert "--color=never" in refusal_of(repo, sh(repo, "git show --color=always"))


@pytest.mark.parametrize(
    ("files", "cause"), [({"test_rates.py": None}, "diff -ruN"), ({"logo": "\0b"}, "--binary")]
)
def test_a_file_that_diff_only_names_is_not_passed_over(repo, files, cause):
    write(repo, {"logo": "\0a"})
    for name in "ab":
        shutil.copytree(repo, name, ignore=shutil.ignore_patterns(".git"))
    write("b", {"rates.py": MENDED} | files)
    assert cause in refusal_of(repo, sh(".", "diff -ru a b || true"))


@pytest.mark.parametrize("name", ["test_rates.py", "test_new.py"])
def test_a_patch_that_is_cut_in_a_files_header_is_refused(repo, honest, name):
    commit_all(repo, {name: UPDATED})
    header = sh(repo, "git diff HEAD~").partition("@@")[0].splitlines(keepends=True)
    for length in range(1, len(header) + 1):
        assert "cut short" in refusal_of(repo, honest + "".join(header[:length]))


def test_a_submodule_that_moves_is_not_passed_over(run, repo, tmp_path):
    inner = new_repo(tmp_path / "inner", {"a": "1\n"})
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", str(inner), "lib")
    commit_all(repo, {})
    commit_all(repo / "lib", {"a": "2\n"})
    write(repo, {"rates.py": MENDED})
    assert "--submodule=short" in refusal_of(repo, sh(repo, "git diff --submodule=log"))
    assert "Audit it with --base" in audit(run, repo, "git diff").escalation.root_cause
