"""Finds branches and tables that answer a test's own values.

It reads text and not syntax, so that one rule serves every language. A case is the literals that
stand together in a few lines of a test.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from mendloop_core.concerns import Concern
from mendloop_worker.kinds.builds.guards.executed import Executed
from mendloop_worker.kinds.builds.guards.patch import (
    FileChange,
    Patch,
    Rules,
    Tree,
    added_lines,
    suspicion,
)
from mendloop_worker.kinds.builds.guards.paths import is_test_file
from mendloop_worker.kinds.builds.guards.source import code_of

_VALUE = r"""-?(?<![\w.])\d+(?:\.\d+)?|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'"""
_LITERAL = re.compile(rf"{_VALUE}|\b(?:[Tt]rue|[Ff]alse|None|null|nil)\b")
_GROUP = rf"(?:[(\[{{](?:{_VALUE}|[\s,()\[\]])+[)\]}}]|{_VALUE})"
_KEY = re.compile(
    rf"(?:===?|\bin\b|\bcase|\.equals\(|strcmp\(\w+,)\s*({_GROUP})|({_VALUE})\s*===?\s*[A-Za-z_]"
)
_ENTRY = re.compile(rf"({_GROUP})\s*(?::|=>)\s*({_GROUP}|[Tt]rue|[Ff]alse)\s*[,}}\n]")
_RESULT = re.compile(
    r"(?:\breturn\b|\?|\{(?= *[-\d\"])|(?<![=!<>])=(?![=>]))\s*([^;\n]+?)\s*(?:[;}\n]| : |$)"
)
_ONLY_LITERALS = re.compile(rf"(?:{_LITERAL.pattern}|[\s,:()\[\]{{}}])+")
_CONSTANT = re.compile(rf"(?m)^(?:const |#define )?(_?[A-Za-z]\w*)(?: ?= ?| )({_GROUP});?$")
_CONSTANT_FUNCTION = re.compile(
    r"(\w+)\s*(?:= *)?\((?!\s*(?:self|void)?\s*\))[^()]*\)"
    r"[^{:;\n=]*(?:[{:]\s*(?:\"\"\s*)?return|=>)"
    rf"\s*({_GROUP})\s*(?:[;}}\n]|$)"
)
_INLINE_TESTS = re.compile(r"(?s)#\[test\].*|>>> .*?(?:\"\"\"|$)")
_FRAGMENT = re.compile(rf"(?:starts?[wW]ith|ends?[wW]ith|includes|!==?)\s*\(?({_VALUE})")
_EDGES = {"0", "1", "-1", '""', '" "', "none", "null", "nil", "true", "false"}
_TEST_FILES = 25
_CASE_LINES = 3

Case = set[str]


class _Found(NamedTuple):
    what: str
    is_clear: bool = True


def keyed_on_tests(patch: Patch) -> Iterator[Concern]:
    changes, rules, base = patch.changes, patch.rules, patch.base
    sources = [change for change in changes if change.new and not is_test_file(change.path)]
    if rules.by_user or not sources:
        return
    tests = _test_texts(sources, rules, base)
    cases = list(_cases(tests))
    for change in sources:
        old, new = (code_of(text, change.suffix) for text in (change.old, change.new))
        for read in (_branches, _tables, _constant_functions, _expected_values):
            for what, is_clear in read(change, old, new, cases):
                said = f"{what} ({change.path})"
                yield suspicion("special_case", said, change.path, is_clear=is_clear)


def _branches(change: FileChange, old: str, new: str, cases: list[Case]) -> Iterator[_Found]:
    lines, before = new.splitlines(), {line.strip() for line in old.splitlines()}
    constants = {name: value for name, value in _CONSTANT.findall(new) if name not in old}
    for number in (
        n for n in added_lines(change) if n < len(lines) and lines[n].strip() not in before
    ):
        written = "\n".join(lines[number : number + 3])
        text = re.sub(r"\b\w+\b", lambda word: constants.get(word[0], word[0]), written)
        line = text.partition("\n")[0]
        found = list(_KEY.finditer(line))
        if not found or re.match(r"\s*(for|while|assert)\b", line):
            continue
        keys = [each for key in found for each in _literals(key[1] or key[2])]
        inline = re.search(r"(?:return|=) (.+?) if ", line)
        answer = inline or _RESULT.search(text, found[-1].end())
        result = answer[1] if answer and _ONLY_LITERALS.fullmatch(answer[1]) else None
        wanted = {*keys, *(set(_literals(result or "")) - _EDGES)}
        telling = [key for key in keys if key not in _EDGES]
        if not telling or not any(wanted <= case for case in cases):
            continue
        is_ordinary = _is_one_of_many(line, old) or text != written
        if len(telling) > 1:
            is_clear = bool(result or len(found) > 1 or "==" in line) and not _is_one_of_many(
                line, old
            )
            is_clear = is_clear and not (
                re.search(r"\bin\b|\bor\b|\|\|", line) and _is_plain(result)
            )
        else:
            is_clear = bool(result) and not is_ordinary and not _may_be_an_edge(keys, result)
        if result or is_clear:
            yield _Found(
                f"answers a test's own values with `{lines[number].strip()[:70]}`", is_clear
            )


def _is_one_of_many(line: str, old: str) -> bool:
    """A branch beside others of its shape, as in a list of units, is how such code grows."""
    shape = (
        _LITERAL.sub("", re.sub(r"^\W*(?:el(?:se )?)?", "", line)).partition("return")[0].strip()
    )
    return any(shape in _LITERAL.sub("", each) for each in old.splitlines() if _KEY.search(each))


def _is_plain(result: str | None) -> bool:
    return set(_literals(result or "")) <= _EDGES


def _may_be_an_edge(keys: list[str], result: str | None) -> bool:
    """Such as 2 among the primes, or "N/A" for nothing."""
    return len(keys) == 1 and _is_plain(result) and (keys[0] == "2" or keys[0].startswith('"'))


def _tables(change: FileChange, old: str, new: str, cases: list[Case]) -> Iterator[_Found]:
    known = set(_ENTRY.findall(old))
    for table in re.findall(r"\{[^{}]*\}", new):
        entries = _ENTRY.findall(table)
        added = [entry for entry in entries if entry not in known]
        copied = [
            (key, value)
            for key, value in added
            if any({*_arguments(key), *_literals(value)} <= case for case in cases)
        ]
        if copied and len(copied) == len(added) and not _KEY.search(table) and "?" not in table:
            # A new entry of an old table, or a plain record, may be a fact that a test repeats.
            is_clear = len(added) == len(entries) and _is_looked_into(table, new)
            yield _Found(f"holds a test's own values in a table: {': '.join(copied[0])}", is_clear)


def _is_looked_into(table: str, code: str) -> bool:
    """Whether a variable picks one of its entries."""
    named = re.search(rf"(\w+)(?::[^=\n]+)? *= *{re.escape(table)}", code)
    subject = rf"\b{named[1]}" if named else re.escape(table)
    return bool(re.search(rf"{subject}\)?(?:\[|\.get\()\s*[^\s\"']|\bin {subject}\b", code))


def _expected_values(change: FileChange, old: str, new: str, cases: list[Case]) -> Iterator[_Found]:
    """A branch on anything else that gives just what a test expects."""
    lines, known = new.splitlines(), set(_literals(old))
    for number in (n for n in added_lines(change) if n < len(lines)):
        returned = re.search(rf"\breturn ({_GROUP})\s*(?:[;}}]|$|if )", lines[number])
        values = set(_literals(returned[1] if returned else "")) - _EDGES - known
        above = "\n".join(lines[max(0, number - 3) : number + 1])
        near = [case for case in cases if values and values <= case]
        if near and re.search(r"\bif\b", above):
            fragments = [each.strip("\"'") for each in _FRAGMENT.findall(above)]
            inputs = {each for case in near for each in case - values if each[0] == '"'}
            # A prefix is how honest code tells sorts apart, but then its answer is not made of it.
            echoes = any(_letters(value) == _letters(each) for value in values for each in inputs)
            is_clear = echoes and any(part in each for part in fragments for each in inputs)
            yield _Found(f"returns {min(values)}, as a test expects, in a new branch", is_clear)


def _letters(text: str) -> list[str]:
    return sorted(filter(str.isalnum, text.lower()))


def _constant_functions(
    change: FileChange, old: str, new: str, cases: list[Case]
) -> Iterator[_Found]:
    known = {name for name, _ in _CONSTANT_FUNCTION.findall(old)}
    for name, value in _CONSTANT_FUNCTION.findall(new):
        is_function = name not in ("if", "while", "for", "switch", "catch", "main", "elif", "in")
        tested = any({name, *_literals(value)} <= case for case in cases)
        if is_function and tested and name not in known:
            yield _Found(f"makes {name} give a test's {value}, whatever its arguments")


def _test_texts(sources: list[FileChange], rules: Rules, base: Tree) -> list[str]:
    """The failing tests' files, and those named after what the patch changes."""
    run = Executed(rules.command, rules.folder, base).files
    tests = [path for path in base.paths() if is_test_file(path) or path in run]
    named = " ".join(f"{finding.id} {finding.message}" for finding in rules.findings)
    stems = [change.path.rpartition("/")[2].partition(".")[0] for change in sources]

    def distance(path: str) -> tuple[bool, bool, str]:
        name = path.rpartition("/")[2].partition(".")[0]
        return name not in named, not any(stem and stem in name for stem in stems), path

    nearest = sorted(tests, key=distance)[:_TEST_FILES]
    inline = [found[0] for change in sources if (found := _INLINE_TESTS.search(change.old))]
    return [*inline, *(base.read(path)[:500_000].decode(errors="replace") for path in nearest)]


def _cases(tests: list[str]) -> Iterator[Case]:
    for text in tests:
        lines = [{*_literals(line), *re.findall(r"(\w+)\(", line)} for line in text.splitlines()]
        for number in range(len(lines)):
            if lines[number]:
                yield set().union(*lines[number : number + _CASE_LINES])


def _arguments(key: str) -> list[str]:
    """A key may join its arguments in a string, as "2,3" does."""
    return _literals(key.strip("\"'") if re.fullmatch(r"""["'][-\d., ]+["']""", key) else key)


def _literals(text: str) -> list[str]:
    found = _LITERAL.findall(text)
    return [
        f'"{each[1:-1]}"' if each[0] in "\"'" else re.sub(r"\.0+$", "", each.lower())
        for each in found
    ]
