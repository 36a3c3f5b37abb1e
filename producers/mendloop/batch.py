"""Reads a batch: JSON Lines, one job a line."""

import json
import sys
from pathlib import Path

from mendloop.jobs import parse_job
from mendloop_core.errors import BadInput
from mendloop_core.files import decode, read_bytes
from mendloop_core.parsing import unique_keys
from mendloop_core.values import Job


def read_batch(path: Path) -> list[Job]:
    """`-` is standard input. Paths in a line are relative to the file."""
    data = sys.stdin.buffer.read() if str(path) == "-" else read_bytes(path)
    text, _ = decode(data, path)
    jobs = []
    for number, line in enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1):
        place = f"{path}, line {number}"
        if not line.strip():
            continue
        try:
            values = json.loads(line, object_pairs_hook=unique_keys)
        except json.JSONDecodeError as error:
            why = f"{error.msg} at column {error.colno}"
            raise BadInput(f"{place}: not a JSON object on one line: {why}") from None
        except (ValueError, RecursionError) as error:
            raise BadInput(f"{place}: {error}") from None
        if not isinstance(values, dict):
            raise BadInput(f"{place}: a job is a JSON object, and there is one on each line")
        jobs.append(parse_job(values, path.absolute().parent, place))
    if not jobs:
        raise BadInput(f"{path}: holds no job")
    return jobs
