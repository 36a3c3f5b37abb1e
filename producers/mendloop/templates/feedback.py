"""Errors in words, for a model and for a person."""

import re
from collections.abc import Sequence

from mendloop.kinds.templates.feedback import template_feedback
from mendloop.templates.models import CorrectionAttempt, ValidationError
from mendloop_core.records import Finding
from mendloop_worker.kinds.templates.engine.values import shown
from mendloop_worker.kinds.templates.wording import fix_hint


def format_errors_for_llm(errors: Sequence[ValidationError]) -> str:
    """A block for each error, with the lines `Field:`, `Expected:`, `Got:` and `Fix:`."""
    blocks = [
        f"Error {number}: {error.message}\n"
        f"Field: {error.path or '(payload)'}\n"
        f"Expected: {error.expected}\n"
        f"Got: {_got(error)}\n"
        f"Fix: {fix_hint(error.schema_rule)}"
        for number, error in enumerate(errors, 1)
    ]
    return "\n\n".join(blocks) or "No validation errors."


def format_user_feedback(attempt: CorrectionAttempt, max_attempts: int = 3) -> str:
    """What failed, and that a correction is under way."""
    findings = [
        Finding(id=error.path, message=error.message, expected=error.expected, actual=_got(error))
        for error in attempt.validation_errors
    ]
    return template_feedback(findings, attempt.attempt_number, max_attempts)


def _got(error: ValidationError) -> str:
    if error.actual is None and error.schema_rule == "required":
        return "nothing (missing)"
    is_local = "phone" in error.path.lower() and len(re.sub(r"\D", "", str(error.actual))) == 7
    return shown(error.actual, 200) + (" (missing area code)" if is_local else "")
