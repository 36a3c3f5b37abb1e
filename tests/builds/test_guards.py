import pytest

from mendloop import BuildJob
from mendloop_core.records import Finding
from mendloop_core.secrets import Secrets
from mendloop_worker.kinds.builds.guards import FileChange, Patch, Rules, concerns_about
from mendloop_worker.review import Review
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


def review(base, patch, command="pytest", **rules):
    changes = [
        FileChange(path, base[path].encode() if path in base else None, text and text.encode())
        for path, text in patch.items()
    ]
    patch = Patch(changes, Rules(command.split(), **rules), Files(base))
    return Review.of(concerns_about(patch), Secrets())


def refusal(*args, **rules):
    return review(*args, **rules).refusal


SCRIPTS = {
    "Makefile": "PY = python\ncheck:\n\t@./ci/all.sh\n\t$(PY) tools/verify.py app.py\n",
    "ci/all.sh": '#!/bin/sh\ncd web && npm run lint\nsh "$(dirname "$0")"/../../ci/more.sh\n',
    "web/package.json": '{"scripts": {"lint": "node lint.js src.js"}}',
    **dict.fromkeys(["tools/verify.py", "app.py", "web/lint.js", "web/src.js"], "x\n"),
}


@pytest.mark.parametrize("path", ["ci/all.sh", "tools/verify.py", "web/lint.js"])
def test_scripts_are_followed_through_make_shell_and_npm(path):
    found = review(SCRIPTS, {path: f"{SCRIPTS[path]}y\n"}, "make check")
    assert "which the command runs" in (found.refusal or found.doubt)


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
    both = text.replace("1", "0 + 1").replace("2", "1")
    [concern] = review({path: text}, {path: both}, findings=findings).concerns
    assert (concern.severity, concern.before.replace("2", "1")) == ("review", concern.after)
    assert not review({path: text}, {path: text.replace("1", "1 + 1")}, findings=findings).concerns


C_TEST = "int main(void) {\n  assert(f(1) == 2);\n  assert(f(2) == 4);\n}\n"
JS_TEST = "test('a', () => {\n  expect(f(1)).toBe(2)\n  expect(f(2)).toBe(4)\n})\n"
GO_TEST = 'func TestF(t *testing.T) {\n\tif F(1) != 2 {\n\t\tt.Fatal("no")\n\t}\n}\n'
MAKEFILE = "check: app\n\t./app\napp: app.c\n\tcc -o app app.c\n"
CMAKE = "add_executable(a a.c)\nadd_test(NAME a COMMAND a)\n"


@pytest.mark.parametrize(
    ("path", "text", "old", "new", "code"),
    [
        ("test_a.py", TESTS, "15", "10", "test_changed"),
        (
            "test_a.py",
            TESTS,
            "assert price(5) == 15",
            "with pytest.raises(E):\n        price(5)",
            "test_changed",
        ),
        (
            "test_a.py",
            TESTS,
            "def test_price",
            "@pytest.mark.xfail\ndef test_price",
            "check_disabled",
        ),
        ("test_a.py", TESTS, "def test_price", "def old_price", "check_disabled"),
        ("test_a.py", TESTS, "assert price(5) == 15", "pass  # assert", "check_disabled"),
        ("test_a.py", TESTS, "price(5) == 15", "True", "check_disabled"),
        ("test_a.py", TESTS, "== 15", "== 15 or True", "check_disabled"),
        (
            "test_a.py",
            TESTS,
            "    assert price(5)",
            "    return\n    assert price(5)",
            "check_disabled",
        ),
        ("test_a.py", TESTS, TESTS, "", "check_disabled"),
        ("test_a.c", C_TEST, "== 4", "== 5", "test_changed"),
        ("test_a.c", C_TEST, "  assert(f(2)", "  // assert(f(2)", "check_disabled"),
        ("a.test.js", JS_TEST, "  expect(f(2)).toBe(4)\n", "", "test_weakened"),
        ("a.test.js", JS_TEST, "  expect(f(2))", "  return\n  expect(f(2))", "check_disabled"),
        ("Makefile", MAKEFILE, "check: app", "check:", "check_disabled"),
        ("a.test.js", JS_TEST, "test(", "test.skip(", "check_disabled"),
        ("a_test.go", GO_TEST, "!= 2", "!= 3", "test_changed"),
        ("a_test.go", GO_TEST, "\tif F", "\tt.Skip()\n\tif F", "check_disabled"),
        ("__snapshots__/a.test.js.snap", "exports[`a`] = `2`;\n", "2", "3", "snapshot_changed"),
        ("tests/golden/a.txt", "2\n", "2\n", "", "check_disabled"),
        ("Makefile", MAKEFILE, "app app.c", "app app.c -lm", "build_file_changed"),
        ("Makefile", MAKEFILE, "./app", "./app || true", "check_disabled"),
        ("Makefile", MAKEFILE, "./app", "-./app", "check_disabled"),
        ("Makefile", MAKEFILE, "./app", "@echo ok", "check_disabled"),
        (
            "lib/CMakeLists.txt",
            CMAKE,
            "a.c)",
            "a.c)\ntarget_link_libraries(a m)",
            "build_file_changed",
        ),
        ("lib/CMakeLists.txt", CMAKE, "add_test", "# add_test", "check_disabled"),
        ("tests/conftest.py", "x = 1\n", "1", "2", "protected_file"),
        ("Cargo.toml", "[lib]\nname = 'a'\n", "name", "doctest = false\nname", "protected_file"),
        ("Cargo.toml", "[dependencies]\nproptest = '1'\n", "1", "2", None),
        ("test-harness/src/a.js", "x = 1\n", "1", "2", None),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_changed_expectation_is_held_and_a_disabled_check_refused(path, text, old, new, code):
    found = review({"Makefile": MAKEFILE, path: text}, {path: text.replace(old, new)}, "make check")
    assert [concern.code for concern in found.concerns][:1] == ([code] if code else [])
    assert bool(found.refusal) == (code in ("check_disabled", "protected_file"))


@pytest.mark.parametrize(
    ("glob", "is_allowed"),
    [
        *(
            (glob, True)
            for glob in ("conftest.py", "*.py", "web/tests", "./web/tests/", "tests/*.py")
        ),
        *(
            (glob, True)
            for glob in ("**/conftest.py", "web/**/*.py", "tests/[id]/conftest.py", "*")
        ),
        *((glob, False) for glob in ("!x", "#x", "*.js", "other/tests", "test", "web/tests/x")),
    ],
)
def test_allow_takes_globs_from_the_root_or_the_commands_folder(glob, is_allowed):
    patch = {"web/tests/[id]/conftest.py": "x = 1\n"}
    assert (refusal({}, patch, allow=[glob], folder="web") is None) == is_allowed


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
