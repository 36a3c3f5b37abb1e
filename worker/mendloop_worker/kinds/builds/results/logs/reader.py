"""What an entry point in `mendloop.readers` is, and how all of them read one log."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import get_args

from mendloop_core.plugins import Group, load_all
from mendloop_worker.kinds.builds.results.logs.log import Fault, TestOutcome

FailedTest = tuple[str, Iterable[str]]


@dataclass(frozen=True)
class Reader:
    """Reads one test runner's output. It is given every log, so it must ignore other tools'."""

    failures: Callable[[str], Iterable[FailedTest]] | None = None
    """Gives each failed test's name, and the lines that say why, the most telling first."""
    outcomes: Callable[[str], Mapping[str, TestOutcome]] | None = None
    """Gives every test that ran as "passed", "failed" or "skipped", so that none can go missing."""


@dataclass
class Reading:
    faults: list[Fault] = field(default_factory=list)
    outcomes: dict[str, TestOutcome] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)
    """Of the readers that failed."""


def read_tests(text: str, *, has_failed: bool) -> Reading:
    readers, failures = load_all(Group.READERS, Reader)
    reading = Reading(errors=list(map(str, failures)))
    for name, reader in readers.items():
        try:
            failed = reader.failures(text) if reader.failures and has_failed else ()
            faults = [Fault.of(str(test), _lines(why), is_test=True) for test, why in failed]
            outcomes = dict(reader.outcomes(text)) if reader.outcomes else {}
            if unknown := set(outcomes.values()) - set(get_args(TestOutcome)):
                raise ValueError(f"unknown outcome {unknown.pop()!r}")
        except (Exception, SystemExit) as error:
            reading.errors.append(f'the reader "{name}" failed: {error!r}')
            continue
        reading.faults += faults
        reading.outcomes |= outcomes
    return reading


def _lines(why: Iterable[str]) -> Iterable[str]:
    return why.splitlines() if isinstance(why, str) else why
