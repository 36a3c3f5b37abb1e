"""A fixer: removes the comma that JSON does not allow before a closing bracket."""

import re
from pathlib import Path

from mendloop import RetryContext
from mendloop.plugins import Fixer

# Strings are matched too, so that a comma within one is passed over.
_STRING_OR_COMMA = re.compile(rb'("(?:[^"\\]|\\.)*")|,(?=\s*[\]}])')


class TrailingCommas(Fixer):
    kinds = ("json",)

    def fix(self, path: Path, context: RetryContext) -> str | None:
        before = path.read_bytes()
        after = _STRING_OR_COMMA.sub(rb"\1", before)
        if after == before:
            return None
        path.write_bytes(after)
        return "Removed trailing commas"
