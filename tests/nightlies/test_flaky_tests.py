"""Flakiness, test by test."""

import pytest

from tests.support.builds import agent_changing
from tests.support.suites import ADD, BAD_ADD, BAD_MUL, MUL, RIGHT, Suite, flakes, name_of
from tests.support.tools import commit_all

FIXING = agent_changing({"calc.py": RIGHT})
FLAKY = name_of("flaky")


def test_a_flake_during_the_proof_does_not_cost_the_fix(run, tmp_path):
    record = run(Suite(tmp_path, BAD_ADD, add=ADD, flaky=flakes(2)).job(agent=FIXING))
    assert (record.status, len(record.attempts), record.flaky_tests) == ("fixed", 1, (FLAKY,))
    assert record.evidence.tests_after.failed == 0
    assert [each.code for each in record.warnings if FLAKY in each.message] == ["flaky"]


def test_a_flake_beside_a_real_failure_is_named_and_kept_from_the_fixer(run, tmp_path):
    suite = Suite(tmp_path, BAD_ADD, add=ADD, flaky=flakes(1))
    record = run(suite.job(agent=f"cat > {tmp_path}/prompt; {FIXING}"))
    assert (record.status, record.flaky_tests) == ("fixed", (FLAKY,))
    assert [each.id for each in record.failure.findings] == [name_of("add")]
    prompt = (tmp_path / "prompt").read_text()
    assert FLAKY not in prompt
    assert "AssertionError: 1 unexpectedly found" not in prompt


def test_two_tests_that_flake_in_turn_are_no_failure(run, tmp_path):
    other = "self.assertNotEqual(ran('other'), 2)"
    record = run(Suite(tmp_path, RIGHT, flaky=flakes(1), other=other).job(agent="false"))
    assert (record.status, record.flaky_tests) == ("flaky", (FLAKY, name_of("other")))


def test_a_test_that_the_patch_breaks_is_not_taken_for_flaky(run, tmp_path):
    suite = Suite(tmp_path, BAD_ADD, add=ADD, mul=MUL)
    record = run(suite.job(agent=agent_changing({"calc.py": BAD_MUL}), max_attempts=1))
    assert (record.attempts[0].rolled_back, record.flaky_tests) == (name_of("mul"), ())
    assert (record.partial, suite.runs()) == (None, 2)


def test_nor_is_one_that_it_breaks_only_beside_a_neighbour(run, tmp_path):
    tests = {"a": "STATE.append(calc.mul(2, 3))", "add": ADD, "b": "assert STATE in ([], [6])"}
    job = Suite(tmp_path, BAD_ADD, **tests).job(agent=agent_changing({"calc.py": BAD_MUL}))
    record = run(job.replace(max_attempts=1))
    assert (record.attempts[0].rolled_back, record.flaky_tests) == (name_of("b"), ())


def test_a_patch_with_which_a_steady_test_begins_to_flake_is_held(run, tmp_path):
    racy = f"if calc.add(2, 3) == 5:\n    {flakes(1, 3)}"
    record = run(Suite(tmp_path, BAD_ADD, add=ADD, flaky=racy).job(agent=FIXING, max_attempts=1))
    assert record.escalation.reason == "needs_review"
    assert [each.code for each in record.concerns] == ["made_flaky"]


@pytest.mark.parametrize(("later", "status"), [((), "fixed"), ((4,), "escalated")])
def test_a_fix_for_a_known_flaky_test_has_to_pass_it_repeatedly(run, tmp_path, later, status):
    suite = Suite(tmp_path, RIGHT, flaky=f"{ADD}\n{flakes(1, *(3 + each for each in later))}")
    assert run(suite.job()).status == "flaky"
    commit_all(suite.repo, {"calc.py": BAD_ADD})
    record = run(suite.job(agent=FIXING, max_attempts=1))
    if status == "fixed":
        assert record.evidence.passed_repeatedly == {FLAKY: 6}
    assert record.status == status


def test_a_known_flaky_test_that_keeps_the_proof_red_leaves_a_partial_fix(run, tmp_path):
    suite = Suite(tmp_path, RIGHT, add=ADD, flaky=flakes(1, *range(5, 60)))
    assert run(suite.job()).status == "flaky"
    commit_all(suite.repo, {"calc.py": BAD_ADD})
    record = run(suite.job(agent=FIXING))
    assert (record.escalation.reason, len(record.attempts)) == ("environment", 1)
    assert f"Only flaky tests fail, but in each of several runs: {FLAKY}" in str(record.escalation)
    assert (record.partial.mends, record.partial.still_failing) == ((name_of("add"),), (FLAKY,))


def test_a_flake_of_a_test_that_needs_its_neighbour_is_not_fixed_by_any_patch(run, tmp_path):
    suite = Suite(tmp_path, RIGHT, a="STATE.append(1)", flaky=f"assert STATE\n{flakes(1)}")
    assert run(suite.job(agent="echo X = 1 >> calc.py")).status == "flaky"
    source = suite.source.replace("assert STATE", f"assert STATE; {ADD}")
    commit_all(suite.repo, {"calc.py": BAD_ADD, "test_calc.py": source})
    assert run(suite.job(agent=FIXING)).evidence.passed_repeatedly == {FLAKY: 3}


def test_after_an_outage_of_a_few_runs_the_fix_is_held_and_not_lost(run, tmp_path):
    record = run(Suite(tmp_path, BAD_ADD, add=ADD, flaky=flakes(2, 3, 4, 5)).job(agent=FIXING))
    assert (record.escalation.reason, record.flaky_tests) == ("needs_review", (FLAKY,))
    assert "+    return a + b" in record.held.patch


def test_a_comment_does_not_mend_a_test_that_fails_twice_and_then_passes(run, tmp_path):
    suite = Suite(tmp_path, RIGHT, flaky=flakes(1, 2, 5))
    record = run(suite.job(agent="echo '# A note.' >> calc.py", max_attempts=1))
    assert record.fix is None
