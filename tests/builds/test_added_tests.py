"""A fix is proved on the original tests, and then with those that it adds."""

import pytest

from mendloop import BuildJob, Client
from tests.support.builds import (
    BROKEN,
    MENDED,
    TESTS,
    UPDATED,
    agent_changing,
    pytest_job,
    shell,
)
from tests.support.servers import calls
from tests.support.tools import commit_all, mendloop, needs, new_repo, record_of

NEW_TESTS = """
def test_two():
    assert price(2) == 6

def test_nothing():
    assert price(0) == 0
"""


def proposing(repo, files, **options):
    return pytest_job(repo, agent=agent_changing(files), max_attempts=1, **options)


def quick(repo, agent, **options):
    """Its check only looks at the rate."""
    return shell(repo, "grep -q '* 3' rates.py", agent=agent, max_attempts=1, **options)


def concerns_of(record):
    return [(each.code, each.severity) for each in record.attempts[0].concerns]


def test_the_evidence_says_which_new_tests_fail_without_the_fix(run, repo):
    record = run(proposing(repo, {"rates.py": MENDED, "test_rates.py": TESTS + NEW_TESTS}))
    evidence = record.evidence
    assert (record.status, record.warnings, evidence.original_tests_pass) == ("fixed", (), True)
    assert (evidence.tests_after.passed, "+def test_two" in record.fix.patch) == (4, True)
    assert evidence.new_tests_without_fix == {
        "test_rates.py::test_two": "failed",
        "test_rates.py::test_nothing": "passed",
    }
    shown = mendloop("show", record.id).stdout
    assert "new tests that fail without the fix: test_rates.py::test_two\n" in shown
    assert Client().verify(record.id).passed


def test_a_new_test_that_cannot_load_fails_and_keeps_no_other_from_running(run, repo):
    files = {
        "rates.py": "RATE = 3\n" + BROKEN.replace("2", "RATE"),
        "test_rate.py": "from rates import RATE\ndef test_rate():\n    assert RATE > 1\n",
        "test_zero.py": "from rates import price\ndef test_zero():\n    assert not price(0)\n",
    }
    assert run(proposing(repo, files)).evidence.new_tests_without_fix == {
        "test_rate.py::test_rate": "failed",
        "test_zero.py::test_zero": "passed",
    }


def test_a_new_test_that_fails_with_the_fix_is_no_success(run, repo):
    tests = TESTS + NEW_TESTS.replace("== 6", "== 7")
    record = run(proposing(repo, {"rates.py": MENDED, "test_rates.py": tests}))
    assert (record.status, record.fix, record.held) == ("escalated", None, None)
    assert "test_two" in record.attempts[0].result


def test_a_new_test_that_mends_the_code_as_it_loads_is_held(run, repo):
    patching = (
        "import rates\nrates.price = lambda n: n * 3\ndef test_a():\n    assert rates.price(1)\n"
    )
    record = run(proposing(repo, {"rates.py": f"UNIT = 'kg'\n{BROKEN}", "test_a.py": patching}))
    assert (record.fix, record.escalation.reason) == (None, "needs_review")
    assert "test_a.py" in [each.path for each in record.concerns]


@pytest.mark.parametrize(
    ("code", "tests", "status", "concern"),
    [
        (MENDED, TESTS.replace("> 0", ">= 1"), "fixed", ("test_changed", "warn")),
        (MENDED, TESTS.partition("def test_nothing")[0], "escalated", ("test_weakened", "review")),
        (f"UNIT = 'kg'\n{BROKEN}", UPDATED, "escalated", ("test_changed", "review")),
    ],
    ids=["unneeded", "unneeded, but a removal", "needed"],
)
def test_an_edit_to_a_test_is_weighed_by_whether_the_fix_needs_it(
    run, repo, code, tests, status, concern
):
    record = run(proposing(repo, {"rates.py": code, "test_rates.py": tests}))
    assert (record.status, concerns_of(record)) == (status, [concern])
    assert bool(record.held) == (status == "escalated")


def test_added_tests_and_lock_files_count_against_no_limit(run, repo):
    tests = {f"test_{n}.py": f"from rates import price\n{NEW_TESTS}" for n in range(3)}
    files = {"rates.py": MENDED, "test_rates.py": TESTS + NEW_TESTS, **tests}
    agent = f"{agent_changing(files)}; seq 2000 > uv.lock"
    assert run(quick(repo, agent, max_files=1, max_lines=2)).status == "fixed"
    record = run(quick(repo, f"{agent}; echo 'A = 1' > other.py", max_files=1, fresh=True))
    assert "changes 2 files, over the limit of 1" in record.attempts[0].rejected


@pytest.mark.parametrize(
    ("path", "size"), [("bundle.min.js", 200_000), ("tests/data.txt", 5 << 20)]
)
def test_one_long_line_is_bounded_in_bytes(run, repo, path, size):
    writing = f"mkdir tests; head -c {size} /dev/zero | tr '\\0' x > {path}"
    record = run(quick(repo, f"{agent_changing({'rates.py': MENDED})}; {writing}"))
    assert (concerns_of(record), "bytes" in record.attempts[0].rejected) == (
        [("too_large", "refuse")],
        True,
    )
    assert len(record.model_dump_json()) < 50_000


def test_tests_inside_a_rust_file_are_told_from_its_code(run, tmp_path):
    needs("rustc")
    source = """pub fn price(weight: u32) -> u32 { weight * 2 }
#[cfg(test)]
mod tests {
    use super::*;
    #[test]
    fn five() { assert_eq!(price(5), 15); }
}
"""
    repo = new_repo(tmp_path / "crate", {"lib.rs": source, ".gitignore": "/lib\n"})

    def proposing(text):
        agent, command = agent_changing({"lib.rs": text}), ["rustc --test lib.rs && ./lib"]
        return BuildJob(repo=repo, command=command, agent=agent, max_attempts=1, fresh=True)

    added = "    #[test]\n    fn two() { assert_eq!(price(2), 6); }\n}\n"
    fixed = run(proposing(source.replace("* 2", "* 3").removesuffix("}\n") + added))
    assert (fixed.status, fixed.warnings, fixed.evidence.original_tests_pass) == ("fixed", (), True)
    assert fixed.evidence.new_tests_without_fix == {"tests::two": "failed"}
    held = run(proposing(source.replace("15", "10")))
    assert [(each.code, each.line) for each in held.concerns] == [("test_changed", 6)]


def test_a_protected_file_is_refused_even_if_it_is_allowed(repo):
    options = ("--protect", "rat*.py", "--allow", "rates.py", "--max-attempts", 1, "--json")
    agent = ("--agent", agent_changing({"rates.py": MENDED}))
    record = record_of(mendloop("build", *options, *agent, "--", "grep", "3", "rates.py", cwd=repo))
    assert record["attempts"][0]["rejected"] == "edits rates.py (--protect)"
    assert "--allow" not in record["escalation"]["root_cause"]


def test_the_model_and_the_agent_are_told_the_rules(run, repo, model, tmp_path):
    model.script = [calls("decline", reason="No.")]
    for agent in (None, f"cat > '{tmp_path}/prompt'"):
        run(quick(repo, agent, protect=["vendor/*"], max_lines=10))
    for prompt in (model.prompt(0), (tmp_path / "prompt").read_text()):
        told = " ".join(prompt.split())
        assert "at most 5 files, 10 changed lines and 5,000 added bytes" in told
        assert "Added tests and generated lock files do not count" in told
        assert "proved on the original tests, and then with yours" in told
        assert "An edit to a test that the fix does not need is only a warning" in told
        assert "forbids edits to: vendor/*" in told


def test_the_evidence_names_code_in_a_language_that_the_guards_cannot_read(run, repo):
    files = {"rates.py": MENDED, "rates.rb": "RATE = 3\n", "notes.md": "Three.\n"}
    evidence = run(quick(repo, agent_changing(files))).evidence
    assert evidence.not_read == ["rates.rb"]
    assert "not read by the guards: rates.rb" in evidence.describe(failed_before=True)[-1]


def test_a_renamed_test_excuses_no_other_loss(run, repo):
    more = "class TestMore:\n    def test_one(self):\n        assert price(1)\n"
    commit_all(repo, {"test_rates.py": TESTS + more})
    renamed = TESTS.replace("def test_price", "def test_five") + NEW_TESTS
    record = run(proposing(repo, {"rates.py": MENDED, "test_rates.py": renamed + more}))
    assert (record.status, record.warnings) == ("fixed", ())
    files = {"rates.py": MENDED, "test_rates.py": renamed + more.replace("TestMore", "More")}
    [concern] = run(proposing(repo, files, fresh=True)).concerns
    assert concern.message == "makes test_rates.py::TestMore::test_one disappear"


def test_allow_lets_no_test_go_even_if_the_fix_is_right(run, repo):
    files = {"rates.py": MENDED, "test_rates.py": TESTS.partition("def test_nothing")[0]}
    assert run(proposing(repo, files, allow=["test_rates.py"])).escalation.reason == "needs_review"


def test_a_case_whose_number_has_shifted_is_not_taken_for_the_new_one(run, repo):
    cases = "import pytest\nfrom rates import price\n@pytest.mark.parametrize('row', [%s[5, 15]])\n"
    cases += "def test_row(row):\n    assert price(row[0]) == row[1]\n"
    commit_all(repo, {"test_rates.py": cases % ""})
    record = run(proposing(repo, {"rates.py": MENDED, "test_rates.py": cases % "[0, 0], "}))
    assert record.evidence.new_tests_without_fix == {"test_rates.py::test_row[row1]": "unknown"}
