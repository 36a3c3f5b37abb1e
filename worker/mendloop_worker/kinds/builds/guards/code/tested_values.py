"""The values that the base's tests hold, however they spell them."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from mendloop_core.caching import cached_property
from mendloop_worker.kinds.builds.guards import paths
from mendloop_worker.kinds.builds.guards.parsed import ParsedPatch, inline_tests
from mendloop_worker.kinds.builds.guards.syntax.languages import is_other_code, language_of
from mendloop_worker.kinds.builds.guards.syntax.literals import Value, number_in
from mendloop_worker.kinds.builds.guards.syntax.roles import Role
from mendloop_worker.kinds.builds.guards.syntax.tree import Node, Source
from mendloop_worker.kinds.builds.guards.syntax.values import values_in

_FILES = 6
_BYTES = 150_000
_FEW_TESTS = 30
_NUMBER = r"(?<![\w.])-?\d+(?:\.\d+)?"
_TOKEN = re.compile(rf""""([^"\n]*)"|'([^'\n]*)'|({_NUMBER})(?![\w-])|([^\s,;:"'()\[\]{{}}]+)""")


@dataclass(frozen=True)
class Case:
    """What one test gives the code, and expects of it."""

    values: frozenset[Value]
    lengths: frozenset[int]
    """Of its strings and lists."""

    def holds(self, value: Value, *, in_part: bool = False) -> bool:
        if not isinstance(value, str):
            return value in self.values or -value in self.values or value in self._numbers_in_text
        folded = value.casefold()
        if in_part and len(folded.strip()) > 2:
            return any(folded in text for text in self._texts)
        return folded in self._texts or number_in(value) in self.values

    def has_number_within(self, low: float, high: float) -> bool:
        return any(not isinstance(each, str) and low <= each <= high for each in self.values)

    @cached_property
    def _texts(self) -> set[str]:
        return {each.casefold() for each in self.values if isinstance(each, str)}

    @cached_property
    def _numbers_in_text(self) -> set[float]:
        return {float(each) for text in self._texts for each in re.findall(_NUMBER, text)}


class Tested:
    """The cases that matter to a patch. No test is parsed until one is asked for."""

    def __init__(self, patch: ParsedPatch) -> None:
        self._patch = patch

    @cached_property
    def cases(self) -> list[Case]:
        return _cases_for(self._patch)

    def together(self, values: Sequence[Value], *, in_part: bool = False) -> bool:
        """Whether one test holds them all."""
        return any(all(case.holds(v, in_part=in_part) for v in values) for case in self.cases)


def _cases_for(patch: ParsedPatch) -> list[Case]:
    """The failing tests, or else those that use what the patch changes."""
    sources = [each.old for each in patch.code.revisions if inline_tests(each.old)]
    sources += _parsed_tests(patch)
    tests = [test for source in sources for test in _tests_in(source)]
    failure = patch.rules.failure
    if failing := [t for t in tests if t.title and re.search(_whole(t.title), failure)]:
        # What a test computes or loads shows in the runner's report.
        reports = (f"{each.id.partition('[')[2]} {each.message}" for each in patch.rules.findings)
        shown = [value for report in reports for value in _tokens(report)]
        return [_case(test, [*shown, *_shared(test, sources, patch)]) for test in failing]
    if len(tests) > _FEW_TESTS:
        changed = {new.name for _, new in patch.code.rewrites}
        tests = [each for each in tests if any(name in each.quoted for name in changed)]
    return [_case(test, ()) for test in tests]


def _whole(name: str) -> str:
    return rf"(?<!\w){re.escape(name)}(?!\w)"


def _tests_in(source: Source) -> list[Node]:
    """A plain script is one test."""
    return source.outermost(Role.TEST) or ([] if inline_tests(source) else [source.root])


def _case(test: Node, more: Iterable[Value]) -> Case:
    nodes = [*test.decorators, test]
    values = {*more, *(value for node in nodes for value in values_in(node))}
    # `4 * 1000` holds 4 as well as 4000.
    numbers = [each.literal for node in nodes for each in node.find(Role.NUMBER)]
    values |= {each for each in numbers if each is not None}
    lengths = {len(each.children) for node in nodes for each in node.find(Role.COLLECTION)}
    lengths |= {len(each) for each in values if isinstance(each, str)}
    return Case(frozenset(values), frozenset(lengths))


def _shared(test: Node, sources: list[Source], patch: ParsedPatch) -> Iterator[Value]:
    """The values of the fixtures, helpers and data files that a test names."""
    names = {*test.names, "setUp", "setup_method", "beforeEach"}
    used = [
        function
        for source in sources
        if not inline_tests(source) or source is test.source
        for function in (*source.candidates(Role.FUNCTION), *source.candidates(Role.CALL))
        if function.name in names and function not in test and function.name != test.name
        if function.has(Role.FUNCTION) or function.name == "beforeEach"
        if not inline_tests(source) or any(function in each for each in inline_tests(source))
    ]
    values = [value for node in (test, *test.decorators, *used) for value in values_in(node)]
    yield from values
    files = {posixpath.basename(each) for each in values if isinstance(each, str) and "." in each}
    named = [path for path in patch.base.paths() if posixpath.basename(path) in files]
    for path in (path for path in named[:_FILES] if not language_of(path)):
        yield from _tokens(patch.base.read(path)[:_BYTES].decode(errors="replace"))


def _tokens(text: str) -> Iterator[Value]:
    for double, single, number, word in _TOKEN.findall(text):
        yield float(number) if number else double or single or word


def nearest_tests(patch: ParsedPatch) -> list[str]:
    """Those that the failure names come first, and then those named after what changes."""
    changed = [each.path for each in patch.changes]
    stems, languages = [_stem(path).lower() for path in changed], set(map(language_of, changed))
    candidates = [
        path
        for path in patch.base.paths()
        if paths.is_test_file(path) or paths.may_be_test_file(path) or path in patch.executed
        if language_of(path) or is_other_code(path)
    ]

    def distance(path: str) -> tuple[bool, ...]:
        stem = _stem(path)
        is_its_own = any(each in stem.lower() for each in stems)
        is_alike = language_of(path) in languages
        return stem not in patch.rules.failure, not is_its_own, stem != "conftest", not is_alike

    return sorted(candidates, key=distance)[:_FILES]


def _parsed_tests(patch: ParsedPatch) -> Iterator[Source]:
    room = _BYTES
    for path in nearest_tests(patch):
        text = patch.base.read(path).decode(errors="replace") if room > 0 else ""
        if text and (source := patch.parse(path, text)):
            room -= len(text)
            yield source


def _stem(path: str) -> str:
    return posixpath.basename(path).partition(".")[0]
