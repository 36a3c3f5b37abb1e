"""What a request may say. Jobs run commands, so never a command, an agent, a path or a URL."""

import json
import tempfile
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from mendloop.client import Client
from mendloop.kinds import display_for
from mendloop_core.errors import BadInput
from mendloop_core.records import JobRecord, Option
from mendloop_core.values import Code


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class NamedJobBody(_Strict):
    """A job of the server's config file."""

    name: str


class TemplateJobBody(_Strict):
    """A template job that carries its template's text, its schema and its rows."""

    kind: Literal["template"] = "template"
    template: str = Field(pattern=r"[{\[]")
    schema_: dict[str, JsonValue] | Literal["ups"] = Field(alias="schema")
    rows: list[dict[str, JsonValue]]
    hint: str | None = None
    accept: list[Code] = []
    fresh: bool = False
    max_attempts: int = Field(default=3, ge=1, le=5)


class Resolution(_Strict):
    """An answer to an escalation. `manual_fix` takes `template`; `correct_source`, `rows`."""

    option: Option
    hint: str | None = None
    accept: list[Code] | None = None
    template: str | None = None
    rows: list[dict[str, JsonValue]] | None = None


class JobPage(BaseModel):
    jobs: list[JobRecord]
    next: str | None = Field(description="Give it as `before` for the next page.")


def resolved(client: Client, job_id: str, answer: Resolution, upload: bytes = b"") -> JobRecord:
    """`upload` is a file's contents, in place of the template or the rows."""
    options: dict[str, Any] = {"hint": answer.hint} if answer.hint else {}
    if answer.accept is not None:
        options["accept"] = answer.accept
    if not answer.option.takes_file:
        return client.resolve(job_id, answer.option, **options)
    if answer.option not in display_for(client.get(job_id)).uploads:
        raise BadInput(
            f"only the command line takes a file for this job's {answer.option}: "
            "it may be code that a worker would run"
        )
    is_fix = answer.option is Option.MANUAL_FIX
    name, given = ("template", answer.template) if is_fix else ("rows", answer.rows)
    if not upload and not given:
        raise BadInput(f'{answer.option} needs "{name}"')
    text = given if isinstance(given, str) else json.dumps(given)
    with tempfile.TemporaryDirectory(prefix="mendloop-") as folder:
        Path(folder, name).write_bytes(upload or text.encode(errors="replace"))
        try:
            return client.resolve(job_id, answer.option, Path(folder, name), **options)
        except BadInput as error:
            raise BadInput(str(error).replace(f"{folder}/", "")) from None
