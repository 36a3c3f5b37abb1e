import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.templates import EXAMPLE
from tests.support.tools import ORDERS, mendloop, record_of, write

LOCAL = ["ship_to.j2", "--schema", "ship_to.schema.yaml", "--rows", "orders.csv"]


@pytest.fixture(autouse=True)
def orders(tmp_path):
    shutil.copytree(ORDERS, tmp_path, dirs_exist_ok=True)


def test_a_template_changes_only_on_apply():
    before = Path("ship_to.j2").read_text()
    done = mendloop("template", *LOCAL, "--out", "out.jsonl", "--artifacts", "kept")
    job_id = done.stdout.rsplit("mendloop apply ", 1)[1].strip()
    assert done.returncode == 0
    assert '+  "Name": {{ customer | truncate_address(35) | tojson }},' in done.stdout
    assert "Template validation failed (attempt 1 of 3)" in done.stderr
    assert len(Path("out.jsonl").read_text().splitlines()) == 6
    assert Path("ship_to.j2").read_text() == before
    assert mendloop("verify", job_id).returncode == 0
    assert mendloop("apply", job_id[:6]).returncode == 0
    assert Path("ship_to.j2").read_text() == Path(f"kept/fixes/{job_id}.j2").read_text()
    assert record_of(mendloop("template", *LOCAL, "--json"))["status"] == "passed"


def test_apply_keeps_an_edit_made_since_submission():
    job_id = record_of(mendloop("template", *LOCAL, "--json"))["id"]
    Path("ship_to.j2").write_text("mine")
    assert mendloop("apply", job_id).returncode == 2
    assert Path("ship_to.j2").read_text() == "mine"


def test_auto_confirm_writes_the_repair_with_its_line_ends():
    Path("ship_to.j2").write_bytes(Path("ship_to.j2").read_bytes().replace(b"\n", b"\r\n"))
    mendloop("template", *LOCAL, "--auto-confirm-fixes")
    repaired = Path("ship_to.j2").read_bytes()
    assert b"tojson" in repaired
    assert repaired.count(b"\n") == repaired.count(b"\r\n") == 11


def test_prune_names_a_job_whose_confirmed_fix_was_never_applied():
    confirming = ("template", *LOCAL, "--auto-confirm-fixes", "--json")
    edited = record_of(mendloop(*confirming, "--detach"))["id"]
    Path("ship_to.j2").write_text(Path("ship_to.j2").read_text() + "{# mine #}")
    mendloop("wait", edited)
    assert record_of(mendloop(*confirming))["applied_at"]
    said = mendloop("prune", "--older-than", "0").stderr
    assert said.count("never applied") == 1
    assert f"{edited}, whose confirmed fix was never applied" in said


def test_a_detached_job_keeps_its_inputs_until_wait_runs_it():
    queued = record_of(mendloop("template", *LOCAL, "--detach", "--json", "--out", "out.jsonl"))
    Path("orders.csv").unlink()
    assert record_of(mendloop("list", "--json", "--status", "queued"))["id"] == queued["id"]
    assert record_of(mendloop("wait", queued["id"], "--json"))["status"] == "fixed"
    assert Path("out.jsonl").exists()


def test_two_workers_on_redis_share_no_disk_with_the_producer(redis_server, start_worker):
    job_id = record_of(mendloop("template", *LOCAL, "--detach", "--json"))["id"]
    for name in ("ship_to.j2", "ship_to.schema.yaml", "orders.csv"):
        Path(name).unlink()
    workers = [start_worker(), start_worker()]
    assert mendloop("wait", job_id, "--out", "out.jsonl").returncode == 0
    assert len(Path("out.jsonl").read_text().splitlines()) == 6
    logged = [json.loads(line) for each in workers for line in each.log.read_text().splitlines()]
    assert sorted(line["stage"] for line in logged if line.get("job") == job_id) == [
        "attempt",
        "check",
    ]


def test_one_bad_job_does_not_stop_a_batch():
    job = {"kind": "template", "template": "../ship_to.j2", "schema": "../ship_to.schema.yaml"}
    lines = [job | {"rows": f"../{rows}.csv"} for rows in ("orders_with_a_gap", "orders")]
    write(".", {"jobs/batch.jsonl": "\ufeff" + "\r\n\r\n".join(map(json.dumps, lines))})
    done = mendloop("submit", "jobs/batch.jsonl")
    assert done.returncode == 1
    assert "escalated (bad_source_data)" in done.stdout
    assert "2 jobs: 1 escalated, 1 fixed" in done.stdout


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["template", "ship_to.j2", "gone.j2", *LOCAL[1:]], "gone.j2: No such file"),
        (["template", *LOCAL, "--max-attempts", "6"], "--max-attempts should be less"),
        (["template", *LOCAL, "--out", "orders.csv"], "would write over"),
        (["template", *LOCAL, "--schema", "ship_to.schema.yaml#/propertes"], '"properties"?'),
        (["template", "ship_to.j2"], "--schema"),
        (
            ["submit", "bad.jsonl"],
            'line 1: unknown key "max_attemps". Did you mean "max_attempts"?',
        ),
        (["template", *LOCAL, "--hint", "\udcff"], "hint holds a NUL, or bytes that are not UTF-8"),
        (["build", "--junit", "a**", "--", "true"], "--junit may have ** only"),
        (["show", "nothing"], "no job has the ID"),
        (["list", "--status", "fixd"], '"fixed"?'),
    ],
)
def test_bad_input_exits_2_with_one_line_and_queues_nothing(args, cause):
    write(".", {"bad.jsonl": '{"kind": "build", "command": ["true"], "max_attemps": 2}'})
    done = mendloop(*args)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert cause in done.stderr
    assert mendloop("list", "--json").stdout == ""


def test_a_known_key_is_said_to_give_the_earlier_job():
    first, again = (mendloop("template", *EXAMPLE, "--key", "k", "--json") for _ in range(2))
    said = f"Job {record_of(first)['id']} of "
    assert (said in first.stderr, said in again.stderr) == (False, True)


def test_options_outrank_the_environment_which_outranks_the_file(monkeypatch):
    def attempts(*option):
        return mendloop("template", *EXAMPLE, "--fresh", *option).stderr.split("1 of ")[1][0]

    write(".", {"mendloop.toml": "max_attempts = 5"})
    assert attempts() == "5"
    monkeypatch.setenv("MENDLOOP_MAX_ATTEMPTS", "4")
    assert (attempts(), attempts("--max-attempts", "2")) == ("4", "2")


def imported_by(*args):
    command = [sys.executable, "-X", "importtime", "-m", *args]
    lines = subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in lines}


@pytest.mark.parametrize("args", [["mendloop", "--help"], ["mendloop.commit_wrapper", "-m", "x"]])
def test_quick_commands_import_neither_celery_nor_the_sdk(args):
    modules = imported_by(*args)
    assert "mendloop" in modules
    assert not modules & {"celery", "anthropic", "pydantic_settings"}


def test_a_producer_on_redis_loads_no_worker_code(redis_server):
    modules = imported_by("mendloop", "template", *LOCAL, "--detach")
    assert "celery" in modules
    assert "mendloop_worker" not in modules
