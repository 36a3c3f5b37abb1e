"""What fixers are told, kept as Markdown files so that it reads as prose."""

from importlib.resources import files
from string import Template

from mendloop_core.records import RetryContext
from mendloop_worker.protocols import Step


def prompt(name: str, /, **values: object) -> str:
    """Fill the `$placeholders` of `<name>.md`. Values are inserted as they are."""
    text = files(__name__).joinpath(f"{name}.md").read_text(encoding="utf-8")
    return Template(text).substitute(values)


def shared_sections(context: RetryContext, step: Step) -> str:
    """What every kind's prompt says of earlier attempts and of the user's hint."""
    hint = step.secrets.mask(step.state.options.hint or "")
    sections = {"Earlier attempts": context.prior_patch_summary, "Hint from the user": hint}
    return "".join(f"\n## {title}\n{text}\n" for title, text in sections.items() if text)
