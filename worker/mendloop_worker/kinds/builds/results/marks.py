"""Knows a failure again although some of its tests word it anew in each run."""

from collections import Counter
from collections.abc import Sequence
from typing import Self

from mendloop_core.values import Frozen, digest_of
from mendloop_worker.kinds.builds.results.identity import function_of
from mendloop_worker.kinds.builds.results.logs import Fault, signature

_MOST_FAULTS = 200


class Marks(Frozen):
    tests: list[tuple[str, str]]
    """For each test that failed, a hash of its function's name and the signature of its fault."""
    others: str
    """The signature of the faults that are no test's."""

    @classmethod
    def of(cls, faults: Sequence[Fault]) -> Self | None:
        tests = [fault for fault in faults if fault.is_test]
        if not tests or len(faults) > _MOST_FAULTS:
            return None
        return cls(
            tests=[(digest_of(function_of(test.id))[:8], signature([test])) for test in tests],
            others=signature(fault for fault in faults if not fault.is_test),
        )

    def are_shown_by(self, one: Self, other: Self) -> bool:
        """A test that these two runs word differently needs only fail in both."""
        steady = Counter(one.tests) & Counter(other.tests)
        missing, *varying = (
            Counter(name for name, _ in (Counter(each.tests) - steady).elements())
            for each in (self, one, other)
        )
        return self.others == one.others == other.others and all(missing <= v for v in varying)
