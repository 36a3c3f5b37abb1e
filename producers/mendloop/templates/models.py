"""The values that the template functions take and return."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

from pydantic import BaseModel, Field

from mendloop_core.errors import MendloopError


@dataclass
class ColumnInfo:
    """A column of the source table."""

    name: str
    type: str
    nullable: bool = True
    sample_values: list[Any] = field(default_factory=list)


@dataclass
class ValidationError:
    """One way in which a payload breaks its schema."""

    path: str
    message: str
    expected: str
    actual: Any
    schema_rule: str


@dataclass
class ValidationResult:
    valid: bool
    errors: list[ValidationError]
    warnings: list[str]


class CorrectionAttempt(BaseModel):
    attempt_number: int = Field(ge=1)
    original_template: str
    validation_errors: list[ValidationError]
    corrected_template: str | None = None
    changes_made: list[str] = []
    success: bool = False
    timestamp: datetime = Field(default_factory=lambda: datetime.now(UTC))


class CorrectionResult(BaseModel):
    final_template: str | None = None
    attempts: list[CorrectionAttempt] = []
    success: bool = False
    total_attempts: int = 0
    failure_reason: str | None = None
    warnings: list[str] = []
    """Text that was cut, pairs that were looked up: what to read before trusting the template."""


class CorrectionOptions(StrEnum):
    """What a person can do when correction fails."""

    CORRECT_SOURCE = "correct_source"
    MANUAL_FIX = "manual_fix"
    SKIP_PROBLEMATIC = "skip_problematic"
    ABORT = "abort"


class MaxCorrectionsExceeded(MendloopError):
    """The loop escalated. `result.final_template` holds the repairs made so far, if any."""

    def __init__(self, result: CorrectionResult) -> None:
        super().__init__(result)
        self.result = result
        self.options = list(CorrectionOptions)

    def __str__(self) -> str:
        attempts, why = self.result.total_attempts, self.result.failure_reason
        return (
            f"Template correction failed after {attempts} attempt{'s' * (attempts != 1)}"
            f"{f': {why}' if why else '.'}\nOptions: {', '.join(self.options)}"
        )
