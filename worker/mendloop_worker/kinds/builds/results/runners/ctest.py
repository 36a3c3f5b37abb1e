"""CTest: the log that it writes anyway, and its output.

The log is there however quiet the command is. The output also has what an earlier `ctest` of the
same command ran, and what ran in a build folder outside the repository.
"""

import re
from collections.abc import Iterator

from mendloop_worker.kinds.builds.results.logs import TestOutcome
from mendloop_worker.kinds.builds.results.runners.runner import Results, Runner, Traces, numbered

_PRINTED = re.compile(
    r"^ *(?:\d+/\d+)? +Test +#(\d+): (.+?) \.*(?:\*\*\*| +(?=Passed))(.+?) +[\d.]+ sec$", re.M
)
_HEADING = re.compile(r"^(\d+)/\d+ Testing: (.+)$", re.M)
_VERDICT = re.compile(r"^-{58}\nTest (Pass|Fail)", re.M)


def _read(traces: Traces) -> Results:
    printed = {} if traces.has_gaps else dict(numbered(_printed(traces.text)))
    texts = {file: (traces.root / file).read_text(errors="replace") for file in traces.files}
    logged = (
        (traces.clean(name), how)
        for file, log in texts.items()
        if file.name == "LastTest.log"
        for name, how in _logged(log, texts.get(file.with_name("LastTestsDisabled.log"), ""))
    )
    return Results(dict(numbered(logged)) | printed)


def _printed(text: str) -> Iterator[tuple[str, TestOutcome]]:
    # With `--repeat`, the last line about a test is the one that counts.
    last = {(int(number), name): said for number, name, said in _PRINTED.findall(text)}
    for (_, name), said in sorted(last.items()):
        is_skipped = said in ("Skipped", "Not Run (Disabled)")
        yield name, "passed" if said == "Passed" else "skipped" if is_skipped else "failed"


def _logged(log: str, skipped: str) -> Iterator[tuple[str, TestOutcome]]:
    """The log says "Test Passed." also of a test that skipped, or had no program to run."""
    parts = _HEADING.split(log)[1:]
    last = {(int(n), name): body for n, name, body in zip(*[iter(parts)] * 3, strict=True)}
    for (number, name), body in sorted(last.items()):
        if f"{number}:{name}" in skipped.splitlines():
            yield name, "skipped"
        elif verdict := _VERDICT.findall(body):
            has_passed = verdict[-1] == "Pass" and '\nCommand: ""\n' not in body
            yield name, "passed" if has_passed else "failed"


RUNNER = Runner(
    _read, markers=("CMakeLists.txt",), reports=r"Testing/Temporary/LastTest(sDisabled)?\.log"
)
