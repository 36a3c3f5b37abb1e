"""Names a row as a person finds it in their file."""

from collections.abc import Collection

from mendloop_core.kinds.template import Rows
from mendloop_core.values import Blobs


def places_of(numbers: Collection[int], rows: Rows, blobs: Blobs) -> dict[int, str]:
    """For each of these rows, counted from 1, its line and first cell: `line 7, "A-1003"`."""
    return {}
