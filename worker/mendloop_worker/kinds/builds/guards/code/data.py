"""Finds data and schemas that are changed to suit the code, outside the tests' own folders."""

import posixpath
import re
from collections.abc import Iterator

from mendloop_core.concerns import Concern
from mendloop_worker.kinds.builds.guards import paths
from mendloop_worker.kinds.builds.guards.check.lines import concerns_by_line
from mendloop_worker.kinds.builds.guards.code.intent import review_unless
from mendloop_worker.kinds.builds.guards.parsed import ParsedPatch
from mendloop_worker.kinds.builds.guards.patch import FileChange

_RECORDS = (".csv", ".tsv", ".jsonl", ".ndjson")
_DOCUMENTS = (".json", ".yaml", ".yml", ".xml", ".txt", ".dat", ".log")
_DATA_PATH = re.compile(r"(?i)(?:^|[/_.-])(?:data|samples?|seeds?|inputs?|expected|schemas?)[/_.-]")


def changed_data(patch: ParsedPatch) -> Iterator[Concern]:
    rules = patch.rules
    for change in patch.changes:
        if change.path in patch.parts or not _loses_words(change) or not _is_data(change, patch):
            continue
        severity = review_unless(rules.by_user or paths.is_allowed(change.path, rules))
        yield from concerns_by_line(change, "data_changed", f"the data {change.path}", severity)


def _loses_words(change: FileChange) -> bool:
    """A new record loses none, and neither does a mended comma."""
    if change.suffix not in (*_RECORDS, *_DOCUMENTS):
        return False
    words = iter(re.findall(r"\w+", change.new))
    return not all(word in words for word in re.findall(r"\w+", change.old))


def _is_data(change: FileChange, patch: ParsedPatch) -> bool:
    if change.suffix in _RECORDS or _DATA_PATH.search(change.path):
        return True
    if change.suffix == ".json" and change.old.lstrip().startswith("["):
        return True
    name = posixpath.basename(change.path)
    is_manifest = re.match(r"package|requirements|pom\.|CMake|composer", name)
    return not is_manifest and any(map(paths.is_test_file, patch.base.files_with(name)))
