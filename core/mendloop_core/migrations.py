"""Brings records of earlier formats up to date as they are read.

Reading writes nothing: a job takes the current format in the store when it next changes.

Format 2 adds fields whose defaults are right for every older job, but for `resolved_by`. In format
1, only the answering job knew of the link.
"""

import threading
from contextlib import suppress
from datetime import datetime

from pydantic import BaseModel, ValidationError

from mendloop_core.records import FORMAT, JobRecord, Status
from mendloop_core.store import Store, listing


class _Link(BaseModel, defer_build=True):
    id: str
    created_at: datetime
    parent: str | None = None


class _Linked(BaseModel, defer_build=True):
    record: _Link


class Migrations:
    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, threading.Lock()
        self._answers: dict[str, str] = {}
        """The latest answer to each job, among the jobs that were scanned."""
        self._scanned_to: tuple[str, datetime] | None = None
        """The position and the time of the oldest of those."""

    def upgraded(self, record: JobRecord) -> JobRecord:
        if record.format == FORMAT:
            return record
        answer = self._answer_to(record) if record.status is Status.ESCALATED else None
        return record.replace(format=FORMAT, resolved_by=answer)

    def _answer_to(self, record: JobRecord) -> str | None:
        """An answer is newer than its escalation, so the scan goes back only as far as that."""
        with self._lock:
            if not self._scanned_to or self._scanned_to[1] > record.created_at:
                self._scan_back_to(record.created_at)
            return self._answers.get(record.id)

    def _scan_back_to(self, moment: datetime) -> None:
        start = self._scanned_to[0] if self._scanned_to else None
        for position, body in listing(self._store, None, start):
            with suppress(ValidationError):  # Whoever lists a damaged job names it.
                link = _Linked.model_validate_json(body).record
                if link.parent:
                    self._answers.setdefault(link.parent, link.id)
                self._scanned_to = (position, link.created_at)
                if link.created_at <= moment:
                    return
