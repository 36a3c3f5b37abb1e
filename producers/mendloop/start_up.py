"""Undoes what a launcher, such as cron or a shell's background job, may have left to a command."""

import os
import signal
import sys


def reset_streams_and_signals() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # It was closed.
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDWR), mode))
    for number in (signal.SIGINT, signal.SIGTERM):  # A background job starts with SIGINT ignored.
        signal.signal(number, signal.default_int_handler)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # Ignored, it hides exit codes.
