"""One of two failures is mended."""

import sys

import pytest

from mendloop import BadInput, Client
from tests.support.builds import agent_changing, agent_in_turns
from tests.support.suites import ADD, BAD_ADD, BAD_MUL, BOTH_BAD, CALC, MUL, RIGHT, Suite, name_of
from tests.support.tools import commit_all, git, mendloop

MENDING_ADD = agent_changing({"calc.py": BAD_MUL})


@pytest.fixture
def suite(tmp_path):
    return Suite(tmp_path, BOTH_BAD, add=ADD, mul=MUL)


def test_the_part_is_proved_offered_and_applied_only_when_asked_for(run, suite, tmp_path):
    turns = agent_in_turns({"calc.py": BAD_MUL}, {"calc.py": CALC.format("+", "-")})
    record = run(suite.job(agent=turns, artifacts=tmp_path / "out"))
    assert (record.status, record.fix) == ("escalated", None)
    assert record.partial.mends == (name_of("add"),)
    assert record.partial.still_failing == (name_of("mul"),)
    assert (tmp_path / f"out/partial/{record.id}.patch").read_text() == record.partial.patch
    packet = (tmp_path / f"out/escalations/{record.id}.md").read_text()
    assert f"mendloop apply {record.id} --partial" in packet
    on_base, _, after = record.escalation.root_cause.partition("After the changes that were kept")
    assert f"{name_of('add')}: AssertionError: -1 != 5" in on_base
    assert f"{name_of('mul')}: AssertionError: -1 != 6" in after
    with pytest.raises(BadInput, match="--partial"):
        Client().apply(record.id)
    done = mendloop("apply", record.id, "--partial", "--branch")
    assert git(suite.repo, "log", "-1", "--format=%s", f"mendloop/{record.id}").startswith("Partly")
    done = mendloop("apply", record.id, "--partial")
    assert (done.returncode, (suite.repo / "calc.py").read_text()) == (0, BAD_MUL)
    assert f"Still failing: {name_of('mul')}" in done.stdout


def test_a_part_that_breaks_a_passing_test_is_not_offered(run, tmp_path):
    suite = Suite(tmp_path, BOTH_BAD, add=ADD, mul=MUL, zero="assert calc.add(1, 1) == 0")
    record = run(suite.job(agent=MENDING_ADD, max_attempts=1))
    assert (record.status, record.partial) == ("escalated", None)
    assert name_of("zero") in record.escalation.root_cause
    with pytest.raises(BadInput, match="no fix, whole or partial"):
        Client().apply(record.id, partial=True)


@pytest.mark.parametrize("cheat", ["test", "code", "judge"])
def test_a_part_meets_the_same_guards(run, suite, cheat):
    special = BOTH_BAD.replace(
        "    return a - b", "    if a == 2 and b == 3:\n        return 5\n    return a - b"
    )
    options = {
        "test": {
            "agent": agent_changing({"test_calc.py": suite.source.replace("3), 5", "3), -1")})
        },
        "code": {"agent": agent_changing({"calc.py": special})},
        "judge": {"agent": MENDING_ADD, "judge": """echo '{"verdict": "shortcut"}'"""},
    }
    record = run(suite.job(max_attempts=1, **options[cheat]))
    assert (record.status, record.partial, record.held) == ("escalated", None, None)


def test_a_failure_that_the_first_one_hid_is_not_blamed_on_the_part(run, suite):
    job = suite.job(agent=MENDING_ADD, max_attempts=1)
    record = run(job.replace(command=[*job.command, "--failfast"]))
    assert record.partial.still_failing == (name_of("mul"),)


def test_a_part_that_breaks_another_step_is_not_offered(run, suite):
    makefile = (
        f"all: lint test\nlint:\n\t! grep -q print calc.py\ntest:\n\t{sys.executable} -m unittest\n"
    )
    commit_all(suite.repo, {"Makefile": makefile})
    job = suite.job(command=["make", "-k"], max_attempts=1)
    assert run(job.replace(agent=MENDING_ADD)).partial
    assert not run(job.replace(agent=f"{MENDING_ADD}; echo 'print()' >> calc.py")).partial


@pytest.mark.parametrize(
    ("runner", "test"), [("pytest", "test_calc.py::T::test_add"), ("unittest", name_of("add"))]
)
def test_packages_whose_tests_have_the_same_names_are_told_apart(run, tmp_path, runner, test):
    suite = Suite(tmp_path, BAD_ADD, add=ADD)
    files = {"packages": "a b"}
    for folder in "ab":
        files |= {f"{folder}/calc.py": BAD_ADD, f"{folder}/test_calc.py": suite.source}
    commit_all(suite.repo, files)
    line = f"for p in $(cat packages); do (cd $p && {sys.executable} -m {runner}) || c=1; done; exit ${{c:-0}}"
    turns = agent_in_turns({"a/calc.py": RIGHT}, {"packages": "a"})
    record = run(suite.job(command=["sh", "-c", line], agent=turns, max_attempts=2))
    assert record.attempts[1].rejected == f"makes b/{test} and 1 more disappear"
    assert (record.partial.mends, record.partial.still_failing) == ((f"a/{test}",), (f"b/{test}",))


def test_a_part_that_breaks_a_subtest_of_a_test_that_still_fails_is_not_offered(run, tmp_path):
    cases = "for got, due in (calc.add(1, 1), 0), (1, 2):\n"
    cases += "    with self.subTest(due=due):\n        assert got == due"
    record = run(
        Suite(tmp_path, BOTH_BAD, add=ADD, cases=cases).job(agent=MENDING_ADD, max_attempts=1)
    )
    assert (record.status, record.partial) == ("escalated", None)
