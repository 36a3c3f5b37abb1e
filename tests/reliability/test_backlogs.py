"""A backlog costs only time."""

import os
import sqlite3
import time
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest

from mendloop import BuildJob, Client
from mendloop.client import dispatch_of
from mendloop_core import presence
from mendloop_worker.runtime import sending
from mendloop_worker.runtime.folders import Folders
from mendloop_worker.runtime.lease import Claim
from mendloop_worker.runtime.sweeper import Sweeper
from tests.support.templates import SIZES, agent_writing, sizes_job, sizes_mended
from tests.support.tools import new_repo, until


@pytest.fixture(params=["embedded", "redis"])
def store(request):
    if request.param == "redis":
        request.getfixturevalue("redis_server")


def ends_of(client, records):
    ids = [record.id for record in records]
    until(lambda: all(client.get(each).finished for each in ids), 90)
    return [client.get(each) for each in ids]


def counted(agent):
    return f"echo >> {Path('calls').absolute()}; {agent}"


def test_a_begun_job_is_finished_before_the_next_begins(store, start_worker):
    repo, order = new_repo(Path("repo"), {"state": "red"}), Path("order").absolute()
    jobs = [
        BuildJob(
            repo=repo,
            command=["sh", "-c", f"echo {number} >> {order}; grep -q green state"],
            agent="echo green > state",
            sandbox="off",
        )
        for number in range(3)
    ]
    with Client() as client:
        queued = client.submit_all(jobs, detach=True)
        start_worker("--concurrency", 1)
        assert {record.status for record in ends_of(client, queued)} == {"fixed"}
    runs = order.read_text().split()
    assert runs == sorted(runs, key=runs.index)


def test_the_time_between_steps_is_not_counted(start_worker, monkeypatch):
    """The first worker stops in the agent's step, and the job then waits past its timeout."""
    gate = Path("gate").absolute()
    agent = counted(f"until [ -e {gate} ]; do sleep 0.05; done; {agent_writing(sizes_mended(3))}")
    with Client(lease_seconds=2) as client:
        queued = client.submit(sizes_job(agent=agent, job_timeout=3_600))
        until(Path("calls").exists)
    gate.touch()
    Path("site").mkdir()
    Path("site/sitecustomize.py").write_text(
        "import time\nreal = time.time\ntime.time = lambda: real() + 86_400\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(Path("site").absolute()))
    start_worker()
    assert ends_of(Client(), [queued])[0].status == "fixed"


@pytest.mark.parametrize("slots", [1, 4])
def test_identical_jobs_pay_once_and_notify_once(redis_server, receiver, start_worker, slots):
    hopeless = sizes_job(agent=counted("sleep 0.5"), max_attempts=1)
    fixable = sizes_job(agent=counted(f"sleep 0.5; {agent_writing(sizes_mended(3))}"), hint="1 2 3")
    fixable = fixable.replace(template=f"{SIZES} ")  # Or the others would remember its fix.
    unserved = sizes_job(hint="no fixer")
    with Client() as client:
        queued = [client.submit(job) for job in (hopeless, fixable, unserved) for _ in range(3)]
        start_worker("--concurrency", slots)
        records = ends_of(client, queued)
        told = [each.id for each in records if each.notification]
        until(lambda: all(client.get(each).notification.status == "delivered" for each in told))
    assert [each.status for each in records] == ["escalated"] * 3 + ["fixed"] * 3 + [
        "escalated"
    ] * 3
    assert Path("calls").read_text() == "\n" * 2
    assert sorted(post["id"] for post in receiver.received) == sorted(told)
    assert sorted(each.duplicate_of for each in records if each.duplicate_of) == sorted(told * 2)


@pytest.mark.parametrize("slots", [1, 3])
def test_identical_jobs_that_each_meet_a_fault_notify_once(
    redis_server, receiver, start_worker, slots
):
    with Client() as client:
        queued = [client.submit(sizes_job(agent=counted("sleep 0.3; exit 1"))) for _ in range(3)]
        start_worker("--concurrency", slots)
        records = ends_of(client, queued)
    assert {each.escalation.reason for each in records} == {"environment"}
    assert Path("calls").read_text() == "\n" * 3
    [told] = [each.id for each in records if each.notification]
    assert [each.duplicate_of for each in records if each.id != told] == [told] * 2


def test_a_job_that_ended_while_the_clock_was_ahead_silences_no_later_one():
    with Client() as client:
        first = client.wait(client.submit(sizes_job()).id, timeout=30)
        ahead = first.finished_at + timedelta(days=1)
        dispatch_of(client).ledger.change(
            first.id, lambda state, _: state.with_record(finished_at=ahead)
        )
        later = client.wait(client.submit(sizes_job()).id, timeout=30)
    assert (later.escalation.reason, later.duplicate_of) == ("no_fixer", None)


def test_a_job_goes_on_when_its_twin_is_cancelled():
    first = Path("first").absolute()
    agent = f"mkdir {first} && sleep 60; {agent_writing(sizes_mended(3))}"
    with Client() as client:
        leader = client.submit(sizes_job(agent=agent))
        until(first.exists)
        follower = client.submit(sizes_job(agent=agent))
        until(lambda: leader.id in (client.get(follower.id).activity or ""))
        client.cancel(leader.id)
        assert client.wait(follower.id, timeout=30).status == "fixed"


def test_a_job_that_was_due_while_the_clock_was_ahead_goes_on_once_it_is_back(monkeypatch):
    with Client(lease_seconds=0.5) as client:
        dispatch, real = dispatch_of(client), time.time
        ledger = dispatch.ledger
        sweeper = Sweeper(ledger, dispatch.settings, broker=None)
        with monkeypatch.context() as ahead:
            ahead.setattr(time, "time", lambda: real() + 86_400)
            job_id = client.submit(sizes_job(), detach=True).id
            sweeper.follow_the_clock(["default"])
        assert not ledger.store.due(["default"], 1)
        due = until(
            lambda: sweeper.follow_the_clock(["default"]) or ledger.store.due(["default"], 1)
        )
        assert due == [job_id]


@pytest.mark.parametrize("left", ["queued", "leased", "paused"])
@pytest.mark.parametrize("runner", ["a worker", "whoever waits"])
def test_a_clock_that_was_set_back_while_no_worker_ran_stalls_no_job(
    left, runner, monkeypatch, start_worker
):
    monkeypatch.setenv("MENDLOOP_LEASE_SECONDS", "1")
    with Client() as client:
        dispatch, real = dispatch_of(client), time.time
        with monkeypatch.context() as ahead:
            ahead.setattr(time, "time", lambda: real() + 3_600)
            job_id = client.submit(sizes_job(), detach=True).id
            if left != "queued":
                claim = Claim.take(dispatch.ledger, dispatch.settings, dispatch.ledger.read(job_id))
            if left == "paused":
                claim.release(lambda state: state.replace(not_before=claim.now + 1))
        if runner == "a worker":
            start_worker()
            until(lambda: client.get(job_id).finished, 30)
        assert client.wait(job_id, timeout=30).escalation.reason == "no_fixer"


def test_a_new_worker_leaves_alone_a_longer_lease_than_its_own():
    with Client(lease_seconds=3_600) as client:
        ledger, settings = dispatch_of(client).ledger, dispatch_of(client).settings
        job_id = client.submit(sizes_job(), detach=True).id
        claim = Claim.take(ledger, settings, ledger.read(job_id))
        sweeper = Sweeper(ledger, settings.model_copy(update={"lease_seconds": 0.5}), broker=None)
        time.sleep(2.5)
        sweeper.follow_the_clock(["default"])
        assert ledger.read(job_id).state == claim.state


def test_a_worker_that_died_while_the_clock_was_ahead_is_not_live(monkeypatch):
    with Client() as client:
        store, real = dispatch_of(client).ledger.store, time.time
        with monkeypatch.context() as ahead:
            ahead.setattr(time, "time", lambda: real() + 3_600)
            presence.announce(store, "dead", ("default",))
        assert presence.live_workers(store) == []


def test_identical_jobs_that_cannot_be_checked_notify_once(tmp_path, receiver):
    job = sizes_job().replace(rows=[{"size": str(number)} for number in range(5_000)])
    with Client(blob_url=(tmp_path / "blobs").as_uri()) as client:
        queued = client.submit_all([job] * 3, detach=True)
    with Client() as client:
        records = [client.wait(each.id) for each in queued]
    assert {record.escalation.reason for record in records} == {"environment"}
    assert len(receiver.received) == 1


def test_a_workspace_goes_with_a_last_step_that_did_not_use_it(tmp_path):
    first, last = (Folders(lambda: tmp_path, "job") for _ in range(2))
    (first.kept / "file").touch()
    first.hand_on()
    first.close()
    last.take_back()
    last.close()
    assert not list(tmp_path.iterdir())


def test_only_the_newest_idle_workspaces_are_kept(tmp_path):
    for number in range(4):
        folders = Folders(lambda: tmp_path, f"job{number}")
        (folders.kept / "file").touch()
        folders.hand_on()
        os.utime(tmp_path / f"job{number}.idle", (number, number))
        folders.close(most_idle=2)
    assert sorted(each.name for each in tmp_path.iterdir()) == ["job2.idle", "job3.idle"]


def test_a_workspace_that_is_handed_on_counts_as_new_at_once(tmp_path, monkeypatch):
    """Another step ends just after the rename, and removes the oldest."""
    folders, other = Folders(lambda: tmp_path, "job"), Folders(lambda: tmp_path, "other")
    (folders.kept / "file").touch()
    os.utime(folders.kept, (0, 0))
    (other.kept / "file").touch()
    (tmp_path / "old.idle").mkdir()
    os.utime(tmp_path / "old.idle", (9, 9))
    rename = Path.rename

    def then_the_other_ends(path, target):
        monkeypatch.setattr(Path, "rename", rename)
        renamed = rename(path, target)
        other.close(most_idle=1)
        return renamed

    monkeypatch.setattr(Path, "rename", then_the_other_ends)
    folders.hand_on()
    folders.close()
    assert (tmp_path / "job.idle/file").exists()


def test_a_damaged_record_keeps_only_its_own_workspace():
    with Client() as client:
        damaged = client.submit(sizes_job(), detach=True).id
        home = dispatch_of(client).settings.home
        with closing(sqlite3.connect(next(home.glob("*.db")))) as db, db:
            db.execute("UPDATE jobs SET body = '{'")
        for name in (damaged, "0" * 12):
            (home / "workspaces" / f"{name}.idle").mkdir(parents=True)
        client.prune(1)
    assert [each.stem for each in (home / "workspaces").iterdir()] == [damaged]


def test_cancelling_a_job_that_no_worker_holds_removes_its_workspace():
    with Client() as client:
        job_id = client.submit(sizes_job(), detach=True).id
        idle = Path(os.environ["MENDLOOP_HOME"], "workspaces", f"{job_id}.idle")
        idle.mkdir(parents=True)
        client.cancel(job_id)
    assert not idle.exists()


def test_a_receiver_that_hangs_starves_no_queued_job(store, receiver, monkeypatch):
    monkeypatch.setattr(sending, "_LONGEST_PAUSE_SECONDS", 0.01)
    receiver.respond = lambda: time.sleep(0.3) or 503
    with Client(lease_seconds=1) as client:
        queued = [client.submit(sizes_job(fresh=True), detach=True) for _ in range(5)]
        dispatch_of(client).serve(["default"], 1)
        until(lambda: all(client.get(each.id).finished for each in queued), 30)
        receiver.respond = lambda: 200
        until(
            lambda: all(client.get(each.id).notification.status == "delivered" for each in queued)
        )
    assert len({each["key"] for each in receiver.received}) == 5
