"""A Redis at its maxmemory, and a full disk."""

import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from mendloop import BuildJob, Client, MendloopError, TemplateJob, intake
from mendloop.client import dispatch_of
from mendloop.config import Schedule
from mendloop.doctor import examine
from mendloop.http.metrics import exposition
from mendloop.schedule import Scheduler
from mendloop_core import disk
from mendloop_core.errors import StoreFull
from mendloop_core.presence import served_queues
from mendloop_core.store.sqlite import SqliteStore
from mendloop_worker.runtime.bubblewrap import why_unusable
from tests.support.tools import MENDLOOP, ROOT, new_repo, on_a_small_disk, until, write


def template_job(rows, name=None, **options):
    table = f"{name or rows}.csv"
    files = {
        "t.j2": '{"a": {{ a | tojson }}}',
        "s.json": '{"type": "object"}',
        table: "a\n" + "".join(f"{os.urandom(500).hex()}\n" for _ in range(rows)),
    }
    write(".", files)
    return TemplateJob(template="t.j2", schema="s.json", rows=table, **options)


def test_jobs_in_a_full_redis_end_and_can_be_removed(
    redis_server, start_worker, receiver, monkeypatch, tmp_path
):
    monkeypatch.setenv("MENDLOOP_REDIS_URL", redis_server.allow())
    client, repo = Client(), new_repo(tmp_path / "repo", {})
    too_large = client.submit(template_job(500))
    small = client.submit(BuildJob(repo=repo, command=["true"], key="small"))
    unwanted = client.submit(BuildJob(repo=repo, command=["true"], queue="nobody"))
    redis_server.client.config_set("maxmemory", 1)

    worker = start_worker()
    assert client.wait(small.id, 60).status == "passed"
    assert client.wait(too_large.id, 60).escalation.reason == "environment"
    until(lambda: client.get(too_large.id).notification.status == "delivered")
    assert len(receiver.received) == 1
    assert "was lost" not in worker.log.read_text()

    assert client.submit(BuildJob(repo=repo, command=["true"], key="small")).id == small.id
    with pytest.raises(MendloopError, match="is full"):
        client.submit(BuildJob(repo=repo, command=["true"]))
    assert [check.name for check in examine() if check.level == "fail"] == ["store"]
    metrics = exposition(dispatch_of(client).ledger.store, tmp_path).body.decode()
    assert "mendloop_store_free_bytes 0.0" in metrics
    assert "\nmendloop_disk_free_bytes " in metrics
    assert client.cancel(unwanted.id).status == "cancelled"
    assert (len(client.list()), client.prune(0)) == (3, 3)
    assert redis_server.client.keys("mendloop:blob:*") == []


def test_a_schedule_that_finds_no_room_for_long_says_so_once_and_runs_later(
    redis_server, start_worker, receiver, monkeypatch
):
    monkeypatch.setenv("MENDLOOP_REDIS_URL", redis_server.allow())
    client, job = Client(blob_patience_seconds=0.2), template_job(500)
    schedulers, daily = (
        [Scheduler(client, {}) for _ in "ab"],
        Schedule("0 0 * * *", ZoneInfo("UTC")),
    )

    def runs_on(day):
        for scheduler in schedulers:
            with suppress(StoreFull):
                scheduler.tick("orders", job, daily, day * 86_400 + 1)
        return client.list()

    runs_on(1)
    redis_server.client.config_set("maxmemory", 1)
    assert not runs_on(2)
    [run] = until(lambda: runs_on(2))
    start_worker()
    assert client.wait(run.id, 60).escalation.reason == "environment"
    assert "is full" in until(lambda: receiver.received)[0]["text"]
    assert [len(runs_on(2)) for _ in "ab"] == [1, 1]
    redis_server.client.config_set("maxmemory", 0)
    [late, _] = runs_on(2)
    assert (client.wait(late.id, 60).status, len(receiver.received)) == ("passed", 1)


def test_a_worker_with_a_full_disk_escalates_only_what_no_other_can_take(
    redis_server, start_worker, monkeypatch, tmp_path
):
    job = BuildJob(repo=new_repo(tmp_path / "repo", {}), command=["true"], fresh=True)
    with Client() as client:
        start_worker("--concurrency=1")
        until(lambda: served_queues(dispatch_of(client).ledger.store))
        monkeypatch.setattr(disk, "is_full", lambda _: True)
        dispatch_of(client).serve(["default", "its-own"], 2)
        queued = [client.submit(job) for _ in range(4)]
        alone = client.submit(job.replace(queue="its-own"))
        assert client.wait(alone.id, 30).escalation.reason == "environment"
        assert [client.wait(each.id, 60).status for each in queued] == ["passed"] * 4


def test_a_refused_batch_leaves_nothing(redis_server):
    client, redis = Client(), redis_server.client
    jobs = [template_job(1, key="a"), template_job(2), template_job(4_000, key="b")]
    before = set(redis.keys())
    redis.config_set("maxmemory", redis.info("memory")["used_memory"] + (1 << 20))
    with pytest.raises(MendloopError, match="is full"):
        client.submit_all(jobs, digest=True)
    assert set(redis.keys()) == before


def test_a_producer_that_fails_leaves_another_with_the_same_key_its_inputs():
    client = Client()
    dispatch, job = dispatch_of(client), template_job(2, key="k").under(Path.cwd())
    with intake.captured(dispatch.ledger, [job], portable=True) as states:
        with pytest.raises(OSError), intake.captured(dispatch.ledger, [job], portable=True):
            raise OSError
        [state] = dispatch.enqueue_all(states, detach=True)
    with client:
        assert client.wait(state.record.id, 60).status == "passed"


def test_a_result_waits_for_room_on_the_disk_and_no_worker_is_lost(tmp_path, monkeypatch, caplog):
    repo, runs, gate = new_repo(tmp_path / "repo", {}), tmp_path / "runs", tmp_path / "gate"
    check = ["sh", "-c", f"echo >> {runs}; until [ -e {gate} ]; do sleep 0.02; done"]
    sweepers_refused = []

    def refuse(store, *_):
        if threading.current_thread() is worker._housekeeper:
            sweepers_refused.append(True)
        raise store._full()

    with Client(lease_seconds=1) as client:
        job = client.submit(BuildJob(repo=repo, command=check, sandbox="off"))
        worker = dispatch_of(client)._worker
        until(runs.exists)
        with monkeypatch.context() as full:
            full.setattr(SqliteStore, "swap", refuse)
            gate.touch()
            with pytest.raises(MendloopError, match="is full"):
                client.wait(job.id, 30)
            until(lambda: sweepers_refused)  # So the lease has run out.
        until(lambda: client.get(job.id).status == "passed")
    assert (runs.read_text(), "was lost" in caplog.text) == ("\n", False)


def test_a_check_that_fills_the_disk_is_no_failure_of_the_project(tmp_path, receiver):
    if why := why_unusable():
        pytest.skip(why)
    repo, home = new_repo(tmp_path / "repo", {}), tmp_path / "small"
    home.mkdir()
    silent = "head -c 50000000 /dev/zero > junk 2> /dev/null; exit 1"
    build = [*MENDLOOP, "build", "--json", "--agent", "true", "--", "sh", "-c", silent]
    small_disk = on_a_small_disk(home, 20)
    done = subprocess.run(
        [*small_disk, "sh", "-c", '"$@"; "$@"', "sh", *build],
        cwd=repo,
        env=os.environ | {"MENDLOOP_HOME": str(home)},
        capture_output=True,
        text=True,
    )
    records = [json.loads(line) for line in done.stdout.splitlines()]
    ends = [(r["escalation"]["reason"], r["attempts"], r["duplicate_of"]) for r in records]
    assert ends == [("environment", [], None)] * 2, done.stderr
    assert len(receiver.received) == 2


FILLS_ITS_OWN_DISK = """
import os, shutil
from mendloop import Client, MendloopError
from tests.reliability.test_full_stores import template_job

with Client() as client:
    ids = []
    for sizes in ([5_000], [50] * 400, [500], [50]):
        try:
            while True:
                jobs = [template_job(rows, name=f"rows-{n}") for n, rows in enumerate(sizes)]
                ids += [record.id for record in client.submit_all(jobs, detach=True)]
        except MendloopError as error:
            assert "is full" in str(error)
    assert client.wait(ids[0]).escalation.reason == "environment"
    for job_id in ids[1:]:
        client.cancel(job_id)
    print(client.prune(0) == len(ids), shutil.disk_usage(os.environ["MENDLOOP_HOME"]).used >> 20)
"""


def test_a_prune_that_finds_no_room_at_all_does_not_advise_a_prune(tmp_path):
    if why := why_unusable():
        pytest.skip(why)
    (home := tmp_path / "small").mkdir()
    small_disk = on_a_small_disk(home, 12)
    script = (
        "mendloop build -- true; cat /dev/zero > $MENDLOOP_HOME/other; "
        "mendloop prune --older-than 0; echo first $?; "
        "truncate -s -8M $MENDLOOP_HOME/other; mendloop prune --older-than 0"
    )
    done = subprocess.run(
        [*small_disk, "sh", "-c", script],
        cwd=new_repo(tmp_path / "repo", {"a.txt": "a"}),
        env=os.environ | {"MENDLOOP_HOME": str(home)},
        capture_output=True,
        text=True,
    )
    assert ("first 3" in done.stdout, done.returncode) == (True, 0), done.stderr
    assert "even a prune needs up to 8 MiB" in done.stderr
    assert "remove old jobs" not in done.stderr


def test_a_store_that_fills_its_own_disk_leaves_room_to_be_pruned(tmp_path):
    if why := why_unusable():
        pytest.skip(why)
    (home := tmp_path / "small").mkdir()
    small_disk = on_a_small_disk(home, 50)
    done = subprocess.run(
        [*small_disk, sys.executable, "-c", FILLS_ITS_OWN_DISK],
        env=os.environ | {"MENDLOOP_HOME": str(home), "PYTHONPATH": str(ROOT)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    all_pruned, megabytes = done.stdout.split()
    assert (all_pruned, int(megabytes) < 10) == ("True", True)
