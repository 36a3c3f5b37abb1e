"""The MCP server, over standard input and output. It needs the extra `mcp`."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

from mendloop.async_client import follow
from mendloop.client import Client
from mendloop.config import job_named
from mendloop.describe import attempt_line, evidence_lines, next_command
from mendloop.schedule import note_run
from mendloop.service import log_json_lines, self_sufficient
from mendloop_core.errors import MendloopError
from mendloop_core.jobs import parse_job
from mendloop_core.records import JobRecord, Option
from mendloop_core.text import one_line, shorten

JobSummary = dict[str, Any]
Wait = Annotated[bool, Field(description="False returns at once. Then ask get_job.")]
Hint = Annotated[str | None, Field(description="What the fixer should know.")]
Key = Annotated[str | None, Field(description="The same key gives the same job.")]
_DIFF_CHARACTERS = 3_000
_LISTED = 5


class Tools:
    def __init__(self, client: Client) -> None:
        self._client = client

    async def run_job(self, name: str, context: Context, wait: Wait = True) -> JobSummary:
        """Run a job that is named in mendloop.toml."""

        def start() -> JobRecord:
            record = self._client.submit(job_named(name))
            note_run(self._client, name, record.id)
            return record

        return await self._reply(start, context, wait)

    async def repair_build(
        self,
        command: list[str],
        context: Context,
        repo: str = ".",
        ref: str | None = None,
        fix_with: list[str] | None = None,
        allow: list[str] | None = None,
        agent: str | None = None,
        hint: Hint = None,
        max_attempts: int | None = None,
        key: Key = None,
        wait: Wait = True,
    ) -> JobSummary:
        """Find a proved patch for a failing build, test or lint command, in a private copy.

        `fix_with` are shell commands to try first, such as a formatter. `allow` are protected
        files, such as tests, that the fix may edit. The repository is not changed.
        """
        what = {"kind": "build", "command": command, "repo": repo, "ref": ref, "allow": allow}
        how = {"fix_with": fix_with, "agent": agent, "hint": hint, "max_attempts": max_attempts}
        return await self._submit({**what, **how, "key": key}, context, wait)

    async def repair_template(
        self,
        template: str,
        schema: str,
        rows: str,
        context: Context,
        out: str | None = None,
        hint: Hint = None,
        max_attempts: int | None = None,
        key: Key = None,
        wait: Wait = True,
    ) -> JobSummary:
        """Repair a Jinja2 template until its JSON satisfies a schema for every row.

        All are paths. `schema` may end in #POINTER, or be "ups". `out` gets the payloads.
        """
        what = {"kind": "template", "template": template, "schema": schema, "rows": rows}
        how = {"out": out, "hint": hint, "max_attempts": max_attempts, "key": key}
        return await self._submit({**what, **how}, context, wait)

    async def commit(
        self,
        message: str,
        context: Context,
        repo: str = ".",
        queue: str | None = None,
        key: Key = None,
        wait: Wait = True,
    ) -> JobSummary:
        """Commit what is staged, and once more if hooks fix files. Unstaged work stays unstaged."""
        job = {"kind": "commit", "message": message, "repo": repo, "queue": queue, "key": key}
        return await self._submit(job, context, wait)

    async def get_job(self, id: str, context: Context, wait: bool = False) -> JobSummary:
        """Say how a job stands. With `wait`, first wait for its end."""
        return await self._reply(lambda: self._client.get(id), context, wait)

    async def resolve_job(
        self,
        id: str,
        option: Option,
        context: Context,
        file: str | None = None,
        hint: Hint = None,
        out: str | None = None,
        wait: Wait = True,
    ) -> JobSummary:
        """Answer an escalation with one of its options. `file` is a fix, or corrected rows."""
        more: dict[str, Any] = {"hint": hint} if hint else {}
        return await self._reply(
            lambda: self._client.resolve(id, option, file, out=out, **more), context, wait
        )

    async def _submit(self, values: dict[str, Any], context: Context, wait: bool) -> JobSummary:
        given = {name: value for name, value in values.items() if value is not None}
        return await self._reply(
            lambda: self._client.submit(parse_job(given, Path.cwd(), "arguments")), context, wait
        )

    async def _reply(
        self, start: Callable[[], JobRecord], context: Context, wait: bool
    ) -> JobSummary:
        try:
            record, changes = await asyncio.to_thread(start), 0
            with suppress(TimeoutError):
                async for latest in follow(self._client, [record.id], None if wait else 0):
                    record, changes = latest, changes + 1
                    await context.report_progress(changes, message=record.activity or record.status)
            return await asyncio.to_thread(self._in_brief, record)
        except MendloopError as error:
            raise ToolError(str(error)) from None

    def _in_brief(self, record: JobRecord) -> JobSummary:
        """Short enough for an agent's context. `mendloop show ID --json` has the rest."""
        findings = record.failure.findings[:_LISTED] if record.failure else ()
        escalation = record.escalation
        reply = {
            "id": record.id,
            "status": record.status,
            "parent": record.parent,
            "failed": [one_line(f"{each.id}: {each.message}") for each in findings],
            "attempts": [shorten(attempt_line(attempt), 300) for attempt in record.attempts],
            "evidence": evidence_lines(record),
            "diff": record.fix and shorten(self._client.diff(record.id), _DIFF_CHARACTERS),
            "warnings": [one_line(each.message, 300) for each in record.warnings[: 2 * _LISTED]],
            "reason": escalation and escalation.reason,
            "root_cause": escalation and shorten(escalation.root_cause, 1_200),
            "options": escalation and [each.option for each in escalation.next_options],
            "next": next_command(record),
        }
        return {name: value for name, value in reply.items() if value}


def serve() -> None:
    server = MCPServer(
        "mendloop",
        version=version("mendloop"),
        instructions="Each job ends in a proved fix or an escalation. A fix changes no file until "
        "the command in `next` is run.",
    )
    client = Client()
    tools = Tools(client)
    for name in ("run_job", "repair_build", "repair_template", "commit", "get_job", "resolve_job"):
        server.add_tool(getattr(tools, name))
    log_json_lines()
    with self_sufficient(client):
        server.run()
