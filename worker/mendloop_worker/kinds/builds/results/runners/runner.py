"""What a runner's module is given, and what it gives back."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mendloop_worker.kinds.builds.results.logs import Fault, TestOutcome


@dataclass(frozen=True)
class Case:
    """One line from a probe."""

    suite: str
    name: str
    """Empty where the outcome is that of loading the suite."""
    outcome: TestOutcome


@dataclass(frozen=True)
class Traces:
    """What one check left behind. Its texts are masked."""

    text: str
    """The output."""
    has_gaps: bool
    """The output was too long to keep whole."""
    cases: Sequence[Case]
    """From this runner's probe."""
    listed: Sequence[tuple[str, str]]
    """The suites and tests that the probe found in the build, with no word of how they ended."""
    files: Sequence[Path]
    """This runner's reports that the check wrote, from the root."""
    root: Path
    paths: Collection[str]
    """The files of the base."""
    clean: Callable[[str], str]


@dataclass
class Results:
    tests: dict[str, TestOutcome] = field(default_factory=dict)
    suites: set[str] = field(default_factory=set)
    """The packages, modules or files that were built or loaded."""
    unloaded: set[str] = field(default_factory=set)
    """Those that failed to, so that their tests are not known."""
    listed: set[str] = field(default_factory=set)
    """Tests or packages that are in the build, where the run may not name them."""
    left_out: set[str] = field(default_factory=set)
    """Files that a narrowed run did not load, and that the output may show as passing."""
    faults: list[Fault] = field(default_factory=list)

    def add(self, test: str, outcome: TestOutcome) -> None:
        """Of several runs of one test a failure counts, and otherwise a pass."""
        known = self.tests.get(test, "skipped")
        if known == "skipped" or outcome == "failed":
            self.tests[test] = outcome


@dataclass(frozen=True)
class Runner:
    read: Callable[[Traces], Results]
    markers: tuple[str, ...] = ()
    """Ends of file names. A repository with none of them gets no shim, and no search for files."""
    shim: str | None = None
    """The program in whose place the probe stands."""
    reports: str | None = None
    """A regular expression for the paths of the reports that it writes anyway."""
    skips_fresh_suites: bool = False
    """It does not name a suite that it had no need to build again."""
    reuses_reports: bool = False
    """It runs no test while the reports of an earlier run are there."""
    narrow: Callable[[Sequence[str], Sequence[str]], str | None] | None = None
    """What tells its probe to run only these tests and groups. None if nothing can."""


def numbered(tests: Iterable[tuple[str, TestOutcome]]) -> Iterator[tuple[str, TestOutcome]]:
    """Tell tests of one name apart by their order."""
    seen: Counter[str] = Counter()
    for test, outcome in tests:
        seen[test] += 1
        yield (test if seen[test] == 1 else f"{test} #{seen[test]}"), outcome
