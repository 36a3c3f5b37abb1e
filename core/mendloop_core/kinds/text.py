"""What is stored of a job whose kind is a plugin's."""

from pydantic import JsonValue

from mendloop_core.values import Frozen

MAX_TEXT_BYTES = 1 << 20


class TextInputs(Frozen):
    job: dict[str, JsonValue]
    """The fields that the plugin's model adds."""
    name: str
    """For the text as a file."""
    text: str
    manual_fix: str | None = None
