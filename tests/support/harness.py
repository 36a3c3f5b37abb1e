"""Gives a run a private home, and measures what a process costs."""

import os
import subprocess
import sys
import tempfile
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
