"""`--agent NAME`, with scripts in the programs' place. tests/agents tries the real ones."""

import os
import shutil

import pytest

from mendloop.doctor import examine
from tests.support.lights import light_job
from tests.support.templates import agent_writing, sizes_job, sizes_mended
from tests.support.tools import write

NEEDED = {
    "claude": "--permission-mode acceptEdits",
    "codex": "exec --sandbox workspace-write",
    "aider": "--message-file /dev/stdin --yes-always",
}


@pytest.fixture
def install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}/bin{os.pathsep}{os.environ['PATH']}")

    def install(name, script):
        spy = f'echo "$@" > {tmp_path}/arguments; cat > {tmp_path}/prompt'
        write(tmp_path, {f"bin/{name}": f"#!/bin/sh\n{spy}\n{script}\n"})

    return install


@pytest.mark.parametrize("name", NEEDED)
def test_a_bare_name_is_a_command_that_edits(run, repo, install, tmp_path, name):
    install(name, "echo green > light; mkdir .aider.tags.cache.v4; touch .aider.tags.cache.v4/db")
    record = run(light_job(repo, agent=name))
    assert record.fix.patch.count("diff --git") == 1
    assert NEEDED[name] in (tmp_path / "arguments").read_text()
    assert "light is not green" in (tmp_path / "prompt").read_text()


def test_a_name_with_arguments_runs_as_written(run, repo, install, tmp_path):
    install("claude", "echo green > light")
    assert run(light_job(repo, agent="claude -p")).status == "fixed"
    assert (tmp_path / "arguments").read_text() == "-p\n"


def test_aider_is_told_which_file_a_template_is(run, install, tmp_path):
    install("aider", agent_writing(sizes_mended(3)))
    assert run(sizes_job(agent="aider")).status == "fixed"
    assert "--no-git --file /" in (tmp_path / "arguments").read_text()


def test_a_missing_program_is_named_with_its_package(run, repo, monkeypatch):
    if shutil.which("codex"):
        pytest.skip("codex is installed")
    monkeypatch.setenv("MENDLOOP_AGENT", "codex")
    record = run(light_job(repo))
    assert (record.escalation.reason, record.attempts) == ("environment", ())
    assert "npm install -g @openai/codex" in record.escalation.root_cause
    assert any("@openai/codex" in each.remedy for each in examine())
