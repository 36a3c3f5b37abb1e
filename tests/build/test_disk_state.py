"""The copy has what the checkout's files have on disk, and git does not record."""

import os

import pytest

from tests.support.builds import BROKEN, FIXING, MENDED, shell
from tests.support.tools import commit_all, git, write


def test_line_ends_modes_and_empty_folders_travel(repo, elsewhere):
    git(repo, "config", "core.fileMode", "false")
    git(repo, "config", "core.autocrlf", "input")
    commit_all(repo, {"dos.txt": "a\r\nb\n", "rates.py": BROKEN.replace("\n", "\r\n")})
    (repo / "dos.txt").chmod(0o755)
    (repo / "logs/old").mkdir(parents=True)
    line = "printf 'a\\r\\nb\\n' | cmp dos.txt && test -x dos.txt -a -d logs/old"
    same, fixed = elsewhere(
        shell(repo, f"{line} && git diff-index --quiet HEAD"),
        shell(repo, f"{line} && grep -q 3 rates.py", agent=FIXING),
    )
    assert (same.status, same.warnings) == ("passed", ())
    assert fixed.fix.patch.count("diff --git") == 1


@pytest.mark.parametrize("product", ["a.out", "z.out"])
def test_a_tracked_product_is_as_stale_as_in_the_checkout(run, repo, product):
    rule = f"{product}: rates.py\n\tcp $< $@\n"
    commit_all(repo, {"Makefile": rule, product: MENDED})
    os.utime(repo / product, (0, 0))
    assert run(shell(repo, f"make && grep -q 3 {product}", agent=FIXING)).status == "fixed"


def test_conflicts_and_the_settings_that_change_gits_reports_are_there(run, repo):
    git(repo, "checkout", "-qb", "other")
    commit_all(repo, {"rates.py": "theirs\n"})
    git(repo, "checkout", "-q", "main")
    commit_all(repo, {"rates.py": "ours\n"})
    git(repo, "merge", "other", check=False)
    git(repo, "config", "core.whitespace", "tab-in-indent")
    write(repo, {"tabs": "\tx\n"})
    git(repo, "add", "tabs")
    line = "git status --short | grep 'UU rates.py' && ! git diff --cached --check tabs"
    assert run(shell(repo, line)).status == "passed"


def test_a_neighbour_of_the_checkout_is_found(run, repo, sandbox):
    write(repo.parent, {"team.mk": "strict"})
    assert run(shell(repo, "grep strict ../team.mk", sandbox=sandbox)).status == "passed"
    assert (repo.parent / "team.mk").exists()


def test_a_worker_elsewhere_names_the_ignored_file_that_it_lacks(repo, elsewhere):
    commit_all(repo, {".gitignore": "_version.py\n"})
    write(repo, {"_version.py": ""})
    needing, other = elsewhere(
        shell(repo, "python -c 'import _version'", agent=FIXING), shell(repo, "true")
    )
    assert (needing.escalation.reason, needing.attempts) == ("environment", ())
    assert "_version.py" in needing.escalation.root_cause
    assert (other.status, other.warnings[0].code) == ("passed", "ignored_files_left_out")
