"""Runs one command, and kills all that it started when it ends or when its worker dies.

Usage: supervisor.py LIFELINE COMMAND...

LIFELINE is a pipe's descriptor. The kernel closes the other end however the worker dies, whereas
PDEATHSIG would miss grandchildren. If this process dies first, the worker kills the session that it
led. This runs once for every command, so it imports very little.
"""

import _thread
import os
import signal
import sys

_PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """On Linux, become the parent of daemons, which leave the command's process group."""
    if sys.platform == "linux":
        try:
            import ctypes
        except ImportError:
            return
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def children() -> list[int]:
    found = []
    for name in os.listdir("/proc") if sys.platform == "linux" else ():
        try:
            with open(f"/proc/{int(name)}/stat", "rb") as stat:
                if int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid():
                    found.append(int(name))
        except (OSError, ValueError, IndexError):
            continue
    return found


def kill(pid: int) -> bool:
    try:
        os.kill(pid, signal.SIGKILL)
    except OSError:
        return False
    return True


def kill_descendants(group: int) -> None:
    kill(-group)
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return
    while killed := [pid for pid in children() if kill(pid)]:
        for pid in killed:
            os.waitpid(pid, 0)


def main(lifeline: int, command: list[str]) -> int:
    os.set_inheritable(lifeline, False)
    adopt_orphans()
    try:
        # Python ignores these two signals, and a command would inherit that.
        restored = (signal.SIGPIPE, signal.SIGXFSZ)
        leader = os.posix_spawnp(command[0], command, os.environ, setpgroup=0, setsigdef=restored)
    except (FileNotFoundError, ValueError):  # The latter is for an empty name.
        print(f"{command[0]}: command not found", file=sys.stderr)
        return 127
    except OSError as error:
        print(f"{command[0]}: {error.strerror}", file=sys.stderr)
        return 126

    reasons = []

    def stop(reason: object, *_: object) -> None:
        reasons.append(reason)
        kill(-leader)
        kill(leader)

    signal.signal(signal.SIGTERM, stop)
    _thread.start_new_thread(lambda: stop(os.read(lifeline, 1)), ())
    while (ended := os.wait())[0] != leader:
        pass
    kill_descendants(leader)
    if signal.SIGTERM in reasons:  # The command was cut short, and has no exit code to give.
        kill(os.getpid())
    code = os.waitstatus_to_exitcode(ended[1])
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    try:
        os._exit(main(int(sys.argv[1]), sys.argv[2:]))
    finally:  # After an error of its own, any exit code would pass for the command's.
        kill(os.getpid())
