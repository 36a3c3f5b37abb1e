"""Where jobs are kept. A store knows nothing of what is in them: that logic is the ledger's."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Protocol

from mendloop_core.errors import NewerFormat
from mendloop_core.settings import Settings

LAYOUT = 1
"""The version of the tables and keys, as opposed to that of the records in them."""
MESSAGES = "mendloop.queue."
"""In Redis, the broker's list for a queue has this before the queue's name."""
_PAGE = 50


@dataclass(frozen=True)
class Entry:
    """A job's text, and what it is found by."""

    body: str
    status: str
    position: str
    """Orders listings, and never changes."""
    queue: str
    """Never changes."""
    due: float | None


@dataclass(frozen=True)
class Stored:
    body: str
    version: int
    now: float
    """The store's clock when this was read."""


@dataclass(frozen=True)
class LogLimits:
    """How many bytes of a log's start and of its end are kept."""

    head: int
    tail: int


@dataclass(frozen=True)
class LogPiece:
    number: int
    """From 1."""
    start: int
    """How many bytes came before it, kept or not."""
    data: bytes


@dataclass(frozen=True)
class Changes:
    cursor: int
    """Where the next reading starts."""
    job_ids: frozenset[str] | None
    """None if the store cannot tell which: any job may have changed."""


@dataclass(frozen=True)
class Room:
    """In bytes. None stands for no limit, or for a server that does not tell."""

    used: int | None
    free: int | None


class Store(Protocol):
    """Every method is atomic, and may raise `StoreUnavailable`."""

    def now(self) -> float: ...

    def read(self, job_id: str) -> Stored | None: ...

    def swap(self, job_id: str, version: int, entry: Entry, counts: Mapping[str, int]) -> bool:
        """Write version + 1 and add to the counters, if the job is at `version` (0: absent).

        It must also be at the entry's position: after a prune, a new job may have the same ID.
        """

    def delete(self, job_id: str, version: int, counts: Mapping[str, int]) -> bool:
        """Remove a job at `version` (0: absent), its log, and the blobs that no other job owns."""

    def due(self, queues: Collection[str], limit: int, *, ahead: float = 0) -> list[str]:
        """IDs that are due within `ahead` seconds: at most `limit` a queue, the oldest first."""

    def forget_queue(self, queue: str, counter: str) -> None:
        """Unless a job of the queue has a step to come, remove its messages, and a counter at 0."""

    def page(self, status: str | None, before: str | None, limit: int) -> list[tuple[str, str]]:
        """Positions and bodies, from the highest position below `before` downwards."""

    def starting_with(self, prefix: str, limit: int) -> list[str]: ...

    def counters(self) -> dict[str, int]: ...

    def changes(self, cursor: int | None) -> Changes:
        """The jobs written since an earlier call. It is a hint, which may miss a deletion."""

    def room(self) -> Room: ...

    def require_room(self, size: int) -> None:
        """Raise `StoreFull` unless this many bytes fit.

        A full store refuses only logs and blobs, so that the jobs that it has can reach their ends.
        New jobs must ask first.
        """

    def put_blob(self, owner: str, digest: str, data: bytes) -> None: ...

    def own_blob(self, owner: str, digest: str) -> bool:
        """As `put_blob`, if the store has that blob already."""

    def get_blob(self, digest: str) -> bytes | None: ...

    def share_blobs(self, owner: str, heir: str) -> None:
        """Let `heir` own all that `owner` does."""

    def strays(self, before: float) -> list[str]:
        """Owners with no job, whose last blob was stored before this time."""

    def append_log(
        self, job_id: str, token: str, skipped: int, data: bytes, limits: LogLimits
    ) -> None:
        """Add a piece after a gap of `skipped` bytes, and drop those that are outside the limits.

        Nothing is added if there is no such job, or if the last piece had this token.
        """

    def read_log(self, job_id: str, after: int) -> list[LogPiece]:
        """The kept pieces whose numbers are above `after`, in order."""

    def note(self, topic: str, key: str) -> str | None: ...

    def notes(self, topic: str) -> dict[str, str]: ...

    def topics(self, prefix: str) -> list[str]:
        """Those that have notes. It may look at all that is stored, and is not atomic."""

    def set_note(self, topic: str, key: str, value: str | None) -> None:
        """None removes the note."""

    def swap_note(self, topic: str, key: str, old: str | None, value: str | None) -> bool:
        """As `set_note`, if the note is `old`. Neither value is an empty text."""

    def close(self) -> None: ...


def open_store(settings: Settings, *, patient: bool = False) -> Store:
    """A patient store waits out a restart of Redis, where another would raise at once."""
    if settings.redis_url:
        from mendloop_core.store.redis import RedisStore

        return RedisStore.connect(settings.redis_url, patient=patient)

    from mendloop_core.store.sqlite import SqliteStore

    return SqliteStore(settings.folder() / "mendloop.db")


def listing(store: Store, status: str | None, before: str | None) -> Iterator[tuple[str, str]]:
    """The position and body of each job below `before`, newest first, read a page at a time."""
    while page := store.page(status, before, _PAGE):
        yield from page
        before = page[-1][0]


def as_text(body: bytes) -> str:
    """A body that is not UTF-8 reads as empty, and so as one damaged job."""
    try:
        return body.decode()
    except UnicodeDecodeError:
        return ""


def refuse_newer(what: str, found: int, known: int) -> None:
    if found > known:
        raise NewerFormat(
            f"{what} has format {found}, and this release reads up to format {known}. "
            "It was left untouched: upgrade mendloop to open it."
        )
