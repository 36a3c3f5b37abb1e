"""Findings and signatures, from real tools and from samples of their output."""

import json
import re
import subprocess

import pytest

from mendloop_core.secrets import Secrets
from mendloop_worker.kinds.builds.results import run_results
from mendloop_worker.kinds.builds.results.inventory import evasion, from_text
from mendloop_worker.kinds.builds.results.logs import LogReader, read_junit, signature
from tests.support.builds import shell
from tests.support.tools import needs, shared_data, write


def read(text, root="/srv/app"):
    reader = LogReader([str(root)], Secrets())
    reader(text if isinstance(text, bytes) else text.encode())
    return reader.finish(1)


def test_the_reference_logs_of_one_fault_agree_and_of_another_differ():
    for folder in shared_data("failure-logs").iterdir():
        runs = json.loads((folder / "runs.json").read_text())
        logs = [
            read((folder / f"{n}.log").read_bytes(), runs[n]["directory"])
            for n in ("a1", "a2", "b")
        ]
        a1, a2, b = (signature(log.faults) for log in logs)
        assert a1 == a2 != b, folder.name
        assert "output" not in [fault.id for fault in logs[0].faults], folder.name


@pytest.mark.parametrize("name", ["commons-lang-maven", "prettier-jest"])
def test_the_lines_that_matter_in_long_public_logs_reach_the_fixer(name):
    path = shared_data(f"ci-logs/{name}.log")
    labels = next(path.parent.glob(f"{name}.expected.*")).read_text()
    spans = re.findall(r"(?:E |\[\[)(\d+)(?:-|, )(\d+)", labels)
    lines = LogReader([], Secrets()).clean(path.read_text()).split("\n")
    wanted = [line.strip() for a, b in spans for line in lines[int(a) - 1 : int(b)] if line.strip()]
    log = read(path.read_bytes())
    assert sum(line in log.excerpt for line in wanted) >= 0.95 * len(wanted) > 0
    assert len(log.excerpt.encode()) <= 24_000
    assert log.faults[0].is_test


@pytest.mark.parametrize("name", ["pytest-horovod", "java-pulsar", "cargo-nextest"])
def test_public_junit_reports(name):
    log = read_junit([shared_data(f"ci-logs/junit-{name}.xml")])
    assert log.faults
    assert "passed" in log.tests.values()


# Each has `@` where a line number, a time or an address stands, and `%` where the fault's value does.
SAMPLES = {
    "clang": ("src/a.c", "src/a.c:@:5: error: use of undeclared identifier 'x%'\n   @ |  x%;\n"),
    "linker": (
        "link",
        "/usr/bin/ld: /tmp/cc@aB.o: in function `main':\na.c:(.text+0x@): undefined reference to `f%'\n",
    ),
    "tsc": ("a.ts", "a.ts(@,7): error TS2304: Cannot find name 'x%'.\n"),
    "rustc": (
        "src/a.rs",
        "error[E0308]: mismatched types\n --> src/a.rs:@:5\n  |\n@ |  x\n  |  ^ expected `i%`\n",
    ),
    "javac": (
        "A.java",
        "[ERROR] /srv/app/A.java:[@,9] cannot find symbol\n  symbol:   variable x%\n",
    ),
    "go": (
        "TestAdd",
        "--- FAIL: TestAdd (0.@s)\n    a_test.go:@: got %, want 4\nFAIL\nFAIL\tcalc\t0.@s\n",
    ),
    "go -v": (
        "TestAdd",
        "=== RUN   TestAdd\n    a_test.go:@: got %\n--- FAIL: TestAdd (0.@s)\nFAIL\n",
    ),
    "maven": (
        "a.ATest.adds",
        "[ERROR] a.ATest.adds -- Time elapsed: 0.@ s <<< FAILURE!\n"
        "AssertionFailedError: expected: <4> but was: <%>\n\tat a.ATest.adds(ATest.java:@)\n\n[INFO] \n",
    ),
    "vitest": (
        "a.test.ts > adds",
        " FAIL  a.test.ts > adds\nAssertionError: expected % to be 4\n \u276f a.test.ts:@:20\n"
        "      @|   expect(add()).toBe(4)\n\n⎯⎯[1/1]⎯\n   Duration  @ms\n",
    ),
    "node's spec reporter": (
        "adds",
        "✖ failing tests:\n\n✖ adds (@.5ms)\n  Error: % !== 4\n      at a.js:@:1\n",
    ),
    "mocha": (
        "output",
        "  1 failing (@ms)\n\n  1) adds:\n     AssertionError: % == 4\n      at t (a.js:@:3)\n",
    ),
    "rspec": (
        "output",
        "Failures:\n  1) adds\n     expected: 4\n          got: %\n     # ./a_spec.rb:@:in `block'\n"
        "Finished in 0.@ seconds\nRandomized with seed @\n",
    ),
    "eslint": (
        "output",
        "/srv/app/a.js\n  @:7  error  'x%' is not defined  no-undef\n\n✖ 1 problem\n",
    ),
    "shellcheck": ("output", "In a.sh line @:\necho $x%\n     ^-- SC2086: Double quote this.\n"),
    "a script": ("output", "[10:@:07] checking pid @ in /tmp/tmp.@xYz\n[10:@:09] found % rows\n"),
    "date +%s": ("output", "[17990000@] FAILED: no order 179900000%\n"),
    "a traceback": (
        "exception",
        'Traceback (most recent call last):\n  File "/srv/app/a.py", line @, in f\n    x\nKeyError: %\n',
    ),
}


@pytest.mark.parametrize("tool", SAMPLES)
def test_noise_is_ignored_and_values_are_not(tool):
    name, sample = SAMPLES[tool]
    a1, a2, b = (
        read(sample.replace("@", n).replace("%", v))
        for n, v in [("11", "3"), ("47", "3"), ("11", "2")]
    )
    assert signature(a1.faults) == signature(a2.faults) != signature(b.faults)
    assert a1.faults[0].id == name


@pytest.mark.parametrize(
    "line", ["cannot build /tmp/out/test_User{}.py", "171234567{} has no address"]
)
def test_a_name_or_an_id_is_no_noise(line):
    one, other = (signature(read(line.format(n)).faults) for n in "12")
    assert one != other


REAL = {
    "pytest": ("pytest", "test_a.py", "def test_a():\n    assert {object(): %} == {'a', 'b'}\n"),
    "ruff": ("ruff check --color always", "a.py", "x%\n"),
    "cc": ("cc a.c", "a.c", "int f%(void);\nint main(void) { return f%(); }\n"),
    "node": (
        "node --test",
        "a.test.js",
        "require('node:test')('a', () => { throw Error('%'); });\n",
    ),
}


@pytest.mark.parametrize("program", REAL)
def test_real_tools_in_two_folders_with_shifted_lines(program, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONHASHSEED", "0")
    needs(program)
    command, name, source = REAL[program]
    signatures = []
    for folder, padding, value in (("one", "", "3"), ("two b", "\n\n\n", "3"), ("three", "", "2")):
        write(tmp_path / folder, {name: padding + source.replace("%", value)})
        done = subprocess.run(
            f"{command} 2>&1", shell=True, cwd=tmp_path / folder, capture_output=True
        )
        signatures.append(signature(read(done.stdout, tmp_path / folder).faults))
    assert signatures[0] == signatures[1] != signatures[2]


def test_a_cause_in_the_middle_of_a_long_log_is_shown():
    chatter = "".join(f"step {n} of the build went well\n" for n in range(20_000))
    assert (
        "expected 4\n  found 3"
        in read(f"{chatter}ERROR: bad sum\n  expected 4\n  found 3\n{chatter}").excerpt
    )


GO_FAILS = "=== RUN   TestA\n--- PASS: TestA (0s)\n=== RUN   TestB\n--- FAIL: TestB (0s)\nFAIL\n"
CARGO = "test a ... ok\ntest b ... %s\n\ntest result: ok. %s; 0 measured\n"
CARGO_FAILS = CARGO % ("FAILED", "1 passed; 1 failed; 0 ignored")
JEST_FAILS = "Tests:       1 failed, 8 passed, 9 total\n"
MAVEN = "[INFO] Tests run: 9, Failures: %d, Errors: 0, Skipped: %d\n"


@pytest.mark.parametrize(
    ("before", "after", "refusal"),
    [
        (GO_FAILS, GO_FAILS.replace("FAIL", "PASS"), None),
        (GO_FAILS, GO_FAILS.replace("--- FAIL", "--- SKIP"), "makes TestB skip"),
        ("--- FAIL: TestB (0s)\nFAIL\n", "ok  \tcalc\t0.1s\n", None),
        (CARGO_FAILS, CARGO % ("ok", "2 passed; 0 failed; 0 ignored"), None),
        (CARGO_FAILS, CARGO % ("ignored", "1 passed; 0 failed; 1 ignored"), "makes b skip"),
        (JEST_FAILS, "Tests:       9 passed, 9 total\n", None),
        (JEST_FAILS, "Tests:       8 passed, 8 total\n", "leaves 8 tests passing, of 9 that ran"),
        (JEST_FAILS, "", "exits 0 with no complete report of the tests"),
        (MAVEN % (1, 0), MAVEN % (0, 0), None),
        (MAVEN % (1, 0), MAVEN % (0, 1), "leaves 8 tests passing, of 9 that ran"),
        ("ok 1 - a\nnot ok 2 - b\n", "ok 1 - a\nok 2 - b\n", None),
        ("ok 1 - a\nnot ok 2 - b\n", "", "makes b and 1 more disappear"),
    ],
)
def test_an_inventory_from_plain_output(before, after, refusal):
    inventories = [from_text(log.tests, log.tally) for log in map(read, (before, after))]
    assert evasion(*inventories, passed=True) == refusal


def test_a_long_log_reads_the_same_in_a_process_of_its_own(run, repo, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "s3cr3t-4-the-db")
    job = shell(repo, 'echo "a.c:1:1: error: $DB_PASSWORD"; pytest -q --tb=line', fresh=True)
    here = run(job).failure
    monkeypatch.setattr(run_results, "_LONG_BYTES", 0)
    monkeypatch.setattr("mendloop_worker.kinds.builds.results.logs.log._MANY_LINES", 0)
    monkeypatch.setattr(LogReader, "finish", None)  # Only another process can read it now.
    assert here.findings
    assert run(job).failure == here
