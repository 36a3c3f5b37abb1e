"""A real MCP client, and the client for asyncio."""

import asyncio
import json
import os

import pytest
from mcp import Client as McpClient
from mcp import StdioServerParameters

from mendloop import AsyncClient, Client
from tests.support.builds import FIXING
from tests.support.commits import stage
from tests.support.templates import agent_writing, sizes_job, sizes_mended
from tests.support.tools import MENDLOOP, ORDERS


def test_an_mcp_client_uses_every_tool(configured, tmp_path):
    progress = []

    async def on_progress(done, total, message):
        progress.append(message)

    async def converse():
        server = StdioServerParameters(
            command=MENDLOOP[0], args=[*MENDLOOP[1:], "mcp"], env=dict(os.environ)
        )
        async with McpClient(server) as client:

            async def call(tool, **arguments):
                result = await client.call_tool(tool, arguments, progress_callback=on_progress)
                assert len(result.content[0].text) < 6_000
                return (
                    result.content[0].text
                    if result.is_error
                    else json.loads(result.content[0].text)
                )

            fixed = await call("repair_build", repo="repo", command=["pytest"], agent=FIXING)
            assert (fixed["status"], "+    return weight * 3" in fixed["diff"]) == ("fixed", True)
            assert "attempt 1 of 3" in progress

            queued = await call("run_job", name="gap", wait=False)
            escalated = await call("get_job", id=queued["id"], wait=True)
            assert queued["status"] in ("queued", "running")
            assert "skip_problematic" in escalated["options"]
            assert (await call("resolve_job", id=queued["id"], option="skip_problematic"))[
                "status"
            ] == "fixed"

            held = await call("run_job", name="outdated")
            assert "`assert price(5) == 15` becomes" in held["concerns"][0]["message"]
            assert [job["id"] for job in (await call("list_jobs", open=True))["jobs"]] == [
                held["id"]
            ]
            assert (await call("resolve_job", id=held["id"], option="approve"))["status"] == "fixed"

            patch = held["diff"].rstrip()  # As a model would send it.
            audited = await call("audit_change", repo="repo", patch=patch)
            [concern] = audited["concerns"]
            assert (audited["reason"], concern["path"], concern["line"]) == (
                "needs_review",
                "test_rates.py",
                4,
            )
            assert (await call("audit_change", repo="repo", base="HEAD"))["status"] == "passed"
            assert ": the patch: not a patch" in await call(
                "audit_change", repo="repo", patch="a\nb"
            )
            assert 'either "patch" or "base"' in await call("audit_change", repo="repo")

            files = {
                "template": "ship_to.j2",
                "schema": "ship_to.schema.yaml",
                "rows": "orders.csv",
            }
            paths = {key: str(ORDERS / name) for key, name in files.items()}
            assert (await call("repair_template", **paths))["status"] == "fixed"
            stage(tmp_path / "repo")
            assert (await call("commit", repo="repo", message="Work"))["status"] == "passed"
            assert 'Did you mean "rates"?' in await call("run_job", name="rate")

    asyncio.run(converse())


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
            await client.wait((await client.submit(sizes_job(queue="gpu"))).id, timeout=3)

    with pytest.raises(TimeoutError):
        asyncio.run(wait_in_vain())
    assert 'No worker serves the queue "gpu"' in caplog.text
