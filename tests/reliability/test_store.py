"""One seeded state machine for SQLite, fakeredis and Redis."""

import itertools

import fakeredis
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from mendloop_core.store import Entry, LogLimits, LogPiece
from mendloop_core.store.redis import RedisStore
from mendloop_core.store.sqlite import SqliteStore

IDS = st.sampled_from(["aa", "ab", "b"])
DIGESTS = ["d1", "d2"]
STALENESS = st.sampled_from([0, 0, 0, 1, -1])
LIMITS = LogLimits(head=6, tail=10)


def end_of(log):
    return log[-1].start + len(log[-1].data) if log else 0


class StoreMachine(RuleBasedStateMachine):
    def __init__(self, store):
        super().__init__()
        self.store, self.jobs, self.owned, self.writes = store, {}, {}, 0
        self.bodies, self.logs = itertools.count(), {}

    def version(self, job):
        return self.jobs[job][0] if job in self.jobs else 0

    @rule(job=IDS)
    def swap_as_a_pruned_namesake(self, job):
        entry = Entry("old", "fixed", f"earlier-{job}", "default", None)
        assert job not in self.jobs or not self.store.swap(job, self.version(job), entry, {"x": 1})

    @rule(
        job=IDS,
        off=STALENESS,
        status=st.sampled_from(["queued", "fixed"]),
        due=st.sampled_from([None, 1.0, 9e9]),
    )
    def swap(self, job, off, status, due):
        entry = Entry(f"é{next(self.bodies)}", status, f"p-{job}", "default", due)
        cursor = self.store.changes(None).cursor
        assert self.store.swap(job, self.version(job) + off, entry, {"writes": 1}) == (off == 0)
        assert self.store.changes(cursor).job_ids == ({job} if off == 0 else set())
        if off == 0:
            self.jobs[job] = (self.version(job) + 1, entry)
            self.writes += 1

    @rule(job=IDS, off=STALENESS)
    def delete(self, job, off):
        assert self.store.delete(job, self.version(job) + off, {}) == (off == 0)
        if off == 0:
            self.jobs.pop(job, None)
            self.owned.pop(job, None)
            self.logs.pop(job, None)

    @rule(job=IDS, digest=st.sampled_from(DIGESTS))
    def put_blob(self, job, digest):
        self.store.put_blob(job, digest, b"\0\xff" + digest.encode())
        self.owned.setdefault(job, set()).add(digest)

    @rule(job=IDS, heir=IDS)
    def share_blobs(self, job, heir):
        self.store.share_blobs(job, heir)
        if job in self.owned:
            self.owned.setdefault(heir, set()).update(self.owned[job])

    @rule(
        job=IDS,
        skipped=st.sampled_from([0, 0, 3, 10**12]),
        pieces=st.lists(st.sampled_from([b"a", b"1 \n", b"\0\xffcdef"]), max_size=5),
        times=st.sampled_from([1, 2]),
    )
    def append_log(self, job, skipped, pieces, times):
        for data in pieces:
            token = f"t{next(self.bodies)}"
            for _ in range(times):
                self.store.append_log(job, token, skipped, data, LIMITS)
            if job in self.jobs:
                log = self.logs.setdefault(job, [])
                log.append(LogPiece(len(log) + 1, end_of(log) + skipped, data))
            skipped = 0

    @invariant()
    def keeps_the_start_and_the_end_of_each_log(self):
        for job in ("aa", "ab", "b"):
            log = self.logs.get(job, [])
            tail = end_of(log) - LIMITS.tail
            kept = [each for each in log if end_of([each]) <= LIMITS.head or each.start >= tail]
            assert self.store.read_log(job, 0) == kept
            assert self.store.read_log(job, 2) == [each for each in kept if each.number > 2]

    @invariant()
    def agrees_with_the_model(self):
        store, entries = self.store, {job: entry for job, (_, entry) in sorted(self.jobs.items())}
        for job, entry in entries.items():
            assert (store.read(job).body, store.read(job).version) == (
                entry.body,
                self.version(job),
            )
        assert sorted(store.due(["default"], 9)) == [
            job for job, e in entries.items() if e.due == 1
        ]
        for status in (None, "queued"):
            listed = [(e.position, e.body) for e in entries.values() if status in (None, e.status)]
            assert store.page(status, None, 9) == listed[::-1]
        assert store.starting_with("a", 9) == [job for job in entries if job[0] == "a"]
        assert store.counters().get("writes", 0) == self.writes
        assert {d for d in DIGESTS if store.get_blob(d)} == set().union(*self.owned.values())
        assert set(store.strays(9e9)) == self.owned.keys() - entries.keys()


@pytest.mark.parametrize("backend", ["sqlite", "fakeredis", "redis"])
def test_the_store_behaves_as_its_model(backend, request, tmp_path):
    numbers = itertools.count()
    server = request.getfixturevalue("redis_server") if backend == "redis" else None

    def machine():
        if backend == "sqlite":
            return StoreMachine(SqliteStore(tmp_path / f"{next(numbers)}.db"))
        client = server.client if server else fakeredis.FakeRedis()
        client.flushall()
        return StoreMachine(RedisStore(client, "test"))

    run_state_machine_as_test(machine, settings=settings(max_examples=20, stateful_step_count=20))
