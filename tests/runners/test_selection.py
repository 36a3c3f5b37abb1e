"""Narrowed runs of the runners other than Python's."""

import json

import pytest

from mendloop_worker.kinds.builds.results.selection import Selection
from tests.builds.test_selection import check, ran  # noqa: F401
from tests.runners import test_javascript
from tests.runners.test_cargo import files as crates  # noqa: F401
from tests.support.tools import needs

# ruff: noqa: F811

GO_TESTS = """package %s

import ("fmt"; "os"; "os/exec"; "testing")

func TestOf(t *testing.T) { t.Run("eight", func(t *testing.T) { t.Fail() }) }
func TestOfToo(t *testing.T) {}
func FuzzOf(f *testing.F) { f.Add(1); f.Fuzz(func(t *testing.T, n int) {}) }

func TestHelper(t *testing.T) {
	if os.Getenv("CRASH") != "" { os.Exit(3) }
}

func TestStartsItself(t *testing.T) {
	t.Setenv("CRASH", "1")
	if exec.Command(os.Args[0], "-test.run=TestHelper").Run() == nil { t.Fail() }
}

func Example() {
	fmt.Println(1)
	// Output: 1
}
"""
GO = {
    "go.mod": "module shop\n\ngo 1.22\n",
    "a/a_test.go": GO_TESTS % "a",
    "b/b_test.go": GO_TESTS.replace("t.Fail() })", "})") % "b",
}
BROKEN_GO = {"c/c_test.go": GO_TESTS % "c" + "broken"}


@pytest.mark.parametrize("flags", ["./...", "-timeout 1m -vet=off shop/a ./b ./c -skip Too"])
def test_go_builds_and_runs_only_what_is_chosen(check, flags):
    needs("go")
    go = check(GO | BROKEN_GO, f"go test {flags}")
    go.whole()
    run = go.only("shop/b::TestStartsItself", "shop/b::Example")
    assert run.code == 0
    assert ran(run) == {"shop/b::TestStartsItself": "passed", "shop/b::Example": "passed"}
    run = go.only("shop/a::TestOf/eight", "c")
    assert ran(run) == {"shop/a::TestOf": "failed", "shop/a::TestOf/eight": "failed"}
    assert run.inventory.groups == {"c": "failed"}


@pytest.mark.parametrize("folder", ["c/", ""])
def test_a_go_package_that_did_not_compile_runs_once_it_does(check, folder):
    needs("go")
    file, line = f"{folder}c_test.go", "go test -vet=off -run Too ./..."
    known = check(GO | {file: GO_TESTS % "c" + "broken"}, line).whole()
    run = check(GO | {file: GO_TESTS % "c"}, line).only(*known.groups, known=known)
    assert ran(run) == {f"shop/{folder}".rstrip("/") + "::TestOfToo": "passed"}


def test_go_does_not_reuse_a_narrowed_result_in_a_whole_run(check):
    needs("go")
    go = check(GO, "cd b && go test -vet=off -short . && go test -vet=off -work ../a ../b")
    known = go.whole()
    go.only("shop/a::TestOfToo")
    assert go.whole().tests == known.tests


@pytest.mark.parametrize("runner", ["jest", "vitest"])
def test_javascript_runs_one_test_of_one_package(check, runner):
    needs("pnpm")
    pnpm = check(test_javascript.files_for(runner), "pnpm -r --no-bail test", sandbox="off")
    dated = next(
        test for test in pnpm.whole().tests if test.startswith("b/half.test.js::half > at")
    )
    run = pnpm.only("b/half.test.js::half > of eight")
    assert (run.code, ran(run)) == (0, {"b/half.test.js::half > of eight": "passed"})
    run = pnpm.only("a/half.test.js::half > of eight", dated)
    assert run.inventory.named("failed") == ["a/half.test.js::half > of eight"]
    assert any(test.startswith("b/half.test.js::half > at") for test in ran(run))
    assert not any("nothing" in test for test in ran(run))


TITLES = """describe(__filename, () => {
  it("a > b (1 + $x) [é]", () => {});
  it("left out", () => {});
  it("other", () => {});
});
"""
PROJECTS = {
    "jest": {
        "jest.config.js": """module.exports = {
            displayName: "shop", collectCoverage: true, collectCoverageFrom: ["a/half.cjs"],
            coverageThreshold: { global: { lines: 100 } } };"""
    },
    "vitest": {"vitest.config.mjs": 'export default { test: { name: "shop" } };'},
}


@pytest.mark.parametrize("runner", ["jest", "vitest"])
def test_javascript_keeps_odd_titles_and_the_users_pattern(check, runner):
    files = test_javascript.files_for(runner) | PROJECTS[runner] | {"odd.test.js": TITLES}
    files |= {"broken.test.js": "broken("}
    line = test_javascript.COMMANDS[runner]
    known = check(files, line).whole()
    odd, left_out, _ = (test for test in known.tests if test.startswith("odd"))
    filtered = check(files, f"{line} -t 'b .1|other'")
    run = filtered.only(odd, left_out, known=known)
    assert (run.code, ran(run)) == (0, {odd: "passed"})
    run = filtered.only("broken.test.js", known=known)
    assert (ran(run), run.inventory.groups) == ({}, {"broken.test.js": "failed"})


def test_a_title_may_hold_what_parts_titles(check):
    files = test_javascript.files_for("vitest") | {"sign.test.js": 'it("a > b", () => {});'}
    vitest = check(files, test_javascript.COMMANDS["vitest"])
    vitest.whole()
    assert ran(vitest.only("sign.test.js::a > b")) == {"sign.test.js::a > b": "passed"}


def test_node_runs_the_chosen_tests_file(check):
    node = check(test_javascript.files_for("node"), "node --test")
    node.whole()
    run = node.only("b/half.test.js::half > of eight")
    assert run.code == 0
    assert {test.partition("::")[0] for test in ran(run)} == {"b/half.test.js"}


def test_cargo_runs_tests_by_name(check, crates):
    cargo = check(crates, "cargo test --no-fail-fast")
    cargo.whole()
    run = cargo.only("a/src/lib.rs::panics")
    assert (run.code, set(ran(run))) == (0, {"a/src/lib.rs::panics", "b/src/lib.rs::panics"})
    # Older versions of Cargo name a doctest's file from its crate, and not from the workspace.
    doctests = ["b::b/src/lib.rs - half"]
    if doctests[0] not in cargo.known.tests:
        doctests = ["b::src/lib.rs - half", "a::src/lib.rs - half"]
    assert ran(cargo.only(doctests[0])) == dict.fromkeys(doctests, "passed")
    filtered = check(crates, "cargo test -p b pan && cargo test -p a -- --skip pan")
    run = filtered.only("a/tests/api.rs::halves", "b/src/lib.rs::panics", known=cargo.known)
    assert ran(run) == {"b/src/lib.rs::panics": "passed", "a/tests/api.rs::halves": "failed"}


def test_a_crate_that_did_not_compile_is_not_selected(check, crates):
    known = check(crates | {"a/src/lib.rs": "broken"}, "cargo test -p b; cargo test -p a").whole()
    assert known.groups
    assert Selection.of(known.groups, known) is None


def test_runners_with_no_chosen_test_let_the_command_go_on(check, crates):
    needs("go", "vitest")
    files = crates | GO | BROKEN_GO | test_javascript.files_for("jest")
    files |= {"test_last.py": "def test_last(): pass", "package.json": json.dumps({})}
    others = "go test -coverprofile=out ./... && test -f out && cargo test && node --test"
    line = f"{others} && jest && vitest run --globals && pytest -q"
    run = check(files, line).only("test_last.py::test_last", known=check(files, "pytest").whole())
    assert (run.code, ran(run)) == (0, {"test_last.py::test_last": "passed"}), run.log.excerpt
