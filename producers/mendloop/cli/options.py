"""The options that several commands take."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

JobId = Annotated[str, Argument(metavar="ID", help="A job's ID, or a unique prefix of it.")]
AsJson = Annotated[bool, Option("--json", help="Print each record as one line of JSON.")]
Out = Annotated[Path | None, Option(metavar="FILE", help="Write the payloads, one a line.")]
Artifacts = Annotated[Path | None, Option(metavar="DIR", help="Write the artifacts here.")]
ExitZero = Annotated[bool, Option("--exit-zero", help="Exit 0 where the code would be 4.")]


def _seconds(what: str) -> Any:
    return Option(metavar="SECONDS", help=what)


@dataclass(frozen=True)
class Starting:
    """What every command that starts jobs takes."""

    as_json: AsJson = False
    detach: Annotated[bool, Option("--detach", help="Queue the job and return.")] = False
    exit_zero: ExitZero = False
    agent: Annotated[
        str | None,
        Option(
            metavar="CMD", help="A fixer in the model's place: claude, codex, aider, or a command."
        ),
    ] = None
    hint: Annotated[str | None, Option(metavar="TEXT", help="Tell the fixer something.")] = None
    accept: Annotated[
        list[str] | None, Option(metavar="CODE", help="Approve such a concern in advance.")
    ] = None
    artifacts: Artifacts = None
    key: Annotated[str | None, Option(help="The same key gives the same job.")] = None
    queue: Annotated[str | None, Option(metavar="NAME", help="The workers' queue.")] = None
    fresh: Annotated[bool, Option("--fresh", help="Ignore what earlier jobs taught.")] = False
    digest: Annotated[
        bool, Option("--digest", help="One notification for all these jobs, when the last ends.")
    ] = False
    max_attempts: Annotated[int | None, Option(metavar="N", help="1 to 5 (default 3).")] = None
    max_tokens: Annotated[int | None, Option(metavar="N", help="In all (default 1000000).")] = None
    max_cost: Annotated[
        float | None, Option(metavar="DOLLARS", help="For the model in all, at list prices.")
    ] = None
    check_timeout: Annotated[float | None, _seconds("For one check (default 1800).")] = None
    fixer_timeout: Annotated[float | None, _seconds("For one proposal (default 900).")] = None
    job_timeout: Annotated[float | None, _seconds("For the whole job (default 14400).")] = None

    @property
    def for_job(self) -> dict[str, Any]:
        """The options that belong to the job, where they were given."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        for name in ("as_json", "detach", "exit_zero"):
            del values[name]
        return given(**values)


def given(**values: Any) -> dict[str, Any]:
    return {
        name: value for name, value in values.items() if value is not None and value is not False
    }


def starts_jobs(command: Callable[..., int]) -> Callable[..., int]:
    """Show Typer the fields of `Starting` in place of the command's first parameter."""
    shared = inspect.signature(Starting).parameters
    own = list(inspect.signature(command).parameters.values())[1:]

    @wraps(command)
    def run(**values: Any) -> int:
        return command(Starting(**{name: values.pop(name) for name in shared}), **values)

    parameters = [*own, *shared.values()]
    vars(run)["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
