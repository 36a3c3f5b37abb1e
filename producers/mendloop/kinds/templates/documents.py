"""Reads a JSON or YAML file as plain JSON values, within limits."""

import json
import re
from functools import lru_cache
from pathlib import Path
from typing import Any

from mendloop_core.errors import BadInput
from mendloop_core.files import decode, read_bytes
from mendloop_core.parsing import unique_keys

MAX_BYTES = 32 << 20
MAX_DEPTH = 100
MAX_VALUES = 2_000_000

# YAML 1.2, as OpenAPI asks. Under 1.1 Norway's code NO is false, and the service code 03 is 3.
# ruamel.yaml would need resolvers too, since it reads 03 as 3 and 1_000 as 1000. It also takes
# about 1.5 times as long on UPS's OpenAPI file, and cannot load it without its C extension.
_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9]*)",
    "float": r"[-+]?([0-9]*\.[0-9]+([eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)",
    "merge": r"<<",
}


def read_document(path: Path) -> Any:
    return _parsed(decode(read_bytes(path, MAX_BYTES), path)[0], path)


@lru_cache(maxsize=4)  # The jobs of a batch often share one large file.
def _parsed(text: str, path: Path) -> Any:
    try:
        if path.suffix.lower() == ".json" or (path.suffix == "" and text.lstrip()[:1] == "{"):
            return bounded(json.loads(text, object_pairs_hook=unique_keys), str(path))
        return bounded(_yaml(text, path), str(path))
    except json.JSONDecodeError as error:
        raise BadInput(
            f"{path}, line {error.lineno}, column {error.colno}: not JSON: {error.msg}"
        ) from None
    except RecursionError:
        raise _too_deep(str(path)) from None
    except ValueError as error:
        raise BadInput(f"{path}: {error}") from None


def bounded(document: Any, place: str) -> Any:
    """Return a copy as plain JSON values, or raise `BadInput` if it is too large or too deep.

    YAML's aliases can make a small file vast, or endless.
    """
    left = MAX_VALUES

    def copy(value: Any, depth: int) -> Any:
        nonlocal left
        left -= 1
        if left < 0:
            raise BadInput(f"{place}: holds more than the limit of {MAX_VALUES:,} values")
        if depth > MAX_DEPTH:
            raise _too_deep(place)
        if isinstance(value, dict):
            return {str(key): copy(item, depth + 1) for key, item in value.items()}
        if isinstance(value, list):
            return [copy(item, depth + 1) for item in value]
        return value if isinstance(value, str | int | float | None) else str(value)

    return copy(document, 0)


def _yaml(text: str, path: Path) -> Any:
    import yaml

    # Only the C loader reads a trailing tab, which real OpenAPI files have.
    base: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    loader: Any = type("Loader", (base,), {"yaml_implicit_resolvers": {}})
    for tag, pattern in _SCALARS.items():
        loader.add_implicit_resolver(f"tag:yaml.org,2002:{tag}", re.compile(f"({pattern})$"), None)
    try:
        depth = 0
        for event in yaml.parse(text, loader):  # Deep nesting would crash the C loader.
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                raise _too_deep(str(path))
        return yaml.load(text, loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise BadInput(f"{path}{line}: {error.problem}") from None
    except yaml.YAMLError as error:
        raise BadInput(f"{path}: {error}") from None


def _too_deep(place: str) -> BadInput:
    return BadInput(f"{place}: nested deeper than the limit of {MAX_DEPTH}")
