"""What fixers are told, kept as Markdown files so that it reads as prose."""

from importlib.resources import files
from string import Template


def prompt(name: str, /, **values: object) -> str:
    """Fill the `$placeholders` of `<name>.md`. Values are inserted as they are."""
    text = files(__name__).joinpath(f"{name}.md").read_text(encoding="utf-8")
    return Template(text).substitute(values)
