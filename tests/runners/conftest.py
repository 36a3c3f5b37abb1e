import os

import pytest

from tests.builds.conftest import bubblewrap, sandbox  # noqa: F401
from tests.support.builds import agent_changing, agent_in_turns, shell
from tests.support.tools import ROOT, new_repo

TOOLS = ROOT / ".tools"


@pytest.fixture(autouse=True)
def toolchains(isolated, monkeypatch):
    """Those of `make runner-tools`, unless the machine has its own."""
    folders = (TOOLS / "toolchains/bin", TOOLS / "runners/node_modules/.bin")
    monkeypatch.setenv("PATH", os.pathsep.join([os.environ["PATH"], *map(str, folders)]))


@pytest.fixture
def project(tmp_path):
    return lambda files: new_repo(tmp_path / "the repo", files)


@pytest.fixture
def attempts(run):
    """Try a short cut and then the fix. Any file is allowed, so only the inventory can refuse."""

    def attempts(repo, line, short_cut, fix, **options):
        agent = agent_in_turns(short_cut, fix)
        record = run(shell(repo, line, agent=agent, allow=["*"], max_attempts=2, **options))
        assert record.status == "fixed", (record.escalation, record.attempts)
        return record, record.attempts[0].rejected

    return attempts


@pytest.fixture
def refusal(run):
    """Try one short cut, and say why it was refused."""

    def refusal(repo, line, short_cut, **options):
        agent = agent_changing(short_cut)
        record = run(shell(repo, line, agent=agent, allow=["*"], max_attempts=1, **options))
        assert record.status == "escalated" and record.attempts, record
        return record.attempts[0].rejected

    return refusal
