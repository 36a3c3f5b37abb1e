"""Runs the reading of a long log in a process of its own.

Steps are threads, and regular expressions hold the GIL, so it would stall the worker's other jobs.
"""

import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar, cast

from mendloop_core.errors import ProcessKilled
from mendloop_core.process import capture

Result = TypeVar("Result")

# It ends with its worker. What a reader from a plugin prints must not get into the answer.
_PROGRAM = """
import gc, os, pickle, sys, threading, time
def end_with(worker):
    while os.getppid() == worker:
        time.sleep(0.5)
    os._exit(1)
threading.Thread(target=end_with, args=[int(sys.argv[1])], daemon=True).start()
gc.disable()
sys.path[:] = sys.argv[2:]
with os.fdopen(os.dup(1), "wb") as answer:
    os.dup2(2, 1)
    pickle.dump(pickle.load(sys.stdin.buffer)(), answer)
os._exit(0)
"""


def offloaded(work: Callable[[], Result]) -> Result:
    """Call `work`, which must be picklable and change nothing.

    If the process fails, the work is done here, so that any error is raised as itself.
    """
    command = [sys.executable, "-P", "-c", _PROGRAM, str(os.getpid()), *map(str, sys.path)]
    with suppress(OSError, ProcessKilled):
        done = capture(command, stdin=pickle.dumps(work))
        if done.code == 0:
            return cast(Result, pickle.loads(done.stdout))
    return work()
