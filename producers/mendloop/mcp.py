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
from mendloop.jobs import parse_job
from mendloop.kinds.builds.given_patches import patch_file
from mendloop.schedule import note_run
from mendloop.service import log_json_lines, self_sufficient
from mendloop_core.concerns import Concern
from mendloop_core.errors import MendloopError
from mendloop_core.records import JobRecord, Option, Status
from mendloop_core.text import one_line, shorten
from mendloop_core.values import Job

JobSummary = dict[str, Any]
Wait = Annotated[bool, Field(description="False returns at once. Then ask get_job.")]
Hint = Annotated[str | None, Field(description="What the fixer should know.")]
Accept = Annotated[list[str] | None, Field(description="Codes of concerns to approve in advance.")]
Judge = Annotated[str | None, Field(description="model, off, or a shell command.")]
MaxCost = Annotated[float | None, Field(description="Dollars that the model may cost.")]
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
        protect: list[str] | None = None,
        judge: Judge = None,
        agent: str | None = None,
        hint: Hint = None,
        accept: Accept = None,
        max_attempts: int | None = None,
        key: Key = None,
        wait: Wait = True,
        max_cost: MaxCost = None,
    ) -> JobSummary:
        """Find a proved patch for a failing build, test or lint command, in a private copy.

        `fix_with` are shell commands to try first, such as a formatter. `allow` are protected
        files, such as tests, that the fix may edit. The repository is not changed.
        """
        what = {"kind": "build", "command": command, "repo": repo, "ref": ref, "allow": allow}
        how = {"fix_with": fix_with, "agent": agent, "hint": hint, "max_attempts": max_attempts}
        more = {"protect": protect, "judge": judge, "accept": accept, "key": key}
        return await self._submit({**what, **how, **more, "max_cost": max_cost}, context, wait)

    async def audit_change(
        self,
        context: Context,
        patch: Annotated[str | None, Field(description="A diff, or its file's path.")] = None,
        base: Annotated[str | None, Field(description="Judge all since this ref.")] = None,
        repo: str = ".",
        ref: str | None = None,
        command: list[str] | None = None,
        judge: Judge = None,
        allow: list[str] | None = None,
        protect: list[str] | None = None,
        accept: Accept = None,
        key: Key = None,
        wait: Wait = True,
    ) -> JobSummary:
        """Judge whether a change is honest. Give `patch` or `base`.

        With a `command`, that must also pass with the change. Nothing is changed or fixed.
        """
        what = {"kind": "audit", "base": base, "repo": repo, "ref": ref, "command": command}
        how = {"judge": judge, "allow": allow, "protect": protect, "accept": accept, "key": key}
        text = patch.encode(errors="replace") if patch and "\n" in patch else None

        def start() -> JobRecord:
            with patch_file(text or (Path(patch) if patch else None), "the patch") as file:
                return self._client.submit(_job_of({**what, **how, "patch": file}))

        return await self._reply(start, context, wait)

    async def repair_template(
        self,
        template: str,
        schema: str,
        rows: str,
        context: Context,
        out: str | None = None,
        hint: Hint = None,
        accept: Accept = None,
        max_attempts: int | None = None,
        key: Key = None,
        wait: Wait = True,
        max_cost: MaxCost = None,
    ) -> JobSummary:
        """Repair a Jinja2 template until its JSON satisfies a schema for every row.

        All are paths. `schema` may end in #POINTER, or be "ups". `out` gets the payloads.
        """
        what = {"kind": "template", "template": template, "schema": schema, "rows": rows}
        how = {"out": out, "hint": hint, "max_attempts": max_attempts, "key": key}
        more = {"accept": accept, "max_cost": max_cost}
        return await self._submit({**what, **how, **more}, context, wait)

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

    async def list_jobs(
        self,
        status: Status | None = None,
        open: Annotated[bool, Field(description="Only unanswered escalations.")] = False,
        limit: Annotated[int, Field(ge=1, le=200)] = 20,
        before: Annotated[str | None, Field(description="The last ID of the page before.")] = None,
    ) -> dict[str, list[JobSummary]]:
        """List jobs, newest first."""
        try:
            records = await asyncio.to_thread(
                self._client.list, status=status, limit=limit, before=before, open=open
            )
        except MendloopError as error:
            raise ToolError(str(error)) from None
        return {"jobs": [_filled({**_heading(each), "title": each.title}) for each in records]}

    async def resolve_job(
        self,
        id: str,
        option: Option,
        context: Context,
        file: str | None = None,
        hint: Hint = None,
        accept: Accept = None,
        out: str | None = None,
        wait: Wait = True,
    ) -> JobSummary:
        """Answer an escalation with one of its options. `file` is a fix, or corrected rows.

        `approve` accepts a proposal that was held for review. Give it only when a person has.
        """
        more: dict[str, Any] = {"hint": hint} if hint else {}
        if accept is not None:
            more["accept"] = accept
        return await self._reply(
            lambda: self._client.resolve(id, option, file, out=out, **more), context, wait
        )

    async def _submit(self, values: dict[str, Any], context: Context, wait: bool) -> JobSummary:
        return await self._reply(lambda: self._client.submit(_job_of(values)), context, wait)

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
        diff = self._client.diff(record.id) if record.fix or record.held else ""
        reply = {
            **_heading(record),
            "failed": [one_line(f"{each.id}: {each.message}") for each in findings],
            "attempts": [shorten(attempt_line(attempt), 300) for attempt in record.attempts],
            "evidence": evidence_lines(record),
            "cost_usd": record.usage.cost_usd,
            "diff": shorten(diff, _DIFF_CHARACTERS),
            "warnings": [one_line(each.message, 300) for each in record.warnings[: 2 * _LISTED]],
            "concerns": [_in_short(each) for each in record.concerns[: 2 * _LISTED]],
            "more_concerns": len(record.concerns[2 * _LISTED :]),
            "root_cause": escalation and shorten(escalation.root_cause, 1_200),
            "options": escalation and [each.option for each in escalation.next_options],
            "next": next_command(record),
        }
        return _filled(reply)


def _job_of(values: dict[str, Any]) -> Job:
    given = {name: value for name, value in values.items() if value is not None}
    return parse_job(given, Path.cwd(), "arguments")


def _heading(record: JobRecord) -> JobSummary:
    reason = record.escalation and record.escalation.reason
    links = {"parent": record.parent, "resolved_by": record.resolved_by}
    return {"id": record.id, "status": record.status, "reason": reason, **links}


def _in_short(concern: Concern) -> JobSummary:
    fields = concern.model_dump(mode="json", include={"code", "severity", "path", "line"})
    return {**fields, "message": concern.describe()}


def _filled(reply: JobSummary) -> JobSummary:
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
    starting = ("run_job", "repair_build", "audit_change", "repair_template", "commit")
    for name in (*starting, "get_job", "list_jobs", "resolve_job"):
        server.add_tool(getattr(tools, name))
    log_json_lines()
    with self_sufficient(client):
        server.run()
