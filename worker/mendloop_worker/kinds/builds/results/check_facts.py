"""What a build's check leaves for the steps after it, and for the packet."""

from pathlib import Path
from secrets import token_hex

from mendloop_core.state import Check
from mendloop_core.values import Frozen
from mendloop_worker.kinds.builds.results.marks import Marks

PROCESS = token_hex(8)
"""Another worker may have other tools, even under the same host name and process ID."""
_RUNS, _UNSTEADY_RUNS = 3, 15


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

    other_faults: list[str] = []
    """The IDs of the findings that are no test's."""
    failed_steps: int = 0
    """How many lines of the output say that a target, a hook or the like failed."""
    marks: Marks | None = None
    setup_failed: bool = False
    screened: bool = False
    """Only the failing tests ran."""

    # Only of the first check.
    alone: list[str] = []
    """The failing tests, if they fail just so without the others."""
    passed_alone: list[str] = []
    """Those of them that have passed alone, here or in an older commit."""
    unsteady: list[str] = []
    """Failing tests that could pass by chance."""
    libraries: list[Path] = []
    """Where the check found installed packages, outside the repository."""
    ignored_fingerprint: int | None = None
    """Of the checkout's ignored files, before the check."""
    failed_at: float | None = None
    """When its failure was last seen."""
    seen_by: str | None = None
    """The `PROCESS` that saw it."""
    second_signature: str | None = None
    """That of the next run, if only the lines round its findings differed, as with a warm cache."""
    changed_versions: str | None = None
    calls: list[tuple[str, int, str]] = []
    culprit: str | None = None
    culprit_subject: str = ""
    culprit_diff: str = ""
    culprit_tests: list[str] = []
    """The failing tests that passed before it."""
    no_culprit: str | None = None
    """Why a search named none."""
    unproved_revert: str | None = None
    revert: str | None = None
    """The blob of a patch that undoes the culprit and passes the check."""

    @property
    def runs_to_fail(self) -> int:
        """How many runs may be needed to see it again: a race need not show in each."""
        return _UNSTEADY_RUNS if self.unsteady else _RUNS


def facts_of(check: Check | None) -> CheckFacts:
    assert check
    return CheckFacts.model_validate(check.notes)
