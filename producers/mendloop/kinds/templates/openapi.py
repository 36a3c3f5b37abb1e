"""Rewrites what OpenAPI means by its own keywords as plain JSON Schema."""

from collections.abc import Iterator
from typing import Any

from mendloop.kinds.templates.schema_tree import Part, subschemas

NULL_ADDED = "x-mendloop-null-added"
"""Marks an `enum` that did not list null, though it is nullable."""
IGNORED = "x-mendloop-ignored"
"""Lists the keywords that stood beside a `$ref`, where they have no effect."""

_COMBINATIONS = ("$ref", "allOf", "anyOf", "oneOf")
# The standard ignores these too, but generators write them there, and servers act on them.
_KEPT_BESIDE_REF = ("$ref", "nullable", "x-nullable", "readOnly", "description", "title")


def version_of(document: Any) -> str:
    """The version of OpenAPI that a file follows. Empty for a plain JSON Schema."""
    if not isinstance(document, dict):
        return ""
    return str(document.get("openapi") or document.get("swagger") or "")


def ignores_ref_siblings(version: str) -> bool:
    return version.startswith(("2", "3.0"))


def without_ref_siblings(part: Part) -> Part:
    if "$ref" not in part:
        return part
    ignored = [keyword for keyword in part if keyword not in _KEPT_BESIDE_REF]
    kept = {keyword: part[keyword] for keyword in _KEPT_BESIDE_REF if keyword in part}
    return kept | {IGNORED: ignored} if ignored else kept


def with_null(part: Part) -> Part:
    """Let a `nullable` part take null, however it gives its type."""
    if part.get("nullable", part.get("x-nullable")) is not True:
        return part
    part = {key: value for key, value in part.items() if key not in ("nullable", "x-nullable")}
    if isinstance(part.get("type"), str) and part["type"] != "null":
        part["type"] = [part["type"], "null"]
    if isinstance(part.get("enum"), list) and None not in part["enum"]:
        part |= {"enum": [*part["enum"], None], NULL_ADDED: True}
    if combined := {keyword: part.pop(keyword) for keyword in _COMBINATIONS if keyword in part}:
        if "discriminator" in part:
            combined["discriminator"] = part.pop("discriminator")
        part["anyOf"] = [combined, {"type": "null"}]
    return part


def with_numeric_bounds(part: Part) -> Part:
    """Convert exclusive bounds that are booleans."""
    part = dict(part)
    for strict, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(part.get(strict), bool) and part.pop(strict) and bound in part:
            part[strict] = part.pop(bound)
    return part


def with_tagged_branches(part: Part) -> Part:
    """Make the `discriminator` decide between branches, which often overlap without it."""
    discriminator = part.get("discriminator")
    keyword = "oneOf" if "oneOf" in part else "anyOf"
    if not isinstance(discriminator, dict) or not isinstance(branches := part.get(keyword), list):
        return part
    key, mapping = discriminator.get("propertyName"), discriminator.get("mapping") or {}
    refs = [each.get("$ref") if isinstance(each, dict) else None for each in branches]
    if not (isinstance(key, str) and isinstance(mapping, dict) and all(refs)):
        return part
    names = [str(ref).rpartition("/")[2] for ref in refs]
    listed = [
        [tag for tag, target in mapping.items() if target in (ref, name)]
        for ref, name in zip(refs, names, strict=True)
    ]
    every = dict.fromkeys(
        tag for tags, name in zip(listed, names, strict=True) for tag in tags or [name]
    )
    tagged = []
    for branch, tags, name in zip(branches, listed, names, strict=True):
        # Where no mapping gives a branch's tag, its name is only the usual one.
        others = [tag for tag in every if tag != name]
        # A tag is always text, but a branch may ask for the boolean or the number that it spells.
        is_text = all(not tag.isdecimal() and tag not in ("true", "false") for tag in tags)
        rule = {"enum": tags} if tags else {"not": {"enum": others}} if others else {}
        tagged.append({"allOf": [branch], "properties": {key: rule if is_text else {}}})
    return part | {keyword: tagged}


def stop_requiring_read_only(schema: Part) -> None:
    """A payload is a request, and OpenAPI requires a `readOnly` property only of a response.

    The schema is a bundle: each `$ref` names one of its `$defs`.
    """

    def together(part: Any, seen: tuple[str, ...] = ()) -> Iterator[Part]:
        if not isinstance(part, dict):
            return
        yield part
        if isinstance(ref := part.get("$ref"), str) and ref not in seen:
            yield from together(schema["$defs"][ref.rpartition("/")[2]], (*seen, ref))
        for inner in _listed(part, "allOf"):
            yield from together(inner, seen)

    for _, part in subschemas(schema):
        read_only = [
            key
            for each in together(part)
            if isinstance(each.get("properties"), dict)
            for key, child in each["properties"].items()
            if any(inner.get("readOnly") is True for inner in together(child))
        ]
        # A part behind a `$ref` is left alone, since others share it.
        inline = (each for keyword in _COMBINATIONS for each in _listed(part, keyword))
        for each in (part, *inline) if read_only else ():
            if required := _listed(each, "required"):
                each["required"] = [key for key in required if key not in read_only]


def _listed(part: Any, keyword: str) -> list[Any]:
    value = part.get(keyword) if isinstance(part, dict) else None
    return value if isinstance(value, list) else []
