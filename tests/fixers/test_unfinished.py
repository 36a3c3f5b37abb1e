"""A fixer that ends in the middle of its edits."""

import pytest

from mendloop import BuildJob
from tests.support.tools import new_repo

HALF = "echo green > state"


@pytest.fixture
def build(run, tmp_path):
    repo = new_repo(tmp_path / "repo", {"state": "red\nthe rest\n"})
    return lambda **options: run(BuildJob(repo=repo, command=["grep", "green", "state"], **options))


def codes(record):
    return {warning.code for warning in record.warnings}


@pytest.mark.parametrize(
    ("end", "name"),
    [("kill -9 $$", "SIGKILL"), ("kill $$", "SIGTERM"), ("sh -c 'kill -ABRT $$'; exit", "SIGABRT")],
)
def test_a_dead_agents_edits_are_neither_a_fix_nor_remembered(build, end, name):
    record = build(agent=f"{HALF}; {end}")
    assert (record.escalation.reason, record.fix) == ("environment", None)
    assert f"The agent died of {name}" in record.escalation.root_cause
    assert [each.fixer for each in build(agent="sed -i s/red/green/ state").attempts] == ["agent"]


@pytest.mark.parametrize("code", [0, 1, 129, 141, 255])
def test_a_fix_from_an_agent_that_failed_has_a_warning_also_from_memory(build, code):
    for fixer in ("agent", "memory"):
        record = build(agent=f"{HALF}; exit {code}")
        assert (record.status, record.attempts[0].fixer) == ("fixed", fixer)
        assert ("agent_unfinished" in codes(record)) == bool(code)


def test_a_file_that_a_command_leaves_empty_has_a_warning(build, tmp_path):
    (tmp_path / "repo/NOTES").write_text("mine\n")
    record = build(fix_with=["sed -i s/red/green/ state; : > NOTES; exit 1"])
    assert "leaves NOTES empty" in " ".join(warning.message for warning in record.warnings)


def test_what_a_killed_command_wrote_is_dropped_and_the_agent_is_asked(build):
    agent = "grep -q rest state && sed -i s/red/green/ state"
    record = build(fix_with=[f"{HALF}; kill -9 $$"], agent=agent)
    assert (record.status, [each.fixer for each in record.attempts]) == ("fixed", ["agent"])
    assert "fix_with_failed" in codes(record)
