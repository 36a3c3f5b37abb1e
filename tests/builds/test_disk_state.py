"""The copy has what the checkout's files have on disk, and git does not record."""

import os
import time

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


def test_a_large_untracked_source_is_newer_than_an_ignored_product(run, repo):
    commit_all(repo, {".gitignore": "ok\n", "Makefile": "ok: data\n\t! grep -q bad data\n"})
    write(repo, {"ok": "", "data": "bad\n" * 500_000})
    os.utime(repo / "ok", (time.time() - 60,) * 2)
    assert run(shell(repo, "make")).status == "escalated"


def test_odd_files_are_taken_and_harm_nothing(run, repo):
    write(repo.parent, {"outside": "mine"})
    (repo / "link").symlink_to(repo.parent / "outside")
    git(repo, "config", "core.autocrlf", "input")
    commit_all(repo, {"Icon\r": "a\r\n", "was a file": ""})
    git(repo, "config", "core.symlinks", "false")
    write(repo, {"link": None, "was a file": None})
    write(repo, {"link": str(repo.parent / "outside"), "was a file/inner": ""})
    (repo / "link").chmod(0o755)
    assert run(shell(repo, "ls 'was a file/inner'")).status == "passed"
    assert (repo.parent / "outside").read_text() == "mine"


def test_a_build_folder_beside_the_checkout_does_not_lead_back_to_it(run, repo):
    write(repo.parent, {"build/Makefile": f"all:\n\ttouch '{repo}/generated.h'\n"})
    escalation = run(shell(repo, "make -C ../build", sandbox="off", agent=FIXING)).escalation
    assert (escalation.reason, (repo / "generated.h").exists()) == ("environment", False)


@pytest.mark.parametrize("target", [".env", "deps/stamp", "deps"])
def test_an_ignored_file_that_is_current_is_not_made_again_until_a_patch_says_so(run, repo, target):
    rule = f"{target}: rates.py\n\tgrep -q 3 rates.py && touch made\n"
    commit_all(repo, {".gitignore": ".env\ndeps\n", "Makefile": rule})
    os.utime(repo / "rates.py", (1, 1))
    write(repo, {".env": "", "deps/stamp": ""})
    assert run(shell(repo, f"make {target}")).status == "passed"
    assert run(shell(repo, f"make {target} && ls made", agent=FIXING)).status == "fixed"
