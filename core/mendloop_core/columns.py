"""How a template's names match a table's columns, for both sides of a template job."""

import re


def fold_column_name(name: str) -> str:
    """Drop case, whitespace, hyphens and underscores, so that `ship_to` matches "Ship To"."""
    return re.sub(r"[\s_-]", "", name.casefold())
