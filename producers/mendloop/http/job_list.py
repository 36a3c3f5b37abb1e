"""What the list of jobs shows. No request reads the store for long, however much it holds."""

import heapq
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, field
from typing import Any
from urllib.parse import urlencode

from mendloop.describe import is_undelivered
from mendloop.overlooked import undelivered
from mendloop_core.ledger import Ledger, position_of
from mendloop_core.parsing import member_of
from mendloop_core.plugins import Group, names_in
from mendloop_core.records import JobRecord, Status

_PAGE = 50
_LEADING = 10
_SEARCH_SECONDS = 2.0
_LEADING_SECONDS = 0.3


@dataclass(frozen=True)
class Filters:
    """The query of the list's address."""

    status: str = ""
    kind: str = ""
    open: bool = False
    q: str = ""

    def given(self) -> dict[str, object]:
        return {name: value for name, value in asdict(self).items() if value}

    def address(self, **changes: object) -> str:
        query = {name: value for name, value in (self.given() | changes).items() if value}
        return f"/?{urlencode(query)}".removesuffix("?")

    def allow(self, record: JobRecord) -> bool:
        """By all but the search's words."""
        is_of_the_sort = self.status in ("", record.status) and self.kind in ("", record.kind)
        return is_of_the_sort and (not self.open or record.is_open or is_undelivered(record))

    def match(self, record: JobRecord) -> bool:
        title = record.title.casefold()
        return self.allow(record) and all(word in title for word in self.q.casefold().split())


@dataclass
class Found:
    jobs: list[JobRecord] = field(default_factory=list)
    more: int = 0
    """How many further matches were seen."""
    looked_at: int = 0
    stopped_at: JobRecord | None = None
    """The last job that was looked at, if the time ran out."""


def list_view(ledger: Ledger, filters: Filters, before: str) -> dict[str, Any]:
    """The values of `jobs.html`."""
    cursor = ledger.store.changes(None).cursor
    status = member_of(Status, filters.status, "status") if filters.status else None
    below = position_of(ledger.find(before).state.record) if before else None
    counts = _counts(ledger, filters.kind)
    is_a_prefix = filters.q.isascii() and filters.q.isalnum() and not before
    ids = ledger.store.starting_with(filters.q.lower(), _PAGE + 1) if is_a_prefix else []
    found, waiting = Found(), None
    if filters.q.lower() not in ids:  # A whole ID is no word of a title.
        records = _candidates(ledger, below) if filters.open else ledger.records(status, below)
        most = min(_PAGE + 1, counts[status] if status else sum(counts.values()))
        found = _search(records, filters.match, _SEARCH_SECONDS, shown=_PAGE, most=most)
    if found.jobs and not (filters.status or filters.open or filters.q or before):
        waiting = _waiting(ledger, filters.kind)
    by_id = filter(filters.allow, filter(None, map(ledger.readable_record, ids[:_PAGE])))
    return {
        "filters": filters,
        "before": before,
        "counts": counts,
        "kinds": tuple(names_in(Group.KINDS)),
        "waiting": waiting,
        "found": found,
        "by_id": sorted(by_id, key=position_of, reverse=True),
        "has_more_ids": len(ids) > _PAGE,
        # A long search is not made again whenever some job changes.
        "live": None if found.stopped_at else f"/changes?after={cursor}",
    }


def _search(
    records: Iterable[JobRecord],
    matches: Callable[[JobRecord], bool],
    seconds: float,
    *,
    shown: int,
    most: int | None = None,
) -> Found:
    found, deadline = Found(), time.monotonic() + seconds
    for record in records if most != 0 else ():
        found.looked_at += 1
        if matches(record):
            if len(found.jobs) < shown:
                found.jobs.append(record)
            else:
                found.more += 1
        if len(found.jobs) + found.more == most:
            break
        if time.monotonic() > deadline:
            found.stopped_at = record
            break
    return found


def _waiting(ledger: Ledger, kind: str) -> Found:
    """Each sort has its own time, so that no number of the one can hide the other."""
    wanted = Filters(kind=kind, open=True).allow
    sorts = [
        _search(records, wanted, _LEADING_SECONDS, shown=_LEADING)
        for records in (undelivered(ledger), ledger.records(Status.ESCALATED))
    ]
    jobs = sorted((job for each in sorts for job in each.jobs), key=position_of, reverse=True)
    return Found(
        jobs=jobs[:_LEADING],
        more=len(jobs[_LEADING:]) + sum(each.more for each in sorts),
        stopped_at=next(filter(None, (each.stopped_at for each in sorts)), None),
    )


def _candidates(ledger: Ledger, below: str | None) -> Iterator[JobRecord]:
    """The jobs that may need a person, newest first."""
    escalated = ledger.records(Status.ESCALATED, below)
    return heapq.merge(escalated, undelivered(ledger, below), key=position_of, reverse=True)


def _counts(ledger: Ledger, kind: str) -> dict[Status, int]:
    counts = dict.fromkeys(Status, 0)
    for name, count in ledger.store.counters().items():
        family, *labels = name.split(":")
        if family == "jobs" and kind in ("", labels[0]):
            counts[Status(labels[1])] += count
    return counts
