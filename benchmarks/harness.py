"""Times benchmarks side by side with what they are compared to."""

import statistics
import time


def timed(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def interleaved(rounds, *measures):
    """The median of each measure, taken in turns so that all meet the same noise."""
    results = [[measure() for measure in measures] for _ in range(rounds)]
    return [statistics.median_low(column) for column in zip(*results, strict=True)]


def report(work, ratio, detail, *, at_most=None, at_least=None):
    met = ratio <= at_most if at_most else ratio >= at_least
    goal = f"at most {at_most}" if at_most else f"at least {at_least}"
    print(f"{work}: {ratio:.2f} ({goal}: {'met' if met else 'NOT met'}). {detail}", flush=True)
