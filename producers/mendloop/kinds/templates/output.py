"""Writes the payloads, and beside them the rows that were skipped."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from mendloop_core.files import write_whole
from mendloop_core.kinds.template import TemplateOutput
from mendloop_core.values import Blobs

_STARTS_A_FORMULA = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")


def write_payloads(
    output: TemplateOutput, columns: Sequence[str], blobs: Blobs, out: Path
) -> dict[Path, int]:
    counts = {out: 0}

    def counting(path: Path, digests: Iterable[str]) -> Iterator[bytes]:
        for chunk in map(blobs.get, digests):
            counts[path] = counts.get(path, 0) + chunk.count(b"\n")
            yield chunk

    # The skipped rows go first: payloads without them would pass for the whole table.
    if output.skipped:
        beside = out.with_suffix(".skipped.csv")
        write_whole(beside, _as_csv(columns, counting(beside, output.skipped)))
    write_whole(out, counting(out, output.payloads))
    return counts


def _as_csv(columns: Sequence[str], chunks: Iterable[bytes]) -> Iterator[bytes]:
    yield b"\xef\xbb\xbf" + _line(["skipped_row", "skipped_reason", *columns])
    for chunk in chunks:
        for row in map(json.loads, chunk.splitlines()):
            yield _line([row["row"], row["reason"], *map(row["cells"].get, columns)])


def _line(cells: Iterable[Any]) -> bytes:
    buffer = io.StringIO()
    csv.writer(buffer, quoting=csv.QUOTE_ALL).writerow(map(_inert, cells))
    return buffer.getvalue().encode(errors="replace")


def _inert(cell: Any) -> str:
    text = cell if isinstance(cell, str) else "" if cell is None else json.dumps(cell)
    is_live = text.lstrip().startswith(_STARTS_A_FORMULA) or text.startswith(("\t", "\r"))
    return f"'{text}" if is_live else text
