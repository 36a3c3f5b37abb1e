import pytest

from mendloop import BuildJob
from mendloop_worker.kinds.builds.workspace.repository import Repository
from mendloop_worker.runtime.lease import Claim
from tests.support.builds import (
    BROKEN,
    FIXING,
    MENDED,
    TESTS,
    agent_changing,
    agent_in_turns,
    pytest_job,
)
from tests.support.tools import commit_all, new_repo


@pytest.mark.parametrize(
    ("agent", "cause"),
    [
        (agent_changing({f"m{n}.py": "x = 1\n" for n in range(5)}), "6 files"),
        (agent_changing({"long.py": "x = 1\n" * 199}), "201 lines"),
        ("ln -s /etc/hostname link", "symlink"),
        ("printf 'a\\0b' > data.bin", "binary"),
        (agent_changing({".github/workflows/ci.yml": "x"}), "CI file"),
    ],
    ids=lambda value: value[:12],
)
def test_scope(run, repo, agent, cause):
    record = run(pytest_job(repo, agent=f"{FIXING}; {agent}", max_attempts=1))
    assert cause in record.attempts[0].rejected


def test_allow_lifts_protection_and_the_packet_says_when(run, repo):
    agent = agent_changing({"rates.py": MENDED, "conftest.py": "x = 1\n"})
    assert "--allow conftest.py" in run(pytest_job(repo, agent=agent)).escalation.root_cause
    assert run(pytest_job(repo, agent=agent, allow=["conf*.py"])).status == "fixed"


def test_allow_does_not_let_a_test_go(run, repo):
    agent = agent_changing({"test_rates.py": TESTS.replace("def test_price", "def off_price")})
    record = run(pytest_job(repo, agent=agent, allow=["test_rates.py"], max_attempts=1))
    assert record.attempts[0].rejected == "makes test_rates.py::test_price disappear"


def test_the_users_commands_may_touch_any_file_and_count_against_no_limit(run, repo):
    commit_all(repo, {f"m{n}.py": "x=1\n" for n in range(9)})
    tidy = "for f in *.py; do echo >> $f; done; exit 1"
    record = run(pytest_job(repo, fix_with=[tidy, "touch conftest.py"], agent=FIXING))
    assert [(a.fixer, a.outcome) for a in record.attempts] == [
        ("command", "retry"),
        ("agent", "success"),
    ]


def test_a_change_that_breaks_a_test_is_rolled_back(run, repo, tmp_path):
    worse = {"rates.py": BROKEN.replace("* 2", "* 4 - 5"), "extra.py": "x = 1\n"}
    record = run(pytest_job(repo, agent=agent_in_turns(worse, {"rates.py": MENDED})))
    assert record.attempts[0].rolled_back == "test_rates.py::test_nothing_is_free"
    assert "extra.py" not in record.fix.patch


def test_failures_that_a_fix_uncovers_are_progress(run, repo):
    commit_all(repo, {"rates.py": "import missing\n"})
    record = run(pytest_job(repo, agent=agent_in_turns({"rates.py": BROKEN}, {"rates.py": MENDED})))
    assert [attempt.rolled_back for attempt in record.attempts] == [None, None]
    assert record.status == "fixed"


def test_a_command_that_sets_its_own_pythonpath_still_has_an_inventory(run, repo):
    skipping = {
        "rates.py": "def price(w):\n    __import__('importlib').import_module('py' 'test').skip()\n"
    }
    command = ["sh", "-c", "PYTHONPATH=. pytest -q"]
    record = run(
        pytest_job(repo, command=command, agent=agent_in_turns(skipping, {"rates.py": MENDED}))
    )
    assert "0 tests passing" in record.attempts[0].rejected
    assert record.evidence.tests_after.passed == 2


def test_two_pytest_runs_xdist_and_the_users_own_report_all_count(run, repo):
    commit_all(repo, {"test_more.py": "def test_more():\n    pass\n"})
    line = "pytest -n2 test_more.py --junitxml=r.xml && test -s r.xml && pytest test_rates.py"
    evidence = run(pytest_job(repo, command=["sh", "-c", line], agent=FIXING)).evidence
    assert (evidence.tests_before.failed, evidence.tests_after.passed) == (1, 3)


def test_junit_reports_are_an_inventory(run, tmp_path):
    cases = '<testcase name="a"/><testcase name="b"><failure message="3 is not 4"/></testcase>'
    files = {
        "cases": cases,
        "run.sh": '#!/bin/sh\necho "<t>$(cat cases)</t>" > r.xml\n! grep -q failure cases',
    }
    turns = agent_in_turns(
        {"cases": '<testcase name="a"/>'}, {"cases": '<testcase name="a"/><testcase name="b"/>'}
    )
    repo = new_repo(tmp_path / "repo", files)
    record = run(BuildJob(repo=repo, command=["./run.sh"], junit="*.xml", agent=turns))
    assert record.failure.findings[0].message == "3 is not 4"
    assert [attempt.rejected for attempt in record.attempts] == ["makes b disappear", None]


def test_with_no_inventory_the_evidence_says_so(run, repo):
    record = run(pytest_job(repo, command=["grep", "-q", "3", "rates.py"], agent=FIXING))
    assert record.evidence.tests_after is None
    assert "no_inventory" in [warning.code for warning in record.warnings]


def test_a_search_for_each_of_many_files_ends_with_the_job(run, repo, monkeypatch):
    commit_all(repo, {f"notes/{number}.txt": "old\n" for number in range(20)})
    real, searches = Repository.git, []

    def git_that_uses_up_the_time(self, *args, **how):
        if "-lIFwz" in args:
            searches.append(args)
            monkeypatch.setattr(Claim, "worked", 1e9)
        return real(self, *args, **how)

    monkeypatch.setattr(Repository, "git", git_that_uses_up_the_time)
    record = run(pytest_job(repo, fix_with=["sed -i s/old/new/ notes/*"]))
    assert (record.escalation.reason, len(searches)) == ("budget", 1)
