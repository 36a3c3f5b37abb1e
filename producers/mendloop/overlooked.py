"""Finds the jobs that need a person though they have not escalated, and so notify no one."""

from collections.abc import Iterator
from itertools import islice

from mendloop.describe import is_undelivered
from mendloop.out_paths import is_overtaken
from mendloop_core.ledger import UNWRITTEN, Ledger, id_at
from mendloop_core.presence import served_queues
from mendloop_core.records import JobRecord, Status
from mendloop_core.state import JobState

_MOST_NAMED = 10


def undelivered(ledger: Ledger, below: str | None = None) -> Iterator[JobRecord]:
    """Those whose `--out` is not written. Newest first, and read only as they are needed."""
    return (state.record for state in _undelivered_states(ledger, below))


def _undelivered_states(ledger: Ledger, below: str | None = None) -> Iterator[JobState]:
    positions = sorted(ledger.store.notes(UNWRITTEN).values(), reverse=True)
    ids = (id_at(position) for position in positions if not below or position < below)
    for state in filter(None, map(ledger.readable_state, ids)):
        if is_undelivered(state.record) and state.record.status is not Status.ESCALATED:
            yield state


def unserved_queues(ledger: Ledger) -> set[str]:
    """Those that no live worker serves, and in which a job's next step is overdue."""
    unserved = ledger.queues() - served_queues(ledger.store)
    return {name for name in unserved if ledger.store.due([name], 1)}


def reminders(ledger: Ledger) -> Iterator[str]:
    """For whoever lists the open escalations, and takes that for all that needs them."""
    owed = (job.record.id for job in _undelivered_states(ledger) if _is_still_wanted(ledger, job))
    if ids := list(islice(owed, _MOST_NAMED + 1)):
        some = f"the newest {_MOST_NAMED}" if ids[_MOST_NAMED:] else "them"
        named, where = " ".join(ids[:_MOST_NAMED]), "on the host where each was submitted"
        yield f"Some payloads are not written. To write {some}, {where}: mendloop wait {named}"
    for name in sorted(unserved_queues(ledger)):
        yield f"Jobs wait in the queue {name}, which no worker serves."


def _is_still_wanted(ledger: Ledger, state: JobState) -> bool:
    """Advice to write an old night's payloads would have them picked up as new."""
    delivery = state.record.delivery
    return not ((delivery and delivery.superseded_by) or is_overtaken(ledger.store, state))
