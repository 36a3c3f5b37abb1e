"""What mendloop adds to a check does not change its result."""

import pytest

from tests.support.builds import BROKEN, FIXING, MENDED, RATES, TESTS, agent_changing, shell
from tests.support.tools import commit_all, needs, new_repo

MOCKING = """import os
def test_it(monkeypatch):
    for name in ("os.open", "os.write", "builtins.open", "json.dumps", "time.time"):
        monkeypatch.setattr(name, None if name != "time.time" else lambda: 0)
"""


@pytest.mark.parametrize(
    "line",
    [
        "pytest -p no:terminal",
        "PYTHONPATH=. pytest -p no:terminal",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 pytest -p no:terminal",
        "pytest -o addopts=-rs | grep -c 'SKIPPED.*why'",
        'test -z "$PYTHONHASHSEED$PYTEST_ADDOPTS" && ! mktemp | grep "/\\."',
        "! python -c 'import importlib.metadata as m; m.version(\"mendloop-probe\")'",
    ],
)
def test_a_green_check_is_green(run, repo, monkeypatch, line):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    monkeypatch.delenv("PYTEST_ADDOPTS")
    skipping = "import pytest\ndef test_it():\n    pytest.skip('why')\n"
    commit_all(repo, {"rates.py": MENDED, "test_skip.py": skipping, "test_mock.py": MOCKING})
    record = run(shell(repo, line))
    assert record.status == "passed", record.failure


def test_litter_that_the_project_does_not_ignore_is_seen(run, repo):
    line = 'python -c "import rates" && test -z "$(git status --porcelain)"'
    assert run(shell(repo, line)).status == "escalated"


def test_a_default_for_pythonpath_holds(run, tmp_path, sandbox):
    needs("make")
    makefile = "export PYTHONPATH ?= src\ntest:\n\tpytest -q\n"
    repo = new_repo(
        tmp_path / "repo", {"Makefile": makefile, "src/rates.py": BROKEN, "test_rates.py": TESTS}
    )
    record = run(
        shell(repo, "make", agent=agent_changing({"src/rates.py": MENDED}), sandbox=sandbox)
    )
    assert record.failure.findings[0].id == "test_rates.py::test_price"
    assert (record.status, [warning.code for warning in record.warnings]) == ("fixed", ["no_probe"])


def test_the_probe_stays_where_an_import_really_fails(run, tmp_path):
    repo = new_repo(tmp_path / "repo", RATES | {"rates.py": "import absent\n"})
    record = run(shell(repo, "pytest -q", agent=FIXING))
    assert (record.status, record.warnings) == ("fixed", ())


def test_the_probe_stays_where_only_the_lines_round_an_error_differ(run, repo):
    """Packages that are checked in parallel print in any order."""
    line = (
        'python -c pass; echo "error: one fault"; echo "beside it ${PYTHONPATH:+is a line}"; false'
    )
    record = run(shell(repo, line))
    assert (record.status, record.warnings) == ("escalated", ())


def test_the_probe_stays_where_a_file_of_tests_does_not_load(run, repo):
    commit_all(repo, {"rates.py": "raise ValueError\n"})
    line = 'pytest -q > /dev/null; echo "error: ${PYTHONPATH:+one of many} wordings"; false'
    record = run(shell(repo, line))
    assert (record.status, record.warnings) == ("escalated", ())


def test_the_probe_does_not_turn_a_red_check_green(run, repo, sandbox):
    commit_all(repo, {"rates.py": MENDED, "src/rates.py": BROKEN})
    line = "PYTHONPATH=${PYTHONPATH:-src}:. python -P -c 'import rates; assert rates.price(1) == 3'"
    assert run(shell(repo, line, sandbox=sandbox)).status == "escalated"
