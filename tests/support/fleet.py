"""Worker processes, which are started again whenever they die, and their shared log."""

import json
import os
import signal
import subprocess
import sys
from contextlib import closing, contextmanager, suppress

from tests.support.harness import private_folder
from tests.support.servers import RedisServer
from tests.support.tools import ROOT


@contextmanager
def on_redis():
    with private_folder() as folder:
        server = RedisServer(folder / "redis")
        os.environ["MENDLOOP_REDIS_URL"] = server.url
        try:
            yield folder, server
        finally:
            server.kill()


class Fleet:
    def __init__(self, module, size, concurrency, log):
        self._command = [sys.executable, "-m", module, "worker", f"--concurrency={concurrency}"]
        self.log = log
        self.workers = [self._start() for _ in range(size)]

    def revive(self):
        for number, worker in enumerate(self.workers):
            if worker.poll() is not None:
                self.send(number, signal.SIGKILL)
                self.workers[number] = self._start()

    def send(self, number, signal_number):
        """To the worker and its pool's children."""
        with suppress(ProcessLookupError):
            os.killpg(self.workers[number].pid, signal_number)

    def steps(self):
        """The job and the step of each line that says a step was recorded."""
        lines = [line for line in self.log.read_text().split("\n")[:-1] if "step recorded" in line]
        return [
            (said["job"], said["step"])
            for said in (json.loads(line[line.index("{") :]) for line in lines)
        ]

    def close(self):
        for number, worker in enumerate(self.workers):
            self.send(number, signal.SIGKILL)
            worker.wait()

    def _start(self):
        env = os.environ | {"TMPDIR": str(self.log.parent)}  # For what a killed one leaves.
        with self.log.open("a") as log:
            return subprocess.Popen(
                self._command, cwd=ROOT, env=env, stdout=log, stderr=log, start_new_session=True
            )


def fleet_of(module, size, concurrency, folder):
    return closing(Fleet(module, size, concurrency, folder / f"{module}-{size}.log"))
