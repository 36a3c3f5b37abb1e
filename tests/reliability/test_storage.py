"""What jobs share, a folder for their blobs, and what pruning leaves."""

import asyncio
import json
import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing
from pathlib import Path
from unittest.mock import AsyncMock

import pytest

from mendloop import BuildJob, Client, MendloopError, TemplateJob
from mendloop.client import dispatch_of
from mendloop.doctor import examine
from mendloop.http import files as downloads
from mendloop.pruning import prune, takes_round
from mendloop.schedule import note_run
from mendloop_core import facts
from mendloop_core.errors import UnknownJob
from mendloop_core.kinds.template import InlineTemplateJob
from mendloop_core.records import Status
from mendloop_core.settings import load_settings
from mendloop_core.store.blobs import BlobStore
from mendloop_core.store.objects import Folder
from mendloop_core.store.sqlite import SqliteStore
from mendloop_worker.protocols import GiveUp
from mendloop_worker.runtime.lease import Claim
from mendloop_worker.runtime.step import LeasedStep
from tests.support.growth import Growing
from tests.support.idle_kind import idle_job
from tests.support.templates import SIZE_SCHEMA, SIZES, agent_writing, sizes_job, sizes_mended
from tests.support.tools import git, mendloop, new_repo, until, write

DATA = bytes(range(256)) * 100


@pytest.fixture
def store(tmp_path):
    return SqliteStore(tmp_path / "store.db")


@pytest.fixture
def url(tmp_path):
    return (tmp_path / "my blobs").as_uri()


def objects():
    return sorted(Path("my blobs").glob("*/*"))


@pytest.mark.parametrize(("files", "committed"), [(1, True), (1, False), (600, True)])
def test_a_job_a_line_apart_sends_little_and_outlives_the_job_it_shares_with(
    files, committed, tmp_path, redis_server, start_worker
):
    repo, sent, jobs = Growing(tmp_path / "repo", 6, files, committed=committed), [], []
    with Client() as client:
        for _ in range(2):
            repo.add_line()
            before = redis_server.client.info("stats")["total_net_input_bytes"]
            sums = subprocess.check_output("cat d*/* | cksum", shell=True, cwd=repo.root, text=True)
            check = ["sh", "-c", f'git fsck && test "$(cat d*/* | cksum)" = "{sums.strip()}"']
            jobs.append(client.submit(BuildJob(repo=repo.root, command=check), detach=True))
            sent.append(redis_server.client.info("stats")["total_net_input_bytes"] - before)
        assert sent[1] < sent[0] / 4
        client.cancel(jobs[0].id)
        assert client.prune(0) == 1
        shutil.rmtree(repo.root)
        start_worker()
        assert client.wait(jobs[1].id, timeout=60).status is Status.PASSED


def test_several_packs_of_a_sha256_repository_are_joined(tmp_path, run):
    git(tmp_path, "init", "--quiet", "--object-format=sha256", "repo")
    repo = new_repo(tmp_path / "repo", {"a": "a"})
    git(repo, "config", "pack.packSizeLimit", "1m")
    write(repo, {name: os.urandom(700_000) for name in "bcd"})
    check = ["sh", "-c", "test $(cat b c d | wc -c) = 2100000"]
    assert run(BuildJob(repo=repo, command=check)).status is Status.PASSED


def test_large_blobs_go_outside_and_those_from_before_stay_readable(store, url):
    before, blobs = BlobStore(store).put("old", DATA[1:]), BlobStore(store, url)
    large, small = blobs.put("new", DATA), blobs.put("new", b"small")
    assert [blobs.get(each) for each in (before, large, small)] == [DATA[1:], DATA, b"small"]
    assert ([file.read_bytes() for file in objects()], store.get_blob(large)) == ([DATA], None)
    for other in (None, f"{url}2"):
        with pytest.raises(
            MendloopError, match=f"{url}.*MENDLOOP_BLOB_URL is {other or 'not set'}"
        ):
            BlobStore(store, other).get(large)
    objects()[0].write_bytes(bytes(len(DATA)))
    with pytest.raises(MendloopError, match="lost or damaged"):
        blobs.get(large)
    assert blobs.get(blobs.put("newer", DATA)) == DATA


def test_one_damaged_object_has_the_others_stored_anew_too(store, url):
    blobs = BlobStore(store, url)
    first, second = blobs.put("job", DATA), blobs.put("job", DATA[::-1])
    for file in objects():
        file.write_bytes(bytes(len(DATA)))
    with pytest.raises(MendloopError, match="lost or damaged"):
        blobs.get(first)
    blobs.put("newer", DATA[::-1])
    assert blobs.get(second) == DATA[::-1]


def test_a_worker_follows_a_store_that_was_emptied(store, url):
    worker, producer = BlobStore(store, url), BlobStore(store, url)
    worker.put("before", DATA)
    store.delete("before", 0, {})
    for note in store.notes("blobs"):
        store.set_note("blobs", note, None)
    assert worker.get(producer.put("after", DATA)) == DATA


def test_only_objects_that_no_job_owns_are_removed(store, url, tmp_path, monkeypatch):
    blobs, others = BlobStore(store, url), BlobStore(SqliteStore(tmp_path / "other.db"), url)
    digest = blobs.put("first", DATA)
    [first] = objects()
    write(first.parent, {f"{first.name}#1": "cut off", "notes.txt": "a person's"})
    others.put("another store's", DATA)
    store.delete("first", 0, {})
    delete = blobs._objects.delete

    def delete_just_after_a_submission(name):
        blobs.put("second", DATA)
        delete(name)

    monkeypatch.setattr(blobs._objects, "delete", delete_just_after_a_submission)
    blobs.remove_unowned()
    assert (blobs.get(digest), others.get(digest)) == (DATA, DATA)
    assert (len(objects()), first.exists()) == (3, False)


@pytest.mark.parametrize(
    "url", ["s3://me:hunter2@bucket", "s3://bucket?key=hunter2", "file://hunter2/x", "/hunter2"]
)
def test_a_bad_blob_url_is_refused_and_not_quoted(url):
    with pytest.raises(MendloopError, match="blob_url should be file") as refused:
        load_settings(blob_url=url)
    assert "hunter2" not in str(refused.value)


def test_the_library_is_not_imported_without_the_setting():
    program = (
        "import mendloop, sys; mendloop.Client().prune(0); assert 'obstore' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("fault", ["the folder is gone", "the worker lacks the setting"])
def test_a_job_whose_data_cannot_be_read_can_be_retried(fault, tmp_path, url, monkeypatch):
    repo = new_repo(tmp_path / "repo", {"a": "a"})
    write(repo, {"b": os.urandom(50_000)})
    monkeypatch.setenv("MENDLOOP_BLOB_URL", url)
    monkeypatch.setenv("MENDLOOP_BLOB_PATIENCE_SECONDS", "0.3")
    with Client() as client:
        job = client.submit(BuildJob(repo=repo, command=["test", "-s", "b"]), detach=True)
    Path("my blobs").rename("away")
    with monkeypatch.context() as patch:
        if "setting" in fault:
            patch.delenv("MENDLOOP_BLOB_URL")
        with Client() as client:
            escalation = client.wait(job.id, timeout=60).escalation
    assert (escalation.reason, "MENDLOOP_BLOB_URL" in escalation.root_cause) == (
        "environment",
        True,
    )
    assert "retry" in [each.option for each in escalation.next_options]
    Path("away").rename("my blobs")
    assert mendloop("resolve", job.id, "retry").returncode == 0
    assert (Client().prune(0), objects()) == (2, [])


def test_an_escalation_that_cannot_read_its_rows_can_be_retried(tmp_path, url, monkeypatch):
    monkeypatch.setenv("MENDLOOP_BLOB_URL", url)
    monkeypatch.setenv("MENDLOOP_BLOB_PATIENCE_SECONDS", "0.3")
    rows = "".join(f"1,{number}\n" for number in range(3_000)) + "small,last\n"
    write(tmp_path, {"t.j2": SIZES, "s.json": json.dumps(SIZE_SCHEMA), "r.csv": f"size,n\n{rows}"})
    agent = f"mv '{tmp_path}/my blobs' {tmp_path}/away"
    with Client() as client:
        job = client.submit(
            TemplateJob(template="t.j2", schema="s.json", rows="r.csv", agent=agent)
        )
        escalation = client.wait(job.id, timeout=60).escalation
    assert escalation.reason == "declined"
    assert "retry" in [each.option for each in escalation.next_options]


def test_a_result_waits_for_a_folder_that_goes_away_in_mid_job(tmp_path, url, monkeypatch):
    monkeypatch.setenv("MENDLOOP_BLOB_URL", url)
    rows = [{"size": "small", "note": str(number)} for number in range(3_000)]
    agent = f"mv '{tmp_path}/my blobs' {tmp_path}/away; {agent_writing(sizes_mended(3))}"
    with Client() as client:
        job = client.submit(sizes_job(agent=agent).replace(rows=rows))
        until(lambda: "MENDLOOP_BLOB_URL" in (client.get(job.id).activity or ""))
        Path("away").rename("my blobs")
        record = client.wait(job.id, timeout=60)
        assert (record.status, len(record.attempts)) == (Status.FIXED, 1)
        ledger = dispatch_of(client).ledger
        payloads = ledger.find(job.id).state.latest.output["payloads"]
        assert b"".join(map(ledger.blobs(job.id).get, payloads)).count(b"\n") == len(rows)


def test_waiting_for_the_blob_store_is_no_time_worked(url):
    with Client(blob_url=url) as client:
        ledger, settings = dispatch_of(client).ledger, dispatch_of(client).settings
        job = idle_job("slow")
        ledger.create(job.replace(options=job.options.replace(job_timeout=30)))
        digest = ledger.blobs(job.record.id).put(DATA)
        step = LeasedStep(
            ledger, settings, Claim.take(ledger, settings, ledger.read(job.record.id))
        )
        Path("my blobs").rename("away")
        real, sleep, skipped = time.monotonic, step.sleep, []

        def two_minutes_pass(_):
            skipped.append(120)
            sleep(0.01)
            if len(skipped) == 2:
                Path("away").rename("my blobs")

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(time, "monotonic", lambda: real() + sum(skipped))
            patch.setattr(step, "sleep", two_minutes_pass)
            assert (step.get(digest), step.claim.worked < 30) == (DATA, True)
            patch.setattr(BlobStore, "get", lambda *_: skipped.append(55) or DATA)  # It hangs.
            assert (step.get(digest), skipped[-1], step.claim.worked < 30) == (DATA, 55, True)
            skipped.append(30)
            with pytest.raises(GiveUp, match="job-timeout"):
                step.watch()


@pytest.mark.parametrize("kind", ["build", "template"])
def test_a_job_that_waits_for_a_blob_holds_up_no_other(redis_server, tmp_path, monkeypatch, kind):
    repo, both_read, get = (
        new_repo(tmp_path / "repo", {"a": ""}),
        threading.Barrier(2),
        BlobStore.get,
    )
    job = BuildJob(repo=repo, command=["true"]) if kind == "build" else sizes_job()
    met = []

    def get_together(store, digest):
        if not met:
            met.append(both_read.wait(10))
        return get(store, digest)

    with Client() as client:
        queued = [client.submit(job.replace(fresh=True)) for _ in range(2)]
        monkeypatch.setattr(BlobStore, "get", get_together)
        dispatch_of(client).serve(["default"], 2)
        for record in queued:
            client.wait(record.id)
    assert sorted(met) == [0, 1]


def test_a_folder_that_had_to_be_made_is_told_of_and_traced_to_its_host(
    store, url, caplog, monkeypatch
):
    monkeypatch.setenv("MENDLOOP_BLOB_URL", f"{url}2")
    levels = [[each.level for each in examine() if each.name == "blobs"] for _ in range(2)]
    assert levels == [["warn"], ["ok"]]
    caplog.clear()
    with monkeypatch.context() as patch:
        patch.setattr(socket, "gethostname", lambda: "unmounted")
        digest = BlobStore(store, url).put("job", DATA)
    [warning] = caplog.messages
    assert "my blobs did not exist" in warning
    Path("my blobs").rename("on another disk")
    with pytest.raises(MendloopError, match=r"is missing .* made on the host unmounted"):
        BlobStore(store, url).get(digest)


def test_prune_drops_the_messages_of_a_queue_with_no_worker_and_no_live_job(redis_server):
    client = Client()
    dead, _ = (client.submit(sizes_job(queue=queue)) for queue in ("dead", "waiting"))
    client.cancel(dead.id)
    client.prune(30)
    assert redis_server.client.keys("mendloop.queue.*") == [b"mendloop.queue.waiting"]


@pytest.mark.parametrize("on_redis", [False, True])
def test_prune_forgets_a_queue_for_as_long_as_no_job_of_it_has_a_step(request, on_redis):
    if on_redis:
        request.getfixturevalue("redis_server")
    client = Client()
    ledger = dispatch_of(client).ledger
    ended, running, _ = (
        client.submit(sizes_job(queue=queue), detach=True) for queue in ("ended", "runs", "waits")
    )
    client.cancel(ended.id)
    ledger.change(running.id, lambda state, _: state.with_record(status=Status.RUNNING))
    client.prune(30)
    assert ledger.queues() == {"runs", "waits"}
    ledger.change(ended.id, lambda state, now: state.replace(due=now))
    assert ledger.queues() == {"ended", "runs", "waits"}


def test_a_reader_that_a_prune_overtakes_is_not_told_of_lost_data(tmp_path, monkeypatch):
    client = Client(blob_url=(tmp_path / "blobs").as_uri())
    ledger = dispatch_of(client).ledger
    ledger.create(job := idle_job("ended").ended(Status.PASSED))
    blobs = ledger.blobs(job.record.id)
    digest, get = blobs.put(DATA), Folder.get
    with pytest.raises(MendloopError, match="has lost data"):
        blobs.get("0" * 64)
    monkeypatch.setattr(Folder, "get", lambda *given: client.prune(0) and get(*given))
    with pytest.raises(UnknownJob, match="is no longer in the store"):
        blobs.get(digest)


@pytest.mark.parametrize(("most_kept", "is_pruned"), [(1 << 20, True), (10, False)])
def test_a_small_download_outlasts_a_prune_and_a_large_one_is_read_again(
    monkeypatch, most_kept, is_pruned
):
    async def body_of(response):
        return b"".join([piece async for piece in response.body_iterator])

    monkeypatch.setattr(downloads, "_MOST_KEPT_BYTES", most_kept)
    with Client() as client:
        job = InlineTemplateJob(template='{"a":{{ a }}}', schema={}, rows=[{"a": 1}] * 3_000)
        record = client.wait(client.submit(job).id)
        response = downloads.download(dispatch_of(client).ledger, record.id, "payloads")
        assert client.prune(0 if is_pruned else 1) == is_pruned
        assert asyncio.run(body_of(response)) == b'{"a":1}\n' * 3_000


def test_a_large_download_that_a_prune_cuts_is_left_unended_and_logged(monkeypatch, caplog):
    monkeypatch.setattr(downloads, "_MOST_KEPT_BYTES", 10)
    send = AsyncMock()
    with Client() as client:
        job = InlineTemplateJob(template='{"a":{{ a }}}', schema={}, rows=[{"a": 1}] * 3_000)
        record = client.wait(client.submit(job).id)
        response = downloads.download(dispatch_of(client).ledger, record.id, "payloads")
        client.prune(0)
        asyncio.run(response.stream_response(send))
    assert [call.args[0]["type"] for call in send.await_args_list] == ["http.response.start"]
    assert f"a download broke off: job {record.id} is no longer" in caplog.text


def test_prune_removes_the_notes_and_artifacts_of_jobs_that_are_gone():
    with Client() as client:
        ledger, settings = dispatch_of(client).ledger, dispatch_of(client).settings
        ended, live = idle_job("ended").ended(Status.PASSED), idle_job("live")
        ids = [job.record.id for job in (ended, live) if ledger.create(job)]
        for job_id in ids:
            facts.remember(ledger.store, job_id, job_id, "known")
            note_run(client, "never scheduled", job_id)
        ledger.store.set_note("facts", "of an earlier release", "known")
        files = {f"fixes/{name}.patch": "" for name in (*ids, "0" * 12, "mine")}
        write(settings.folder("artifacts"), files)
        assert client.prune(0) == 1
        assert ledger.store.notes("facts").keys() == {ids[1], "of an earlier release"}
        assert ledger.store.notes("runs:never scheduled").keys() == {ids[1]}
        assert {file.stem for file in settings.home.rglob("*.patch")} == {ids[1], "mine"}
        client.cancel(ids[1])
        assert (client.prune(0), ledger.store.topics("")) == (1, [])


def test_one_worker_prunes_in_each_pause_even_after_the_clock_goes_back(store):
    assert [takes_round(store, 60) for _ in range(3)] == [True, False, False]
    store.set_note("pruning", "last", str(store.now() + 9_999))
    assert takes_round(store, 60)


def test_a_worker_prunes_the_jobs_that_are_older_than_keep_days(
    redis_server, start_worker, monkeypatch
):
    monkeypatch.setenv("MENDLOOP_KEEP_DAYS", "1")
    with Client() as client:
        young, old = (idle_job(key).ended(Status.PASSED) for key in ("young", "old"))
        then = old.record.created_at.replace(year=2020, day=1)
        for job in (young, old.with_record(created_at=then, finished_at=then)):
            dispatch_of(client).ledger.create(job)
        worker = start_worker()
        until(lambda: "pruned 1 job" in worker.log.read_text())
        assert [record.title for record in client.list()] == ["young"]


def test_an_unanswered_escalation_that_is_pruned_unasked_is_named(run, caplog):
    record = run(sizes_job())
    with Client() as client:
        dispatch = dispatch_of(client)
        assert prune(dispatch.ledger, dispatch.settings, 0, unasked=True) == 1
    assert f"{record.id}, which nobody had answered" in caplog.text


@pytest.mark.parametrize("vacuum", ["INCREMENTAL", "FULL"], ids=["new", "of the first release"])
@pytest.mark.parametrize("times", [4, 200])
def test_sqlites_file_keeps_nothing_of_a_removed_blob(tmp_path, vacuum, times):
    SqliteStore(file := tmp_path / "store.db").close()
    with closing(sqlite3.connect(file)) as db:
        db.execute(f"PRAGMA auto_vacuum = {vacuum}")
    empty = file.stat().st_size
    with closing(SqliteStore(file)) as store:
        store.put_blob("job", "digest", DATA * times)
        store.delete("job", 0, {})
    assert (file.stat().st_size, DATA[:256] in file.read_bytes()) == (empty, False)
    with closing(sqlite3.connect(file)) as db:
        assert db.execute("PRAGMA auto_vacuum").fetchone() == (2,)
