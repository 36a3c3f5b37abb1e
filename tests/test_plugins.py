"""Kinds, fixers, guards and readers of other packages, sound and broken."""

import json
from pathlib import Path

import pytest

from tests.support.builds import FIXING, RATES
from tests.support.servers import says
from tests.support.tools import ROOT, mendloop, new_repo, record_of

JSON_KIND = (ROOT / "examples/plugin/mendloop_example/json_files.py").read_text()
JSON_KIND = JSON_KIND.replace('= "json"', '= "config"')
BROKEN, MENDED, OTHER = (
    '{"port": 80 "tls": true}\n',
    '{"port": 80, "tls": true}\n',
    '{"port": 80}\n',
)


@pytest.fixture
def config_kind(add_plugin):
    add_plugin("kinds", "config", JSON_KIND, "JsonFiles")
    Path("app.json").write_text(BROKEN)


def submit(**job):
    line = json.dumps({"kind": "config", "file": "app.json", **job})
    return mendloop("submit", "-", "--json", input=line)


def writing(text):
    return f"""printf '%s' '{text}' > "$MENDLOOP_FILE" """


def build(tmp_path):
    repo = new_repo(tmp_path / "repo", RATES)
    options = ("--repo", repo, "--agent", FIXING, "--max-attempts", "1", "--json")
    return record_of(mendloop("build", *options, "--", "pytest", "-q"))


def test_the_model_mends_a_plugins_text_and_apply_writes_it(config_kind, model):
    model.script = [says(f"A comma was missing.\n```json\n{MENDED}```")]
    record = record_of(submit())
    assert (record["status"], record["fix"]) == ("fixed", {"text": MENDED})
    assert Path("app.json").read_text() == BROKEN
    assert f"+{MENDED}" in mendloop("show", record["id"]).stdout
    assert mendloop("verify", record["id"]).returncode == 0
    assert mendloop("apply", record["id"]).returncode == 0
    assert Path("app.json").read_text() == MENDED


def test_apply_leaves_a_text_that_has_changed_since(config_kind):
    record = record_of(submit(agent=writing(MENDED)))
    Path("app.json").write_text("{}")
    assert "has changed since it was submitted" in mendloop("apply", record["id"]).stderr
    assert Path("app.json").read_text() == "{}"


@pytest.mark.parametrize("answer", [["approve"], ["manual_fix", "mine.json"]])
def test_a_kinds_concern_is_held_until_a_person_answers(config_kind, answer):
    held = record_of(submit(agent=writing(OTHER)))
    assert (held["escalation"]["reason"], held["held"]) == ("needs_review", {"text": OTHER})
    Path("mine.json").write_text(OTHER)
    fixed = record_of(mendloop("resolve", held["id"], *answer, "--json"))
    assert fixed["fix"] == {"text": OTHER}
    assert [warning["code"] for warning in fixed["warnings"]] == ["content_changed"]


def test_a_write_that_raises_is_one_line(config_kind, add_plugin):
    source = f"{JSON_KIND}\nclass Broken(JsonFiles):\n    def write(self, job, text): 1 / 0"
    add_plugin("kinds", "config", source, "Broken")
    done = mendloop("apply", record_of(submit(agent=writing(MENDED)))["id"])
    assert (done.returncode, "cannot write app.json" in done.stderr) == (3, True)


def test_a_kinds_job_refuses_an_unknown_key(config_kind):
    assert 'unknown key "fiel"' in submit(fiel="x").stderr


@pytest.mark.parametrize("body", ["return None", "raise SystemExit(0)", "return ['wrong']"])
def test_a_check_that_breaks_is_never_green(config_kind, add_plugin, body):
    source = f"{JSON_KIND}\nclass Broken(JsonFiles):\n    def check(self, job, text): {body}"
    add_plugin("kinds", "config", source, "Broken")
    escalation = record_of(submit())["escalation"]
    assert escalation["reason"] == "environment"
    assert 'The kind "config" failed' in escalation["root_cause"]


def test_a_job_is_shown_where_its_kind_is_not_installed(config_kind, monkeypatch):
    record = record_of(submit(agent=writing(MENDED)))
    monkeypatch.delenv("PYTHONPATH")
    assert record["id"] in mendloop("list").stdout
    assert "passed" in mendloop("show", record["id"]).stdout
    assert '"config"' in mendloop("apply", record["id"]).stderr


def test_a_kind_that_does_not_load_is_named(add_plugin):
    add_plugin("kinds", "config", "import no_such_module")
    assert "did not load: ModuleNotFoundError" in submit().stderr


@pytest.mark.parametrize("source", ["import no_such_module", "PLUGIN = lambda patch: None"])
def test_a_broken_guard_holds_the_patch(add_plugin, tmp_path, source):
    add_plugin("guards", "strict", source)
    [concern] = build(tmp_path)["concerns"]
    assert (concern["code"], '"strict"' in concern["message"]) == ("plugin_failed", True)
    add_plugin("guards", "strict", "PLUGIN = lambda patch: []")
    assert build(tmp_path)["status"] == "fixed"


@pytest.mark.parametrize(
    ("group", "source"),
    [
        ("fixers", "import no_such_module"),
        ("fixers", "class PLUGIN(Fixer):\n    def fix(self, path, context): (path / 'stray').touch(); 1 / 0"),
        ("readers", "PLUGIN = 3"),
        ("readers", "PLUGIN = Reader(outcomes=lambda log: {'a': 'green'})"),
    ],
)  # fmt: skip
def test_a_broken_fixer_or_reader_is_named_and_the_job_goes_on(add_plugin, tmp_path, group, source):
    add_plugin(group, "broken", f"from mendloop.plugins import Fixer, Reader\n{source}")
    record = build(tmp_path)
    [warning] = [each for each in record["warnings"] if each["code"] == "plugin_failed"]
    assert (record["status"], '"broken"' in warning["message"]) == ("fixed", True)
    assert "stray" not in record["fix"]["patch"]


def test_doctor_names_each_plugin_that_does_not_load(add_plugin):
    groups = ("kinds", "fixers", "guards", "readers", "domains")
    for group in groups:
        add_plugin(group, f"bad_{group}", "import no_such_module")
    done = mendloop("doctor")
    assert done.returncode == 3
    for group in groups:
        assert f'fail  plugins: the plugin "bad_{group}"' in done.stdout
