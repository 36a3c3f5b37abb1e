"""Writes a chunk's output a row at a time, since payloads can be far larger than their rows."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import orjson

from mendloop_worker.kinds.templates.messages import payloads_file, skipped_file

_BUFFER_BYTES = 1 << 18


@contextmanager
def output_files(folder: Path, chunk: int) -> Iterator[tuple[BinaryIO, BinaryIO]]:
    """The files for a chunk's payloads and for its skipped rows, both emptied."""
    with (
        (folder / payloads_file(chunk)).open("wb", _BUFFER_BYTES) as payloads,
        (folder / skipped_file(chunk)).open("wb", _BUFFER_BYTES) as skipped,
    ):
        yield payloads, skipped


def json_line(value: Any) -> bytes:
    try:
        return orjson.dumps(value, option=orjson.OPT_APPEND_NEWLINE)
    except orjson.JSONEncodeError:  # An integer of over 64 bits, or very deep nesting.
        return json.dumps(value, separators=(",", ":")).encode() + b"\n"
