"""What the worker and the rendering process send each other, as files in one folder.

The worker writes the schema, the chunks of rows and a request. The rendering process writes the
answer, and after a check also `failed`, `faults-N`, `payloads-N` and `skipped-N`.
"""

from dataclasses import dataclass
from typing import Literal, NotRequired, TypedDict

REQUEST_FILE = "request.json"
ANSWER_FILE = "answer.json"
SCHEMA_FILE = "schema.json"
EXAMPLES_FILE = "examples.json"
"""Only if the job has examples."""
JINJA_FILE = "team_jinja.py"
"""Only if the job has `--jinja`."""
PREVIOUS_SCHEMA_FILE = "previous_schema.json"
"""Only if the job has `--previous-schema`."""
SOURCES_FILE = "sources"
"""The line that goes before those of `faults-N`. Only if rows fail."""
OUTPUT_FILE = "output"
"""Whatever the rendering process printed."""

Operation = Literal["check", "guard", "repair", "borrow"]
Blame = Literal["template", "likely_data", "data"]
"""A fixer may still know what `likely_data` means. No honest template can repair `data`."""
CodedWarning = tuple[str, str]
"""A code and a message."""


def rows_file(number: int) -> str:
    return f"rows-{number}"


def faults_file(number: int) -> str:
    return f"faults-{number}"


def payloads_file(number: int) -> str:
    return f"payloads-{number}"


def skipped_file(number: int) -> str:
    return f"skipped-{number}"


@dataclass(frozen=True)
class Refusal:
    """Why the guards refuse a proposal."""

    code: str
    """Stable, in snake_case."""
    message: str
    """Completes "the proposal ..."."""
    field: str | None = None
    """Such as `Package.*.Weight`. None if it concerns no single field."""


@dataclass(frozen=True)
class Hold:
    """Why only a person can say that a proposal is right."""

    code: str
    message: str
    """Completes "the proposal ..."."""
    field: str | None = None
    before: str | None = None
    """The field's expression in the author's template."""
    after: str | None = None


class SiblingFix(TypedDict):
    """Another job's template, before and after a fixer changed it."""

    job: str
    before: str
    after: str
    columns: list[str]


class RenderRequest(TypedDict):
    operation: Operation
    template: str
    columns: list[str]
    chunks: int
    locale: NotRequired[str | None]
    point_columns: NotRequired[dict[str, bool] | None]
    skip: NotRequired[bool]
    """For a check: write the good payloads even if some rows fail."""
    reference: NotRequired[str]
    """For the guards: the author's template, which a proposal is compared with."""
    reference_renders: NotRequired[bool]
    hint: NotRequired[str]
    fixes: NotRequired[list[SiblingFix]]
    failing_rows: NotRequired[list[int]]
    """For a repair: some rows of each problem that the latest check found."""


class ProblemMessage(TypedDict, total=False):
    """One field that breaks one rule. The worker reads it as a `Problem`."""

    field: str
    rule: str
    message: str
    expected: str
    rows: int
    first_rows: list[int]
    examples: list[tuple[int, str]]
    cells: list[tuple[str, str]]
    blame: Blame
    cause: str | None


class AnswerMessage(TypedDict, total=False):
    """The worker reads it as a `RenderResult`."""

    fatal: ProblemMessage
    groups: list[ProblemMessage]
    warnings: list[CodedWarning]
    refusal: Refusal
    holds: list[Hold]
    template: str
    changes: list[str]
    plugin_failures: list[str]
    known: dict[Operation, "AnswerMessage"]
    """What these operations would answer for the repaired template, or else the request's."""
