"""What a release stored opens, whole, in every later one. Pruning leaves nothing behind."""

import json
import os
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from mendloop import Client
from mendloop.client import dispatch_of
from mendloop_core.ledger import position_of
from mendloop_core.records import FORMAT
from mendloop_core.store import Entry
from tests.support.templates import agent_writing, sizes_job, sizes_mended
from tests.support.tools import mendloop

STORES = Path(__file__).with_name("stores")


@pytest.fixture(params=["sqlite", "redis"])
def backend(request):
    return request.getfixturevalue("redis_server") if request.param == "redis" else None


def load(number, server):
    folder, home = STORES / f"format-{number}", Path(os.environ["MENDLOOP_HOME"])
    if server:
        for line in (folder / "redis.jsonl").read_text().splitlines():
            command, *arguments = json.loads(line)
            server.client.execute_command(command, *(each.encode("latin-1") for each in arguments))
    else:
        home.mkdir()
        shutil.copy(folder / "mendloop.db", home)
    return json.loads((folder / f"{'redis' if server else 'sqlite'}-records.json").read_text())


def holds(now, then):
    """A later release may add fields."""
    if isinstance(then, dict):
        return all(key == "format" or holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return all(holds(*pair) for pair in zip(now, then, strict=True))
    return now == then


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_every_format_opens_and_its_jobs_go_on(number, backend, start_worker):
    stored = load(number, backend)
    queued, _commit, build, escalated, fixed = (record["id"] for record in stored[:5])
    with Client() as client:
        assert holds(
            [client.get(record["id"]).model_dump(mode="json") for record in stored], stored
        )
        assert "+green" in client.diff(build)
        client.save(fixed, out="out")
        assert Path("out").read_text().count("size") == 3
        start_worker()
        assert client.wait(queued, timeout=60).status == "fixed"
        assert (
            client.wait(client.resolve(escalated, "skip_problematic").id, timeout=60).status
            == "fixed"
        )


@pytest.mark.parametrize("number", range(2, FORMAT + 1))
def test_a_stored_job_that_is_held_for_review_can_be_approved(number, backend, start_worker):
    job_id = load(number, backend)[5]["id"]
    with Client() as client:
        held = client.get(job_id)
        assert (held.escalation.reason, held.is_open) == ("needs_review", True)
        assert [concern.code for concern in held.concerns] == ["test_changed"]
        assert "+    assert price(5) == 10" in client.diff(job_id)
        start_worker()
        approved = client.wait(client.approve(job_id).id, timeout=60)
        assert (approved.status, approved.fix) == ("fixed", held.held)
        assert client.get(job_id).resolved_by == approved.id


def started_just_now(body):
    """A job's time limit counts from its start, which in a fixture is long ago."""
    return json.dumps(json.loads(body) | {"started": time.time()})


def test_jobs_that_the_first_release_left_half_done_go_on(backend, start_worker, monkeypatch):
    """Its worker was killed in their second attempts. Of two escalations, it had answered one."""
    stored = load("1-under-way", backend)
    build, template, answer, unanswered, answered = (record["id"] for record in stored)
    monkeypatch.setenv("GO_ON", "1")
    with Client() as client:
        assert holds([record.model_dump(mode="json") for record in client.list()], stored)
        assert [record.id for record in client.list(open=True)] == [unanswered]
        assert Client().get(answered).resolved_by == answer
        assert json.loads(dispatch_of(client).ledger.store.read(answered).body)["format"] == 1
        for job_id in (build, template):
            rewrite(client, job_id, started_just_now)
        start_worker()
        for job_id in (build, template):
            record = client.wait(job_id, timeout=60)
            assert (record.status, len(record.attempts)) == ("fixed", 2)
        assert ("+one" in client.diff(build), "+two" in client.diff(build)) == (True, True)


def rewrite(client, job_id, change):
    ledger = dispatch_of(client).ledger
    stored, state = ledger.store.read(job_id), ledger.read(job_id).state
    place = (state.record.status.value, position_of(state.record), "default", state.due)
    assert ledger.store.swap(job_id, stored.version, Entry(change(stored.body), *place), {})


def test_fields_of_a_later_release_are_kept_through_every_step(backend, start_worker):
    def places(state):
        record, submission = state["record"], state["submission"]
        return [state, state["options"], record, record["usage"], submission, submission["inputs"]]

    def with_more(body):
        state = json.loads(body)
        for place in places(state):
            place["added"] = {"later": [1.5, None]}
        return json.dumps(state)

    with Client() as client:
        job_id = client.submit(sizes_job(agent="true"), detach=True).id
        rewrite(client, job_id, with_more)
        start_worker()
        assert client.wait(job_id, timeout=60).escalation.reason == "declined"
        answer = client.resolve(job_id, "retry", agent=agent_writing(sizes_mended(3)))
        assert client.wait(answer.id, timeout=60).status == "fixed"
        state = json.loads(dispatch_of(client).ledger.store.read(job_id).body)
    assert [place["added"] for place in places(state)] == [{"later": [1.5, None]}] * 6
    with pytest.raises(ValueError, match="added"):
        sizes_job(added=1)


def test_a_job_whose_time_is_damaged_is_named_and_not_tried_for_ever(backend):
    with Client() as client:
        job_id = client.submit(sizes_job(), detach=True).id
        rewrite(client, job_id, lambda body: body.replace('"created_at":"2', '"created_at":"1'))
    done = mendloop("cancel", job_id)
    assert (done.returncode, f"job {job_id} is damaged" in done.stderr) == (3, True)


@pytest.mark.parametrize("damage", [b"", b'{"format": 2, "rec', b"\xff\xfe", b"[]"])
def test_a_damaged_job_is_named_and_holds_up_no_other(backend, damage):
    with Client() as client:
        ids = [client.cancel(client.submit(sizes_job(), detach=True).id).id for _ in range(3)]
    if backend:
        backend.client.hset(f"mendloop:job:{ids[1]}", "body", damage)
    else:
        path = Path(os.environ["MENDLOOP_HOME"], "mendloop.db")
        with closing(sqlite3.connect(path, isolation_level=None)) as database:
            database.execute(
                "UPDATE jobs SET body = CAST(? AS TEXT) WHERE id = ?", (damage, ids[1])
            )
    listed, pruned = mendloop("list"), mendloop("prune", "--older-than", "0")
    assert [job_id in listed.stdout for job_id in ids] == [True, False, True]
    assert "Removed 2 jobs" in pruned.stdout
    for done in (listed, pruned):
        assert (done.returncode, f"job {ids[1]} is damaged" in done.stderr) == (0, True)


def test_a_newer_record_is_refused_and_left_untouched(backend, start_worker):
    store, body = dispatch_of(Client()).ledger.store, json.dumps({"format": FORMAT + 1, "new": 1})
    store.swap("abc", 0, Entry(body, "queued", "2000-abc", "default", 1), {})
    start_worker()
    done = mendloop("show", "abc")
    assert (done.returncode, "upgrade mendloop" in done.stderr) == (3, True)
    assert "upgrade mendloop" in mendloop("list").stderr
    assert Client().prune(0) == 0
    assert (store.read("abc").body, store.read("abc").version) == (body, 1)


def test_a_newer_store_is_refused(backend):
    load(FORMAT, backend)
    if backend:
        backend.client.set("mendloop:format", 99)
    else:
        with closing(sqlite3.connect(Path(os.environ["MENDLOOP_HOME"], "mendloop.db"))) as database:
            database.execute("PRAGMA user_version = 99")
    done = mendloop("list")
    assert (done.returncode, "format 99" in done.stderr) == (3, True)


def test_prune_removes_old_jobs_with_their_data_and_never_a_live_one(backend, start_worker):
    start_worker()
    with Client() as client:
        job = sizes_job(agent=agent_writing(sizes_mended(3)), artifacts="kept")
        old = client.wait(client.submit(job).id)
        live = client.submit(sizes_job(queue="unserved"), detach=True)
        ledger = dispatch_of(client).ledger
        [payloads] = ledger.find(old.id).state.latest.output["payloads"]
        assert (client.prune(1), len(list(Path("kept").rglob("*.*")))) == (0, 2)
        assert "Removed 1 job" in mendloop("prune", "--older-than", "0").stdout
        assert (client.list(), list(Path("kept").rglob("*.*"))) == ([live], [])
        assert ledger.store.get_blob(payloads) is None
        assert ledger.store.get_blob(ledger.find(live.id).state.submission.inputs["schema_blob"])
