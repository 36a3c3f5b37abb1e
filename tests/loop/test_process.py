"""A command whose supervisor is killed."""

import os

import pytest

from mendloop_core.process import SupervisorLost, supervise
from tests.support.tools import is_gone, until


@pytest.mark.parametrize(
    "line",
    [
        "echo $$; kill -9 $PPID; exec sleep 30",
        "sleep 30 & echo $!; kill -9 $PPID; wait",
        "set -m; sleep 30 & echo $!; kill -9 $PPID; wait",
    ],
    ids=["the command", "its child", "a child in a process group of its own"],
)
def test_what_a_killed_supervisor_started_is_killed(tmp_path, line):
    pid_file = tmp_path / "pid"
    with pytest.raises(SupervisorLost, match="killed by signal 9"):
        supervise(
            ["bash", "-c", f"exec >{pid_file}; {line}"],
            cwd=tmp_path,
            env=os.environ,
            timeout=60,
            sink=print,
        )
    assert until(lambda: is_gone(int(pid_file.read_text())), 10)
