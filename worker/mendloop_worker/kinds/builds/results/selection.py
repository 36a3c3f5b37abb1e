"""Narrows a run of the user's command to some of its tests, without changing the command."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from mendloop_core.secrets import MASK
from mendloop_worker.kinds.builds.results.inventory import Inventory

_PYTHON_RUNNERS = ("pytest", "unittest")


@dataclass(frozen=True)
class Selection:
    tests: tuple[str, ...]
    """IDs of tests, or of groups that failed to load, as an inventory has them."""
    instructions: Mapping[str, str] = field(default_factory=dict, compare=False)
    """What each runner's probe reads. A runner that has none runs no test."""

    @classmethod
    def of(cls, tests: Collection[str], known: Inventory) -> Self | None:
        """None unless the runner of each, which `known` shows, can be told to run it alone."""
        chosen = tuple(dict.fromkeys(tests))
        by_runner: dict[str, list[str]] = {}
        for test in chosen:
            runners = known.runners_of(test)
            if not runners or MASK in test:
                return None
            for runner in runners:
                by_runner.setdefault(runner, []).append(test)
        if not chosen or not set(by_runner) <= set(_PYTHON_RUNNERS):
            return None
        return cls(chosen, {runner: json.dumps(own) for runner, own in by_runner.items()})

    def variables(self, folder: Path) -> dict[str, str]:
        """What tells the probes. The command can read `folder`."""
        # In files, since one variable holds too few IDs.
        place = folder / "only"
        place.mkdir(exist_ok=True)
        for runner, text in self.instructions.items():
            (place / runner).write_text(text, encoding="utf-8")
        return {"MENDLOOP_ONLY": str(place)}
