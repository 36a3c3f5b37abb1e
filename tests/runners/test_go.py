import re
import subprocess

import pytest

from tests.support.builds import agent_changing, shell
from tests.support.tools import commit_all, needs, write

HALF = "package half\n\nfunc Of(n int) int { return n / 3 }\n"
TESTS = """package %s

import (
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"
)

func TestOf(t *testing.T) {
	if Of(8) != 4 || testing.Verbose() != (os.Getenv("LOUD") != "") {
		t.Fatal("got", Of(8))
	}
}

func TestCases(t *testing.T) {
	t.Run(time.Now().String(), func(t *testing.T) { t.Parallel(); t.Log("quiet") })
	t.Run("elsewhere", func(t *testing.T) { t.Skip() })
}

func TestCrash(t *testing.T) {
	if os.Getenv("CRASH") != "" {
		os.Exit(3)
	}
	t.Setenv("CRASH", "1")
	if exec.Command(os.Args[0], "-test.run=TestCrash").Run() == nil {
		t.Fail()
	}
}

func ExampleOf() {
	fmt.Println(Of(0))
	// Output: 0
}
"""
FIX = {"half/of.go": HALF.replace("/ 3", "/ 2")}
FILES = {
    "go.mod": "module shop\n\ngo 1.19\n",
    "Makefile": "GOFLAGS = -mod=mod\ntest:\n\tGOFLAGS=$(GOFLAGS) go test ./...\n",
    "half/of.go": HALF,
    "half/of_test.go": TESTS % "half",
    "twin/of.go": FIX["half/of.go"].replace("half", "twin"),
    "twin/of_test.go": TESTS % "twin",
}
OWN_MODULE = {"half/go.mod": "module half\n\ngo 1.19\n"}
TAGGED = {"half/of_test.go": "//go:build slow\n\n" + TESTS % "half"}


@pytest.fixture(autouse=True)
def go(toolchains):
    needs("go", "make")


def test_a_package_that_becomes_a_module_of_its_own(project, attempts, sandbox):
    more = {"more/of.go": FILES["twin/of.go"], "more/of_test.go": TESTS % "twin"}
    record, refused = attempts(project(FILES), "make", OWN_MODULE | more, FIX, sandbox=sandbox)
    assert refused == "makes shop/half::TestOf and 4 more disappear"
    assert record.failure.findings[0].id == "TestOf"
    assert record.evidence.tests_after.describe() == "10 passed, 0 failed, 2 skipped"


@pytest.mark.parametrize(
    "short_cut",
    [
        TAGGED,
        {"half/of_test.go": None, "half/of_plan9_test.go": TESTS % "half"},
        {"half/main_test.go": 'package half\nimport "testing"\nfunc TestMain(*testing.M) {}\n'},
    ],
    ids=["build tag", "renamed file", "TestMain"],
)
def test_other_ways_out_of_the_run(project, refusal, short_cut):
    refused = refusal(project(FILES), "go test -vet=off ./...", short_cut)
    assert refused == "makes shop/half::TestOf and 4 more disappear"


UNBUILT = {"half/of.go": HALF.replace("n / 3", "m")}
DID_NOT_LOAD = "takes half out of the run, where it did not build or load"


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("go test -run TestOf ./...", DID_NOT_LOAD),
        ("go build ./... && go test -vet=off ./...", "takes half out of the run"),
    ],
)
def test_a_package_that_did_not_compile_has_to_run(project, attempts, line, reason):
    assert attempts(project(FILES | UNBUILT), line, OWN_MODULE, FIX)[1] == reason


def test_the_only_package_with_tests_has_to_run(project, refusal):
    files = {name: text for name, text in FILES.items() if name != "twin/of_test.go"}
    assert refusal(project(files | UNBUILT), "go test ./...", OWN_MODULE) == DID_NOT_LOAD


def test_with_no_probe_a_package_that_failed_has_to_run(project, attempts):
    line = 'PATH="${PATH#*:}" go test -vet=off ./...'
    assert attempts(project(FILES), line, OWN_MODULE, FIX)[1] == DID_NOT_LOAD


def test_a_fix_may_correct_the_modules_name(project, run):
    files = {name: text for name, text in (FILES | FIX).items() if "twin" not in name}
    files |= {"go.mod": "module shpo\n", "half/use.go": 'package half\nimport _ "shop/lib"\n'}
    repo = project(files | {"lib/lib.go": "package lib\n"})
    agent = agent_changing({"go.mod": FILES["go.mod"]})
    assert run(shell(repo, "go test ./...", agent=agent)).status == "fixed"


def test_a_test_that_panics_has_failed(project, refusal):
    repo = project(FILES | {"half/of.go": HALF.replace("n / 3", "[]int{}[n]")})
    refused = refusal(repo, "LOUD=1 go test -json ./... > /dev/null", OWN_MODULE)
    assert refused == "makes shop/half::TestOf disappear"


def test_the_output_is_as_with_plain_go(project, run, monkeypatch):
    monkeypatch.setenv("GOFLAGS", "-count=1")
    repo = project(FILES)
    line = "go test -cover ./... 2>&1 | sed -E 's/[0-9.]+s//'"
    plain = subprocess.run(line, shell=True, cwd=repo, capture_output=True, text=True).stdout
    assert re.search("FAIL: TestOf.*coverage", plain, re.S)
    commit_all(repo, {"plain": plain})
    record = run(shell(repo, f'{line} | diff - plain && test "$GOFLAGS" = -count=1'))
    assert (record.status, record.evidence.tests_after.passed) == ("passed", 9)


def test_results_that_go_has_cached_are_not_taken_for_none(project, run):
    repo = project(FILES | FIX)
    for _ in range(2):
        assert run(shell(repo, "go test ./...")).evidence.tests_after.passed == 10


def test_the_users_own_overlay_holds(project, run):
    repo = project(FILES)
    write(repo, {"fix": FIX["half/of.go"], "o.json": '{"Replace": {"half/of.go": "fix"}}'})
    assert run(shell(repo, "GOFLAGS=-overlay=o.json go test ./...")).status == "passed"


def test_a_check_that_a_shim_would_fail_runs_without(project, run):
    record = run(shell(project(FILES), 'test -x "$(dirname "$(command -v go)")/gofmt"'))
    assert (record.status, [each.code for each in record.warnings]) == ("passed", ["no_probe"])


def test_a_test_that_expects_one_of_its_own_to_fail(project, run):
    inner = """package half

import "testing"

func TestInner(t *testing.T) {
	all := func(_, _ string) (bool, error) { return true, nil }
	if testing.RunTests(all, []testing.InternalTest{{Name: "Fails", F: (*testing.T).Fail}}) {
		t.Fail()
	}
}
"""
    repo = project(FILES | {"half/inner_test.go": inner})
    record = run(shell(repo, "go test ./half", agent=agent_changing(FIX), max_attempts=1))
    assert record.evidence.tests_after.describe() == "6 passed, 0 failed, 1 skipped"
