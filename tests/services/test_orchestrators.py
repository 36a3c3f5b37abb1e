"""The client for asyncio."""

import asyncio

import pytest

from mendloop import AsyncClient, Client
from tests.support.templates import agent_writing, sizes_job, sizes_mended
from tests.support.tools import until


def test_the_async_client_runs_jobs_side_by_side():
    async def use():
        async with AsyncClient() as client:
            slow = await client.submit(sizes_job(agent="sleep 60"))
            quick = await client.submit(sizes_job(agent=agent_writing(sizes_mended(3))))
            assert (await client.wait(quick.id)).status == "fixed"
            with pytest.raises(TimeoutError):
                await client.wait(slow.id, timeout=0.1)
            assert (await client.cancel(slow.id)).status == "cancelled"

    asyncio.run(use())


def test_both_clients_have_the_same_methods():
    assert {n for n in vars(AsyncClient) if n[0] != "_"} == {n for n in vars(Client) if n[0] != "_"}


def test_an_async_wait_says_when_no_worker_serves_the_queue(redis_server, caplog):
    async def wait_in_vain():
        async with AsyncClient() as client:
            record = await client.submit(sizes_job(queue="gpu"))
            waiting = asyncio.create_task(client.wait(record.id))
            said = 'No worker serves the queue "gpu"'
            await asyncio.to_thread(until, lambda: said in caplog.text)
            assert waiting.cancel()
            await client.wait(record.id, timeout=0.1)

    with pytest.raises(TimeoutError):
        asyncio.run(wait_in_vain())
