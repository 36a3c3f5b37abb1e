"""What a build's check leaves for the steps after it, and for the packet."""

from mendloop_core.state import Check
from mendloop_core.values import Frozen


class CheckFacts(Frozen):
    head: str
    code: int | None
    inventory: str
    """A blob."""
    locations: list[tuple[str, int]] = []
    only_tests: bool = False
    """Every finding is a test's."""

    probed: bool = True
    """False where the probe changed the check's result."""

    # Only of the first check.
    calls: list[tuple[str, int, str]] = []
    culprit: str | None = None
    culprit_subject: str = ""
    culprit_diff: str = ""
    no_culprit: str | None = None
    """Why a search named none."""
    revert: str | None = None
    """The blob of a patch that undoes the culprit and passes the check."""


def facts_of(check: Check | None) -> CheckFacts:
    assert check
    return CheckFacts.model_validate(check.notes)
