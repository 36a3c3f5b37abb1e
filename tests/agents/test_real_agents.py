"""Each preset with the real program, where there is no network but loopback."""

import json
import shutil
import subprocess
import sys

import pytest

from mendloop_worker.fixers.presets import PRESETS
from mendloop_worker.runtime.bubblewrap import why_unusable
from tests.support.agent_trial import LAST_WORDS
from tests.support.builds import RATES
from tests.support.templates import SIZE_ROWS, SIZE_SCHEMA, SIZES, sizes_mended
from tests.support.tools import ROOT, git, new_repo, record_of, write


@pytest.fixture(params=PRESETS)
def trial(request, tmp_path):
    if not shutil.which(request.param):
        pytest.skip(f"{request.param} is not installed")
    if why := why_unusable("--unshare-net"):
        pytest.skip(f"the agent cannot be kept off the network: {why}")

    def trial(edit, *arguments):
        command = ["bwrap", "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent"]
        command += [sys.executable, "-m", "tests.support.agent_trial", request.param]
        command += [tmp_path / "home", json.dumps(edit), *arguments]
        record = record_of(subprocess.run(command, cwd=ROOT, capture_output=True, text=True))
        assert record["status"] == "fixed", record["escalation"]
        summary = record["attempts"][0]["summary"]
        assert LAST_WORDS in summary or f"Applied edit to {edit[0]}" in summary
        return record["fix"]

    return trial


def test_it_mends_a_build_and_leaves_nothing_else_in_the_patch(trial, tmp_path):
    repo = new_repo(tmp_path / "the repo", RATES)
    edit = ["rates.py", "    return weight * 2", "    return weight * 3"]
    patch = trial(edit, "build", "--repo", repo, "--", "pytest", "-q")["patch"]
    assert (patch.count("diff --git"), f"+{edit[2]}" in patch) == (1, True)
    assert git(repo, "status", "--porcelain", "--ignored") == ""


def test_it_mends_a_template(trial, tmp_path):
    files = {
        "t.j2": f"{SIZES}\n",
        "s.json": json.dumps(SIZE_SCHEMA),
        "r.json": json.dumps(SIZE_ROWS),
    }
    write(tmp_path, files)
    template, schema, rows = (tmp_path / name for name in files)
    edit = ["t.j2", SIZES, sizes_mended(3)]
    fix = trial(edit, "template", template, "--schema", schema, "--rows", rows)
    assert fix["template"].strip() == sizes_mended(3)
