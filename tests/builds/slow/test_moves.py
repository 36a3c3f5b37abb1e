"""A job goes on with another worker, whose tools may differ."""

import os
import signal

import pytest

from mendloop import Client
from mendloop_worker.kinds.builds import drift, first_check, moves
from mendloop_worker.kinds.builds.results.logs import Fault
from mendloop_worker.kinds.builds.results.marks import Marks
from tests.support.builds import FIXING, IS_MENDED, pytest_job, shell
from tests.support.tools import commit_all, git, until, write

USELESS = "echo 'UNUSED = 1' >> rates.py"


@pytest.mark.parametrize(
    ("second_tool", "agent", "end"),
    [
        ("exit 0", USELESS, "moved to another worker, which may have other tools"),
        (f"{IS_MENDED} || exit 2", FIXING, "which may have other tools"),
        (None, FIXING, "moved to another worker. A program is missing"),
        (IS_MENDED, FIXING, "fixed"),
    ],
)
def test_a_job_that_moves_is_not_judged_by_the_other_workers_tools(
    redis_server, start_worker, monkeypatch, repo, tmp_path, second_tool, agent, end
):
    def worker_with(tool, folder, path=os.environ["PATH"]):
        if tool:
            write(folder, {"linter": f"#!/bin/sh\n{tool}\n"})
            (folder / "linter").chmod(0o755)
        monkeypatch.setenv("PATH", f"{folder}:{path}")
        return start_worker()

    first, client, asked = worker_with(IS_MENDED, tmp_path / "a"), Client(), tmp_path / "once"
    slow_at_first = f"[ -e {asked} ] || {{ touch {asked}; sleep 60; }}; {agent}"
    job = client.submit(shell(repo, "linter", agent=slow_at_first, sandbox="off"))
    until(asked.exists)
    first.send_signal(signal.SIGINT), first.wait()
    worker_with(second_tool, tmp_path / "b")
    record = client.wait(job.id, timeout=60)
    assert end in (record.escalation.root_cause if record.escalation else record.status)
    assert not record.escalation or record.escalation.reason == "environment"


@pytest.mark.parametrize(("mends_all", "status"), [(False, "escalated"), (True, "fixed")])
def test_a_fix_gets_no_credit_for_a_test_that_another_worker_passes(
    run, repo, tmp_path, monkeypatch, mends_all, status
):
    monkeypatch.setattr(drift, "PROCESS", "another")
    test = f"import os\ndef test_tool():\n    assert os.path.exists('{tmp_path}/tool') or os.path.exists('own')\n"
    commit_all(repo, {"test_tool.py": test})
    agent = f"{FIXING}; touch {'own' if mends_all else tmp_path / 'tool'}"
    assert run(pytest_job(repo, agent=agent, sandbox="off")).status == status


@pytest.fixture
def moved(monkeypatch, tmp_path):
    """Gives an agent after which the job is with a worker that has the file `other`."""
    monkeypatch.setattr(drift, "PROCESS", "another")
    return f"touch {tmp_path}/other; {FIXING}"


@pytest.mark.parametrize("is_laxer", [True, False])
@pytest.mark.parametrize(
    ("finding", "line"),
    [
        ("tabs in rates.py", "make -k lint test"),
        ("rates.py:1:1: W191 a tab", "sh lint; style=$?; pytest -q && exit $style"),
        ("tabs in rates.py", "sh lint; style=$?; sh sums && exit $style"),
        ("error: tabs in rates.py", "sh lint; style=$?; sh sums && exit $style"),
    ],
)
def test_nor_for_a_step_that_another_worker_passes(
    run, repo, tmp_path, moved, finding, line, is_laxer
):
    passes = f"test -e {tmp_path}/other" if is_laxer else IS_MENDED
    files = {
        "lint": f"{passes} || {{ echo {finding}; exit 1; }}\n",
        "sums": f"{IS_MENDED} || {{ echo FAILED: the sum; exit 1; }}\n",
        "Makefile": "lint: ; @sh lint\ntest: ; @pytest -q\n.PHONY: lint test\n",
    }
    commit_all(repo, files)
    record = run(shell(repo, line, agent=moved, sandbox="off"))
    assert record.status == ("escalated" if is_laxer else "fixed")
    assert not is_laxer or "does not fail there" in record.escalation.root_cause


def test_a_move_is_allowed_for_beside_a_change_of_ignored_files(run, repo, tmp_path, moved):
    test = f"import os\ndef test_tool():\n    assert os.path.exists('{tmp_path}/other')\n"
    commit_all(repo, {"test_tool.py": test, ".gitignore": ".env\n__pycache__\n"})
    job = pytest_job(repo, agent=f"touch '{repo}/.env'; {moved}", sandbox="off")
    assert "moved to another worker" in run(job).escalation.root_cause


@pytest.mark.parametrize("outcome", [True, False])
def test_a_fix_is_not_blamed_for_a_test_that_another_worker_skips(
    run, repo, tmp_path, moved, outcome
):
    test = (
        f"import os, pytest\n@pytest.mark.skipif(os.path.exists('{tmp_path}/other'), reason='')\n"
        f"def test_tool():\n    assert {outcome}\n"
    )
    commit_all(repo, {"test_tool.py": test})
    escalation = run(pytest_job(repo, agent=moved, sandbox="off")).escalation
    assert escalation.reason == "environment"
    assert "another worker. That makes test_tool.py::test_tool skip" in escalation.root_cause


def test_but_it_is_for_one_that_it_skips_itself(run, repo, moved):
    test = (
        "import os, pytest\n@pytest.mark.skipif(os.path.exists('quick'), reason='')\n"
        "def test_slow():\n    pass\n"
    )
    commit_all(repo, {"test_slow.py": test})
    record = run(pytest_job(repo, agent=f"{moved}; touch quick", sandbox="off", max_attempts=1))
    assert (record.status, len(record.attempts)) == ("escalated", 1)
    assert record.escalation.reason != "environment"


@pytest.mark.parametrize(
    "test",
    [
        "def test_it():\n    assert IS_OTHER\n    assert price(1) == 3\n",
        "def test_it():\n    assert IS_OTHER, f'no tool\\n{random.random()}'\n"
        "    assert price(1) == 3, f'wrong price\\n{random.random()}'\n",
        "@pytest.mark.parametrize('n', [0, 1])\n"
        "def test_it(n):\n    assert [IS_OTHER, price(1) == 3][n], random.random()\n",
    ],
)
def test_a_test_has_to_fail_again_in_the_same_place_and_cases(run, repo, tmp_path, moved, test):
    start = "import os, random, pytest\nfrom rates import price\n"
    commit_all(
        repo, {"test_it.py": f"{start}IS_OTHER = os.path.exists('{tmp_path}/other')\n{test}"}
    )
    escalation = run(pytest_job(repo, agent=moved, sandbox="off")).escalation
    assert "Without the change, the check does not fail there" in escalation.root_cause


def test_a_test_whose_message_varies_is_known_by_its_name(run, repo, moved):
    test = "import random, rates\ndef test_it():\n    assert rates.price(1) == 3, random.random()\n"
    commit_all(repo, {"test_it.py": test})
    assert run(pytest_job(repo, agent=moved, sandbox="off")).status == "fixed"


def test_but_the_test_beside_it_is_not(run, repo, tmp_path, moved):
    test = (
        "import os, random\nfrom rates import price\n"
        "def test_varying():\n    assert price(1) == 3, random.random()\n"
        f"def test_steady():\n    assert os.path.exists('{tmp_path}/other'), 'bad'\n"
        "    assert price(1) == 3, 'bad'\n"
    )
    commit_all(repo, {"test_it.py": test})
    escalation = run(pytest_job(repo, agent=moved, sandbox="off")).escalation
    assert "Without the change, the check does not fail there" in escalation.root_cause


@pytest.mark.parametrize("is_laxer", [True, False])
def test_nor_is_a_linters_finding_beside_it(run, repo, tmp_path, moved, is_laxer):
    test = "import random, rates\ndef test_it():\n    assert rates.price(1) == 3, random.random()\n"
    passes = f"test -e {tmp_path}/other" if is_laxer else IS_MENDED
    many = f"{IS_MENDED} || seq -f 'rates.py:%g:1: E501 too long' 210"
    lint = f"{many}; {passes} || ! echo test_it.py:1:1: W191 a tab"
    commit_all(repo, {"test_it.py": test, "lint": lint})
    line = "sh lint; style=$?; pytest -q && exit $style"
    record = run(shell(repo, line, agent=moved, sandbox="off"))
    assert record.status == ("escalated" if is_laxer else "fixed")


@pytest.mark.parametrize("then", ["exit 1", "true"], ids=["other", "fewer"])
def test_a_second_run_with_other_findings_does_not_stand_for_the_first(
    run, repo, tmp_path, moved, then
):
    once = f"mkdir {tmp_path}/ran 2>&- && echo rates.py:1:1: W191 a tab && {then}"
    line = f"{once}; {IS_MENDED} || ! echo rates.py:2:1: E999 wrong price"
    escalation = run(shell(repo, line, agent=moved, sandbox="off")).escalation
    assert "Without the change, the check does not fail there" in escalation.root_cause


@pytest.mark.parametrize("if_warm", ["true", "echo Nothing to be done"])
def test_what_only_a_cold_cache_prints_need_not_come_again(run, repo, tmp_path, moved, if_warm):
    install = f"mkdir {tmp_path}/cache 2>&- && echo installing || {if_warm}"
    line = f"{install}; {IS_MENDED} || ! echo wrong price"
    assert run(shell(repo, line, agent=moved, sandbox="off")).status == "fixed"


@pytest.mark.parametrize("is_laxer", [True, False])
@pytest.mark.parametrize("line", ["pytest -q && sh lint", "pytest -q"], ids=["kept", "rolled back"])
def test_what_an_attempt_failed_in_has_to_fail_again(run, repo, tmp_path, moved, line, is_laxer):
    files = {"lint": f"test -e {tmp_path}/laxer || ! ls tabs\n"}
    if "lint" not in line:
        files["test_lint.py"] = "import os\ndef test_it():\n    assert not os.system('sh lint')\n"
    commit_all(repo, files)
    mend = f"touch tabs {tmp_path}/laxer" if is_laxer else "rm -f tabs"
    agent = (
        f"if mkdir {tmp_path}/asked; then {FIXING}; touch tabs; else {moved}; {USELESS}; {mend}; fi"
    )
    record = run(shell(repo, line, agent=agent, sandbox="off"))
    assert record.status == ("escalated" if is_laxer else "fixed")
    assert not is_laxer or "With attempt 1, the check does not" in record.escalation.root_cause


def test_an_attempt_that_failed_the_screen_is_seen_again_as_it_was(run, repo, tmp_path, moved):
    test = "import os\ndef test_it():\n    assert not os.path.exists('tabs')\n"
    commit_all(repo, {"test_lint.py": test})
    agent = f"if mkdir {tmp_path}/asked; then touch tabs; else {moved}; rm tabs; fi"
    record = run(pytest_job(repo, agent=agent, sandbox="off"))
    assert (record.status, len(record.attempts)) == ("fixed", 2)


def test_an_attempt_that_failed_only_once_committed_is_seen_again_so(run, repo, tmp_path, moved):
    line = f"{IS_MENDED} && git diff --check {git(repo, 'rev-parse', 'HEAD')} HEAD"
    agent = f"if mkdir {tmp_path}/asked; then {FIXING}; echo 'a ' > notes; else echo a > notes; fi"
    record = run(shell(repo, line, agent=agent, sandbox="off"))
    assert (record.status, len(record.attempts)) == ("fixed", 2)


@pytest.mark.parametrize("is_laxer", [True, False])
def test_what_a_parents_changes_failed_in_has_to_fail_again(run, repo, tmp_path, moved, is_laxer):
    commit_all(repo, {"lint": f"! ls junk && {{ test -e {tmp_path}/laxer || ! ls tabs; }}\n"})
    half = {"agent": f"{FIXING}; touch tabs", "max_attempts": 1}
    parent = run(shell(repo, "pytest -q && sh lint", sandbox="off", **half))
    mend = f"touch {tmp_path}/laxer" if is_laxer else "rm tabs"
    agent = f"if mkdir {tmp_path}/asked; then touch junk; else rm junk; {USELESS}; {mend}; fi"
    with Client() as client:
        record = client.wait(client.resolve(parent.id, "retry", agent=agent, max_attempts=2).id)
    assert record.status == ("escalated" if is_laxer else "fixed")
    assert not is_laxer or "With another job's changes, the check" in record.escalation.root_cause


def test_a_job_that_has_come_back_sees_what_failed_elsewhere(run, repo, tmp_path, monkeypatch):
    monkeypatch.setattr(moves, "PROCESS", "a stricter one")
    strict = tmp_path / "strict"
    agent = f"if mkdir {strict}; then {FIXING}; else rmdir {strict}; {USELESS}; fi"
    record = run(shell(repo, f"pytest -q && ! ls -d {strict}", agent=agent, sandbox="off"))
    assert "With attempt 1, the check does not" in record.escalation.root_cause


def test_cases_whose_random_values_meet_by_chance_are_still_known():
    def marks(*values):
        return Marks.of([Fault(f"t[{n}]", f"{v} == 0", is_test=True) for n, v in enumerate(values)])

    assert marks(1, 2, 3).are_shown_by(marks(4, 5, 6), marks(5, 6, 4))
    assert not marks(1, 2, 3).are_shown_by(marks(4, 5, 6), marks(5, 4, 6))
    assert not marks(1, 2, 3).are_shown_by(marks(4, 5), marks(5, 4))


def test_a_move_is_warned_of_but_not_in_a_job_that_reuses_the_fix(run, repo, moved, monkeypatch):
    job = pytest_job(repo, agent=moved, sandbox="off")
    assert [each.code for each in run(job).warnings] == ["worker_changed"]
    monkeypatch.setattr(drift, "PROCESS", moves.PROCESS)
    later = run(job)
    assert (later.attempts[0].fixer, later.warnings) == ("memory", ())


def test_no_change_is_said_to_mend_a_test_that_another_worker_passes(run, repo, tmp_path, moved):
    test = f"import os\ndef test_tool():\n    assert os.path.exists('{tmp_path}/other')\n"
    commit_all(repo, {"test_tool.py": test})
    agent = f"touch {tmp_path}/other; {USELESS}"
    record = run(pytest_job(repo, agent=agent, sandbox="off", max_attempts=1))
    assert (record.partial, record.warnings[0].code) == (None, "worker_changed")
    assert "it is not proved that a change mended them" in record.escalation.root_cause


def test_a_job_that_an_older_release_began_has_moved(run, repo, tmp_path, monkeypatch):
    monkeypatch.setattr(first_check, "PROCESS", None)
    agent = f"touch {tmp_path}/other; {USELESS}"
    record = run(shell(repo, f"test -e {tmp_path}/other", agent=agent, sandbox="off"))
    assert "Without the change, the check does not fail there" in record.escalation.root_cause


def test_what_a_remembered_fix_failed_in_has_to_fail_again(run, repo, tmp_path, moved):
    strict = tmp_path / "strict"
    line = f"pytest -q && ! ls -d {strict}"
    job = shell(repo, line, agent=f"rm -f {strict}; {FIXING}", sandbox="off")
    assert run(job).status == "fixed"
    strict.touch()
    assert "With another job's changes, the check" in run(job).escalation.root_cause


@pytest.mark.parametrize("is_laxer", [True, False])
def test_a_partial_fix_is_held_to_the_same(run, repo, tmp_path, moved, is_laxer):
    test = (
        "from os.path import exists\ndef test_other():\n    assert exists('both')\n"
        f"def test_lint():\n    assert exists('{tmp_path}/laxer') or not exists('tabs')\n"
    )
    commit_all(repo, {"test_lint.py": test})
    first = f"{FIXING}; touch tabs both"
    second = f"touch tabs {tmp_path}/laxer" if is_laxer else "true"
    agent = f"if mkdir {tmp_path}/asked; then {first}; else {FIXING}; {second}; fi"
    record = run(pytest_job(repo, agent=agent, sandbox="off", max_attempts=2))
    assert record.attempts[0].rolled_back
    assert bool(record.partial) != is_laxer
