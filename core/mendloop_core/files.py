"""Reads users' files, and writes them atomically."""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain, filterfalse
from pathlib import Path
from secrets import token_hex
from typing import TextIO

from mendloop_core.errors import BadInput, MendloopError

_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "cp1252"),
    *("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
)
"""No other code page: between those, a guess from a few names would be wrong in silence."""
_BLOCK_BYTES = 1 << 20


def read_bytes(path: Path, limit: int = 64 << 20) -> bytes:
    try:
        with path.open("rb") as stream:
            data = stream.read(limit + 1)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    if len(data) > limit:
        raise BadInput(f"{path}: larger than the limit of {limit >> 20} MiB")
    return data


def write_whole(path: Path, chunks: Iterable[bytes], *, only_if: bytes | None = None) -> bool:
    """Replace a file atomically, keeping its mode and any symlink to it.

    With `only_if`, a file that no longer holds those bytes is left alone, and the result is False.
    """
    try:
        if path.exists() and not path.is_file():  # A pipe or a device cannot be replaced.
            with path.open("wb") as stream:
                stream.writelines(chunks)
            return True
        return _replace(path.resolve(), chunks, only_if)
    except OSError as error:
        raise MendloopError(f"cannot write {path}: {error.strerror}") from error


def _replace(target: Path, chunks: Iterable[bytes], only_if: bytes | None) -> bool:
    with suppress(FileExistsError):  # The parent is a file, which the next error says better.
        target.parent.mkdir(parents=True)
    partial = target.with_name(f".mendloop-{token_hex(6)}")
    try:
        with partial.open("xb") as stream:
            stream.writelines(chunks)
            stream.flush()
            os.fsync(stream.fileno())
        if target.exists():
            shutil.copymode(target, partial)
        if only_if is not None and target.read_bytes() != only_if:
            return False
        partial.replace(target)
        return True
    finally:
        partial.unlink(missing_ok=True)


def decode(data: bytes, path: Path) -> tuple[str, str]:
    """Return a file's text, and the encoding in which to write it back."""
    encoding = encoding_of(data)
    try:
        return data.decode(encoding), encoding
    except UnicodeDecodeError:
        raise BadInput(f"{path}: not text in UTF-8, UTF-16 or Windows-1252") from None


def open_text(path: Path) -> TextIO:
    """Open a text file of any size for streaming, without translating its line ends."""
    with path.open("rb") as stream:
        # The first accent may be on the last of a million lines.
        first = stream.read(_BLOCK_BYTES)
        blocks = chain([first], iter(lambda: stream.read(_BLOCK_BYTES), b""))
        sample = next(filterfalse(bytes.isascii, blocks), first) + stream.read(4)
    return path.open(encoding=encoding_of(sample), newline="")


def encoding_of(data: bytes) -> str:
    import chardet  # It takes 0.1 s, and most commands read no text.

    found = chardet.detect(
        data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS, compat_names=False
    )
    return found["encoding"] or "utf-8"
