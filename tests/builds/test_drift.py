"""The checkout's ignored files change while a job runs."""

import pytest

from tests.support.builds import FIXING, shell
from tests.support.tools import commit_all, write

IS_MENDED = "grep -q '[*] 3' rates.py"
USELESS = "echo 'UNUSED = 1' >> rates.py"


@pytest.fixture
def checkout(repo):
    commit_all(repo, {".gitignore": ".env\ndata\n"})
    write(repo, {".env": "MODE=off\n", "data/rows": "good\n"})
    return repo


def test_a_useless_change_gets_no_credit_for_the_users_own(run, checkout):
    agent = f"echo MODE=on > '{checkout}/.env'; {USELESS}"
    escalation = run(shell(checkout, "grep -q MODE=on .env", agent=agent)).escalation
    assert escalation.reason == "environment"
    assert "with no fix the check now passes" in escalation.root_cause


def test_an_honest_fix_gets_no_blame_and_no_later_job_is_its_duplicate(run, checkout):
    line = f"grep -q good data/rows || {{ echo error: no rows; exit 1; }}; {IS_MENDED}"
    agent = f"[ -e '{checkout}/data/seen' ] || echo bad > '{checkout}/data/rows'; {FIXING}"
    record = run(shell(checkout, line, agent=agent))
    assert (record.escalation.reason, record.attempts) == ("environment", ())
    assert "fails in another way" in record.escalation.root_cause
    write(checkout, {"data/rows": "good\n", "data/seen": ""})
    assert run(shell(checkout, line, agent=agent)).status == "fixed"


@pytest.mark.parametrize(("meanwhile", "runs"), [("true", 3), ("touch data/log", 4)])
def test_a_change_that_does_not_matter_costs_one_run(run, checkout, tmp_path, meanwhile, runs):
    line, agent = (
        f"echo >> {tmp_path}/runs; {IS_MENDED}",
        f"(cd '{checkout}'; {meanwhile}); {FIXING}",
    )
    assert run(shell(checkout, line, agent=agent, sandbox="off")).status == "fixed"
    assert (tmp_path / "runs").read_text() == "\n" * runs
