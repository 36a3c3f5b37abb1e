"""Narrows a run of the user's command to some of its tests, without changing the command."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from mendloop_core.secrets import MASK
from mendloop_worker.kinds.builds.results.inventory import Inventory
from mendloop_worker.kinds.builds.results.report import SELECTION
from mendloop_worker.kinds.builds.results.runners import RUNNERS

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
        instructions = {}
        for runner, own in by_runner.items():
            if (text := _instruction(runner, own, known)) is None:
                return None
            instructions[runner] = text
        return cls(chosen, instructions) if chosen else None

    def variables(self, folder: Path) -> dict[str, str]:
        """What tells the probes. The command can read `folder`."""
        # In files, since one variable holds too few IDs.
        place = folder / SELECTION
        place.mkdir(exist_ok=True)
        for runner, text in self.instructions.items():
            (place / runner).write_text(text, encoding="utf-8")
        return {"MENDLOOP_ONLY": str(place)}


def _instruction(runner: str, chosen: Sequence[str], known: Inventory) -> str | None:
    if runner in _PYTHON_RUNNERS:
        return json.dumps(chosen)
    narrow = RUNNERS[runner].narrow if runner in RUNNERS else None
    tests = [test for test in chosen if test in known.tests]
    groups = [group for group in chosen if group not in known.tests]
    return narrow(tests, groups) if narrow else None
