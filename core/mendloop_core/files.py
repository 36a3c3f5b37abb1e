"""Writes users' files whole or not at all."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path
from secrets import token_hex

from mendloop_core.errors import MendloopError


def write_whole(path: Path, chunks: Iterable[bytes]) -> None:
    """Replace a file in one move, keeping its mode and any link to it."""
    try:
        if path.exists() and not path.is_file():  # A pipe or a device cannot be replaced.
            with path.open("wb") as stream:
                stream.writelines(chunks)
        else:
            _replace(path.resolve(), chunks)
    except OSError as error:
        raise MendloopError(f"cannot write {path}: {error.strerror}") from error


def _replace(target: Path, chunks: Iterable[bytes]) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".mendloop-{token_hex(6)}")
    try:
        with partial.open("xb") as stream:
            stream.writelines(chunks)
            stream.flush()
            os.fsync(stream.fileno())
        if target.exists():
            shutil.copymode(target, partial)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
