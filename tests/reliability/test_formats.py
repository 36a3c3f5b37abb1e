"""What a release stored opens, whole, in every later one. Pruning leaves nothing behind."""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from mendloop import Client
from mendloop.client import dispatch_of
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
    queued, _commit, build, escalated, fixed = (record["id"] for record in stored)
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
