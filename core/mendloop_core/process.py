"""Starts every process that mendloop runs. It imports little, so that a commit starts fast."""

import os
import selectors
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

from mendloop_core.errors import MendloopError, ProcessKilled

Sink = Callable[[bytes], object]

_SUPERVISOR = Path(__file__).with_name("supervisor.py")
_POLL_SECONDS = 0.1
_PIPE_BYTES = 1 << 16
_FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


class Captured(NamedTuple):
    code: int
    stdout: bytes
    stderr: bytes


def was_killed(code: int) -> bool:
    """By a person or the system. A crash, or a limit on CPU time, is the process's own doing."""
    return -code in _FROM_OUTSIDE


def fatal_signal(code: int | None) -> str | None:
    """What ended a command, by the exit code of `supervise`.

    Two codes are ordinary ends: that of a broken pipe, and SIGHUP's, which is git's for bad usage.
    """
    number = (code or 0) - 128
    is_fatal = 0 < number < 32 and number not in (signal.SIGHUP, signal.SIGPIPE)
    return signal.Signals(number).name if is_fatal else None


def _require_exit_codes() -> None:
    """The system keeps none while SIGCHLD is ignored, and Python then reports 0 for them all."""
    if signal.getsignal(signal.SIGCHLD) == signal.SIG_IGN:
        raise MendloopError(
            "this program ignores SIGCHLD, so a command that failed would seem to have passed. "
            "Set that signal to its default."
        )


def capture(
    command: Sequence[str],
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    timeout: float | None = None,
) -> Captured:
    """Run a short, trusted command, such as git's plumbing, and keep all that it prints."""
    _require_exit_codes()
    try:
        done = subprocess.run(
            command, cwd=cwd, env=env, input=stdin, capture_output=True, timeout=timeout
        )
    except subprocess.TimeoutExpired:
        raise TimeoutError(f"{command[0]} did not end within {timeout:g} s") from None
    if was_killed(done.returncode):
        raise ProcessKilled(f"{command[0]} was killed by signal {-done.returncode}")
    return Captured(done.returncode, done.stdout, done.stderr)


def supervise(
    command: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    timeout: float,
    sink: Sink,
    stdin: bytes = b"",
    watch: Callable[[], object] = lambda: None,
) -> int | None:
    """Run a command, and kill all that it started when it ends or when this process dies.

    Output goes to `sink` as it comes, standard error too. `watch` is called often, and ends the
    command by raising. Returns the exit code as a shell gives it (127 for a missing program, 128
    plus a signal's number), or None if time ran out.
    """
    _require_exit_codes()
    lifeline, held = os.pipe()
    try:
        child = subprocess.Popen(
            [sys.executable, "-I", "-S", str(_SUPERVISOR), str(lifeline), *command],
            cwd=cwd,
            env=env,
            bufsize=0,
            stdin=subprocess.PIPE if stdin else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=[lifeline],
            start_new_session=True,
        )
    except BaseException:
        os.close(held)
        raise
    finally:
        os.close(lifeline)
    try:
        code = _pump(child, stdin, sink, None, time.monotonic() + timeout, watch)
    finally:
        with child:  # Closes its pipes, and waits for it.
            os.close(held)
            child.terminate()  # A fork of this process may keep the lifeline open.
            child.send_signal(signal.SIGCONT)  # Someone may have stopped it.
        if child.returncode < 0:
            _kill_session(child.pid)
    if code is not None and code < 0:
        raise ProcessKilled(f"the supervisor of {command[0]} was killed by signal {-code}")
    return code


def _kill_session(session: int) -> None:
    """Kill what a dead supervisor has left, until a pass finds no process that has forked since."""
    import psutil

    killed: set[int] = set()
    while True:
        before = len(killed)
        for pid in psutil.pids():
            with suppress(OSError):
                if os.getsid(pid) == session:
                    os.kill(pid, signal.SIGKILL)
                    killed.add(pid)
        if len(killed) == before:
            return


def _pump(
    child: "subprocess.Popen[bytes]",
    stdin: bytes,
    sink: Sink,
    errors: Sink | None,
    deadline: float,
    watch: Callable[[], object],
) -> int | None:
    """Feed the child's input and pass on its output. Return its exit code, or None on timeout."""
    unsent = memoryview(stdin)
    with selectors.DefaultSelector() as pipes:
        for pipe, target in ((child.stdout, sink), (child.stderr, errors)):
            if pipe:
                pipes.register(pipe, selectors.EVENT_READ, target)
        if child.stdin:
            os.set_blocking(child.stdin.fileno(), False)
            pipes.register(child.stdin, selectors.EVENT_WRITE)
        while pipes.get_map():
            watch()
            if time.monotonic() > deadline:
                return None
            # In this order, or what a command writes just before it ends could be missed.
            code, ready = child.poll(), pipes.select(_POLL_SECONDS)
            if code is not None and (code < 0 or not ready):
                break  # A process that escaped the supervisor holds the pipe open.
            for key, _ in ready:
                if child.stdin and key.fileobj is child.stdin:
                    unsent = _feed(child.stdin, unsent)
                    if not unsent:
                        pipes.unregister(child.stdin)
                        child.stdin.close()
                elif data := os.read(key.fd, _PIPE_BYTES):
                    key.data(data)
                else:
                    pipes.unregister(key.fileobj)
    return child.wait()


def _feed(pipe: IO[bytes], unsent: memoryview) -> memoryview:
    """Write what the pipe takes and return the rest. A command need not read its input."""
    with suppress(BrokenPipeError):
        return unsent[os.write(pipe.fileno(), unsent[:_PIPE_BYTES]) :]
    return unsent[:0]


class Tail:
    """A sink that keeps only the end of the output."""

    def __init__(self, size: int = 8_000) -> None:
        self._size = size
        self._kept = b""

    def __call__(self, data: bytes) -> None:
        self._kept = (self._kept + data)[-self._size :]

    @property
    def text(self) -> str:
        return self._kept.decode(errors="replace")


def relay(
    command: Sequence[str], *, cwd: Path, env: Mapping[str, str], sink: Sink, stdin: bytes = b""
) -> int:
    """Run a command as a shell would, showing its output as it comes and copying it to `sink`.

    Unlike `supervise`, it keeps the terminal, for a passphrase, and lets daemons live on.
    """
    _require_exit_codes()

    def tee(stream: IO[bytes]) -> Sink:
        def write(data: bytes) -> None:
            sink(data)
            with suppress(BrokenPipeError):
                stream.write(data)
                stream.flush()

        return write

    with subprocess.Popen(
        command,
        cwd=cwd,
        env=env,
        bufsize=0,
        stdin=subprocess.PIPE if stdin else subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        close_fds=False,
    ) as child:
        try:
            outputs = (tee(sys.stdout.buffer), tee(sys.stderr.buffer))
            return _pump(child, stdin, *outputs, float("inf"), lambda: None) or 0
        except BaseException:
            child.terminate()
            child.wait()
            raise


class Resident:
    """A long-lived process that answers each line with a line, and must exit at end of input."""

    def __init__(self, command: Sequence[str], env: Mapping[str, str]) -> None:
        _require_exit_codes()
        self._child = subprocess.Popen(
            command,
            cwd="/",
            env=env,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )

    @property
    def alive(self) -> bool:
        return self._child.poll() is None

    def ask(self, line: bytes, timeout: float, watch: Callable[[], object]) -> bytes | None:
        """Send a line and return the answer, or None if time ran out.

        If no answer comes, the process and its children are killed.
        """
        assert self._child.stdin and self._child.stdout
        deadline, answer = time.monotonic() + timeout, None
        try:
            with suppress(BrokenPipeError), selectors.DefaultSelector() as pipes:
                pipes.register(self._child.stdout, selectors.EVENT_READ)
                self._child.stdin.write(line + b"\n")
                while not pipes.select(_POLL_SECONDS) and self.alive:
                    watch()
                    if time.monotonic() > deadline:
                        return None
                answer = self._child.stdout.readline() if pipes.select(0) else None
            if not answer:
                raise ProcessKilled("a helper process was killed")
            return answer
        finally:
            if not answer:
                self.close()

    def close(self) -> None:
        with self._child, suppress(OSError):
            os.killpg(self._child.pid, signal.SIGKILL)
