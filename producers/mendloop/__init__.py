"""Corrects failing builds, templates and commits: a proved fix, or one short escalation."""

# Names load on first use, so that a commit or `--help` does not wait for what it does not need.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from mendloop.async_client import AsyncClient as AsyncClient
    from mendloop.client import Client as Client
    from mendloop.templates.correction import attempt_correction as attempt_correction
    from mendloop.templates.correction import self_correction_loop as self_correction_loop
    from mendloop.templates.feedback import format_errors_for_llm as format_errors_for_llm
    from mendloop.templates.feedback import format_user_feedback as format_user_feedback
    from mendloop.templates.models import ColumnInfo as ColumnInfo
    from mendloop.templates.models import CorrectionAttempt as CorrectionAttempt
    from mendloop.templates.models import CorrectionOptions as CorrectionOptions
    from mendloop.templates.models import CorrectionResult as CorrectionResult
    from mendloop.templates.models import MaxCorrectionsExceeded as MaxCorrectionsExceeded
    from mendloop.templates.models import ValidationError as ValidationError
    from mendloop.templates.validation import validate_template_output as validate_template_output
    from mendloop_core.errors import BadInput as BadInput
    from mendloop_core.errors import MendloopError as MendloopError
    from mendloop_core.kinds.build import BuildJob as BuildJob
    from mendloop_core.kinds.commit import CommitJob as CommitJob
    from mendloop_core.kinds.template import TemplateJob as TemplateJob
    from mendloop_core.records import JobRecord as JobRecord
    from mendloop_core.records import RetryContext as RetryContext
    from mendloop_core.records import RetryOutcome as RetryOutcome
    from mendloop_worker.kinds.templates.filters import TEMPLATE_FILTERS as TEMPLATE_FILTERS
    from mendloop_worker.kinds.templates.reply import (
        extract_template_from_response as extract_template_from_response,
    )

_EXPORTS = {
    "mendloop.async_client": "AsyncClient",
    "mendloop.client": "Client",
    "mendloop.templates.correction": "attempt_correction self_correction_loop",
    "mendloop.templates.feedback": "format_errors_for_llm format_user_feedback",
    "mendloop.templates.models": (
        "ColumnInfo CorrectionAttempt CorrectionOptions CorrectionResult MaxCorrectionsExceeded "
        "ValidationError"
    ),
    "mendloop.templates.validation": "validate_template_output",
    "mendloop_core.errors": "BadInput MendloopError",
    "mendloop_core.kinds.build": "BuildJob",
    "mendloop_core.kinds.commit": "CommitJob",
    "mendloop_core.kinds.template": "TemplateJob",
    "mendloop_core.records": "JobRecord RetryContext RetryOutcome",
    "mendloop_worker.kinds.templates.filters": "TEMPLATE_FILTERS",
    "mendloop_worker.kinds.templates.reply": "extract_template_from_response",
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names.split()}

if not TYPE_CHECKING:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        from importlib import import_module

        if name not in _HOMES:
            raise AttributeError(f"module 'mendloop' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)

    def __dir__() -> list[str]:
        return __all__
