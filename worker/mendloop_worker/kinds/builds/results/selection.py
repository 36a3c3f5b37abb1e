"""Narrows a run of the user's command to some of its tests, without changing the command."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from mendloop_worker.kinds.builds.results.inventory import Inventory


@dataclass(frozen=True)
class Selection:
    tests: tuple[str, ...]
    """IDs of tests, or of groups that failed to load, as an inventory has them."""

    @classmethod
    def of(cls, tests: Collection[str], known: Inventory) -> Self | None:
        """None unless the runner of each, which `known` shows, can be told to run it alone."""
        return None

    def variables(self, folder: Path) -> dict[str, str]:
        """What tells the probes. The command can read `folder`."""
        return {}
