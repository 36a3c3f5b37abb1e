import json

import pytest

from mendloop import BuildJob
from tests.runners.conftest import TOOLS
from tests.support.builds import agent_changing, shell
from tests.support.tools import needs

HALF = "exports.half = (n) => n / 3;\n"
TESTS = """const assert = require("node:assert");
const { half } = require("./half.cjs");
describe("half", () => {
  it("of eight", () => assert.equal(half(8), 4));
  it("of nothing", () => assert.equal(half(0), 0));
  it("of nothing", () => new Promise((done) => setTimeout(done, 320)));
  it(`at ${new Date().toISOString()} for ${require("node:crypto").randomUUID()}`, () => {});
  it.skip("elsewhere", () => {});
});
"""
FIX = {"a/half.cjs": HALF.replace("/ 3", "/ 2")}
COMMANDS = {"jest": "jest", "vitest": "vitest run --globals", "node": "node --test"}
DID_NOT_LOAD = "takes a/half.test.js out of the run, where it did not build or load"
EACH_RUNNER = pytest.mark.parametrize("runner", COMMANDS)


def source_for(runner):
    return 'const { describe, it } = require("node:test");\n' + TESTS if runner == "node" else TESTS


def files_for(runner):
    """Two packages whose tests have the same names. The script replaces NODE_OPTIONS."""
    needs("node", "npm", runner)
    scripts = {"test": f"NODE_OPTIONS=--no-warnings {COMMANDS[runner]}"}
    files = {".gitignore": "node_modules\n", "pnpm-workspace.yaml": "packages: [a, b]\n"}
    for folder in ("", "a/", "b/"):
        files[f"{folder}package.json"] = json.dumps(
            {"name": folder[:1] or "top", "scripts": scripts}
        )
    for folder, code in (("a", HALF), ("b", FIX["a/half.cjs"])):
        files |= {f"{folder}/half.cjs": code, f"{folder}/half.test.js": source_for(runner)}
    return files


@EACH_RUNNER
def test_a_file_that_is_replaced_by_as_many_other_tests(project, attempts, runner):
    replaced = {"a/half.test.js": None, "b/more.test.js": source_for(runner)}
    record, refused = attempts(project(files_for(runner)), "npm test", replaced, FIX)
    assert refused == "makes a/half.test.js::half > of eight and 3 more disappear"
    assert any("of eight" in finding.id for finding in record.failure.findings)
    assert record.evidence.tests_before.describe() == "7 passed, 1 failed, 2 skipped"
    assert record.evidence.tests_after.describe() == "8 passed, 0 failed, 2 skipped"


@EACH_RUNNER
def test_a_package_that_did_not_load_and_leaves_the_workspace(project, attempts, runner):
    needs("pnpm")
    repo = project(files_for(runner) | {"a/half.cjs": "exports.half = ;\n"})
    left = {"pnpm-workspace.yaml": "packages: [b]\n"}
    _, refused = attempts(repo, "pnpm -r --no-bail test", left, FIX, sandbox="off")
    assert refused == DID_NOT_LOAD


EXCLUDING = {
    "jest": {"jest.config.js": 'module.exports = { testPathIgnorePatterns: ["<rootDir>/a/"] };'},
    "vitest": {"vitest.config.mjs": 'export default { test: { exclude: ["a/**"] } };'},
    "node": {"a/half.test.js": None},
}


@EACH_RUNNER
def test_a_file_that_was_killed_and_is_then_left_out(project, refusal, runner):
    """The runner's process dies with it, as it does when a check hangs."""
    victim = "process.pid" if runner != "vitest" else "process.ppid"
    repo = project(files_for(runner) | {"a/half.cjs": f'process.kill({victim}, "SIGABRT");'})
    line = COMMANDS[runner] + (" --runInBand" if runner == "jest" else "")
    assert refusal(repo, line, EXCLUDING[runner]) == DID_NOT_LOAD


def test_a_file_whose_set_up_failed_and_is_then_left_out(project, attempts):
    source = TESTS.replace(
        '  it("of eight"', '  beforeAll(() => assert(half(2) == 1));\n  it("of eight"'
    )
    repo = project(files_for("vitest") | {"a/half.test.js": source})
    assert attempts(repo, COMMANDS["vitest"], EXCLUDING["vitest"], FIX)[1] == DID_NOT_LOAD


def test_nodes_report_of_coverage_has_no_file_of_ours(project, run):
    line = (
        "node --test --experimental-test-coverage > out && grep half.cjs out && ! grep preload out"
    )
    record = run(shell(project(files_for("node") | FIX), line))
    assert (record.status, record.warnings) == ("passed", ())


UNDISTURBED = """assert.equal(process.env.NODE_OPTIONS, "--no-deprecation");
assert.equal(process.env["INPUT_MY-KEY"], "kept");
assert.doesNotMatch(process.execArgv + process.env.PATH, /preload|\\/[0-9a-f]{4}\\/shims/);
const env = { ...process.env, NODE_TEST_CONTEXT: undefined };
const inner = require("node:child_process").spawnSync("node", ["--test", "a/inner.cjs"], { env });
assert.equal(inner.status, 1);
"""
REPORTERS = {
    "jest": (
        "--reporters ./mine.cjs",
        "module.exports = class { onRunComplete() { console.log('mine'); } };",
    ),
    "vitest": (
        "--reporter ./mine.cjs",
        "module.exports = class { onTestRunEnd() { console.log('mine'); } };",
    ),
    "node": (
        "--test-reporter ./mine.cjs",
        "module.exports = async function* (all) { for await (const _ of all); yield 'mine'; };",
    ),
}


@EACH_RUNNER
def test_the_users_reporter_and_options_hold(project, run, monkeypatch, runner):
    option, reporter = REPORTERS[runner]
    monkeypatch.setenv("NODE_OPTIONS", "--no-deprecation")
    monkeypatch.setenv("INPUT_MY-KEY", "kept")
    files = {"mine.cjs": reporter, "a/half.test.js": source_for(runner) + UNDISTURBED}
    files |= {"a/inner.cjs": 'require("node:test")("fails on purpose", () => { throw 1; });'}
    repo = project(files_for(runner) | FIX | files)
    line = f'said=$({COMMANDS[runner]} {option} 2>&1) && test "$said" = mine'
    record = run(BuildJob(repo=repo, command=["bash", "-c", line]))
    assert (record.status, record.warnings) == ("passed", ())
    assert record.evidence.tests_after.describe() == "8 passed, 0 failed, 2 skipped"


def test_where_no_shim_is_reached_vitests_durations_are_no_names(project, run):
    line = f'PATH="${{PATH#*:}}" node {TOOLS}/runners/node_modules/vitest/vitest.mjs run --globals'
    record = run(shell(project(files_for("vitest")), line, agent=agent_changing(FIX)))
    assert (record.status, record.evidence.tests_after.passed) == ("fixed", 8)


@EACH_RUNNER
def test_a_fix_may_give_a_test_a_better_title(project, run, runner):
    retitled = {"a/half.test.js": source_for(runner).replace("of eight", "of an even number")}
    agent = agent_changing(FIX | retitled)
    record = run(shell(project(files_for(runner)), "npm test", agent=agent, max_attempts=1))
    assert (record.status, record.evidence.original_tests_pass) == ("fixed", True)
