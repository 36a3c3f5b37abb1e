"""Finds what a `$ref` names, in the schema's own file or in those saved beside it."""

from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

from mendloop.kinds.templates.documents import MAX_BYTES, read_document
from mendloop.kinds.templates.schema_tree import Part, inner_parts
from mendloop_core.errors import BadInput
from mendloop_core.files import decode, read_bytes
from mendloop_core.parsing import suggestion

FOUND_BY_NAME = "x-mendloop-found-by-name"
"""Lists the files that stand for a remote `$ref` though they have no `$id`."""

_SUFFIXES = (".json", ".yaml", ".yml", ".schema", "")


class Resource(NamedTuple):
    """A file, or a part of one that has its own `$id`. References are relative to it."""

    file: Path
    uri: str
    root: Any


class SchemaFiles:
    def __init__(self, file: Path) -> None:
        self._folder = file.parent
        self._files: dict[Path, Resource] = {}
        self._identified: dict[str, list[Resource]] = {}
        self._anchors: dict[tuple[int, str], Part] = {}
        self._owners: dict[int, Resource] = {}
        self._texts: dict[Path, str] | None = None
        self.found_by_name: dict[Path, str] = {}
        self.first = self._load(file)

    def follow(self, ref: str, part: Part, within: Resource) -> tuple[Any, Resource]:
        """What `part` refers to, and the resource that holds it."""
        within = self._owners.get(id(part), within)
        name, _, fragment = ref.partition("#")
        resource = self._named(name, within) if name else within
        return self.at(resource, fragment), resource

    def at(self, resource: Resource, fragment: str) -> Any:
        """The value at a JSON pointer or an anchor."""
        if anchored := self._anchors.get((id(resource.root), fragment)):
            return anchored
        value = resource.root
        for step in filter(None, unquote(fragment).split("/")):
            key = step.replace("~1", "/").replace("~0", "~")
            if isinstance(value, list) and key.isdecimal() and int(key) < len(value):
                value = value[int(key)]
            elif isinstance(value, dict) and key in value:
                value = value[key]
            else:
                hint = suggestion(key, list(value)) if isinstance(value, dict) else ""
                lacking = f'nothing is at #{fragment}, for there is no "{key}"'
                raise BadInput(f"{resource.file}: {lacking}.{hint}")
        return value

    def _named(self, name: str, within: Resource) -> Resource:
        uri, beside = urljoin(within.uri, name), within.file.parent / unquote(name)
        if own := [each for each in self._identified.get(uri, ()) if each.file == within.file]:
            return own[0]
        if not is_remote(name) and beside.is_file():
            return self._load(beside)
        self._load_those_that_mention(uri)
        if found := self._identified.get(uri):
            if other := next((each for each in found if each.root != found[0].root), None):
                raise BadInput(
                    f"{found[0].file} and {other.file} differ, and both have the $id {uri}. "
                    "Keep one of them beside the schema."
                )
            return found[0]
        if is_remote(uri) and not uri.startswith("file:"):
            if copy := self._saved_copy(uri):
                return copy
            raise BadInput(
                f"{within.file}: the remote $ref {uri} is never fetched. "
                "Save it beside the schema, with that address as its $id."
            )
        raise BadInput(f"{within.file}: the $ref {name} names no file beside it")

    def _saved_copy(self, uri: str) -> Resource | None:
        """A file with no `$id` at the address's path in a checkout, or of its name alone."""
        steps = [step for step in unquote(urlsplit(uri).path).split("/") if step.strip(".")]
        folder = self._folder.resolve()
        in_checkout = [
            above.joinpath(*steps[at + 1 :])
            for at, step in enumerate(steps)
            for above in (folder, *folder.parents)
            if above.name == step
        ]
        if file := next(filter(Path.is_file, in_checkout), None):
            return self._stand_in(file, uri)
        beside = folder.joinpath(*steps[-1:])
        is_other = beside.is_file() and beside.resolve() != self.first.file.resolve()
        return self._stand_in(beside, uri) if is_other else None

    def _stand_in(self, file: Path, uri: str) -> Resource | None:
        resource = self._load(file)
        if resource.uri in self._identified:
            return None
        return resource if self.found_by_name.setdefault(file, uri) == uri else None

    def _load(self, file: Path) -> Resource:
        if (real := file.resolve()) not in self._files:
            document = read_document(file)
            whole = Resource(file, real.as_uri(), document)
            self._index(document, whole)
            self._files[real] = self._owners.get(id(document), whole)
            with suppress(LookupError, TypeError, AttributeError):  # It is no OpenAPI file.
                for part in document["components"]["schemas"].values():
                    self._index(part, self._files[real])
        return self._files[real]

    def _index(self, part: Any, resource: Resource) -> None:
        if not isinstance(part, dict):
            return
        anchor = part.get("$anchor")
        if isinstance(declared := part.get("$id", part.get("id")), str):  # `id` is draft 4's.
            name, fragment = urldefrag(declared)
            anchor = anchor or fragment
            if name and ("$id" in part or part is resource.root):
                resource = Resource(resource.file, urljoin(resource.uri, name), part)
                self._identified.setdefault(resource.uri, []).append(resource)
        if isinstance(anchor, str) and anchor and not anchor.startswith("/"):
            self._anchors[id(resource.root), anchor] = part
        self._owners[id(part)] = resource
        for _, inner in inner_parts(part):
            self._index(inner, resource)

    def _load_those_that_mention(self, uri: str) -> None:
        """The folder holds other files too, so few are parsed, and a faulty one is passed over."""
        if self._texts is None:
            self._texts = {}
            for file in sorted(self._folder.glob("[!.]*")):
                if file.suffix.lower() in _SUFFIXES and file.is_file():
                    with suppress(BadInput):
                        self._texts[file] = decode(read_bytes(file, MAX_BYTES), file)[0]
        last_step = uri.rpartition("/")[2]
        for file, text in self._texts.items():
            if last_step in text:
                with suppress(BadInput):
                    self._load(file)


def is_remote(ref: str) -> bool:
    return bool(urlsplit(ref).scheme) or ref.startswith("//")
