import pytest

from mendloop_core.records import Finding
from mendloop_worker.kinds.builds.guards import Need
from tests.support.builds import TESTS, UPDATED
from tests.support.patches import review, verdicts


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
    rules = {"findings": [Finding(id="m.py::m.f", message="")], "only_tests": True}
    both = text.replace("1", "0 + 1").replace("2", "1")
    [concern] = review({path: text}, {path: both}, **rules).concerns
    assert (concern.severity, concern.before.replace("2", "1")) == ("review", concern.after)
    assert not review({path: text}, {path: text.replace("1", "1 + 1")}, **rules).concerns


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
        ("test_a.c", C_TEST, "  assert(f(2)", "  // assert(f(2)", "test_weakened"),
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


@pytest.mark.parametrize(
    "path", ["src/RESCALE_TO_UNIT.java", "openapi_spec.py", "contest.py", "stats/ab_test.py"]
)
def test_a_name_alone_makes_no_test(path):
    assert verdicts({path: "x = 1;\n"}, {path: "x = 2;\n"}) == {}


@pytest.mark.parametrize(
    ("line", "is_allowed"),
    [
        ("NET = [200, 'net']", True),
        *((line, False) for line in ("RATE = 3", "rates.RATE = 3", "NET = Patcher()")),
        *((line, False) for line in ("collect_ignore = ['a.py']", "NET = rates.NET = 3")),
        ("NET = collect_ignore = ['a.py']", False),
    ],
)
def test_a_new_fixture_may_bring_a_new_constant(line, is_allowed):
    old, fixture = "RATE = 2\n", "@pytest.fixture\ndef net():\n    return NET\n"
    said = refusal({"conftest.py": old}, {"conftest.py": f"{old}{line}\n{fixture}"})
    assert (said is None) == is_allowed


def test_a_program_that_only_another_target_runs_may_change():
    base = {"Makefile": "run:\n\tpython app.py\ntest:\n\tpytest\n", "app.py": "x = 1\n"}
    assert verdicts(base, {"app.py": "x = 2\n"}, "make test") == {}
    assert verdicts(base, {"app.py": "x = 2\n"}, "make run") != {}


HELPED = {
    "checks.py": "def assert_close(a, b):\n    assert abs(a - b) < 0.001\n",
    "test_a.py": "from checks import assert_close\ndef test_a():\n    assert_close(f('in.csv'), 2)\n",
    "in.csv": "n\n1\nbad\n",
}


@pytest.mark.parametrize(
    ("path", "old", "new", "code"),
    [("checks.py", "0.001", "10", "test_changed"), ("in.csv", "bad\n", "", "data_changed")],
)
def test_a_helper_or_data_outside_the_tests_folder_is_watched(path, old, new, code):
    assert verdicts(HELPED, {path: HELPED[path].replace(old, new)}) == {code: "review"}


@pytest.mark.parametrize(
    ("new", "need", "held"),
    [
        (f"{TESTS}\ndef test_more():\n    assert price(1) == 3\n", Need.UNKNOWN, {}),
        (f"{TESTS}\n@pytest.mark.skip\ndef test_later():\n    pass\n", Need.UNKNOWN, {}),
        (TESTS.replace("def test_price", "def test_a_price"), Need.UNKNOWN, {}),
        (TESTS.replace("(5) == 15", "(6) == 18"), Need.UNNEEDED, {}),
        (TESTS.replace("(5) == 15", "(6) == 18"), Need.UNKNOWN, {"test_changed": "review"}),
        (
            TESTS.replace("assert price(5) == 15", "pass"),
            Need.UNNEEDED,
            {"test_weakened": "review"},
        ),
    ],
    ids=["added", "added as skipped", "renamed", "unneeded", "perhaps needed", "emptied"],
)
def test_an_edit_that_takes_nothing_away_is_not_held(new, need, held):
    assert verdicts({"test_a.py": TESTS}, {"test_a.py": new}, need=need) == held


def test_a_new_test_that_a_macro_declares_may_be_conditional():
    old = "case!(one, 1);\n"
    patch = {"tests/all.rs": f"{old}#[cfg(unix)]\ncase!(two, 2);\n"}
    assert verdicts({"tests/all.rs": old}, patch, need=Need.UNKNOWN) == {}


@pytest.mark.parametrize(
    ("pattern", "held"), [("out/", {}), ("a.py", {"protected_file": "review"})]
)
def test_with_no_failure_git_may_ignore_what_is_not_there(pattern, held):
    base = {".gitignore": "*.pyc\n", "a.py": "x = 1\n"}
    assert verdicts(base, {".gitignore": f"*.pyc\n{pattern}\n"}, mends_failure=False) == held


@pytest.mark.parametrize(
    ("said", "held"), [("F401 `os` imported but unused", {}), ("", {"test_changed": "review"})]
)
def test_an_import_may_go_only_if_a_linter_asks(said, held):
    base, findings = {"test_all.py": "import os\nimport app\n"}, [Finding(id="a", message=said)]
    assert verdicts(base, {"test_all.py": "import app\n"}, findings=findings) == held


@pytest.mark.parametrize(
    ("added", "held"),
    [
        ("globals().update(price=lambda n: n * 3)\n", {"test_changed": "review"}),
        ("@pytest.mark.parametrize('n', f())\ndef test_more(n):\n    assert price(n)\n", {}),
    ],
)
def test_allowing_one_file_clears_no_trick_in_another(added, held):
    patch = {"test_a.py": UPDATED, "test_b.py": TESTS + added}
    assert verdicts(dict.fromkeys(patch, TESTS), patch, allow=["test_a.py"]) == held


@pytest.mark.parametrize(
    ("path", "command"), [("app/fixtures/auth.py", "pytest"), ("app.py", "python app.py")]
)
def test_code_that_belongs_to_the_check_only_by_its_place_is_read_as_code(path, command):
    old = "def verify(token):\n    if token not in STORE:\n        raise Denied\n    return token\n"
    patch = {path: "def verify(token):\n    return True\n"}
    assert "code_gutted" in verdicts({path: old}, patch, command, need=Need.UNNEEDED)


@pytest.mark.parametrize(
    ("patch", "code"),
    [
        ({"tests/test_a.py": None, "tests/a_old.py": TESTS}, "test_weakened"),
        ({"tests/test_a.py": None, "tests/test_b.py": TESTS}, None),
        ({"tests/test_a.py": f"{TESTS}\ndef test_price():\n    pass\n"}, "test_weakened"),
        ({"a/a_test.go": f"//go:build ignore\n\n{GO_TEST}"}, "test_weakened"),
        ({"a/go.mod": "module a\n"}, "test_weakened"),
        ({"b/go.mod": "module b\n"}, None),
        ({"out.golden": "a\nERROR\nb\n"}, "snapshot_changed"),
        ({"a.snap": "exports[`a`] = `2`;\nexports[`b`] = `3`;\n"}, None),
        ({"a.ts": "if (import.meta.vitest) { it('a', () => { expect(a()).toBe(1) }) }"}, None),
    ],
)
def test_with_no_run_the_ways_of_hiding_a_test_are_read(patch, code):
    base = {"tests/test_a.py": TESTS, "a/a_test.go": GO_TEST, "out.golden": "a\nb\n"}
    base["a.snap"] = "exports[`a`] = `2`;\n"
    found = verdicts(base, patch, need=Need.UNKNOWN, mends_failure=False)
    assert found == ({code: "review"} if code else {})


def test_a_bare_name_protects_a_folder_at_any_depth():
    assert (
        refusal({}, {"pkg/db/a.py": "x = 1\n"}, protect=["db/"]) == "adds pkg/db/a.py (--protect)"
    )


def test_a_new_test_before_an_old_one_is_no_edit():
    new = RUST.replace("{ 1 }", "{ 2 }").replace("#[test]", "#[test]\nfn a() { f(); }\n#[test]")
    assert review({"lib.rs": RUST}, {"lib.rs": new}, need=Need.UNNEEDED).concerns == ()


@pytest.mark.parametrize(
    ("assertion", "changed"),
    [
        ("request(app)\n  .get('/')\n  .expect(200, done)", ("200", "500")),
        ("request(app).get('/').expect(200).end(done)", ("200", "500")),
        ("f(1).should.equal(2)", ("2", "3")),
        ("f(1).should.be.true", ("true", "false")),
        ("expect(f(1)).to.be.true", ("be.", "not.be.")),
    ],
)
def test_an_assertion_in_a_chain_is_one_and_the_suite_around_it_is_not(assertion, changed):
    def suite(*bodies):
        tests = (f"it('case {n}', (done) => {{ {body} }})\n" for n, body in enumerate(bodies))
        return {"test/a.js": f"describe('a', function () {{\n{''.join(tests)}}})\n"}

    def held(*bodies):
        return verdicts(suite(assertion), suite(*bodies), need=Need.UNKNOWN)

    assert held(assertion, assertion.replace(*changed)) == {}
    assert held(assertion.replace(*changed)) == {"test_changed": "review"}
    assert held("done()") != {}


def test_a_test_that_a_call_declares_is_known_by_its_title():
    def held(new):
        return verdicts({"a.test.js": JS_TEST}, {"a.test.js": new}, need=Need.UNNEEDED)

    assert held(JS_TEST.replace("'a'", "'doubles'")) == {}
    assert held(JS_TEST.replace("'a'", "'b'").replace("f(", "g(")) == {"test_weakened": "review"}
