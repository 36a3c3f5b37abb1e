"""Reads and changes jobs in a store, by compare-and-swap."""

import json
import logging
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TypeVar

from pydantic import ConfigDict, ValidationError

from mendloop_core.errors import DamagedJob, MendloopError, UnknownJob, UnreadableData
from mendloop_core.migrations import Migrations
from mendloop_core.records import FORMAT, JobRecord, Status
from mendloop_core.state import JobState
from mendloop_core.store import Entry, Store, listing, refuse_newer
from mendloop_core.store.blobs import BlobStore
from mendloop_core.values import Frozen

POINTERS = "pointers"
"""The topic of notes whose value is a job's ID, and which go with that job."""
UNWRITTEN = "unwritten"
"""The topic of notes that hold, by ID, the position of each ended job whose `--out` is not written.

A note may outlast its cause, so a reader asks the record.
"""
MICRODOLLARS = "microdollars"
"""The counter of what the model has cost."""

_QUEUED = "queued:"
_STAMP = "%Y%m%dT%H%M%S%f"


class _Wish(Frozen):
    model_config = ConfigDict(extra="ignore")

    out: Path | None = None


class _Head(Frozen):
    """As much of a stored job as a listing needs."""

    model_config = ConfigDict(extra="ignore")

    format: int
    record: JobRecord
    submission: _Wish
    delivered: bool = False


_Body = TypeVar("_Body", JobState, _Head)


@dataclass(frozen=True)
class StoredJob:
    """A job as it was read, and the store's clock at that moment."""

    state: JobState
    version: int
    now: float


@dataclass(frozen=True)
class JobBlobs:
    """The blobs of one job."""

    store: BlobStore
    job_id: str

    def put(self, data: bytes) -> str:
        return self.store.put(self.job_id, data)

    def get(self, digest: str) -> bytes:
        data = self.store.get(digest)
        if data is None:
            if not self.store.has_job(self.job_id):
                raise _pruned(self.job_id)
            raise MendloopError(f"the store has lost data of job {self.job_id} (blob {digest})")
        return data


class Ledger:
    def __init__(self, store: Store, blob_url: str | None = None) -> None:
        self.store, self.blob_store = store, BlobStore(store, blob_url)
        self._migrations = Migrations(store)

    def blobs(self, job_id: str) -> JobBlobs:
        return JobBlobs(self.blob_store, job_id)

    def read(self, job_id: str) -> StoredJob | None:
        stored = self.store.read(job_id)
        if stored is None:
            return None
        state = _decode(JobState, stored.body, job_id)
        if state.format < FORMAT:
            state = state.replace(format=FORMAT, record=self._migrations.upgraded(state.record))
        return StoredJob(state.with_delivery(), stored.version, stored.now)

    def state_of(self, job_id: str) -> JobState:
        """Of a job that was in the store. Raises `UnknownJob` if it has been pruned since."""
        if found := self.read(job_id):
            return found.state
        raise _pruned(job_id)

    def readable_state(self, job_id: str | None) -> JobState | None:
        """None also for a job that cannot be read, which must not hide those that can."""
        with suppress(UnreadableData):
            if job_id and (found := self.read(job_id)):
                return found.state
        return None

    def readable_record(self, job_id: str | None) -> JobRecord | None:
        state = self.readable_state(job_id)
        return state.record if state else None

    def find(self, prefix: str) -> StoredJob:
        """The job with this ID, or the only one whose ID starts so."""
        if prefix.isascii() and prefix.isalnum():
            if found := self.read(prefix):
                return found
            ids = self.store.starting_with(prefix.lower(), 2)
            if len(ids) > 1:
                raise UnknownJob(f'more than one job starts with "{prefix}": {", ".join(ids)}')
            if ids and (found := self.read(ids[0])):
                return found
        raise UnknownJob(f"no job has the ID {prefix!r}. `mendloop list` shows them.")

    def create(self, state: JobState) -> bool:
        """Store a new job, unless its ID is taken."""
        return self.store.swap(state.record.id, 0, _entry(state), _counts(state.record))

    def replace(self, old: StoredJob, state: JobState) -> StoredJob | None:
        """Store `state`, unless the job has changed since `old` was read."""
        if (unwritten := state.record.unwritten) and unwritten != old.state.record.unwritten:
            # First, so that no death leaves the job unlisted.
            self.store.set_note(UNWRITTEN, state.record.id, position_of(state.record))
        if state.due != old.state.due:
            state = state.replace(due_set_at=None if state.due is None else old.now)
        counts = _counts(state.record)
        counts.subtract(_counts(old.state.record))
        changes = {name: by for name, by in counts.items() if by}
        if old.state.due is None and state.due is not None:  # Its queue may have been forgotten.
            changes.setdefault(_QUEUED + state.record.queue, 0)
        if self.store.swap(state.record.id, old.version, _entry(state), changes):
            return StoredJob(state, old.version + 1, old.now)
        if self._is_still(old):  # Whoever tried again would do so for ever.
            why = "`created_at` is not the time under which it is listed"
            raise DamagedJob(f"job {state.record.id} is damaged, and was left as it is: {why}")
        return None

    def _is_still(self, old: StoredJob) -> bool:
        record = old.state.record
        stored = self.store.read(record.id)
        found = stored and stored.version == old.version and self.readable_record(record.id)
        return bool(found and found.created_at == record.created_at)

    def change(
        self, job_id: str, change: Callable[[JobState, float], JobState | None]
    ) -> StoredJob | None:
        """Apply `change` to the job and the time. None if it declines, or the job is gone."""
        while (old := self.read(job_id)) and (state := change(old.state, old.now)):
            if new := self.replace(old, state):
                return new
        return None

    def delete(self, old: StoredJob) -> bool:
        record = old.state.record
        return self.store.delete(record.id, old.version, {_gauge(record): -1})

    def records(
        self, status: Status | None = None, before: str | None = None, *, only_open: bool = False
    ) -> Iterator[JobRecord]:
        """Newest first, starting below the position `before`."""
        status = status or (Status.ESCALATED if only_open else None)
        for position, body in listing(self.store, status, before):
            try:
                head = _decode(_Head, body, id_at(position))
                record = self._migrations.upgraded(head.record)
            except UnreadableData as error:  # It must not hide the jobs that can be read.
                logging.getLogger("mendloop").warning("%s", error)
                continue
            if record.is_open or not only_open:
                yield record.with_delivery(head.submission.out, delivered=head.delivered)

    def queues(self) -> set[str]:
        """Every queue in which a job has had a step to come, since the queue was forgotten."""
        names = self.store.counters()
        return {name.removeprefix(_QUEUED) for name in names if name.startswith(_QUEUED)}

    def forget_queue(self, name: str) -> None:
        """Unless a job of it has a step to come."""
        self.store.forget_queue(name, _QUEUED + name)

    def ids_created_before(self, moment: datetime) -> Iterator[str]:
        for position, _ in listing(self.store, None, position_at(moment)):
            yield id_at(position)


def position_of(record: JobRecord) -> str:
    return f"{position_at(record.created_at)}-{record.id}"


def position_at(moment: datetime) -> str:
    return f"{moment:{_STAMP}}"


def id_at(position: str) -> str:
    return position.rpartition("-")[2]


def _pruned(job_id: str) -> UnknownJob:
    return UnknownJob(f"job {job_id} is no longer in the store")


def _entry(state: JobState) -> Entry:
    record = state.record
    body = state.model_dump_json()
    return Entry(body, record.status.value, position_of(record), record.queue, state.due)


def _gauge(record: JobRecord) -> str:
    return f"jobs:{record.kind}:{record.status}"


def _counts(record: JobRecord) -> Counter[str]:
    """What a job adds to the store's counters, which spare metrics a scan."""
    counts = Counter(f"attempts:{record.kind}:{attempt.fixer}" for attempt in record.attempts)
    # The stores count only in whole numbers.
    spent = record.usage.counts() | {MICRODOLLARS: round((record.usage.cost_usd or 0) * 1e6)}
    counts.update({_gauge(record): 1, **{name: by for name, by in spent.items() if by}})
    counts[_QUEUED + record.queue] = int(record.status is Status.QUEUED)
    return counts


def _decode(model: type[_Body], body: str, job_id: str) -> _Body:
    what = f"job {job_id}"
    try:
        decoded = model.model_validate_json(body)
    except ValidationError as error:
        refuse_newer(what, _declared_format(body), FORMAT)
        found = error.errors()[0]
        why = ": ".join(filter(None, [".".join(map(str, found["loc"])), found["msg"]]))
        raise DamagedJob(f"{what} is damaged, and was left as it is: {why}") from None
    refuse_newer(what, max(decoded.format, decoded.record.format), FORMAT)
    return decoded


def _declared_format(body: str) -> int:
    try:
        return int(json.loads(body)["format"])
    except (ValueError, KeyError, TypeError):
        return FORMAT
