"""A patch as the built-in guards see it: its files sorted by what they are, and parsed."""

import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

from mendloop_core.caching import cached_property
from mendloop_core.concerns import Concern, Severity
from mendloop_core.text import printable
from mendloop_worker.kinds.builds.guards import paths
from mendloop_worker.kinds.builds.guards.check.executed import Executed
from mendloop_worker.kinds.builds.guards.patch import FileChange, Patch
from mendloop_worker.kinds.builds.guards.syntax.difference import Difference, Revision
from mendloop_worker.kinds.builds.guards.syntax.languages import is_other_code, language_of
from mendloop_worker.kinds.builds.guards.syntax.roles import Role
from mendloop_worker.kinds.builds.guards.syntax.tree import Node, Source

MAX_PARSED_BYTES = 1 << 20
MAX_DEPTH = 150
"""The guards recurse over a tree."""
_QUOTED_LINES = 8
_HELPER = re.compile(
    r"(?i)helper|support|testing|testkit|harness|matcher|assert|approx|compar|^checks?$"
    r"|fixture|factor(?:y|ies)|fakes?\b|mocks?\b|stubs?\b"
)


class Part(Enum):
    """What a file is to the check."""

    TEST = auto()
    """Or a helper or data of the tests, or a program that the command runs."""
    SNAPSHOT = auto()
    BUILD_FILE = auto()
    """Or a shell script that the command runs."""


@dataclass(frozen=True)
class ParsedPatch(Patch):
    watch: Callable[[], None]
    """Raises once the job has ended. Large files take long to read."""

    @cached_property
    def executed(self) -> set[str]:
        commands = (self.rules.command, ["sh", "-c", self.rules.setup or ""])
        found = (Executed(each, self.rules.folder, self.base).files for each in commands)
        return set().union(*found)

    @cached_property
    def parts(self) -> dict[str, Part]:
        """The changed files that belong to the check."""
        return {each.path: part for each in self.changes if (part := self._part_of(each))}

    @cached_property
    def revisions(self) -> dict[str, Revision]:
        """The changed files that can be parsed."""
        found = {}
        for change in self.changes:
            old, new = (self.parse(change.path, text) for text in (change.old, change.new))
            if old and new:
                found[change.path] = Revision(old, new)
        return found

    @cached_property
    def code(self) -> Difference:
        both = {path for path in self.parts if self._may_be_product(path)}
        sources = [
            r for path, r in self.revisions.items() if path in both or path not in self.parts
        ]
        return Difference(sources, lambda n: n.source.path in both or not self._is_of_tests(n))

    @cached_property
    def tests(self) -> Difference:
        sources = [
            each
            for path, each in self.revisions.items()
            if path in self.parts or inline_tests(each.old) or inline_tests(each.new)
        ]
        return Difference(sources, self._is_of_tests)

    @cached_property
    def unread(self) -> list[str]:
        """The changed code that the guards cannot read, or not all of it."""
        broken = {
            function.source.path
            for function in self.code.added(Role.FUNCTION)
            if function.is_broken
        }
        return [
            printable(path)
            for change in self.changes
            if (path := change.path) not in self.parts and change.after is not None
            if path in broken or (path not in self.revisions and _is_code(path))
        ]

    def parse(self, path: str, text: str) -> Source | None:
        language = language_of(path)
        if not language or len(text) > MAX_PARSED_BYTES:
            return None
        source = Source(path, text, language, self.watch)
        return None if source.is_deeper_than(MAX_DEPTH) else source

    def concern(
        self,
        code: str,
        does: str,
        node: Node | None,
        *,
        was: Node | None = None,
        severity: Severity = Severity.REVIEW,
    ) -> Concern:
        """About a node of the new file, one that `was` in the old, or both."""
        place = node or was
        assert place
        if severity is Severity.REVIEW and self.rules.by_user:
            severity = Severity.WARN
        return Concern(
            code=code,
            severity=severity,
            message=f"{does} in {place.source.path}",
            path=place.source.path,
            line=place.line,
            before=_excerpt(was),
            after=_excerpt(node),
        )

    def _is_of_tests(self, node: Node) -> bool:
        return node.source.path in self.parts or any(
            tests.start_with_decorators <= node.start < tests.end
            for tests in inline_tests(node.source)
        )

    def _part_of(self, change: FileChange) -> Part | None:
        path, is_run = change.path, change.path in self.executed
        if paths.is_snapshot(path):
            return Part.SNAPSHOT
        if paths.is_build_file(path) or (is_run and change.suffix == ".sh"):
            is_used = is_run or any(map(paths.is_build_file, self.executed))
            return Part.BUILD_FILE if is_used else None
        is_test = paths.is_test_file(path) or is_run or self._holds_tests(change)
        return Part.TEST if is_test or self._is_helper(change) else None

    def _may_be_product(self, path: str) -> bool:
        """It belongs to the check only by its folder, or since the command runs it."""
        revision = self.revisions.get(path)
        if not revision or not revision.old.data or not paths.may_be_product(path):
            return False
        is_placed = paths.is_test_file(path) or path in self.executed
        return is_placed and not revision.old.root.find(Role.TEST, Role.ASSERTION)

    def _holds_tests(self, change: FileChange) -> bool:
        prefix = f"{paths.from_folder(change.path, self.rules)}::test"
        if any(each.id.lower().startswith(prefix.lower()) for each in self.rules.findings):
            return True
        if not paths.may_be_test_file(change.path):
            return False
        if not (revision := self.revisions.get(change.path)):
            return is_other_code(change.path)
        source = revision.new if change.before is None else revision.old
        return bool(source.root.find(Role.TEST) or source.root.find(Role.ASSERTION))

    def _is_helper(self, change: FileChange) -> bool:
        """Whether it is named like a helper of the tests, and only they use it."""
        stem = posixpath.basename(change.path).partition(".")[0]
        if change.before is None or change.path not in self.revisions or not _HELPER.search(stem):
            return False
        users = [p for p in self.base.files_with(stem) if language_of(p) and p != change.path]
        is_test = [paths.is_test_file(user) or paths.may_be_test_file(user) for user in users]
        has_own_tests = any(stem in posixpath.basename(user) for user in users)
        return bool(users) and all(is_test) and not has_own_tests


def inline_tests(source: Source) -> list[Node]:
    return source.outermost(Role.INLINE_TESTS)


def _is_code(path: str) -> bool:
    return bool(language_of(path)) or is_other_code(path)


def _excerpt(node: Node | None) -> str | None:
    return "\n".join(node.quoted.splitlines()[:_QUOTED_LINES]) if node else None
