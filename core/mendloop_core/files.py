"""Reads users' files, and writes them whole or not at all."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path
from secrets import token_hex

from mendloop_core.errors import BadInput, MendloopError


def read_bytes(path: Path, limit: int = 64 << 20) -> bytes:
    try:
        with path.open("rb") as stream:
            data = stream.read(limit + 1)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    if len(data) > limit:
        raise BadInput(f"{path}: larger than the limit of {limit >> 20} MiB")
    return data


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
