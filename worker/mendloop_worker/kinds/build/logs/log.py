"""What is learnt from a check's output."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from mendloop_core.kinds.build import Tally
from mendloop_core.records import Finding

Verdict = Literal["passed", "failed", "skipped"]


class Location(NamedTuple):
    path: str
    """A file of the project, relative to its root."""
    line: int


@dataclass(frozen=True)
class Log:
    """Every text in it is masked."""

    findings: tuple[Finding, ...] = ()
    """Meaningful only for a run that failed. A test's finding has that test's id."""
    excerpt: str = ""
    locations: tuple[Location, ...] = ()
    """Most telling first."""
    tests: Mapping[str, Verdict] = field(default_factory=dict)
    """As far as the output names them: many runners name only those that failed."""
    tally: Tally | None = None
    """The sum of the runners' closing counts."""
    environment: str | None = None
    """The missing program, full disk or dead network that failed the run."""
