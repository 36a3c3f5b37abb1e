"""Jest, Vitest and `node --test`. Each has a probe in `workspace/probe/node`, with one format."""

import json
import re
from collections.abc import Sequence

from mendloop_worker.kinds.builds.results.runners.runner import Results, Runner, Traces

# In a word of a title: a path, which the ID has without its root, a time, a hash or an escape.
_UNSTABLE = re.compile(r"[/.\\…\ufffd]|<tmp>|\d:\d|\d{6}|(?=[a-f]*\d)[0-9a-f]{8}")
_SYNTAX = re.compile(r"[\\^$.*+?()[\]{}|]")


def _read(traces: Traces) -> Results:
    results = Results(left_out={file for file, _ in traces.listed})
    for case in traces.cases:
        if case.name:
            results.add(f"{case.suite}::{case.name}", case.outcome)
        else:
            (results.unloaded if case.outcome == "failed" else results.suites).add(case.suite)
    return results


def _narrow(tests: Sequence[str], groups: Sequence[str]) -> str:
    named = [(file, _pattern(name)) for file, _, name in (test.partition("::") for test in tests)]
    return json.dumps([*named, *((file, None) for file in groups)])


def _pattern(name: str) -> str:
    """A JavaScript pattern for a test's titles, as its runner joins them."""
    # The first may be a project's name, which the runner leaves out.
    first, _, rest = re.sub(r" #\d+$", "", name).partition(" > ")
    return f"(?:{_words(f'{first} >')})?{_words(rest)}" if rest else _words(first)


def _words(titles: str) -> str:
    patterns: list[str] = []
    for word in titles.split():
        if word == ">":
            patterns.append(r"(?:>\s*)?")
        elif not _UNSTABLE.search(word):
            patterns.append(_SYNTAX.sub(r"\\\g<0>", word) + r"\s*")
        elif patterns[-1:] != ["[^]*"]:
            patterns.append("[^]*")
    return "".join(patterns)


RUNNER = Runner(
    _read, markers=("package.json", ".js", ".cjs", ".mjs", ".ts"), shim="node", narrow=_narrow
)
