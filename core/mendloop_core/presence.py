"""Which workers are alive, so that nobody waits in silence on a queue that none serves."""

from contextlib import suppress

from mendloop_core.errors import StoreUnavailable
from mendloop_core.store import Store
from mendloop_core.values import Frozen

_TOPIC = "workers"
BEAT_SECONDS = 3
_SILENCE_SECONDS = 3 * BEAT_SECONDS


class Presence(Frozen):
    name: str
    queues: tuple[str, ...]
    seen: float


def announce(store: Store, name: str, queues: tuple[str, ...]) -> None:
    presence = Presence(name=name, queues=queues, seen=store.now())
    store.set_note(_TOPIC, name, presence.model_dump_json())


def withdraw(store: Store, name: str) -> None:
    store.set_note(_TOPIC, name, None)


def live_workers(store: Store) -> list[Presence]:
    """The workers that were heard from lately. The others are forgotten."""
    now = store.now()
    live = []
    for presence in map(Presence.model_validate_json, store.notes(_TOPIC).values()):
        if abs(now - presence.seen) < _SILENCE_SECONDS:  # The clock may have been set back.
            live.append(presence)
        else:
            with suppress(StoreUnavailable):  # A reader may not be allowed to write.
                withdraw(store, presence.name)
    return live


def served_queues(store: Store) -> set[str]:
    return {queue for worker in live_workers(store) for queue in worker.queues}
