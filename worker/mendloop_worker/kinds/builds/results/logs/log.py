"""What is learnt from a check's output."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Literal, Self

from mendloop_core.kinds.build import Tally
from mendloop_core.records import Finding
from mendloop_core.text import one_line
from mendloop_core.values import digest_of
from mendloop_worker.kinds.builds.results.logs.noise import without_noise
from mendloop_worker.kinds.builds.results.logs.offload import offloaded

TestOutcome = Literal["passed", "failed", "skipped"]

_MANY_LINES = 20_000


@dataclass(frozen=True)
class Fault:
    """A finding, with all of it that tells one failure from another."""

    id: str
    message: str
    detail: tuple[str, ...] = ()
    is_test: bool = False
    shown: str = ""
    """For the fixer, where the output itself lacks it."""

    @classmethod
    def of(cls, name: str, lines: Iterable[str], *, is_test: bool = False) -> Self:
        """From lines of which the first says most."""
        first, *rest = [line.strip() for line in lines if line.strip()] or ["failed"]
        return cls(name, first, tuple(rest), is_test)

    def without_detail(self) -> Self:
        return replace(self, detail=())

    def finding(self) -> Finding:
        return Finding(id=one_line(self.id, 300), message=one_line(self.message, 400))


@dataclass(frozen=True)
class OutsideCause:
    what: str
    line: str
    """The line of output that shows it."""
    may_be_a_patchs_fault: bool

    def __str__(self) -> str:
        return f"{self.what}: {self.line}"


@dataclass(frozen=True)
class Log:
    """Every text in it is masked."""

    faults: list[Fault] = field(default_factory=list)
    excerpt: str = ""
    locations: list[tuple[str, int]] = field(default_factory=list)
    tests: Mapping[str, TestOutcome] = field(default_factory=dict)
    tally: Tally | None = None
    """The sum of the runners' closing counts."""
    environment: OutsideCause | None = None
    """The missing program, full disk or dead network that failed the run."""
    reader_failures: Sequence[str] = ()


def signature(faults: Iterable[Fault]) -> str:
    lines = [(fault.id, fault.message, *fault.detail) for fault in faults]
    is_long = sum(map(len, lines)) > _MANY_LINES
    return offloaded(partial(_signature, lines)) if is_long else _signature(lines)


def _signature(faults: Iterable[Sequence[str]]) -> str:
    cleaned = cache(without_noise)  # Files and messages repeat.
    marks = ("\n".join(map(cleaned, lines)) for lines in faults)
    return f"v1:{digest_of(*sorted(marks))[:16]}"
