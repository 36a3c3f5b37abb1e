"""Finds the jobs that need a person though they have not escalated, and so notify no one."""

from collections.abc import Iterator
from itertools import islice

from mendloop.describe import is_undelivered
from mendloop_core.ledger import UNWRITTEN, Ledger, id_at
from mendloop_core.presence import served_queues
from mendloop_core.records import JobRecord, Status
from mendloop_core.text import counted

_MOST_NAMED = 10


def undelivered(ledger: Ledger, below: str | None = None) -> Iterator[JobRecord]:
    """Those whose `--out` is not written. Newest first, and read only as they are needed."""
    positions = sorted(ledger.store.notes(UNWRITTEN).values(), reverse=True)
    ids = (id_at(position) for position in positions if not below or position < below)
    records = filter(None, map(ledger.readable_record, ids))
    return (each for each in records if is_undelivered(each) and each.status != Status.ESCALATED)


def unserved_queues(ledger: Ledger) -> dict[str, int]:
    """How many jobs wait in each queue that no live worker takes jobs from."""
    served = served_queues(ledger.store)
    return {name: jobs for name, jobs in ledger.queues().items() if jobs and name not in served}


def reminders(ledger: Ledger) -> Iterator[str]:
    """For whoever lists the open escalations, and takes that for all that needs them."""
    owed = (r.id for r in undelivered(ledger) if r.delivery and not r.delivery.superseded_by)
    if ids := list(islice(owed, _MOST_NAMED + 1)):
        some = f"the newest {_MOST_NAMED}" if ids[_MOST_NAMED:] else "them"
        named = " ".join(ids[:_MOST_NAMED])
        yield f"Some payloads are not written. To write {some}: mendloop wait {named}"
    for name, jobs in sorted(unserved_queues(ledger).items()):
        yield f"No worker serves the queue {name}, which holds {counted(jobs, 'job')}."
