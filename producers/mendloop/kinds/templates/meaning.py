"""Reads what a user says of the rows' meaning: their examples, and their locale."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Any, NoReturn

from mendloop.kinds.templates.documents import bounded
from mendloop_core.errors import BadInput
from mendloop_core.files import decode, read_bytes
from mendloop_core.parsing import unique_keys
from mendloop_core.values import Blobs

MAX_EXAMPLES_BYTES = 1 << 20


def store_examples(path: Path, columns: Collection[str], blobs: Blobs) -> str:
    """Store a file of JSON Lines as one JSON array, and return its digest."""
    lines = decode(read_bytes(path, MAX_EXAMPLES_BYTES), path)[0].split("\n")
    examples = [
        _example(line, f"{path}, line {number}", columns)
        for number, line in enumerate(lines, 1)
        if line.strip()
    ]
    if not examples:
        raise BadInput(f"{path}: holds no examples")
    return blobs.put(json.dumps(examples).encode())


def known_locale(tag: str) -> str:
    """The tag as Babel writes it: de_DE for de-DE."""
    from babel import Locale, UnknownLocaleError

    try:
        return str(Locale.parse(tag.replace("-", "_")))
    except (ValueError, UnknownLocaleError):
        raise BadInput(f'--locale: "{tag}" is no locale. Give one such as en-US or de.') from None


def _example(line: str, place: str, columns: Collection[str]) -> Any:
    try:
        example = json.loads(line, object_pairs_hook=unique_keys, parse_constant=_no_number)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{place}: not JSON: {getattr(error, 'msg', error)}") from None
    is_shaped = isinstance(example, dict) and example.keys() == {"row", "payload"}
    if not is_shaped or not isinstance(example["row"], dict):
        raise BadInput(f'{place}: an example is {{"row": {{...}}, "payload": {{...}}}}')
    if not example["payload"] or not isinstance(example["payload"], dict | list):
        raise BadInput(f"{place}: the payload gives no field")
    if unknown := [name for name in example["row"] if name not in columns]:
        raise BadInput(f'{place}: the rows have no column "{unknown[0]}"')
    return bounded(example, place)


def _no_number(name: str) -> NoReturn:
    raise ValueError(f"{name} is no number")
