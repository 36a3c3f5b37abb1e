"""Notes which job last wrote each `--out` path, so that an older one does not write over it."""

import json
import os
import socket
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from datetime import UTC, datetime
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple, Self

from mendloop.locks import named_lock
from mendloop_core.errors import UnreadableData
from mendloop_core.ledger import Ledger, id_at, position_at, position_of
from mendloop_core.settings import Settings
from mendloop_core.state import JobState
from mendloop_core.store import Store

_TOPIC = "written"
_LAST_RANK = ("ranks", "last")
_YET_TO_COME = "~"
"""Sorts after the position of every job."""


class Writer(NamedTuple):
    """A job's claim to a path, as the positions of three jobs."""

    named_by: str
    """An answer that inherits its path is as old as the job that was given it."""
    family: str
    own: str

    @classmethod
    def of(cls, state: JobState) -> Self:
        own = state.rank or position_of(state.record)
        return cls(state.out_named_by or own, state.family or own, own)

    @classmethod
    def answering(cls, parent: JobState) -> Self:
        return cls.of(parent)._replace(own=_YET_TO_COME)

    @property
    def job_id(self) -> str:
        return id_at(self.own)

    def is_newer_than(self, other: "Writer") -> bool:
        if self.family == other.family:
            return self.own > other.own
        return self.named_by > other.named_by


def ranked(store: Store, state: JobState) -> JobState:
    """A new job comes after every stored one, even if the clock has been set back since.

    Its rank is then the positions that lie ahead of the clock, followed by its own.
    """
    if not (out := state.submission.out):
        return state
    newest = [position for position, _ in store.page(None, None, 1)]
    latest = max([*newest, *(last_writer(store, out) or ()), store.note(*_LAST_RANK) or ""])
    now = position_at(datetime.now(UTC))
    if not (ahead := list(takewhile(lambda position: position > now, latest.split("+")))):
        return state
    store.set_note(*_LAST_RANK, rank := "+".join([*ahead, position_of(state.record)]))
    return state.replace(rank=rank)


def sole_writer(settings: Settings, out: Path) -> AbstractContextManager[None]:
    """Makes one step of looking at a path's note and writing to it."""
    # A stream may block for ever, and has nothing to write over.
    return nullcontext() if is_stream(out) else named_lock(settings, "out-paths")


def last_writer(store: Store, out: Path) -> Writer | None:
    """The job whose payloads are at this path, unless they have been taken away."""
    note = store.note(_TOPIC, _key(out))
    return _parsed(note) if note and os.access(out, os.F_OK) and out.is_file() else None


def newer_writer(store: Store, writer: Writer, out: Path) -> str | None:
    """The ID of a later job whose payloads are at this path."""
    last = last_writer(store, out)
    return last.job_id if last and last.is_newer_than(writer) else None


def is_overtaken(store: Store, state: JobState) -> bool:
    """Whether a later job has written to its `out`, even if that file has been taken away."""
    note = state.submission.out and store.note(_TOPIC, _key(state.submission.out))
    return bool(note and _parsed(note).is_newer_than(Writer.of(state)))


def note_writer(store: Store, writer: Writer, out: Path, *, replaced: Writer | None) -> None:
    """Payloads that replaced a newer job's, as a person asked, are as safe as those were."""
    if replaced:
        writer = writer._replace(named_by=max(writer.named_by, replaced.named_by))
    if not is_stream(out):
        store.set_note(_TOPIC, _key(out), " ".join(writer))


def forget_pruned_writers(ledger: Ledger) -> None:
    """A note outlives its job for as long as there is an older one, or an answer to that."""
    store = ledger.store
    unneeded = {
        key: note
        for key, note in store.notes(_TOPIC).items()
        if not store.read(id_at(own := _parsed(note).own)) and not store.page(None, own, 1)
    }
    oldest = min(_inherited_ages(ledger), default=_YET_TO_COME) if unneeded else ""
    for key, note in unneeded.items():
        if _parsed(note).named_by <= oldest:
            store.swap_note(_TOPIC, key, note, None)


def is_stream(out: Path) -> bool:
    return os.access(out, os.F_OK) and not out.is_file()


def _inherited_ages(ledger: Ledger) -> Iterator[str]:
    for record in ledger.records():
        with suppress(UnreadableData):
            if record.parent and (found := ledger.read(record.id)):
                yield Writer.of(found.state).named_by


def _parsed(note: str) -> Writer:
    """A lone position stands for all three."""
    positions = note.split()
    return Writer(*(positions * 3)[:3])


def _key(out: Path) -> str:
    return json.dumps([socket.gethostname(), os.path.realpath(out)])
