import os

import pytest

from tests.builds.conftest import bubblewrap, sandbox  # noqa: F401
from tests.support.builds import agent_in_turns, shell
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
    """Try these changes in turn. Any file is allowed, so that only the inventory can refuse."""

    def attempts(repo, line, *turns, **options):
        agent = agent_in_turns(*turns)
        job = shell(repo, line, agent=agent, allow=["*"], max_attempts=len(turns), **options)
        record = run(job)
        assert record.status == "fixed", (record.escalation, record.attempts)
        return record, [attempt.rejected for attempt in record.attempts[:-1]]

    return attempts
