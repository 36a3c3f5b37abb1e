"""`list`, `show` and a sweep, in a small store and in a large one."""

import os
from functools import partial

from benchmarks.harness import interleaved, report, timed
from mendloop import Client
from mendloop.client import dispatch_of
from mendloop_core.records import Status
from tests.support.harness import cost_of, private_folder
from tests.support.idle_kind import idle_job
from tests.support.tools import MENDLOOP


def filled(home, jobs):
    ledger = dispatch_of(Client(home=home)).ledger
    ledger.store._db.execute("PRAGMA synchronous = OFF")  # Only while the store is being filled.
    for number in range(jobs):
        ledger.create(idle_job(str(number)).ended(Status.PASSED))
    return os.environ | {"MENDLOOP_HOME": str(home)}, ledger.store


def main():
    with private_folder() as folder:
        stores = [filled(folder / str(jobs), jobs) for jobs in (100, 100_000)]
        show = ["show", idle_job("50").record.id[:10]]
        measures = {
            "list": lambda env, _: cost_of([*MENDLOOP, "list"], env=env).seconds,
            "show": lambda env, _: cost_of([*MENDLOOP, *show], env=env).seconds,
            "sweep": lambda _, store: (
                timed(lambda: [store.due(["default"], 200) for _ in range(1_000)]) / 1_000
            ),
        }
        for name, measure in measures.items():
            small, large = interleaved(7, *(partial(measure, *store) for store in stores))
            detail = f"{large * 1_000:.3g} ms against {small * 1_000:.3g} ms"
            report(f"{name} with 100,000 jobs", large / small, detail, at_most=1.5)
