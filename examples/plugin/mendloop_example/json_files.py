"""A kind of job: a JSON file that must parse."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from mendloop.plugins import Concern, Finding, Job, Severity, TextKind

_WORD = r"[\w.+-]+"


class JsonJob(Job):
    kind: str = "json"
    file: Path


class JsonFiles(TextKind[JsonJob]):
    job = JsonJob
    instructions = "Make it valid JSON. Keep every key and value."

    def read(self, job: JsonJob) -> str:
        return job.file.read_bytes().decode()

    def write(self, job: JsonJob, text: str) -> None:
        job.file.write_bytes(text.encode())

    def check(self, job: JsonJob, text: str) -> Iterator[Finding]:
        try:
            json.loads(text)
        except json.JSONDecodeError as error:
            yield Finding(id=f"line {error.lineno}", message=error.msg)

    def guard(self, job: JsonJob, before: str, after: str) -> Iterator[Concern]:
        """Syntax is mended with punctuation alone, so any other change is a person's to judge."""
        if re.findall(_WORD, before) != re.findall(_WORD, after):
            yield Concern(
                code="content_changed",
                severity=Severity.REVIEW,
                message="changes more than punctuation",
                before=before,
                after=after,
            )
