"""Reads what the probe wrote from inside the check."""

import json
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from mendloop_core.secrets import Secrets
from mendloop_worker.kinds.builds.results.inventory import Inventory
from mendloop_worker.kinds.builds.results.logs import TestOutcome
from mendloop_worker.kinds.builds.results.logs.counts import tally_of

SELECTION = "only"
"""The folder, beside the report, that tells the probes which tests to run."""

_RANK = {"passed": 0, "skipped": 1, "failed": 2}


@dataclass
class Report:
    tests: dict[str, TestOutcome] = field(default_factory=dict)
    groups: dict[str, TestOutcome] = field(default_factory=dict)
    subtests: Counter[str] = field(default_factory=Counter)
    modules: set[str] = field(default_factory=set)
    """What pytest collected, or what was imported under unittest."""
    messages: dict[str, str] = field(default_factory=dict)
    calls: list[tuple[str, int, str]] = field(default_factory=list)
    running: str | None = None
    """The test that started and never ended."""
    stacks: str = ""
    stray: str | None = None
    """A module that came from the user's checkout instead of the workspace."""
    loaded: bool = False
    """Some Python of the check loaded the probe."""
    redirected: bool = False
    """Without the probe, it would have imported from the user's checkout."""
    libraries: set[str] = field(default_factory=set)
    """The folders of installed packages on the path of each Python that ran tests."""
    runners: dict[str, set[str]] = field(default_factory=dict)
    """The tests and groups of pytest, and those of unittest."""
    narrowed: bool = False
    runs: int = 0
    open_runs: int = 0
    whole: bool = True

    @property
    def suites(self) -> set[str]:
        """With xdist, only its tests show that a file was collected."""
        files = {PurePosixPath(test.partition("::")[0]) for test in self.tests if "::" in test}
        return self.modules | {str(path) for file in files for path in (file, *file.parents)}

    @property
    def unloaded(self) -> set[str]:
        failed = (group for group, how in self.groups.items() if how == "failed")
        # A failed `setUpClass (module.Class)` is known by its module.
        names = (
            re.sub(r"^setUpClass \((.+)\.\w+\)$|^\w+Module \((.+)\)$", r"\1\2", g) for g in failed
        )
        return {
            name.removeprefix("unittest.loader._FailedTest.").partition("::")[0]
            for name in names
            if name and " (" not in name
        }

    def inventory(self) -> Inventory | None:
        if not self.runs:
            return None
        complete = not self.open_runs and not self.running
        tests = dict(self.tests)
        if self.running:
            tests[self.running] = "failed"
        return Inventory(
            tests=tests,
            tally=tally_of([*tests.values(), *self.groups.values()]) if complete else None,
            groups=self.groups,
            whole=self.whole and complete and "failed" not in self.groups.values(),
            begun=True,
            subtests=dict(self.subtests),
        )

    def take(self, event: dict[str, Any]) -> None:
        if "runner" in event and "id" in event:
            self.runners.setdefault(event["runner"], set()).add(event["id"])
        self._take_result(event)
        self._take_context(event)

    def _take_result(self, event: dict[str, Any]) -> None:
        match event:
            case {"event": "begin"}:
                self.runs, self.open_runs = self.runs + 1, self.open_runs + 1
            case {"event": "end", "whole": whole}:
                self.open_runs, self.whole = self.open_runs - 1, self.whole and whole
            case {"event": "start", "id": test}:
                self.running = test
            case {"event": "test" | "group" as sort, "id": test, "verdict": verdict}:
                known = self.tests if sort == "test" else self.groups
                if _RANK.get(verdict, -1) >= _RANK[known.get(test, "passed")]:
                    known[test] = verdict
                if verdict == "failed":
                    self.messages.setdefault(test, event.get("message", ""))
                self.running = None
            case {"event": "subtest", "id": test}:
                self.subtests[test] += 1

    def _take_context(self, event: dict[str, Any]) -> None:
        match event:
            case {"event": "modules", "names": names}:
                self.modules.update(map(str, names))
            case {"event": "libraries", "folders": folders}:
                self.libraries.update(map(str, folders))
            case {"event": "call", "file": file, "line": line, "name": name}:
                self.calls.append((file, line, name))
            case {"event": "loaded", "redirected": redirected}:
                self.loaded, self.redirected = True, self.redirected or redirected
            case {"event": "stray", "file": file}:
                self.stray = file


def read_report(path: Path, secrets: Secrets) -> Report:
    report = Report(narrowed=path.with_name(SELECTION).is_dir())
    with suppress(FileNotFoundError), path.open(errors="replace") as lines:
        for line in lines:
            with suppress(ValueError, TypeError):  # The check was killed in the middle of a line.
                event = json.loads(line)
                report.take(event | {"id": secrets.mask(event["id"])} if "id" in event else event)
    with (
        suppress(FileNotFoundError),
        path.with_name(f"{path.name}.stacks").open(errors="replace") as text,
    ):
        frames = re.findall(r'  File "(?![^"]*/lib/python|<)[^\n]*', text.read(1 << 18))
        report.stacks = "\n".join(frames[:12])
    return report
