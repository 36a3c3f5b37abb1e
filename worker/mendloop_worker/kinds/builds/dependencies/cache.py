"""Keeps what set-up commands made, for later jobs on this host, within a size."""

import fcntl
import math
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from secrets import token_hex

from pydantic import Field, ValidationError

from mendloop_core import disk
from mendloop_core.values import Frozen
from mendloop_worker.kinds.builds.workspace.ignored import mirror
from mendloop_worker.kinds.builds.workspace.installation import Installation
from mendloop_worker.runtime.folders import lock_folder, remove_tree

_RECEIPT = "receipt.json"
_MOST_ENTRIES = 200
_COPIES = 3
"""A result is in the workspace and in its entry at once, and an installer needs room to work."""


class Receipt(Frozen):
    """What one run of a set-up command depended on, and what it made."""

    job: str
    time: float
    inputs: dict[str, str]
    """A hash of each manifest, and of each other file or folder that it read, by path."""
    ignored: dict[str, int] = Field(default_factory=dict)
    """The fingerprint of each of the checkout's ignored entries that it names, or built upon."""
    regenerated: dict[str, str]
    """The new blob of each lock file that it rewrote."""
    rewritten: list[str]
    """The tracked files that it wrote, lock files too."""
    is_locked: bool
    """It read a lock file, so that running it later would install the same."""
    names: list[str]
    made_at: str
    holding: list[str]
    size: int


@dataclass(frozen=True)
class Entry:
    folder: Path
    receipt: Receipt

    @property
    def installation(self) -> Installation:
        receipt = self.receipt
        return Installation(
            self.folder / "files",
            receipt.names,
            receipt.rewritten,
            Path(receipt.made_at),
            receipt.holding,
        )

    def lock_file(self, path: str) -> bytes:
        return (self.folder / "files" / path).read_bytes()

    def mark_used(self) -> None:
        os.utime(self.folder)


def write_entry(folder: Path, root: Path, receipt: Receipt, watch: Callable[[], object]) -> Entry:
    """Copy what the receipt names from the workspace `root` into a new folder."""
    folder.mkdir(parents=True)
    for name in (*receipt.names, *receipt.rewritten):
        mirror(root / name, folder / "files" / name, watch)
    (folder / _RECEIPT).write_text(receipt.model_dump_json(), encoding="utf-8")
    return Entry(folder, receipt)


class Cache:
    """A folder of entries. Those of one `key` are runs of one command for one repository."""

    def __init__(self, folder: Path, key: str) -> None:
        self._folder, self._key = folder, key[:24]

    def reading(self) -> AbstractContextManager[None]:
        """No entry is removed meanwhile."""
        return lock_folder(self._folder, fcntl.LOCK_SH)

    def entries(self) -> list[Entry]:
        """Newest first."""
        return sorted(self._entries(f"{self._key}-*"), key=lambda each: -each.receipt.time)

    def give_way(self, trash: Path, spared: Entry | None) -> float:
        """Leave the disk room for the next set-up. Returns the size that the cache may reach."""
        if (free := disk.room_in(self._folder)) is None:
            return math.inf
        everything = list(self._entries("*"))
        room = free + sum(each.receipt.size for each in everything)
        expected = max((each.receipt.size for each in self.entries() or everything), default=0)
        self.trim(min(room / 2, room - _COPIES * expected), trash, spared)
        return room / 2

    def add(self, entry: Entry) -> None:
        with lock_folder(self._folder, fcntl.LOCK_EX):
            entry.mark_used()
            entry.folder.rename(self._folder / f"{self._key}-{token_hex(6)}")

    def trim(self, limit: float, trash: Path, spared: Entry | None) -> None:
        """Remove, by way of `trash`, the entries used longest ago that no longer fit."""
        with lock_folder(self._folder, fcntl.LOCK_EX):
            by_use = sorted(self._entries("*"), key=lambda each: -each.folder.stat().st_mtime_ns)
            by_use.sort(key=lambda each: each != spared)
            trash.mkdir()
            for number, each in enumerate(by_use):
                limit -= each.receipt.size
                if (limit < 0 or number >= _MOST_ENTRIES) and each != spared:
                    each.folder.rename(trash / each.folder.name)
        remove_tree(trash)

    def _entries(self, pattern: str) -> Iterator[Entry]:
        for folder in self._folder.glob(pattern):
            with suppress(OSError, ValidationError):
                yield Entry(folder, Receipt.model_validate_json((folder / _RECEIPT).read_bytes()))
