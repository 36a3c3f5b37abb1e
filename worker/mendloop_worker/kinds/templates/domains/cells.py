"""How the built-in filters read their input."""

import math

from jinja2 import Undefined


def is_empty_cell(value: object) -> bool:
    if isinstance(value, str):
        return not value.strip()
    if isinstance(value, float):
        return math.isnan(value)
    return value is None or isinstance(value, Undefined)


def cell_text(value: object) -> str:
    """Read text or a number as trimmed text, without the ".0" that spreadsheets add to 2134."""
    if isinstance(value, str):
        text = value.strip()
    elif isinstance(value, int | float) and not isinstance(value, bool):
        text = str(value)
    else:
        return ""
    return text[:-2] if text.endswith(".0") and text[:-2].isdigit() else text
