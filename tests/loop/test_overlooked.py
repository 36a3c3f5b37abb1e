"""Jobs that need a person, though they have not escalated."""

import json
from pathlib import Path

import pytest

from mendloop import Client
from mendloop.client import dispatch_of
from mendloop_core.presence import Presence
from tests.support.templates import obj, text
from tests.support.tools import mendloop, record_of, until, write

JOB = ["template", "t.j2", "--schema", "s.json", "--rows", "r.csv", "--json"]
SCHEDULED = """
[jobs.a]
kind = "template"
template = "t.j2"
schema = "s.json"
rows = "r.csv"
schedule = "0 3 * * *"
queue = "nihgtly"
"""


@pytest.fixture(autouse=True)
def files(tmp_path):
    schema = json.dumps(obj(n=text()))
    write(tmp_path, {"t.j2": '{"n": {{ n }}}', "s.json": schema, "r.csv": "n\nx\n"})


def test_the_open_list_names_payloads_that_are_not_written():
    job_id = record_of(mendloop(*JOB, "--out", "o/p.jsonl", "--detach"))["id"]
    Path("o").touch()
    assert "o/p.jsonl: Not a directory" in mendloop("wait", job_id).stderr
    listed = mendloop("list", "--open", "--json")
    assert (listed.stdout, f"mendloop wait {job_id}" in listed.stderr) == ("", True)
    Path("o").unlink()
    mendloop("wait", job_id)
    assert mendloop("list", "--open").stderr == ""


def test_it_does_not_advise_writing_what_a_newer_job_has_overtaken():
    job_id = record_of(mendloop(*JOB, "--out", "o/p.jsonl", "--detach"))["id"]
    Path("o").touch()
    assert mendloop("wait", job_id).returncode == 3
    Path("o").unlink()
    assert mendloop(*JOB, "--out", "o/p.jsonl").returncode == 0
    Path("o/p.jsonl").unlink()
    assert mendloop("list", "--open").stderr == ""


def test_a_queue_that_no_worker_serves_is_named(redis_server, start_worker, monkeypatch):
    monkeypatch.setenv("MENDLOOP_LEASE_SECONDS", "2")
    start_worker()
    job_id = record_of(mendloop(*JOB, "--queue", "gpu", "--detach"))["id"]
    until(lambda: "Jobs wait in the queue gpu" in mendloop("list", "--open").stderr)
    assert "mendloop worker --queue gpu" in mendloop("doctor").stdout
    mendloop("cancel", job_id)
    assert "gpu" not in mendloop("list", "--open").stderr + mendloop("doctor").stdout


def test_doctor_warns_of_a_schedule_that_nobody_would_run_or_hear_of(start_worker):
    start_worker()
    Path("mendloop.toml").write_text(SCHEDULED)
    report = mendloop("doctor").stdout
    assert "none serves the queue nihgtly" in report
    assert "Set MENDLOOP_NOTIFY_URL" in report


def test_a_fix_that_could_not_be_applied_at_once_says_so_until_it_is():
    job_id = record_of(mendloop(*JOB, "--auto-confirm-fixes", "--detach"))["id"]
    template, original = Path("t.j2"), Path("t.j2").read_text()
    template.write_text("mine")
    mendloop("wait", job_id)
    shown = mendloop("wait", job_id).stdout
    assert (shown.count("(not_applied)"), "To accept it:" in shown) == (1, False)
    assert "fixed, not applied" in mendloop("list").stdout
    assert template.read_text() == "mine"
    template.write_text(original)
    assert mendloop("apply", job_id).returncode == 0
    assert record_of(mendloop("show", job_id, "--json"))["warnings"] == []


def test_the_open_list_needs_no_right_to_write(redis_server, monkeypatch):
    mendloop(*JOB, "--detach")
    with Client() as client:
        dead = Presence(name="gone:1", queues=("default",), seen=0)
        dispatch_of(client).ledger.store.set_note("workers", dead.name, dead.model_dump_json())
    redis_server.client.execute_command("ACL SETUSER reader on >secret ~* +@all -@write")
    monkeypatch.setenv("MENDLOOP_REDIS_URL", redis_server.url.replace("//", "//reader:secret@"))
    assert mendloop("list", "--open").returncode == 0
