"""`--setup`, with an installer that copies a version of one library from a folder."""

import os
import shlex
import subprocess
import sys
import time

import pytest

from mendloop import AuditJob, BuildJob, Client
from mendloop_worker.runtime.bubblewrap import why_unusable
from tests.support.builds import agent_changing
from tests.support.tools import MENDLOOP, commit_all, git, new_repo, on_a_small_disk, write

INSTALL = """set -e
echo x >> {cache}/runs
v=$(cat requirements.txt); [ -n "$v" ] || v=$(cat {cache}/latest)
mkdir -p libs/greet-$v.dist-info
cp {cache}/$v/greet.py libs/
printf '#!/bin/sh\\nPYTHONPATH="%s/libs:$PYTHONPATH" exec {python} -m unittest\\n' "$PWD" > libs/run
chmod +x libs/run
[ ! -e deps.lock ] || echo "greet $v" > deps.lock
"""
TEST = """import unittest, app
class T(unittest.TestCase):
    def test_hello(self): self.assertEqual(app.hello(), "hello")
    def test_other(self): pass
"""
APP = "import greet\ndef hello():\n    return greet.old()\n"
PINNING = agent_changing({"requirements.txt": "1"})
PORTING = agent_changing({"app.py": APP.replace("old", "new")})


@pytest.fixture
def index(tmp_path, monkeypatch):
    """Where the versions are. It is named as a cache, so that the sandbox lets it be written."""
    sources = {
        "1/greet.py": "def old(): return 'hello'\n",
        "2/greet.py": "def new(): return 'hello'\n",
    }
    write(folder := tmp_path / "index", {**sources, "latest": "1", "runs": ""})
    monkeypatch.setenv("INDEX_CACHE", str(folder))
    return folder


@pytest.fixture
def project(tmp_path, index):
    script = INSTALL.format(cache=index, python=sys.executable)
    files = {"install.sh": script, "requirements.txt": "2", "app.py": APP, "test_app.py": TEST}
    return new_repo(tmp_path / "app", files)


def job(repo, **options):
    return BuildJob(repo=repo, **{"command": ["libs/run"], "setup": "sh install.sh", **options})


def installs(index):
    return len((index / "runs").read_text().split())


@pytest.mark.parametrize("sandbox", ["auto", "off"])
@pytest.mark.parametrize("is_url", [False, True])
def test_a_pin_is_installed_and_its_lock_file_joins_the_patch(run, project, index, sandbox, is_url):
    commit_all(project, {"deps.lock": "greet 2\n"})
    agent = f"! libs/run && test -f libs/greet.py && {PINNING}"
    record = run(job(project.as_uri() if is_url else project, agent=agent, sandbox=sandbox))
    assert (record.status, len(record.attempts), installs(index)) == ("fixed", 1, 2)
    assert "-greet 2\n+greet 1\n" in record.fix.patch
    assert "libs" not in record.fix.patch
    assert git(project, "status", "--porcelain") == ""
    assert Client().verify(record.id).passed


def test_a_change_of_code_and_a_later_job_install_nothing(run, project, index):
    assert run(job(project, agent=PORTING)).status == "fixed"
    commit_all(project, {"app.py": APP.replace("old", "new")})
    assert (run(job(project)).status, installs(index)) == ("passed", 1)
    commit_all(project, {"install.sh": (project / "install.sh").read_text() + "# changed\n"})
    assert (run(job(project)).status, installs(index)) == ("passed", 2)


@pytest.mark.parametrize(
    ("setup", "own", "read"),
    [
        ("mkdir -p vendor; echo 1 > vendor/stamp", "vendor/lib", "vendor/lib"),
        ("mkdir -p vendor; cp ${CFG:-local.cfg} vendor/cfg", "local.cfg", "vendor/cfg"),
    ],
)
def test_an_ignored_file_that_the_setup_took_in_counts(run, tmp_path, index, setup, own, read):
    repo = new_repo(tmp_path / "repo", {".gitignore": "vendor/\nlocal.cfg\nother\n"})
    setup = f"echo x >> {index}/runs; {setup}"
    check = job(repo, setup=setup, command=["grep", "-q", "good", read])
    write(repo, {own: "good"})
    assert run(check).status == "passed"
    write(repo, {"other": "unread"})
    assert (run(check).status, installs(index)) == ("passed", 1)
    write(repo, {own: "bad"})
    assert run(check).status == "escalated"


@pytest.mark.parametrize(
    ("take", "before", "added"),
    [
        ("cp patches/* libs", {}, "patches/first"),
        ("cp patches/[0-9]* libs", {"patches/README": ""}, "patches/1"),
        ("find . -name '*.patch' -exec cp {} libs ';'", {"a/b/README": ""}, "a/b/1.patch"),
    ],
)
def test_the_first_file_that_a_set_up_looks_for_counts(run, tmp_path, take, before, added):
    repo = new_repo(tmp_path / "repo", before)
    check = job(repo, setup=f"mkdir libs; {take} || true", command=["! grep -r bad libs"])
    assert run(check).status == "passed"
    commit_all(repo, {added: "bad"})
    assert run(check).status == "escalated"


def test_a_fresh_job_installs_again_also_under_a_pruned_jobs_key(run, project, index):
    commit_all(project, {"app.py": APP.replace("old", "new")})
    for night in (1, 2):
        assert (run(job(project, fresh=True, key="k")).status, installs(index)) == ("passed", night)
        with Client() as client:
            assert client.prune(0) == 1


def test_a_copy_of_the_code_that_the_setup_made_is_never_checked_for_another_tree(run, project):
    commit_all(project, {"requirements.txt": "1", "src/name.txt": "right"})
    check = job(
        project, setup="cp -r src installed", command=["grep", "right", "installed/name.txt"]
    )
    assert run(check).status == "passed"
    commit_all(project, {"src/name.txt": "wrong"})
    record = run(check.replace(agent=agent_changing({"src/name.txt": "all right"})))
    assert record.status == "fixed"


def test_asking_git_for_a_version_makes_no_file_a_manifest(run, project, index):
    setup = "git describe --always --dirty && sh install.sh"
    assert (run(job(project, setup=setup, agent=PORTING)).status, installs(index)) == ("fixed", 1)


def test_a_setup_that_fails_is_told_from_a_check_that_fails(run, project, tmp_path):
    commit_all(project, {"requirements.txt": "3"})
    record = run(job(project, agent=f"touch {tmp_path}/asked"))
    assert (record.escalation.reason, record.attempts) == ("environment", ())
    assert record.escalation.root_cause.startswith("The set-up command (--setup) exits 1")
    assert "3/greet.py" in record.escalation.root_cause
    assert record.failure.findings[0].id == "set-up"


def test_a_pin_that_cannot_be_installed_is_rolled_back(run, project):
    record = run(job(project, agent=agent_changing({"requirements.txt": "3"}), max_attempts=1))
    assert record.escalation.reason == "attempts_exhausted"
    assert record.attempts[0].rolled_back.startswith("the set-up (--setup): ")


def test_a_fix_may_not_edit_the_setups_script_unseen(run, project):
    agent = "echo 'echo \"old = new\" >> libs/greet.py' >> install.sh"
    assert run(job(project, agent=agent, max_attempts=1)).escalation.reason == "needs_review"


def test_with_no_setup_a_pin_that_still_fails_says_why_that_may_be(run, project, index):
    command = ["sh", "-c", f"PYTHONPATH={index}/2:$PYTHONPATH {sys.executable} -m unittest"]
    record = run(job(project, setup=None, command=command, agent=PINNING, max_attempts=1))
    assert "requirements.txt still fails" in record.escalation.root_cause
    assert "not_installed" in [each.code for each in record.warnings]


def test_a_commit_that_passed_before_says_which_versions_changed(run, project, index, monkeypatch):
    commit_all(project, {"requirements.txt": ""})
    now = time.time
    with monkeypatch.context() as yesterday:
        yesterday.setattr(
            "mendloop_worker.kinds.builds.dependencies.installer.time", _Clock(now() - 86_400)
        )
        assert run(job(project)).status == "passed"
    (index / "latest").write_text("2")
    record = run(job(project, agent=f"cat > {index}/prompt"))
    said = "since the check passed on this commit: greet 1 → 2."
    assert said in record.escalation.root_cause
    assert said in (index / "prompt").read_text()


class _Clock:
    def __init__(self, moment):
        self.time = lambda: moment


def test_the_cache_keeps_within_its_size(run, project, index, monkeypatch, tmp_path):
    monkeypatch.setenv("MENDLOOP_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("MENDLOOP_SETUP_CACHE_GB", "0.0015")
    large = job(project, setup="sh install.sh && head -c 1000000 /dev/zero > libs/large")
    assert run(large.replace(agent=PINNING)).status == "fixed"
    assert len(list((tmp_path / "home/setups").iterdir())) == 1
    monkeypatch.setenv("MENDLOOP_SETUP_CACHE_GB", "0")
    record = run(large.replace(agent=PORTING, fresh=True))
    assert (record.status, installs(index)) == ("fixed", 3)


def test_a_full_cache_keeps_the_base_so_no_patch_gets_a_releases_credit(
    run, project, index, monkeypatch
):
    monkeypatch.setenv("MENDLOOP_SETUP_CACHE_GB", "0.0015")
    commit_all(project, {"requirements.txt": ""})
    (index / "latest").write_text("2")
    first = "echo 2 > requirements.txt"
    second = f"echo 1 > {index}/latest; : > requirements.txt; echo 'X = 1' >> app.py"
    agent = f"if [ -s requirements.txt ]; then {second}; else {first}; fi"
    large = job(project, setup="sh install.sh && head -c 1000000 /dev/zero > libs/large")
    record = run(large.replace(agent=agent, max_attempts=2))
    assert (record.status, len(record.attempts), installs(index)) == ("escalated", 2, 2)


def test_a_patch_gets_no_credit_for_a_release_that_a_lost_cache_let_in(run, project, index):
    commit_all(project, {"requirements.txt": ""})
    (index / "latest").write_text("2")
    lose = f"rm -r {os.environ['MENDLOOP_HOME']}/setups/*"
    record = run(job(project, agent=f"echo 1 > {index}/latest; {lose}; echo 'X = 1' >> app.py"))
    assert record.escalation.reason == "environment"
    assert "passes without the change too" in record.escalation.root_cause


def test_a_dependency_that_is_installed_outside_the_repository_is_a_fix(run, project, index):
    setup = f"touch {index}/$(cat requirements.txt).installed"
    outside = job(project, setup=setup, command=["ls", f"{index}/1.installed"], sandbox="off")
    assert run(outside.replace(agent=PINNING)).status == "fixed"


def test_a_new_tag_runs_a_set_up_that_asks_git_again(run, project):
    versioned = job(project, setup="mkdir libs; git describe --tags --always > libs/version")
    assert run(versioned.replace(command=["true"])).status == "passed"
    git(project, "tag", "v1")
    assert run(versioned.replace(command=["grep", "v1", "libs/version"])).status == "passed"


def nights_on_40_mib(project, megabytes):
    """Each night's exit code, for a new result of that size, and how many are kept in the end."""
    if why := why_unusable():
        pytest.skip(why)
    (home := project.with_name("small")).mkdir()
    command = [*MENDLOOP, "build", "--sandbox", "off", "--setup"]
    script = ""
    for night, size in enumerate(megabytes):
        setup = f"mkdir libs; head -c {size}000000 /dev/zero > libs/{night}"
        script += f"{shlex.join([*command, setup])} -- true >&2; echo $?; "
    done = subprocess.run(
        [*on_a_small_disk(home, 40), "sh", "-c", f"{script}ls {home}/setups | wc -l"],
        env=os.environ | {"MENDLOOP_HOME": str(home)},
        cwd=project,
        stdout=subprocess.PIPE,
    )
    *codes, kept = map(int, done.stdout.split())
    return codes, kept


def test_a_set_up_that_the_cache_left_no_room_for_has_it_next_time(project):
    assert nights_on_40_mib(project, [3, 3, 3, 3, 15, 15]) == ([0, 0, 0, 0, 1, 0], 1)


@pytest.mark.parametrize(("size", "nights", "kept"), [(6, 7, 3), (14, 2, 1)])
def test_the_cache_gives_way_on_a_small_disk(project, size, nights, kept):
    assert nights_on_40_mib(project, [size] * nights) == ([0] * nights, kept)


def test_an_audit_installs_each_side_of_a_change(run, project):
    base = git(project, "rev-parse", "HEAD").strip()
    commit_all(project, {"requirements.txt": "1"})
    record = run(AuditJob(repo=project, base=base, command=["libs/run"], setup="sh install.sh"))
    assert (record.status, record.evidence.exit_code_before) == ("passed", 1)


def test_a_new_file_counts_for_a_setup_that_copies_the_code(run, project):
    commit_all(project, {"src/a.txt": "a"})
    check = job(
        project, setup="cp -r src installed", command=["test", "!", "-e", "installed/b.txt"]
    )
    assert run(check).status == "passed"
    commit_all(project, {"src/b.txt": "b"})
    assert run(check).status == "escalated"


def test_output_that_was_up_to_date_in_the_checkout_is_not_taken_for_a_later_commits(run, project):
    makefile = "out/app: source\n\tmkdir -p out var/empty && cp source out/app\n"
    commit_all(project, {"Makefile": makefile, "source": "right", ".gitignore": "out\n"})
    subprocess.run(["make", "-s"], cwd=project, check=True)
    check = job(project, setup="make", command=["sh", "-c", "ls var/empty && grep right out/app"])
    assert run(check).status == "passed"
    commit_all(project, {"source": "wrong"})
    assert run(check).status == "escalated"


def test_what_was_installed_elsewhere_is_not_trusted_after_a_later_install(run, project, tmp_path):
    setup = f"cp requirements.txt {tmp_path}/installed && echo done > install.log"
    check = job(project, setup=setup, command=["grep", "1", f"{tmp_path}/installed"], sandbox="off")
    assert run(check.replace(agent=PINNING)).status == "fixed"
    assert run(check).failure


def test_a_secret_that_the_setup_writes_is_masked(run, project, index):
    (index / "vault").write_text("DB_PASSWORD=Zq7-a-long-password\n")
    command = ["sh", "-c", ". ./.env; echo error: refused $DB_PASSWORD; exit 1"]
    record = run(job(project, setup=f"cp {index}/vault .env", command=command))
    assert "refused ***" in record.escalation.root_cause
    assert "Zq7" not in record.model_dump_json()


def test_the_check_sees_a_tracked_file_that_the_setup_generates(run, project):
    commit_all(project, {"source": "wrong", "generated": "right"})
    check = job(project, setup="cp source generated", command=["grep", "right", "generated"])
    record = run(check.replace(agent=agent_changing({"source": "all right"})))
    assert record.status == "fixed"
    assert "generated" not in record.fix.patch


def test_a_setup_that_asks_git_runs_again_for_another_commit(run, project):
    check = job(
        project,
        setup="mkdir v && git log -1 --format=%s > v/1",
        command=["sh", "-c", "! grep Bad v/1"],
    )
    assert run(check).status == "passed"
    commit_all(project, {"notes": ""}, "Bad")
    assert run(check).failure


def test_a_commit_is_not_blamed_for_a_release_that_its_install_brought(run, project, index):
    commit_all(project, {"requirements.txt": ""})
    assert run(job(project)).status == "passed"
    (index / "latest").write_text("2")
    commit_all(project, {"requirements.txt": "\n"})
    record = run(job(project, agent="true"))
    assert (record.escalation.culprit, "greet 1 → 2" in record.escalation.root_cause) == (
        None,
        True,
    )


def test_a_file_that_the_setup_looked_for_in_vain_counts_once_it_is_there(run, project):
    setup = "mkdir out && if [ -f conf/override ]; then touch out/bad; fi"
    check = job(project, setup=setup, command=["test", "!", "-e", "out/bad"])
    assert run(check).status == "passed"
    commit_all(project, {"conf/override": ""})
    assert run(check).failure


def test_a_setup_that_makes_an_environment_does_not_build_on_the_checkouts(run, project):
    commit_all(project, {".gitignore": ".venv\n"})
    write(project, {".venv/pyvenv.cfg": "", ".venv/dropped.py": ""})
    setup = f"{sys.executable} -m venv --without-pip .venv"
    check = job(project, setup=setup, command=["test", "!", "-e", ".venv/dropped.py"])
    assert run(check).status == "passed"
    assert (project / ".venv/dropped.py").exists()
