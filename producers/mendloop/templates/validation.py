"""Checks one payload."""

import json
from typing import Any

from mendloop.kinds.templates.schemas import inline_schema
from mendloop.kinds.templates.weaknesses import weaknesses
from mendloop.templates.models import ValidationError, ValidationResult
from mendloop_core.kinds.template import BUILT_IN_SCHEMA
from mendloop_worker.kinds.templates.engine.check.violations import violations


def validate_template_output(
    output: Any, target_schema: dict[str, Any] | None = None
) -> ValidationResult:
    """Check a payload, or its JSON text, against a schema: by default a UPS shipment."""
    schema = inline_schema(BUILT_IN_SCHEMA if target_schema is None else target_schema)
    try:
        payload = json.loads(output) if isinstance(output, str | bytes) else output
    except ValueError as error:
        errors = [ValidationError("", f"is not JSON: {error}", "valid JSON", output, "json")]
    else:
        errors = [
            ValidationError(each.path, each.message, each.expected, each.actual, each.rule)
            for each in violations(payload, schema)
        ]
    return ValidationResult(not errors, errors, [each.message for each in weaknesses(schema)])
