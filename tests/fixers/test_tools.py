"""The model's tools, on a real workspace."""

import json

import pytest

from mendloop_worker.kinds.builds.fixing import draft
from mendloop_worker.kinds.builds.fixing.tools import WorkspaceTools, replaced
from tests.support.lights import TO_GREEN, light_job, tool_results
from tests.support.servers import calls, says
from tests.support.tools import commit_all, write

SITE = ".venv/lib/python3.12/site-packages"
PNPM = "node_modules/.pnpm/pad@1.0.0/node_modules/pad"


@pytest.fixture
def answers(run, repo, model):
    """What the tools answer to these calls, in one conversation."""

    def answers(*asked):
        model.script = [*asked, calls("decline", reason="Seen enough.")]
        assert run(light_job(repo)).escalation.reason == "declined"
        assert "Zq7" not in json.dumps(model.requests)
        return tool_results(model.requests[-1])

    return answers


@pytest.fixture
def installed(repo):
    ignored = ".venv\nnode_modules\n*.log\n"
    commit_all(repo, {".gitignore": ignored, "use.py": "quote_url()\n", "vendor/own.c": "1\n"})
    files = {
        ".venv/pyvenv.cfg": "home = /usr\n",
        ".venv/notes": "quote_url Zq7\n",
        f"{SITE}/urls/__init__.py": "def quote_url(): ...\ndef only_here(): ...\n",
        f"{SITE}/urls/.env": "only_here Zq7\n",
        f"{PNPM}/index.js": "exports.padStart = 1\n",
        f"{PNPM}/many.js": "often\n" * 50_000,
        f"{PNPM}/min.js": f"{'x' * 3_000_000}\nafterTheLongLine\n",
        "run.log": "only_here Zq7\n",
    }
    write(repo, files)
    (repo / "node_modules/pad").symlink_to(".pnpm/pad@1.0.0/node_modules/pad")
    (repo / PNPM / "leak").symlink_to("../../../../../run.log")


def test_a_search_finds_the_projects_lines_and_then_the_packages(answers, installed):
    both, theirs, linked, within, listed, many, long, leak = answers(
        calls("search", pattern="quote_url"),
        calls("search", pattern="only_here"),
        calls("search", pattern="padStart", path="node_modules/pad"),
        calls("search", pattern="quote_url", path=".venv"),
        calls("read_file", path=".venv"),
        calls("search", pattern="often"),
        calls("search", pattern="xxxx|afterThe"),
        calls("read_file", path="node_modules/pad/leak"),
    )
    in_urls = f"In installed packages:\n{SITE}/urls/__init__.py"
    assert both == f"use.py:1:quote_url()\n{in_urls}:1:def quote_url(): ..."
    assert theirs == f"{in_urls}:2:def only_here(): ..."
    assert linked == f"In installed packages:\n{PNPM}/index.js:1:exports.padStart = 1"
    assert (within, listed) == (f"{in_urls}:1:def quote_url(): ...", "lib/")
    assert (many.count("often"), "only in part" in many) == (80, True)
    assert (len(long) < 500, long.endswith(":2:afterTheLongLine")) == (True, True)
    assert "may hold secrets" in leak


def test_libraries_outside_are_read_and_nothing_beside_them(
    answers, repo, installed, tmp_path, monkeypatch
):
    library = tmp_path / "env/site-packages"
    write(library, {"far.py": "far_away = 1\n", ".env": "far_away Zq7\n", "../key": "far_away Zq7"})
    (library / "link").symlink_to("../key")

    def tools(workspace, secrets, *_, **__):
        return WorkspaceTools(workspace, secrets, [library, repo])

    monkeypatch.setattr(draft, "WorkspaceTools", tools)
    found, within, read, edited, bad, *refused = answers(
        calls("search", pattern="far_away|Zq."),
        calls("search", pattern="far_away|red", path=str(library)),
        calls("read_file", path=f"{library}/far.py"),
        calls("edit_file", path=f"{library}/far.py", old="1", new="2"),
        calls("search", pattern="(", path=str(library)),
        *(calls("read_file", path=f"{library}/{name}") for name in ("link", ".env", "../key")),
        calls("read_file", path=f"{repo}/run.log"),
    )
    assert found == within == f"In installed packages:\n{library}/far.py:1:far_away = 1"
    assert (read.startswith("1\tfar_away"), "in no patch" in edited) == (True, True)
    assert "Unmatched" in bad or "not balanced" in bad
    assert all("outside the repository" in each for each in refused)


def test_no_change_is_made_that_the_patch_would_lack(answers, installed):
    *refused, own = answers(
        calls("edit_file", path=f"{SITE}/urls/__init__.py", old="only_here", new="x"),
        calls("edit_file", path="node_modules/pad/new.js", old="", new="x"),
        calls("delete_file", path="node_modules/pad"),
        calls("rename_file", path=f"{PNPM}/index.js", new_path="pad.js"),
        calls("rename_file", path="use.py", new_path=f"{SITE}/use.py"),
        calls("rename_file", path="use.py", new_path="use.log"),
        calls("edit_file", path="vendor/own.c", old="1", new="2"),
    )
    assert ["in no patch" in each for each in refused] == [True] * 6
    assert own == "Changed vendor/own.c."


def test_deleting_and_renaming_refuse_what_is_not_theirs(answers, repo, installed):
    (repo / "link").symlink_to("light")
    wrong = {
        "symlink": calls("delete_file", path="link"),
        "is not a file": calls("delete_file", path="vendor"),
        "nothing is not a file": calls("delete_file", path="nothing"),
        "outside": calls("delete_file", path="../../index"),
        "outside the": calls("rename_file", path="light", new_path=".git/hooks/x"),
        "may hold secrets": calls("rename_file", path="run.log", new_path="seen"),
        "exists": calls("rename_file", path="light", new_path="old.txt"),
        "unchanged": calls("rename_file", path="light", new_path="old.txt/light"),
        "null": calls("delete_file", path="a\0b"),
    }
    for why, answer in zip(wrong, answers(*wrong.values()), strict=True):
        assert why in answer


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252"])
def test_an_edit_keeps_the_files_encoding(encoding):
    before, after = (f"# Le café coûte {price} €\n".encode(encoding) for price in ("2", "3½"))
    assert replaced(before, "# Le café coûte 2", "# Le café coûte 3½") == after


def test_a_rename_and_a_deletion_are_in_the_patch(run, repo, model):
    commit_all(repo, {"stale.txt": "gone\n"})
    model.script = [
        calls("delete_file", path="stale.txt"),
        calls("rename_file", path="old.txt", new_path="docs/new.txt"),
        TO_GREEN,
        says("Done."),
    ]
    record = run(light_job(repo))
    patch = record.fix.patch
    assert all(part in patch for part in ("-gone", "b/docs/new.txt", "+green"))
    assert len(json.dumps(model.requests[0]["tools"])) < 3_500
