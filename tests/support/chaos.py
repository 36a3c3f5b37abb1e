"""Runs jobs through seeded kills, freezes and restarts of Redis, beside a bare Celery chain."""

import os
import random
import signal
import time
from collections import Counter
from contextlib import closing
from typing import NamedTuple

from mendloop import Client
from tests.support.bare_chain import app_for, submit_chain
from tests.support.fleet import fleet_of, on_redis
from tests.support.idle_kind import ATTEMPTS, submit_idle
from tests.support.servers import Receiver
from tests.support.tools import until

LEASE_SECONDS = 2
_STEP_SECONDS = 0.1
WORKERS, _CONCURRENCY = 4, 2
_BETWEEN_FAULTS = 1.5


class Result(NamedTuple):
    lost: int
    recorded_twice: int
    escalations: int
    notified: int
    """Jobs of which the receiver heard."""
    keys: int
    posts: int


def faults(seed, count):
    """The first three are one of each."""
    chance = random.Random(seed)
    names = [
        "kill",
        "freeze",
        "redis",
        *chance.choices(["kill", "freeze", "redis"], [5, 3, 1], k=count),
    ]
    return [(name, chance.randrange(WORKERS)) for name in names[:count]]


def run(jobs, plan, *, bare=False, patience=45):
    """Every fourth job escalates. A job is lost if it has not ended once nothing moves any more."""
    with on_redis() as (folder, server), closing(Receiver()) as receiver:
        os.environ.update(
            MENDLOOP_NOTIFY_URL=receiver.url, MENDLOOP_LEASE_SECONDS=str(LEASE_SECONDS)
        )
        client, app = Client(), app_for(server.url)
        for number in range(jobs):
            how = {"fixable": bool(number % 4), "seconds": _STEP_SECONDS}
            submit_chain(app, str(number), **how) if bare else submit_idle(
                client, str(number), **how
            )

        def unfinished():
            if bare:
                return jobs - len({job for job, step in fleet.steps() if step == ATTEMPTS})
            records = client.list(limit=None)
            told = [
                r for r in records if not r.notification or r.notification.status == "delivered"
            ]
            return jobs - sum(record.finished for record in told)

        module = "tests.support.bare_chain" if bare else "tests.support.idle_kind"
        with fleet_of(module, WORKERS, _CONCURRENCY, folder) as fleet:
            until(fleet.steps)
            _inflict(plan, fleet, server)
            _settle(fleet, unfinished, patience)
            twice = sum(count - 1 for count in Counter(fleet.steps()).values())
            records = [] if bare else client.list(limit=None)
            twice += sum(len(record.attempts) > ATTEMPTS for record in records)
            return Result(
                lost=unfinished(),
                recorded_twice=twice,
                escalations=len(range(0, jobs, 4))
                if bare
                else sum(bool(r.escalation) for r in records),
                notified=len({post["id"] for post in receiver.received}),
                keys=len({post["key"] for post in receiver.received}),
                posts=len(receiver.received),
            )


def _inflict(plan, fleet, server):
    for fault, worker in plan:
        time.sleep(_BETWEEN_FAULTS)
        if fault == "kill":
            fleet.send(worker, signal.SIGKILL)
            fleet.workers[worker].wait()
        elif fault == "freeze":
            fleet.send(worker, signal.SIGSTOP)
            time.sleep(1.5 * LEASE_SECONDS)
            fleet.send(worker, signal.SIGCONT)
        else:
            server.kill()
            time.sleep(1)
            server.start()
        fleet.revive()


def _settle(fleet, unfinished, patience):
    left, since = None, 0
    while left != 0 and (left is None or time.monotonic() - since < patience):
        fleet.revive()
        time.sleep(1)
        if (now := unfinished()) != left:
            left, since = now, time.monotonic()


def holds(result):
    return result[:2] == (0, 0) and result.keys == result.notified == result.escalations
