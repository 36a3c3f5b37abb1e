"""`make chaos`: a long run of faults, on mendloop and on a bare Celery chain."""

import sys
from collections import Counter

from tests.support.chaos import WORKERS, faults, holds, run


def main(jobs=1_000, seed=1):
    plan = faults(seed, 20)
    print(
        f"{jobs:,} jobs, {WORKERS} workers, seed {seed}: {dict(Counter(name for name, _ in plan))}"
    )
    ours = run(jobs, plan)
    # Kombu looks for overdue late acknowledgements only every 100 s or so.
    for name, result in (
        ("mendloop", ours),
        ("bare chain", run(jobs, plan, bare=True, patience=130)),
    ):
        print(
            f"{name}: {result.lost} jobs lost, {result.recorded_twice} steps recorded twice, "
            f"{result.keys} notifications with distinct keys ({result.posts} sent) "
            f"for {result.escalations} escalations"
        )
    return 0 if holds(ours) else 1


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
