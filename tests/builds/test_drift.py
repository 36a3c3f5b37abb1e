"""The checkout's ignored files change while a job runs."""

import pytest

from tests.support.builds import FIXING, IS_MENDED, pytest_job, shell
from tests.support.tools import commit_all, write

USELESS = "echo 'UNUSED = 1' >> rates.py"


@pytest.fixture
def checkout(repo):
    commit_all(repo, {".gitignore": ".env\ndata\n*.log\n__pycache__\n"})
    write(repo, {".env": "MODE=off\n", "data/rows": "good\n"})
    return repo


def test_a_useless_change_gets_no_credit_for_the_users_own(run, checkout):
    agent = f"echo MODE=on > '{checkout}/.env'; {USELESS}"
    escalation = run(shell(checkout, "grep -q MODE=on .env", agent=agent)).escalation
    assert escalation.reason == "environment"
    assert "that may be what mended it" in escalation.root_cause


def test_nor_for_a_change_to_the_file_behind_a_link(run, checkout, tmp_path):
    (checkout / ".env").rename(shared := tmp_path / "shared")
    (checkout / ".env").symlink_to(shared)
    agent = f"echo MODE=on > {shared}; {USELESS}"
    record = run(shell(checkout, "grep -q MODE=on .env", agent=agent, sandbox="off"))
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
    assert "ignored_files_changed" in [each.code for each in record.warnings]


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
    assert "ignored_files_changed" in [each.code for each in record.warnings]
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
