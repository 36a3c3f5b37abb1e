"""Sends requests to the rendering process, and validates its answers."""

import atexit
import json
import os
import sys
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from mendloop_core.caching import cached_property
from mendloop_core.errors import MendloopError, ProcessKilled
from mendloop_core.kinds.template import TemplateInputs
from mendloop_core.process import Resident, was_killed
from mendloop_core.records import Finding
from mendloop_core.secrets import Secrets
from mendloop_core.text import counted, one_line
from mendloop_core.values import Frozen, Notice
from mendloop_worker.kinds.templates.messages import (
    ANSWER_FILE,
    EXAMPLES_FILE,
    JINJA_FILE,
    OUTPUT_FILE,
    PREVIOUS_SCHEMA_FILE,
    REQUEST_FILE,
    SCHEMA_FILE,
    Blame,
    Hold,
    Operation,
    Refusal,
    rows_file,
)
from mendloop_worker.protocols import Step


class Problem(Frozen):
    """One field that breaks one rule, in some rows."""

    field: str = "(template)"
    rule: str
    message: str
    expected: str
    rows: int = 0
    first_rows: tuple[int, ...] = ()
    examples: tuple[tuple[int, str], ...] = ()
    cells: tuple[tuple[str, str], ...] = ()
    """The columns behind the first example, with their values."""
    blame: Blame = "template"
    cause: str | None = None

    def finding(self) -> Finding:
        got = self.examples[0][1] if self.examples else "no payload"
        where = f" in {counted(self.rows, 'row')}" if self.rows else ""
        return Finding(
            id=self.field,
            message=one_line(self.message, 300) + where,
            rule=self.rule,
            expected=self.expected,
            actual=f"{got} ({self.cause})" if self.cause else got,
        )


class RenderResult(Frozen):
    fatal: Problem | None = None
    """Why the template could not be tried at all."""
    groups: tuple[Problem, ...] = ()
    warnings: tuple[tuple[str, str], ...] = ()
    refusal: Refusal | None = None
    holds: tuple[Hold, ...] = ()
    template: str | None = None
    changes: tuple[str, ...] = ()
    plugin_failures: tuple[str, ...] = ()
    seconds: float = 0
    """How long the request took that found this."""

    @property
    def notices(self) -> tuple[Notice, ...]:
        return tuple(Notice(code=code, message=message) for code, message in self.warnings)


_idle: deque[Resident] = deque()


def start_ahead() -> None:
    """Let a forkserver load its libraries on another core, before it is asked for."""
    with suppress(MendloopError, OSError), _idle_process():  # The job's own try will say why.
        pass


@contextmanager
def _idle_process() -> Iterator[Resident]:
    """Borrow or start a forkserver. Starting one costs more than checking a small table."""
    process = None
    with suppress(IndexError):
        process = _idle.pop()
    if not (process and process.alive):
        # It needs no secret, and should find modules where this process does.
        path = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path if entry)
        command = [sys.executable, "-P", "-W", "ignore", "-m", f"{__package__}.engine.forkserver"]
        process = Resident(command, {"PYTHONPATH": path, "PYTHONHASHSEED": "0"})
    yield process
    _idle.append(process)


@atexit.register
def _end_idle_processes() -> None:
    while _idle:
        _idle.pop().close()


class RenderingProcess:
    def __init__(self, step: Step, inputs: TemplateInputs) -> None:
        self._step, self._inputs = step, inputs
        self._known: dict[tuple[str, ...], RenderResult] = {}
        """What the latest request found besides its own answer. The next overwrites its files."""

    @cached_property
    def folder(self) -> Path:
        """The folder that both processes use, with the schema and the rows written to it."""
        folder, blobs = self._step.scratch / "rendering", self._step.blobs
        folder.mkdir()
        files = {
            SCHEMA_FILE: self._inputs.schema_blob,
            PREVIOUS_SCHEMA_FILE: self._inputs.previous_schema_blob,
            EXAMPLES_FILE: self._inputs.examples,
            JINJA_FILE: self._inputs.jinja,
            **{rows_file(number): chunk for number, chunk in enumerate(self._inputs.rows.chunks)},
        }
        for name, digest in files.items():
            if digest:
                (folder / name).write_bytes(blobs.get(digest))
        return folder

    def ask(self, operation: Operation, template: str, **more: Any) -> RenderResult:
        """Run one operation. `more` holds the optional keys of a `RenderRequest`."""
        if known := self._known.pop(_key(operation, template, more), None):
            return known
        self._known.clear()
        start = time.monotonic()
        rows, limit = self._inputs.rows, self._step.state.options.check_timeout
        request = {"columns": rows.columns, "chunks": len(rows.chunks), "template": template}
        more["point_columns"] = rows.point_columns
        (self.folder / REQUEST_FILE).write_text(
            json.dumps({"operation": operation, "locale": self._inputs.locale, **request, **more})
        )
        with _idle_process() as process:
            reply = process.ask(os.fsencode(self.folder).hex().encode(), limit, self._step.watch)
        if reply and not reply.strip().lstrip(b"-").isdigit():
            raise MendloopError(f"the rendering process did not start: {reply.decode()}")
        code = int(reply) if reply else None
        if code == 0:
            return self._read_answer(template, more, time.monotonic() - start)
        if code is not None and was_killed(code):
            raise ProcessKilled(f"the rendering process was killed by signal {-code}")
        if code is not None and code > 0:
            output = (self.folder / OUTPUT_FILE).read_text(errors="replace")
            raise MendloopError(f"the rendering process failed: {output.strip()[-300:]}")
        why = (
            f"ran past {limit:g} s (--check-timeout)"
            if code is None
            else "ran out of time or memory"
        )
        return RenderResult(
            fatal=Problem(rule="limit", message=why, expected="a template that ends")
        )

    def _read_answer(self, asked: str, more: dict[str, Any], seconds: float) -> RenderResult:
        """Read the answer with its secrets masked, and warn of each plugin that failed."""
        message = json.loads((self.folder / ANSWER_FILE).read_bytes())
        template = message.pop("template", None)  # Masking would corrupt it.
        secrets = self._step.secrets
        for operation, known in message.pop("known", {}).items():
            key = _key(operation, asked if template is None else template, more)
            self._known[key] = RenderResult(**_masked(known, secrets), seconds=seconds)
        answer = RenderResult(**_masked(message, secrets), template=template, seconds=seconds)
        for failure in answer.plugin_failures:
            self._step.warn(Notice(code="plugin_failed", message=one_line(failure, 500)))
        return answer


def _key(operation: str, template: str, more: dict[str, Any]) -> tuple[str, ...]:
    """All that a known answer depends on. A check is known only if it has no row to skip."""
    for_guards = ("reference", "reference_renders", "hint") if operation == "guard" else ()
    return (operation, template, *(str(more.get(name)) for name in for_guards))


def _masked(value: Any, secrets: Secrets) -> Any:
    if isinstance(value, dict):
        return {key: _masked(item, secrets) for key, item in value.items()}
    if isinstance(value, list):
        return [_masked(item, secrets) for item in value]
    return secrets.mask(value) if isinstance(value, str) else value
