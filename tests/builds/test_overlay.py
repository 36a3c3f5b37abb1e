"""Large ignored entries, which checks and fixers see without a copy."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from mendloop.plugins import Fixer
from mendloop_worker import fixers
from mendloop_worker.kinds.builds.workspace import ignored
from mendloop_worker.kinds.builds.workspace.overlay import Overlay
from tests.support.builds import FIXING, IS_MENDED, MENDED, contents, shell
from tests.support.lights import tool_results
from tests.support.servers import calls, says
from tests.support.tools import commit_all, write

ON_AN_OVERLAY = "df -T . | grep -q overlay"
INSTALLED = "web/node_modules/left/index.js"
RENAME = shlex.join([sys.executable, "-c", "import os; os.rename('data/deep', 'data/moved')"])


@pytest.fixture
def checkout(repo, bubblewrap, monkeypatch, tmp_path):
    (top := tmp_path / "top").mkdir()
    overlay = Overlay(repo, top, tmp_path / "overlay", ["rates.py"])
    overlay.hide_the_rest()
    if not overlay.works():
        pytest.skip("this host cannot mount an overlay")
    monkeypatch.setattr(ignored, "_SHARED_FROM_BYTES", 0)
    commit_all(repo, {".gitignore": "node_modules\ndata\n.venv\n__pycache__\n", "web/app.js": ""})
    write(repo, {INSTALLED: "mine", "data/deep/rows": "mine", "web/__pycache__/cache": ""})
    return repo


@pytest.mark.parametrize("files", [{}, {"Makefile": ""}], ids=["all shared", "packages shared"])
@pytest.mark.parametrize(
    "vandal",
    [
        f"echo x > {INSTALLED}; touch data/deep/new; rm data/deep/rows; chmod 0 data/deep",
        "rm -r web data; mkdir -p web/node_modules data",
        "rm -r web data; ln -s /usr data",
    ],
)
def test_each_check_sees_the_ignored_files_whole_and_changes_none(run, checkout, vandal, files):
    write(checkout, files)
    before = contents(checkout)
    sees = (
        f"grep -q mine {INSTALLED} && grep -q mine data/deep/rows && test ! -e data/deep/new && "
        "test -f web/app.js && test ! -e web/__pycache__ && git diff-files --quiet"
    )
    # If a run saw otherwise it would pass, and the job would end as flaky or as passed.
    line = f"{ON_AN_OVERLAY} && {sees} || exit 0; set -e; {vandal}; echo error: done; exit 1"
    record = run(shell(checkout, line))
    assert record.status == "escalated"
    assert record.failure.findings[0].message == "error: done"
    assert contents(checkout) == before


def test_an_agent_has_the_ignored_files_and_its_host_and_changes_none(run, checkout, tmp_path):
    its_own = tmp_path / "session"
    # As a launcher in `.venv/bin` does, it names the checkout.
    write(checkout, {"data/tool": f"cd '{checkout}'; echo x > {INSTALLED}; echo 1 > made.txt"})
    commit_all(checkout, {"old/notes": "old\n", "gone": "old\n"})
    before = contents(checkout)
    steps = [
        ON_AN_OVERLAY,
        f"grep -q mine {INSTALLED} && sh data/tool && grep -q x {INSTALLED}",
        "bwrap --ro-bind / / --unshare-all --proc /proc cat data/deep/rows",
        "git mv old new && git rm -q gone && git commit -qam Mine && git log -p",
        f"rm -r data web && pwd -P > {its_own} && {FIXING}",
    ]
    line = f"{ON_AN_OVERLAY} && grep -q mine {INSTALLED} data/deep/rows && {IS_MENDED}"
    record = run(shell(checkout, line, agent=" && ".join(steps)))
    assert record.status == "fixed"
    changed = set(re.findall(r"(?m)^diff --git a/(\S+)", record.fix.patch))
    assert changed == {"gone", "made.txt", "new/notes", "old/notes", "rates.py", "web/app.js"}
    assert Path(its_own.read_text().strip()) != checkout  # A daemon would write to that one.
    assert contents(checkout) == before


@pytest.mark.parametrize(
    "start",
    [
        ": docker run",
        ": {checkout}/agent.log",
        f"{ON_AN_OVERLAY} && exit 1",
        f"{ON_AN_OVERLAY} && rm {INSTALLED}; {RENAME}",
    ],
    ids=["uses a daemon", "names the checkout", "cannot start", "renames a folder"],
)
def test_an_agent_that_an_overlay_would_not_serve_gets_a_copy(run, checkout, start):
    (checkout / "link").symlink_to(checkout / INSTALLED)
    before = contents(checkout)
    agent = f"{start.format(checkout=checkout)}; {ON_AN_OVERLAY} && exit 0; echo x > link && "
    record = run(shell(checkout, f"grep -q mine {INSTALLED} && {IS_MENDED}", agent=agent + FIXING))
    assert (record.status, len(record.attempts)) == ("fixed", 1)
    assert record.fix.patch.count("diff --git") == 1
    assert contents(checkout) == before


@pytest.mark.parametrize(
    ("edit", "named"),
    [
        (FIXING, ["rates.py"]),
        ("rm rates.py", ["the list of files in ./"]),
        ("touch new.py", ["the list of files in ./"]),
        ("true", []),
    ],
    ids=["edits", "removes", "adds", "nothing"],
)
def test_an_agent_that_edits_the_checkout_itself_is_warned_of(run, repo, edit, named):
    record = run(shell(repo, IS_MENDED, agent=f"cd '{repo}' && {edit}"))
    said = "".join(each.message for each in record.warnings if each.code == "checkout_changed")
    assert re.findall(r"meanwhile (.*) changed", said) == named


def test_after_a_refused_rename_the_agents_edits_stay_and_it_gets_a_copy(run, checkout):
    agent = f"echo 1 >> tries; {RENAME} && {FIXING}"
    record = run(shell(checkout, IS_MENDED, agent=agent))
    assert (record.status, len(record.attempts)) == ("fixed", 2)
    assert "+1\n+1\n" in record.fix.patch


@pytest.fixture
def meanwhile(checkout, tmp_path):
    """Gives a command that, under an overlay, waits while the user runs one in the checkout."""
    users = []

    def meanwhile(line):
        os.mkfifo(pipe := tmp_path / f"pipe-{len(users)}")
        users.append(subprocess.Popen(["sh", "-c", f"({line}) > {pipe}"], cwd=checkout))
        return f"{{ ! {ON_AN_OVERLAY} || cat {pipe}; }}"

    yield meanwhile
    assert [user.wait(10) for user in users] == [0] * len(users)


@pytest.mark.parametrize(
    ("fixer", "afterwards"), [("agent", "true"), ("agent", "rm a.md"), ("fix_with", "rm a.md")]
)
def test_a_file_that_the_user_makes_meanwhile_is_in_no_fix(
    run, checkout, meanwhile, fixer, afterwards
):
    line = f"{meanwhile('echo mine > a.md')}; sed -i s/m/M/ a.md; {meanwhile(afterwards)}; {FIXING}"
    record = run(shell(checkout, IS_MENDED, **{fixer: line if fixer == "agent" else [line]}))
    assert (record.status, record.fix.patch.count("diff --git")) == ("fixed", 1)


@pytest.mark.parametrize("command", ["mv", "cp"])
def test_nor_is_it_if_an_agent_takes_it_elsewhere(run, checkout, meanwhile, command):
    commit_all(checkout, {"docs/index": ""})
    agent = f"{meanwhile('echo mine > a.md')}; {command} *.md docs; {FIXING}"
    record = run(shell(checkout, IS_MENDED, agent=agent))
    assert (record.status, record.fix.patch.count("diff --git")) == ("fixed", 1)


def test_a_file_that_the_user_has_only_briefly_is_in_no_proof(run, checkout, meanwhile):
    comes, goes = meanwhile("touch NOTICE"), meanwhile("rm NOTICE")
    line = f"{IS_MENDED} || exit 1; {comes}; ls NOTICE; code=$?; {goes}; exit $code"
    assert run(shell(checkout, line, fix_with=[FIXING])).status == "escalated"


def test_the_users_own_edit_is_not_blamed_on_an_agent_under_an_overlay(run, checkout, meanwhile):
    record = run(shell(checkout, IS_MENDED, agent=meanwhile("echo >> web/app.js")))
    assert (record.escalation.reason, record.warnings) == ("declined", ())


def test_a_cache_that_the_user_makes_too_costs_no_second_run(run, checkout, meanwhile):
    cache = "mkdir __pycache__ && touch __pycache__/rates.pyc"
    agent = f"{ON_AN_OVERLAY} && {cache} && {meanwhile(cache)} && {FIXING}"
    assert run(shell(checkout, IS_MENDED, agent=agent)).status == "fixed"


def test_a_file_of_the_user_that_a_fixer_removed_is_in_no_proof(run, checkout, meanwhile):
    fix = f"{meanwhile('touch NOTICE')}; rm -f NOTICE; {FIXING}"
    assert run(shell(checkout, f"ls NOTICE && {IS_MENDED}", fix_with=[fix])).status == "escalated"


@pytest.mark.parametrize("start", [ON_AN_OVERLAY, RENAME], ids=["shared", "renames a folder"])
def test_a_fix_command_has_the_ignored_files(run, checkout, start):
    before = contents(checkout)
    record = run(shell(checkout, IS_MENDED, fix_with=[f"{start} && rm {INSTALLED} && {FIXING}"]))
    assert record.status == "fixed"
    assert contents(checkout) == before


def test_a_plugins_fixer_reads_the_ignored_files_in_its_folder(run, checkout, monkeypatch):
    class Reading(Fixer):
        def fix(self, path, context):
            (path / "rates.py").write_text(MENDED)
            return (path / INSTALLED).read_text()

    monkeypatch.setattr(fixers, "usable", lambda *_: {"reading": Reading()})
    assert run(shell(checkout, IS_MENDED)).attempts[0].summary == "reading: mine"


def test_the_model_reads_shared_packages_and_changes_none(run, checkout, model):
    packages = checkout / "web/node_modules"
    for name, target in {"app": checkout / "web", "rows": "../../data/deep/rows"}.items():
        (packages / name).symlink_to(target)
    before = contents(checkout)
    model.script = [
        calls("read_file", path="web"),
        calls("search", pattern="mine"),
        calls("read_file", path="web/node_modules/rows"),
        calls("edit_file", path=INSTALLED, old="mine", new="x"),
        calls("edit_file", path="web/node_modules/app/app.js", old="", new="start()"),
        calls("edit_file", path="rates.py", old="* 2", new="* 3"),
        calls("run_check"),
        calls("read_file", path=INSTALLED),
        says("Done."),
    ]
    record = run(shell(checkout, f"{ON_AN_OVERLAY} && rm {INSTALLED} && {IS_MENDED}", judge="off"))
    listed, found, private, refused, _, _, ran, read = tool_results(model.requests[-1])
    assert (listed, found) == (
        "app.js\nnode_modules/",
        f"In installed packages:\n{INSTALLED}:1:mine",
    )
    assert ("may hold secrets" in private, "in no patch" in refused) == (True, True)
    assert ("exits 0" in ran, read.startswith("1\tmine")) == (True, True)
    assert "b/web/app.js" in record.fix.patch
    assert contents(checkout) == before


def test_a_check_that_renames_an_ignored_folder_passes(run, checkout):
    assert run(shell(checkout, RENAME)).status == "passed"


def test_versions_are_read_as_the_check_left_them(run, checkout):
    packages = ".venv/lib/python3/site-packages"
    write(checkout, {f"{packages}/{name}-1.dist-info/METADATA": "" for name in ("kept", "gone")})
    job = shell(checkout, f"{ON_AN_OVERLAY} && test ! -e red || ! rm -r {packages}/gone-*")
    assert run(job).status == "passed"
    write(checkout, {"red": ""})
    (said,) = (each.message for each in run(job).warnings if each.code == "versions_changed")
    assert said.endswith(": gone 1 removed.")
