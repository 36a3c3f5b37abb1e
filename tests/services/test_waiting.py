"""What it costs to wait."""

import asyncio
import socket
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from mendloop import Client
from mendloop.async_client import follow
from mendloop.client import dispatch_of
from mendloop_core.errors import UnknownJob
from tests.support.idle_kind import submit_idle
from tests.support.tools import until


def test_waiters_share_one_poll_and_each_hears_of_its_own_job(redis_server, monkeypatch):
    monkeypatch.setenv("MENDLOOP_REDIS_URL", redis_server.allow())
    client, calls = Client(), Counter()
    ids = [submit_idle(client, str(number)) for number in range(100)]
    store = dispatch_of(client).ledger.store

    def counting(name, call):
        return lambda *given: (calls.update([name]), call(*given))[1]

    for name in ("read", "changes"):
        monkeypatch.setattr(store, name, counting(name, getattr(store, name)))

    async def polls(count):
        calls.clear()
        while calls["changes"] < count:
            await asyncio.sleep(0.01)

    async def scenario():
        follows = [follow(client, [job_id], 60) for job_id in ids]
        await asyncio.gather(*map(anext, follows))
        waits = [asyncio.ensure_future(anext(each)) for each in follows]
        await polls(3)
        await polls(10)
        assert calls["read"] < len(ids)
        Client().cancel(ids[0])
        assert (await waits[0]).status == "cancelled"
        assert store.delete(ids[1], 1, {})
        with pytest.raises(UnknownJob):
            await waits[1]
        assert not any(wait.done() for wait in waits[2:])

    asyncio.run(scenario())


def test_threads_that_wait_share_one_poll(redis_server, monkeypatch):
    client, reads, polls = Client(), [], []
    ids = [submit_idle(client, str(number)) for number in range(60)]
    store = dispatch_of(client).ledger.store
    read, changes = store.read, store.changes
    monkeypatch.setattr(store, "read", lambda job_id: reads.append(job_id) or read(job_id))
    monkeypatch.setattr(store, "changes", lambda cursor: polls.append(cursor) or changes(cursor))
    with ThreadPoolExecutor(len(ids)) as pool:
        waits = [pool.submit(client.wait, job_id, 30) for job_id in ids]
        until(lambda: all(reads.count(job_id) >= 2 for job_id in ids))
        reads.clear(), polls.clear()
        until(lambda: len(polls) >= 10)
        idle_reads = len(reads)
        for job_id in ids:
            client.cancel(job_id)
        assert [wait.result().id for wait in waits] == ids
    assert idle_reads < len(ids)


def test_a_long_poll_ends_when_its_client_hangs_up(redis_server, server):
    job_id = submit_idle(Client(), "unserved")

    def reads_in_a_quiet_spell():
        redis_server.client.config_resetstat()
        assert redis_server.client.blpop("nothing", 0.5) is None
        return redis_server.client.info("commandstats").get("cmdstat_evalsha", {}).get("calls", 0)

    with socket.create_connection((server.base_url.host, server.base_url.port)) as connection:
        head = f"Host: here\r\nAuthorization: Bearer {server.token}\r\n\r\n"
        connection.sendall(f"GET /v1/jobs/{job_id}?wait=3600 HTTP/1.1\r\n{head}".encode())
        until(reads_in_a_quiet_spell)
    until(lambda: not reads_in_a_quiet_spell())
