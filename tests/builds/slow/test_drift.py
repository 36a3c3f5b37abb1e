"""The checkout's ignored files, or the world round it, change while a job runs."""

import os
import time

import pytest

from mendloop import Client
from mendloop_worker.kinds.builds import drift
from mendloop_worker.kinds.builds.results import check_facts
from mendloop_worker.kinds.builds.workspace.ignored import ignored_in
from tests.support.builds import BROKEN, FIXING, IS_MENDED, MENDED, pytest_job, shell
from tests.support.tools import commit_all, write

USELESS = "echo 'UNUSED = 1' >> rates.py"


@pytest.fixture
def checkout(repo):
    commit_all(repo, {".gitignore": ".env\ndata\n*.log\n__pycache__\n"})
    write(repo, {".env": "MODE=off\n", "data/rows": "good\n"})
    return repo


@pytest.fixture
def long_ago(monkeypatch):
    monkeypatch.setattr(drift, "_STALE_SECONDS", 0)


def codes(record):
    return [each.code for each in record.warnings]


def once(tmp_path, command):
    return f"[ -e {tmp_path}/once ] || {{ touch {tmp_path}/once; {command}; }}"


def test_a_useless_change_gets_no_credit_for_the_users_own(run, checkout):
    agent = f"echo MODE=on > '{checkout}/.env'; {USELESS}"
    escalation = run(shell(checkout, "grep -q MODE=on .env", agent=agent)).escalation
    assert escalation.reason == "environment"
    assert "that may be what mended it" in escalation.root_cause


@pytest.mark.parametrize(
    ("link", "target", "read"),
    [(".env", "mode", ".env"), ("data/mode", "mode", "data/mode"), (".env", ".", ".env/mode")],
)
def test_nor_for_a_change_behind_a_link(run, checkout, tmp_path, link, target, read):
    write(shared := tmp_path / "shared", {"mode": "MODE=off"})
    (checkout / link).unlink(missing_ok=True)
    (checkout / link).symlink_to(shared / target)
    agent = f"echo MODE=on > {shared}/mode; {USELESS}"
    record = run(shell(checkout, f"grep -q MODE=on {read}", agent=agent, sandbox="off"))
    assert record.escalation.reason == "environment"


def test_nor_if_the_base_then_fails_in_another_way(run, checkout, tmp_path):
    line = (
        "grep -q MODE=on .env || { echo 'error: the mode is off'; exit 1; }; "
        "grep -q UNUSED rates.py || { echo 'error: no rows just now'; exit 1; }"
    )
    record = run(shell(checkout, line, agent=f"echo MODE=on > '{checkout}/.env'; {USELESS}"))
    assert record.escalation.reason == "environment"


def test_nor_if_it_then_fails_in_another_test(run, checkout):
    tests = (
        "def test_mode():\n    assert 'on' in open('.env').read()\n"
        "def test_rows():\n"
        "    assert 'off' in open('.env').read() or 'UNUSED' in open('rates.py').read()\n"
    )
    commit_all(checkout, {"rates.py": MENDED, "test_mode.py": tests})
    record = run(pytest_job(checkout, agent=f"echo MODE=on > '{checkout}/.env'; {USELESS}"))
    assert record.escalation.reason == "environment"


def test_nor_for_one_that_is_undone_after_its_check(run, checkout, tmp_path):
    write(tmp_path, {"set": f"echo MODE=$1 > '{checkout}/.env'"})
    line = f"grep -q MODE=on .env && sh {tmp_path}/set off"
    record = run(shell(checkout, line, agent=f"sh {tmp_path}/set on; {USELESS}", sandbox="off"))
    assert record.escalation.reason == "environment"


def test_no_part_is_offered_that_the_user_has_mended(run, checkout):
    commit_all(
        checkout, {"test_mode.py": "def test_mode():\n    assert 'on' in open('.env').read()\n"}
    )
    agent = f"echo MODE=on > '{checkout}/.env'; {USELESS}"
    record = run(pytest_job(checkout, agent=agent, max_attempts=1))
    assert (record.status, record.partial) == ("escalated", None)
    assert "ignored_files_changed" in codes(record)


def test_a_fix_is_not_blamed_for_a_test_that_such_a_change_broke(run, checkout):
    commit_all(checkout, {"test_rows.py": "def test_rows():\n    open('data/rows').close()\n"})
    record = run(pytest_job(checkout, agent=f"rm '{checkout}/data/rows'; {FIXING}"))
    assert (record.escalation.reason, record.attempts) == ("environment", ())
    assert "that broke test_rows.py::test_rows" in record.escalation.root_cause


def test_a_fix_that_fails_after_such_a_change_is_tried_again_by_the_next_job(run, checkout):
    line = f"{IS_MENDED} && grep -q good data/rows"
    agent = f"[ -e '{checkout}/data/seen' ] || echo bad > '{checkout}/data/rows'; {FIXING}"
    record = run(shell(checkout, line, agent=agent))
    assert record.status == "escalated"
    assert "ignored_files_changed" in codes(record)
    write(checkout, {"data/rows": "good\n", "data/seen": ""})
    assert run(shell(checkout, line, agent=agent)).status == "fixed"


@pytest.mark.parametrize(
    ("meanwhile", "runs"), [("true", 3), ("touch night.log", 3), ("touch data/new", 5)]
)
def test_a_change_that_does_not_matter_costs_only_runs(run, checkout, tmp_path, meanwhile, runs):
    line, agent = (
        f"echo >> {tmp_path}/runs; {IS_MENDED}",
        f"(cd '{checkout}'; {meanwhile}); {FIXING}",
    )
    assert run(shell(checkout, line, agent=agent, sandbox="off")).status == "fixed"
    assert (tmp_path / "runs").read_text() == "\n" * runs


def test_a_part_of_a_fix_outlasts_a_change_that_does_not_matter(run, checkout):
    commit_all(checkout, {"test_other.py": "def test_other():\n    assert False\n"})
    record = run(
        pytest_job(checkout, agent=f"touch '{checkout}/data/new'; {FIXING}", max_attempts=1)
    )
    assert record.partial.mends == ("test_rates.py::test_price",)


@pytest.mark.parametrize(("mode", "is_proved"), [("off", True), ("on", False)])
def test_a_revert_gets_no_credit_for_the_users_change(run, checkout, mode, is_proved):
    commit_all(checkout, {"rates.py": MENDED})
    commit_all(checkout, {"rates.py": BROKEN})
    line, agent = f"grep -q MODE=on .env || {IS_MENDED}", f"echo MODE={mode} > '{checkout}/.env'"
    record = run(shell(checkout, line, agent=agent, good="HEAD~1"))
    assert record.escalation.culprit
    assert ("Reverting it passes" in record.escalation.root_cause) == is_proved


def test_a_fix_that_is_refused_for_such_a_change_is_tried_again(run, checkout, tmp_path):
    skipping = (
        "import os, pytest\n"
        "@pytest.mark.skipif(not os.path.exists('data/rows'), reason='no rows')\n"
        "def test_rows():\n    pass\n"
    )
    commit_all(checkout, {"test_rows.py": skipping})
    removing = once(tmp_path, f"rm '{checkout}/data/rows'")
    job = pytest_job(checkout, agent=f"{removing}; {FIXING}", max_attempts=1)
    assert "ignored_files_changed" in codes(run(job))
    write(checkout, {"data/rows": "good\n"})
    assert run(job).status == "fixed"


def test_so_is_a_job_whose_fixer_gave_up_after_one(run, checkout, tmp_path):
    removing = once(tmp_path, f"rm '{checkout}/data/rows'; exit")
    job = shell(checkout, IS_MENDED, agent=f"{removing}; {FIXING}")
    record = run(job)
    assert (record.escalation.reason, "ignored_files_changed" in codes(record)) == (
        "declined",
        True,
    )
    assert run(job).status == "fixed"


def test_and_an_identical_job_that_was_queued_with_it(checkout, tmp_path):
    removing = once(tmp_path, f"rm '{checkout}/data/rows'; exit")
    job = shell(checkout, IS_MENDED, agent=f"{removing}; {FIXING}")
    with Client() as client:
        ends = [client.wait(each.id, timeout=60) for each in client.submit_all([job] * 2)]
    assert sorted(each.status for each in ends) == ["escalated", "fixed"]


def test_a_remembered_fix_brings_no_word_of_such_a_change(run, checkout, tmp_path):
    useless = once(tmp_path, f"touch '{checkout}/data/new'; {USELESS}; exit")
    job = shell(checkout, IS_MENDED, agent=f"{useless}; {FIXING}")
    first, second = run(job), run(job)
    assert (first.status, second.attempts[0].fixer) == ("fixed", "memory")
    assert ["ignored_files_changed" in codes(each) for each in (first, second)] == [True, False]


def test_a_test_that_such_a_change_mended_is_not_remembered_as_flaky(run, checkout, tmp_path):
    mending = (
        "import os\n"
        "def test_mode():\n"
        "    mode = open('.env').read()\n"
        "    os.system(os.environ['MEANWHILE'])\n"
        "    assert 'on' in mode\n"
    )
    commit_all(checkout, {"rates.py": MENDED, "test_mode.py": mending})
    write(
        tmp_path,
        {
            "mend": f"echo >> {tmp_path}/runs; "
            + once(tmp_path, f"echo MODE=on > '{checkout}/.env'")
        },
    )
    command = ["env", f"MEANWHILE=sh {tmp_path}/mend", "pytest", "-q"]
    record = run(pytest_job(checkout, command=command, sandbox="off"))
    assert (record.status, "ignored_files_changed" in codes(record)) == ("flaky", True)
    write(checkout, {".env": "MODE=off\n"})
    run(pytest_job(checkout, command=command, sandbox="off"))
    assert (
        tmp_path / "runs"
    ).read_text() == "\n" * 5  # A known flaky test is run three times more.


@pytest.mark.parametrize(
    ("name", "is_watched"),
    [
        *(("data/rows", True), ("data/catalog", True), ("data/dev.log", False)),
        *(("data/logs/today", False), ("data/__pycache__/a.pyc", False)),
        *(("services/logs/.env", True), ("data/vendor/psr/log/a.php", True)),
    ],
)
def test_which_writes_count_as_a_change(checkout, tmp_path, name, is_watched):
    commit_all(checkout, {"services/logs/main.py": ""})
    write(checkout, {name: "one"})
    before = ignored_in(checkout, (), tmp_path / "home").fingerprint
    write(checkout, {name: "another"})
    assert (ignored_in(checkout, (), tmp_path / "home").fingerprint != before) == is_watched


def test_a_package_named_log_is_watched_behind_a_link(checkout, tmp_path):
    write(packages := tmp_path / "shared", {"log/index.js": "one"})
    (checkout / "data/node_modules").symlink_to(packages)
    before = ignored_in(checkout, (), tmp_path / "home").fingerprint
    write(packages, {"log/index.js": "another"})
    assert ignored_in(checkout, (), tmp_path / "home").fingerprint != before


def test_the_workers_own_files_behind_a_link_are_no_change(checkout, tmp_path):
    write(home := tmp_path / "disk/home", {"store": "one"})
    (checkout / "data/disk").symlink_to(home.parent)
    before = ignored_in(checkout, (), home).fingerprint
    write(home, {"store": "another", "more": ""})
    assert ignored_in(checkout, (), home).fingerprint == before


def test_another_link_to_a_cached_package_is_no_change(checkout, tmp_path):
    os.link(checkout / "data/rows", tmp_path / "cache")
    before = ignored_in(checkout, (), tmp_path / "home").fingerprint
    time.sleep(0.02)  # File times are coarse.
    os.link(tmp_path / "cache", tmp_path / "elsewhere")
    assert ignored_in(checkout, (), tmp_path / "home").fingerprint == before


def test_a_useless_change_gets_no_credit_for_a_service_that_came_back(
    run, repo, tmp_path, long_ago
):
    job = shell(repo, f"test -e {tmp_path}/up", agent=f"touch {tmp_path}/up; {USELESS}")
    escalation = run(job.replace(sandbox="off")).escalation
    assert escalation.reason == "environment"
    assert "passes without the change too" in escalation.root_cause


def needing_a_service(repo, tmp_path):
    tests = (
        f"import os\ndef test_service():\n    is_up = os.path.exists('{tmp_path}/up')\n"
        f"    os.system('mv {tmp_path}/blip {tmp_path}/up')\n    assert is_up\n"
        "def test_other():\n    open('ran', 'w').close()\n"
    )
    commit_all(repo, {"rates.py": MENDED, "test_service.py": tests})
    return {"agent": f"touch {tmp_path}/up; {USELESS}", "sandbox": "off"}


def test_nor_if_only_a_gate_fails_the_narrowed_run(run, repo, tmp_path, long_ago):
    job = shell(repo, "pytest -q && rm ran", **needing_a_service(repo, tmp_path))
    assert "passes without the change too" in run(job).escalation.root_cause


def test_nor_if_the_test_is_remembered_as_flaky(run, repo, tmp_path, long_ago, monkeypatch):
    monkeypatch.setattr(check_facts, "_UNSTEADY_RUNS", 2)
    job = pytest_job(repo, **needing_a_service(repo, tmp_path))
    (tmp_path / "blip").touch()
    assert run(job).status == "flaky"
    (tmp_path / "up").unlink()
    assert "passes without the change too" in run(job).escalation.root_cause


def test_a_failure_with_another_number_is_another_failure(run, checkout, tmp_path):
    check = (
        "test -e data/key || { echo error: HTTP 401; exit 1; }; "
        f"echo >> {tmp_path}/runs; test $(($(wc -l < {tmp_path}/runs) % 2)) = 1 || "
        "{ echo error: HTTP 429; exit 1; }"
    )
    job = shell(checkout, check, agent=f"touch '{checkout}/data/key'; {USELESS}", sandbox="off")
    assert run(job).escalation.reason == "environment"


def test_an_old_failure_is_seen_again_by_its_tests_alone(run, repo, tmp_path, long_ago):
    counting = f"def test_count():\n    open('{tmp_path}/runs', 'a').write('.')\n"
    failing = (
        "from rates import price\ndef test_it():\n"
        f"    open('{tmp_path}/prices', 'a').write(str(price(1)))\n    assert price(1) == 3\n"
    )
    commit_all(repo, {"test_count.py": counting, "test_it.py": failing})
    assert run(pytest_job(repo, agent=FIXING, sandbox="off")).status == "fixed"
    assert (tmp_path / "runs").read_text() == ".."
    assert (tmp_path / "prices").read_text() == "22332"


def test_a_fault_that_spares_one_run_costs_no_fix(run, repo, tmp_path, long_ago):
    line = f"echo >> {tmp_path}/runs; {IS_MENDED} || [ $(wc -l < {tmp_path}/runs) = 4 ]"
    assert run(shell(repo, line, agent=FIXING, sandbox="off")).status == "fixed"
    assert (tmp_path / "runs").read_text() == "\n" * 5
