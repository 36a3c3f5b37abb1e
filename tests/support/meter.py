"""Runs a command, and prints its exit code, its seconds and its largest process's peak kilobytes.

A child's peak starts at its parent's, so the parent has to be as small as this one.
"""

import os
import sys
import time

start = time.perf_counter()
child = os.posix_spawnp(
    sys.argv[1], sys.argv[1:], os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, 2, 1)]
)
_, status, usage = os.wait4(child, 0)
kilobytes = usage.ru_maxrss / (1_024 if sys.platform == "darwin" else 1)
print(os.waitstatus_to_exitcode(status), time.perf_counter() - start, kilobytes)
