"""Checks what mendloop needs on this host, and says how to mend what it lacks."""

import re
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Literal, NamedTuple

from mendloop.config import doubts_about, named_jobs
from mendloop.kinds import JobKind
from mendloop.overlooked import unserved_queues
from mendloop_core import disk
from mendloop_core.errors import MendloopError, StoreFull
from mendloop_core.git import GitFailed, git_text
from mendloop_core.ledger import Ledger
from mendloop_core.plugins import Group, load_all, names_in
from mendloop_core.presence import live_workers
from mendloop_core.prices import Prices
from mendloop_core.settings import Settings, load_settings
from mendloop_core.store import Room, Store, open_store
from mendloop_core.store.blobs import SHARE_IT, BlobStore
from mendloop_core.text import counted, one_line
from mendloop_worker.fixers.base import ExternalFixer
from mendloop_worker.fixers.presets import why_missing
from mendloop_worker.fixers.providers import PROVIDERS
from mendloop_worker.kinds.builds.guards import Guard
from mendloop_worker.kinds.builds.results.logs.reader import Reader
from mendloop_worker.kinds.templates.installed import installed
from mendloop_worker.runtime.bubblewrap import why_unusable
from mendloop_worker.runtime.chat_addresses import NOT_UNDERSTOOD, format_for

_OLDEST_GIT = (2, 32)
_LITTLE_DISK = 1 << 30
_PRUNE = "mendloop prune --older-than 30"
_DURABLE = {"appendonly": "yes", "appendfsync": "always", "maxmemory-policy": "noeviction"}


class HealthCheck(NamedTuple):
    level: Literal["ok", "warn", "fail"]
    name: str
    found: str
    remedy: str = ""


def examine() -> list[HealthCheck]:
    """It sends nothing to the model or to the receiver of notifications."""
    settings = load_settings()
    services = [*_store(settings), *_fixer(settings), *_notifications(settings)]
    return [_git(), _sandbox(), *_plugins(), *_config(), *services]


def _config() -> Iterator[HealthCheck]:
    yield HealthCheck("ok", "config", counted(len(jobs := named_jobs()), "named job"))
    for doubt in doubts_about(jobs):
        yield HealthCheck("warn", "config", doubt, '"30 2 * * *" is every day at 02:30.')


def _git() -> HealthCheck:
    remedy = f"Install git {'.'.join(map(str, _OLDEST_GIT))} or later."
    try:
        found = git_text("--version", cwd=Path("/"))
    except GitFailed as error:
        return HealthCheck("fail", "git", str(error), remedy)
    if tuple(map(int, re.findall(r"\d+", found)[:2])) < _OLDEST_GIT:
        return HealthCheck("fail", "git", found, remedy)
    return HealthCheck("ok", "git", found)


def _sandbox() -> HealthCheck:
    if why := why_unusable():
        remedy = "Checks run with none. On Linux, install bubblewrap and allow user namespaces."
        return HealthCheck("warn", "sandbox", why, remedy)
    return HealthCheck("ok", "sandbox", "bubblewrap works")


def _plugins() -> list[HealthCheck]:
    failures = [
        *load_all(Group.KINDS, JobKind).failures,
        *load_all(Group.FIXERS, ExternalFixer).failures,
        *load_all(Group.GUARDS, Guard).failures,
        *load_all(Group.READERS, Reader).failures,
        *installed().failures,
    ]
    if failures:
        remedy = "Mend that package, or uninstall it."
        return [HealthCheck("fail", "plugins", one_line(str(f), 400), remedy) for f in failures]
    added = [f"{name} ({group})" for group in Group for name in names_in(group, built_in=False)]
    return [HealthCheck("ok", "plugins", ", ".join(added) or "only the built-in ones")]


def _store(settings: Settings) -> Iterator[HealthCheck]:
    try:
        yield _disk(settings.folder())
        store = open_store(settings)
        store.set_note("doctor", "probe", "written")
        store.set_note("doctor", "probe", None)
        store.read("probe")  # On Redis this runs a script, which an ACL may forbid.
        room = store.room()
    except StoreFull as error:
        yield HealthCheck("fail", "store", "it has no room", str(error))
        return
    except MendloopError as error:
        remedy = (
            "Start Redis, or correct MENDLOOP_REDIS_URL."
            if settings.redis_url
            else "Check MENDLOOP_HOME."
        )
        yield HealthCheck("fail", "store", str(error), remedy)
        return
    yield _room(room, settings)
    yield _broker(settings)
    if settings.blob_url:
        yield _blobs(store, settings.blob_url)
    if settings.redis_url:
        yield _persistence(store)
    if workers := live_workers(store):
        queues = sorted({queue for worker in workers for queue in worker.queues})
        hosts = ", ".join(sorted({worker.name.partition(":")[0] for worker in workers}))
        yield HealthCheck(
            "ok", "workers", f"{len(workers)} live, for {', '.join(queues)}, on {hosts}"
        )
        for queue in sorted({*_scheduled_queues(), *unserved_queues(Ledger(store))} - {*queues}):
            remedy = f"Start one: mendloop worker --queue {queue}"
            yield HealthCheck("warn", "workers", f"none serves the queue {queue}", remedy)
    elif settings.redis_url or _scheduled_queues():
        remedy = "Start one: mendloop worker. If one runs, its log says why it takes no jobs."
        yield HealthCheck("warn", "workers", "none is live", remedy)
    else:
        yield HealthCheck("ok", "workers", "none is needed, since each command runs its own jobs")


def _scheduled_queues() -> set[str]:
    return {named.job.queue for named in named_jobs().values() if named.schedule}


def _notifications(settings: Settings) -> Iterator[HealthCheck]:
    if not settings.notify_url:
        if _scheduled_queues():
            found = "nobody is told when a scheduled job escalates"
            yield HealthCheck("warn", "notifications", found, "Set MENDLOOP_NOTIFY_URL.")
        return
    if form := format_for(settings.notify_url.get_secret_value()):
        links = f", with links to {settings.public_url}" if settings.public_url else ""
        yield HealthCheck("ok", "notifications", f"sent as {form}{links}")
    else:
        yield HealthCheck(
            "fail", "notifications", NOT_UNDERSTOOD, "Paste the address again, whole."
        )


def _disk(home: Path) -> HealthCheck:
    free = disk.room_in(home)
    if free is None:
        return HealthCheck("ok", "disk", f"the room in {home} is not known")
    if not free:
        return HealthCheck("fail", "disk", f"no room is left in {home}", f"Make room: {_PRUNE}")
    found = f"{_size(free)} are free in {home}"
    if free < _LITTLE_DISK:
        return HealthCheck("warn", "disk", found, f"Make room: {_PRUNE}")
    return HealthCheck("ok", "disk", found)


def _room(room: Room, settings: Settings) -> HealthCheck:
    found = "Redis" if settings.redis_url else f"SQLite in {settings.home}"
    remedy = f"{'Raise its maxmemory, or make' if settings.redis_url else 'Make'} room: {_PRUNE}"
    if room.used is not None:
        found += f", {_size(room.used)} used"
    if room.free is None:
        why = "which does not tell its room" if room.used is None else "with no limit"
        return HealthCheck("ok", "store", f"{found}, {why}")
    if not room.free:
        return HealthCheck("fail", "store", f"{found}, is full and takes no new job", remedy)
    found += f", {_size(room.free)} free"
    if room.free < (room.used or 0) / 10:
        return HealthCheck("warn", "store", found, remedy)
    return HealthCheck("ok", "store", found)


def _size(size: int) -> str:
    return f"{size / (1 << 20):,.1f} MiB"


def _blobs(store: Store, url: str) -> HealthCheck:
    blobs = BlobStore(store, url)
    try:
        blobs.probe()
    except MendloopError as error:
        remedy = "This host must be able to write, read, list and delete there."
        return HealthCheck("fail", "blobs", str(error), remedy)
    if blobs.has_made_the_folder:
        return HealthCheck("warn", "blobs", f"{url} did not exist, and was made", SHARE_IT)
    return HealthCheck("ok", "blobs", f"{url}: an object was written, read and deleted")


def _broker(settings: Settings) -> HealthCheck:
    from mendloop_core.queue import Broker

    try:
        with closing(Broker(settings)) as broker:
            broker.probe({"default", *(named.job.queue for named in named_jobs().values())})
    except MendloopError as error:
        if isinstance(error.__cause__, ImportError) or not settings.redis_url:
            return HealthCheck("fail", "broker", str(error), "Install mendloop again.")
        remedy = "Redis must let this user keep lists under mendloop.queue.*, and block on them."
        return HealthCheck("fail", "broker", str(error), remedy)
    where = "Redis" if settings.redis_url else "memory"
    return HealthCheck("ok", "broker", f"a message was sent and received, through {where}")


def _persistence(store: Store) -> HealthCheck:
    from mendloop_core.store.redis import RedisStore

    assert isinstance(store, RedisStore)
    wanted = ", ".join(f"{name} {value}" for name, value in _DURABLE.items())
    remedy = f"Set {wanted}, as config/redis.conf does. Otherwise a crash can lose jobs."
    try:
        actual = {name: store.configuration(name).get(name) for name in _DURABLE}
    except MendloopError:
        return HealthCheck("warn", "persistence", "Redis does not tell its settings", remedy)
    if wrong := [f"{name} is {value}" for name, value in actual.items() if value != _DURABLE[name]]:
        return HealthCheck("warn", "persistence", ", ".join(wrong), remedy)
    return HealthCheck("ok", "persistence", wanted)


def _fixer(settings: Settings) -> Iterator[HealthCheck]:
    if settings.agent:
        found = "none are needed, since an agent takes the model's place"
        yield HealthCheck("ok", "credentials", found)
        if why := why_missing(settings.agent):
            yield HealthCheck("warn", "agent", f"{settings.agent} is missing", why)
        return
    model = f"{settings.model} at {settings.provider}"
    if lack := PROVIDERS[settings.provider].lacks():
        remedy = (
            f"{lack}. Mend that on the workers to add the model. The free fixers run without it."
        )
        yield HealthCheck("warn", "credentials", f"none for {model}", remedy)
    elif not PROVIDERS[settings.provider].looks_for_credentials:
        yield HealthCheck("ok", "credentials", f"present for {model}, and not tried")
    else:
        found = f"left to the cloud's own library for {model}, and not looked for"
        yield HealthCheck("ok", "credentials", found)
    if settings.max_cost and (why := Prices(settings.provider, settings.model).why_no_cap()):
        yield HealthCheck("fail", "price", f"none is known for {model}", why)
