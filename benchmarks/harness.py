"""Runs benchmarks in a private home, side by side with what they are compared to."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from tests.support.tools import isolated_environment


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    """The peak resident memory of the largest process."""


@contextmanager
def private_folder():
    with tempfile.TemporaryDirectory(prefix="mendloop-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        with patch.dict(os.environ, isolated_environment(folder), clear=True):
            yield folder


def cost_of(command, expect=0, **how):
    """Run a whole process."""
    meter = [sys.executable, "-I", "-S", Path(__file__).with_name("meter.py")]
    done = subprocess.run([*meter, *map(str, command)], capture_output=True, check=True, **how)
    code, seconds, kilobytes = map(float, done.stdout.split())
    assert code == expect, done.stderr[-2_000:].decode()
    return Cost(seconds, kilobytes / 1_024)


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
