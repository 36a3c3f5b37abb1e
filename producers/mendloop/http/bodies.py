"""What a request may say. Jobs run commands, so never a command, an agent, a path or a URL."""

import json
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from mendloop.client import Client
from mendloop.kinds import display_for
from mendloop_core.errors import BadInput
from mendloop_core.records import JobRecord, Option
from mendloop_core.text import clip, one_line
from mendloop_core.values import Code

_STEM_BYTES, _SUFFIX_BYTES = 120, 20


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


@dataclass(frozen=True)
class Upload:
    """A file from a form, under the name that the browser gave."""

    name: str
    data: bytes


def resolved(
    client: Client, job_id: str, answer: Resolution, upload: Upload | None = None
) -> JobRecord:
    """`upload` stands in place of the template or the rows."""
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
    name, data = _file_of(answer, upload)
    with tempfile.TemporaryDirectory(prefix="mendloop-") as folder:
        Path(folder, name).write_bytes(data)
        try:
            return client.resolve(job_id, answer.option, Path(folder, name), **options)
        except BadInput as error:
            raise BadInput(str(error).replace(f"{folder}/", "")) from None


def _file_of(answer: Resolution, upload: Upload | None) -> tuple[str, bytes]:
    is_fix = answer.option is Option.MANUAL_FIX
    name, given = ("template", answer.template) if is_fix else ("rows", answer.rows)
    if upload:
        name = _safe_name(upload.name) or name
        if not upload.data:
            raise BadInput(f"{name} is empty")
        return name, upload.data
    if given in (None, ""):
        raise BadInput(f'{answer.option} needs "{name}"')
    return name, (given if isinstance(given, str) else json.dumps(given)).encode(errors="replace")


def _safe_name(given: str) -> str:
    """The last part of a path of any system, on one line and short enough for a file's name."""
    name = PurePosixPath(one_line(re.split(r"[/\\]", given)[-1], len(given) + 1).strip(". "))
    return clip(name.stem, _STEM_BYTES) + clip(name.suffix, _SUFFIX_BYTES)
