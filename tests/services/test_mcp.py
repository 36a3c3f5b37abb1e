"""A real MCP client, against the real server."""

import asyncio
import json
import os
import subprocess
from contextlib import asynccontextmanager
from pathlib import Path

import psutil
from mcp import Client as McpClient
from mcp import StdioServerParameters

from mendloop import AuditJob, BuildJob, Client, CommitJob, TemplateJob
from mendloop_core.parsing import keys_of
from mendloop_core.values import JobOptions
from tests.support.builds import FIXING
from tests.support.commits import stage
from tests.support.tools import MENDLOOP, ORDERS, until, write


@asynccontextmanager
async def connected():
    """Gives a function that calls a tool, for its reply or its error's text."""
    server = StdioServerParameters(
        command=MENDLOOP[0], args=[*MENDLOOP[1:], "mcp"], env=dict(os.environ)
    )
    async with McpClient(server) as client:

        async def on_progress(done, total, message):
            call.progress.append(message)

        async def call(tool, **arguments):
            result = await client.call_tool(tool, arguments, progress_callback=on_progress)
            text = result.content[0].text
            assert len(text) < 6_000
            assert result.is_error or json.loads(text) == result.structured_content
            return text if result.is_error else result.structured_content

        call.client, call.progress = client, []
        yield call


def test_an_mcp_client_uses_every_tool(configured, tmp_path):
    async def converse():
        async with connected() as call:
            fixed = await call("repair_build", repo="repo", command=["pytest"], agent=FIXING)
            assert (fixed["status"], "+    return weight * 3" in fixed["diff"]) == ("fixed", True)
            assert "attempt 1 of 3" in call.progress
            assert call.progress[0] == f"job {fixed['id']}: queued"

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

            assert "diff" not in held
            patch = held["held_diff"].rstrip()  # As a model would send it.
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


def test_tools_take_every_option_of_their_job_and_no_other(configured, tmp_path):
    write(
        tmp_path,
        {
            "t.j2": '{"n": {{ n }}}',
            "s.json": '{"properties": {"n": {"type": "number"}}}',
            "r.csv": "Export\nn|m\n1.250,5|x\n",
        },
    )
    models = {
        "repair_build": BuildJob,
        "audit_change": AuditJob,
        "repair_template": TemplateJob,
        "commit": CommitJob,
        "run_job": JobOptions,
        "resolve_job": JobOptions,
    }

    async def converse():
        async with connected() as call:
            tools = {tool.name: tool for tool in (await call.client.list_tools()).tools}
            for name, model in models.items():
                assert (
                    set(keys_of(model)) - {"kind"} <= tools[name].input_schema["properties"].keys()
                )
            assert {n for n, t in tools.items() if t.annotations.read_only_hint} == {
                "get_job",
                "list_jobs",
            }
            for name, tool in tools.items():
                assert tool.output_schema["required"] in (["id", "status"], ["jobs"])
                assert tool.input_schema["additionalProperties"] is False
                assert f'{name} has no argument "zzz"' in await call(name, zzz=1)

            build = {"repo": "repo", "command": ["true"]}
            assert 'Did you mean "sandbox"?' in await call("repair_build", **build, sandbx="off")
            assert "'strict'" in await call("repair_build", **build, sandbox="tight")
            assert (await call("list_jobs"))["jobs"] == []

            # Some clients send null for what they leave out, and a list as its JSON.
            files = {"template": "t.j2", "schema": "s.json", "rows": "r.csv", "out": "o.jsonl"}
            options = {
                "delimiter": "|",
                "header_row": 2,
                "locale": "de-DE",
                "search_path": '["."]',
                "hint": None,
                "wait": None,
            }
            assert (await call("repair_template", **files, **options))["status"] == "fixed"
            assert json.loads(Path("o.jsonl").read_text()) == {"n": 1250.5}
            timed_out = await call("run_job", name="slow", check_timeout=0.1)
            assert timed_out["status"] == "escalated"
            page = await call("list_jobs", limit=1)
            assert page["next"] == timed_out["id"]
            assert "next" not in await call("list_jobs", before=page["next"])

    asyncio.run(converse())


def test_a_long_job_reports_progress_and_is_cancelled(configured):
    def is_a_sleeper(process):
        try:
            return process.as_dict(["cmdline"])["cmdline"] == ["sleep", "100"]
        except psutil.NoSuchProcess:  # It has ended since it was listed.
            return False

    def sleepers():
        return list(filter(is_a_sleeper, psutil.Process().children(recursive=True)))

    async def soon(condition):
        return await asyncio.to_thread(until, condition)

    async def converse(store):
        async with connected() as call:
            running = asyncio.create_task(call("run_job", name="slow", key="k"))
            await soon(lambda: len([each for each in call.progress if each.startswith("job ")]) > 1)
            job_id = call.progress[0].split()[1].rstrip(":")
            await soon(sleepers)

            # These only wait for it, so their end is not the job's.
            for other in (
                call("get_job", id=job_id, wait=True),
                call("run_job", name="slow", key="k"),
            ):
                call.progress.clear()
                waiting = asyncio.create_task(other)
                await soon(lambda: len(call.progress) > 1)
                waiting.cancel()
            assert (await call("get_job", id=job_id, wait_seconds=0.5))["status"] == "running"

            running.cancel()
            await soon(lambda: store.get(job_id).status == "cancelled" and not sleepers())

            live = await call("run_job", name="slow", wait_seconds=0.1)
            assert live["status"] in ("queued", "running")
            assert (await call("cancel_job", id=live["id"][:6]))["status"] == "cancelled"
            assert "nope" in await call("cancel_job", id="nope")

    with Client() as store:
        asyncio.run(converse(store))


def test_a_job_outlives_a_client_that_is_gone(configured):
    hello = {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "t", "version": "1"},
    }
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {
            "id": 2,
            "method": "tools/call",
            "params": {
                "name": "run_job",
                "arguments": {"name": "slow"},
                "_meta": {"progressToken": 1},
            },
        },
    ]
    with subprocess.Popen(
        [*MENDLOOP, "mcp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as server:
        for message in messages:
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)
        assert any("notifications/progress" in line for line in server.stdout)
        server.stdin.close()
        server.wait(60)
    with Client() as client:
        assert [record.finished for record in client.list()] == [False]


def test_a_reply_says_that_no_worker_serves_the_queue(configured, redis_server):
    async def converse():
        async with connected() as call:
            return await call("run_job", name="gap", queue="gpu", wait=False)

    assert "mendloop worker --queue gpu" in asyncio.run(converse())["evidence"][-1]
