"""A batch with `--digest` sends one notification, whichever job ends last and whoever dies."""

import asyncio
import json
import threading
from datetime import timedelta

import pytest

from mendloop import AsyncClient, Client
from mendloop.client import dispatch_of
from mendloop_core.batches import queueing
from mendloop_core.records import Escalation, Notification, Reason, Status
from mendloop_worker import loop, plugins
from mendloop_worker.runtime import digest
from mendloop_worker.runtime.digest_message import digest_message
from mendloop_worker.runtime.lease import LeaseLost
from tests.support.idle_kind import Idle, idle_job
from tests.support.templates import SIZE_SCHEMA, SIZES, sizes_job
from tests.support.tools import mendloop, until, write


@pytest.fixture(autouse=True)
def idle_kind(monkeypatch):
    """Jobs whose steps cost nothing."""

    load = plugins.load
    monkeypatch.setattr(
        plugins, "load", lambda *given: Idle() if given[1] == "idle" else load(*given)
    )


@pytest.fixture(params=["sqlite", "redis"])
def backend(request):
    return request.getfixturevalue("redis_server") if request.param == "redis" else None


@pytest.fixture
def client(backend, receiver):
    """With a worker, and a lease so long that only a prompt digest arrives in time."""
    with Client(lease_seconds=600) as client:
        dispatch_of(client).serve(["default"], 8)
        yield client


def job(key, *, fixable=False, queue="default"):
    state = idle_job(key, fixable=fixable).with_record(queue=queue)
    return state.replace(options=state.options.replace(digest=True))


def submit(client, *states):
    return [each.record.id for each in dispatch_of(client).enqueue_all(states, detach=True)]


def settled(client, ids):
    ledger = dispatch_of(client).ledger
    until(lambda: not any(ledger.read(job_id).state.stage for job_id in ids))
    return [client.get(job_id).notification for job_id in ids]


def asleep(client, job_id):
    until(lambda: dispatch_of(client).ledger.read(job_id).state.not_before)


def told_of(message):
    return sorted(each["id"] for cause in message["causes"] for each in cause["jobs"])


def test_jobs_that_end_together_send_one_digest_under_one_key(client, receiver):
    answers = iter([503, 200])
    receiver.respond = lambda: next(answers)
    passing, *ids = submit(client, job("ok", fixable=True), *(job(str(n)) for n in range(7)))
    results = settled(client, ids)
    first, second = receiver.received
    assert first == second
    assert (told_of(first), first["submitted"]) == (sorted(ids), 8)
    assert results == [Notification(status="delivered", tries=2, digest=first["id"])] * 7
    assert client.get(passing).notification is None


def test_the_digest_tells_of_a_job_whose_worker_had_no_address(
    redis_server, receiver, start_worker, monkeypatch
):
    start_worker()
    monkeypatch.delenv("MENDLOOP_NOTIFY_URL")
    start_worker("--queue", "mute")
    jobs = [sizes_job(fresh=True, queue=queue) for queue in ("mute", "default", "mute")]
    ids = [each.id for each in Client().submit_all(jobs, digest=True)]
    [message] = until(lambda: receiver.received)
    assert (told_of(message), message["escalated"]) == (sorted(ids), 3)


def test_the_digest_waits_for_a_job_that_is_cancelled_and_pruned(client, receiver):
    first, last = submit(client, job("a"), job("b", queue="unserved"))
    asleep(client, first)
    assert (client.get(first).notification, receiver.received) == (Notification(), [])
    client.cancel(last)
    assert client.prune(0) >= 1
    until(lambda: receiver.received)
    assert told_of(receiver.received[0]) == [first]


@pytest.mark.parametrize("in_a_digest", [False, True])
def test_a_digest_that_waits_long_silences_no_repeat(client, receiver, monkeypatch, in_a_digest):
    def notification_of_a_repeat():
        repeat = client.submit(sizes_job(agent="true", digest=in_a_digest))
        [notification] = settled(client, [repeat.id])
        assert client.get(repeat.id).duplicate_of == first.id
        return notification

    jobs = [sizes_job(agent="true"), sizes_job(queue="unserved")]
    first, _ = client.submit_all(jobs, digest=True, detach=True)
    asleep(client, first.id)
    assert notification_of_a_repeat() is None
    monkeypatch.setattr(loop, "_DIGEST_PATIENCE", timedelta(0))
    assert (notification_of_a_repeat().status, len(receiver.received)) == ("delivered", 1)


def test_a_known_key_keeps_its_own_notification(client, receiver):
    known = submit(client, idle_job("known", fixable=False))
    settled(client, known)
    ids = submit(client, job("new"), job("known"))
    settled(client, ids)
    own, shared = receiver.received
    assert (own["id"], told_of(shared)) == (known[0], ids[:1])


def test_a_stalled_producer_loses_nothing(backend, receiver):
    early, late = job("early"), job("late")
    with Client(lease_seconds=1) as client:
        dispatch = dispatch_of(client)
        dispatch.serve(["default"])
        with queueing(dispatch.ledger, [early.record.id, late.record.id], 0.3) as joined:
            for state in (early, late):
                dispatch.enqueue(joined(state), detach=True)
                settled(client, [state.record.id])
    by_key = {message["key"]: told_of(message) for message in receiver.received}
    assert list(by_key.values()) == [[early.record.id], [late.record.id]]


def test_the_digest_waits_for_jobs_that_are_still_being_queued(client, receiver):
    states, dispatch = [job("early"), job("late")], dispatch_of(client)
    ids = [state.record.id for state in states]
    with queueing(dispatch.ledger, ids, 600) as joined:
        dispatch.enqueue(joined(states[0]), detach=True)
        asleep(client, ids[0])
        dispatch.enqueue(joined(states[1]), detach=True)
    settled(client, ids)
    assert list(map(told_of, receiver.received)) == [sorted(ids)]


@pytest.mark.parametrize("fault", [LeaseLost, OSError])
def test_a_sender_that_dies_after_delivery_does_not_send_again(receiver, monkeypatch, fault):
    copy, died = digest._copy_result, threading.Event()

    def die_once(*given):
        if not died.is_set():
            died.set()
            raise fault
        copy(*given)

    monkeypatch.setattr(digest, "_copy_result", die_once)
    with Client(lease_seconds=1) as client:
        dispatch_of(client).serve(["default"])
        results = settled(client, submit(client, job("a"), job("b"), job("c")))
    assert ([each.status for each in results], len(receiver.received)) == (["delivered"] * 3, 1)


@pytest.mark.parametrize("end", [Client.wait, Client.cancel])
def test_with_no_worker_whoever_ends_the_last_job_sends_it(receiver, end):
    with Client() as client:
        first, last = submit(client, job("a"), job("b", fixable=True))
        assert client.wait(first, timeout=20).notification.status == "pending"
        asleep(client, first)
    with Client() as client:
        end(client, last)
        assert client.get(first).notification.status == "delivered"
    assert list(map(told_of, receiver.received)) == [[first]]


def test_a_batch_with_no_escalation_sends_nothing(receiver):
    with Client() as client:
        ids = submit(client, job("a", fixable=True), job("b", fixable=True))
        assert [client.wait(job_id).status for job_id in ids] == ["fixed"] * 2
    assert receiver.received == []


def test_the_command_groups_by_cause(receiver):
    templates = {"a.j2": SIZES, "b.j2": f"{SIZES} ", "c.j2": "size: {{ size }}"}
    write(".", {**templates, "s.json": json.dumps(SIZE_SCHEMA), "rows.csv": "size\nsmall\n"})
    inputs = ("--schema", "s.json", "--rows", "rows.csv")
    done = mendloop("template", *templates, *inputs, "--digest", "--json")
    records = list(map(json.loads, done.stdout.splitlines()))
    assert [record["notification"]["status"] for record in records] == ["delivered"] * 3
    [message] = receiver.received
    assert [cause["count"] for cause in message["causes"]] == [2, 1]
    assert "3 of 3 jobs need a person\n2 jobs, " in message["text"]
    assert "size (enum)" in message["text"]


def test_the_async_client_takes_the_keyword(receiver):
    async def both():
        async with AsyncClient() as client:
            records = await client.submit_all([sizes_job(), sizes_job()], digest=True)
            return [await client.wait(record.id) for record in records]

    ids = sorted(record.id for record in asyncio.run(both()))
    assert list(map(told_of, receiver.received)) == [ids]


def test_a_digest_is_inert_and_bounded():
    def escalated(number):
        cause = f"<!channel> @all [x](y) {max(number, 100)} " * 20
        escalation = Escalation(
            reason=Reason.NO_FIXER, root_cause=cause, attempted_fixes=(), next_options=()
        )
        return job(f"<@here> {number}").ended(Status.ESCALATED, escalation=escalation)

    message = digest_message("id", [escalated(number) for number in range(300)], 300)
    assert len(message.text) <= 1_000
    assert not set(message.text) & set("<>@[]")
    assert "more causes" in message.text
    causes = message.fields["causes"]
    assert (len(causes), causes[0]["count"], len(causes[0]["jobs"])) == (20, 101, 50)
