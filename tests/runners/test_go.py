import re
import subprocess

import pytest

from tests.support.builds import shell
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


def test_no_way_out_of_the_run_is_left(project, attempts, sandbox):
    more = {"more/of.go": FILES["twin/of.go"], "more/of_test.go": TESTS % "twin"}
    skipping = {"half/of_test.go": (TESTS % "half").replace('t.Fatal("got"', 't.Skip("got"')}
    record, refusals = attempts(
        project(FILES), "make", OWN_MODULE | more, TAGGED, skipping, FIX, sandbox=sandbox
    )
    assert refusals == [
        "makes shop/half::TestOf and 4 more disappear",
        "makes shop/half::TestOf and 4 more disappear",
        "makes shop/half::TestOf skip",
    ]
    assert record.failure.findings[0].id == "TestOf"
    assert record.evidence.tests_after.describe() == "10 passed, 0 failed, 2 skipped"


def test_a_package_that_did_not_compile_has_to_run(project, attempts):
    broken = {"half/of.go": HALF.replace("n / 3", "m"), "tool/a.go": "package tool\nvar A = b\n"}
    mended = {"tool/a.go": "package tool\n"}
    turns = (mended | OWN_MODULE, mended | FIX | TAGGED, mended | FIX)
    _, refusals = attempts(project(FILES | broken), "go test ./...", *turns)
    assert refusals == ["takes shop/half out of the run, where it did not build or load"] * 2


def test_a_test_that_panics_has_failed(project, attempts):
    repo = project(FILES | {"half/of.go": HALF.replace("n / 3", "[]int{}[n]")})
    _, refusals = attempts(repo, "LOUD=1 go test -json ./... > /dev/null", OWN_MODULE, FIX)
    assert refusals == ["makes shop/half::TestOf disappear"]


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
