"""The filters that templates may use besides Jinja's own: those of every installed domain."""

import inspect
from collections.abc import Callable
from typing import Any

from mendloop_worker.kinds.templates.installed import installed

TEMPLATE_FILTERS: dict[str, Callable[..., Any]] = dict(installed().filters)


def describe_filters() -> str:
    """List the filters in Markdown, for a fixer's prompt."""
    lines = []
    for name, function in installed().filters.items():
        summary = (inspect.getdoc(function) or "No description.").partition("\n\n")[0]
        lines.append(f"- `{name}{_arguments(function)}`: {' '.join(summary.split())}")
    return "\n".join(lines)


def _arguments(function: Callable[..., Any]) -> str:
    """The arguments that a template passes to a filter, in brackets if there are any."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:  # Some functions written in C have no signature.
        return ""
    passed_by_jinja = 2 if hasattr(function, "jinja_pass_arg") else 1
    listed = ", ".join(str(p.replace(annotation=p.empty)) for p in parameters[passed_by_jinja:])
    return f"({listed})" if listed else ""
