"""Knows a failure again although some of its tests word it anew in each run."""

from collections import Counter
from collections.abc import Sequence
from typing import Self

from mendloop_core.values import Frozen, digest_of
from mendloop_worker.kinds.builds.results.identity import function_of
from mendloop_worker.kinds.builds.results.logs import Fault, signature

_MOST_TESTS = 200

_Tests = list[tuple[str, str]]
"""For each test that failed, a hash of its function's name and a signature of what it said."""


class Marks(Frozen):
    first_lines: _Tests
    all_lines: _Tests
    others: str
    """The signature of the faults that are no test's."""

    @classmethod
    def of(cls, faults: Sequence[Fault]) -> Self | None:
        tests = [fault for fault in faults if fault.is_test]
        if not 0 < len(tests) <= _MOST_TESTS:
            return None
        return cls(
            first_lines=[_mark(test.without_detail()) for test in tests],
            all_lines=[_mark(test) for test in tests],
            others=signature(fault for fault in faults if not fault.is_test),
        )

    def are_shown_by(self, one: Self, other: Self) -> bool:
        return (
            self.others == one.others == other.others
            and _are_among(self.first_lines, one.first_lines, other.first_lines)
            and _are_among(self.all_lines, one.all_lines, other.all_lines)
        )


def _mark(test: Fault) -> tuple[str, str]:
    return digest_of(function_of(test.id))[:8], signature([test])


def _are_among(tests: _Tests, one: _Tests, other: _Tests) -> bool:
    """A test that the two runs word differently needs only fail in both."""
    steady = Counter(one) & Counter(other)
    missing, *varying = (
        Counter(name for name, _ in (Counter(each) - steady).elements())
        for each in (tests, one, other)
    )
    return all(missing <= each for each in varying)
