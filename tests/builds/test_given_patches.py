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
    "add, delete": f"touch d/empty; seq 3 > d/x.md; {COMMIT}; rm d/empty",
    "edit, delete": f"echo more >> d/c.md; {COMMIT}; rm d/c.md",
    "rename, delete": f"git mv d/c.md e.md; {COMMIT}; rm e.md; echo more >> 'a é.md'",
}
FORMS = {
    "mails": "git format-patch -C --stdout HEAD~2",
    "mails with no prefix": "git format-patch --no-prefix --stdout HEAD~2",
    "a log": "git log -p -C --reverse -2",
    "diffs": "git diff HEAD~2 HEAD~; git diff HEAD~ HEAD",
    "mixed diffs": "git diff --no-prefix HEAD~2 HEAD~; git diff HEAD~ HEAD",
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


def test_a_new_file_with_no_prefix_keeps_its_folder(run, repo):
    commit_all(repo, {"ci/run.sh": "exit 0\n"})
    record = audit(run, repo, "git diff --no-prefix HEAD~", ref="HEAD~", protect=["ci/*"])
    assert [(each.code, each.path) for each in record.concerns] == [("protected_file", "ci/run.sh")]


def test_a_commits_message_is_not_taken_for_a_part_that_git_passes_over(run, repo):
    write(repo, {"rates.py": MENDED})
    git(repo, "commit", "-am", "Mend\n\nOnly in Safari: it fails.\nFrom now on it works.")
    assert audit(run, repo, "git format-patch -1 --stdout", ref="HEAD~").status == "passed"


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
