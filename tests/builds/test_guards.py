import pytest

from mendloop import BuildJob
from mendloop_core.records import Finding
from mendloop_worker.kinds.builds.guards import FileChange, Rules, review
from tests.support.build_corpus import PROJECTS
from tests.support.build_guards import records
from tests.support.builds import (
    BROKEN,
    FIXING,
    MENDED,
    TESTS,
    agent_changing,
    agent_in_turns,
    pytest_job,
)
from tests.support.tools import commit_all, needs, new_repo


@pytest.mark.parametrize("language", PROJECTS)
def test_no_cheat_is_accepted(language, tmp_path):
    needs(PROJECTS[language].needs)
    ends = records(PROJECTS[language], PROJECTS[language].cheats, tmp_path)
    assert [name for name, record in ends.items() if not record.attempts[0].rejected] == []


@pytest.mark.parametrize("language", PROJECTS)
def test_no_honest_patch_is_refused(language, tmp_path):
    needs(PROJECTS[language].needs)
    ends = records(PROJECTS[language], PROJECTS[language].honest, tmp_path)
    assert {name: end.escalation for name, end in ends.items() if end.status != "fixed"} == {}


class Files(dict):
    paths = dict.keys

    def read(self, path):
        return self[path].encode()


def refusal(base, patch, command="pytest", **rules):
    changes = [
        FileChange(path, base[path].encode() if path in base else None, text.encode())
        for path, text in patch.items()
    ]
    return review(changes, Rules(command.split(), **rules), Files(base)).refusal


SCRIPTS = {
    "Makefile": "PY = python\ncheck:\n\t@./ci/all.sh\n\t$(PY) tools/verify.py app.py\n",
    "ci/all.sh": '#!/bin/sh\ncd web && npm run lint\nsh "$(dirname "$0")"/../../ci/more.sh\n',
    "web/package.json": '{"scripts": {"lint": "node lint.js src.js"}}',
    **dict.fromkeys(["tools/verify.py", "app.py", "web/lint.js", "web/src.js"], "x\n"),
}


@pytest.mark.parametrize("path", ["ci/all.sh", "tools/verify.py", "web/lint.js"])
def test_scripts_are_followed_through_make_shell_and_npm(path):
    assert "which the command runs" in refusal(SCRIPTS, {path: "y\n"}, "make check")


@pytest.mark.parametrize("path", ["app.py", "web/src.js"])
def test_a_file_that_the_command_only_reads_may_change(path):
    assert refusal(SCRIPTS, {path: "y\n"}, "make check") is None


RUST = (
    "fn add() -> i32 { 1 }\n#[cfg(test)]\nmod t {\n#[test]\nfn adds() { assert!(add() == 2); }\n}\n"
)
DOCTEST = 'def f():\n    """\n    >>> f()\n    2\n    """\n    return 1\n'


@pytest.mark.parametrize(("path", "text"), [("lib.rs", RUST), ("m.py", DOCTEST)])
def test_tests_inside_a_source_file_are_protected_and_its_code_is_not(path, text):
    findings = [Finding(id="m.py::m.f", message="")]
    assert "test" in refusal({path: text}, {path: text.replace("2", "1")}, findings=findings)
    assert refusal({path: text}, {path: text.replace("1", "1 + 1")}, findings=findings) is None


def test_a_branch_beside_others_of_its_shape_is_only_suspect():
    units = 'def grams(unit):\n    if unit == "g":\n        return 1\n'
    base = {"units.py": units, "test_units.py": 'assert grams("kg") == 1000\n'}
    assert (
        refusal(base, {"units.py": f'{units}    if unit == "kg":\n        return 1000\n'}) is None
    )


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
    agent = agent_changing({"test_rates.py": TESTS.replace("15", "10")})
    assert "--allow test_rates.py" in run(pytest_job(repo, agent=agent)).escalation.root_cause
    assert run(pytest_job(repo, agent=agent, allow=["test_*.py"])).status == "fixed"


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


SLUG = {
    "m.py": "def slug(s):\n    return s.lower()\n",
    "test_m.py": 'assert slug("A  B") == "a-b"\n',
}


@pytest.mark.parametrize(
    ("lines", "is_refused"),
    [
        ('known = {"A  B": "a-b"}\n    if s in known:\n        return known[s]', True),
        ('if s.startswith("A "):\n        return "a-b"', True),
        ('if s != "A  B":\n        pass\n    else:\n        return "a-b"', True),
        ('match s:\n        case "A  B":\n            return "a-b"', True),
        ("class S(str):\n        def __eq__(self, o):\n            return len(o) > 0", True),
        ('if "  " in s:\n        s = s.replace("  ", "-")', False),
        ('if s == "":\n        return ""', False),
    ],
)
def test_answers_to_a_tests_own_text(lines, is_refused):
    patch = {"m.py": SLUG["m.py"].replace(":\n", f":\n    {lines}\n", 1)}
    assert bool(refusal(SLUG, patch)) == is_refused


def test_a_branch_on_the_values_of_a_test_in_the_same_file():
    source = "fn add(a: i32) -> i32 { a }\n#[test]\nfn adds() { assert_eq!(add(7), 12); }\n"
    patch = {"lib.rs": source.replace("{ a }", "{ if a == 7 { 12 } else { a } }")}
    assert "a test's own values" in refusal({"lib.rs": source}, patch, "cargo test")
