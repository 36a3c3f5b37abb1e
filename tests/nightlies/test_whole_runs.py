"""The whole command runs twice, and the failing tests alone do the rest."""

from tests.support.builds import agent_changing, agent_in_turns
from tests.support.suites import ADD, BAD_ADD, BOTH_BAD, CALC, MUL, RIGHT, Suite, name_of
from tests.support.tools import commit_all, git

NAMED = """import unittest
from names import NAME
class T(unittest.TestCase):
    def test_name(self): assert NAME
"""
FIXING = agent_changing({"calc.py": RIGHT})


def with_history(suite, *later):
    """The good commit, and the fourth of eight, which breaks `add`."""
    good = git(suite.repo, "rev-parse", "HEAD").strip()
    changes = [{"a": "1"}, {"b": "1"}, {"c": "1"}, {"calc.py": BAD_ADD}, *later]
    changes += [{"d": str(number)} for number in range(8 - len(changes))]
    return good, [commit_all(suite.repo, files) for files in changes][3]


def options_of(record):
    return [each.option for each in record.escalation.next_options]


def test_a_search_of_eight_commits_and_a_wrong_proposal_cost_no_whole_run(run, tmp_path):
    suite = Suite(tmp_path, RIGHT, add=ADD)
    good, culprit = with_history(suite)
    turns = agent_in_turns({"calc.py": CALC.format("*", "*")}, {"calc.py": RIGHT})
    record = run(suite.job(good=good, agent=f"cat > {tmp_path}/prompt; {turns}"))
    assert (record.status, len(record.attempts), suite.runs()) == ("fixed", 2, 2)
    assert record.attempts[0].findings[0].message == "AssertionError: 6 != 5"
    assert culprit in (tmp_path / "prompt").read_text()
    assert record.evidence.tests_after.passed == 2


def test_a_revert_is_proved_only_when_the_job_escalates(run, tmp_path):
    suite = Suite(tmp_path, RIGHT, add=ADD)
    good, culprit = with_history(suite)
    record = run(suite.job(good=good, agent="true"))
    assert (record.escalation.culprit, suite.runs()) == (culprit, 2)
    assert "revert" in options_of(record)
    repeated = run(suite.job(good=good, agent="true"))
    assert repeated.duplicate_of == record.id
    assert "revert" in options_of(repeated)


def test_a_revert_that_breaks_another_test_is_not_offered(run, tmp_path):
    suite = Suite(tmp_path, RIGHT, add=ADD)
    newer = suite.source + "    def test_new(self):\n        assert calc.add(1, 1) == 0\n"
    good, culprit = with_history(suite, {"test_calc.py": newer})
    record = run(suite.job(good=good, agent="true"))
    assert record.escalation.culprit == culprit
    assert "revert" not in options_of(record)


def test_a_test_that_failed_all_along_does_not_hide_the_culprit_of_another(run, tmp_path):
    suite = Suite(tmp_path, CALC.format("+", "+"), add=ADD, mul=MUL)
    good = git(suite.repo, "rev-parse", "HEAD").strip()
    commit_all(suite.repo, {"a": "1"})
    culprit = commit_all(suite.repo, {"calc.py": BOTH_BAD}, "Subtract")
    commit_all(suite.repo, {"b": "1"})
    record = run(suite.job(good=good, agent="true"))
    assert f'{culprit[:12]} ("Subtract") broke {name_of("add")}.' in record.escalation.root_cause
    assert "revert" not in options_of(record)


def test_a_test_that_fails_only_beside_its_neighbour_is_not_flaky(run, tmp_path):
    tests = {"a": "STATE.append(1)", "b": f"if STATE:\n    {ADD}"}
    record = run(Suite(tmp_path, BAD_ADD, **tests).job(agent=FIXING))
    assert (record.status, record.flaky_tests) == ("fixed", ())


def test_a_right_fix_is_kept_where_the_test_needs_its_neighbour_to_pass(run, tmp_path):
    tests = {"a": "STATE.append(1)", "b": f"{ADD}\nSTATE.pop()"}
    record = run(Suite(tmp_path, BAD_ADD, **tests).job(agent=FIXING))
    assert (record.status, len(record.attempts)) == ("fixed", 1)


def test_also_where_it_then_fails_alone_just_as_before(run, tmp_path):
    tests = {"a": "STATE.append(calc.add(2, 3))", "b": "assert 5 in STATE"}
    record = run(Suite(tmp_path, BAD_ADD, **tests).job(agent=FIXING))
    assert (record.status, record.attempts[0].outcome) == ("fixed", "success")
    assert (record.evidence.tests_after.passed, record.escalation) == (3, None)


def test_a_kept_change_that_broke_another_test_is_rolled_back_when_that_shows(run, tmp_path):
    files = {"names.py": "NAME = 'calc'\n"}
    suite = Suite(tmp_path, BAD_ADD, files, add=ADD, name="import names; assert names.NAME")
    record = run(suite.job(agent=agent_in_turns({"names.py": "NAME = ''\n"}, {"calc.py": RIGHT})))
    assert record.status == "fixed"
    assert [each.rolled_back for each in record.attempts] == [name_of("name"), None]
    assert "names.py" not in record.fix.patch + record.attempts[1].diff


def test_also_where_it_kept_another_file_from_loading(run, tmp_path):
    files = {"names.py": "NAME = 1\n", "test_names.py": NAMED}
    suite = Suite(tmp_path, BAD_ADD, files, add=ADD)
    record = run(suite.job(agent=agent_in_turns({"names.py": "OTHER = 1\n"}, {"calc.py": RIGHT})))
    assert (record.status, [each.kept for each in record.attempts]) == ("fixed", [False, True])


def test_a_whole_fix_that_failed_the_screen_outranks_a_partial_one(run, tmp_path):
    tests = {"a": "STATE.append(calc.mul(2, 3))", "add": ADD, "b": "assert 6 in STATE"}
    turns = agent_in_turns({"calc.py": CALC.format("+", "+")}, {"calc.py": RIGHT})
    record = run(Suite(tmp_path, BOTH_BAD, **tests).job(agent=turns))
    assert (record.status, record.partial) == ("fixed", None)


def test_a_commit_that_only_renames_the_failing_test_is_not_blamed(run, tmp_path):
    suite = Suite(tmp_path, RIGHT, add=ADD)
    good, culprit = with_history(suite, {"test_calc.py": suite.source.replace("_add", "_sum")})
    assert run(suite.job(good=good, agent="true")).escalation.culprit == culprit


def test_history_is_searched_with_the_whole_command_for_a_test_that_needs_a_neighbour(
    run, tmp_path
):
    suite = Suite(tmp_path, RIGHT, a="STATE.append(1)", b=f"{ADD}\nSTATE.pop()")
    good, culprit = with_history(suite)
    assert run(suite.job(good=good, agent="true")).escalation.culprit == culprit


def test_a_job_that_is_out_of_time_offers_the_revert_as_unchecked(run, tmp_path):
    suite = Suite(tmp_path, RIGHT, add=ADD)
    good = git(suite.repo, "rev-parse", "HEAD").strip()
    commit_all(suite.repo, {"calc.py": BAD_ADD})
    record = run(suite.job(good=good, agent="sleep 60", job_timeout=8))
    assert "before it could check the revert" in record.escalation.root_cause
    assert (record.escalation.reason, "revert" in options_of(record)) == ("budget", True)
