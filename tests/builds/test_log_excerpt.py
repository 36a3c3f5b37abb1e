"""What a fixer is shown of a long log, and what is read behind a wrapper's prefixes."""

import itertools
import json
import os
import subprocess

import pytest

from mendloop_core.secrets import Secrets
from mendloop_worker.kinds.builds.results.logs import LogReader, signature, spool
from mendloop_worker.kinds.builds.results.logs.excerpt import shortened
from tests.support.tools import ROOT, needs, shared_data, write


def read(text, root="/srv/app"):
    reader, data = LogReader([str(root)], Secrets()), text.encode()
    for start in range(0, len(data), 1 << 16):
        reader(data[start : start + (1 << 16)])
    return reader.finish(1)


def names(count):
    """They differ in more than their digits, so that no line is another's repeat."""
    return map("".join, itertools.islice(itertools.product("abcdefghij", repeat=5), count))


FLOODS = {
    "jest": "FAIL src/@.test.js\n  ● @\n\n    Error: @ is wrong\n      at f (src/@.js:1:2)\n",
    "mypy": 'app/@.py:3: error: Name "@" is not defined  [name-defined]\n',
    "go": "--- FAIL: Test@ (0.00s)\n    a_test.go:3: @ is wrong\nFAIL\nFAIL\tcalc/@\t0.1s\n",
    "a server": "ERROR 3 retries failed for @\n",
}
NEEDLES = [
    "src/pay.ts(12,7): error TS2322: Type 'string' is not assignable to type 'number'.",
    "src/pay.c:12:7: error: 'total' undeclared (first use in this function)",
    "error[E0308]: mismatched types",
    "Found 279 errors in 9 files (checked 1458 source files)",
    "type-check...............................................................Failed",
    "make[1]: *** [Makefile:12: lint] Error 1",
    "> Task :core:checkFormat FAILED",
]


def flood(tool, count):
    return "".join(FLOODS[tool].replace("@", name) for name in names(count))


@pytest.mark.parametrize("tool", FLOODS)
def test_a_flood_of_failures_drowns_no_compiler_summary_or_failed_step(tool):
    lines = flood(tool, 1_600).splitlines(keepends=True)
    for number, needle in enumerate(NEEDLES, 1):
        lines.insert(number * len(lines) // 9, f"{needle}\n")
    closing = "=== 45 failed, 1622 passed in 759.43s ==="
    shown = read("".join([*lines, f"{closing}\n", *(f"clean {n}\n" for n in names(300))])).excerpt
    for text, room in ((shown, 24_000), (shortened(shown, 5_000), 5_000)):
        assert [needle for needle in [*NEEDLES, closing] if needle not in text] == []
        assert len(text.encode()) <= room


def test_they_also_outlast_a_flood_that_is_too_large_to_keep(monkeypatch):
    for name in ("_HEAD_BYTES", "_MIDDLE_BYTES", "_TAIL_BYTES"):
        monkeypatch.setattr(spool, name, 1 << 16)
    shown = read("\n".join([flood("jest", 3_000), *NEEDLES[:3], flood("jest", 2_000)])).excerpt
    assert [needle for needle in NEEDLES[:3] if needle not in shown] == []


def test_a_step_that_is_named_only_at_its_start_is_shown():
    chatter = "".join(f"looked at {name}\n" for name in names(3_000))
    steps = f"##[group]Run make a\n{chatter}##[group]Run make b\n{chatter}"
    shown = read(f"{steps}##[error]Process completed with exit code 1.\n{chatter}").excerpt
    assert "Run make b" in shown
    assert "Run make a" not in shown
    assert len(shown) < 5_000


# What announces a task, and what stands before each of its lines.
WRAPPERS = {
    "pnpm": ("packages/@ test$ run", "packages/@ test: "),
    "turbo": ("@:test: cache miss, executing 2763df974ce17a7b", "@:test: "),
    "lerna": ("@: > @@1.0.0 test", "@: "),
    "yarn": ("[@]: Process started", "[@]: "),
    "concurrently": ("[@] npm test exited with code 1", "[@] "),
    "docker compose": ("Attaching to @-1", "@-1  | "),
    "docker build": ("#% [@ 2/2] RUN make", "#% 0.512 "),
}
PASSING = "PASS a.test.js\n  ✓ throws an error on invalid input (2 ms)\n  ✓ cannot fail (1 ms)\n"


def wrapped(wrapper, *outputs):
    """Tasks that run side by side, a line of each in turn."""
    tasks = []
    for number, (name, output) in enumerate(zip(("web", "api"), outputs, strict=False), 8):
        start, prefix = (t.replace("@", name).replace("%", str(number)) for t in WRAPPERS[wrapper])
        start = start.replace(name * 2, f"{name}@")
        tasks.append([start, *(prefix + line for line in output.splitlines())])
    return "\n".join(filter(None, itertools.chain(*itertools.zip_longest(*tasks)))) + "\n"


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_findings_and_counts_are_the_same_behind_a_prefix(wrapper):
    for folder in shared_data("failure-logs").iterdir():
        root = json.loads((folder / "runs.json").read_text())["a1"]["directory"]
        output = (folder / "a1.log").read_text()
        bare, behind = read(output, root), read(wrapped(wrapper, PASSING, output), root)
        assert [f.message for f in behind.faults] == [f.message for f in bare.faults], folder.name
        assert behind.tally == bare.tally, folder.name
        assert set(bare.locations) <= set(behind.locations), folder.name


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_a_passing_test_behind_a_prefix_is_no_finding(wrapper):
    log = read(wrapped(wrapper, PASSING, "fatal: the schema is out of date\n"))
    assert [fault.message for fault in log.faults] == ["fatal: the schema is out of date"]


def test_prefixes_within_prefixes():
    inner = wrapped("pnpm", PASSING, "src/a.ts(3,7): error TS2304: Cannot find name 'x'.\n")
    log = read(wrapped("docker build", inner))
    assert [fault.id for fault in log.faults] == ["packages/api/src/a.ts"]
    assert log.locations[0] == ("packages/api/src/a.ts", 3)


def test_what_only_looks_like_a_prefix_stays():
    text = "[INFO] one\n[ERROR] two\n[gw0] three\na.c:1: four\nnote: five\n  12 | six\n#1 0x4f\n"
    reader = LogReader([], Secrets())
    reader(text.encode())
    assert reader.text == text


def test_a_real_pnpm_workspace(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{ROOT}/.tools/runners/node_modules/.bin")
    needs("pnpm", "node")
    test = "const t = require('node:test');\nt('throws an error', () => {});\n"
    files = {"package.json": "{}", "pnpm-workspace.yaml": "packages: ['packages/*']"}
    for name, more in (("a", ""), ("b", "t('adds', () => { throw Error('off by 1'); });\n")):
        manifest = json.dumps({"name": name, "scripts": {"test": "node --test"}})
        files |= {
            f"packages/{name}/package.json": manifest,
            f"packages/{name}/a.test.js": test + more,
        }
    write(tmp_path, files)
    command = "pnpm -r --no-bail test 2>&1"
    done = subprocess.run(command, shell=True, capture_output=True, text=True)
    log = read(done.stdout, tmp_path)
    assert "packages/b test: " in log.excerpt
    assert [fault.id for fault in log.faults] == ["adds"]
    assert (log.tally.passed, log.tally.failed) == (2, 1)
    assert ("packages/b/a.test.js", 3) in log.locations
    by_task = sorted(done.stdout.splitlines(), key=lambda line: not line.startswith("packages/b"))
    assert signature(read("\n".join(by_task), tmp_path).faults) == signature(log.faults)
