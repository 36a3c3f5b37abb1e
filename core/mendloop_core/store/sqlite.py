"""The embedded store: one SQLite file, which any number of processes on a host may share."""

import sqlite3
import threading
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from mendloop_core import disk
from mendloop_core.errors import StoreFull, StoreUnavailable
from mendloop_core.store import (
    LAYOUT,
    Changes,
    Entry,
    LogLimits,
    LogPiece,
    Room,
    Stored,
    as_text,
    refuse_newer,
)

_BUSY_SECONDS = 60
_FULL_SECONDS = 3
_MOST_CHANGES = 1_000
_RESERVE_BYTES = 8 << 20
"""The room on the disk that is left to the writes by which jobs end, and are removed."""
_SMALL_BLOB_BYTES = 64 << 10
_PAGES_FREED_AT_ONCE = 256
_LAST = "\U0010ffff"

_TABLES = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS jobs (
    id TEXT PRIMARY KEY, version INTEGER NOT NULL, status TEXT NOT NULL, position TEXT NOT NULL,
    queue TEXT NOT NULL, due REAL, body TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS jobs_by_position ON jobs (position);
CREATE INDEX IF NOT EXISTS jobs_by_status ON jobs (status, position);
CREATE INDEX IF NOT EXISTS jobs_by_due ON jobs (queue, due) WHERE due IS NOT NULL;
CREATE TABLE IF NOT EXISTS blobs (digest TEXT PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS owners (
    owner TEXT, digest TEXT, since REAL NOT NULL, PRIMARY KEY (owner, digest)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS owners_by_digest ON owners (digest);
CREATE TABLE IF NOT EXISTS counters (name TEXT PRIMARY KEY, value INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS notes (
    topic TEXT, key TEXT, value TEXT NOT NULL, PRIMARY KEY (topic, key)
) WITHOUT ROWID;
PRAGMA user_version = {LAYOUT};
COMMIT;
"""
# Made with the first log, so that reading an older store writes nothing. By the trigger, a release
# that knows of no logs removes them too, and so the layout's number stays.
_LOG_TABLES = (
    """CREATE TABLE IF NOT EXISTS logs (
        job TEXT, number INTEGER, start INTEGER NOT NULL, size INTEGER NOT NULL,
        token TEXT NOT NULL, data BLOB NOT NULL, PRIMARY KEY (job, number)
    )""",
    "CREATE INDEX IF NOT EXISTS logs_by_start ON logs (job, start)",
    """CREATE TRIGGER IF NOT EXISTS logs_go_with_jobs AFTER DELETE ON jobs
    BEGIN DELETE FROM logs WHERE job = old.id; END""",
)


class SqliteStore:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._full_since: float | None = None
        with self._exclusive():
            self._db = sqlite3.connect(
                path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
            self._db.text_factory = as_text
            (layout,) = self._db.execute("PRAGMA user_version").fetchone()
            refuse_newer(f"the store {path}", layout, LAYOUT)
            self._db.execute("PRAGMA synchronous = FULL")
            self._db.execute(f"PRAGMA journal_size_limit = {_RESERVE_BYTES}")
            self._db.execute("PRAGMA secure_delete = FAST")  # Or a deletion writes its whole size.
            self._db.execute("PRAGMA recursive_triggers = OFF")  # Or REPLACE counts as a DELETE.
            if layout == 0:
                self._create()

    def _create(self) -> None:
        deadline = time.monotonic() + _BUSY_SECONDS
        while True:
            try:
                self._db.execute("PRAGMA auto_vacuum = INCREMENTAL")
                self._db.execute("PRAGMA journal_mode = WAL")
                break
            except sqlite3.OperationalError as error:
                # A change of journal mode does not wait for other processes, as the rest do.
                if error.sqlite_errorname != "SQLITE_BUSY" or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)
        self._db.executescript(_TABLES)

    @contextmanager
    def _exclusive(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except sqlite3.Error as error:
                name = getattr(error, "sqlite_errorname", "")
                # At a full disk's edge, SQLite also fails to grow its index of the log.
                is_io = name.startswith(("SQLITE_IOERR", "SQLITE_CANTOPEN"))
                if name == "SQLITE_FULL" or (is_io and disk.is_full(self._path.parent)):
                    raise self._full() from error
                advice = " (is the disk full?)" if name.startswith("SQLITE_IOERR") else ""
                raise StoreUnavailable(
                    f"cannot use the store {self._path}: {error}{advice}"
                ) from error

    def _full(self) -> StoreFull:
        said = f"the disk of the store {self._path} is full. Make room on it"
        if disk.is_full(self._path.parent):
            return StoreFull(f"{said}: even a prune needs up to {_RESERVE_BYTES >> 20} MiB.")
        return StoreFull(f"{said}, or remove old jobs: mendloop prune --older-than DAYS")

    def _wait_for_room(self) -> None:
        """A check that has just filled the disk is about to be stopped, and its folder removed."""
        while disk.is_full(self._path.parent):
            self._full_since = since = self._full_since or time.monotonic()
            if time.monotonic() - since > _FULL_SECONDS:
                return
            time.sleep(0.05)
        self._full_since = None

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        self._wait_for_room()
        with self._exclusive(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield self._db

    def _rows(self, sql: str, *values: object) -> list[Any]:
        with self._exclusive():
            return self._db.execute(sql, values).fetchall()

    def _advance(self, job_id: str, version: int, counts: Mapping[str, int]) -> bool:
        found = self._db.execute("SELECT version FROM jobs WHERE id = ?", (job_id,)).fetchone()
        if (found[0] if found else 0) != version:
            return False
        self._db.executemany(
            "INSERT INTO counters VALUES (?, ?) "
            "ON CONFLICT (name) DO UPDATE SET value = value + excluded.value",
            counts.items(),
        )
        return True

    def _has_job(self, job_id: str) -> bool:
        return bool(self._db.execute("SELECT 1 FROM jobs WHERE id = ?", (job_id,)).fetchone())

    def now(self) -> float:
        return time.time()

    def read(self, job_id: str) -> Stored | None:
        for body, version in self._rows("SELECT body, version FROM jobs WHERE id = ?", job_id):
            return Stored(body, version, self.now())
        return None

    def swap(self, job_id: str, version: int, entry: Entry, counts: Mapping[str, int]) -> bool:
        row = (job_id, version + 1, entry.status, entry.position, entry.queue, entry.due)
        with self._transaction() as db:
            namesake = "SELECT 1 FROM jobs WHERE id = ? AND position != ?"
            is_another = db.execute(namesake, (job_id, entry.position)).fetchone()
            if is_another or not self._advance(job_id, version, counts):
                return False
            db.execute("REPLACE INTO jobs VALUES (?, ?, ?, ?, ?, ?, ?)", (*row, entry.body))
        return True

    def delete(self, job_id: str, version: int, counts: Mapping[str, int]) -> bool:
        if self._rows("PRAGMA auto_vacuum") == [(1,)]:  # FULL, as in stores of the first release.
            self._rows("PRAGMA auto_vacuum = INCREMENTAL")
        with self._transaction() as db:
            if not self._advance(job_id, version, counts):
                return False
            owned = db.execute("SELECT digest FROM owners WHERE owner = ?", (job_id,)).fetchall()
            db.execute("DELETE FROM jobs WHERE id = ?", (job_id,))
            db.execute("DELETE FROM owners WHERE owner = ?", (job_id,))
            db.executemany(
                "DELETE FROM blobs WHERE digest = ? AND NOT EXISTS "
                "(SELECT 1 FROM owners WHERE owners.digest = blobs.digest)",
                owned,
            )
        self._shrink()
        return True

    def _shrink(self) -> None:
        """Give the free pages back, a few at a time: moving them takes as much room as they do."""
        with suppress(StoreUnavailable):  # The next deletion gives back those that are left.
            [(free,)] = self._rows("PRAGMA freelist_count")
            for left in range(free, 0, -_PAGES_FREED_AT_ONCE):
                with self._exclusive():
                    self._db.executescript(f"PRAGMA incremental_vacuum({_PAGES_FREED_AT_ONCE})")
                    if left >= _PAGES_FREED_AT_ONCE:
                        self._db.execute("PRAGMA wal_checkpoint").fetchall()

    def due(self, queues: Collection[str], limit: int, *, ahead: float = 0) -> list[str]:
        sql = "SELECT id FROM jobs WHERE queue = ? AND due <= ? ORDER BY due LIMIT ?"
        until = self.now() + ahead
        return [row[0] for queue in queues for row in self._rows(sql, queue, until, limit)]

    def forget_queue(self, queue: str, counter: str) -> None:
        """With this store, messages are only in their sender's memory."""
        live = "SELECT 1 FROM jobs WHERE queue = ? AND due IS NOT NULL"
        sql = f"DELETE FROM counters WHERE name = ? AND value = 0 AND NOT EXISTS ({live})"
        with self._transaction() as db:
            db.execute(sql, (counter, queue))

    def page(self, status: str | None, before: str | None, limit: int) -> list[tuple[str, str]]:
        where, values = ("status = ? AND", [status]) if status else ("", [])
        sql = f"SELECT position, body FROM jobs WHERE {where} position < ?"
        return self._rows(f"{sql} ORDER BY position DESC LIMIT ?", *values, before or _LAST, limit)

    def starting_with(self, prefix: str, limit: int) -> list[str]:
        sql = "SELECT id FROM jobs WHERE id >= ? AND id < ? ORDER BY id LIMIT ?"
        return [row[0] for row in self._rows(sql, prefix, prefix + _LAST, limit)]

    def counters(self) -> dict[str, int]:
        return dict(self._rows("SELECT name, value FROM counters"))

    def changes(self, cursor: int | None) -> Changes:
        """Each write replaces its job's row, and a new row gets the highest rowid."""
        [(last,)] = self._rows("SELECT coalesce(max(rowid), 0) FROM jobs")
        if cursor is None or not 0 <= last - cursor <= _MOST_CHANGES:
            return Changes(last, None)
        rows = self._rows("SELECT id FROM jobs WHERE rowid > ?", cursor)
        return Changes(last, frozenset(row[0] for row in rows))

    def room(self) -> Room:
        [(used,)] = self._rows(
            "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        )
        return Room(used, self._spare())

    def _spare(self) -> int | None:
        free = disk.room_in(self._path.parent)
        return None if free is None else max(0, free - _RESERVE_BYTES)

    def require_room(self, size: int) -> None:
        self._wait_for_room()
        self._refuse_unless_spare(size)

    def _refuse_unless_spare(self, size: int) -> None:
        # It is written to the log, and from there to the database.
        if (spare := self._spare()) is not None and spare <= 2 * size:
            raise self._full()

    def put_blob(self, owner: str, digest: str, data: bytes) -> None:
        with self._transaction() as db:
            if len(data) > _SMALL_BLOB_BYTES or not self._has_job(owner):
                self._refuse_unless_spare(len(data))
            db.execute("INSERT OR IGNORE INTO blobs VALUES (?, ?)", (digest, data))
            db.execute("REPLACE INTO owners VALUES (?, ?, ?)", (owner, digest, self.now()))

    def own_blob(self, owner: str, digest: str) -> bool:
        sql = "REPLACE INTO owners SELECT ?, digest, ? FROM blobs WHERE digest = ?"
        with self._transaction() as db:
            return db.execute(sql, (owner, self.now(), digest)).rowcount > 0

    def get_blob(self, digest: str) -> bytes | None:
        rows = self._rows("SELECT data FROM blobs WHERE digest = ?", digest)
        return rows[0][0] if rows else None

    def share_blobs(self, owner: str, heir: str) -> None:
        sql = "REPLACE INTO owners SELECT ?, digest, ? FROM owners WHERE owner = ?"
        with self._transaction() as db:
            db.execute(sql, (heir, self.now(), owner))

    def strays(self, before: float) -> list[str]:
        sql = "SELECT owner FROM owners WHERE owner NOT IN (SELECT id FROM jobs) GROUP BY owner"
        return [row[0] for row in self._rows(f"{sql} HAVING max(since) < ?", before)]

    def append_log(
        self, job_id: str, token: str, skipped: int, data: bytes, limits: LogLimits
    ) -> None:
        with self._transaction() as db:
            if not self._has_job(job_id):
                return
            self._refuse_unless_spare(len(data))
            for statement in _LOG_TABLES:
                db.execute(statement)
            sql = "SELECT number, start + size, token FROM logs WHERE job = ? ORDER BY number DESC"
            number, end, last = db.execute(f"{sql} LIMIT 1", (job_id,)).fetchone() or (0, 0, None)
            if last == token:
                return
            start = end + skipped
            db.execute(
                "DELETE FROM logs WHERE job = ? AND start < ? AND start + size > ?",
                (job_id, start + len(data) - limits.tail, limits.head),
            )
            row = (job_id, number + 1, start, len(data), token, data)
            db.execute("INSERT INTO logs VALUES (?, ?, ?, ?, ?, ?)", row)

    def read_log(self, job_id: str, after: int) -> list[LogPiece]:
        if not self._rows("SELECT 1 FROM sqlite_master WHERE name = 'logs'"):
            return []
        sql = "SELECT number, start, data FROM logs WHERE job = ? AND number > ? ORDER BY number"
        return [LogPiece(*row) for row in self._rows(sql, job_id, after)]

    def note(self, topic: str, key: str) -> str | None:
        rows = self._rows("SELECT value FROM notes WHERE topic = ? AND key = ?", topic, key)
        return rows[0][0] if rows else None

    def notes(self, topic: str) -> dict[str, str]:
        return dict(self._rows("SELECT key, value FROM notes WHERE topic = ?", topic))

    def topics(self, prefix: str) -> list[str]:
        sql = "SELECT DISTINCT topic FROM notes WHERE topic >= ? AND topic < ? ORDER BY topic"
        return [row[0] for row in self._rows(sql, prefix, prefix + _LAST)]

    def set_note(self, topic: str, key: str, value: str | None) -> None:
        with self._transaction() as db:
            if value is None:
                db.execute("DELETE FROM notes WHERE topic = ? AND key = ?", (topic, key))
            else:
                db.execute("REPLACE INTO notes VALUES (?, ?, ?)", (topic, key, value))

    def swap_note(self, topic: str, key: str, old: str | None, value: str | None) -> bool:
        with self._transaction() as db:
            where = "FROM notes WHERE topic = ? AND key = ?"
            if (db.execute(f"SELECT value {where}", (topic, key)).fetchone() or [None])[0] != old:
                return False
            db.execute(f"DELETE {where}", (topic, key))
            if value is not None:
                db.execute("INSERT INTO notes VALUES (?, ?, ?)", (topic, key, value))
            return True

    def close(self) -> None:
        with self._exclusive():
            self._db.close()
