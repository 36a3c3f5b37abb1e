"""Makes one self-contained JSON Schema of what the user points at. Nothing is ever fetched."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import jsonschema_rs

from mendloop.kinds.templates.documents import bounded, read_document
from mendloop_core.errors import BadInput
from mendloop_core.kinds.template import BUILT_IN_SCHEMA
from mendloop_core.parsing import suggestion

_NAMED = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_NESTED = (
    *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"),
    *("additionalProperties", "unevaluatedProperties", "propertyNames"),
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else"),
)
_DRAFT_7 = "http://json-schema.org/draft-07/schema#"


def load_schema(address: str) -> Any:
    """Load and validate a schema, given as `FILE`, `FILE#POINTER` or the built-in one's name."""
    if address == BUILT_IN_SCHEMA:
        return read_document(Path(__file__).with_name("ups.yaml"))
    name, _, pointer = address.partition("#")
    if re.search(r"(^|/)https?:/", name):
        raise BadInput("--schema takes a file: a schema is never fetched")
    file = Path(name)
    schema = read_document(file)
    if pointer.strip("/") or any(_is_file_beside(file, ref) for ref in _references(schema)):
        schema = _Bundle(file, pointer).schema
    return _checked(schema, address)


def inline_schema(schema: Any) -> Any:
    if schema == BUILT_IN_SCHEMA:
        return load_schema(BUILT_IN_SCHEMA)
    return _checked(bounded(schema, "schema"), "schema")


def subschemas(schema: Any, name: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield every part of a schema, with the name of the nearest property."""
    if isinstance(schema, list):
        for each in schema:
            yield from subschemas(each, name)
    elif isinstance(schema, dict):
        yield name, schema
        for keyword, value in schema.items():
            if keyword in _NAMED and isinstance(value, dict):
                for key, part in value.items():
                    yield from subschemas(part, key)
            elif keyword in _NESTED:
                yield from subschemas(value, name)


class _Bundle:
    """The schema at a pointer, with all that it refers to under `$defs`."""

    def __init__(self, file: Path, pointer: str) -> None:
        self._names: dict[tuple[Path, str], str] = {}
        self._documents: dict[Path, Any] = {}
        self.schema = self._copy_of(file, pointer)
        definitions: dict[str, Any] = {}
        while waiting := [at for at, name in self._names.items() if name not in definitions]:
            definitions |= {self._names[at]: self._copy_of(*at) for at in waiting}
        if isinstance(self.schema, dict):
            draft = self._documents[file].get("$schema")
            self.schema |= {"$defs": definitions} | ({"$schema": draft} if draft else {})

    def _copy_of(self, file: Path, pointer: str) -> Any:
        if file not in self._documents:
            self._documents[file] = read_document(file)
        return _mapped(
            _at(self._documents[file], pointer, file), lambda part: self._own(part, file)
        )

    def _own(self, part: dict[str, Any], file: Path) -> dict[str, Any]:
        for keyword in ("$defs", "definitions", "$id", "$schema"):
            part.pop(keyword, None)
        if isinstance(ref := part.get("$ref"), str):
            _refuse_remote(ref, str(file))
            name, _, pointer = ref.partition("#")
            target = ((file.parent / unquote(name)).resolve() if name else file, pointer)
            label = re.sub(r"\W", "_", pointer.rpartition("/")[2] or target[0].stem)
            taken = label in self._names.values()
            self._names.setdefault(target, f"{label}_{len(self._names)}" if taken else label)
            part["$ref"] = f"#/$defs/{self._names[target]}"
        return _from_openapi(part)


def _mapped(schema: Any, change: Callable[[dict[str, Any]], dict[str, Any]]) -> Any:
    """Return a copy of the schema with `change` applied to every part."""
    if isinstance(schema, list):
        return [_mapped(each, change) for each in schema]
    if not isinstance(schema, dict):
        return schema
    part = change(dict(schema))
    for keyword, value in part.items():
        if keyword in _NAMED and isinstance(value, dict):
            part[keyword] = {key: _mapped(each, change) for key, each in value.items()}
        elif keyword in _NESTED:
            part[keyword] = _mapped(value, change)
    return part


def _from_openapi(part: dict[str, Any]) -> dict[str, Any]:
    """Convert OpenAPI 3.0's `nullable` and boolean exclusive bounds to JSON Schema."""
    if part.get("nullable") is True and isinstance(part.get("type"), str):
        part["type"] = [part["type"], "null"]
    for strict, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(part.get(strict), bool) and part.pop(strict) and bound in part:
            part[strict] = part.pop(bound)
    return part


def _at(document: Any, pointer: str, file: Path) -> Any:
    value = document
    for step in filter(None, unquote(pointer).split("/")):
        key = step.replace("~1", "/").replace("~0", "~")
        if isinstance(value, list) and key.isdecimal() and int(key) < len(value):
            value = value[int(key)]
        elif isinstance(value, dict) and key in value:
            value = value[key]
        else:
            hint = suggestion(key, list(value)) if isinstance(value, dict) else ""
            raise BadInput(f'{file}: nothing is at #{pointer}, for there is no "{key}".{hint}')
    return value


def _references(schema: Any) -> list[str]:
    return [ref for _, part in subschemas(schema) if isinstance(ref := part.get("$ref"), str)]


def _is_file_beside(file: Path, ref: str) -> bool:
    name = unquote(ref.partition("#")[0])
    return bool(name) and not urlsplit(ref).scheme and (file.parent / name).is_file()


def _refuse_remote(ref: str, place: str) -> None:
    if urlsplit(ref).scheme or ref.startswith("//"):
        raise BadInput(
            f"{place}: the remote $ref {ref} is never fetched. Save it beside the schema."
        )


def _checked(schema: Any, place: str) -> Any:
    """Return the schema in a form that the validators take, or raise `BadInput`."""
    if not isinstance(schema, dict | bool):
        raise BadInput(f"{place}: not a JSON Schema, which is an object")
    if isinstance(schema, dict) and "$schema" not in schema:
        schema = _mapped(schema, _from_openapi)
        if any(isinstance(part.get("items"), list) for _, part in subschemas(schema)):
            schema["$schema"] = _DRAFT_7  # Later drafts call this `prefixItems`.
    try:
        jsonschema_rs.validator_for(schema, offline=True)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        for ref in _references(schema):
            _refuse_remote(ref, place)
        where = "/".join(map(str, getattr(error, "instance_path", ())))
        at, said = f" at {where}" if where else "", str(error).splitlines()[0]
        raise BadInput(f"{place}: not a valid JSON Schema{at}: {said}") from None
    return schema
