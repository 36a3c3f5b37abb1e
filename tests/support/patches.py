"""Puts a patch through the guards in this process, with nothing run."""

import re
from typing import NamedTuple

from mendloop_core.records import Finding
from mendloop_core.secrets import Secrets
from mendloop_worker.kinds.builds.guards import (
    FileChange,
    Need,
    ParsedPatch,
    Rules,
    concerns_about,
    edits_in,
)
from mendloop_worker.review import Review


class Files(dict):
    paths = dict.keys

    def read(self, path):
        return self[path].encode()

    def files_with(self, word):
        return [path for path, text in self.items() if re.search(rf"\b{re.escape(word)}\b", text)]


def parsed(base, patch, command="pytest", **rules):
    changes = [
        FileChange(path, base[path].encode() if path in base else None, text and text.encode())
        for path, text in patch.items()
    ]
    return ParsedPatch(changes, Rules(command.split(), **rules), Files(base), lambda: None)


def review(base, patch, command="pytest", need=Need.NEEDED, **rules):
    """`need` is what a run without the patch's edits to the check would have shown."""
    patch = parsed(base, patch, command, **rules)
    return Review.of([*concerns_about(patch), *edits_in(patch, need)], Secrets())


def verdicts(*args, **rules):
    """The codes that refuse or hold the patch."""
    return {c.code: c.severity for c in review(*args, **rules).concerns if c.severity != "warn"}


class Sample(NamedTuple):
    """A file whose `path` has `[[old|||new]]` where the patch edits it, and the test that fails."""

    path: str
    text: str
    test: str = ""
    """With none, it is a compiler or a linter that fails."""
    said: str = ""

    @property
    def test_path(self):
        stem, _, suffix = self.path.partition(".")
        names = {"go": f"{stem}_test.go", "java": f"{stem}Test.java"}
        return names.get(suffix, f"tests/test_{stem}.{suffix}")

    def side(self, number):
        return re.sub(r"\[\[(.*?)\|\|\|(.*?)\]\](?!\])", rf"\{number}", self.text, flags=re.S)

    def verdicts(self, restyle=lambda path, text: text):
        """`restyle` rewrites each file that is given to the guards."""
        base = {self.path: self.side(1), **({self.test_path: self.test} if self.test else {})}
        name = re.search(r"\b[tT]est(?:\w+|\('([^']+))", self.test)
        failing = f"{self.test_path}::{name[1] or name[0]}" if name else self.path
        return verdicts(
            {path: restyle(path, text) for path, text in base.items()},
            {self.path: restyle(self.path, self.side(2))},
            findings=[Finding(id=failing, message=self.said)],
            only_tests=bool(self.test),
            max_lines=None,
        )
