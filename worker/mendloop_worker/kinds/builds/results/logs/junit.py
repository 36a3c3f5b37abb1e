"""Reads JUnit XML reports."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from mendloop_worker.kinds.builds.results.logs.log import Fault, Log, TestOutcome
from mendloop_worker.kinds.builds.results.logs.runners import with_innermost_frame


def read_junit(paths: Iterable[Path], clean: Callable[[str], str] = str) -> Log:
    """A report that is not whole counts as none."""
    tests: dict[str, TestOutcome] = {}
    faults = []
    for path in paths:
        from defusedxml.ElementTree import ParseError, parse

        with suppress(ParseError, ValueError):
            for case in parse(path).iter("testcase"):
                test = clean("::".join(filter(None, map(case.get, ("classname", "name")))))
                problems = [*case.findall("failure"), *case.findall("error")]
                if tests.get(test) != "failed":
                    skipped = case.find("skipped") is not None
                    tests[test] = "failed" if problems else "skipped" if skipped else "passed"
                for problem in problems[:1]:
                    lines = clean(f"{problem.get('message', '')}\n{problem.text or ''}").split("\n")
                    errors = [line[1:] for line in lines if line.startswith("E ")]
                    fault = Fault.of(test, errors or with_innermost_frame(lines), is_test=True)
                    faults.append(replace(fault, shown="\n".join(lines[:25])))
    return Log(faults, tests=tests)
